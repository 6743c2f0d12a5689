# How CpuAcc's kernels of every instruction set describe their work to each other.

from armnn_py._ext.step cimport Operand, Step

ctypedef struct Sliding:
    # A window over a batch of channels-last images. A 1-D window has one row.
    Py_ssize_t batch, height, width, out_height, out_width
    Py_ssize_t kernel_height, kernel_width, stride_y, stride_x, dilation_y, dilation_x, top, left, bottom, right


cdef inline int follow_window(Step step, Sliding* w, tuple shape, object window) except -1:
    """From an input's shape and an `ops.window.Window`."""
    window = window.as_2d()
    sizes = (
        shape[0], shape[1] if len(shape) == 4 else 1, shape[len(shape) - 2], *window.output,
        *window.kernel, *window.strides, *window.dilations, *window.before, *window.after,
    )
    cdef Py_ssize_t field
    for field in range(<Py_ssize_t>(sizeof(Sliding) // sizeof(Py_ssize_t))):
        step.follow(<Py_ssize_t*>w + field, sizes[field])
    return 0


cdef enum:
    MAX_AXES = 16
    MAX_OPERANDS = 7

ctypedef struct Axes:
    # A shape, and the strides of several operands over it.
    int rank, operands
    Py_ssize_t sizes[MAX_AXES]
    Py_ssize_t strides[MAX_OPERANDS][MAX_AXES]


cdef inline int follow_axes(Step step, Axes* axes, object shape, list strides) except -1:
    cdef int k
    axes.rank, axes.operands = 0, len(strides)
    if axes.operands > MAX_OPERANDS:
        raise ValueError("too many operands")
    for axis, size in enumerate(shape):
        if type(size) is int and size == 1:
            continue
        if axes.rank == MAX_AXES:
            raise ValueError("too many axes")
        step.follow(&axes.sizes[axes.rank], size)
        for k in range(axes.operands):
            step.follow(&axes.strides[k][axes.rank], strides[k][axis])
        axes.rank += 1
    return 0


cdef inline int follow_operands(Step step, Operand* operands, Axes* axes, object inputs, object out) except -1:
    """Inputs that are broadcast to the output's shape, and then the output."""
    for k, handle in enumerate([*inputs, out]):
        step.attach(&operands[<int>k], handle)
    return follow_axes(step, axes, out.shape, [*[x.strided.broadcast(out.shape).strides for x in inputs], out.strides])


cdef inline Py_ssize_t count_of(const Axes* axes) noexcept nogil:
    cdef Py_ssize_t count = 1
    cdef int axis
    for axis in range(axes.rank):
        count *= axes.sizes[axis]
    return count


cdef inline void find_offsets(const Axes* axes, Py_ssize_t index, Py_ssize_t* offsets) noexcept nogil:
    """Where each operand has the element of this number."""
    cdef int axis, k
    for k in range(axes.operands):
        offsets[k] = 0
    for axis in range(axes.rank - 1, -1, -1):
        for k in range(axes.operands):
            offsets[k] += index % axes.sizes[axis] * axes.strides[k][axis]
        index //= axes.sizes[axis]


ctypedef struct Walk:
    # Operands that are stepped through together, in rows and columns, under any number of outer axes.
    Py_ssize_t planes, rows, columns
    int axes
    Py_ssize_t sizes[MAX_AXES]  # Columns, rows, then the outer axes from the innermost.
    Py_ssize_t strides[MAX_OPERANDS][MAX_AXES]


cdef inline void simplify(const Axes* given, Walk* walk) noexcept nogil:
    """Axes of size 1 are dropped, and neighbours that all operands cross evenly become one."""
    cdef Py_ssize_t size
    cdef int axis, k, last
    cdef bint merges
    walk.axes, walk.planes = 0, 1
    for axis in range(given.rank - 1, -1, -1):
        size, last = given.sizes[axis], walk.axes - 1
        if size == 1:
            continue
        merges = walk.axes > 0
        for k in range(given.operands):
            merges = merges and given.strides[k][axis] == walk.strides[k][last] * walk.sizes[last]
        if merges:
            walk.sizes[last] *= size
            continue
        walk.sizes[walk.axes] = size
        for k in range(given.operands):
            walk.strides[k][walk.axes] = given.strides[k][axis]
        walk.axes += 1
    for axis in range(walk.axes, 2):
        walk.sizes[axis] = 1
        for k in range(given.operands):
            walk.strides[k][axis] = 1 - axis
    for axis in range(2, walk.axes):
        walk.planes *= walk.sizes[axis]
    walk.columns, walk.rows = walk.sizes[0], walk.sizes[1]


ctypedef struct Cuts:
    # A Walk cut into tasks. Each takes a block of rows and columns from each of a run of planes.
    Py_ssize_t planes, rows, columns, row_blocks, column_blocks, tasks


ctypedef struct Part:
    Py_ssize_t first_plane, end_plane, row, rows, column, columns


cdef inline Cuts cuts_of(const Walk* walk, Py_ssize_t grain, Py_ssize_t least_rows) noexcept nogil:
    """Tasks of about `grain` elements."""
    cdef Cuts cuts
    cuts.columns = max(1, min(walk.columns, grain // max(1, min(least_rows, walk.rows)) // 64 * 64))
    cuts.rows = max(1, min(walk.rows, grain // cuts.columns))
    cuts.planes = max(1, grain // (cuts.rows * cuts.columns))
    cuts.column_blocks = (walk.columns + cuts.columns - 1) // cuts.columns
    cuts.row_blocks = (walk.rows + cuts.rows - 1) // cuts.rows
    cuts.tasks = (walk.planes + cuts.planes - 1) // cuts.planes * cuts.row_blocks * cuts.column_blocks
    return cuts


cdef inline Part part_of(const Walk* walk, const Cuts* cuts, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t column = task % cuts.column_blocks * cuts.columns
    cdef Py_ssize_t row = task // cuts.column_blocks % cuts.row_blocks * cuts.rows
    cdef Py_ssize_t plane = task // cuts.column_blocks // cuts.row_blocks * cuts.planes
    return Part(
        plane, min(plane + cuts.planes, walk.planes),
        row, min(cuts.rows, walk.rows - row), column, min(cuts.columns, walk.columns - column),
    )


cdef inline Py_ssize_t corner(const Walk* walk, const Part* part, Py_ssize_t plane, int operand) noexcept nogil:
    """The element at which an operand's block starts in one plane."""
    cdef Py_ssize_t offset = part.row * walk.strides[operand][1] + part.column * walk.strides[operand][0]
    cdef int axis
    for axis in range(2, walk.axes):
        offset += plane % walk.sizes[axis] * walk.strides[operand][axis]
        plane //= walk.sizes[axis]
    return offset


cdef class Epilogue(Step):
    # What follows a kernel's sums. The kernel adds `residual` and clamps while they are in registers. If `more`
    # is set, it then calls `finish` on each block that it has stored. `row` and `column` place the block in the
    # whole output, taken as a matrix.
    cdef Operand residual
    cdef float low, high
    cdef bint clamps, more
    cdef void finish(
        self, float* block, Py_ssize_t pitch, Py_ssize_t row, Py_ssize_t column, Py_ssize_t rows, Py_ssize_t columns
    ) noexcept nogil


cdef class PixelStep(Step):
    # A product or a convolution that can also compute any run of its output's pixels, on one thread and between other
    # places than its own operands. `x` and `out` are where the whole maps would start. Only the pixels from `first` to
    # `end` are written, and only their windows are read. They are whole lines of one image.
    cdef Operand x, out
    cdef void run_pixels(self, const float* x, float* out, Py_ssize_t first, Py_ssize_t end, int worker) noexcept nogil
