"""The base of epilogues, through which one kernel module calls another's elementwise code."""

from libc.math cimport INFINITY


cdef class Epilogue(Step):
    def __init__(self, *, residual=None, float low=-INFINITY, float high=INFINITY):
        self.attach(&self.residual, residual)
        self.low, self.high, self.clamps = low, high, low != -INFINITY or high != INFINITY
        self.prepare()

    cdef void finish(
        self, float* block, Py_ssize_t pitch, Py_ssize_t row, Py_ssize_t column, Py_ssize_t rows, Py_ssize_t columns
    ) noexcept nogil:
        pass


cdef class PixelStep(Step):
    cdef void run_pixels(self, const float* x, float* out, Py_ssize_t first, Py_ssize_t end, int worker) noexcept nogil:
        pass
