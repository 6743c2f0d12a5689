"""What quantised layers mean, and the numbers that integer kernels are given."""

import numpy as np
import pytest

import armnn_py
from armnn_py.graph import Network, Quantization, TensorInfo, constant
from armnn_py.graph.quantized import real_values, stored_values
from armnn_py.ops.integer import integer_product, lookup_table, product_refusal
from armnn_py.ops.quantization import clipped, in_float, quantized


def info(dtype, scale, zero, shape=None):
    return TensorInfo(shape, dtype, Quantization((scale,), (zero,)))


def network_of(x, build):
    with Network().building() as network:
        network.add_output("y", build(network.add_input("x", x)))
    return network


def test_halves_round_to_even_before_the_zero_point_is_added():
    real = np.float32([0.25, 0.75, -0.25, -0.75, 1e30, -np.inf, np.nan])
    assert stored_values(real, info(np.int8, 0.5, 3)).tolist() == [3, 5, 3, 1, 127, -128, 3]


def test_scales_follow_their_axis():
    weights = TensorInfo((2, 2), np.int8, Quantization((1.0, 0.5), (0, 2), 0))
    assert real_values(np.int8([[1, 2], [4, 6]]), weights).tolist() == [[1, 2], [1, 2]]


def test_a_clamp_is_a_layer_only_if_saturation_does_not_do_it():
    assert not network_of(info(np.uint8, 6 / 255, 0, [4]), lambda x: clipped(x, 0, 6)).layers
    network = network_of(info(np.int8, 0.1, 0, [3]), lambda x: clipped(x, 0, 6))
    assert network(np.int8([-5, 20, 99]))[0].tolist() == [0, 20, 60]


@pytest.mark.parametrize(("op", "function"), [("Tanh", np.tanh), ("Softsign", lambda x: x / (1 + abs(x)))])
def test_a_lookup_table_goes_by_bit_pattern(op, function):
    like = info(np.uint8, 1 / 101, 128)
    network = network_of(info(np.int8, 0.13, 5, [1]), lambda x: quantized(op, [x], {}, like))
    steps = np.arange(256, dtype=np.uint8).view(np.int8).astype(float)
    assert (lookup_table(network.layers[0]) == np.rint(function((steps - 5) * 0.13) * 101) + 128).all()


def _product(bias, depth=2, steps=(127, -128), output_scale=2.0):
    weights = constant(np.tile(np.int8(steps), (depth, 1)), quantization=Quantization((0.5, 0.25), (0, 0), 1))
    like = info(np.int8, output_scale, 1)
    return network_of(info(np.uint8, 0.5, 0, [1, depth]), lambda x: quantized("MatMul", [x, weights, bias], {}, like))


def test_a_bias_is_counted_in_units_of_the_sums():
    numbers = integer_product(_product(np.float32([1, -1])).layers[0])
    assert numbers.bias.tolist() == [4, -8] and numbers.multipliers.tolist() == [0.125, 0.0625]


def test_sums_that_could_overflow_have_no_integer_form():
    assert "bias" in product_refusal(_product(np.float32([1e12, 0])).layers[0])
    assert "products" in product_refusal(_product(None, depth=40_000).layers[0])


def test_extreme_weights_against_inputs_of_255_are_exact_on_the_reference():
    network = _product(None, depth=512, output_scale=2.0**16)
    expected = np.rint(255 * 512 * np.array([127 * 0.25, -128 * 0.125]) / 2**16) + 1
    with armnn_py.load(network, backends=["CpuRef"]) as model:
        assert model.run(np.full((1, 512), 255, np.uint8))["y"][0].tolist() == expected.tolist()


@pytest.mark.parametrize("bias", [None, np.float32([3, -2])])
def test_a_layer_in_float_gives_the_same_steps(bias):
    network, x = _product(bias, steps=(3, -7)), np.uint8([[9, 20]])
    with network.building():
        network.add_output("again", *in_float(network.layers[0]))
    assert [layer.op for layer in network.layers[1:]] == ["Dequantize", "MatMul", "Quantize"]
    np.testing.assert_array_equal(*network(x))
