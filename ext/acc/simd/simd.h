/* The vector operations that kernels use, at the width of the instruction set being compiled for.
 *
 * Each set's header gives LANES, the matrix tile (TILE_ROWS by TILE_VECTORS), the types, and what GCC's vector
 * extensions cannot say: partial loads and stores, minimum and maximum, rounding and the square root.
 * `at_least(x, low)` and `at_most(x, high)` keep a NaN in x. `multiply_add` is for kernels that must give the same
 * bits, since a compiler may fuse `a * b + c` in one of them and not in another.
 */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Kernels are specialised by passing constants to inline functions, so those must really be inlined. */
#define SIMD static inline __attribute__((always_inline))
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

#define VECTOR_TYPES \
    typedef float vfloat __attribute__((vector_size(4 * LANES))); \
    typedef int32_t vint __attribute__((vector_size(4 * LANES)));

#if defined(ARMNN_BASELINE)
#include "baseline.h"
#elif defined(__AVX512F__)
#include "avx512.h"
#elif defined(__AVX2__)
#include "avx2.h"
#else
#include "neon.h"
#endif

enum { PANEL = TILE_VECTORS * LANES };

SIMD vfloat load(const float *p) { vfloat v; memcpy(&v, p, sizeof v); return v; }
SIMD void store(float *p, vfloat v) { memcpy(p, &v, sizeof v); }
SIMD vfloat splat(float x) { return x - (vfloat){0}; }
/* sum + a * b. On x86 the order of a tile's instructions is pinned: as the compiler would shuffle them and their
 * registers, the tile runs at 88% of a Zen 3's peak, and as written at 95%. */
SIMD vfloat accumulate(vfloat sum, vfloat a, vfloat b) {
#if defined(__FMA__) && !defined(ARMNN_BASELINE)
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return sum + a * b;
#endif
}

/* a * b, rounded on its own: the compiler cannot contract it with an addition that follows. */
SIMD vfloat rounded_product(vfloat a, vfloat b) {
    vfloat product = a * b;
#if defined(__x86_64__)
    __asm__("" : "+v"(product));
#elif defined(__aarch64__)
    __asm__("" : "+w"(product));
#else
    __asm__("" : "+m"(product));
#endif
    return product;
}

SIMD void prefetch(const void *p) { __builtin_prefetch(p, 0, 2); }

/* Up to LANES elements. The lanes beyond `count` load as 0, and their memory is not touched. */
SIMD vfloat load_some(const float *p, ptrdiff_t count) { return count >= LANES ? load(p) : load_part(p, count); }
SIMD void store_some(float *p, vfloat v, ptrdiff_t count) {
    if (count >= LANES) store(p, v); else store_part(p, v, count);
}

SIMD vfloat blend(vint mask, vfloat a, vfloat b) { return (vfloat)((mask & (vint)a) | (~mask & (vint)b)); }
SIMD vfloat if_less(vfloat x, vfloat y, vfloat a, vfloat b) { return blend(x < y, a, b); }
SIMD vfloat magnitude(vfloat x) { return (vfloat)((vint)x & 0x7fffffff); }
/* NaN if either is. */
SIMD vfloat larger(vfloat a, vfloat b) { return (vfloat)((vint)at_least(a, b) | (b != b)); }
SIMD vfloat smaller(vfloat a, vfloat b) { return (vfloat)((vint)at_most(a, b) | (b != b)); }

typedef uint32_t vbits __attribute__((vector_size(4 * LANES)));
/* The float whose exponent field is the low bits of x's. */
SIMD vfloat as_exponent(vfloat x) { return (vfloat)((vbits)x << 23); }
/* Each lane's bits as an integer, shifted right and masked. */
SIMD vfloat bit_field(vfloat words, int shift, int mask) {
    return __builtin_convertvector((vint)((vbits)words >> shift) & mask, vfloat);
}

/* The first `count` lanes of v, and then `fill`. */
SIMD vfloat first_lanes(vfloat v, ptrdiff_t count, float fill) {
    static const int32_t index[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vint lanes;
    memcpy(&lanes, index, sizeof lanes);
    return blend(lanes < (int32_t)count, v, splat(fill));
}

SIMD float lane_sum(vfloat v) {
    typedef float quad __attribute__((vector_size(16)));
    quad parts[LANES / 4];
    memcpy(parts, &v, sizeof v);
    for (int i = 1; i < LANES / 4; i++) parts[0] += parts[i];
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

/* Transposes 4 rows of 4 elements of 4 bytes. Pitches are in elements. Compilers turn this into 8 shuffles. */
SIMD void transpose_square(const void *x, ptrdiff_t pitch, void *out, ptrdiff_t out_pitch) {
    typedef uint32_t quad __attribute__((vector_size(16)));
    quad rows[4], pairs[4];
    for (int i = 0; i < 4; i++) memcpy(&rows[i], (const char *)x + 4 * i * pitch, 16);
    for (int i = 0; i < 4; i += 2) {
        quad a = rows[i], b = rows[i + 1];
        pairs[i] = (quad){a[0], b[0], a[1], b[1]};
        pairs[i + 1] = (quad){a[2], b[2], a[3], b[3]};
    }
    for (int i = 0; i < 2; i++) {
        quad a = pairs[i], b = pairs[i + 2];
        rows[2 * i] = (quad){a[0], a[1], b[0], b[1]};
        rows[2 * i + 1] = (quad){a[2], a[3], b[2], b[3]};
    }
    for (int i = 0; i < 4; i++) memcpy((char *)out + 4 * i * out_pitch, &rows[i], 16);
}
