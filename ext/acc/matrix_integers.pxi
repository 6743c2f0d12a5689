# Integer products, with the constructors and the very results of those in int_product.pyx.
#
# Inputs are uint8. A column of weights less its zero point spans 255 at most, so an *offset* moves it into int8. The
# product adds that offset times the total of the row.

from integers cimport (
    BYTES, Coding, as_floats, coding_of, copy_few, dot, load_few, load_ints, rounded, splat_byte, splat_int, store_ints,
    stored_bytes,
)


cdef class Product(WindowProduct):
    """Bytes from a convolution whose `window` lies wholly inside `x`. It finds out about `whole_lines` itself."""

    cdef const int32_t[::1] bias, totals, offsets
    cdef const float[::1] multipliers
    cdef Coding input, output
    cdef bint has_offsets

    def __init__(self, *, x, shape, window, whole_lines, weights, out, int input_zero, int output_zero, workspace):
        self.take(x, shape, window, weights.panels, out, Epilogue(), UNSIGNED_BYTES)
        self.take_factors(weights)
        self.input, self.output = coding_of(x, input_zero), coding_of(out, output_zero)
        self.prepare(workspace)

    cdef take_factors(self, weights):
        self.bias, self.totals, self.offsets = weights.bias, weights.totals, weights.offsets
        self.multipliers, self.has_offsets = weights.multipliers, weights.offsets.any()
        for factors in (weights.bias, weights.totals, weights.offsets, weights.multipliers):
            self.check_length(len(factors))

    cdef void pack_row(self, const Block* b, Py_ssize_t row, const uint8_t* window, uint8_t* packed) noexcept nogil:
        """What lies beyond the depth in the last step meets weights of 0, but must not count in the total."""
        cdef Py_ssize_t k, whole = self.depth - self.depth % BYTES, rest = self.depth - whole
        cdef vint values, total = splat_int(0), flip = splat_byte(self.input.flip)
        for k from 0 <= k < self.depth by BYTES:
            if k < whole:
                values = load_ints(window + k) ^ flip
            else:
                values = load_few(window + k, rest) ^ load_few(<const uint8_t*>&flip, rest)
            store_ints(packed + <size_t>k // STEP_BYTES * PART_BYTES + <size_t>k % STEP_BYTES, values)
            total = dot(total, values, splat_byte(1))
        # A row has fewer than 2^16 bytes, so float32 holds their total.
        self.row_totals(b)[row] = <int32_t>lane_sum(as_floats(total)) if self.has_offsets else 0

    cdef inline vint sums_at(
        self, const Block* b, const float* sums, Py_ssize_t row, Py_ssize_t column, vint start
    ) noexcept nogil:
        """One vector of a square, with `start` and the offsets' share."""
        cdef vint total = wrapping_sum(load_ints(sums), start)
        if self.has_offsets:
            total = wrapping_sum(total, splat_int(self.row_totals(b)[row]) * load_ints(&self.offsets[column]))
        return total

    cdef void take_sums(
        self, const Block* b, const float* square, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t panel
    ) noexcept nogil:
        cdef Py_ssize_t first = (b.group * self.weights.shape[1] + panel) * SIDE, pitch = self.out.pitch, i
        cdef Py_ssize_t count = min(<Py_ssize_t>SIDE, self.columns - panel * SIDE)
        cdef uint8_t* out = <uint8_t*>b.out + (b.top + row) * pitch + b.group * self.columns + panel * SIDE
        cdef vint starts[SIDE_VECTORS]
        cdef vfloat multipliers[SIDE_VECTORS]
        cdef vint steps[4]
        cdef vint sums, results
        cdef Coding output = self.output
        cdef int v
        for v in range(4):
            steps[v] = splat_int(0)
        for v in range(SIDE_VECTORS):
            sums = splat_int(-self.input.zero) * load_ints(&self.totals[first + v * LANES])
            starts[v] = wrapping_sum(load_ints(&self.bias[first + v * LANES]), sums)
            multipliers[v] = load(&self.multipliers[first + v * LANES])
        for i in range(rows):
            for v in range(SIDE_VECTORS):
                sums = self.sums_at(b, square + i * SIDE + v * LANES, row + i, first + v * LANES, starts[v])
                steps[v] = rounded(as_floats(sums) * multipliers[v])
            results = stored_bytes(steps, output)
            if count == SIDE:
                memcpy(out + i * pitch, &results, SIDE)
            else:
                copy_few(out + i * pitch, <const uint8_t*>&results, count)


@cython.final
cdef class DynamicProduct(Product):
    """A float32 result. Each run of `rows_per_coding` rows of the input has a scale and a zero point in `codings`."""

    cdef Operand codings
    cdef const float[::1] real_bias
    cdef Py_ssize_t rows_per_coding

    def __init__(
        self, *, x, shape, window, whole_lines, weights, codings, rows_per_coding, out, Epilogue epilogue not None,
        workspace,
    ):
        self.take(x, shape, window, weights.panels, out, epilogue, UNSIGNED_BYTES)
        self.take_factors(weights)
        if self.weights.shape[0] != 1:
            raise ValueError("the weights must be one group")
        self.attach(&self.codings, codings)
        self.follow(&self.rows_per_coding, rows_per_coding)
        self.input, self.real_bias = coding_of(x, 0), weights.real_bias
        self.check_length(self.real_bias.shape[0])
        self.prepare(workspace)

    cdef void take_sums(
        self, const Block* b, const float* square, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t panel
    ) noexcept nogil:
        cdef Py_ssize_t first = panel * SIDE, top = b.top + row, i, column, left
        cdef Py_ssize_t pitch = self.out.pitch, residual_pitch = self.epilogue.residual.pitch
        cdef Py_ssize_t rows_left = self.rows_per_coding - top % self.rows_per_coding
        cdef const float* coding = floats(self.codings) + top // self.rows_per_coding * 2
        cdef const float* residual = floats(self.epilogue.residual)
        cdef float* out = <float*>b.out
        cdef float low = self.epilogue.low, high = self.epilogue.high
        cdef vint start
        cdef vfloat total
        cdef int v
        for i in range(rows):
            if not rows_left:
                coding, rows_left = coding + 2, self.rows_per_coding
            rows_left -= 1
            for v in range(SIDE_VECTORS):
                column = first + v * LANES
                left = self.columns - column
                if left > 0:
                    start = splat_int(-<int>coding[1] - self.input.zero) * load_ints(&self.totals[column])
                    total = as_floats(self.sums_at(b, square + i * SIDE + v * LANES, row + i, column, start))
                    total = total * (splat(coding[0]) * load(&self.multipliers[column])) + load(&self.real_bias[column])
                    if residual:
                        total += load_some(residual + (top + i) * residual_pitch + column, left)
                    store_some(out + (top + i) * pitch + column, clamp(total, low, high), left)
