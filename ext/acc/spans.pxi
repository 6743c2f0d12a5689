# The part of a pooling window that lies inside the image, along one axis.

ctypedef struct Span:
    Py_ssize_t first  # The pixel that its first tap meets.
    Py_ssize_t taps, padded_taps  # The second also counts those in the padding.


cdef inline Py_ssize_t taps_before(Py_ssize_t distance, Py_ssize_t dilation, Py_ssize_t taps) noexcept nogil:
    return min(taps, max(0, distance) if dilation == 1 else pieces(max(0, distance), dilation))


cdef inline Span span_of(
    Py_ssize_t start, Py_ssize_t dilation, Py_ssize_t taps, Py_ssize_t size, Py_ssize_t margin
) noexcept nogil:
    cdef Py_ssize_t skipped = taps_before(-start, dilation, taps), inside = taps_before(size - start, dilation, taps)
    return Span(start + skipped * dilation, inside - skipped, taps_before(size + margin - start, dilation, taps))


cdef inline Span span_down(const Sliding* w, Py_ssize_t y) noexcept nogil:
    return span_of(y * w.stride_y - w.top, w.dilation_y, w.kernel_height, w.height, w.bottom)


cdef inline Span span_across(const Sliding* w, Py_ssize_t x) noexcept nogil:
    return span_of(x * w.stride_x - w.left, w.dilation_x, w.kernel_width, w.width, w.right)
