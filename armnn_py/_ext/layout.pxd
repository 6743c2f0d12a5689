# How CpuAcc's kernels of every instruction set describe their work to each other.

from armnn_py._ext.step cimport Operand, Step

ctypedef struct Sliding:
    # A window over a batch of channels-last images. A 1-D window has one row.
    Py_ssize_t batch, height, width, out_height, out_width
    Py_ssize_t kernel_height, kernel_width, stride_y, stride_x, dilation_y, dilation_x, top, left, bottom, right


cdef inline Sliding sliding(tuple shape, object window) except *:
    """From an input's shape and an `ops.window.Window`."""
    window = window.as_2d()
    kernel, strides, dilations = window.kernel, window.strides, window.dilations
    return Sliding(
        shape[0], shape[1] if len(shape) == 4 else 1, shape[len(shape) - 2], window.output[0], window.output[1],
        kernel[0], kernel[1], strides[0], strides[1], dilations[0], dilations[1],
        window.before[0], window.before[1], window.after[0], window.after[1],
    )


cdef enum:
    MAX_AXES = 16
    MAX_OPERANDS = 7

ctypedef struct Walk:
    # Operands that are stepped through together, in rows and columns, under any number of outer axes.
    Py_ssize_t planes, rows, columns
    int axes, operands
    Py_ssize_t sizes[MAX_AXES]  # Columns, rows, then the outer axes from the innermost.
    Py_ssize_t strides[MAX_OPERANDS][MAX_AXES]


cdef inline Walk walk_of(object shape, list strides) except *:
    """Axes of size 1 are dropped, and neighbours that all operands cross evenly become one."""
    cdef Walk walk
    cdef Py_ssize_t step[MAX_OPERANDS]
    cdef Py_ssize_t size
    cdef int axis, k
    cdef bint merges
    walk.axes, walk.operands, walk.planes = 0, len(strides), 1
    if walk.operands > MAX_OPERANDS:
        raise ValueError("too many operands")
    for axis in range(len(shape) - 1, -1, -1):
        size = shape[axis]
        if size == 1:
            continue
        merges = walk.axes > 0
        for k in range(walk.operands):
            step[k] = strides[k][axis]
            merges = merges and step[k] == walk.strides[k][walk.axes - 1] * walk.sizes[walk.axes - 1]
        if merges:
            walk.sizes[walk.axes - 1] *= size
            continue
        if walk.axes == MAX_AXES:
            raise ValueError("too many axes")
        walk.sizes[walk.axes] = size
        for k in range(walk.operands):
            walk.strides[k][walk.axes] = step[k]
        walk.axes += 1
    for axis in range(walk.axes, 2):
        walk.sizes[axis] = 1
        for k in range(walk.operands):
            walk.strides[k][axis] = 1 - axis
    for axis in range(2, walk.axes):
        walk.planes *= walk.sizes[axis]
    walk.columns, walk.rows = walk.sizes[0], walk.sizes[1]
    return walk


ctypedef struct Cuts:
    # A Walk cut into tasks. Each takes a block of rows and columns from each of a run of planes.
    Py_ssize_t planes, rows, columns, row_blocks, column_blocks, tasks


ctypedef struct Part:
    Py_ssize_t first_plane, end_plane, row, rows, column, columns


cdef inline Cuts cuts_of(const Walk* walk, Py_ssize_t grain, Py_ssize_t least_rows) noexcept:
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
