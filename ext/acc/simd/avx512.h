#include <immintrin.h>

/* Six rows, since more would share one set of the L1 cache when their length is a power of two. */
enum { LANES = 16, TILE_ROWS = 6, TILE_VECTORS = 4 };
VECTOR_TYPES

SIMD vfloat load_part(const float *p, ptrdiff_t count) { return _mm512_maskz_loadu_ps((1u << count) - 1, p); }
SIMD void store_part(float *p, vfloat v, ptrdiff_t count) { _mm512_mask_storeu_ps(p, (1u << count) - 1, v); }
SIMD vfloat at_least(vfloat x, vfloat low) { return _mm512_max_ps(low, x); }
SIMD vfloat at_most(vfloat x, vfloat high) { return _mm512_min_ps(high, x); }
SIMD vfloat multiply_add(vfloat a, vfloat b, vfloat c) { return _mm512_fmadd_ps(a, b, c); }
SIMD vfloat square_root(vfloat x) { return _mm512_sqrt_ps(x); }
SIMD vfloat round_down(vfloat x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
SIMD vfloat round_even(vfloat x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
SIMD float lane_max(vfloat v) { return _mm512_reduce_max_ps(v); }
