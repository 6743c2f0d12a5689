"""Softmax and layer normalisation. Each may overwrite its input."""

from libc.math cimport INFINITY, log1pf, sqrtf

from armnn_py._ext.step cimport Operand, Step, floats
from functions cimport exp_of_small
from simd cimport (
    LANES, at_least, first_lanes, if_less, lane_max, lane_sum, load, load_some, pieces, share, splat, store, store_some,
    vfloat,
)

cdef enum:
    TASK_ELEMENTS = 8192
    RUN = 1024  # Elements that a normalisation sums in float32. The runs are added in double.
    SOFTMAX_RUN = 512  # Vectors that a softmax sums apart, so that a long line's total does not swallow them.


cdef inline vfloat summand(vfloat shifted, vfloat* peaks, bint logarithm) noexcept nogil:
    """exp(shifted). A logarithm counts the peak's 1 apart, so that a probability close to 1 keeps its digits."""
    cdef vfloat one = if_less(splat(-1e-30), shifted, splat(1), splat(0))
    if not logarithm:
        return exp_of_small(shifted)
    peaks[0] += one
    return exp_of_small(shifted) - one


cdef inline void softmax_row(const float* x, float* out, Py_ssize_t length, bint logarithm) noexcept nogil:
    cdef Py_ssize_t i, start, whole = length - length % LANES, rest = length % LANES
    cdef vfloat tail = first_lanes(load_some(x + whole, rest), rest, -INFINITY) if rest else splat(-INFINITY)
    cdef vfloat value, run, peak = tail, peaks = splat(0)
    for i from 0 <= i < whole by LANES:
        peak = at_least(peak, load(x + i))
    peak = splat(lane_max(peak))
    cdef vfloat total = summand(tail - peak, &peaks, logarithm)
    tail = tail - peak if logarithm else total
    for start from 0 <= start < whole by SOFTMAX_RUN * LANES:
        run = splat(0)
        for i from start <= i < min(start + SOFTMAX_RUN * LANES, whole) by LANES:
            value = load(x + i) - peak
            store(out + i, value if logarithm else exp_of_small(value))
            run += summand(value, &peaks, logarithm)
        total += run
    cdef vfloat scale = splat(1 if logarithm else 1 / lane_sum(total))
    cdef vfloat shift = splat(-log1pf(lane_sum(total) + (lane_sum(peaks) - 1)) if logarithm else 0)
    for i from 0 <= i < whole by LANES:
        store(out + i, load(out + i) * scale + shift)
    if rest:
        store_some(out + whole, tail * scale + shift, rest)


cdef void softmax_columns(
    const float* x, float* out, Py_ssize_t length, Py_ssize_t stride, Py_ssize_t count, bint logarithm
) noexcept nogil:
    """Up to LANES neighbouring columns at once."""
    cdef vfloat value, run, peak = splat(-INFINITY), total = splat(0), peaks = splat(0)
    cdef float* totals = <float*>&total
    cdef Py_ssize_t i, start
    for i in range(length):
        peak = at_least(peak, load_some(x + i * stride, count))
    for start from 0 <= start < length by SOFTMAX_RUN:
        run = splat(0)
        for i in range(start, min(start + SOFTMAX_RUN, length)):
            run += summand(load_some(x + i * stride, count) - peak, &peaks, logarithm)
        total += run
    if logarithm:
        total += peaks - splat(1)
    for i in range(LANES):
        totals[i] = log1pf(totals[i]) if logarithm else 1 / totals[i]
    for i in range(length):
        value = load_some(x + i * stride, count) - peak
        store_some(out + i * stride, value - total if logarithm else exp_of_small(value) * total, count)


cdef class Softmax(Step):
    """Along the middle axis of a dense [outer, length, inner]."""

    cdef Operand x, out
    cdef Py_ssize_t outer, length, inner, strips, items, per_task
    cdef bint logarithm

    def __init__(self, *, x, out, outer, length, inner, bint logarithm):
        self.attach(&self.x, x)
        self.attach(&self.out, out)
        self.follow(&self.outer, outer)
        self.follow(&self.length, length)
        self.follow(&self.inner, inner)
        self.logarithm = logarithm
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        self.strips = pieces(self.inner, LANES)
        self.items = self.outer * self.strips
        self.per_task = share(self.items, max(self.length, LANES) * min(self.inner, LANES), TASK_ELEMENTS)
        self.tasks = pieces(self.items, self.per_task)
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t item, column, start
        cdef const float* x = floats(self.x)
        cdef float* out = floats(self.out)
        for item in range(task * self.per_task, min((task + 1) * self.per_task, self.items)):
            if self.inner > 1:
                column = item % self.strips * LANES
                start = item // self.strips * self.length * self.inner + column
                softmax_columns(x + start, out + start, self.length, self.inner, self.inner - column, self.logarithm)
            elif self.logarithm:
                softmax_row(x + item * self.length, out + item * self.length, self.length, True)
            else:
                softmax_row(x + item * self.length, out + item * self.length, self.length, False)
        return 0


ctypedef struct Moments:
    float mean, mean_square


cdef inline float variance(Moments moments) noexcept nogil:
    cdef float difference = moments.mean_square - moments.mean * moments.mean
    return 0 if difference < 0 else difference


cdef inline Moments moments_about(const float* x, Py_ssize_t length, float centre) noexcept nogil:
    """Of x - centre. Four sums run side by side, to hide the additions' latency. One that is not read vanishes."""
    cdef vfloat sums[4]
    cdef vfloat squares[4]
    cdef vfloat value
    cdef double total = 0, total_square = 0
    cdef Py_ssize_t k, end, i = 0
    while i < length:
        end = min(i + RUN, length)
        for k in range(4):
            sums[k] = squares[k] = splat(0)
        while i + 4 * LANES <= end:
            for k in range(4):
                value = load(x + i + k * LANES) - splat(centre)
                sums[k] += value
                squares[k] += value * value
            i += 4 * LANES
        while i < end:
            value = first_lanes(load_some(x + i, end - i) - splat(centre), min(end - i, LANES), 0)
            sums[0] += value
            squares[0] += value * value
            i += LANES
        total += lane_sum(sums[0] + sums[1] + (sums[2] + sums[3]))
        total_square += lane_sum(squares[0] + squares[1] + (squares[2] + squares[3]))
    return Moments(total * (1.0 / length), total_square * (1.0 / length))


cdef class LayerNorm(Step):
    """Over each of `rows` dense rows. `scale` and `bias` have one entry per column, and may be None.

    A mean that is large beside the row's spread is taken off in two parts, a float32 near it and the rest. Rounded to
    one float32, its error would be all that is left of a row that is flat or nearly so, and would be scaled up to 1.
    """

    cdef Operand x, scale, bias, out
    cdef Py_ssize_t rows, length, per_task
    cdef float epsilon
    cdef bint centered

    def __init__(self, *, x, scale, bias, out, rows, length, float epsilon, bint centered):
        self.attach(&self.x, x)
        self.attach(&self.scale, scale)
        self.attach(&self.bias, bias)
        self.attach(&self.out, out)
        self.follow(&self.rows, rows)
        self.follow(&self.length, length)
        self.epsilon, self.centered = epsilon, centered
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        self.per_task = share(self.rows, self.length, TASK_ELEMENTS)
        self.tasks = pieces(self.rows, self.per_task)
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef const float* scale = floats(self.scale)
        cdef const float* bias = floats(self.bias)
        cdef const float* x
        cdef float* out
        cdef Py_ssize_t row, i, length = self.length
        cdef float centre, rest
        cdef Moments moments
        cdef vfloat value, factor
        for row in range(task * self.per_task, min((task + 1) * self.per_task, self.rows)):
            x, out = floats(self.x) + row * length, floats(self.out) + row * length
            centre, moments = 0, moments_about(x, length, 0)
            if self.centered and not moments.mean * moments.mean <= variance(moments) < INFINITY:
                centre = x[0] + moments_about(x, length, x[0]).mean
                moments = moments_about(x, length, centre)
            rest = moments.mean if self.centered else 0
            factor = splat(1 / sqrtf((variance(moments) if self.centered else moments.mean_square) + self.epsilon))
            for i from 0 <= i < length by LANES:
                value = (load_some(x + i, length - i) - splat(centre) - splat(rest)) * factor
                if scale:
                    value *= load_some(scale + i, length - i)
                if bias:
                    value += load_some(bias + i, length - i)
                store_some(out + i, value, length - i)
        return 0
