"""Models as ONNX Runtime's quantiser writes them: the same answers, from integer layers."""

import logging

import numpy as np
import onnx
import pytest
from support.onnx_models import model_of
from support.onnx_samples import SAMPLES

import armnn_py
from armnn_py.graph.quantized import is_quantized, stands_for_integers

onnxruntime = pytest.importorskip("onnxruntime")
quantization = pytest.importorskip("onnxruntime.quantization")

RANDOM = np.random.default_rng(0)
PICTURE = {"x": RANDOM.normal(size=(1, 3, 10, 10)).astype(np.float32)}
QDQ, QOPERATOR = quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator
Type = quantization.QuantType


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.left = [feeds]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level(logging.ERROR)


def copied(name):
    model = onnx.ModelProto.FromString(SAMPLES[name].SerializeToString())
    del model.opset_import[1:]
    return model


def compare(model, feeds, atol):
    """Gives the layers. Without its graph optimisations and with this option, the peer's sums do not saturate."""
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level, settings.log_severity_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
        3,
    )
    settings.intra_op_num_threads = 1
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString(), settings).run(None, feeds)
    for backends in (["CpuAcc", "CpuRef"], ["CpuRef"]):
        with armnn_py.load(model, backends=backends, threads=1) as loaded:
            np.testing.assert_allclose(*loaded.run(feeds).values(), expected, atol=atol)
            layers = loaded.layers
    return layers


def quantized_statically(tmp_path, name, feeds, **choices):
    # Seven-bit weights keep the peer's 16-bit pairs of products from saturating.
    quantization.quantize_static(copied(name), tmp_path / "q.onnx", Calibration(feeds), reduce_range=True, **choices)
    return onnx.load(tmp_path / "q.onnx")


@pytest.mark.parametrize(
    ("style", "activations", "per_channel"),
    [(QDQ, Type.QInt8, True), (QDQ, Type.QUInt8, False), (QDQ, Type.QInt16, True), (QOPERATOR, Type.QUInt8, True)],
)
def test_a_quantised_classifier_is_integer_from_end_to_end(tmp_path, style, activations, per_channel):
    choices = {"quant_format": style, "activation_type": activations, "per_channel": per_channel}
    model = quantized_statically(tmp_path, "classifier", PICTURE, **choices)
    compare(model, PICTURE, atol=2.1 / 256)
    layers = armnn_py.optimize(armnn_py.parse(model), ["CpuRef"]).network.layers
    ops = [layer.op for layer in layers]
    assert all(layer.output.info.quantization for layer in layers[1:-1]), ops
    assert ops.count("Dequantize") == ops.count("Transpose") == 1 and "Reinterpret" not in ops


def test_a_quantised_decoder_keeps_its_transposed_convolution_in_integers(tmp_path):
    feeds = {"x": RANDOM.normal(size=(1, 4, 5, 5)).astype(np.float32)}
    model = quantized_statically(tmp_path, "decoder", feeds, quant_format=QDQ, per_channel=True)
    compare(model, feeds, atol=0.1)
    layers = armnn_py.optimize(armnn_py.parse(model), ["CpuRef"]).network.layers
    assert [is_quantized(layer) for layer in layers if layer.op == "ConvTranspose"] == [True]


@pytest.mark.parametrize(
    ("name", "feeds", "fused", "atol"),
    [
        ("transformer", {"tokens": RANDOM.integers(0, 9, (2, 5))}, "DynamicMatMul", 1e-5),
        ("classifier", PICTURE, "DynamicMatMul", 1e-4),
        ("recurrent", {"x": RANDOM.normal(size=(3, 2, 4)).astype(np.float32)}, "Recurrence", 0.03),
    ],
)
def test_dynamically_quantised_models(tmp_path, name, feeds, fused, atol):
    quantization.quantize_dynamic(copied(name), tmp_path / "q.onnx", weight_type=Type.QUInt8)
    layers = compare(onnx.load(tmp_path / "q.onnx"), feeds, atol)
    ops, in_float = [layer.op for layer in layers], {layer.op for layer in layers if stands_for_integers(layer)}
    assert fused in ops and "MatMulInteger" not in ops
    assert all(layer.output.dtype == np.float32 for layer in layers if layer.op == "Conv")
    assert in_float >= {"Conv", "Recurrence"}.intersection(ops) and in_float.isdisjoint({"DynamicMatMul", "Softmax"})


def contributed(text, **constants):
    model = model_of(text, **constants)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


BYTES = RANDOM.integers(0, 256, (2, 4, 4, 32), np.uint8)
SCALES = {"s": np.float32(0.05), "z": np.uint8(120), "t": np.float32(0.07), "u": np.uint8(131)}


@pytest.mark.parametrize(
    "node",
    [
        "QLinearAveragePool <kernel_shape = [2, 3], channels_last = 1> (x, s, z, t, u)",
        "QLinearGlobalAveragePool <channels_last = 1> (x, s, z, t, u)",
        "QLinearWhere (mask, x, s, z, x, t, u, t, z)",
        "QLinearConcat <axis = -1> (t, u, x, s, z, x, t, u)",
    ],
)
def test_contributed_integer_operators_are_within_a_step(node):
    text = f"g (uint8[2, 4, 4, 32] x) => (y) {{ y = com.microsoft.{node} }}"
    compare(contributed(text, mask=BYTES % 2 == 0, **SCALES), {"x": BYTES}, atol=1)


@pytest.mark.parametrize(
    "node",
    [
        "DynamicQuantizeMatMul (x, w, s, z, bias)",
        "MatMulNBits <K = 32, N = 4, block_size = 16, bits = 4> (x, packed, scales)",
        "MatMulNBits <K = 32, N = 4, block_size = 16, bits = 4> (x, packed, scales, zeros, , bias)",
    ],
)
def test_contributed_products_of_floats_and_integer_weights(node):
    constants = {"w": BYTES[0, 0].T, "packed": BYTES[0, 0, :, :16].reshape(4, 2, 8), "zeros": BYTES[0, 0, 0, :4]}
    constants |= {"scales": RANDOM.random(8, np.float32), "bias": RANDOM.random(4, np.float32)}
    model = contributed(f"g (float[3, 32] x) => (y) {{ y = com.microsoft.{node} }}", **constants, **SCALES)
    (layer,) = compare(model, {"x": RANDOM.normal(size=(3, 32)).astype(np.float32)}, atol=1e-4)
    assert stands_for_integers(layer) == ("MatMulNBits" in node)


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize(("bits", "depth", "packed"), [(4, 64, True), (8, 64, True), (4, 50, False), (2, 64, False)])
def test_whole_blocks_of_4_or_8_bits_stay_packed(bits, depth, packed, rows):
    codes = {"w": (19, 2, 4 * bits), "zeros": 19 * -(-bits // 4)}
    constants = {name: RANDOM.integers(0, 256, shape, np.uint8) for name, shape in codes.items()}
    node = f"com.microsoft.MatMulNBits <K = {depth}, N = 19, block_size = 32, bits = {bits}> (x, w, scales, zeros)"
    text = f"g (float[{rows}, {depth}] x) => (y) {{ y = {node} }}"
    model = contributed(text, scales=RANDOM.random(38, np.float32) / 2**bits, **constants)
    compare(model, {"x": RANDOM.normal(size=(rows, depth)).astype(np.float32)}, atol=1e-5)
    assert [layer.op for layer in armnn_py.load(model).layers] == ["BlockMatMul" if packed else "MatMul"]


@pytest.mark.parametrize(
    ("body", "ops"),
    [
        ("c = Conv(a, w) r = Relu(c)", ["Conv", "Clip"]),
        ("c = Conv(a, w) r = Clip(c, low, high)", ["Conv", "Clip"]),
        ("p = Pad(a, pads) r = Conv(p, w)", ["Conv"]),
        ("c = Conv(a, w) d = Sigmoid(c) r = Mul(c, d)", None),
        ("f = Flatten <axis = 3> (a) m = MatMul(f, matrix) r = Add(m, bias)", ["MatMul"]),
        ("r = Mul(high, a)", ["Mul"]),
        ("r = Div(a, high)", ["Div"]),
        ("r = Pow(a, high)", ["Pow"]),
        ("r = Elu(a)", None),
        ("r = HardSigmoid(a)", ["HardSigmoid"]),
        ("r = Max(a, low, high)", None),
        ("c = Less(a, low) r = Where(c, high, a)", None),
        ("c = Sub(high, a) r = Concat <axis = 1> (a, c)", None),
        ("c, r = Split <axis = 2, num_outputs = 2> (a)", []),
        ("r = ReduceMax <keepdims = 0> (a)", ["ReduceMax"]),
    ],
)
def test_groups_with_activations_padding_and_shared_results(body, ops):
    """The weights are floats behind a QuantizeLinear, as training with fake quantisation leaves them."""
    text = f"""g (float[1, 3, 10, 10] x) => (y) {{
        q = QuantizeLinear(x, s, z) a = DequantizeLinear(q, s, z)
        v = QuantizeLinear <axis = 0> (floats, scales, zeros) w = DequantizeLinear <axis = 0> (v, scales, zeros)
        matrix = DequantizeLinear(steps, small)
        {body}
        o = QuantizeLinear(r, t, u) y = DequantizeLinear(o, t, u)
    }}"""
    constants = {"floats": RANDOM.normal(0, 0.3, (2, 3, 3, 3)).astype(np.float32), "zeros": np.int8([0, 0])}
    constants |= {"scales": np.float32([0.01, 0.02]), "low": np.float32(-1), "high": np.float32(2)}
    constants |= {
        "steps": BYTES[0, 0, :2, :10].T.view(np.int8),
        "small": np.float32(0.003),
        "bias": np.float32([1, -2]),
    }
    model = model_of(text, pads=[0, 0, 1, 2, 0, 0, 2, 1], **constants, **SCALES)
    compare(model, PICTURE, atol=0.071)
    layers = armnn_py.optimize(armnn_py.parse(model), ["CpuRef"]).network.layers
    computed = [layer.op for layer in layers if is_quantized(layer) and "uantize" not in layer.op]
    assert ops is None or computed == ops
