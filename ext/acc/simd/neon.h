#include <arm_neon.h>

enum { LANES = 4, TILE_ROWS = 6, TILE_VECTORS = 4 };
VECTOR_TYPES
#include "four_lanes.h"

SIMD vfloat at_least(vfloat x, vfloat low) { return vmaxq_f32(x, low); }
SIMD vfloat at_most(vfloat x, vfloat high) { return vminq_f32(x, high); }
SIMD vfloat multiply_add(vfloat a, vfloat b, vfloat c) { return vfmaq_f32(c, a, b); }
SIMD vfloat square_root(vfloat x) { return vsqrtq_f32(x); }
SIMD vfloat round_down(vfloat x) { return vrndmq_f32(x); }
SIMD vfloat round_even(vfloat x) { return vrndnq_f32(x); }
SIMD float lane_max(vfloat v) { return vmaxvq_f32(v); }
