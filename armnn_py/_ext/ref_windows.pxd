# The geometry that CpuRef's float and integer loops share.

from armnn_py._ext.step cimport Operand, Step

cdef enum:
    AXES = 3  # A window with fewer gets leading axes of size 1.
    OUTSIDE = -1
    PADDING = -2

ctypedef struct Axis:
    Py_ssize_t size, output, kernel, stride, dilation, before, after


cdef class WindowStep(Step):
    cdef Operand x, y
    cdef Axis axes[AXES]
    cdef Py_ssize_t channels, taps
    cdef bint transposed
    cdef bind(self, x, y, window)
    cdef Py_ssize_t met(self, Py_ssize_t pixel, Py_ssize_t tap) noexcept nogil
