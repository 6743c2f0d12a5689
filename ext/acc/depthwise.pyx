"""Depthwise convolution: vectors run along the channels, and a strip of output pixels shares each loaded input."""

from armnn_py._ext.layout cimport Epilogue, Sliding, sliding
from armnn_py._ext.step cimport Operand, Step, floats
from simd cimport LANES, clamp, load, load_some, pieces, round_up, share, splat, store, store_some, vfloat

cdef enum:
    STRIP = 7  # Its sums, a row of 7 weights and one input fill 15 registers.
    TASK_WORK = 1 << 15
    FINISH_FLOATS = 1024

ctypedef struct Strip:
    # A few neighbouring output pixels, and the kernel rows of their windows that are inside the image.
    const float* x  # The corner of the first window, which may lie to the left of the image.
    Py_ssize_t pitch, row_stride, kernel_rows
    size_t inside  # A bit for each input column that exists.
    const float* weights
    Py_ssize_t tap_stride, channels, pixels
    const float* bias
    const float* residual
    float* out
    Py_ssize_t residual_pitch, out_pitch
    float low, high


cdef inline void convolve_lanes(const Strip* s, Py_ssize_t channel, int width, int stride, bint whole) noexcept nogil:
    cdef vfloat sums[STRIP]
    cdef vfloat taps[7]
    cdef vfloat value = load(s.bias + channel) if s.bias else splat(0)
    cdef const float* weights = s.weights + channel
    cdef const float* x
    cdef Py_ssize_t row, pitch = s.pitch
    cdef size_t inside = s.inside
    cdef int pixel, tap, column
    for pixel in range(STRIP):
        sums[pixel] = value
    for row in range(s.kernel_rows):
        for tap in range(width):
            taps[tap] = load(weights)
            weights += s.tap_stride
        x = s.x + row * s.row_stride + channel
        for column in range((STRIP - 1) * stride + width):
            if whole or inside >> column & 1:
                value = load(x)
                for tap in range(width):
                    pixel = (column - tap) // stride
                    if column >= tap and (column - tap) % stride == 0 and pixel < STRIP:
                        sums[pixel] += value * taps[tap]
            x += pitch
    cdef const float* residual = s.residual
    cdef float* out = s.out + channel
    cdef float low = s.low, high = s.high
    cdef Py_ssize_t pixels = s.pixels, out_pitch = s.out_pitch
    if residual:
        for pixel in range(STRIP):
            if whole or pixel < pixels:
                sums[pixel] += load(residual + pixel * s.residual_pitch + channel)
    for pixel in range(STRIP):
        if whole or pixel < pixels:
            store(out, clamp(sums[pixel], low, high))
            out += out_pitch


cdef inline void convolve_strip(const Strip* s, int width, int stride) noexcept nogil:
    """The last vector of channels overlaps the one before it, rather than being partial."""
    cdef Py_ssize_t channel, last = s.channels - LANES
    if s.pixels == STRIP and s.inside == (<size_t>1 << (STRIP - 1) * stride + width) - 1:
        for channel from 0 <= channel < s.channels by LANES:
            convolve_lanes(s, min(channel, last), width, stride, True)
    else:
        for channel from 0 <= channel < s.channels by LANES:
            convolve_lanes(s, min(channel, last), width, stride, False)


cdef void convolve_pixels(const Strip* s, const Sliding* w, Py_ssize_t left) noexcept nogil:
    """Any kernel, stride, dilation and number of channels."""
    cdef Py_ssize_t pixel, channel, count, row, tap, column
    cdef vfloat total
    for pixel in range(s.pixels):
        for channel from 0 <= channel < s.channels by LANES:
            count = s.channels - channel
            total = load_some(s.bias + channel, count) if s.bias else splat(0)
            for tap in range(w.kernel_width):
                column = pixel * w.stride_x + tap * w.dilation_x
                if <size_t>(left + column) < <size_t>w.width:
                    for row in range(s.kernel_rows):
                        total += load_some(s.x + row * s.row_stride + column * s.pitch + channel, count) * load(
                            s.weights + (row * w.kernel_width + tap) * s.tap_stride + channel
                        )
            if s.residual:
                total += load_some(s.residual + pixel * s.residual_pitch + channel, count)
            store_some(s.out + pixel * s.out_pitch + channel, clamp(total, s.low, s.high), count)


cdef class Depthwise(Step):
    """`weights` is [tap][channel], with each tap padded to whole vectors or beyond."""

    cdef Operand x, bias, out
    cdef const float[:, ::1] weights
    cdef Epilogue epilogue
    cdef Sliding window
    cdef Py_ssize_t channels, rows_per_task, variant

    def __init__(self, x, const float[:, ::1] weights, bias, out, Epilogue epilogue not None, window):
        self.x, self.bias, self.out = self.operand(x), self.operand(bias), self.operand(out)
        self.weights, self.epilogue = weights, epilogue
        self.window, self.channels = sliding(x.shape, window), x.shape[len(x.shape) - 1]
        cdef Sliding* w = &self.window
        if weights.shape[0] != w.kernel_height * w.kernel_width or weights.shape[1] < round_up(self.channels, LANES):
            raise ValueError("the weights do not fit the layer")
        if self.channels >= LANES and w.dilation_x == 1 and w.kernel_width <= 7 and w.stride_x <= 2:
            self.variant = 10 * w.kernel_width + w.stride_x
        self.rows_per_task = share(w.batch * w.out_height, w.out_width * self.channels * weights.shape[0], TASK_WORK)
        self.tasks = pieces(w.batch * w.out_height, self.rows_per_task)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t row, first = task * self.rows_per_task
        for row in range(first, min(first + self.rows_per_task, self.window.batch * self.window.out_height)):
            self.convolve_row(row)
        return 0

    cdef void convolve_row(self, Py_ssize_t row) noexcept nogil:
        cdef const Sliding* w = &self.window
        cdef Py_ssize_t top = row % w.out_height * w.stride_y - w.top, skipped = pieces(max(0, -top), w.dilation_y)
        cdef Py_ssize_t x, end, left, finished = 0, pixel = row * w.out_width, reach = (STRIP - 1) * w.stride_x + w.kernel_width
        cdef const float* line = floats(self.x)
        cdef Strip s
        line += (row // w.out_height * w.height + top + skipped * w.dilation_y) * w.width * self.x.pitch
        s.pitch, s.row_stride = self.x.pitch, w.dilation_y * w.width * self.x.pitch
        s.kernel_rows = min(w.kernel_height, pieces(max(0, w.height - top), w.dilation_y)) - skipped
        s.tap_stride, s.channels, s.bias = self.weights.shape[1], self.channels, floats(self.bias)
        s.weights = &self.weights[0, 0] + skipped * w.kernel_width * s.tap_stride
        s.residual, s.residual_pitch, s.out_pitch = NULL, self.epilogue.residual.pitch, self.out.pitch
        s.low, s.high = self.epilogue.low, self.epilogue.high
        for x from 0 <= x < w.out_width by STRIP:
            left = x * w.stride_x - w.left
            s.x, s.pixels = line + left * s.pitch, min(<Py_ssize_t>STRIP, w.out_width - x)
            s.out = floats(self.out) + (pixel + x) * s.out_pitch
            if self.epilogue.residual.base:
                s.residual = floats(self.epilogue.residual) + (pixel + x) * s.residual_pitch
            if self.variant:
                s.inside = ((<size_t>1 << max(0, min(reach, w.width - left))) - 1) & (~<size_t>0 << min(reach, max(0, -left)))
            if self.variant == 31:
                convolve_strip(&s, 3, 1)
            elif self.variant == 32:
                convolve_strip(&s, 3, 2)
            elif self.variant == 51:
                convolve_strip(&s, 5, 1)
            elif self.variant == 52:
                convolve_strip(&s, 5, 2)
            elif self.variant == 71:
                convolve_strip(&s, 7, 1)
            else:
                convolve_pixels(&s, w, left)
            end = x + s.pixels
            if self.epilogue.more and (end == w.out_width or (end - finished) * s.channels >= FINISH_FLOATS):
                self.epilogue.finish(
                    floats(self.out) + (pixel + finished) * s.out_pitch, s.out_pitch, pixel + finished, 0,
                    end - finished, s.channels,
                )
                finished = end
