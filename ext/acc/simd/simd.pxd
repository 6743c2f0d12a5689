cdef extern from "simd.h" nogil:
    enum:
        LANES
        TILE_ROWS
        TILE_VECTORS
        PANEL

    # Declared as a number, so that Cython passes + - * / on to C. `a * b + c` becomes one instruction.
    ctypedef float vfloat

    vfloat load(const float*)
    void store(float*, vfloat)
    vfloat load_some(const float*, Py_ssize_t count)
    void store_some(float*, vfloat, Py_ssize_t count)
    vfloat splat(float)
    vfloat accumulate(vfloat total, vfloat a, vfloat b)
    vfloat multiply_add(vfloat a, vfloat b, vfloat c)
    vfloat rounded_product(vfloat a, vfloat b)
    void prefetch(const void*)

    vfloat at_least(vfloat x, vfloat low)
    vfloat at_most(vfloat x, vfloat high)
    vfloat larger(vfloat, vfloat)
    vfloat smaller(vfloat, vfloat)
    vfloat if_less(vfloat x, vfloat y, vfloat then, vfloat otherwise)
    vfloat first_lanes(vfloat, Py_ssize_t count, float fill)
    vfloat magnitude(vfloat)
    vfloat square_root(vfloat)
    vfloat round_down(vfloat)
    vfloat round_even(vfloat)
    vfloat as_exponent(vfloat)
    vfloat bit_field(vfloat words, int shift, int mask)
    float lane_sum(vfloat)
    float lane_max(vfloat)
    void transpose_square(const void* x, Py_ssize_t pitch, void* out, Py_ssize_t out_pitch)


cdef inline vfloat clamp(vfloat x, float low, float high) noexcept nogil:
    return at_most(at_least(x, splat(low)), splat(high))


cdef inline void prefetch_bytes(const void* first, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t offset
    for offset in range(0, count, 64):
        prefetch(<const char*>first + offset)


cdef inline Py_ssize_t pieces(Py_ssize_t total, Py_ssize_t size) noexcept nogil:
    """How many of `size` cover `total`."""
    return (total + size - 1) // size


cdef inline Py_ssize_t round_up(Py_ssize_t total, Py_ssize_t size) noexcept nogil:
    return pieces(total, size) * size


cdef inline Py_ssize_t even_size(Py_ssize_t total, Py_ssize_t most) noexcept nogil:
    """The size of the fewest pieces, of at most `most` and all about equal, that cover `total`."""
    return pieces(total, pieces(total, most))


cdef inline Py_ssize_t share(Py_ssize_t total, Py_ssize_t work_each, Py_ssize_t grain) noexcept nogil:
    """How many of `total` items make one task, if a task is worth handing to a thread from `grain` work on."""
    return max(1, pieces(total, max(1, total * work_each // grain)))
