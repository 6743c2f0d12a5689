# The float product with weights that float16 or bfloat16 holds exactly, and that are kept so, in half the memory.
#
# They lie in strips of STRIP columns, row after row. A row of float16 is its columns in order. A row of bfloat16 is
# LANES words, each with a column of the first vector in its low half and one of the second in its high half.

from libc.stdint cimport uint8_t, uint16_t, uint32_t

from block_strips cimport STREAM_AHEAD, STRIP, STRIP_WIDTH
from codes cimport high_bfloats, load_halves, low_bfloats

cdef enum:
    ROW_BYTES = 2 * STRIP
    NARROW_ROWS = TILE_ROWS  # Up to this many meet the strips as they are. More repay widening them into panels.
    MOST_STREAMS = 4
    SCAN_FLOATS = 4096

cdef enum:  # Of float32: the bits of 65504 and of 2 ** -14, between which float16 is normal.
    LARGEST_HALF = 0x477fe000
    LEAST_NORMAL_HALF = 0x38800000


cdef inline uint32_t bits_at(const void* place) noexcept nogil:
    """Weights in a mapped file need not be aligned."""
    cdef uint32_t bits
    memcpy(&bits, place, 4)
    return bits


cdef inline float subnormal_steps(uint32_t size) noexcept nogil:
    """A size below float16's normal range, in units of its least value, 2 ** -24."""
    cdef float x
    size = min(size, <uint32_t>LEAST_NORMAL_HALF)
    memcpy(&x, &size, 4)
    return x * <float>(1 << 24)


cdef inline bint is_half(uint32_t bits) noexcept nogil:
    cdef uint32_t size = bits & 0x7fffffff
    cdef float steps = subnormal_steps(size)
    return (size & 0x1fff == 0) & (size <= LARGEST_HALF) & (steps == <int>steps) & ((steps > 0) | (size == 0))


cdef inline uint16_t as_half(uint32_t bits) noexcept nogil:
    cdef uint32_t size = bits & 0x7fffffff
    cdef uint32_t rest = (size >> 13) - (112 << 10) if size >= LEAST_NORMAL_HALF else <int>subnormal_steps(size)
    return bits >> 16 & 0x8000 | rest


def exact_narrow_type(*, const float[::1] values):
    """The name of a 16-bit type that holds all of them exactly, or None."""
    cdef Py_ssize_t i, first = 0
    cdef uint32_t any_bits = 0
    cdef int are_halves = True
    with nogil:
        while first < values.shape[0] and (are_halves or not any_bits & 0xffff):
            for i in range(first, min(first + SCAN_FLOATS, values.shape[0])):
                any_bits |= bits_at(&values[i])
                are_halves &= is_half(bits_at(&values[i]))
            first += SCAN_FLOATS
    if not any_bits & 0xffff:
        return "bfloat16"
    return "float16" if are_halves else None


def pack_narrow(*, const float[:, :] matrix, uint16_t[:, :, ::1] strips, bint is_bfloat):
    """[depth, column] into zeroed [strip, depth, STRIP]."""
    cdef Py_ssize_t strip, k, c, count
    cdef uint32_t row[STRIP]
    with nogil:
        for strip in range(strips.shape[0]):
            count = min(<Py_ssize_t>STRIP, matrix.shape[1] - strip * STRIP)
            memset(row, 0, sizeof(row))
            for k in range(matrix.shape[0]):
                for c in range(count):
                    row[c] = bits_at(&matrix[k, strip * STRIP + c])
                if is_bfloat:
                    for c in range(LANES):
                        strips[strip, k, 2 * c], strips[strip, k, 2 * c + 1] = row[c] >> 16, row[LANES + c] >> 16
                else:
                    for c in range(STRIP):
                        strips[strip, k, c] = as_half(row[c])


cdef inline vfloat widened_vector(const uint8_t* row, int vector, bint is_bfloat) noexcept nogil:
    if not is_bfloat:
        return load_halves(row + 2 * LANES * vector)
    return high_bfloats(load(<const float*>row)) if vector else low_bfloats(load(<const float*>row))


cdef inline void widen_strip(const uint8_t* strip, Py_ssize_t depth, bint is_bfloat, float* panel) noexcept nogil:
    cdef Py_ssize_t k
    cdef int v
    for k in range(depth):
        for v in range(STRIP_WIDTH):
            store(panel + k * PANEL + v * LANES, widened_vector(strip + k * ROW_BYTES, v, is_bfloat))


cdef inline void multiply_narrow_tile(
    const Tiles* t, const float* a, Py_ssize_t pitch, Py_ssize_t first, int rows, int strips, bint is_bfloat
) noexcept nogil:
    """Some strips side by side, from the column `first` on."""
    cdef vfloat sums[MOST_STREAMS][TILE_ROWS][STRIP_WIDTH]
    cdef vfloat weights[STRIP_WIDTH]
    cdef vfloat x
    cdef Py_ssize_t k, column, strip_bytes = t.depth * ROW_BYTES
    cdef const uint8_t* line = <const uint8_t*>t.panels + first // STRIP * strip_bytes
    cdef int row, v, strip
    for strip in range(strips):
        for row in range(rows):
            for v in range(STRIP_WIDTH):
                sums[strip][row][v] = splat(0)
    for k in range(t.depth):
        for strip in range(strips):
            prefetch(line + strip * strip_bytes + STREAM_AHEAD // strips)
            for v in range(STRIP_WIDTH):
                weights[v] = widened_vector(line + strip * strip_bytes, v, is_bfloat)
            for row in range(rows):
                x = splat(a[row * pitch + k])
                for v in range(STRIP_WIDTH):
                    sums[strip][row][v] = accumulate(sums[strip][row][v], x, weights[v])
        line += ROW_BYTES
    for strip in range(strips):
        for v in range(STRIP_WIDTH):
            column = first + strip * STRIP + v * LANES
            for row in range(rows):
                if column < t.columns:
                    finish_vector(t, sums[strip][row][v], row, column)


cdef inline void multiply_narrow(
    const Tiles* t, const float* a, Py_ssize_t pitch, int rows, bint is_bfloat
) noexcept nogil:
    """Few rows take several strips at once. That hides the additions' latency, and memory is faster so."""
    cdef int strips = max(1, min(<int>MOST_STREAMS, TILE_ROWS // rows))
    cdef Py_ssize_t first = 0
    while first + (strips - 1) * STRIP < t.columns:
        multiply_narrow_tile(t, a, pitch, first, rows, strips, is_bfloat)
        first += strips * STRIP
    while first < t.columns:
        multiply_narrow_tile(t, a, pitch, first, rows, 1, is_bfloat)
        first += STRIP


@cython.final
cdef class NarrowProduct(Product):
    """A decoder's few rows are bound by reading the weights, so this nearly doubles their speed. For more rows, each
    group of panels is widened into scratch for the float tiles.
    """

    cdef bint is_bfloat
    cdef Py_ssize_t worker_floats

    def __init__(self, *, a, strips, bint is_bfloat, bias, out, epilogue, rows, depth, columns, workspace):
        self.is_bfloat = is_bfloat
        self.take_operands(a, strips, bias, out, epilogue, None)
        self.take_sizes(rows, depth, columns)
        self.prepare(workspace)

    cdef Py_ssize_t resize(self) noexcept nogil:
        Product.resize(self)
        # Few rows need none, but a step that asks for none at first gets none for more rows either.
        self.worker_floats = LANES if self.rows <= NARROW_ROWS else self.depth * self.group
        return self.threads * self.worker_floats * 4

    cdef void take_panels(self, Tiles* t, const float* panels, Py_ssize_t column, int worker) noexcept nogil:
        cdef const uint8_t* strip = <const uint8_t*>panels + column * self.depth * 2
        if self.rows <= NARROW_ROWS:
            t.panels = <const float*>strip
            return
        cdef float* widened = floats(self.scratch) + worker * self.worker_floats
        cdef float* place
        cdef Py_ssize_t first = 0
        while first < t.columns:
            place = widened + first // PANEL * PANEL * self.depth + first % PANEL
            if self.is_bfloat:
                widen_strip(strip, self.depth, True, place)
            else:
                widen_strip(strip, self.depth, False, place)
            first, strip = first + STRIP, strip + self.depth * ROW_BYTES
        t.panels, t.upcoming, t.pace = widened, <const char*>strip, pieces(t.pace, 2)

    cdef void multiply(self, Tiles* t, const float* a, Py_ssize_t row, Py_ssize_t rows, int worker) noexcept nogil:
        if self.rows > NARROW_ROWS:
            Product.multiply(self, t, a, row, rows, worker)
        elif self.is_bfloat:
            self.multiply_few(t, a, True)
        else:
            self.multiply_few(t, a, False)

    cdef inline void multiply_few(self, const Tiles* t, const float* a, bint is_bfloat) noexcept nogil:
        """All rows, which are at most a tile and so come in one call."""
        if self.rows == 1:
            multiply_narrow(t, a, self.x.pitch, 1, is_bfloat)
        elif self.rows == 2:
            multiply_narrow(t, a, self.x.pitch, 2, is_bfloat)
        elif self.rows == 3:
            multiply_narrow(t, a, self.x.pitch, 3, is_bfloat)
        elif TILE_ROWS > 5 and self.rows == 5:
            multiply_narrow(t, a, self.x.pitch, 5, is_bfloat)
        elif self.rows == 4:
            multiply_narrow(t, a, self.x.pitch, 4, is_bfloat)
        else:
            multiply_narrow(t, a, self.x.pitch, TILE_ROWS, is_bfloat)
