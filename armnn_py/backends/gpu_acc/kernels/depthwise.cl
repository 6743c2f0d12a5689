// Depthwise convolution. x is [images, height, width, channels] and w [taps, channels], both in aligned quads.
// A work-item computes four channels of STRIP neighbouring pixels, whose windows share most of their loads.
// A dilated window shares none: there STRIP is 1.

typedef struct {
    int items, columns, height, width, output_width;
    int stride_y, stride_x, dilation_y, dilation_x, before_y, before_x, input_zero;
    Divisor column_quads, strips, output_height;
} Sizes;

#include "finish.cl"

#define REACH ((STRIP - 1) * STRIDE + KERNEL_WIDTH)

KERNEL(compute, GROUP) {
    int image = get_global_id(0);
    if (image >= s.items) return;
    const int column = peel(&image, s.column_quads) * 4, first = peel(&image, s.strips) * STRIP;
    const int line = peel(&image, s.output_height), left = first * s.stride_x - s.before_x;
    Part4 sums[STRIP];
    UNROLLED for (int p = 0; p < STRIP; p++) sums[p] = (Part4)(Part)0;
#if KERNEL_HEIGHT <= 3
    UNROLLED
#endif
    for (int ky = 0; ky < KERNEL_HEIGHT; ky++) {
        const int iy = line * s.stride_y - s.before_y + ky * s.dilation_y;
        const int at = image * x.strides[0] + iy * x.strides[1] + column;
        Input4 inputs[REACH];
        UNROLLED for (int i = 0; i < REACH; i++) {
            const int ix = left + i * s.dilation_x;
            inputs[i] = PADDING;
            if (((uint)iy < s.height) & ((uint)ix < s.width)) inputs[i] = FETCH4(Input4, x, at + ix * x.strides[2]);
        }
        UNROLLED for (int kx = 0; kx < KERNEL_WIDTH; kx++) {
            const Weight4 weights = FETCH4(Weight4, w, (ky * KERNEL_WIDTH + kx) * w.strides[1] + column);
            UNROLLED for (int p = 0; p < STRIP; p++)
                sums[p] = MULTIPLY_ADD(part(KEPT_INPUT(inputs[p * STRIDE + kx])), part(KEPT_WEIGHT(weights)), sums[p]);
        }
    }
    const int row = (image * s.output_height.value + line) * s.output_width;
    float4 results[STRIP];
    UNROLLED for (int p = 0; p < STRIP; p++)
        results[p] = finished(ARGUMENTS, whole(sums[p]), 0, row + min(first + p, s.output_width - 1), column);
    UNROLLED for (int p = 0; p < STRIP; p++)
        if (first + p < s.output_width) deliver(ARGUMENTS, results[p], 0, row + first + p, column);
}
