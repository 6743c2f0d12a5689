"""A few small ONNX models of the usual kinds, to quantise and to damage."""

import numpy as np
from support.onnx_models import model_of

_random = np.random.default_rng(0)


def _weights(*shape):
    return _random.normal(0, 0.3, shape).astype(np.float32)


SAMPLES = {
    "classifier": model_of(
        """g (float[1, 3, 10, 10] x) => (float[1, 5] y) {
            a = Conv <pads = [1, 1, 1, 1], kernel_shape = [3, 3]> (x, w1, b1)
            b = Relu(a)
            c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
            d = Conv <pads = [1, 1, 1, 1], group = 8, dilations = [1, 1]> (c, w2)
            e = Sigmoid(d)
            f = Mul(d, e)
            g = Add(f, c)
            h = LeakyRelu <alpha = 0.2> (g)
            i = Concat <axis = 1> (h, c)
            j = AveragePool <kernel_shape = [2, 2], strides = [1, 1]> (i)
            k = GlobalAveragePool(j)
            l = Flatten(k)
            m = Gemm <transB = 1> (l, w3, b3)
            n = MatMul(m, w4)
            y = Softmax(n)
        }""",
        w1=_weights(8, 3, 3, 3), b1=_weights(8), w2=_weights(8, 1, 3, 3), w3=_weights(6, 16), b3=_weights(6),
        w4=_weights(6, 5),
    ),
    "decoder": model_of(
        """g (float[1, 4, 5, 5] x) => (float[1, 2, 18, 18] y) {
            a = ConvTranspose <strides = [2, 2], pads = [0, 0, 1, 1]> (x, w)
            b = BatchNormalization(a, scale, bias, bias, scale)
            c = Pad <mode = "reflect"> (b, pads)
            d = Resize <mode = "linear"> (c, , factors)
            e, f = Split <axis = 1, num_outputs = 2> (d)
            g = PRelu(e, slope)
            h = Sub(g, f)
            y = Slice(h, starts, ends, axes)
        }""",
        w=_weights(4, 4, 3, 3), scale=np.ones(4, np.float32), bias=_weights(4), pads=[0, 0, 1, 0, 0, 0, 0, 1],
        factors=np.float32([1, 1, 2, 2]), slope=_weights(2, 1, 1), starts=[1, 2], ends=[19, 20], axes=[2, 3],
    ),
    "transformer": model_of(
        """g (int64[batch, length] tokens) => (float[batch, length, 8] y) {
            a = Gather(table, tokens)
            b = LayerNormalization <axis = -1> (a, scale, bias)
            c = MatMul(b, w)
            d = Add(c, bias)
            e = Reshape(d, heads)
            q = Transpose <perm = [0, 2, 1, 3]> (e)
            k = Transpose <perm = [0, 2, 3, 1]> (e)
            s = MatMul(q, k)
            p = Softmax <axis = -1> (s)
            m = MatMul(p, q)
            n = Transpose <perm = [0, 2, 1, 3]> (m)
            shape = Shape(a)
            o = Reshape(n, shape)
            y = Gelu(o)
        }""",
        table=_weights(9, 8), scale=_weights(8), bias=_weights(8), w=_weights(8, 8), heads=[0, 0, 2, 4],
    ),
    "recurrent": model_of(
        """g (float[3, 2, 4] x) => (float[3, 1, 2, 5] y) {
            a = LSTM <hidden_size = 5> (x, w, r)
            total = ReduceSum <keepdims = 0> (a)
            positive = Greater(total, zero)
            b = If (positive) <then_branch = t () => (z) { z = Neg(a) }, else_branch = e () => (z) { z = Abs(a) }>
            y = Loop (rounds, , b) <body = body (int64 i, bool going, float[3, 1, 2, 5] v) => (still, next) {
                still = Identity(going)
                next = Add(v, a)
            }>
        }""",
        w=_weights(1, 20, 4), r=_weights(1, 20, 5), zero=np.float32(0), rounds=np.int64(2),
    ),
    "quantised": model_of(
        """g (float[1, 3, 6, 6] x) => (float[4, 3] y) {
            a = QuantizeLinear(x, scale, zero)
            b = QLinearConv <pads = [1, 0, 1, 0]> (a, scale, zero, w, scales, zeros, scale, zero, bias)
            c = DequantizeLinear(b, scale, zero)
            v = DequantizeLinear <axis = 0> (depthwise, scales, zeros)
            d = Conv <group = 4, strides = [2, 1]> (c, v)
            e = QuantizeLinear(d, scale, zero)
            f = DequantizeLinear(e, scale, zero)
            g = Flatten <axis = 2> (f)
            h, found, offset = DynamicQuantizeLinear(g)
            i = MatMulInteger(h, matrix, offset)
            j = Cast <to = 1> (i)
            both = Mul(found, scale)
            y = Mul(j, both)
        }""",
        scale=np.float32(0.05), zero=np.uint8(120), scales=np.float32([0.01, 0.02, 0.01, 0.03]),
        zeros=np.zeros(4, np.int8), bias=np.int32([1, -200, 30, 4]), w=(_weights(4, 3, 3, 3) * 99).astype(np.int8),
        depthwise=(_weights(4, 1, 3, 3) * 99).astype(np.int8), matrix=(_weights(4, 3) * 99).astype(np.int8),
    ),
}  # fmt: skip
