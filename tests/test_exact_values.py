"""Results in which a last bit becomes a whole step, or a flat row is scaled up, held to values worked out here."""

import numpy as np
import pytest
from support.graphs import filters, network_of, noise, op
from support.onnx_models import model_of, node_model, run

import armnn_py

COUNTS = np.arange(1, 2049, dtype=np.float32)


@pytest.fixture(params=["CpuRef", "CpuAcc", "GpuAcc"])
def backends(request):
    if request.param == "GpuAcc":
        request.getfixturevalue("gpu")
    return list(dict.fromkeys([request.param, "CpuRef"]))


def result(function, x, backends, **options):
    return armnn_py.load(network_of(function, x), backends, **options).run(x)["y0"]


def test_arithmetic_before_a_rounding_keeps_the_order_of_the_file(backends):
    tenth = np.float32(0.1)
    found = result(lambda x: op.Ceil(x * 3 / 5) + op.Ceil(x * 0.1 - 3), COUNTS, backends)
    np.testing.assert_array_equal(found, np.ceil(COUNTS * 3 / 5) + np.ceil(COUNTS * tenth - 3))


def test_a_box_filter_of_whole_numbers_is_exact(backends):
    x, ones = np.float32(np.rint(noise(1, 18, 18, 32) * 9)), np.ones((32, 3, 3, 32), np.float32)
    sums = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2)).sum((3, 4, 5))[..., None]
    np.testing.assert_array_equal(
        result(lambda x: op.Floor(op.Conv(x, ones) / 3), x, backends), (sums // 3).repeat(32, 3)
    )


@pytest.mark.parametrize(
    "nodes",
    [
        "q = If<then_branch = a () => (t) {{ {divided} }}, else_branch = b () => (e) {{ e = Neg(x) }}>(c) y = Floor(q)",
        "{divided} y = If<then_branch = a () => (f) {{ f = Floor(t) }}, else_branch = b () => (e) {{ e = Neg(x) }}>(c)",
    ],
    ids=["out of a branch", "into a branch"],
)
def test_exactness_is_followed_through_control_flow(nodes):
    nodes = nodes.format(divided="p = MatMul(x, ones) t = Div(p, divisor)")
    constants = {"ones": np.ones((1, 2), np.float32), "divisor": np.float32(41)}
    model = model_of(f"g (float[N, 1] x, bool c) => (float[N, 2] y) {{ {nodes} }}", **constants)
    (found,) = run(model, {"x": COUNTS[:, None], "c": np.array(True)})
    np.testing.assert_array_equal(found[:, 0], COUNTS // 41)


def test_exactness_is_followed_through_a_product_with_computed_weights():
    weights, x, other = np.sign(filters(16, 3, 3, 16)), np.round(9 * noise(1, 18, 18, 16)), np.round(3 * noise(16, 5))
    network = network_of(lambda x, other: op.Floor(op.MatMul(op.Conv(x, weights), other)), x, other)
    found = armnn_py.load(network).run({"x0": x, "x1": other})["y0"]
    np.testing.assert_array_equal(found, network(x, other)[0])


def test_learned_weights_keep_winograd_before_a_threshold():
    network = network_of(lambda x: op.Conv(x, filters(16, 3, 3, 16)) > 0, (1, 18, 18, 16))
    assert [layer.attributes["exact"] for layer in armnn_py.optimize(network).layers if layer.op == "Conv"] == [False]


def test_the_mean_of_equal_numbers_is_that_number(backends):
    x = np.tile(COUNTS, (1, 7, 7, 1))
    np.testing.assert_array_equal(result(lambda x: op.AveragePool(x, kernel=(7, 7)), x, backends).ravel(), COUNTS)


def test_float64_factors_close_to_1_count():
    x = np.float64(COUNTS)
    np.testing.assert_array_equal(result(lambda x: x * (1 + 1e-7) * (1 - 1e-9), x, None), x * (1 + 1e-7) * (1 - 1e-9))


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("d = Sub(four, s) e = Div(d, two)", -1),
        ("d = Add(s, far) n = Cast<to = 6>(d) e = Cast<to = 7>(n)", 7),
        ("n = Gather(s, zero) l = Sub(n, four) r = Range(zero, l, one) c = Shape(r) d = Sub(c, l) e = Add(s, d)", 8),
    ],
    ids=["Div truncates", "Cast wraps around", "a Range is never shorter than empty"],
)
@pytest.mark.parametrize("batch", [3, "N"])
def test_arithmetic_on_a_shape_is_the_same_whether_or_not_sizes_are_open(nodes, expected, batch):
    text = f"g (float[{batch}, 7] x) => (int64 y) {{ s = Shape(x) {nodes} y = Gather(e, one) }}"
    model = model_of(text, zero=0, one=1, two=2, four=4, far=2**32)
    assert run(model, {"x": np.zeros((3, 7), np.float32)}) == [expected]


def test_a_nearest_resize_by_a_tenth_takes_every_tenth_pixel(backends):
    how = {"scales": (1.0, float(np.float32(0.1))), "coordinates": "asymmetric", "rounding": "floor"}
    found = result(lambda x: op.Resize(x, **how), COUNTS[None, :60], backends)
    np.testing.assert_array_equal(found, [COUNTS[:60:10]])


FLAT = np.full((2, 4, 21, 37), 200.3, np.float32)
ONES, ZEROS = np.ones(4, np.float32), np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("name", "factors", "how"),
    [
        ("InstanceNormalization", [ONES, ZEROS], {"epsilon": 1e-12}),
        ("GroupNormalization", [ONES, ZEROS], {"epsilon": 1e-12, "num_groups": 2}),
        ("GroupNormalization", [ONES[:2], ZEROS[:2]], {"epsilon": 1e-12, "num_groups": 2, "opset": 18}),
        ("LayerNormalization", [FLAT[0, 0]], {"epsilon": 1e-12, "axis": 2, "outputs": 3}),
        ("BatchNormalization", [ONES, ZEROS, ZEROS, ONES], {"epsilon": 1e-12, "training_mode": 1, "outputs": 3}),
        ("MeanVarianceNormalization", [], {}),
    ],
)
def test_every_normalisation_of_a_flat_tensor_is_zero(backends, name, factors, how):
    model, feeds = node_model(name, [FLAT, *factors], constants=range(1, 5), **how)
    np.testing.assert_allclose(run(model, feeds, backends=backends)[0], 0, atol=1e-3)


def test_fp16_leaves_the_layers_that_fall_back_to_cpu_ref_alone():
    x = noise(3, 5)
    np.testing.assert_array_equal(result(lambda x: op.Tan(op.Relu(x)), x, None, fp16=True), np.tan(np.maximum(x, 0)))


def test_fp16_leaves_what_is_rounded_in_float32(gpu):
    found = result(lambda x: op.Cast(x * 3 + 0.5, to=np.dtype(np.int32)), COUNTS, ["GpuAcc"], fp16=True)
    np.testing.assert_array_equal(found, COUNTS * 3)
