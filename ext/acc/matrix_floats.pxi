# Float products, whose operands are rounded to bfloat16 or split into several. In a step of 32 numbers, word i holds
# numbers i and i + 16.
#
# Three parts are the whole of a float32, and six products of parts are as accurate as its own arithmetic. Two parts
# take three products and keep 16 bits. A result's error is then about 4e-6 of its *spread*: the root of the sum of its
# squared products. That is within 1e-5 of the largest result unless the sums cancel. No split suits an input that is
# not finite, or so small that its later parts are subnormal. So each task notes its largest spread and its largest
# result, and where they say so, `Redo` computes the layer again: in three parts, or in float32 without the unit.

from libc.math cimport INFINITY

from armnn_py._ext.sizes cimport Formulas
from codes cimport high_bfloats, low_bfloats
from simd cimport first_lanes
from subnormals cimport FloatMode, flush_subnormals, restore_mode

cdef double LEAST_PEAK = 2.25  # In spreads. Sums of random numbers reach 3 to 5.
cdef float LEAST_INPUT = 2.0**-40  # For the largest of a row. Its square times a gain is still a normal number.

cdef enum Verdict:
    ACCURATE, NEEDS_THREE_PARTS, NEEDS_FLOAT32

ctypedef struct Extremes:
    # Of one task, in a cache line of its own.
    float squared_spread, peak
    float unused[14]


cdef inline vfloat load_or_zero(const float* x, Py_ssize_t count) noexcept nogil:
    return load_some(x, count) if count > 0 else splat(0)


cdef inline void round_step(const float* x, Py_ssize_t count, float* packed) noexcept nogil:
    cdef vfloat first, second
    cdef int i
    for i from 0 <= i < HALF by LANES:
        first, second = load_or_zero(x + i, count - i), load_or_zero(x + HALF + i, count - HALF - i)
        store(packed + i, bfloat_pairs(nearest_bfloat(first), nearest_bfloat(second)))


cdef inline void split_step(
    const float* x, Py_ssize_t count, const float* gains, float* packed, int parts, vfloat* squares, vfloat* largest
) noexcept nogil:
    cdef vfloat rests[2]
    cdef vfloat leading[2]
    cdef int i, half, part
    for i from 0 <= i < HALF by LANES:
        for half in range(2):
            rests[half] = load_or_zero(x + half * HALF + i, count - half * HALF - i)
            squares[half] += rests[half] * rests[half] * load(gains + half * HALF + i)
            largest[half] = at_least(largest[half], magnitude(rests[half]))
        for part in range(parts):
            for half in range(2):
                leading[half] = leading_part(rests[half])
                rests[half] -= leading[half]
            store(packed + part * PART_BYTES // 4 + i, bfloat_pairs(leading[0], leading[1]))


cdef inline float split_row(
    const float* x, Py_ssize_t depth, const float* gains, uint8_t* packed, int parts
) noexcept nogil:
    """It gives the square of the row's spread, or infinity if the row cannot be split."""
    cdef vfloat squares[2]
    cdef vfloat largest[2]
    squares[0] = squares[1] = largest[0] = largest[1] = splat(0)
    for _ in range(depth // SIDE):
        split_step(x, SIDE, gains, <float*>packed, parts, squares, largest)
        x, gains, packed = x + SIDE, gains + SIDE, packed + 3 * PART_BYTES
    if depth % SIDE:
        split_step(x, depth % SIDE, gains, <float*>packed, parts, squares, largest)
    cdef float squared_spread = lane_sum(squares[0] + squares[1])
    if not squared_spread < INFINITY or 0 < lane_max(at_least(largest[0], largest[1])) < LEAST_INPUT:
        return INFINITY
    return squared_spread


cdef class RoundedProduct(WindowProduct):
    """out = epilogue(the windows of `x`, which has `shape`, @ weights + bias), with both operands in bfloat16."""

    cdef const float[::1] bias

    def __init__(self, *, x, shape, window, weights, out, Epilogue epilogue not None, workspace):
        self.take(x, shape, window, weights.panels, out, epilogue, BFLOATS)
        self.bias = weights.bias
        self.check_length(self.bias.shape[0])
        self.prepare(workspace)

    cdef void pack_row(self, const Block* b, Py_ssize_t row, const uint8_t* window, uint8_t* packed) noexcept nogil:
        cdef Py_ssize_t step, whole = self.depth // SIDE
        for step in range(whole):
            round_step(<const float*>window + step * SIDE, SIDE, <float*>(packed + step * PART_BYTES))
        if whole < self.steps:
            round_step(<const float*>window + whole * SIDE, self.depth % SIDE, <float*>(packed + whole * PART_BYTES))

    cdef inline float store_results(
        self, const Block* b, const float* square, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t panel
    ) noexcept nogil:
        """It gives the largest magnitude that it has stored, apart from NaN."""
        cdef Py_ssize_t column = b.group * self.columns + panel * SIDE, count = self.columns - panel * SIDE, i
        cdef Py_ssize_t pitch = self.out.pitch, residual_pitch = self.epilogue.residual.pitch
        cdef const float* bias = &self.bias[(b.group * self.weights.shape[1] + panel) * SIDE]
        cdef const float* residual = floats(self.epilogue.residual)
        cdef float* out = <float*>b.out + (b.top + row) * pitch + column
        cdef float low = self.epilogue.low, high = self.epilogue.high
        cdef vfloat total, peak = splat(0)
        if residual:
            residual += (b.top + row) * residual_pitch + column
        for row in range(rows):
            for i from 0 <= i < SIDE by LANES:
                if i < count:
                    total = load(square + row * SIDE + i) + load(bias + i)
                    if residual:
                        total += load_some(residual + row * residual_pitch + i, count - i)
                    total = clamp(total, low, high)
                    store_some(out + row * pitch + i, total, count - i)
                    peak = at_least(peak, magnitude(total if count - i >= LANES else first_lanes(total, count - i, 0)))
        return lane_max(peak)

    cdef void take_sums(
        self, const Block* b, const float* square, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t panel
    ) noexcept nogil:
        self.store_results(b, square, row, rows, panel)

    cdef void run_pixels(self, const float* x, float* out, Py_ssize_t first, Py_ssize_t end, int worker) noexcept nogil:
        """It does not serve a SplitProduct, which judges its whole layer."""
        cdef Block b = self.block_at(0, worker)
        cdef Py_ssize_t group
        b.x, b.out, b.first_panel, b.end_panel = <const uint8_t*>x, <char*>out, 0, self.weights.shape[1]
        while first < end:
            for group in range(self.weights.shape[0]):
                b.group, b.top, b.rows = group, first, min(self.cut.block_rows, end - first)
                self.compute(&b)
            first += self.cut.block_rows


@cython.final
cdef class SplitProduct(RoundedProduct):
    """The same, split in two parts or `in_three`. `out` must not be an operand of `epilogue`.

    The square of a row's spread is estimated as the sum of its squares times `weights.gains`.
    """

    cdef const float[:, ::1] gains
    cdef Formulas sized_with

    def __init__(self, *, x, shape, window, weights, out, Epilogue epilogue not None, workspace, bint in_three):
        self.take(x, shape, window, weights.panels, out, epilogue, THREE_PARTS if in_three else TWO_PARTS)
        self.bias, self.third_parts, self.gains = weights.bias, weights.third_parts, weights.gains
        self.check_length(self.bias.shape[0])
        groups, panels, panel_bytes = weights.panels.shape
        if weights.third_parts.shape != (groups, panels, panel_bytes // 2):
            raise ValueError("the third parts do not fit the others")
        if weights.gains.shape != (groups, self.steps * SIDE):
            raise ValueError("the gains do not fit the window")
        self.sized_with = self.formulas
        self.prepare(workspace)

    def steps_to_run(self):
        """To be called once."""
        steps, self.sized_with = [self, Redo(self)], None
        return steps

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef Py_ssize_t for_workers = WindowProduct.resize(self)
        return for_workers + self.tasks * sizeof(Extremes)

    cdef inline Extremes* extremes_of(self, Py_ssize_t task) noexcept nogil:
        return <Extremes*>(address(self.scratch) + self.threads * self.worker_bytes) + task

    cdef void pack_row(self, const Block* b, Py_ssize_t row, const uint8_t* window, uint8_t* packed) noexcept nogil:
        cdef Extremes* extremes = self.extremes_of(b.task)
        cdef float squared_spread
        if b.operands == TWO_PARTS:
            squared_spread = split_row(<const float*>window, self.depth, &self.gains[b.group, 0], packed, 2)
        else:
            squared_spread = split_row(<const float*>window, self.depth, &self.gains[b.group, 0], packed, 3)
        if not b.is_redone:
            extremes.squared_spread = max(extremes.squared_spread, squared_spread)

    cdef void take_sums(
        self, const Block* b, const float* square, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t panel
    ) noexcept nogil:
        cdef Extremes* extremes = self.extremes_of(b.task)
        cdef float peak = self.store_results(b, square, row, rows, panel)
        if not b.is_redone:
            extremes.peak = max(extremes.peak, peak)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        memset(self.extremes_of(task), 0, sizeof(Extremes))
        return WindowProduct.run(self, task, worker)

    cdef Verdict verdict(self) noexcept nogil:
        """It is the whole layer's, so it does not depend on how the tasks are cut."""
        cdef double squared_spread = 0, peak = 0
        cdef Py_ssize_t task
        for task in range(self.tasks):
            squared_spread = max(squared_spread, self.extremes_of(task).squared_spread)
            peak = max(peak, self.extremes_of(task).peak)
        if squared_spread == INFINITY:
            return NEEDS_FLOAT32
        if self.operands == TWO_PARTS and peak * peak < LEAST_PEAK * LEAST_PEAK * squared_spread:
            return NEEDS_THREE_PARTS
        return ACCURATE

    cdef void redo_in_three_parts(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Block b = self.block_at(task, worker)
        b.operands, b.is_redone = THREE_PARTS, True
        self.compute(&b)

    cdef void redo_in_float32(self, Py_ssize_t task, int worker) noexcept nogil:
        """LINES rows at a time."""
        cdef Block b = self.block_at(task, worker)
        cdef Cursor at = self.cursor_at(&b)
        cdef const float* windows[LINES]
        cdef const uint8_t* window = NULL
        cdef float sums[LINES * SIDE]
        cdef Py_ssize_t top, row, rows, panel
        cdef FloatMode mode = flush_subnormals()
        for top from 0 <= top < b.rows by LINES:
            rows = min(<Py_ssize_t>LINES, b.rows - top)
            for row in range(LINES):
                if row < rows:
                    window = self.next_window(&at, b.lines + row * self.depth * 4)
                windows[row] = <const float*>window
            for panel in range(b.first_panel, b.end_panel):
                multiply_in_float(
                    windows, <const float*>&self.weights[b.group, panel, 0],
                    <const float*>&self.third_parts[b.group, panel, 0], self.depth, sums,
                )
                self.store_results(&b, sums, top, rows, panel)
        restore_mode(mode)
        self.finish(&b)


cdef void multiply_in_float(
    const float** windows, const float* panel, const float* third_parts, Py_ssize_t depth, float* out
) noexcept nogil:
    """LINES rows by one panel, whose weights are put together from their three parts."""
    cdef vfloat sums[LINES][SIDE_VECTORS]
    cdef vfloat first, second, third, weights
    cdef Py_ssize_t k, step, word
    cdef int row, v
    for row in range(LINES):
        for v in range(SIDE_VECTORS):
            sums[row][v] = splat(0)
    for k in range(depth):
        step, word = <size_t>k // SIDE, <size_t>k % HALF
        for v in range(SIDE_VECTORS):
            first = load(panel + (2 * step * HALF + word) * SIDE + v * LANES)
            second = load(panel + ((2 * step + 1) * HALF + word) * SIDE + v * LANES)
            third = load(third_parts + (step * HALF + word) * SIDE + v * LANES)
            if k & HALF:
                weights = high_bfloats(first) + (high_bfloats(second) + high_bfloats(third))
            else:
                weights = low_bfloats(first) + (low_bfloats(second) + low_bfloats(third))
            for row in range(LINES):
                sums[row][v] += splat(windows[row][k]) * weights
    for row in range(LINES):
        for v in range(SIDE_VECTORS):
            store(out + row * SIDE + v * LANES, sums[row][v])


cdef class Redo(Step):
    """It follows a SplitProduct, and has a task for each thread, which most often finds nothing to do."""

    cdef SplitProduct product

    def __init__(self, SplitProduct product not None):
        self.product, self.formulas = product, product.sized_with
        self.prepare()

    cdef Py_ssize_t resize(self) noexcept nogil:
        self.tasks = min(<Py_ssize_t>self.product.threads, self.product.tasks)
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef Verdict verdict = self.product.verdict()
        while verdict != ACCURATE and task < self.product.tasks:
            if verdict == NEEDS_THREE_PARTS:
                self.product.redo_in_three_parts(task, worker)
            else:
                self.product.redo_in_float32(task, worker)
            task += self.tasks
        return 0
