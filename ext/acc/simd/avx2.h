#include <immintrin.h>

enum { LANES = 8, TILE_ROWS = 6, TILE_VECTORS = 2 };
VECTOR_TYPES

SIMD vfloat load_part(const float *p, ptrdiff_t count) {
    return _mm256_maskload_ps(p, (__m256i)((vint){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
}

/* In pieces, because a masked store takes 18 cycles on AMD's cores. */
SIMD void store_part(float *p, vfloat v, ptrdiff_t count) {
    __m128 rest = _mm256_castps256_ps128(v);
    if (count & 4) { _mm_storeu_ps(p, rest); p += 4; rest = _mm256_extractf128_ps(v, 1); }
    if (count & 2) { memcpy(p, &rest, 8); p += 2; rest = _mm_movehl_ps(rest, rest); }
    if (count & 1) memcpy(p, &rest, 4);
}

SIMD vfloat at_least(vfloat x, vfloat low) { return _mm256_max_ps(low, x); }
SIMD vfloat at_most(vfloat x, vfloat high) { return _mm256_min_ps(high, x); }
SIMD vfloat multiply_add(vfloat a, vfloat b, vfloat c) { return _mm256_fmadd_ps(a, b, c); }
SIMD vfloat square_root(vfloat x) { return _mm256_sqrt_ps(x); }
SIMD vfloat round_down(vfloat x) { return _mm256_floor_ps(x); }
SIMD vfloat round_even(vfloat x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }

SIMD float lane_max(vfloat v) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}
