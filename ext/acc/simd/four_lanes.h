/* Partial loads and stores of one to three lanes, for instruction sets without masks. */

SIMD vfloat load_part(const float *p, ptrdiff_t count) {
    return (vfloat){p[0], count > 1 ? p[1] : 0, count > 2 ? p[2] : 0, 0};
}

SIMD void store_part(float *p, vfloat v, ptrdiff_t count) {
    p[0] = v[0];
    if (count > 1) p[1] = v[1];
    if (count > 2) p[2] = v[2];
}
