// Winograd's F(4x4, 3x3) around the product kernel (Lavin and Gray, 2016): 36 multiplications for each 4x4 block of
// outputs in place of 144. Each of the three kernels here has another `partial`, always [36, lines, channels].
// x is [images, height, width, channels], w [9 * channels, columns], and a block's line is (image, row, column).

typedef struct {
    int items, columns, height, width, before_y, before_x, output_height, output_width;
    Divisor across, blocks_x, blocks_y;  // The first is the number of work-items on one line.
} Sizes;

#include "finish.cl"

#define PARTIAL_AT(n, line, channel) ((n) * partial.strides[0] + (line) * partial.strides[1] + (channel))
#define EACH(n, count) UNROLLED for (int n = 0; n < (count); n++)

// Each transform works in place, on values that are `step` apart.
INLINE void spread_weights(float *g, const int step) {
    const float a = g[0], b = g[step], c = g[2 * step], even = a * (1.0f / 24) + c * (1.0f / 6);
    g[0] = a * 0.25f, g[step] = (a + c + b) * (-1.0f / 6), g[2 * step] = (a + c - b) * (-1.0f / 6);
    g[3 * step] = even + b * (1.0f / 12), g[4 * step] = even - b * (1.0f / 12), g[5 * step] = c;
}

INLINE void spread_inputs(float *d, const int step) {
    const float d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step], d4 = d[4 * step], d5 = d[5 * step];
    d[0] = 4 * d0 - 5 * d2 + d4, d[5 * step] = 4 * d1 - 5 * d3 + d5;
    d[step] = (d4 - 4 * d2) + (d3 - 4 * d1), d[2 * step] = (d4 - 4 * d2) - (d3 - 4 * d1);
    d[3 * step] = (d4 - d2) + 2 * (d3 - d1), d[4 * step] = (d4 - d2) - 2 * (d3 - d1);
}

INLINE void gather_sums(float4 *m, const int step) {
    const float4 near = m[step] + m[2 * step], near_odd = m[step] - m[2 * step];
    const float4 far = m[3 * step] + m[4 * step], far_odd = m[3 * step] - m[4 * step];
    m[0] += near + far, m[step] = near_odd + 2 * far_odd;
    m[2 * step] = near + 4 * far, m[3 * step] = near_odd + 8 * far_odd + m[5 * step];
}

KERNEL(weights, GROUP) {
    int channel = get_global_id(0);
    if (channel >= s.items) return;
    const int column = peel(&channel, s.across), channels = quotient(s.items, s.across);
    float g[36];
    EACH(tap, 9) g[tap / 3 * 6 + tap % 3] = w_load((tap * channels + channel) * w.strides[1] + column);
    EACH(n, 3) spread_weights(g + n, 6);
    EACH(n, 6) spread_weights(g + n * 6, 1);
    EACH(n, 36) partial_store(PARTIAL_AT(n, channel, column), g[n]);
}

KERNEL(inputs, GROUP) {
    int image = get_global_id(0);
    if (image >= s.items) return;
    const int channel = peel(&image, s.across), line = image;
    const int left = peel(&image, s.blocks_x) * 4 - s.before_x, top = peel(&image, s.blocks_y) * 4 - s.before_y;
    float d[36];
    EACH(n, 36) {
        const int iy = top + n / 6, ix = left + n % 6;
        d[n] = 0;
        if (((uint)iy < s.height) & ((uint)ix < s.width))
            d[n] = x_load(image * x.strides[0] + iy * x.strides[1] + ix * x.strides[2] + channel);
    }
    EACH(n, 6) spread_inputs(d + n, 6);
    EACH(n, 6) spread_inputs(d + n * 6, 1);
    EACH(n, 36) partial_store(PARTIAL_AT(n, line, channel), d[n]);
}

KERNEL(outputs, GROUP) {
    int image = get_global_id(0);
    if (image >= s.items) return;
    const int column = peel(&image, s.across) * 4, line = image;
    const int left = peel(&image, s.blocks_x) * 4, top = peel(&image, s.blocks_y) * 4;
    float4 m[36];
    EACH(n, 36) m[n] = partial_load4(PARTIAL_AT(n, line, column));
    EACH(n, 6) gather_sums(m + n, 6);
    EACH(n, 4) gather_sums(m + n * 6, 1);
    EACH(n, 16) {
        const int oy = top + n / 4, ox = left + n % 4, row = (image * s.output_height + oy) * s.output_width + ox;
        if (oy < s.output_height && ox < s.output_width)
            deliver(ARGUMENTS, finished(ARGUMENTS, m[n / 4 * 6 + n % 4], 0, row, column), 0, row, column);
    }
}
