/* Plain C, which the compiler vectorises for whatever every processor of the architecture has. */
#include <math.h>

enum { LANES = 4, TILE_ROWS = 4, TILE_VECTORS = 2 };
VECTOR_TYPES
#include "four_lanes.h"

#define EACH_LANE(expression) for (int i = 0; i < LANES; i++) x[i] = expression; return x

SIMD vfloat at_least(vfloat x, vfloat low) { vint m = x < low; return (vfloat)((m & (vint)low) | (~m & (vint)x)); }
SIMD vfloat at_most(vfloat x, vfloat high) { vint m = x > high; return (vfloat)((m & (vint)high) | (~m & (vint)x)); }
SIMD vfloat multiply_add(vfloat a, vfloat b, vfloat c) { return a * b + c; }
SIMD vfloat square_root(vfloat x) { EACH_LANE(sqrtf(x[i])); }
SIMD vfloat round_down(vfloat x) { EACH_LANE(floorf(x[i])); }
SIMD vfloat round_even(vfloat x) { EACH_LANE(rintf(x[i])); }
SIMD float lane_max(vfloat v) { return fmaxf(fmaxf(v[0], v[1]), fmaxf(v[2], v[3])); }
