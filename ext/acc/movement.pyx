"""Moving elements of any type of 1, 2, 4 or 8 bytes, and resampling floats."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from armnn_py._ext.layout cimport MAX_AXES, Axes, Cuts, Part, Walk, corner, cuts_of, follow_axes, part_of, simplify
from armnn_py._ext.step cimport Operand, Step, address, floats
from integers cimport load_quads, store_ints, vint
from simd cimport (
    LANES, load, load_some, pieces, rounded_product, share, splat, store, store_some, transpose_square, vfloat
)

cdef enum:
    TASK_ELEMENTS = 16384
    SQUARE = 16  # The side of the squares in which a transposition keeps both sides in the cache.
    FEWEST_ROWS = 4  # That repay the start of a plane.
    OUT_OF_RANGE = 1

ctypedef fused element:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef struct Block:
    # Strides are in elements.
    Py_ssize_t rows, columns, x_row, x_column, out_row, out_column


cdef inline void copy_bytes(char* out, const char* x, Py_ssize_t size) noexcept nogil:
    """Short runs are common, and a call would cost more than they do."""
    cdef Py_ssize_t i
    if 32 <= size <= 512:
        for i in range(0, size - 32, 32):
            memcpy(out + i, x + i, 32)
        memcpy(out + size - 32, x + size - 32, 32)
    else:
        memcpy(out, x, size)


cdef inline void copy_grid(const element* x, element* out, Block b) noexcept nogil:
    """Callers make some of `b` constant, which lets the compiler turn the loops into shuffles."""
    cdef Py_ssize_t row, column
    for row in range(b.rows):
        for column in range(b.columns):
            out[row * b.out_row + column * b.out_column] = x[row * b.x_row + column * b.x_column]


cdef inline void transpose_whole_square(const uint32_t* x, uint32_t* out, Block b) noexcept nogil:
    """Each store is a whole vector."""
    cdef const uint8_t* columns[LANES]
    cdef vint rows[4]
    cdef int row, column, i
    for column from 0 <= column < SQUARE by LANES:
        for i in range(LANES):
            columns[i] = <const uint8_t*>(x + (column + i) * b.x_column)
        for row in range(0, SQUARE, 4):
            load_quads(columns, 4 * row, rows)
            for i in range(4):
                store_ints(out + (row + i) * b.out_row + column, rows[i])


cdef inline void copy_square(const element* x, element* out, Block b) noexcept nogil:
    cdef Py_ssize_t row, column
    if sizeof(element) != 4 or b.x_row != 1 or b.out_column != 1 or b.rows % 4 or b.columns % 4:
        copy_grid(x, out, b)
        return
    if b.rows == b.columns == SQUARE:
        transpose_whole_square(<const uint32_t*>x, <uint32_t*>out, b)
        return
    for row in range(0, b.rows, 4):
        for column in range(0, b.columns, 4):
            transpose_square(x + row + column * b.x_column, b.x_column, out + row * b.out_row + column, b.out_row)


cdef inline void copy_square_at(
    const element* x, element* out, Block b, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    b.rows, b.columns = min(b.rows - row, SQUARE), min(b.columns - column, SQUARE)
    copy_square(x + row * b.x_row + column * b.x_column, out + row * b.out_row + column * b.out_column, b)


cdef inline void split_pixels(
    const element* x, element* first, element* second, element* third, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        first[i], second[i], third[i] = x[3 * i], x[3 * i + 1], x[3 * i + 2]


cdef void copy_block(const element* x, element* out, Block b) noexcept nogil:
    cdef Py_ssize_t row, column
    if b.out_column == b.x_column == 1:
        for row in range(b.rows):
            copy_bytes(<char*>(out + row * b.out_row), <const char*>(x + row * b.x_row), b.columns * sizeof(element))
    elif b.out_column == b.x_row == 1 and b.x_column == 0 and b.columns == b.out_row == 2:  # Planes are enlarged.
        copy_grid(x, out, Block(b.rows, 2, 1, 0, 2, 1))
    elif b.out_column == b.x_row == 1 and b.x_column == 0 and b.columns == b.out_row == 4:
        copy_grid(x, out, Block(b.rows, 4, 1, 0, 4, 1))
    elif b.out_column == 1 and b.x_column == 0:
        copy_grid(x, out, Block(b.rows, b.columns, b.x_row, 0, b.out_row, 1))
    elif b.out_column == 1 and b.x_column == 2:  # A channel shuffle.
        copy_grid(x, out, Block(b.rows, b.columns, b.x_row, 2, b.out_row, 1))
    elif b.out_column == b.x_row == 1 and b.columns == b.out_row == 3:  # A picture's planes become pixels.
        copy_grid(x, out, Block(b.rows, 3, 1, b.x_column, 3, 1))
    elif b.out_column == b.x_row == 1 and b.rows == b.x_column == 3:  # And its pixels become planes.
        split_pixels(x, out, out + b.out_row, out + 2 * b.out_row, b.columns)
    elif b.x_column > b.out_row:  # Few lines at a time on the side where they lie far apart, for the prefetcher.
        for column from 0 <= column < b.columns by SQUARE:
            for row from 0 <= row < b.rows by SQUARE:
                copy_square_at(x, out, b, row, column)
    else:
        for row from 0 <= row < b.rows by SQUARE:
            for column from 0 <= column < b.columns by SQUARE:
                copy_square_at(x, out, b, row, column)


cdef inline void take_as_rows(Walk* walk, int axis) noexcept nogil:
    cdef int side
    walk.planes = walk.planes // walk.sizes[axis] * walk.rows
    walk.sizes[1], walk.sizes[axis] = walk.sizes[axis], walk.sizes[1]
    walk.rows = walk.sizes[1]
    for side in range(2):
        walk.strides[side][1], walk.strides[side][axis] = walk.strides[side][axis], walk.strides[side][1]


cdef class Copy(Step):
    """Copies between two views of one shape. The source's strides may be 0 or negative.

    If both are the same memory, as a cache that grows in place and its older part are, there is nothing to do.
    """

    cdef Operand x, out
    cdef Axes axes
    cdef Walk walk
    cdef Cuts cuts
    cdef Py_ssize_t itemsize
    cdef bint same_strides, is_one_run

    def __init__(self, *, source, target):
        self.attach(&self.x, source)
        self.attach(&self.out, target)
        self.itemsize = target.dtype.itemsize
        follow_axes(self, &self.axes, target.shape, [source.strides, target.strides])
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef Walk* walk = &self.walk
        cdef int axis
        simplify(&self.axes, walk)
        if not (walk.planes and walk.rows and walk.columns):
            self.tasks = 0
            return 0
        self.same_strides = True
        for axis in range(walk.axes):
            self.same_strides = self.same_strides and walk.strides[0][axis] == walk.strides[1][axis]
        for axis in range(2, walk.axes):  # In a transposition, the axis that is contiguous in x gives the rows.
            if walk.strides[0][axis] == 1 and walk.strides[0][0] != 1:
                take_as_rows(walk, axis)
        if walk.axes > 2 and walk.strides[0][0] == 1 and walk.rows < min(walk.sizes[2], <Py_ssize_t>FEWEST_ROWS):
            take_as_rows(walk, 2)
        self.cuts = cuts_of(walk, TASK_ELEMENTS, SQUARE if walk.strides[0][0] > 2 else 1)
        self.tasks = self.cuts.tasks
        self.is_one_run = self.tasks == 1 and walk.axes < 2 and walk.strides[0][0] == walk.strides[1][0] == 1
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        if self.same_strides and address(self.x) == address(self.out):
            return 0
        if self.is_one_run:  # A streaming model has many of these, and they take less time than cutting them would.
            memcpy(address(self.out), address(self.x), self.walk.columns * self.itemsize)
        else:
            self.copy_part(task)
        return 0

    cdef void copy_part(self, Py_ssize_t task) noexcept nogil:
        cdef const Walk* walk = &self.walk
        cdef Part part = part_of(walk, &self.cuts, task)
        cdef Block block = Block(
            part.rows, part.columns, walk.strides[0][1], walk.strides[0][0], walk.strides[1][1], walk.strides[1][0]
        )
        cdef Py_ssize_t plane, neighbours = 0  # The planes that follow along one axis, and so need no division.
        cdef char* x = NULL
        cdef char* out = NULL
        for plane in range(part.first_plane, part.end_plane):
            if neighbours:
                x, out = x + walk.strides[0][2] * self.itemsize, out + walk.strides[1][2] * self.itemsize
                neighbours -= 1
            else:
                x = address(self.x) + corner(walk, &part, plane, 0) * self.itemsize
                out = address(self.out) + corner(walk, &part, plane, 1) * self.itemsize
                neighbours = walk.sizes[2] - 1 - plane % walk.sizes[2] if walk.axes > 2 else 0
            if self.itemsize == 4:
                copy_block(<uint32_t*>x, <uint32_t*>out, block)
            elif self.itemsize == 1:
                copy_block(<uint8_t*>x, <uint8_t*>out, block)
            elif self.itemsize == 2:
                copy_block(<uint16_t*>x, <uint16_t*>out, block)
            else:
                copy_block(<uint64_t*>x, <uint64_t*>out, block)


cdef class Gather(Step):
    """out[o, i] = x[o, indices[i]], where each entry is `width` bytes. Indices are int32 or int64."""

    cdef Operand x, indices, out
    cdef Py_ssize_t outer, length, count, width, items, per_task
    cdef int64_t offender
    cdef bint wide

    def __init__(self, *, x, indices, out, outer, length, width):
        self.attach(&self.x, x)
        self.attach(&self.indices, indices)
        self.attach(&self.out, out)
        self.follow(&self.outer, outer)
        self.follow(&self.length, length)
        self.follow(&self.count, indices.size)
        self.follow(&self.width, width)
        self.wide = indices.dtype.itemsize == 8
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        self.items = self.outer * self.count
        self.per_task = share(self.items, max(self.width, 16), 4 * TASK_ELEMENTS)
        self.tasks = pieces(self.items, self.per_task)
        return 0

    cdef inline int pick(self, Py_ssize_t first, Py_ssize_t end, Py_ssize_t width, bint wide) noexcept nogil:
        """Callers make `width` and `wide` constant where entries are small."""
        cdef Py_ssize_t entry, i, length = self.length, count = self.count
        cdef const char* indices = address(self.indices)
        cdef const char* x
        cdef char* out
        cdef int64_t index
        for entry in range(first // count, pieces(end, count)):
            x, out = address(self.x) + entry * length * width, address(self.out) + entry * count * width
            for i in range(max(first - entry * count, 0), min(end - entry * count, count)):
                index = (<const int64_t*>indices)[i] if wide else (<const int32_t*>indices)[i]
                index += length if index < 0 else 0
                if <uint64_t>index >= <uint64_t>length:
                    self.offender = index - length if index < 0 else index
                    return OUT_OF_RANGE
                copy_bytes(out + i * width, x + index * width, width)
        return 0

    cdef inline int pick_small(self, Py_ssize_t first, Py_ssize_t end, Py_ssize_t width) noexcept nogil:
        return self.pick(first, end, width, True) if self.wide else self.pick(first, end, width, False)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t first = task * self.per_task, end = min(first + self.per_task, self.items)
        if self.width == 4:
            return self.pick_small(first, end, 4)
        if self.width == 1:
            return self.pick_small(first, end, 1)
        if self.width == 3:
            return self.pick_small(first, end, 3)
        if self.width == 8:
            return self.pick_small(first, end, 8)
        return self.pick(first, end, self.width, self.wide)

    def failure(self, int status):
        return f"index {self.offender} is out of range for an axis of {self.length}"


cdef class FlattenIndices(Step):
    """Each row of `indices`, a place in axes of these `sizes`, becomes one int64 for Gather.

    Each run of `per_batch` rows has a tensor of those sizes to itself.
    """

    cdef Operand indices, out
    cdef Py_ssize_t sizes[MAX_AXES]
    cdef Py_ssize_t rank, count, per_batch
    cdef int64_t offender, length
    cdef bint wide

    def __init__(self, *, indices, sizes, per_batch, out):
        cdef Py_ssize_t axis
        if len(sizes) > MAX_AXES:
            raise ValueError("too many axes")
        self.attach(&self.indices, indices)
        self.attach(&self.out, out)
        self.follow(&self.count, out.size)
        self.follow(&self.per_batch, per_batch)
        self.rank, self.wide = len(sizes), indices.dtype.itemsize == 8
        for axis in range(self.rank):
            self.follow(&self.sizes[axis], sizes[axis])
        self.prepare()

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef const char* indices = address(self.indices)
        cdef Py_ssize_t row, axis, i = 0, batch = 0
        cdef int64_t index, flat, length
        for row in range(self.count):
            batch += row == (batch + 1) * self.per_batch
            flat = batch
            for axis in range(self.rank):
                index = (<const int64_t*>indices)[i] if self.wide else (<const int32_t*>indices)[i]
                length, i = self.sizes[axis], i + 1
                if not -length <= index < length:
                    self.offender, self.length = index, length
                    return OUT_OF_RANGE
                flat = flat * length + (index + length if index < 0 else index)
            (<int64_t*>address(self.out))[row] = flat
        return 0

    def failure(self, int status):
        return f"index {self.offender} is out of range for an axis of {self.length}"


cdef inline Py_ssize_t blend_two(
    const float* x, const int64_t* indices, const float* weights, Py_ssize_t inner, Py_ssize_t length, float* out
) noexcept nogil:
    """Linear interpolation, for as much of `length` as is whole pairs of vectors. It says how much that was."""
    cdef const float* first = x + indices[0] * inner
    cdef const float* second = x + indices[1] * inner
    cdef vfloat first_weight = splat(weights[0]), second_weight = splat(weights[1])
    cdef vfloat totals[2]
    cdef Py_ssize_t column, v, whole = length - length % (2 * LANES)
    for column from 0 <= column < whole by 2 * LANES:
        for v in range(2):
            totals[v] = rounded_product(first_weight, load(first + column + v * LANES))
            totals[v] += second_weight * load(second + column + v * LANES)
        for v in range(2):
            store(out + column + v * LANES, totals[v])
    return whole


cdef class Resample(Step):
    """out[o, i] = sum over t of weights[i, t] * x[o, indices[i, t]], where each entry is `inner` floats.

    `out` may have a row pitch, if an entry is whole rows.
    """

    cdef Operand x, indices, weights, out
    cdef Py_ssize_t outer, length, inner, count, taps, items, per_task
    cdef Py_ssize_t run_length, run_pitch, entry_pitch  # An entry of `out` is written in runs that lie a pitch apart.

    def __init__(self, *, x, indices, weights, out, outer, length, inner):
        self.attach(&self.x, x)
        self.attach(&self.indices, indices)
        self.attach(&self.weights, weights)
        self.attach(&self.out, out)
        self.follow(&self.outer, outer)
        self.follow(&self.length, length)
        self.follow(&self.inner, inner)
        self.follow(&self.count, indices.shape[0])
        self.follow(&self.taps, indices.shape[1])
        self.follow(&self.run_length, inner if out.dense else out.shape[len(out.shape) - 1])
        self.follow(&self.run_pitch, inner if out.dense else out.pitch)
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        self.entry_pitch = self.inner // max(self.run_length, 1) * self.run_pitch
        self.items = self.outer * self.count
        self.per_task = share(self.items, max(self.inner, 2), TASK_ELEMENTS)
        self.tasks = pieces(self.items, self.per_task)
        return 0

    cdef inline void blend(
        self, const float* x, Py_ssize_t first, Py_ssize_t end, float* out, Py_ssize_t taps
    ) noexcept nogil:
        """The outputs from `first` to `end` of one outer entry."""
        cdef const int64_t* indices = <const int64_t*>address(self.indices)
        cdef const float* weights = floats(self.weights)
        cdef Py_ssize_t i, start, column, done, tap, inner = self.inner, length = self.run_length
        cdef Py_ssize_t entry_pitch = self.entry_pitch
        cdef float* run
        cdef vfloat total
        cdef float single
        if inner == 1:
            for i in range(first, end):
                single = weights[i * taps] * x[indices[i * taps]]
                for tap in range(1, taps):
                    single += weights[i * taps + tap] * x[indices[i * taps + tap]]
                out[i * entry_pitch] = single
            return
        for i in range(first, end):
            start, run = 0, out + i * entry_pitch
            while start < inner:
                done = blend_two(x + start, indices + 2 * i, weights + 2 * i, inner, length, run) if taps == 2 else 0
                for column from done <= column < length by LANES:
                    total = splat(0)
                    for tap in range(taps):
                        total += splat(weights[i * taps + tap]) * load_some(
                            x + indices[i * taps + tap] * inner + start + column, length - column
                        )
                    store_some(run + column, total, length - column)
                start, run = start + length, run + self.run_pitch

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t start = task * self.per_task, stop = min(start + self.per_task, self.items)
        cdef Py_ssize_t entry, first, end, count = self.count
        cdef const float* x
        cdef float* out
        for entry in range(start // count, pieces(stop, count)):
            first, end = max(start - entry * count, 0), min(stop - entry * count, count)
            x = floats(self.x) + entry * self.length * self.inner
            out = floats(self.out) + entry * count * self.entry_pitch
            if self.taps == 2:
                self.blend(x, first, end, out, 2)
            elif self.taps == 4:
                self.blend(x, first, end, out, 4)
            else:
                self.blend(x, first, end, out, self.taps)
        return 0
