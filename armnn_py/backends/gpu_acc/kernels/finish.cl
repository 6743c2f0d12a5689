// How products begin and end. The output y and the operands v1, v2... are [batch, rows, columns].
// Integer products sum (x - zero point) * w in 32 bits; their v1 is the bias and their v2 the multiplier.

#if INTEGER
#define Sum int
#define Sum4 int4
#define MULTIPLY_ADD(a, b, c) mad24(a, b, c)
#else
#define Sum float
#define Sum4 float4
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif

// x and w are fetched as they are stored, and widened when they are needed: converting would wait for the load.
#if INTEGER
#define Input4 x_type4
#define Weight4 w_type4
#define PADDING ((x_type4)(x_type)s.input_zero)
#define INPUT4(quad) (convert_int4(quad) - s.input_zero)
#define WEIGHT4(quad) convert_int4(quad)
#else
#if x_IS_HALF
#define Input4 uint2
#define widened from_halves
#else
#define Input4 float4
#define widened(quad) (quad)
#endif
#define Weight4 Input4
#define PADDING 0
#define INPUT4 widened
#define WEIGHT4 widened
#endif

// With HALVES, up to 16 products are summed in half before they are added up in float.
#if HALVES
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define Part half
#define Part4 half4
#define Kept4 uint2
#define KEPT_INPUT(quad) (quad)
#define KEPT_WEIGHT(quad) (quad)
// Not every driver that computes in half has as_half4 and convert_float4, or can cast 64 bits to a half4.
INLINE half4 part(const uint2 bits) {
    const union { uint bits; half2 values; } low = {bits.s0}, high = {bits.s1};
    return (half4)(low.values, high.values);
}
INLINE float4 whole(const half4 sum) { return (float4)(sum.s0, sum.s1, sum.s2, sum.s3); }
#else
#define Part Sum
#define Part4 Sum4
#define Kept4 Sum4
#define KEPT_INPUT INPUT4
#define KEPT_WEIGHT WEIGHT4
#define part(quad) (quad)
#define whole(sum) (sum)
#endif

#define AT(x, row) (batch * x.strides[0] + (row) * x.strides[1] + column * (ALIGNED ? 1 : x.strides[2]))

// An operand that is known to be the same for all rows is loaded once for all of a work-item's.
INLINE float4 finished(PARAMETERS, const Sum4 sum, const int batch, const int row, const int column) {
#define READ(v) const v##_type4 v##_quad = LOAD4(v, AT(v, v##_IS_VECTOR ? 0 : row), s.columns - column);
    EACH_OPERAND(READ)
#if INTEGER
    return convert_float4(sum + v1_quad) * v2_quad;
#else
    const float4 v0_quad = sum;
    return FORMULA4;
#endif
}

INLINE void deliver(PARAMETERS, const float4 result, const int batch, const int row, const int column) {
    STORE4(y, AT(y, row), s.columns - column, result)
}
