# The float product with weights of 4 or 8 bits, which lie in the strips that block_strips.pxd describes.

from libc.stdint cimport uint8_t

from block_strips cimport (
    STREAM_AHEAD, STRIP, STRIP_WIDTH, WORD_BYTES, Strips, scales_of, strips_of, zeros_of
)
from simd cimport prefetch_bytes

cdef enum:
    FEW_ROWS = 2  # Up to this many, unpacking the weights would cost more than multiplying by them as they are.
    CHAINS = 4  # Sums of one vector of columns, to hide the additions' latency.

STRIP_COLUMNS = STRIP


cdef inline void unpack_strip(const Strips* s, const uint8_t* strip, int bits, float* panel) noexcept nogil:
    """Into STRIP of a panel's columns."""
    cdef vfloat scale, zero, codes, code
    cdef Py_ssize_t word
    cdef int i, v
    for _ in range(s.blocks):
        for v in range(STRIP_WIDTH):
            scale, zero = scales_of(s, strip, v), zeros_of(s, strip, v)
            for word in range(s.words):
                codes = load(<const float*>(strip + s.header_bytes) + word * STRIP + v * LANES)
                for i in range(32 // bits):
                    code = bit_field(codes, i * bits, (1 << bits) - 1)
                    store(panel + (word * (32 // bits) + i) * PANEL + v * LANES, (code - zero) * scale)
        strip += s.header_bytes + s.words * WORD_BYTES
        panel += s.block * PANEL


cdef inline void multiply_codes(
    const float* x, const float* x_sums, const Strips* s, const uint8_t* strip, int bits, vfloat* totals
) noexcept nogil:
    """One row by one strip. Each block adds scale * (x . codes - zero * sum(x)).

    To spare shifts, a code stays where it is in its half of the word, and `x` comes divided by that place's worth.
    """
    cdef vfloat sums[STRIP_WIDTH][CHAINS]
    cdef vfloat part
    cdef const uint8_t* header
    cdef Py_ssize_t block
    cdef int i, v
    for v in range(STRIP_WIDTH):
        totals[v] = splat(0)
    for block in range(s.blocks):
        header, strip = strip, strip + s.header_bytes
        prefetch_bytes(header + STREAM_AHEAD, s.header_bytes)
        for v in range(STRIP_WIDTH):
            sums[v][0] = splat(-x_sums[block]) * zeros_of(s, header, v)
            for i in range(1, CHAINS):
                sums[v][i] = splat(0)
        for _ in range(s.words):
            prefetch_bytes(strip + STREAM_AHEAD, WORD_BYTES)
            for i in range(32 // bits):
                for v in range(STRIP_WIDTH):
                    part = load(<const float*>strip + v * LANES)
                    part = bit_field(part, i * bits // 16 * 16, (1 << bits) - 1 << i * bits % 16)
                    sums[v][i % CHAINS] += splat(x[i]) * part
            x, strip = x + 32 // bits, strip + WORD_BYTES
        for v in range(STRIP_WIDTH):
            part = (sums[v][0] + sums[v][1]) + (sums[v][2] + sums[v][3])
            totals[v] += part * scales_of(s, header, v)


cdef inline void finish_vector(const Tiles* t, vfloat total, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """What a tile does with its sums, for one vector of them."""
    cdef Py_ssize_t count = t.columns - column
    if t.bias:
        total += load_some(t.bias + column, count)
    if t.residual:
        total += load_some(t.residual + row * t.residual_pitch + column, count)
    store_some(t.out + row * t.out_pitch + column, clamp(total, t.low, t.high), count)


cdef class BlockProduct(Product):
    """A decoder's single row is bound by reading the weights, and takes them packed. For more rows, each group of
    panels is unpacked into scratch for the float tiles.
    """

    cdef Strips strips
    cdef Py_ssize_t worker_floats
    cdef float inverse_worths[LANES]

    def __init__(self, *, a, weights, bias, out, epilogue, rows, workspace):
        self.strips = strips_of(weights)
        self.take_operands(a, weights.strips, bias, out, epilogue, None)
        self.take_sizes(rows, weights.blocks * weights.block, weights.columns)
        self.inverse_worths = [0.5 ** (lane * self.strips.bits % 16) for lane in range(LANES)]
        self.prepare(workspace)

    cdef Py_ssize_t resize(self) noexcept nogil:
        Product.resize(self)
        self.worker_floats = round_up(self.depth * (2 if self.rows <= FEW_ROWS else self.group), 32)
        return self.threads * self.worker_floats * 4

    cdef void take_panels(self, Tiles* t, const float* panels, Py_ssize_t column, int worker) noexcept nogil:
        cdef float* unpacked = floats(self.scratch) + worker * self.worker_floats
        cdef const uint8_t* strip = <const uint8_t*>panels + column // STRIP * self.strips.strip_bytes
        cdef float* place
        cdef Py_ssize_t first
        if self.rows <= FEW_ROWS:
            t.panels = <const float*>strip
            return
        for first from 0 <= first < t.columns by STRIP:
            place = unpacked + first // PANEL * PANEL * self.depth + first % PANEL
            if self.strips.bits == 4:
                unpack_strip(&self.strips, strip, 4, place)
            else:
                unpack_strip(&self.strips, strip, 8, place)
            strip += self.strips.strip_bytes
        t.panels, t.upcoming, t.pace = unpacked, <const char*>strip, pieces(t.pace * self.strips.bits, 24)

    cdef void multiply(self, Tiles* t, const float* a, Py_ssize_t row, Py_ssize_t rows, int worker) noexcept nogil:
        if self.rows > FEW_ROWS:
            Product.multiply(self, t, a, row, rows, worker)
            return
        for row in range(row, row + rows):
            self.multiply_row(t, a + row * self.x.pitch, floats(self.scratch) + worker * self.worker_floats)
            t.out += t.out_pitch
            if t.residual:
                t.residual += t.residual_pitch

    cdef void multiply_row(self, const Tiles* t, const float* row, float* x) noexcept nogil:
        cdef Strips s = self.strips
        cdef Py_ssize_t block, i, first, column, size = s.block
        cdef const uint8_t* strip = <const uint8_t*>t.panels
        cdef float* x_sums = x + self.depth
        cdef vfloat totals[STRIP_WIDTH]
        cdef vfloat total, part
        for block in range(s.blocks):
            total = splat(0)
            for i from block * size <= i < (block + 1) * size by LANES:
                part = load_some(row + i, (block + 1) * size - i)
                store_some(x + i, part * load(self.inverse_worths), (block + 1) * size - i)
                total += part
            x_sums[block] = lane_sum(total)
        for first from 0 <= first < t.columns by STRIP:
            if s.bits == 4:
                multiply_codes(x, x_sums, &s, strip, 4, totals)
            else:
                multiply_codes(x, x_sums, &s, strip, 8, totals)
            strip += s.strip_bytes
            for column from first <= column < min(first + STRIP, t.columns) by LANES:
                finish_vector(t, totals[(column - first) // LANES], 0, column)
