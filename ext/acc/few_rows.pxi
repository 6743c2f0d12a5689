# A few rows times a matrix that is read where it lies, since packing it would cost more than the product.
# The matrix is taken in blocks of LANES lines, each of which stays in the L1 cache while all rows meet it.

from simd cimport prefetch_bytes

cdef extern from "lane_sums.h" nogil:
    vfloat lane_sums(vfloat*)

cdef enum:
    FEW_ROWS = 8  # Of each matrix. More repay the packing.
    SUM_VECTORS = 4
    LINES_AHEAD = 2 * LANES


cdef inline void fetch_lines(const float* lines, Py_ssize_t pitch, Py_ssize_t count, Py_ssize_t length) noexcept nogil:
    """Start to load the lines that a later block will read."""
    cdef Py_ssize_t line
    for line in range(LINES_AHEAD, LINES_AHEAD + count):
        prefetch_bytes(lines + line * pitch, length * 4)


cdef inline vfloat dot_lines(
    const float* x, const float* lines, Py_ssize_t pitch, Py_ssize_t count, Py_ssize_t depth
) noexcept nogil:
    """Lane i is the dot product of `x` with line i, for 1 to LANES lines."""
    cdef vfloat sums[LANES]
    cdef vfloat part
    cdef Py_ssize_t line, k = 0
    for line in range(LANES):
        sums[line] = splat(0)
    if count == LANES:
        while k + LANES <= depth:
            part = load(x + k)
            for line in range(LANES):
                sums[line] += part * load(lines + line * pitch + k)
            k += LANES
    while k < depth:
        part = load_some(x + k, depth - k)
        for line in range(LANES):
            if line < count:
                sums[line] += part * load_some(lines + line * pitch + k, depth - k)
        k += LANES
    return lane_sums(sums)


cdef inline void add_weighted_lines(
    float* sums, const float* weights, const float* lines, Py_ssize_t pitch, Py_ssize_t count, Py_ssize_t length
) noexcept nogil:
    """sums += weights @ lines. Two sets of sums take the lines in turn, to hide the additions' latency."""
    cdef vfloat even[SUM_VECTORS]
    cdef vfloat odd[SUM_VECTORS]
    cdef vfloat total
    cdef const float* at
    cdef Py_ssize_t line, v, i = 0
    while i + SUM_VECTORS * LANES <= length:
        for v in range(SUM_VECTORS):
            even[v], odd[v] = load(sums + i + v * LANES), splat(0)
        line, at = 0, lines + i
        while line + 2 <= count:
            for v in range(SUM_VECTORS):
                even[v] += splat(weights[line]) * load(at + v * LANES)
                odd[v] += splat(weights[line + 1]) * load(at + pitch + v * LANES)
            line, at = line + 2, at + 2 * pitch
        for v in range(SUM_VECTORS):
            if line < count:
                even[v] += splat(weights[line]) * load(at + v * LANES)
            store(sums + i + v * LANES, even[v] + odd[v])
        i += SUM_VECTORS * LANES
    while i < length:
        total = splat(0)
        for line in range(count):
            total += splat(weights[line]) * load_some(lines + line * pitch + i, length - i)
        store_some(sums + i, load_some(sums + i, length - i) + total, length - i)
        i += LANES
