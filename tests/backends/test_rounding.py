"""`fp16` and `fast_math` on CpuAcc, against float64 arithmetic. Most of this needs Arm: see `make test-arm`."""

import numpy as np
import pytest
from support.graphs import assert_same, filters, matrix, network_of, noise, op
from support.targets import ISAS

import armnn_py
from armnn_py.backends.cpu_acc import bands

ROUNDINGS = {"neondot": ["float16"], "neoni8mm": ["float16", "bfloat16"]}
OPTION = {"float16": "fp16", "bfloat16": "fast_math"}
TOLERANCE = {"float16": 2e-3, "bfloat16": 6e-3}

each_rounding = pytest.mark.parametrize(
    ("isa", "rounding"), [(isa, rounding) for isa in ISAS for rounding in ROUNDINGS.get(isa, [])]
)


def load(network, isa, rounding, threads=1):
    options = {"backend_options": {"CpuAcc": {"isa": isa}}, OPTION[rounding]: True}
    return armnn_py.load(network, ["CpuAcc"], threads=threads, **options)


def convolution(*weights, **attributes):
    return lambda x: op.Conv(x, filters(*weights), noise(weights[0]), **attributes)


def bottleneck(x):
    wide = op.Clip(op.Conv(x, filters(48, 1, 1, 16), noise(48)), low=0.0, high=6.0)
    return op.Conv(op.Conv(wide, filters(48, 3, 3, 1), groups=48, pads=(1, 1, 1, 1)), filters(16, 1, 1, 48)) + x


def wide_block(channels, wide, side, activation=op.Relu, **window):
    def build(x):
        y = activation(op.Conv(x, filters(wide, 1, 1, channels), noise(wide)))
        y = activation(op.Conv(y, filters(wide, side, side, 1), noise(wide), groups=wide, **window))
        return op.Conv(y, filters(20, 1, 1, wide))

    return build


def on_halves(x):
    return op.Concat(*[op.Relu(op.MatMul(half, matrix(20, 21))) for half in op.Split.all(x, axis=-1, count=2)], axis=-1)


CASES = {
    "pointwise": (convolution(24, 1, 1, 40), (2, 9, 15, 40)),
    "ragged": (convolution(37, 1, 1, 21), (1, 5, 7, 21)),
    "strided": (convolution(19, 3, 3, 9, strides=(2, 2), pads=(1, 0, 2, 1)), (3, 11, 8, 9)),
    "dilated": (convolution(16, 2, 3, 8, dilations=(3, 2), pads=(4, 1, 0, 5)), (1, 7, 6, 8)),
    "1-D": (convolution(20, 5, 12, pads=(2, 2)), (2, 30, 12)),
    "one row": (lambda x: op.Sigmoid(op.MatMul(x, matrix(300, 280))), (1, 300)),
    "a vector": (lambda x: op.MatMul(x, matrix(33, 17)), (33,)),
    "residual": (lambda x: op.HardSwish(op.MatMul(x, matrix(150, 150)) + x), (2, 35, 150)),
    "pitched": (on_halves, (7, 40)),
    "bottleneck": (bottleneck, (1, 9, 11, 16)),
    "a deep block": (wide_block(43, 88, 3, strides=(2, 2), pads=(0, 0, 1, 1)), (2, 13, 18, 43)),
    "a block of 5x5": (wide_block(24, 72, 5, pads=(2, 2, 2, 2)), (1, 9, 7, 24)),
    "a dilated block": (wide_block(16, 40, 3, dilations=(2, 2)), (1, 8, 9, 16)),
}


@each_rounding
@pytest.mark.parametrize("name", CASES)
def test_a_product_is_close_and_does_not_depend_on_the_threads(name, isa, rounding):
    build, shape = CASES[name]
    declared = ("batch", "height", "width", 16) if name == "bottleneck" else shape
    network, x = network_of(build, declared), noise(*shape)
    model = load(network, isa, rounding)
    products = [layer for layer in model.layers if layer.op in ("Conv", "MatMul", "ConvChain")]
    assert {layer.rounding for layer in products if layer.attributes.get("groups", 1) == 1} == {rounding}
    found, wanted = model.run(x)["y0"], network(x)[0]
    assert_same([found], [wanted], TOLERANCE[rounding])
    assert np.abs(found - wanted).max() > 1e-5 * np.abs(wanted).max()
    np.testing.assert_array_equal(load(network, isa, rounding, threads=3).run(x)["y0"], found)


@each_rounding
@pytest.mark.parametrize("activation", [op.Relu, op.HardSwish], ids=["maps in float16", "maps in float32"])
def test_a_block_gives_the_same_bits_however_it_is_cut_into_bands(monkeypatch, activation, isa, rounding):
    network = network_of(wide_block(16, 48, 3, activation, pads=(1, 1, 1, 1)), ("batch", "height", "width", 16))
    x = noise(2, 21, 9, 16)
    whole = load(network, isa, rounding).run(x)["y0"]
    assert_same([whole], network(x), TOLERANCE[rounding])
    for name in ("BAND_BYTES", "LARGE_MAP_BYTES"):
        monkeypatch.setattr(bands, name, 9000)
    np.testing.assert_array_equal(load(network, isa, rounding, threads=2).run(x)["y0"], whole)


@each_rounding
@pytest.mark.parametrize(("inputs", "weights"), [(1, 1), (60_000, 1000), (1, 1e-9), (1e-2, 1e-4)])
def test_long_sums_of_large_or_small_numbers_keep_their_value(inputs, weights, isa, rounding):
    random = np.random.default_rng(0)
    x = np.float32(inputs * random.uniform(0.9, 1, (5, 8192)))
    w = np.float32(weights * random.uniform(0.5, 1, (8192, 16)))
    model = load(network_of(lambda x: op.MatMul(x, w), x), isa, rounding)
    assert model.layers[0].rounding == rounding
    np.testing.assert_allclose(model.run(x)["y0"], np.float64(x) @ w, rtol=1e-3)


@each_rounding
def test_huge_weights_and_results_that_are_rounded_stay_in_float32(isa, rounding):
    x, thirds = noise(4, 32), np.full((32, 16), 1 / 3, np.float32)
    for build in (lambda x: op.MatMul(x, 1e6 * matrix(32, 16)), lambda x: op.Floor(op.MatMul(x, thirds))):
        network = network_of(build, x)
        model = load(network, isa, rounding)
        assert not any(layer.rounding for layer in model.layers)
        assert_same(model.run(x).values(), network(x))


@pytest.mark.parametrize(
    ("isa", "rounding"), [(isa, each) for isa in ISAS for each in OPTION if each not in ROUNDINGS.get(isa, [])]
)
def test_a_processor_that_has_nothing_to_gain_gives_the_same_bits(isa, rounding):
    network, x = network_of(CASES["pointwise"][0], (1, 3, 3, 40)), noise(1, 3, 3, 40)
    plain = armnn_py.load(network, ["CpuAcc"], backend_options={"CpuAcc": {"isa": isa}})
    np.testing.assert_array_equal(load(network, isa, rounding).run(x)["y0"], plain.run(x)["y0"])


def test_a_backend_is_offered_only_the_roundings_that_the_user_allows(mock_backend):
    mock_backend("Eager", "MatMul").gains_by_rounding = lambda self, layer, rounding: True
    network = network_of(lambda x: op.MatMul(x, matrix(40, 8)), (2, 40))
    for allowed, rounding in [({}, ""), ({"fast_math": True}, "bfloat16")]:
        assert [layer.rounding for layer in armnn_py.optimize(network, ["Eager"], **allowed).layers] == [rounding]
