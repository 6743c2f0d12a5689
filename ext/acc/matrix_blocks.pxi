# The product of int_blocks.pyx for the many rows of a prompt, on the same spans and strips and with the same results.
#
# Each span has scales of its own, so its sums leave the tiles after one step. A task arranges its rows once, and
# unpacks each panel once for all of them.

from block_spans cimport SPAN, Span
from block_strips cimport STRIP, STRIP_WIDTH, WORD_BYTES, Strips, scales_of, strips_of, zeros_of
from codes cimport BYTE_OFFSET, CODE_ROWS, high_nibbles, low_nibbles
from simd cimport multiply_add, prefetch_bytes

cdef enum:
    SPAN_WORDS = SPAN // 4
    SPANS_AT_ONCE = 4  # Their squares are stored before any is read back, and take a third of the L1 cache.
    SCALED_ROWS = 8 // SIDE_VECTORS  # Their totals stay in registers.

ctypedef struct RowSpan:
    # One span of a strip of rows.
    uint8_t steps[SIDE][SPAN]
    float scales[SIDE]
    float totals[SIDE]

ctypedef struct PanelSpan:
    # One span of a panel. The codes are int8, less the middle code. `shifts` is what the zero points then leave.
    uint8_t codes[SPAN_WORDS][4 * SIDE]
    float scales[SIDE]
    float shifts[SIDE]


cdef inline vint centred_nibbles(vint nibbles) noexcept nogil:
    """Each byte less 8. The sum carries into no other byte."""
    return wrapping_sum(nibbles, splat_byte(120)) ^ splat_byte(128)


cdef void unpack_strip(const Strips* s, const uint8_t* strip, Py_ssize_t column, PanelSpan* span) noexcept nogil:
    """Into a panel's columns from `column` on."""
    cdef Py_ssize_t word, _span, at, words = min(s.words, SPAN * s.bits // 32)
    cdef const uint8_t* header
    cdef vfloat scales
    cdef vint codes
    cdef int v
    for _ in range(s.blocks):
        header, strip = strip, strip + s.header_bytes
        prefetch_bytes(header + SIDE // STRIP * s.strip_bytes, s.header_bytes + s.words * WORD_BYTES)
        for _span in range(pieces(s.block, SPAN)):
            for v in range(STRIP_WIDTH):
                at, scales = column + v * LANES, scales_of(s, header, v)
                store(span.scales + at, scales)
                store(span.shifts + at, (splat(1 << s.bits - 1) - zeros_of(s, header, v)) * scales)
                for word in range(words):
                    codes = load_ints(strip + word * WORD_BYTES + v * BYTES)
                    if s.bits == 4:
                        store_ints(span.codes[2 * word] + 4 * at, centred_nibbles(low_nibbles(codes)))
                        store_ints(span.codes[2 * word + 1] + 4 * at, centred_nibbles(high_nibbles(codes)))
                    else:
                        store_ints(span.codes[word] + 4 * at, codes ^ splat_byte(BYTE_OFFSET))
            strip, span = strip + words * WORD_BYTES, span + 1


cdef inline void add_scaled(
    const float* squares, const RowSpan* x, const PanelSpan* w, Py_ssize_t spans, Py_ssize_t top, bint has_zeros,
    float* totals,
) noexcept nogil:
    """Add SCALED_ROWS rows of each span's square to `totals`."""
    cdef vfloat sums[SCALED_ROWS][SIDE_VECTORS]
    cdef vfloat part
    cdef Py_ssize_t span
    cdef int row, v
    for row in range(SCALED_ROWS):
        for v in range(SIDE_VECTORS):
            sums[row][v] = load(totals + (top + row) * SIDE + v * LANES)
    for span in range(spans):
        for row in range(SCALED_ROWS):
            for v in range(SIDE_VECTORS):
                part = as_floats(load_ints(squares + (span * SIDE + top + row) * SIDE + v * LANES))
                part = part * load(w[span].scales + v * LANES)
                sums[row][v] = multiply_add(part, splat(x[span].scales[top + row]), sums[row][v])
                if has_zeros:
                    part = load(w[span].shifts + v * LANES)
                    sums[row][v] = multiply_add(part, splat(x[span].totals[top + row]), sums[row][v])
    for row in range(SCALED_ROWS):
        for v in range(SIDE_VECTORS):
            store(totals + (top + row) * SIDE + v * LANES, sums[row][v])


cdef void multiply_spans(
    const RowSpan* x, const PanelSpan* w, Py_ssize_t spans, Py_ssize_t rows, bint has_zeros, float* totals
) noexcept nogil:
    """A strip of rows by a panel."""
    cdef float room[SPANS_AT_ONCE * SIDE * SIDE + 16]
    cdef float* squares = aligned_square(room)
    cdef Py_ssize_t first, count, span, top
    memset(totals, 0, SIDE * SIDE * 4)
    for first from 0 <= first < spans by SPANS_AT_ONCE:
        count = min(<Py_ssize_t>SPANS_AT_ONCE, spans - first)
        for span in range(count):
            zero_square()
            load_weights(w[first + span].codes[0])
            load_rows(x[first + span].steps[0], SPAN, rows > HALF)
            add_to_square(SIGNED_BYTES, rows > HALF)
            store_square(squares + span * SIDE * SIDE, rows > HALF)
        for top from 0 <= top < rows by SCALED_ROWS:
            if has_zeros:
                add_scaled(squares, x + first, w + first, count, top, True, totals)
            else:
                add_scaled(squares, x + first, w + first, count, top, False, totals)


@cython.final
cdef class BlockProduct(Step):
    """out = epilogue(the rows in `spans` @ weights + bias). It has no tasks for fewer than `least_rows`."""

    cdef Operand spans, weights, bias, out
    cdef Epilogue epilogue
    cdef Strips strips
    cdef Cut cut
    cdef Py_ssize_t rows, least_rows, columns, row_spans, worker_bytes

    def __init__(self, *, spans, weights, bias, out, Epilogue epilogue not None, rows, least_rows, workspace):
        self.attach(&self.spans, spans)
        self.attach(&self.weights, weights.strips)
        self.attach(&self.bias, bias)
        self.attach(&self.out, out)
        self.follow(&self.rows, rows)
        self.strips, self.columns, self.epilogue = strips_of(weights), weights.columns, epilogue
        self.least_rows, self.row_spans = least_rows, self.strips.blocks * pieces(self.strips.block, SPAN)
        self.prepare(workspace)

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef Py_ssize_t row_bytes = self.row_spans * sizeof(RowSpan) // SIDE, panels = pieces(self.columns, SIDE)
        self.cut = cut_of(self.rows, row_bytes, self.row_spans * SPAN, panels, 1, self.threads)
        self.tasks = self.cut.row_blocks * self.cut.column_blocks if self.rows >= self.least_rows else 0
        self.worker_bytes = self.cut.block_rows * row_bytes + self.row_spans * sizeof(PanelSpan)
        return self.threads * self.worker_bytes

    cdef void arrange_rows(self, const Block* b, RowSpan* arranged) noexcept nogil:
        """The last row is repeated to fill the rows that are scaled together."""
        cdef Py_ssize_t row, source, span, spans = self.row_spans
        cdef const Span* x
        cdef RowSpan* strip
        for row in range(round_up(b.rows, SCALED_ROWS)):
            source, strip = b.top + min(row, b.rows - 1), arranged + row // SIDE * spans
            x = <Span*>address(self.spans) + source // CODE_ROWS * CODE_ROWS * spans + source % CODE_ROWS
            for span in range(spans):
                memcpy(strip[span].steps[row % SIDE], x.steps, SPAN)
                strip[span].scales[row % SIDE], strip[span].totals[row % SIDE] = x.scale, x.total
                x += CODE_ROWS

    cdef void take_sums(self, const float* totals, Py_ssize_t top, Py_ssize_t rows, Py_ssize_t first) noexcept nogil:
        cdef const float* bias = floats(self.bias)
        cdef const float* residual = floats(self.epilogue.residual)
        cdef Py_ssize_t row, column, left
        cdef vfloat total
        for row in range(top, top + rows):
            for column from first <= column < min(first + SIDE, self.columns) by LANES:
                total, left = load(totals + (row - top) * SIDE + column - first), self.columns - column
                if bias:
                    total += load_some(bias + column, left)
                if residual:
                    total += load_some(residual + row * self.epilogue.residual.pitch + column, left)
                total = clamp(total, self.epilogue.low, self.epilogue.high)
                store_some(floats(self.out) + row * self.out.pitch + column, total, left)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Block b = block_of(&self.cut, self.rows, pieces(self.columns, SIDE), task)
        cdef PanelSpan* panel = <PanelSpan*>(address(self.scratch) + worker * self.worker_bytes)
        cdef RowSpan* arranged = <RowSpan*>(panel + self.row_spans)
        cdef const uint8_t* strips = <const uint8_t*>address(self.weights)
        cdef float room[SIDE * SIDE + 16]
        cdef float* totals = aligned_square(room)
        cdef Py_ssize_t first = b.first_panel * SIDE, end = min(b.end_panel * SIDE, self.columns)
        cdef Py_ssize_t left, column, row, rows, spans = self.row_spans, pitch = self.out.pitch
        self.arrange_rows(&b, arranged)
        configure_tiles(min(self.strips.block, <Py_ssize_t>SPAN))
        for left from first <= left < end by SIDE:
            for column from left <= column < min(left + SIDE, end) by STRIP:
                unpack_strip(&self.strips, strips + column // STRIP * self.strips.strip_bytes, column - left, panel)
            for row from 0 <= row < b.rows by SIDE:
                rows = min(<Py_ssize_t>SIDE, b.rows - row)
                multiply_spans(arranged + row // SIDE * spans, panel, spans, rows, self.strips.zero_bits != 0, totals)
                self.take_sums(totals, b.top + row, rows, left)
        release_tiles()
        if self.epilogue.more:
            self.epilogue.finish(floats(self.out) + b.top * pitch + first, pitch, b.top, first, b.rows, end - first)
        return 0
