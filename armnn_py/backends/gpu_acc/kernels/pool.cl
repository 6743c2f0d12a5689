// Max and average pooling of x[images, height, width, channels]. A work-item computes four channels of a pixel.

typedef struct {
    int items, channels, height, width, kernel_height, kernel_width;
    int stride_y, stride_x, dilation_y, dilation_x, before_y, before_x;
    int top, bottom, left, right;  // The part of the padded input that an average counts.
    Divisor channel_quads, output_width, output_height;
} Sizes;

KERNEL(compute, GROUP) {
    int image = get_global_id(0);
    if (image >= s.items) return;
    const int channel = peel(&image, s.channel_quads) * 4, count = s.channels - channel;
    const int ox = peel(&image, s.output_width), oy = peel(&image, s.output_height);
    float4 result = AVERAGE ? 0 : -INFINITY;
    int counted = 0;
    for (int ky = 0; ky < s.kernel_height; ky++) {
        for (int kx = 0; kx < s.kernel_width; kx++) {
            const int iy = oy * s.stride_y - s.before_y + ky * s.dilation_y;
            const int ix = ox * s.stride_x - s.before_x + kx * s.dilation_x;
            counted += iy >= s.top && iy < s.bottom && ix >= s.left && ix < s.right;
            if ((uint)iy >= s.height || (uint)ix >= s.width) continue;
            const float4 met = LOAD4(x, image * x.strides[0] + iy * x.strides[1] + ix * x.strides[2] + channel, count);
            result = AVERAGE ? result + met : select(result, met, (met > result) | isnan(met));
        }
    }
    if (AVERAGE) result /= max(counted, 1);
    STORE4(y, image * y.strides[0] + oy * y.strides[1] + ox * y.strides[2] + channel, count, result)
}
