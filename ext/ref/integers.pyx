"""Quantised convolution and matrix product as their definitions have them. A task is one output pixel or row."""

from libc.math cimport rintf
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t

from armnn_py._ext.ref_windows cimport WindowStep
from armnn_py._ext.step cimport Operand, address


cdef class Product(WindowStep):
    cdef const int16_t[:, :, ::1] weights
    cdef const int32_t[::1] bias
    cdef const float[::1] multipliers
    cdef Operand sums
    cdef Py_ssize_t groups
    cdef int input_zero, output_zero, low, high
    cdef bint signed_input, is_matrix

    def __init__(self, x, y, sums, weights, numbers, window, Py_ssize_t groups, bint transposed):
        """`weights` is [outputs, taps, channels / groups], less their zero points, and `numbers` an IntegerProduct.

        `sums` is scratch space: an int64 for each output channel and thread. A matrix product has no `window`.
        """
        self.is_matrix = window is None
        if self.is_matrix:
            self.x, self.y, self.channels = self.operand(x), self.operand(y), weights.shape[2]
            self.tasks, self.taps = y.size // len(weights), 1
        else:
            self.bind(x, y, window)
        self.sums, self.weights, self.groups, self.transposed = self.operand(sums), weights, groups, transposed
        self.bias, self.multipliers, self.signed_input = numbers.bias, numbers.multipliers, x.dtype.kind == "i"
        self.input_zero, self.output_zero = numbers.input_zero, numbers.output_zero
        self.low, self.high = numbers.low, numbers.high

    cdef int32_t dot(self, const char* inputs, const int16_t* weights, Py_ssize_t depth) noexcept nogil:
        cdef Py_ssize_t channel
        cdef int32_t total = 0
        cdef int16_t value
        for channel in range(depth):
            value = <int16_t><int8_t>inputs[channel] if self.signed_input else <int16_t><uint8_t>inputs[channel]
            total += <int16_t>(value - self.input_zero) * weights[channel]
        return total

    cdef int run(self, Py_ssize_t pixel, int worker) noexcept nogil:
        cdef Py_ssize_t tap, source, output, outputs = self.weights.shape[0], depth = self.weights.shape[2]
        cdef int64_t* sums = <int64_t*>address(self.sums) + worker * outputs
        cdef const char* inputs
        cdef float steps
        for output in range(outputs):
            sums[output] = self.bias[output]
        for tap in range(self.taps):
            source = pixel if self.is_matrix else self.met(pixel, tap)
            for output in range(outputs if source >= 0 else 0):
                inputs = address(self.x) + source * self.channels + output // (outputs // self.groups) * depth
                sums[output] += self.dot(inputs, &self.weights[output, tap, 0], depth)
        for output in range(outputs):
            steps = rintf(<float>sums[output] * self.multipliers[output]) + self.output_zero
            address(self.y)[pixel * outputs + output] = <char><int>min(max(steps, self.low), self.high)
        return 0
