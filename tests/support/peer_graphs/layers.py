"""Motifs around products, convolutions and pooling: what folds into them, and what is fused behind them."""

import math

import numpy as np
from onnx import TensorProto
from support.peer_graphs.builder import Grade, Value, motif
from support.peer_graphs.elementwise import arithmetic


def _weights(g, x, shape, depth):
    """(weights, the grade of their product with x). Few enough whole numbers keep the sums exact."""
    if x.grade == Grade.WHOLE and g.chance(0.7):
        return g.array(shape, Grade.WHOLE, reach=1), Grade.WHOLE
    return g.array(shape) / np.float32(math.sqrt(depth)), Grade.ROUGH


def _maybe_fed(g, weights):
    return g.input(weights.shape, make=lambda _: weights) if g.chance(0.2) else weights


def _finished(g, y):
    g.shared(y.name)
    return arithmetic(g, y) if g.chance(0.7) else y


@motif
def mat_mul(g, x):
    x = g.fitting(x, (1, 2, 3, 3, 4), fixed=[-1])
    x = _scaled(g, x, x.shape[-1:])
    depth, columns = x.shape[-1], g.pick(1, 2, 5, 16, 33, 70)
    batch = tuple(g.pick(1, dim) if isinstance(dim, int) else 1 for dim in x.shape[:-2])
    right, shape = g.pick(
        ((depth,), x.shape[:-1]),
        ((depth, columns), (*x.shape[:-1], columns)),
        ((depth, columns), (*x.shape[:-1], columns)),
        ((*batch, depth, columns), (*x.shape[:-1], columns)),
        ((2, *batch, depth, columns), (2, *x.shape[:-1], columns)),
    )
    weights, grade = _weights(g, x, right, depth)
    if len(right) == 2 and x.rank > 2 and g.chance(0.6):
        rows = g.MatMul(g.Reshape(x, [-1, depth]), weights)
        return _finished(g, Value(g.Reshape(rows, g.Concat(g.Shape(x, end=-1), [columns], axis=0)), shape, grade))
    return _finished(g, Value(g.MatMul(x, _maybe_fed(g, weights)), shape, grade))


@motif
def weighted_rows(g, x):
    """A product with a vector, as in attention pooling. Its result's last axis is the rows."""
    x = g.fitting(x, (2, 3, 3, 4), fixed=[-2, -1])
    weights, grade = _weights(g, x, x.shape[-1:], x.shape[-1])
    y = g.either_way(g.pick("Add", "Mul", "Max"), g.MatMul(x, _maybe_fed(g, weights)), g.array(x.shape[-2]))
    return _finished(g, Value(y, x.shape[:-1], min(grade, Grade.EXACT)))


@motif
def classifier(g, x):
    """Gemm on a flattened tensor, which may have been transposed."""
    x = g.fitting(x, (3,), fixed=[1, 2])
    depth, columns, turned = math.prod(x.shape[1:]), g.pick(1, 7, 20), g.pick(0, 1)
    weights, grade = _weights(g, x, (columns, depth) if turned else (depth, columns), depth)
    rows = g.Flatten(g.Transpose(x, perm=[0, 2, 1]) if g.chance(0.6) else x)
    bias = g.pick(None, g.array(columns, Grade.WHOLE), g.array((1, 1), Grade.WHOLE))
    y = g.Gemm(rows, weights, bias, transB=turned, alpha=g.pick(1.0, 1.0, 2.0), beta=g.pick(1.0, -1.0))
    return _finished(g, Value(y, (x.shape[0], columns), grade))


def _sizes_after(g, dims, rule):
    """The spatial sizes that a rule makes of others, open or fixed."""
    result = []
    for dim in dims:
        if isinstance(dim, str) and (sizes := tuple(map(rule, g.open_sizes[dim]))) != g.open_sizes[dim]:
            g.open_sizes[dim := f"n{len(g.open_sizes)}"] = sizes
        result.append(dim if isinstance(dim, str) else rule(dim))
    return result


def _feature_map(g, x):
    """Often behind a convolution of its own, since a layer only meets its neighbours once the channels are last."""
    x = g.fitting(x, (3, 4, 4), fixed=[1], least=3)
    if g.chance(0.4):
        return x
    weights, grade = _weights(g, x, (x.shape[1], x.shape[1], *[1] * (x.rank - 2)), x.shape[1])
    return Value(g.Relu(g.Conv(x, weights)), x.shape, grade)


def _scaled(g, x, shape):
    """Perhaps behind a factor or a shift of this shape, which may move into the next layer's weights."""
    if not g.chance(0.35):
        return x
    return Value(g.node(g.pick("Mul", "Add", "Sub", "Div"), x, 3 + g.array(g.pick(shape, ())) / 4), x.shape)


def _padded(g, x):
    """(x, perhaps behind a Pad, the pixels that this adds along each axis)"""
    if not g.chance(0.5):
        return x, 0
    (before, after), spatial = g.pick((1, 1), (0, 1), (1, 0), (2, 0)), x.rank - 2
    pads = [0, 0, *[before] * spatial, 0, 0, *[after] * spatial]
    return g.shared(g.Pad(x, pads, g.pick(None, 0, 1), mode=g.pick("constant", "constant", "edge"))), before + after


@motif
def convolution(g, x):
    x = _feature_map(g, x)
    batch, channels, *image = x.shape
    groups, side, stride = g.pick(1, 1, channels, math.gcd(channels, 2)), g.pick(1, 2, 3, 3), g.pick(1, 1, 2)
    outputs, pad, spatial = groups * g.pick(1, 1, 4, 9), g.pick(0, side // 2), len(image)
    window = {"strides": [stride] * spatial, "pads": [pad] * 2 * spatial, "group": groups}
    bias, taps = g.pick(None, g.array(outputs, Grade.WHOLE, 3)), [side] * spatial
    if g.chance(0.2):
        weights, grade = _weights(g, x, (channels, outputs // groups, *taps), channels * side)
        y = g.ConvTranspose(x, weights, bias, **window)
        image = _sizes_after(g, image, lambda size: (size - 1) * stride + side - 2 * pad)
    else:
        x = _scaled(g, x, (channels, *[1] * spatial))
        weights, grade = _weights(g, x, (outputs, channels // groups, *taps), channels * side)
        padded, margin = _padded(g, x)
        y = g.Conv(padded, _maybe_fed(g, weights), bias, **window)
        image = _sizes_after(g, image, lambda size: (size + margin + 2 * pad - side) // stride + 1)
    if g.chance(0.25):
        y, grade = g.BatchNormalization(y, *g.array((3, outputs)), np.abs(g.array(outputs)) + 1), Grade.ROUGH
    y = Value(y, (batch, outputs, *image), grade)
    if y.shape == x.shape and g.chance(0.6):
        y = Value(g.either_way("Add", y, x), y.shape, min(grade, x.grade))
    return _finished(g, y)


@motif
def wide_convolution(g, x):
    """Large enough for Winograd's method, with whole numbers or with one no-data value."""
    outlier = g.pick(None, None, -9999, 1e6, 1e30, np.inf, np.nan)

    def spoilt(sizes):
        image = g.array(sizes)
        image.flat[g.random.randrange(image.size)] = outlier
        return image

    shape, outputs = (1, g.pick(16, 19, 32), g.size(least=8), g.size(least=13)), g.pick(8, 21)
    image = g.input(shape, Grade.EXACT, spoilt) if outlier else g.input(shape, Grade.WHOLE)
    weights, grade = _weights(g, image, (outputs, shape[1], 3, 3), 9 * shape[1])
    if outlier:  # With no weight near 0, the outputs that it does reach are all clipped.
        g.output(y := g.Clip(g.Conv(image, weights + np.sign(weights) / 50, pads=[1] * 4), -8, 8))
        return x or Value(y, None)
    if x:
        g.output(x.name)
    return _finished(g, Value(g.Conv(image, weights, pads=[1] * 4), (1, outputs, *shape[2:]), grade))


@motif
def bottleneck(g, x):
    x = g.fitting(x, (4,), fixed=[1])
    channels, wide = x.shape[1], x.shape[1] * 2 + 1
    y = g.shared(g.Clip(g.Conv(x, g.array((wide, channels, 1, 1)) / 4, g.array(wide)), 0, 6))
    y = g.node(g.pick("Relu", "HardSwish"), g.Conv(y, g.array((wide, 1, 3, 3)) / 3, group=wide, pads=[1] * 4))
    y = g.Conv(y, g.array((channels, wide, 1, 1)) / 4)
    return Value(g.Add(x, y) if g.chance(0.5) else y, x.shape)


@motif
def normalised_groups(g, x):
    """A convolution in groups that are wide enough for Winograd's method, and a normalisation of groups after it."""
    groups, depth = g.pick(1, 2, 3), g.pick(16, 19)
    image, channels = g.input((g.size(), groups * depth, g.size(least=12), g.size(least=13))), groups * g.pick(8, 12)
    y = g.Conv(image, g.array((channels, depth, 3, 3)) / 12, g.array(channels), group=groups, pads=[1] * 4)
    if g.chance(0.5):
        rows = g.Reshape(g.shared(y), np.int64([0, 4, -1]))
        normal = g.InstanceNormalization(rows, np.ones(4, np.float32), np.zeros(4, np.float32), epsilon=0.5)
        y = g.Reshape(g.shared(normal), g.Shape(y))
    else:
        y = g.InstanceNormalization(g.shared(y), *g.array((2, channels)), epsilon=0.5)
    if x:
        g.output(x.name)
    return _finished(g, Value(y, (image.shape[0], channels, *image.shape[2:])))


@motif
def pooling(g, x):
    x = _feature_map(g, x)
    op, side, stride, spatial = g.pick("MaxPool", "AveragePool"), g.pick(1, 2, 3, 3), g.pick(1, 2), x.rank - 2
    (padded, margin), pad = _padded(g, x), g.pick(0, side // 2)
    more = {"count_include_pad": g.pick(0, 1)} if op == "AveragePool" else {}
    y = g.node(op, padded, kernel_shape=[side] * spatial, strides=[stride] * spatial, pads=[pad] * 2 * spatial, **more)
    image = _sizes_after(g, x.shape[2:], lambda size: (size + margin + 2 * pad - side) // stride + 1)
    mean_grade = Grade.EXACT if x.grade == Grade.WHOLE else Grade.ROUGH
    return Value(y, (*x.shape[:2], *image), x.grade if op == "MaxPool" else mean_grade)


def _cached_attention(g, x):
    """Keys and values are appended to a cache, which is an output, and the mask is cut to its length."""
    g.openness = g.pick(g.openness, 1)
    batch, heads, past, length, depth = g.size(), g.pick(1, 2, 4), g.size(), g.size(), g.pick(1, 4, 9)

    def fed(count):
        return g.input((batch, heads, count, depth), Grade.EXACT)

    query = fed(length)
    key, value = (g.output(g.Concat(fed(past), fed(length), axis=2)) for _ in range(2))
    mask = g.Slice(g.array(40), [0], g.Shape(key, start=2, end=3))
    scores = g.Add(g.Mul(g.MatMul(query, g.Transpose(key, perm=[0, 1, 3, 2])), depth**-0.5), mask)
    y = g.output(g.MatMul(g.Softmax(scores), value))
    return x or Value(y, query.shape)


@motif
def attention(g, x):
    if g.seed % 3 == 0:
        return _cached_attention(g, x)
    heads, depth, width = g.pick(1, 2, 3, 4), g.pick(1, 4, 9), g.pick(3, 8)
    g.openness = g.pick(g.openness, 1)
    batch, length = g.size(), g.size()
    if x:
        g.output(x.name)
    x, mask = g.input((batch, length, width), Grade.EXACT), g.input((batch, length), Grade.EXACT)
    sizes = g.Concat(g.Shape(g.pick(x, mask, mask), end=2), [g.pick(heads, -1, -1), depth], axis=0)

    def projected(order):
        y = g.shared(g.MatMul(x, g.array((width, heads * depth)) / 3))
        return g.Transpose(g.Reshape(g.Add(y, g.array(heads * depth)) if g.chance(0.5) else y, sizes), perm=order)

    query, key, value = projected([0, 2, 1, 3]), projected([0, 2, 3, 1]), projected([0, 2, 1, 3])
    if g.chance(0.5):
        scores = g.Div(g.MatMul(query, key), math.sqrt(depth))
    else:
        scores = g.MatMul(g.Mul(query, depth**-0.25), g.Mul(key, depth**-0.25))
    by_key = g.Unsqueeze(mask, [1, 2])
    scores = g.pick(lambda: scores, lambda: g.Add(scores, by_key), lambda: g.Where(g.Less(by_key, 0), -1e9, scores))()
    weights = g.shared(g.Softmax(scores, axis=g.pick(-1, -1, 3, 2)))
    if g.chance(0.3):
        weights = g.Where(g.IsNaN(weights), 0, weights)
    joined = g.Reshape(g.Transpose(g.MatMul(weights, value), perm=[0, 2, 1, 3]), [0, 0, -1])
    return Value(g.MatMul(joined, g.array((heads * depth, width)) / 3), x.shape)


@motif
def quantised(g, x):
    """The peer computes between the conversions in float, so a fused layer may be one step away."""
    channels, outputs, step = g.pick(3, 16), g.pick(4, 9), 0.11
    codes = np.int8(g.numbers.integers(-60, 60, (channels, outputs)))
    image = g.input((g.size(), channels, g.size(), channels), Grade.EXACT)
    if g.chance(0.3):
        stored, scale, zero = g.DynamicQuantizeLinear(image, outputs=3)
        if g.chance(0.5):
            sums, bias = g.MatMulInteger(stored, codes, zero), g.array(outputs)
        else:
            sums = g.ConvInteger(stored, np.uint8(codes.T[..., None, None] + 60), zero, np.uint8(60))
            bias = g.array((outputs, 1, 1))
        y = g.output(g.Add(g.Mul(g.Cast(sums, to=TensorProto.FLOAT), g.Mul(scale, 0.01)), bias))
        return x or Value(y, None)

    def rounded(name, scale):
        zero = g.pick(np.uint8(120), np.int8(-3))
        return g.DequantizeLinear(g.QuantizeLinear(name, scale, zero), scale, zero)

    y = g.pick(
        lambda y: g.MatMul(y, g.DequantizeLinear(codes, 0.01)),
        lambda y: g.Conv(y, g.DequantizeLinear(codes.T[..., None, None], np.abs(g.array(outputs)) / 50 + 1e-3, axis=0)),
        lambda y: g.node(g.pick("Add", "Mul"), y, rounded(g.input(image.shape, Grade.EXACT), 0.05)),
        lambda y: g.Transpose(y, perm=[0, 2, 1, 3]),
    )(rounded(image, 0.03))
    y = g.output(rounded(g.Relu(y) if g.chance(0.5) else y, step), slack=step * 1.01)
    return x or Value(y, None)
