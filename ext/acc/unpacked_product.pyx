"""Products of a few rows with matrices that the run computes, as in a decoder's attention that shows its weights."""

from libc.string cimport memset

from armnn_py._ext.layout cimport Axes, count_of, find_offsets, follow_axes
from armnn_py._ext.step cimport Operand, Step, floats
from simd cimport LANES, load, load_some, pieces, share, splat, store, store_some, vfloat

include "few_rows.pxi"

MOST_ROWS = FEW_ROWS

cdef enum:
    TASK_WORK = 1 << 15  # Elements of `b` below which a task is not worth another thread.

cdef enum:
    IN_A, IN_B, IN_OUT


cdef class UnpackedProduct(Step):
    """out = a @ b, all with the same leading axes. `b` has contiguous rows, or if `by_columns` contiguous columns."""

    cdef Operand a, b, out
    cdef Axes matrices
    cdef Py_ssize_t rows, depth, columns, a_pitch, b_pitch, out_pitch, block, blocks
    cdef bint by_columns

    def __init__(self, *, a, b, out, bint by_columns):
        cdef Py_ssize_t last = len(out.shape) - 1
        self.attach(&self.a, a)
        self.attach(&self.b, b)
        self.attach(&self.out, out)
        follow_axes(self, &self.matrices, out.shape[: last - 1], [a.strides, b.strides, out.strides])
        self.follow(&self.rows, out.shape[last - 1])
        self.follow(&self.depth, a.shape[last])
        self.follow(&self.columns, out.shape[last])
        self.follow(&self.a_pitch, a.strides[last - 1])
        self.follow(&self.b_pitch, b.strides[last if by_columns else last - 1])
        self.follow(&self.out_pitch, out.strides[last - 1])
        self.by_columns = by_columns
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        """Blocks of whole cache lines, and at least four of them where a task reads a part of each of b's rows."""
        cdef Py_ssize_t unit = 16 if self.by_columns else 64
        self.block = share(pieces(self.columns, unit), unit * self.depth, TASK_WORK) * unit
        self.blocks = pieces(self.columns, self.block)
        self.tasks = count_of(&self.matrices) * self.blocks
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t offsets[3]
        cdef Py_ssize_t column = task % self.blocks * self.block, count = min(self.block, self.columns - column)
        find_offsets(&self.matrices, task // self.blocks, offsets)
        cdef const float* a = floats(self.a) + offsets[IN_A]
        cdef const float* b = floats(self.b) + offsets[IN_B]
        cdef float* out = floats(self.out) + offsets[IN_OUT] + column
        if self.by_columns:
            self.dot_columns(a, b + column * self.b_pitch, out, count)
        else:
            self.add_rows(a, b + column, out, count)
        return 0

    cdef void dot_columns(self, const float* a, const float* b, float* out, Py_ssize_t columns) noexcept nogil:
        cdef Py_ssize_t row, count, column = 0
        cdef vfloat sums
        while column < columns:
            count = min(columns - column, <Py_ssize_t>LANES)
            fetch_lines(b, self.b_pitch, count, self.depth)
            for row in range(self.rows):
                sums = dot_lines(a + row * self.a_pitch, b, self.b_pitch, count, self.depth)
                store_some(out + row * self.out_pitch + column, sums, count)
            column, b = column + count, b + count * self.b_pitch

    cdef void add_rows(self, const float* a, const float* b, float* out, Py_ssize_t columns) noexcept nogil:
        cdef Py_ssize_t row, count, k = 0
        for row in range(self.rows):
            memset(out + row * self.out_pitch, 0, columns * 4)
        while k < self.depth:
            count = min(self.depth - k, <Py_ssize_t>LANES)
            fetch_lines(b, self.b_pitch, count, columns)
            for row in range(self.rows):
                add_weighted_lines(
                    out + row * self.out_pitch, a + row * self.a_pitch + k, b, self.b_pitch, count, columns
                )
            k, b = k + count, b + count * self.b_pitch
