// Multiply-adds on registers alone, in enough independent sums to fill every pipe: the core's limit in float32.
#include <stdint.h>

#if defined(__AVX512F__)
enum { LANES = 16, SUMS = 12 };
#elif defined(__AVX__)
enum { LANES = 8, SUMS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, SUMS = 24 };
#else
enum { LANES = 4, SUMS = 12 };
#endif

typedef float Vector __attribute__((vector_size(4 * LANES)));

float burn(int64_t flops) {
    volatile float opaque = 0.5f;
    Vector factor = (Vector){0} + opaque, term = factor + 1, sums[SUMS], total = {0};
    for (int k = 0; k < SUMS; k++) sums[k] = factor + (float)k;
    for (int64_t round = flops / (2 * LANES * SUMS); round > 0; round--) {
#pragma GCC unroll 24
        for (int k = 0; k < SUMS; k++) sums[k] = sums[k] * factor + term;
    }
    for (int k = 0; k < SUMS; k++) total += sums[k];
    return total[0];
}
