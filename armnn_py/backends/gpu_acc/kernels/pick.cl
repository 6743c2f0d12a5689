// Picking along the middle axis of [outer, length, inner]: y[o, i, c] = x[o, indices[i], c].
// WEIGHTED, it is the sum over a few taps t of weights[i, t] * x[o, indices[i, t], c].
// An index outside the axis gives the bits of `fill`. If CHECKED, it also leaves `fault` in `partial`.

typedef struct {
    int items, length, inner, taps, fault, fill_low, fill_high;
    Divisor inner_quads, count;
} Sizes;

KERNEL(compute, GROUP) {
    int outer = get_global_id(0);
    if (outer >= s.items) return;
    const int column = peel(&outer, s.inner_quads) * 4, i = peel(&outer, s.count), count = s.inner - column;
    const int at = outer * x.strides[0] + column * x.step;
#if WEIGHTED
    float4 result = 0;
    for (int t = i * s.taps; t < (i + 1) * s.taps; t++)
        result += weights_load(t) * LOAD4(x, at + indices_load(t) * x.strides[1], count);
#else
    const indices_type index = indices_load(i * indices.step);
    y_type4 result = (y_type)((y_type)s.fill_high << 16 << 16 | (uint)s.fill_low);
    if (index < 0 ? index >= -s.length : index < s.length) {
        result = LOAD4(x, at + (int)(index < 0 ? index + s.length : index) * x.strides[1], count);
    } else {
#if CHECKED
        atomic_min(partial_memory, s.fault);
#endif
    }
#endif
    STORE4(y, outer * y.strides[0] + i * y.strides[1] + column * y.step, count, result)
}
