# Vector approximations. The coefficients are minimax fits; tests/ext/test_elementwise.py holds each to its bound.

from libc.math cimport cosf, sinf

from simd cimport LANES, as_exponent, at_least, at_most, clamp, if_less, lane_max, magnitude, round_even, splat, vfloat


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


cdef inline vfloat two_to_the(vfloat r) noexcept nogil:
    """For r within 1/2."""
    cdef vfloat p = (splat(0.00132647169) * r + splat(0.00967152116)) * r + splat(0.0555073384)
    return ((p * r + splat(0.24022242)) * r + splat(0.693146977)) * r + splat(1)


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


cdef inline vfloat error_function(vfloat x) noexcept nogil:
    """Within 7e-7 of its value, in the same way."""
    cdef vfloat t = at_most(x * x, splat(15.21))
    cdef vfloat p = (splat(0.000300227345) * t + splat(0.00839690621)) * t + splat(0.0669263055)
    cdef vfloat q = (splat(1.75660681e-5) * t + splat(0.00211565791)) * t + splat(0.0243825488)
    p = (p * t + splat(0.310451981)) * t + splat(1.12837887)
    q = ((q * t + splat(0.162171729)) * t + splat(0.608456033)) * t + splat(1)
    return clamp(x * p / q, -1, 1)


cdef inline vfloat gelu(vfloat x) noexcept nogil:
    """max(x, 0) - |x| Φ(-|x|), with log2 Φ fitted, since 1 + erf would cancel in the tail.

    Within 5e-7, plus the rounding of the result.
    """
    cdef vfloat whole, t = at_most(magnitude(x), splat(6))
    cdef vfloat p = (splat(2.84311703e-5) * t - splat(0.000715612906)) * t + splat(0.00787546814)
    p = (((p * t - splat(0.0530708151)) * t - splat(0.459026903)) * t - splat(1.15112336)) * t - splat(1)
    return at_least(x, splat(0)) - t * power_of_two(p, &whole) * two_to_the(p - whole)


cdef inline vfloat gated(vfloat x, vfloat gate) noexcept nogil:
    """x * sigmoid(gate), in fewer steps than `sigmoid` takes. Within 1e-7, plus 3e-7 of its value."""
    cdef vfloat whole, power = clamp(gate * splat(-1.44269504), -126, 126)
    cdef vfloat scale = power_of_two(power, &whole)
    return x / (scale * two_to_the(power - whole) + splat(1))


cdef inline vfloat softplus(vfloat x) noexcept nogil:
    """max(x, 0) + log(1 + exp(-|x|)), by the series of 2 atanh. Within 6e-7 of its value, or 1e-38 of 0."""
    cdef vfloat small = exp_of_small(-magnitude(x))
    cdef vfloat s = small / (splat(2) + small), t = s * s
    cdef vfloat p = ((splat(2.0 / 13) * t + splat(2.0 / 11)) * t + splat(2.0 / 9)) * t + splat(2.0 / 7)
    return at_least(x, splat(0)) + s * (((p * t + splat(2.0 / 5)) * t + splat(2.0 / 3)) * t + splat(2))


cdef inline vfloat sine(vfloat x, bint cosine) noexcept nogil:
    """Or the cosine. Within 3e-7 of its value, or 1e-12 of 0. Angles beyond 39,000 go to the C library."""
    cdef vfloat turns = round_even(x * splat(0.318309886) + splat(0.5 * cosine)), n = turns - splat(0.5 * cosine)
    # x - n π, with π in parts so short that their products with n are exact.
    cdef vfloat r = x - n * splat(3.140625) - n * splat(0.0009670257568359375) - n * splat(6.277114152908325e-7)
    r -= n * splat(1.21542013e-10)
    r *= splat(1) - splat(2) * magnitude(turns - splat(2) * round_even(turns * splat(0.5)))
    cdef vfloat t = r * r, p = (splat(2.60402357e-6) * t - splat(0.000198088474)) * t + splat(0.00833305655)
    r += r * t * (p * t - splat(0.166666592))
    if lane_max(if_less(splat(39000), magnitude(x), splat(1), splat(0))):
        return far_sines(x, r, cosine)
    return r


cdef inline vfloat far_sines(vfloat x, vfloat near, bint cosine) noexcept nogil:
    cdef float* lanes = <float*>&near
    cdef float angle
    cdef int i
    for i in range(LANES):
        angle = (<float*>&x)[i]
        if not -39000 <= angle <= 39000:
            lanes[i] = cosf(angle) if cosine else sinf(angle)
    return near
