"""Matrix product, softmax and normalisation as their definitions have them, on dense float32. Sums are doubles."""

from libc.math cimport INFINITY, exp, log, sqrt
from libc.stdint cimport int64_t

from armnn_py._ext.step cimport Operand, Step, floats

cdef enum:
    STRIP = 64  # Columns of a matrix product in one task.


cdef class MatMul(Step):
    """A task is one strip of one row of the result."""

    cdef Operand a, b, bias, y
    cdef const int64_t[::1] a_matrices, b_matrices
    cdef Py_ssize_t rows, depth, columns, strips

    def __init__(self, a, b, bias, y, a_matrices, b_matrices, sizes):
        """The result's matrix i is the product of a's matrix a_matrices[i] and b's matrix b_matrices[i]."""
        self.a, self.b, self.bias, self.y = self.operand(a), self.operand(b), self.operand(bias), self.operand(y)
        self.a_matrices, self.b_matrices = a_matrices, b_matrices
        self.rows, self.depth, self.columns = sizes
        self.strips = (self.columns + STRIP - 1) // STRIP
        self.tasks = len(a_matrices) * self.rows * self.strips

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t row = task // self.strips, first = task % self.strips * STRIP, column, inner
        cdef Py_ssize_t matrix = row // self.rows, width = min(<Py_ssize_t>STRIP, self.columns - first)
        cdef Py_ssize_t a_start = (self.a_matrices[matrix] * self.rows + row % self.rows) * self.depth
        cdef Py_ssize_t b_start = self.b_matrices[matrix] * self.depth * self.columns + first
        cdef const float* a = floats(self.a)
        cdef const float* b = floats(self.b)
        cdef const float* bias = floats(self.bias)
        cdef double sums[STRIP]
        for column in range(width):
            sums[column] = bias[first + column] if bias else 0
        for inner in range(self.depth):
            for column in range(width):
                sums[column] += <double>a[a_start + inner] * b[b_start + inner * self.columns + column]
        for column in range(width):
            floats(self.y)[row * self.columns + first + column] = <float>sums[column]
        return 0


cdef class Softmax(Step):
    """A task is one line of `length` elements, which lie `stride` apart."""

    cdef Operand x, y
    cdef Py_ssize_t length, stride
    cdef bint logarithm

    def __init__(self, x, y, Py_ssize_t length, Py_ssize_t stride, bint logarithm):
        self.x, self.y, self.tasks = self.operand(x), self.operand(y), y.size // length
        self.length, self.stride, self.logarithm = length, stride, logarithm

    cdef int run(self, Py_ssize_t line, int worker) noexcept nogil:
        cdef Py_ssize_t index, start = line // self.stride * self.length * self.stride + line % self.stride
        cdef const float* x = floats(self.x) + start
        cdef float* y = floats(self.y) + start
        cdef double largest = -INFINITY, total = 0, shifted
        for index in range(self.length):
            largest = max(largest, x[index * self.stride])
        for index in range(self.length):
            total += exp(x[index * self.stride] - largest)
        for index in range(self.length):
            shifted = x[index * self.stride] - largest
            y[index * self.stride] = <float>(shifted - log(total) if self.logarithm else exp(shifted) / total)
        return 0


cdef class LayerNorm(Step):
    """A task is one run of `length` elements. The scale and the bias have that many too."""

    cdef Operand x, scale, bias, y
    cdef Py_ssize_t length
    cdef double epsilon
    cdef bint centered

    def __init__(self, x, scale, bias, y, Py_ssize_t length, double epsilon, bint centered):
        self.x, self.y, self.tasks = self.operand(x), self.operand(y), y.size // length
        self.scale, self.bias = self.operand(scale), self.operand(bias)
        self.length, self.epsilon, self.centered = length, epsilon, centered

    cdef int run(self, Py_ssize_t row, int worker) noexcept nogil:
        cdef const float* x = floats(self.x) + row * self.length
        cdef const float* scale = floats(self.scale)
        cdef const float* bias = floats(self.bias)
        cdef float* y = floats(self.y) + row * self.length
        cdef double mean = 0, squares = 0, spread, value
        cdef Py_ssize_t index
        for index in range(self.length if self.centered else 0):
            mean += x[index]
        mean /= self.length
        for index in range(self.length):
            squares += (x[index] - mean) * (x[index] - mean)
        spread = sqrt(squares / self.length + self.epsilon)
        for index in range(self.length):
            value = (x[index] - mean) / spread
            y[index] = <float>(value * (scale[index] if scale else 1) + (bias[index] if bias else 0))
        return 0
