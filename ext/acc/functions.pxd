# Vector approximations. The coefficients are minimax fits; tests/ext/test_elementwise.py holds each to its bound.

from simd cimport as_exponent, at_least, at_most, clamp, splat, vfloat


cdef inline vfloat power_of_two(vfloat x, vfloat* whole) noexcept nogil:
    """2 ** round(x) for x in -127..127, where -127 gives 0. `whole` gets round(x)."""
    cdef vfloat shifted = x + splat(12583039)  # 1.5 * 2**23 + 127: rounds, and leaves the biased exponent lowest.
    whole[0] = shifted - splat(12583039)
    return as_exponent(shifted)


cdef inline vfloat exp_of_rest(vfloat x, vfloat whole) noexcept nogil:
    """exp(x - whole * ln 2), for a difference within ln 2 / 2."""
    cdef vfloat r = x - whole * splat(0.693359375) + whole * splat(2.12194440e-4)
    cdef vfloat p = (splat(0.00829030827) * r + splat(0.0418979662)) * r + splat(0.166676365)
    return ((p * r + splat(0.499991493)) * r + splat(0.999999707)) * r + splat(1)


cdef inline vfloat exp_of_small(vfloat x) noexcept nogil:
    """exp(x) for x up to 88, within 3e-7 of its value. It is exactly 0 below -87.7."""
    cdef vfloat whole
    x = at_least(x, splat(-88))
    cdef vfloat scale = power_of_two(x * splat(1.44269504), &whole)
    return scale * exp_of_rest(x, whole)


cdef inline vfloat exponential(vfloat x) noexcept nogil:
    """Within 3e-7 of its value. The scale is applied in two halves, to reach infinity and the subnormals."""
    cdef vfloat first, second
    x = clamp(x, -105, 89)
    cdef vfloat one_half = power_of_two(x * splat(0.72134752), &first)
    cdef vfloat other_half = power_of_two(x * splat(1.44269504) - first, &second)
    return exp_of_rest(x, first + second) * one_half * other_half


cdef inline vfloat sigmoid(vfloat x) noexcept nogil:
    """Within 5e-7 of its value, or 1e-38 of 0."""
    return splat(1) / (splat(1) + exp_of_small(at_most(-x, splat(88))))


cdef inline vfloat hyperbolic_tangent(vfloat x) noexcept nogil:
    """Within 5e-7 of its value. Beyond the fit's range the quotient grows with x, and the clamp takes over."""
    cdef vfloat t = at_most(x * x, splat(73.96))
    cdef vfloat p = (splat(1.40825202e-8) * t + splat(2.11224154e-5)) * t + splat(0.00352640358)
    cdef vfloat q = (splat(8.07065645e-7) * t + splat(0.000333627356)) * t + splat(0.0259939075)
    p = (p * t + splat(0.13406877)) * t + splat(1)
    q = (q * t + splat(0.467401985)) * t + splat(1)
    return clamp(x * p / q, -1, 1)


cdef inline vfloat normal_slope(vfloat square) noexcept nogil:
    """erf(x / √2) / 2x from x², fitted up to 5.5 and constant beyond. The denominator's leading 1 saves a product."""
    cdef vfloat t = at_most(square, splat(30.42))
    cdef vfloat p = ((splat(12.0853904) * t + splat(676.020301)) * t + splat(10776.2407)) * t + splat(99975.7941)
    cdef vfloat q = (((t + splat(240.880076)) * t + splat(5552.19271)) * t + splat(73856.8144)) * t + splat(554210.337)
    return (p * t + splat(726750.548)) / (q * t + splat(1821693.95))


cdef inline vfloat error_function(vfloat x) noexcept nogil:
    """Within 7e-7 of its value."""
    return clamp(x * normal_slope(splat(2) * x * x) * splat(2.82842712), -1, 1)


cdef inline vfloat gelu(vfloat x) noexcept nogil:
    """Within 4e-7 of x's magnitude."""
    return x * clamp(x * normal_slope(x * x) + splat(0.5), 0, 1)
