"""Convolution and pooling by their definitions, on dense channels-last float32. A task is one output pixel."""

from libc.math cimport INFINITY, isnan

from armnn_py._ext.step cimport Operand, Step, floats


cdef class WindowStep(Step):
    cdef bind(self, x, y, window):
        self.x, self.y, self.channels = self.operand(x), self.operand(y), x.shape[len(x.shape) - 1]
        self.tasks, self.taps = x.shape[0], 1
        spacing = (window.output, window.kernel, window.strides, window.dilations, window.before, window.after)
        given = list(zip(x.shape[1:], *spacing))
        for axis, sizes in enumerate([(1, 1, 1, 1, 1, 0, 0)] * (AXES - len(given)) + given):
            self.axes[axis] = Axis(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], sizes[6])
            self.tasks *= self.axes[axis].output
            self.taps *= self.axes[axis].kernel

    cdef Py_ssize_t met(self, Py_ssize_t pixel, Py_ssize_t tap) noexcept nogil:
        """The input pixel that a tap meets at an output pixel; or PADDING, or OUTSIDE even that."""
        cdef Py_ssize_t index, position, reach, found = 0, pixels = 1
        cdef bint padding = False
        cdef Axis axis
        for index in reversed(range(AXES)):
            axis = self.axes[index]
            reach = tap % axis.kernel * axis.dilation - axis.before
            if self.transposed:
                position = pixel % axis.output - reach
                if position % axis.stride:
                    return OUTSIDE
                position //= axis.stride
            else:
                position = pixel % axis.output * axis.stride + reach
            if position >= axis.size + axis.after and position >= axis.size:
                return OUTSIDE
            padding |= not 0 <= position < axis.size
            found, pixels = found + position * pixels, pixels * axis.size
            pixel, tap = pixel // axis.output, tap // axis.kernel
        return PADDING if padding else pixel * pixels + found


cdef class Convolution(WindowStep):
    cdef Operand weights, bias, sums
    cdef Py_ssize_t outputs, groups

    def __init__(self, x, weights, bias, y, sums, window, Py_ssize_t groups, bint transposed):
        """`sums` is scratch space: a double for each output channel and thread."""
        self.bind(x, y, window)
        self.weights, self.bias, self.sums = self.operand(weights), self.operand(bias), self.operand(sums)
        self.outputs, self.groups, self.transposed = weights.shape[0], groups, transposed

    cdef int run(self, Py_ssize_t pixel, int worker) noexcept nogil:
        cdef Py_ssize_t tap, source, output, channel, depth = self.channels // self.groups
        cdef double* sums = <double*>floats(self.sums) + worker * self.outputs
        cdef const float* bias = floats(self.bias)
        cdef const float* inputs
        cdef const float* weights
        cdef double total
        for output in range(self.outputs):
            sums[output] = bias[output] if bias else 0
        for tap in range(self.taps):
            source = self.met(pixel, tap)
            if source < 0:
                continue
            for output in range(self.outputs):
                inputs = floats(self.x) + source * self.channels + output // (self.outputs // self.groups) * depth
                weights = floats(self.weights) + (output * self.taps + tap) * depth
                total = 0
                for channel in range(depth):
                    total += <double>inputs[channel] * weights[channel]
                sums[output] += total
        for output in range(self.outputs):
            floats(self.y)[pixel * self.outputs + output] = <float>sums[output]
        return 0


cdef class MaxPool(WindowStep):
    def __init__(self, x, y, window):
        self.bind(x, y, window)

    cdef int run(self, Py_ssize_t pixel, int worker) noexcept nogil:
        cdef Py_ssize_t tap, source, channel
        cdef float* largest = floats(self.y) + pixel * self.channels
        cdef float value
        for channel in range(self.channels):
            largest[channel] = -INFINITY
        for tap in range(self.taps):
            source = self.met(pixel, tap)
            for channel in range(self.channels if source >= 0 else 0):
                value = floats(self.x)[source * self.channels + channel]
                if value > largest[channel] or isnan(value):
                    largest[channel] = value
        return 0


cdef class AveragePool(WindowStep):
    cdef Operand sums
    cdef bint count_pads

    def __init__(self, x, y, sums, window, bint count_pads):
        """`sums` is scratch space: a double for each channel and thread."""
        self.bind(x, y, window)
        self.sums, self.count_pads = self.operand(sums), count_pads

    cdef int run(self, Py_ssize_t pixel, int worker) noexcept nogil:
        cdef Py_ssize_t tap, source, channel, count = 0
        cdef double* sums = <double*>floats(self.sums) + worker * self.channels
        for channel in range(self.channels):
            sums[channel] = 0
        for tap in range(self.taps):
            source = self.met(pixel, tap)
            count += source >= 0 or (source == PADDING and self.count_pads)
            for channel in range(self.channels if source >= 0 else 0):
                sums[channel] += floats(self.x)[source * self.channels + channel]
        for channel in range(self.channels):
            floats(self.y)[pixel * self.channels + channel] = <float>(sums[channel] / max(count, 1))
        return 0
