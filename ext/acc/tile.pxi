# The matrix tile, which every float product runs on: a few rows against weights packed in panels.
# A panel is PANEL columns of the weights, row after row. The last one is padded with zeros.

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from simd cimport (
    LANES, PANEL, TILE_ROWS, TILE_VECTORS, accumulate, at_least, at_most, clamp, load, load_some, pieces, prefetch,
    splat, store, store_some, transpose_square, vfloat,
)

cdef extern from "float_lanes.h" nogil:
    enum:
        FLOATS_BY_LANE

    void add_four_steps(
        vfloat* sums, const float** a, Py_ssize_t k, const float* b, Py_ssize_t panel_stride, int rows, int vectors
    )

ctypedef struct Tiles:
    # out = clamp(rows @ panels + bias + residual). Each row is `runs` pieces of `depth` elements.
    const float** rows  # The pieces' addresses, as [run][TILE_ROWS].
    Py_ssize_t runs, depth
    Py_ssize_t skip  # Elements between each of those addresses and its piece.
    const float* panels
    Py_ssize_t panel_stride, columns
    const float* bias  # May be NULL, as may `residual`.
    const float* residual
    float* out
    Py_ssize_t residual_pitch, out_pitch
    bint clamps
    float low, high
    const char* upcoming  # Weights needed later. They are fetched as the tile goes, `pace` bytes at a time.
    Py_ssize_t pace


cdef inline int steps_per_fetch() noexcept nogil:
    return 2 if PANEL <= 16 else 1


cdef inline Py_ssize_t pace_for(Py_ssize_t rows) noexcept nogil:
    """The pace at which multiplying `rows` rows by some panels fetches as many others."""
    return min(64, pieces(steps_per_fetch() * PANEL * 4, pieces(rows, TILE_ROWS)))


cdef inline void add_products(
    vfloat* sums, const float** a, Py_ssize_t k, const float* b, Py_ssize_t panel_stride, int rows, int vectors
) noexcept nogil:
    """One step of depth. The shorter side is held in registers while the longer one streams past."""
    cdef vfloat held[TILE_ROWS]
    cdef vfloat x
    cdef int row, v
    if vectors <= TILE_VECTORS:
        for v in range(vectors):
            held[v] = load(b + v * LANES)
        for row in range(rows):
            x = splat(a[row][k])
            for v in range(vectors):
                sums[row * vectors + v] = accumulate(sums[row * vectors + v], x, held[v])
    else:
        for row in range(rows):
            held[row] = splat(a[row][k])
        for v in range(vectors):
            x = load(b + v // TILE_VECTORS * panel_stride + v % TILE_VECTORS * LANES)
            for row in range(rows):
                sums[row * vectors + v] = accumulate(sums[row * vectors + v], x, held[row])


cdef inline void multiply_tile(Tiles* t, Py_ssize_t column, int rows, int vectors, bint ragged) noexcept nogil:
    """Constant `rows` and `vectors` let the compiler keep every sum in a register."""
    cdef vfloat sums[TILE_ROWS * TILE_VECTORS]
    cdef const float* a[TILE_ROWS]
    cdef const float* b = t.panels + <Py_ssize_t>(<size_t>column // PANEL) * t.panel_stride
    cdef const char* upcoming = t.upcoming
    cdef Py_ssize_t run, k, end = t.skip + t.depth, pace = t.pace, stride = t.panel_stride
    cdef Py_ssize_t last = t.columns - column - (vectors - 1) * LANES if ragged else LANES
    cdef int row, v, step
    for v in range(vectors):
        sums[v] = load_some(t.bias + column + v * LANES, last if v == vectors - 1 else LANES) if t.bias else splat(0)
        for row in range(1, rows):
            sums[row * vectors + v] = sums[v]

    for run in range(t.runs):
        for row in range(rows):
            a[row] = t.rows[run * TILE_ROWS + row]
        k = t.skip
        while k + 4 <= end:
            for step in range(4):
                if step % steps_per_fetch() == 0:
                    prefetch(upcoming)
                    upcoming += pace
                if not FLOATS_BY_LANE:
                    add_products(sums, a, k + step, b + step * PANEL, stride, rows, vectors)
            if FLOATS_BY_LANE:
                add_four_steps(sums, a, k, b, stride, rows, vectors)
            k += 4
            b += 4 * PANEL
        while k < end:
            add_products(sums, a, k, b, stride, rows, vectors)
            k += 1
            b += PANEL
    t.upcoming = upcoming

    cdef const float* residual = t.residual
    cdef float* out = t.out + column
    cdef Py_ssize_t pitch = t.residual_pitch
    if residual:
        residual += column
        for row in range(rows):
            for v in range(vectors):
                sums[row * vectors + v] += load_some(residual + v * LANES, last if v == vectors - 1 else LANES)
            residual += pitch
    if t.clamps:
        for row in range(rows):
            for v in range(vectors):
                sums[row * vectors + v] = at_least(sums[row * vectors + v], splat(t.low))
        if t.high != INFINITY:
            for row in range(rows):
                for v in range(vectors):
                    sums[row * vectors + v] = at_most(sums[row * vectors + v], splat(t.high))
    pitch = t.out_pitch
    for row in range(rows):
        for v in range(vectors - 1):
            store(out + v * LANES, sums[row * vectors + v])
        store_some(out + (vectors - 1) * LANES, sums[row * vectors + vectors - 1], last)
        out += pitch


cdef inline void multiply_strip(Tiles* t, int rows) noexcept nogil:
    """Few rows take several panels at once, or they would have too few sums to hide the additions' latency."""
    cdef int panels = 8 // TILE_VECTORS if rows == 1 else 2 if 2 * rows <= TILE_ROWS else 1
    cdef Py_ssize_t column = 0
    while t.columns - column >= panels * PANEL:
        multiply_tile(t, column, rows, panels * TILE_VECTORS, False)
        column += panels * PANEL
    while column < t.columns:
        if t.columns - column > (TILE_VECTORS - 1) * LANES:
            multiply_tile(t, column, rows, TILE_VECTORS, True)
        elif TILE_VECTORS > 3 and t.columns - column > 2 * LANES:
            multiply_tile(t, column, rows, 3, True)
        elif TILE_VECTORS > 2 and t.columns - column > LANES:
            multiply_tile(t, column, rows, 2, True)
        else:
            multiply_tile(t, column, rows, 1, True)
        column += PANEL


cdef void multiply_rows(Tiles* t, Py_ssize_t rows) noexcept nogil:
    """Compute 1 to TILE_ROWS rows, and move `out` and `residual` past them."""
    if rows == TILE_ROWS:
        multiply_strip(t, TILE_ROWS)
    elif rows == 1:
        multiply_strip(t, 1)
    elif rows == 2:
        multiply_strip(t, 2)
    elif rows == 3:
        multiply_strip(t, 3)
    elif TILE_ROWS > 4:
        if rows == 4:
            multiply_strip(t, 4)
        else:
            multiply_strip(t, 5)
    t.out += rows * t.out_pitch
    if t.residual:
        t.residual += rows * t.residual_pitch


cdef inline Py_ssize_t next_rows(Py_ssize_t left) noexcept nogil:
    """The last two tiles share their rows evenly, since a very short one runs below the peak."""
    return TILE_ROWS if left >= 2 * TILE_ROWS else left if left <= TILE_ROWS else (left + 1) // 2


cdef inline void multiply_matrix(Tiles* t, const float* a, Py_ssize_t pitch, Py_ssize_t rows) noexcept nogil:
    """The same for any number of rows that lie `pitch` apart."""
    cdef const float* starts[TILE_ROWS]
    cdef Py_ssize_t count, row
    t.rows, t.runs = starts, 1
    while rows > 0:
        count = next_rows(rows)
        for row in range(TILE_ROWS):
            starts[row] = a + row * pitch
        multiply_rows(t, count)
        a += count * pitch
        rows -= count


cdef inline Tiles plain_tiles(const float* panels, Py_ssize_t depth, Py_ssize_t columns) noexcept nogil:
    """No bias, residual, clamp or fetching ahead. The caller sets `out` and `out_pitch`."""
    return Tiles(
        rows=NULL, runs=1, depth=depth, skip=0,
        panels=panels, panel_stride=depth * PANEL, columns=columns,
        bias=NULL, residual=NULL, out=NULL, residual_pitch=0, out_pitch=0,
        clamps=False, low=0, high=0,
        upcoming=<const char*>panels, pace=0,
    )


cdef inline void pack_panels(
    const float* source, Py_ssize_t row_stride, Py_ssize_t column_stride, Py_ssize_t depth, Py_ssize_t columns,
    float scale, float* panels,
) noexcept nogil:
    """Pack a [depth, columns] matrix, times `scale`."""
    cdef Py_ssize_t k, column, width, first, done_rows, done_columns
    for first from 0 <= first < columns by PANEL:
        width, done_rows, done_columns = min(<Py_ssize_t>PANEL, columns - first), 0, 0
        if width < PANEL:
            memset(panels, 0, depth * PANEL * 4)
        if width == PANEL and column_stride == 1:
            done_rows, done_columns = depth, PANEL
            for k in range(depth):
                memcpy(panels + k * PANEL, source + k * row_stride, PANEL * 4)
        elif column_stride == 1:
            done_rows, done_columns = depth, width
            for k in range(depth):
                for column from 0 <= column < width by LANES:
                    store(panels + k * PANEL + column, load_some(source + k * row_stride + column, width - column))
        elif row_stride == 1:
            done_rows, done_columns = depth - depth % 4, width - width % 4
            for column in range(0, done_columns, 4):
                for k in range(0, done_rows, 4):
                    transpose_square(
                        source + column * column_stride + k, column_stride, panels + k * PANEL + column, PANEL
                    )
        for k in range(done_rows, depth):
            for column in range(width):
                panels[k * PANEL + column] = source[k * row_stride + column * column_stride]
        for column in range(done_columns, width):
            for k in range(done_rows):
                panels[k * PANEL + column] = source[k * row_stride + column * column_stride]
        for k from 0 <= k < (depth * PANEL if scale != 1 else 0) by LANES:
            store(panels + k, load(panels + k) * splat(scale))
        source += PANEL * column_stride
        panels += depth * PANEL
