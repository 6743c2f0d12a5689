"""Kinds of fault that users of other runtimes have reported, each as a small model held to ONNX Runtime."""

import numpy as np
import pytest
from support.graphs import filters, noise
from support.onnx_models import assert_like_onnxruntime, model_of

import armnn_py
from armnn_py import Network, TensorInfo

CUBE = "float[2, 6, 6, 6] x"
CONSTANTS = {
    "w": filters(6, 6, 3, 3), "w1": filters(6, 6, 1, 1), "w3": filters(3, 6, 1, 1), "w17": filters(17, 6, 1, 1),
    "depthwise": filters(6, 1, 3, 3), "doubling": filters(34, 1, 3, 3), "grouped": filters(18, 17, 1, 2),
    "dense": filters(4, 216), "square": filters(6, 6),
    "b": noise(6), "s": noise(6, seed=2), "column": noise(6, 1), "block": noise(2, 1, 6, 6),
    "v": np.abs(noise(6, seed=3)), "low": np.float32(-0.5), "high": np.float32(0.4), "zero": np.float32(0),
    "margins": [0, 0, 1, 1, 0, 0, 1, 1], "pieces": [1, 2, 3], "at": [3], "one": [1], "rows": [2, 3, 2, 36],
    "twice": np.float32([1, 1, 2, 2]), "half": np.float32([1, 1, 0.5, 0.5]), "huge": np.int64(2**60 + 1),
}  # fmt: skip
SAME = "pads = [1, 1, 1, 1]"

FAULTS = {
    "stacked activations": (CUBE, "y, z", """c = Conv(x, w) r = Relu(c) y = Clip(r, low, high)
        d = Conv(x, w1) l = LeakyRelu<alpha = 0.5>(d) m = LeakyRelu<alpha = 0.1>(l) z = Clip(m, , high)"""),
    "a skip connection outlives many tensors": (CUBE, "y", f"""skip = Conv<{SAME}>(x, w)
        p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(skip) a = Conv(p, w17) c = Conv(p, w3)
        j = Concat<axis = 1>(a, c) u = Resize(j, , twice) y = Concat<axis = 1>(u, skip)"""),
    "odd automatic padding": (CUBE, "y, z, p", """y = Conv<auto_pad = "SAME_LOWER", strides = [2, 2]>(x, w)
        z = Conv<auto_pad = "SAME_UPPER", strides = [3, 3]>(x, w1)
        p = MaxPool<auto_pad = "SAME_LOWER", kernel_shape = [2, 2]>(x)"""),
    "batch norm with negative scales": (CUBE, "y", """c = Conv<group = 6>(x, depthwise, b)
        n = BatchNormalization<epsilon = 0.3>(c, s, b, s, v) r = Relu(n) m = BatchNormalization(r, s, b, b, v)
        p = MaxPool<kernel_shape = [2, 2]>(m) y = BatchNormalization(p, b, s, s, v)"""),
    "constants along the width or height": (CUBE, "y, z", """c = Conv(x, w1) y = Add(c, b)
        d = Conv(x, w1, s) e = Mul(d, column) z = PRelu(e, s)"""),
    "branches that fill a concatenation backwards": (CUBE, "y", """c = Conv(x, w17) d = ReduceMax(x, one)
        e = Conv(x, w3) j = Concat<axis = 1>(e, d, c) y = Neg(j)"""),
    "a tensor in two concatenations": (CUBE, "y, z", """c = Conv(x, w3) y = Concat<axis = 1>(c, x, c)
        z = Concat<axis = 1>(block, c)"""),
    "empty tensors": (CUBE, "y, r", """c = Conv(x, w1) e = Slice(c, at, at, one) r = Relu(e)
        y = Concat<axis = 1>(r, c)"""),
    "a fused value has a second reader": (CUBE, "n, y, z", """c = Conv(x, w) n = BatchNormalization(c, s, b, s, v)
        y = Relu(n) z = Tanh(c)"""),
    "transposes that are not of the matrix": (CUBE, "y, z", """t = Transpose<perm = [0, 1, 2, 3]>(x)
        p = MatMul(t, square) y = Add(p, b) u = Transpose<perm = [0, 2, 1, 3]>(x) z = MatMul(u, x)"""),
    "inputs and constants are not overwritten": (CUBE, "y", "r = Relu(x) y = Add(block, r)"),
    "later readers are not overwritten": (CUBE, "y", """c = Conv(x, w1) r = Relu(c) p = Softmax(r) a = Add(p, c)
        q = Softmax(a) m = Mul(q, r) y = Sub(m, a)"""),
    "axes of a cube": (CUBE, "p, q, m, a, g", """c = Conv(x, w1) p = Softmax<axis = 1>(c) q = Softmax<axis = 3>(c)
        m = ReduceMean(c, at) a = ArgMax<axis = 2>(c) g = Gather<axis = 1>(c, pieces)"""),
    "reshapes see channels first": (CUBE, "y, z", """c = Conv(x, w1) f = Flatten(c) y = Gemm<transB = 1>(f, dense)
        r = Reshape(c, rows) z = Transpose<perm = [0, 1, 3, 2]>(r)"""),
    "padding that is not the layer's own": (CUBE, "y, z", """a = Abs(x) n = Neg(a) p = Pad(n, margins)
        y = MaxPool<kernel_shape = [3, 3]>(p) q = Pad(x, margins, high) z = Conv(q, w)"""),
    "inputs and constants as outputs": (CUBE, "x, block, y", "c = Conv(x, w1) y = Add(c, block)"),
    "windows that hang over the edge": (CUBE, "y, z", """a = Abs(x) n = Neg(a)
        y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(n)
        z = MaxPool<kernel_shape = [2, 2], strides = [3, 3], pads = [0, 0, 1, 1], ceil_mode = 1>(n)"""),
    "a residual is the layer's own input": (CUBE, "y", f"""a = Conv(x, w1) c = Conv<{SAME}>(a, w) r = Relu(c)
        d = Add(r, a) e = Conv<{SAME}>(d, w) f = Add(e, d) g = Relu(f) y = Mul(g, a)"""),
    "ties in a resize": (CUBE, "y, z, u", """c = Conv(x, w1) y = Resize(c, , half)
        z = Resize<nearest_mode = "round_prefer_ceil">(c, , half)
        u = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(c, , twice)"""),
    "shared weights": (CUBE, "y, z, c", """c = Conv(x, w, b) n = Neg(x) d = Conv(n, w, b) r = Relu(x) e = Conv(r, w, b)
        y = BatchNormalization(d, s, b, s, v) z = BatchNormalization(e, b, s, b, v)"""),
    "pieces of a split": (CUBE, "y, z, e, whole", f"""c = Conv(x, w1) a, d, e = Split<axis = 1>(c, pieces) y = Relu(a)
        z = MaxPool<kernel_shape = [3, 3], {SAME}>(d) whole = Sigmoid(c)"""),
    "remainders in every loop": ("float[1, 6, 7, 3] x", "y", """c = Conv(x, w17)
        d = Conv<group = 17, dilations = [2, 1], pads = [1, 1, 1, 1]>(c, doubling) y = Conv<group = 2>(d, grouped)"""),
    "scalars keep their rank": ("float x", "y, z", "y = Mul(x, high) u = Cast<to = 1>(one) z = Mul(x, u)"),
}  # fmt: skip

BACKENDS = pytest.mark.parametrize("backends", [["CpuRef"], ["CpuAcc", "CpuRef"]], ids=",".join)


def model(inputs, outputs, nodes, opset=21):
    words = set(nodes.replace("(", " ").replace(")", " ").replace(",", " ").split())
    used = {name: value for name, value in CONSTANTS.items() if name in words}
    return model_of(f"g ({inputs}) => ({outputs}) {{ {nodes} }}", opset, **used)


def feed_for(proto):
    return {"x": noise(*[dim.dim_value for dim in proto.graph.input[0].type.tensor_type.shape.dim])}


@BACKENDS
@pytest.mark.parametrize("fault", FAULTS)
def test_a_known_fault_does_not_happen(fault, backends):
    proto = model(*FAULTS[fault])
    feed = feed_for(proto)
    assert_like_onnxruntime(proto, feed, feed, {"x": np.array(feed["x"], order="F")}, backends=backends)
    np.testing.assert_array_equal(feed["x"], feed_for(proto)["x"])


@BACKENDS
def test_extreme_values_stay_finite(backends):
    proto = model(
        "float[19] x", "s1, t, p, g, y", "s1 = Sigmoid(x) t = Tanh(x) p = Softplus(x) g = Gelu(x) y = Mul(x, s1)"
    )
    assert_like_onnxruntime(proto, {"x": np.float32([-1e4, -89, -30, 30, 89, 1e4] * 3 + [1e4])}, backends=backends)


@BACKENDS
def test_nan_and_infinity_are_not_simplified_away(backends):
    proto = model("float[4] x", "m, d, e, y", "m = Mul(x, zero) d = Sub(x, x) e = Equal(x, x) y = Where(e, x, zero)")
    assert_like_onnxruntime(proto, {"x": np.float32([np.nan, np.inf, -np.inf, 1])}, backends=backends)


@BACKENDS
def test_large_integers_stay_exact(backends):
    proto = model("int64[4] x", "c, e, g", "a = Add(x, huge) c = Clip(a, huge) e = Equal(a, huge) g = Gather(a, at)")
    assert_like_onnxruntime(proto, {"x": np.int64([0, 1, -1, 2**40 + 1])}, backends=backends)


@BACKENDS
def test_an_old_softmax_spans_all_later_axes(backends):
    proto = model(CUBE, "y, z", "c = Conv(x, w1) y = Softmax(c) z = LogSoftmax<axis = 2>(c)", opset=11)
    assert_like_onnxruntime(proto, feed_for(proto), backends=backends)


def test_names_that_differ_only_in_punctuation_or_case_stay_apart():
    names, network = ["a/b:0", "a_b_0", "A/B:0", 'a "b" 0', "á/b:0"], Network()
    for index, name in enumerate(names):
        network.add_output(
            f"{name}'", network.add("Add", network.add_input(name, TensorInfo([])), index + 1, name=name * 2)
        )
    with armnn_py.load(network) as loaded:
        results = loaded.run({name: np.float32(10 * index) for index, name in enumerate(names)})
    assert results == {f"{name}'": 11 * index + 1 for index, name in enumerate(names)}
