from functools import cache

import numpy as np
import pytest
from support.graphs import assert_same, network_of, op
from support.integer_cases import CASES, network_for, random_values, stored
from support.targets import ISAS

import armnn_py
from armnn_py.graph import Quantization, TensorInfo, constant
from armnn_py.graph.quantized import is_quantized
from armnn_py.ops.quantization import quantized


def run(network, feeds, isa=None, threads=1):
    """On CpuRef, or on CpuAcc alone with no layer turned into float."""
    backend, options = ("CpuAcc", {"CpuAcc": {"isa": isa}}) if isa else ("CpuRef", {})
    with armnn_py.load(network, [backend], threads=threads, backend_options=options) as model:
        assert not isa or not any(layer.refusals for layer in model.layers)
        (result,) = model.run(feeds).values()
    return result


@cache
def expected(index, pitched):
    return run(*network_for(CASES[index], pitched))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("index", range(len(CASES)), ids=[case.name for case in CASES])
def test_a_quantised_layer_matches_cpu_ref(index, isa):
    for pitched, threads in [(False, 1), (True, 3)]:
        found, wanted = run(*network_for(CASES[index], pitched), isa, threads), expected(index, pitched)
        assert wanted.size < 8 or len(np.unique(wanted)) > 2
        if CASES[index].steps and wanted.dtype.kind != "f":
            errors = np.abs(found.astype(int) - wanted)
            assert found.shape == wanted.shape and errors.max() <= CASES[index].steps and errors.mean() < 0.1
        else:
            assert_same([found], [wanted])


@pytest.mark.parametrize("isa", ISAS)
def test_quantising_saturates_and_takes_nan_to_the_zero_point(isa):
    x = np.array([np.nan, np.inf, -np.inf, 1e30, -1e30, 0.25, 0.75, -0.0], np.float32)
    network = network_of(lambda x: quantized("Quantize", [x], {}, stored(None, "int8", 0.5, 7)), x)
    assert run(network, x, isa).tolist() == [7, 127, -128, 127, -128, 7, 9, 7]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", ["ArgMax", "ArgMin"])
def test_a_search_treats_nan_and_signed_zeros_as_numpy_does(name, axis, isa):
    x = np.array([[-0.0, 0.0, -0.0], [0.0, np.nan, np.nan], [-np.inf, np.inf, -np.nan]], np.float32)
    network = network_of(lambda x: getattr(op, name)(x, axis=axis, keepdims=False), x)
    np.testing.assert_array_equal(run(network, x, isa), getattr(np, name.lower())(x, axis))


def test_a_product_that_could_overflow_runs_in_float_and_says_why():
    def build(x):
        weights = constant(np.full((8, 4), 127, np.int8), quantization=Quantization((1.0,), (0,)))
        return quantized("MatMul", [x, weights], {}, stored(None, "int8", 1e-7))

    network, x = network_of(build, stored((2, 8))), random_values(stored((2, 8)))
    with armnn_py.load(network, ["CpuAcc"]) as model:
        (product,) = [layer for layer in model.layers if layer.op == "MatMul"]
        assert not is_quantized(product) and "overflow" in product.refusals["CpuAcc"]
        np.testing.assert_array_equal(model.run(x)["y0"], run(network, x))


@pytest.mark.parametrize("isa", [None, *ISAS])
def test_a_dead_channel_with_a_bias_near_the_limit_stays_in_integers(isa):
    step = 2.0**-26
    bias = np.array([2**31 - 100, -(2**31) + 100], np.int32)

    def build(x):
        weights = constant(np.tile(np.int8([100, -100]), (64, 1)), quantization=Quantization((step,), (0,)))
        biases = constant(bias, quantization=Quantization((step,), (0,)))
        return quantized("MatMul", [x, weights, biases], {}, stored(None, "int8", 1.0, 0))

    network = network_of(build, stored((1, 64), "uint8", 1.0, -128))
    assert run(network, np.full((1, 64), 255, np.uint8), isa).tolist() == [[32, -32]]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("shape", [(3, 5, 7), (2, 300, 111), (2, 0, 3)])
def test_quantising_at_run_time_matches_cpu_ref_and_lets_transposes_cancel(shape, isa):
    def build(x):
        stored, scale, zero = op.DynamicQuantize.all(op.Transpose(x, perm=(0, 2, 1)))
        return op.Transpose(stored, perm=(0, 2, 1)), scale, zero

    network, x = network_of(build, TensorInfo(["a", "b", "c"])), random_values(TensorInfo(shape)) + 1
    with armnn_py.load(network, ["CpuAcc"], backend_options={"CpuAcc": {"isa": isa}}) as model:
        assert [layer.op for layer in model.layers] == ["DynamicQuantize"]
        for found, wanted in zip(model.run(x).values(), network(x), strict=True):
            np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("isa", ISAS)
def test_int16_conversions_round_saturate_and_come_back(isa):
    edges = [np.nan, np.inf, -np.inf, 1e30, -1e30, 0.25, 0.75, -0.0, 16383.0]
    x = np.concatenate([edges, 9000 * random_values(TensorInfo((1100,)))], dtype=np.float32)
    like = TensorInfo(None, np.int16, Quantization((0.5,), (7,)))
    there = network_of(lambda x: quantized("Quantize", [x], {}, like), x)
    steps = run(there, x, isa)
    assert steps[: len(edges)].tolist() == [7, 32767, -32768, 32767, -32768, 7, 9, 7, 32767]
    np.testing.assert_array_equal(steps, run(there, x))
    np.testing.assert_array_equal(
        run(network_of(op.Dequantize, like.with_shape(x.shape)), steps, isa), (steps - 7.0) / 2
    )
