# Attention's two products in bfloat16, as lent_products.pxd describes them.

from cpython.pycapsule cimport PyCapsule_New

from lent_products cimport LENT_DEPTH, LENT_STEP, LentProduct, LentProducts
from simd cimport transpose_square


cdef void pack_rows(
    const float* source, Py_ssize_t pitch, Py_ssize_t depth, Py_ssize_t columns, float* panels
) noexcept nogil:
    cdef Py_ssize_t left, top, k, column, count
    cdef const float* x
    cdef vfloat first, second
    for left from 0 <= left < columns by SIDE:
        for top from 0 <= top < depth by SIDE:
            for k in range(top, top + HALF):
                for column from left <= column < left + SIDE by LANES:
                    x, count = source + k * pitch + column, columns - column
                    first = load_or_zero(x, count if k < depth else 0)
                    second = load_or_zero(x + HALF * pitch, count if k + HALF < depth else 0)
                    store(panels, bfloat_pairs(nearest_bfloat(first), nearest_bfloat(second)))
                    panels += LANES


cdef void pack_columns(
    const float* source, Py_ssize_t pitch, Py_ssize_t depth, Py_ssize_t columns, float* panels
) noexcept nogil:
    cdef float words[4][HALF]
    cdef Py_ssize_t left, top, column, count, i
    for left from 0 <= left < columns by SIDE:
        for top from 0 <= top < depth by SIDE:
            for column in range(left, left + SIDE, 4):
                for i in range(4):
                    count = depth - top if column + i < columns else 0
                    round_step(source + (column + i) * pitch + top, count, words[i])
                for i in range(0, HALF, 4):
                    transpose_square(words[0] + i, HALF, panels + i * SIDE + column - left, SIDE)
            panels += LENT_STEP


cdef inline void store_lent(
    const LentProduct* p, const float* square, float scale, Py_ssize_t top, Py_ssize_t left
) noexcept nogil:
    cdef Py_ssize_t row, i, count = p.columns - left
    cdef vfloat total
    for row in range(top, min(top + SIDE, p.rows)):
        for i from 0 <= i < SIDE by LANES:
            if i < count:
                total = load(square + (row - top) * SIDE + i) * splat(scale)
                if p.residual:
                    total += load_some(p.residual + row * p.residual_pitch + left + i, count - i)
                store_some(p.out + row * p.out_pitch + left + i, total, count - i)


cdef void multiply_lent(const LentProduct* product, float scale) noexcept nogil:
    cdef LentProduct p = product[0]
    cdef float room[SIDE * SIDE + LENT_DEPTH * HALF + 16]
    cdef float* square = aligned_square(room)
    cdef float* strip = square + SIDE * SIDE
    cdef Py_ssize_t top, left, row, step, steps = pieces(p.depth, SIDE)
    cdef Panel panel = Panel(weights=NULL, third_parts=NULL, upcoming=NULL, upcoming_third_parts=NULL, pace=0)
    configure_tiles(STEP_BYTES)
    for top from 0 <= top < p.rows by SIDE:
        for row in range(min(<Py_ssize_t>SIDE, p.rows - top)):
            for step in range(steps):
                round_step(
                    p.a + (top + row) * p.a_pitch + step * SIDE, p.depth - step * SIDE,
                    strip + step * LENT_STEP + row * HALF,
                )
        for left from 0 <= left < p.columns by SIDE:
            panel.weights = panel.upcoming = <const uint8_t*>(p.panels + left // SIDE * p.panel_stride)
            multiply_square(<const uint8_t*>strip, panel, steps, square, BFLOATS, p.rows - top > HALF)
            store_lent(&p, square, scale, top, left)
    release_tiles()


cdef LentProducts lent = LentProducts(pack_rows=pack_rows, pack_columns=pack_columns, multiply=multiply_lent)
LENT_PRODUCTS = PyCapsule_New(&lent, "LentProducts", NULL)
