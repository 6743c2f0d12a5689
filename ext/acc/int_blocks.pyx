"""The integer product with weights of 4 or 8 bits, which lie in the strips that block_strips.pxd describes.

`RoundRows` rounds each block of the input to int8, with a scale of its own. `Product` then sums spans of up to 32
products in integers, and adds each to a float total. Lanes are columns, so one row fills them as well as many do.
"""

from libc.stdint cimport int32_t, uint8_t

from armnn_py._ext.layout cimport Epilogue
from armnn_py._ext.step cimport Operand, Step, address, floats
from block_spans cimport SPAN, Span
from block_strips cimport (
    STREAM_AHEAD, STRIP, STRIP_WIDTH, WORD_BYTES, Strips, scales_of, strips_of, zeros_of
)
from codes cimport BYTE_OFFSET, CODE_ROWS, dot_bytes, dot_nibbles, high_nibbles, low_nibbles, partial_sum, whole_sums
from integers cimport (
    BYTES, Coding, as_floats, copy_few, load_ints, rounded, splat_int, splat_quad, stored_bytes, vint
)
from simd cimport (
    LANES, at_least, clamp, even_size, lane_max, lane_sum, load, load_some, magnitude, multiply_add, pieces,
    prefetch_bytes, share, splat, store_some, vfloat,
)

cdef extern from "code_lanes.h" nogil:
    enum:
        CODES_BY_LANE
        SPAN_START
        WORDS_TOGETHER

    vint in_nibble_order(vint)
    void sum_span(
        vfloat* sums, const uint8_t* steps, const int32_t* start, Py_ssize_t stride, const uint8_t* codes, int length,
        int bits, int rows,
    )

cdef enum:
    BLOCK_ROWS = 64  # Rows that are multiplied by a strip while it is in L1.
    FINISH_FLOATS = 4096  # Results that gather before the epilogue is called on them.
    TASK_WORK = 1 << 18  # Multiply-adds below which a task is not worth another thread. A row counts as four at least.
    TASKS_PER_THREAD = 4

ctypedef struct Results:
    const float* bias  # May be NULL, as may `residual`.
    const float* residual
    float* out
    Py_ssize_t residual_pitch, out_pitch, columns
    float low, high

SPAN_LENGTH, SPAN_BYTES, TILE_HEIGHT = SPAN, sizeof(Span), CODE_ROWS
BYTE_FLIP = 128 - BYTE_OFFSET  # Codes of 8 bits are packed as code ^ BYTE_FLIP.
ADJACENT_WORDS = WORDS_TOGETHER  # Of one column.


cdef inline void round_span(
    const float* x, int length, float inverse, float scale, int bits, Span* span
) noexcept nogil:
    cdef vint steps[4]
    cdef vint packed
    cdef vfloat sums = splat(0)
    cdef int first, v
    for first from 0 <= first < length by BYTES:
        for v in range(4):
            steps[v] = splat_int(0)
            if first + v * LANES < length and inverse > 0:
                steps[v] = rounded(load(x + first + v * LANES) * splat(inverse))
                sums += as_floats(steps[v])
        packed = stored_bytes(steps, Coding(128, 128))
        if bits == 4:
            packed = in_nibble_order(packed)
        copy_few(span.steps + first, <const uint8_t*>&packed, min(length, <int>BYTES))
    cdef int total = <int>lane_sum(sums)
    span.start = SPAN_START + (partial_sum(-8 * total) if bits == 4 else -BYTE_OFFSET * total)
    span.scale, span.total = scale, scale * total


cdef class RoundRows(Step):
    """The largest magnitude of each block becomes 127 steps. A NaN or an infinity makes the block's scale NaN."""

    cdef Operand x, spans
    cdef Strips strips
    cdef Py_ssize_t rows, rows_per_task

    def __init__(self, *, x, spans, weights, rows):
        self.attach(&self.x, x)
        self.attach(&self.spans, spans)
        self.follow(&self.rows, rows)
        self.strips = strips_of(weights)
        if self.strips.block != SPAN // 2 and self.strips.block % SPAN:
            raise ValueError("a block must be half a span, or whole spans")
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef Py_ssize_t tiles = pieces(self.rows, CODE_ROWS), depth = self.strips.blocks * self.strips.block
        self.rows_per_task = share(tiles, CODE_ROWS * depth, 8192) * CODE_ROWS
        self.tasks = pieces(self.rows, self.rows_per_task)
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t row, i, size = self.strips.block, spans = self.strips.blocks * pieces(size, SPAN)
        cdef const float* x
        cdef Span* span
        cdef vfloat largest, nans
        cdef float peak, scale, inverse
        for row in range(task * self.rows_per_task, min((task + 1) * self.rows_per_task, self.rows)):
            x = floats(self.x) + row * self.x.pitch
            span = <Span*>address(self.spans) + row // CODE_ROWS * CODE_ROWS * spans + row % CODE_ROWS
            for _ in range(self.strips.blocks):
                largest = nans = splat(0)
                for i from 0 <= i < size by LANES:
                    largest = at_least(largest, magnitude(load(x + i)))
                    nans += load(x + i) * splat(0)
                peak = lane_max(largest) + lane_sum(nans)
                scale = peak / <float>127
                inverse = <float>127 / peak if peak > <float>1e-36 else 0  # Below this it would overflow.
                if size < SPAN:
                    round_span(x, SPAN // 2, inverse, scale, self.strips.bits, span)
                    span += CODE_ROWS
                for i in range(size // SPAN):
                    round_span(x + i * SPAN, SPAN, inverse, scale, self.strips.bits, span)
                    span += CODE_ROWS
                x += size
        return 0


cdef inline void add_word(
    vint* sums, const Span* x, Py_ssize_t word, const uint8_t* codes, int bits, int rows
) noexcept nogil:
    """One word of each column of a strip."""
    cdef vint held[STRIP_WIDTH]
    cdef vint quad
    cdef int half, row, v, i
    for half in range(8 // bits):
        for v in range(STRIP_WIDTH):
            held[v] = load_ints(codes + v * BYTES)
            if bits == 4:
                held[v] = high_nibbles(held[v]) if half else low_nibbles(held[v])
        for row in range(rows):
            quad = splat_quad(x[row].steps + word * (32 // bits) + 4 * half)
            for v in range(STRIP_WIDTH):
                i = row * STRIP_WIDTH + v
                sums[i] = dot_nibbles(sums[i], held[v], quad) if bits == 4 else dot_bytes(sums[i], held[v], quad)


cdef inline void multiply_span(
    vfloat* results, const Span* x, const uint8_t* codes, Py_ssize_t words, Py_ssize_t ahead, int bits, int rows
) noexcept nogil:
    """With CODES_BY_LANE, `words` is a constant too."""
    cdef vint sums[CODE_ROWS * STRIP_WIDTH]
    cdef Py_ssize_t word = 0
    cdef int i
    if CODES_BY_LANE:
        prefetch_bytes(codes + ahead, words * WORD_BYTES)
        sum_span(results, x.steps, &x.start, sizeof(Span), codes, words * 32 // bits, bits, rows)
        return
    for i in range(rows * STRIP_WIDTH):
        sums[i] = splat_int(x[i // STRIP_WIDTH].start)
    while True:
        prefetch_bytes(codes + ahead, WORD_BYTES)
        add_word(sums, x, word, codes, bits, rows)
        codes, word = codes + WORD_BYTES, word + 1
        if word == words:
            break
    for i in range(rows * STRIP_WIDTH):
        results[i] = as_floats(whole_sums(sums[i]) if bits == 4 else sums[i])


cdef inline void multiply_tile(
    const Strips* s, const uint8_t* strip, const Span* x, Py_ssize_t ahead, vfloat* totals, Py_ssize_t words, int bits,
    int rows,
) noexcept nogil:
    """Constant `bits` and `rows` let the compiler keep the sums in registers. A span has `words`."""
    cdef vfloat sums[CODE_ROWS * STRIP_WIDTH]
    cdef vfloat scales[STRIP_WIDTH]
    cdef vfloat part
    cdef const uint8_t* header
    cdef Py_ssize_t _span, spans = pieces(s.block, SPAN)
    cdef int row, v, i
    for i in range(rows * STRIP_WIDTH):
        totals[i] = splat(0)
    for _ in range(s.blocks):
        header, strip = strip, strip + s.header_bytes
        prefetch_bytes(header + ahead, 1 if STRIP <= 8 else s.header_bytes)  # Those of 8 columns fit a cache line.
        for _span in range(spans):
            multiply_span(sums, x, strip, words, ahead, bits, rows)
            strip += words * WORD_BYTES
            for v in range(STRIP_WIDTH):
                scales[v] = scales_of(s, header, v)
            for i in range(rows * STRIP_WIDTH):
                part = sums[i] * scales[i % STRIP_WIDTH]
                totals[i] = multiply_add(part, splat(x[i // STRIP_WIDTH].scale), totals[i])
            if s.zero_bits:
                for v in range(STRIP_WIDTH):
                    part = (splat(1 << bits - 1) - zeros_of(s, header, v)) * scales[v]
                    for row in range(rows):
                        i = row * STRIP_WIDTH + v
                        totals[i] = multiply_add(part, splat(x[row].total), totals[i])
            x += CODE_ROWS


cdef inline void multiply_rows(
    const Strips* s, const uint8_t* strip, const Span* x, Results* r, int bits, int rows
) noexcept nogil:
    """Compute and store one tile, and move `r` past its rows."""
    cdef vfloat totals[CODE_ROWS * STRIP_WIDTH]
    cdef vfloat total
    cdef Strips usual = s[0]
    cdef Py_ssize_t left, ahead = STREAM_AHEAD if rows < CODE_ROWS else s.strip_bytes, whole = SPAN * bits // 32
    cdef int row, v
    if not CODES_BY_LANE:
        multiply_tile(s, strip, x, ahead, totals, min(s.words, whole), bits, rows)
    elif s.block == SPAN and not s.zero_bits:  # The usual kind. Constants take a loop and a test out of each block.
        usual.block, usual.zero_bits = SPAN, 0
        multiply_tile(&usual, strip, x, ahead, totals, whole, bits, rows)
    elif s.words >= whole:
        multiply_tile(s, strip, x, ahead, totals, whole, bits, rows)
    else:
        multiply_tile(s, strip, x, ahead, totals, whole // 2, bits, rows)
    for row in range(rows):
        for v in range(STRIP_WIDTH):
            total, left = totals[row * STRIP_WIDTH + v], r.columns - v * LANES
            if left > 0:
                if r.bias:
                    total += load_some(r.bias + v * LANES, left)
                if r.residual:
                    total += load_some(r.residual + v * LANES, left)
                store_some(r.out + v * LANES, clamp(total, r.low, r.high), left)
        r.out += r.out_pitch
        if r.residual:
            r.residual += r.residual_pitch


cdef inline void multiply_strip(
    const Strips* s, const uint8_t* strip, const Span* x, Results* r, int bits, Py_ssize_t rows
) noexcept nogil:
    """Whole tiles, and then the remaining rows in tiles of 4, 2 and 1."""
    for _ in range(rows // CODE_ROWS):
        multiply_rows(s, strip, x, r, bits, CODE_ROWS)
        x += s.blocks * pieces(s.block, SPAN) * CODE_ROWS
    if CODE_ROWS > 4 and rows & 4:
        multiply_rows(s, strip, x, r, bits, 4)
        x += 4
    if rows & 2:
        multiply_rows(s, strip, x, r, bits, 2)
        x += 2
    if rows & 1:
        multiply_rows(s, strip, x, r, bits, 1)


cdef class Product(Step):
    """out = epilogue(the rows that `RoundRows` has put in `spans` @ weights + bias)

    It has no tasks for more than `most_rows`, unless that is 0.
    """

    cdef Operand spans, weights, bias, out
    cdef Epilogue epilogue
    cdef Strips strips
    cdef Py_ssize_t rows, most_rows, columns, block_rows, row_blocks, column_blocks

    def __init__(self, *, spans, weights, bias, out, Epilogue epilogue not None, rows, workspace, most_rows=0):
        self.most_rows = most_rows
        self.attach(&self.spans, spans)
        self.attach(&self.weights, weights.strips)
        self.attach(&self.bias, bias)
        self.attach(&self.out, out)
        self.follow(&self.rows, rows)
        self.strips, self.columns, self.epilogue = strips_of(weights), weights.columns, epilogue
        self.prepare(workspace)

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef Py_ssize_t tiles = max(1, pieces(self.rows, CODE_ROWS))
        cdef Py_ssize_t work = max(self.rows, 4) * self.strips.blocks * self.strips.block * self.columns
        cdef Py_ssize_t each = min(<Py_ssize_t>TASKS_PER_THREAD, work // (self.threads * TASK_WORK))
        cdef Py_ssize_t wanted = self.threads * each if each and self.threads > 1 else 1
        if not each:
            wanted = max(1, work // TASK_WORK)
        self.block_rows = even_size(tiles, BLOCK_ROWS // CODE_ROWS) * CODE_ROWS
        self.row_blocks = pieces(self.rows, self.block_rows)
        self.column_blocks = min(pieces(self.columns, STRIP), pieces(wanted, max(1, self.row_blocks)))
        self.tasks = 0 if 0 < self.most_rows < self.rows else self.row_blocks * self.column_blocks
        return 0

    cdef void multiply(self, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column) noexcept nogil:
        """These rows by the strip that starts at `column`."""
        cdef Strips s = self.strips
        cdef const uint8_t* strip = <uint8_t*>address(self.weights) + column // STRIP * s.strip_bytes
        cdef const Span* x = <Span*>address(self.spans) + row * s.blocks * pieces(s.block, SPAN)
        cdef Results r
        r.out_pitch, r.residual_pitch, r.columns = self.out.pitch, self.epilogue.residual.pitch, self.columns - column
        r.out, r.bias, r.residual = floats(self.out) + row * r.out_pitch + column, NULL, NULL
        r.low, r.high = self.epilogue.low, self.epilogue.high
        if self.bias.base:
            r.bias = floats(self.bias) + column
        if self.epilogue.residual.base:
            r.residual = floats(self.epilogue.residual) + row * r.residual_pitch + column
        if s.bits == 4:
            multiply_strip(&s, strip, x, &r, 4, rows)
        else:
            multiply_strip(&s, strip, x, &r, 8, rows)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Py_ssize_t row = task // self.column_blocks * self.block_rows, rows = min(self.block_rows, self.rows - row)
        cdef Py_ssize_t part = task % self.column_blocks, strips = pieces(self.columns, STRIP), pitch = self.out.pitch
        cdef Py_ssize_t column = part * strips // self.column_blocks * STRIP, finished = column
        cdef Py_ssize_t end = min((part + 1) * strips // self.column_blocks * STRIP, self.columns)
        while column < end:
            self.multiply(row, rows, column)
            column = min(column + STRIP, end)
            if self.epilogue.more and (column == end or (column - finished) * rows >= FINISH_FLOATS):
                self.epilogue.finish(
                    floats(self.out) + row * pitch + finished, pitch, row, finished, rows, column - finished
                )
                finished = column
        return 0
