"""Random networks with branches, shared tensors, views, odd sizes, open dimensions and quantisation.

Each tensor is computed as it is added, so that the next layer can be made to fit. Floats are kept small and layers
smooth, so that rounding stays rounding. Quantised networks have scales that are powers of two, so they are exact.
"""

import math

import numpy as np
from support.graphs import op

from armnn_py import ArmnnError, Network, Quantization, Runtime, TensorInfo, optimize
from armnn_py.graph import Symbol, constant
from armnn_py.graph.inference import as_attribute
from armnn_py.graph.network import evaluate
from armnn_py.ops.quantization import converted, dequantized, quantized

SIZES = (1, 2, 3, 4, 5, 6, 7, 9, 12)
CHANNELS = (1, 2, 3, 4, 8, 9, 16, 17, 33, 48)
LARGEST = 40_000  # Elements of a tensor that later layers may read.


class Unfit(Exception):
    """The chosen layer does not suit the chosen tensor."""


def require(condition):
    if not condition:
        raise Unfit


class RandomGraph:
    """`random` is a random.Random. `samples` holds one list of inputs, or two with different open sizes."""

    def __init__(self, random, is_open=False):
        self.random, self.pick = random, random.choice
        self.numbers = np.random.default_rng(random.randrange(1000))
        self.network, self.values, self.pool = Network(), {}, []
        self.is_quantized = random.randrange(6) == 5
        self.stored = self.pick([np.int8, np.uint8]) if self.is_quantized else None
        self.is_open, self.symbols = random.randrange(3) == 2 or is_open, {}
        with self.network.building():
            self.add_input([self.pick(SIZES) for _ in range(self.pick([3, 3, 2, 1, 0, 4]))] + [self.pick(CHANNELS)])
            for _ in range(random.randint(1, 14)):
                self.grow(self.pick(MOVERS + (INTEGER if self.is_quantized else FLOAT)))
            read = {tensor for layer in self.network.layers for tensor in layer.operands}
            for index, tensor in enumerate([t for t in self.pool if t not in read or random.randrange(8) == 7]):
                self.network.add_output(f"y{index}", dequantized(tensor) if self.chance() else tensor)
        self.samples = [[self.values[tensor] for tensor in self.network.inputs.values()]]
        if self.symbols:
            self.add_sample(self.symbols.values())

    def chance(self):
        return self.pick([False, True])

    def noise(self, *shape):
        return np.asarray(self.numbers.standard_normal(shape), np.float32)

    def storage(self):
        zero = self.pick([0, -7, 20]) + (128 if self.stored is np.uint8 else 0)
        return TensorInfo(None, self.stored, Quantization((self.pick([1 / 16, 1 / 32, 1 / 8]),), (zero,)))

    def add_input(self, shape):
        def dimension(size):
            return self.symbols.setdefault(size, Symbol(str(size))) if self.is_open and self.chance() else size

        tensor = self.network.add_input(
            f"x{len(self.network.inputs)}", TensorInfo([*map(dimension, shape[:-1]), *shape[-1:]])
        )
        self.values[tensor] = self.noise(*shape)
        self.pool.append(converted(tensor, self.storage()) if self.is_quantized else tensor)
        return self.pool[-1]

    def add_sample(self, changed):
        """One in which these symbols have other sizes than in the first."""
        sizes = {symbol: size for size, symbol in self.symbols.items()} | {s: self.pick(SIZES) for s in changed}
        sample = [self.noise(*[sizes.get(dim, dim) for dim in x.shape]) for x in self.network.inputs.values()]
        try:
            with Runtime() as runtime:
                network_id = runtime.load_network(optimize(self.network, ["CpuRef"], passes=False))
                results = runtime.enqueue_workload(network_id, dict(zip(self.network.inputs, sample, strict=True)))
            if all(np.abs(y).max(initial=0) < 300 for y in results.values()):
                self.samples.append(sample)
        except ArmnnError:
            pass  # Some layer was made for the first sample's sizes.

    def value(self, tensor):
        if tensor.value is None and tensor not in self.values:
            layer = self.network.producers[tensor]
            given = {name: as_attribute(self.value(t)) for name, t in layer.parameters.items()}
            results = evaluate(layer, [t and self.value(t) for t in layer.inputs], {**layer.attributes, **given})
            self.values.update(zip(layer.outputs, results, strict=True))
        return self.values.get(tensor, tensor.value)

    def shape(self, tensor):
        return self.value(tensor).shape

    def grow(self, step):
        x = self.pool[-1] if self.random.randrange(3) < 2 else self.pick(self.pool)
        count = len(self.network.layers), len(self.network.inputs)
        try:
            results = step(self, x, self.shape(x))
        except Unfit:
            assert count == (len(self.network.layers), len(self.network.inputs))
            return
        for y in results if isinstance(results, tuple) else [results]:
            if y.dtype == np.float32 and (largest := np.abs(self.value(y)).max(initial=0)) > 8:
                y = y * float(4 / largest)
            if 0 < self.value(y).size <= LARGEST and y.info.shape is not None and y.rank <= 6:
                self.pool.append(y)

    def partner(self, shape):
        """A tensor of this shape: an earlier one if possible, or else a new input."""
        earlier = [tensor for tensor in self.pool if self.shape(tensor) == tuple(shape)]
        return self.pick(earlier) if earlier and self.random.randrange(4) < 3 else self.add_input(list(shape))

    def axis(self, shape):
        require(shape)
        return self.random.randrange(len(shape)) - self.pick([0, len(shape)])

    def layer(self, name, *inputs, **attributes):
        if self.is_quantized:
            return quantized(name, inputs, attributes, self.storage())
        return getattr(op, name)(*inputs, **attributes)

    def weights(self, x, shape, axis):
        """Weights whose outputs lie along `axis`, and a bias or None."""
        count, spread = shape[axis], math.sqrt(math.prod(shape) / shape[axis])
        if not self.is_quantized:
            return self.noise(*shape) / np.float32(spread), self.pick([self.noise(count), None])
        scales = 2.0 ** -self.numbers.integers(6, 8, count) / 2 ** round(math.log2(spread))
        weights = self.numbers.integers(-127, 128, shape).astype(np.int8)
        bias_scales = Quantization(tuple(scales * x.info.quantization.scales[0]), (0,) * count, 0)
        return (
            constant(weights, quantization=Quantization(tuple(scales), (0,) * count, axis)),
            constant(self.numbers.integers(-999, 999, count), np.int32, quantization=bias_scales),
        )

    def windowed(self, x, shape, make):
        """A channels-last layer, either bare or wrapped in Transposes as a channels-first file would have it."""
        require(len(shape) in (3, 4))
        inner = tuple(range(2, len(shape)))
        if self.chance() or not isinstance(x.shape[1], int):
            require(isinstance(x.shape[-1], int))
            return make(x, shape)
        y = make(op.Transpose(x, perm=(0, *inner, 1)), (shape[0], *shape[2:], shape[1]))
        return op.Transpose(y, perm=(0, len(shape) - 1, *(axis - 1 for axis in inner)))

    def window(self, shape):
        """(kernel, attributes) that fit."""
        size = self.pick([3, 1, 2, 5])
        kernel = tuple(self.pick([size, size, size, 1]) for _ in shape[2:])
        attributes = {"strides": tuple([self.pick([1, 1, 2])] * len(kernel))}
        if self.random.randrange(4) == 3:
            return kernel, attributes | {"auto_pad": self.pick(["same_upper", "same_lower"])}
        pads = [k // 2 if k > n else self.pick([k // 2, 0]) for k, n in zip(kernel, shape[1:-1], strict=True)]
        return kernel, attributes | {"pads": tuple(pads * 2)}


def transpose(g, x, shape):
    return op.Transpose(x, perm=tuple(g.random.sample(range(len(shape)), len(shape))))


def reshape(g, x, shape):
    axis = g.axis(shape) % len(shape)
    if g.chance():
        factor = g.pick([n for n in (2, 3, 4, 1) if shape[axis] % n == 0])
        return op.Reshape(x, shape=(*[0] * axis, *g.pick([(factor, -1), (-1, factor)]), *shape[axis + 1 :]))
    sizes = op.Shape(x)
    parts = op.Slice(sizes, starts=(0,), ends=(axis,)), [-1], op.Slice(sizes, starts=(axis + 2,), ends=(9,))
    return op.Reshape(x, shape=op.Concat(*parts, axis=0))


def change_rank(g, x, shape):
    axis = g.axis(shape)
    if shape[axis] == 1:
        return op.Squeeze(x, axes=(axis,))
    return op.Unsqueeze(x, axes=(axis,)) if g.chance() else op.Flatten(x, axis=axis)


def shuffle(g, x, shape):
    axis = g.axis(shape) % len(shape)
    require(shape[axis] % 2 == 0)
    order = [*range(axis), axis + 1, axis, *range(axis + 2, len(shape) + 1)]
    return op.Reshape(
        op.Transpose(op.Reshape(x, shape=(*shape[:axis], 2, -1, *shape[axis + 1 :])), perm=order), shape=shape
    )


def concat(g, x, shape):
    axis = g.axis(shape)
    other = list(shape)
    other[axis] = g.pick([shape[axis], 1, 3])
    parts = [x, g.partner(other), *([g.partner(shape)] if g.chance() else [])]
    return g.layer("Concat", *g.random.sample(parts, len(parts)), axis=axis)


def split(g, x, shape):
    axis = g.axis(shape)
    require(shape[axis] > 1)
    cut = g.random.randrange(1, shape[axis])
    if g.chance():
        return op.Split.all(x, axis=axis, count=2, sizes=(cut, shape[axis] - cut))
    return tuple(op.Slice(x, starts=(a,), ends=(b,), axes=(axis,)) for a, b in [(cut, 2**40), (0, cut)])


def take(g, x, shape):
    axis = g.axis(shape)
    if g.chance():
        return op.Gather(x, g.numbers.integers(-shape[axis], shape[axis], g.pick([(), (2,), (1, 3)])), axis=axis)
    start, end, step = g.pick([(1, 99, 1), (0, -1, 1), (0, 99, 2), (-1, -99, -1), (0, 2**40, 1)])
    return op.Slice(x, starts=(start,), ends=(end,), axes=(axis,), steps=(step,))


def pad(g, x, shape):
    axes, zero = (g.axis(shape),), x.info.quantization.zero_points[0] if g.is_quantized else 0
    mode, value = g.pick([("constant", zero), ("constant", zero), ("constant", 1), ("edge", 0)])
    return op.Pad(x, pads=(g.pick([1, 0, 2]), g.pick([1, 0])), axes=axes, mode=mode, value=value)


def convolution(g, x, shape):
    def make(x, shape):
        groups = g.pick([1, 1, shape[-1], 2 - shape[-1] % 2])
        outputs = g.pick([shape[-1], groups * g.pick(CHANNELS if groups < 3 else (1, 2))])
        kernel, attributes = g.window(shape)
        name = "ConvTranspose" if not g.is_quantized and g.random.randrange(6) == 5 else "Conv"
        if name == "ConvTranspose":
            attributes.pop("pads", None)
        weights = g.weights(x, (outputs, *kernel, shape[-1] // groups), 0)
        return g.layer(name, x, *weights, groups=groups, **attributes)

    require(max(shape, default=0) < 100)
    return g.windowed(x, shape, make)


def pool(g, x, shape):
    def make(x, shape):
        kernel, attributes = g.window(shape)
        if g.is_quantized or g.chance():
            return op.MaxPool(x, kernel=kernel, **attributes)
        return op.AveragePool(x, kernel=kernel, count_pads=g.chance(), **attributes)

    return g.windowed(x, shape, make)


def dense(g, x, shape):
    require(shape and shape[-1] < 2000)
    return g.layer("MatMul", x, *g.weights(x, (shape[-1], g.pick([min(shape[-1], 64), *CHANNELS])), 1))


def binary(g, x, shape):
    other = g.pick([shape, shape, [g.pick([1, n]) for n in shape], shape[1:]])
    return g.layer(g.pick(["Add", "Mul", "Sub"]), *g.random.sample([x, g.partner(other)], 2))


def requantize(g, x, shape):
    return g.layer(g.pick(["Relu", "Quantize", "Neg"]), x)


def with_constant(g, x, shape):
    other = g.pick([(), shape[-1:], (*shape[1:2], *[1] * (len(shape) - 2)), [g.pick([1, n]) for n in shape], (1, 1)])
    value, name = g.noise(*other), g.pick(["Add", "Mul", "Sub", "Div", "Max", "Min"])
    if name == "Div":
        return x / np.asarray(value + np.sign(value))
    return getattr(op, name)(*g.random.sample([x, value], 2))


def activation(g, x, shape):
    return g.pick(
        [
            op.Relu, op.Sigmoid, op.Tanh, op.Neg, op.Abs, op.Identity, op.LeakyRelu, op.Gelu,
            lambda x: op.Clip(x, low=-0.5, high=g.pick([None, 1.0])),
            lambda x: x * op.Sigmoid(x),
            lambda x: x * op.Clip(x + 3, low=0, high=6) / g.pick([6, 5]),
            lambda x: op.Clip(x + 3, low=0, high=6) / g.pick([6, 5]),
            lambda x: x * 0.5 * (op.Erf(x / g.pick([2**0.5, 2])) + 1),
            lambda x: op.Where(x > 0, x, x * 0.5),
        ]
    )(x)  # fmt: skip


def reduction(g, x, shape):
    axes = tuple({g.axis(shape) % len(shape), g.axis(shape) % len(shape)})
    return g.pick([op.ReduceMean, op.ReduceMax, op.ReduceSum])(x, axes=axes, keepdims=g.chance())


def normalization(g, x, shape):
    axis = g.pick([-1, g.axis(shape)])
    if g.chance():
        return g.pick([op.Softmax, op.LogSoftmax])(x, axis=axis)
    if g.chance():
        return op.LayerNorm(x, g.pick([None, g.noise(*shape[axis:])]), axis=axis, epsilon=0.1)
    deviation = x - op.ReduceMean(x, axes=(axis,)) if g.chance() else x
    return deviation / op.Sqrt(op.ReduceMean(deviation**2, axes=(axis,)) + 0.1)


def resize(g, x, shape):
    def make(x, shape):
        scales = (1, *[g.pick([2, 1, 1.5])] * (len(shape) - 2), 1)
        return op.Resize(x, scales=scales, mode=g.pick(["nearest", "linear"]))

    return g.windowed(x, shape, make)


def attention(g, x, shape):
    require(len(shape) in (3, 4) and shape[-2] < 100 and shape[-1] < 100)
    heads = g.pick([0, 1, 2, 3]) if len(shape) == 3 else 0

    def operand():
        if not heads:
            return g.partner(shape)
        projected = op.MatMul(x, *g.weights(x, (shape[-1], heads * 5), 1))
        return op.Transpose(op.Reshape(projected, shape=(0, 0, heads, 5)), perm=(0, 2, 1, 3))

    swap = (0, 2, 1) if len(shape) == 3 and not heads else (0, 1, 3, 2)
    keys = operand()
    scores = operand() * 0.3 @ op.Transpose(keys, perm=swap) / math.sqrt(shape[-1])
    if g.chance():
        scores = scores + g.partner([g.pick([1, n]) for n in g.shape(scores)][g.pick([0, 1, 2]) :])
    if g.chance():
        scores = op.Where(np.tri(shape[-2], dtype=bool), scores, g.pick([-np.inf, -2.0]))
    weights = op.Softmax(scores)
    return (op.Where(op.IsNaN(weights), 0, weights) if g.chance() else weights) @ operand()


MOVERS = [convolution, convolution, convolution, transpose, transpose, reshape, change_rank, shuffle, concat, split]
MOVERS += [take, pad, pool, dense, binary, binary]
INTEGER = [requantize]
FLOAT = [with_constant] * 3 + [activation] * 3 + [reduction, normalization, resize, attention]
