"""CpuAcc works out the taps of Resize in a kernel, and the margins of Pad as copies."""

import itertools

import numpy as np
import pytest
from support.accelerated import check_on_cpu_acc, check_one_plan
from support.graphs import network_of, noise, op

import armnn_py
from armnn_py.inspection import placement

COORDINATES = [
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn",
]  # fmt: skip
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "floor_unless_shrinking"]
TARGETS = [{"scales": (scale,)} for scale in (0.3, 0.5, 1.01, 1.7, 2, 3, 41)] + [
    {"sizes": (size,)} for size in (1, 7, 14, 33, 42, 84, 42 * 41)
]


@pytest.mark.parametrize("coordinates", COORDINATES)
def test_nearest_picks_the_very_inputs_that_the_definition_does(coordinates):
    def build(x):
        choices = itertools.product(ROUNDINGS, TARGETS, [False, True])
        return [op.Resize(x, coordinates=coordinates, rounding=r, by_steps=by, **to) for r, to, by in choices]

    check_on_cpu_acc(build, np.arange(42))


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_filters_have_the_weights_of_the_definition(coordinates, mode):
    def build(x):
        how = {"mode": mode, "coordinates": coordinates, "cubic_a": -0.5, "axes": (1,)}
        choices = itertools.product(TARGETS, [False, True], [False, True])
        return [op.Resize(x, antialias=a, exclude_outside=e, **how, **to) for to, a, e in choices]

    check_on_cpu_acc(build, noise(3, 42))


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("scales", [(1, 2, 1.7), (2, 0.6, 1), (1, 1, 3)])
def test_plain_bytes_are_rounded_and_saturate(dtype, mode, scales):
    x = np.random.default_rng(0).integers(0, 256, (3, 9, 70)).astype(dtype)
    network = network_of(lambda x: op.Resize(x, scales=scales, mode=mode), x)
    (exact,) = network_of(lambda x: op.Resize(x, scales=scales, mode=mode), x.astype(float))(x.astype(float))
    with armnn_py.load(network, ["CpuAcc"]) as model:
        for result in (model.run({"x0": x})["y0"], *network(x)):
            assert result.dtype == dtype
            assert np.abs(result - exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)).max() < 0.501


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("target", [{"scales": (2, 3)}, {"scales": (0.5, 1.5)}, {"sizes": (5, 37), "antialias": True}])
def test_one_plan_resizes_pictures_of_any_size(mode, target):
    calls = [[noise(2, height, width)] for height, width in [(8, 9), (31, 14), (12, 50)]]
    check_one_plan(lambda x: op.Resize(x, mode=mode, axes=(1, 2), **target), calls)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "edge", "wrap"])
def test_margins_may_be_longer_than_the_input_or_crop_it(mode):
    choices = [(0, 1, 2, 0, 3, 1), (4, 13, 0, 1, 0, 29), (0, -2, 9, 2, 7, -1), (0, 0, -3, 0, 0, 5)]
    check_on_cpu_acc(lambda x: [op.Pad(x, pads=pads, mode=mode) for pads in choices], noise(1, 5, 4), tolerance=0)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "edge", "wrap"])
def test_one_plan_pads_signals_of_any_length(mode):
    check_one_plan(lambda x: op.Pad(x, pads=(1, 3, 0, 4), mode=mode), [[noise(3, length)] for length in (9, 300, 6)])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("times", [2, 3, 4])
def test_planes_are_enlarged_by_repeating(dtype, times):
    x = np.arange(2 * 3 * 5 * 37).reshape(2, 3, 5, 37).astype(dtype)
    check_on_cpu_acc(lambda x: op.Resize(x, scales=(1.0, 1.0, float(times), float(times)), mode="nearest"), x)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_pixels_become_planes(dtype):
    check_on_cpu_acc(
        lambda x: op.Transpose(x, perm=(0, 3, 1, 2)), np.arange(2 * 9 * 37 * 3).reshape(2, 9, 37, 3).astype(dtype)
    )


@pytest.mark.parametrize(
    ("mode", "scales"), [("linear", (1, 2, 3, 1)), ("cubic", (1, 1, 2, 1)), ("linear", (1, 1, 1, 2))]
)
def test_a_blend_is_written_straight_into_a_concatenation(mode, scales):
    def build(x):
        resized = op.Resize(x, scales=scales, mode=mode)
        return op.Relu(op.Concat(op.Resize(x * x, scales=scales, mode=mode), resized, axis=-1))

    network, x = network_of(build, (2, 5, 6, 21)), noise(2, 5, 6, 21)
    model = armnn_py.load(network, ["CpuAcc"], threads=3)
    np.testing.assert_allclose(model.run(x)["y0"], network(x)[0], atol=1e-5)
    assert [layer.op for layer in placement(model.loaded).layers if layer.elided] == ["Concat"]
