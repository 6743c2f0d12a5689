"""The one table of layer cases, and the check that holds a backend to the operators' NumPy definitions.

Sizes are odd on purpose, so that every tile and vector has a remainder.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from support.graphs import arrays_for, assert_same, filters, matrix, network_of, noise, op

import armnn_py
from armnn_py import TensorInfo
from armnn_py.graph import Symbol
from armnn_py.ops.blocks import in_blocks


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    op: str
    """The operator under test, which must survive optimisation."""
    build: Callable
    inputs: tuple
    fuses: bool = False
    """A backend that fuses leaves no elementwise layer beside `op`."""


CASES: list[Case] = []

_NO_VOLUMES = "only 1-D and 2-D convolutions are implemented"
REFUSALS = {
    "CpuRef": {},
    "CpuAcc": {"LayerNorm-broadcast-scale": "a scale or bias that is broadcast"},
    "GpuAcc": {
        "Conv-3d": _NO_VOLUMES,
        "Conv-3d-wide": _NO_VOLUMES,
        "Conv-3d-one-channel": _NO_VOLUMES,
        "Conv-3d-flat-kernel": _NO_VOLUMES,
        "Conv-3d-one-plane": _NO_VOLUMES,
        "Conv-3d-grouped": _NO_VOLUMES,
        "ConvTranspose-3d": _NO_VOLUMES,
        "ConvTranspose-3d-overlapping": _NO_VOLUMES,
        "MaxPool-3d": "3-D pooling",
        "MaxPool-3d-ceil": "3-D pooling",
        "AveragePool-3d": "3-D pooling",
        "AveragePool-3d-ceil": "3-D pooling",
    },
}
"""The cases that each backend must refuse, with words of its reason. It must run every other case alone."""


def case(name, operator, build, *inputs, **traits):
    CASES.append(Case(f"{operator}-{name}", operator, build, inputs, **traits))


def layer(name, operator, *inputs, constants=(), **attributes):
    case(name, operator, lambda *x: getattr(op, operator).all(*x, *constants, **attributes), *inputs)


def conv(name, shape, outputs, kernel, operator="Conv", bias=True, **attributes):
    weights = filters(outputs, *kernel, shape[-1] // attributes.get("groups", 1))
    layer(name, operator, shape, constants=(weights, noise(outputs) if bias else None), **attributes)


def spoiled(*shape):
    """Noise with one NaN and both infinities."""
    x = noise(*shape)
    x.flat[[1, x.size // 2, -1]] = np.nan, np.inf, -np.inf
    return x


def with_nan(*shape):
    x = noise(*shape)
    x.flat[x.size // 2] = np.nan
    return x


ONE = (1, 1, 1, 1)

conv("pointwise", (2, 5, 7, 19), 37, (1, 1))
conv("pointwise-deep", (1, 3, 5, 1100), 70, (1, 1))
conv("pointwise-many-rows", (1, 37, 41, 8), 24, (1, 1), bias=False)
conv("pointwise-one-pixel", (1, 1, 1, 45), 131, (1, 1))
conv("pointwise-one-channel", (1, 4, 9, 1), 1, (1, 1))
conv("pointwise-strided", (2, 7, 8, 17), 18, (1, 1), strides=(2, 3))
conv("pointwise-padded", (1, 3, 4, 5), 7, (1, 1), pads=(1, 2, 0, 1))
conv("3x3", (2, 9, 11, 7), 17, (3, 3), pads=ONE)
conv("3x3-wide", (1, 15, 17, 67), 71, (3, 3), pads=ONE)
conv("3x3-wide-batch", (3, 7, 7, 64), 96, (3, 3), pads=ONE, bias=False)
conv("3x3-large-map", (1, 45, 38, 32), 33, (3, 3), pads=(0, 1, 2, 0))
conv("3x3-unpadded", (1, 11, 6, 40), 48, (3, 3))
conv("3x3-one-pixel", (1, 1, 1, 48), 32, (3, 3), pads=ONE)
conv("3x3-strided", (1, 12, 13, 33), 20, (3, 3), strides=(2, 2), pads=ONE)
conv("3x3-dilated", (1, 11, 12, 33), 34, (3, 3), dilations=(2, 3), pads=(2, 3, 2, 3))
conv("first-layer", (2, 19, 23, 3), 16, (3, 3), strides=(2, 2), pads=ONE)
conv("7x7-first-layer", (1, 21, 20, 3), 35, (7, 7), strides=(2, 2), pads=(3, 3, 3, 3))
conv("patches", (1, 13, 17, 3), 40, (4, 4), strides=(4, 4))
conv("1x5", (1, 4, 9, 6), 9, (1, 5), pads=(0, 2, 0, 2))
conv("padding-beyond-kernel", (1, 2, 3, 4), 5, (2, 2), pads=(3, 4, 3, 2))
conv("same-upper", (1, 8, 9, 5), 6, (2, 4), strides=(2, 2), auto_pad="same_upper")
conv("same-lower", (1, 8, 9, 5), 6, (3, 4), strides=(2, 1), auto_pad="same_lower")
conv("grouped", (2, 6, 7, 18), 21, (3, 3), groups=3, pads=ONE)
conv("grouped-wide", (2, 13, 11, 57), 63, (3, 3), groups=3, pads=ONE)
conv("grouped-pointwise", (1, 5, 5, 40), 72, (1, 1), groups=4)
conv("depthwise", (2, 9, 13, 35), 35, (3, 3), groups=35, pads=ONE)
conv("depthwise-narrow", (1, 7, 2, 3), 3, (3, 3), groups=3, pads=ONE, bias=False)
conv("depthwise-strided", (1, 14, 21, 24), 24, (3, 3), groups=24, strides=(2, 2), pads=(0, 0, 1, 1))
conv("depthwise-5x5", (1, 8, 19, 17), 17, (5, 5), groups=17, strides=(2, 1), pads=(2, 2, 2, 2))
conv("depthwise-7x7", (1, 5, 16, 33), 33, (7, 7), groups=33, pads=(3, 3, 3, 3))
conv("depthwise-dilated", (1, 9, 15, 9), 9, (3, 3), groups=9, dilations=(2, 2), pads=(2, 2, 2, 2))
conv("depthwise-multiplier", (1, 6, 7, 5), 15, (3, 3), groups=5, pads=ONE)
conv("1d", (2, 29, 13), 18, (5,), pads=(2, 1), strides=(2,))
conv("1d-dilated", (1, 50, 32), 32, (3,), pads=(5, 5), dilations=(5,))
conv("1d-depthwise", (1, 23, 19), 19, (3,), groups=19, pads=(3, 3), dilations=(3,))
conv("3d", (1, 4, 5, 6, 3), 4, (2, 3, 2), pads=(1, 0, 1, 0, 1, 1))
conv("3d-wide", (2, 5, 4, 9, 33), 70, (3, 3, 3), strides=(2, 1, 1), pads=(1,) * 6)
conv("3d-one-channel", (2, 3, 7, 2, 1), 9, (2, 3, 3), dilations=(2, 1, 1), pads=(4, 1, 1, 1, 1, 1))
conv("3d-flat-kernel", (2, 3, 5, 5, 6), 5, (1, 3, 3))
conv("3d-one-plane", (3, 1, 4, 4, 6), 5, (1, 2, 2))
conv("3d-grouped", (1, 3, 4, 5, 6), 6, (3, 1, 2), groups=6, pads=(1, 0, 0, 1, 0, 1))
conv("3d", (2, 3, 4, 2, 5), 7, (2, 2, 2), "ConvTranspose", strides=(2, 2, 2))
conv(
    "3d-overlapping",
    (2, 3, 2, 4, 6),
    4,
    (3, 2, 3),
    "ConvTranspose",
    groups=2,
    strides=(2, 3, 1),
    dilations=(2, 1, 1),
    pads=(1, 0, 1, 2, 0, 0),
    output_padding=(1, 1, 0),
)
conv("empty-batch", (0, 5, 5, 3), 4, (3, 3))
layer("nan", "Conv", with_nan(1, 5, 6, 9), constants=[filters(10, 1, 1, 9)])
layer("weights-as-input", "Conv", (1, 5, 6, 3), filters(4, 3, 3, 3), (4,))
conv("2x2", (2, 5, 6, 11), 13, (2, 2), "ConvTranspose", strides=(2, 2))
conv("to-one-channel", (1, 9, 7, 24), 1, (2, 2), "ConvTranspose", strides=(2, 2))
conv("overlapping", (1, 5, 4, 9), 18, (3, 3), "ConvTranspose", strides=(2, 2), pads=ONE, output_padding=(1, 1))
conv("gaps", (1, 3, 4, 5), 6, (2, 1), "ConvTranspose", strides=(3, 2), bias=False)
conv("grouped-dilated", (1, 4, 5, 6), 4, (3, 2), "ConvTranspose", groups=2, dilations=(2, 1))
conv("depthwise", (1, 4, 5, 9), 9, (4, 4), "ConvTranspose", groups=9, strides=(2, 2), pads=ONE)
conv("same", (1, 4, 3, 5), 3, (3, 3), "ConvTranspose", strides=(2, 2), auto_pad="same_upper")
conv("output-shape", (1, 3, 3, 2), 3, (3, 3), "ConvTranspose", strides=(3, 2), output_shape=(10, 8))
conv("1d", (1, 9, 20), 10, (16,), "ConvTranspose", strides=(8,), pads=(4, 4))

for rows, depth, columns in [(1, 1, 1), (1, 301, 133), (2, 64, 48), (7, 33, 17), (13, 1300, 65), (203, 19, 530)]:
    size = f"{rows}x{depth}x{columns}"
    layer(size, "MatMul", (rows, depth), constants=(matrix(depth, columns), noise(columns)))
    layer(f"{size}-both-inputs", "MatMul", (rows, depth), matrix(depth, columns))


def blocks(shape, columns, bits, block, finish=lambda y: y, *others, **traits):
    count, numbers = -(-shape[-1] // block), np.random.default_rng(columns)
    codes = numbers.integers(0, 256, (columns, count, block * bits // 8), np.uint8)
    weights = in_blocks(codes, noise(columns, count) / 2**bits, numbers.integers(0, 2**bits, (columns, count)))

    def build(x, *more):
        return finish(op.BlockMatMul(x, weights, noise(columns), depth=shape[-1], bits=bits, block=block), *more)

    case(f"{'x'.join(map(str, shape))}x{columns}-{bits}-bits", "BlockMatMul", build, shape, *others, **traits)


blocks((1, 96), 1031, 4, 32)
blocks((2, 1, 48), 37, 8, 4, lambda y, r: op.Relu(y + r), (2, 1, 37), fuses=True)
blocks((3, 16), 5, 8, 16)
blocks((2, 33, 640), 83, 4, 128, lambda y, r: op.Gelu(y) * r, (2, 33, 83), fuses=True)
blocks((3, 40), 9, 2, 16)
layer("strided-weights", "MatMul", (2, 5, 21), constants=[filters(19, 21).T])
layer("batched", "MatMul", (2, 3, 7, 9), (2, 3, 9, 18))
layer("broadcast-batches", "MatMul", (2, 1, 5, 6), (3, 6, 7))
layer("batched-weights", "MatMul", (3, 5, 6), constants=[noise(3, 6, 17)])
case("constant-first", "MatMul", lambda x: op.MatMul(noise(5, 7), x), (2, 7, 9))
layer("vector-first", "MatMul", (9,), (2, 9, 5))
layer("vector-second", "MatMul", (2, 5, 9), (9,))
layer("two-vectors", "MatMul", (9,), (9,))
layer("no-depth", "MatMul", (3, 0), constants=(noise(0, 5), noise(5)))
layer("no-rows", "MatMul", (0, 4), constants=[matrix(4, 5)])

HEADS = {
    "pointwise": ("Conv", (2, 5, 7, 9), lambda x: op.Conv(x, filters(19, 1, 1, 9), noise(19)), (2, 5, 7, 19)),
    "3x3": ("Conv", (1, 13, 14, 48), lambda x: op.Conv(x, filters(51, 3, 3, 48), pads=ONE), (1, 13, 14, 51)),
    "depthwise": ("Conv", (1, 6, 9, 19), lambda x: op.Conv(x, filters(19, 3, 3, 1), groups=19), (1, 4, 7, 19)),
    "grouped-3x3": (
        "Conv",
        (1, 13, 14, 40),
        lambda x: op.Conv(x, filters(38, 3, 3, 20), noise(38), groups=2, pads=ONE),
        (1, 13, 14, 38),
    ),
    "grouped": ("Conv", (1, 4, 5, 6), lambda x: op.Conv(x, filters(10, 1, 1, 3), groups=2), (1, 4, 5, 10)),
    "2x2": (
        "ConvTranspose",
        (1, 3, 4, 5),
        lambda x: op.ConvTranspose(x, filters(9, 2, 2, 5), strides=(2, 2)),
        (1, 6, 8, 9),
    ),
    "rows": ("MatMul", (2, 7, 600), lambda x: op.MatMul(x, matrix(600, 35), noise(35)), (2, 7, 35)),
    "one-row": ("MatMul", (1, 20), lambda x: op.MatMul(x, matrix(20, 75)), (1, 75)),
}
EPILOGUES = {
    "relu": lambda y, _: op.Relu(y),
    "residual-clip": lambda y, r: op.Clip(y + r, low=-0.5, high=1.0),
    "gelu": lambda y, _: op.Gelu(y),
    "hard-swish-shifted": lambda y, _: op.HardSwish(y) * 0.7 + 0.1,
    "vector-and-residual": lambda y, r: (r - op.PRelu(y, noise(y.shape[-1]))) * op.Tanh(y),
}
for head_name, (operator, shape, head, result) in HEADS.items():
    for name, epilogue in EPILOGUES.items():
        case(f"{head_name}-{name}", operator, lambda x, r, f=head, g=epilogue: g(f(x), r), shape, result, fuses=True)
case("nan-relu", "MatMul", lambda x: op.Relu(x @ matrix(5, 19)), with_nan(7, 5), fuses=True)
case("residual-is-input", "Conv", lambda x: op.Conv(-x, filters(9, 3, 3, 9), pads=ONE) + -x, (1, 6, 7, 9))
case("chain", "Sigmoid", lambda a, b: op.Sigmoid(a) * b - a / 3, (3, 700), (3, 700))
case("chain-broadcast", "Mul", lambda a, b, c: op.Relu(a * b + a - c), (2, 5, 3, 19), (2, 1, 1, 19), (5, 3, 1))
case("chain-six-inputs", "Max", lambda *x: op.Max(x[0] * x[1] + x[2], x[3] * x[4] - x[5]), *[(3, 21)] * 6)

for operator in ("MaxPool", "AveragePool"):
    layer("3x3", operator, (2, 9, 10, 19), kernel=(3, 3), strides=(2, 2), pads=ONE)
    layer("overhanging", operator, (2, 7, 6, 19), kernel=(1280, 1280), strides=(1280, 1280), ceil_mode=True)
    layer("2x2", operator, (1, 7, 9, 3), kernel=(2, 2), strides=(2, 2))
    layer("ceil", operator, (1, 6, 8, 9), kernel=(3, 2), strides=(2, 3), pads=(0, 1, 1, 1), ceil_mode=True)
    layer("dilated", operator, (1, 8, 8, 33), kernel=(2, 3), dilations=(3, 2), pads=(1, 0, 0, 2))
    layer("same", operator, (1, 5, 6, 8), kernel=(2, 3), strides=(1, 2), auto_pad="same_lower")
    layer("1d", operator, (2, 17, 5), kernel=(4,), strides=(3,), pads=(1, 2))
    layer("3d", operator, (1, 4, 5, 4, 3), kernel=(2, 2, 3), pads=(1, 0, 1, 0, 0, 1))
    layer("3d-ceil", operator, (2, 6, 5, 4, 17), kernel=(3, 2, 2), strides=(2, 2, 1), ceil_mode=True)
    layer("nan", operator, spoiled(1, 4, 6, 9), kernel=(2, 2))
layer(
    "counting-pads",
    "AveragePool",
    (1, 6, 6, 9),
    kernel=(3, 3),
    strides=(2, 2),
    pads=ONE,
    ceil_mode=True,
    count_pads=True,
)

WIDE = np.concatenate(
    [noise(58) * 3, [0, 1e-6, -1e-6, 0.5, 2.5, 20, -20, 87, -87, 100, -100, 1e4, -1e4]], dtype=np.float32
)
UNARY = "Neg Abs Sqrt Reciprocal Exp Log Erf Floor Ceil Round"
ACTIVATIONS = "Relu LeakyRelu Sigmoid Tanh Softplus HardSigmoid HardSwish Swish Gelu"
for operator in UNARY.split() + ACTIVATIONS.split():
    layer("wide-range", operator, WIDE)
    layer("nan", operator, with_nan(3, 19))
for operator in ("Exp", "Erf", "Relu", "Sigmoid", "Tanh", "Log", "Softplus"):
    layer("infinite", operator, spoiled(2, 11))
layer("turns", "Sin", noise(5, 21) * 30)
layer("turns", "Cos", noise(5, 21) * 30)
layer("tanh", "Gelu", WIDE, approximate=True)
layer("steep", "Swish", WIDE, alpha=1.702)
layer("both-bounds", "Clip", spoiled(3, 19), low=-0.5, high=0.7)
layer("upper-bound", "Clip", (3, 19), high=0.1)
layer("large", "Relu", (3, 211, 101))
layer("scalar", "Relu", ())
layer("empty", "Relu", (3, 0, 2))
for operator in ("Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu"):
    layer("same-shape", operator, spoiled(3, 5, 19), (3, 5, 19))
    layer("vector", operator, (3, 5, 19), constants=[noise(19)])
for name, a, b in [
    ("channels", (2, 5, 3, 17), (2, 1, 1, 17)),
    ("rows", (2, 5, 17), (2, 5, 1)),
    ("first-is-small", (5, 1), (2, 5, 17)),
    ("both-stretch", (3, 1, 9, 1), (4, 1, 5)),
    ("scalar", (), (4, 9)),
    ("rank-6", (2, 1, 3, 1, 2, 3), (1, 2, 1, 3, 1, 3)),
    ("empty", (0, 1), (1, 5)),
]:
    layer(name, "Sub", a, b)
layer("positive-base", "Pow", np.abs(noise(3, 19)), (3, 19))
for exponent in (2, 3, 0.5, -1):
    case(str(exponent), "Pow", lambda x, exponent=exponent: x**exponent, (3, 19))
for operator in ("Equal", "Less", "GreaterOrEqual"):
    layer("nan", operator, spoiled(3, 19).round(), noise(19).round())
layer("selects", "Where", noise(3, 1, 9) > 0, spoiled(3, 4, 9), (9,))
layer("from-int64", "Cast", np.arange(-9, 12).reshape(3, 7), to=np.dtype(np.float32))
layer("from-bool", "Cast", noise(3, 7) > 0, to=np.dtype(np.float32))
layer("to-int32", "Cast", noise(3, 7) * 9, to=np.dtype(np.int32))

for operator in ("Softmax", "LogSoftmax"):
    layer("rows", operator, (3, 5, 37))
    layer("two-classes", operator, (41, 2))
    layer("long", operator, noise(2, 3001) * 30)
    layer("inner-axis", operator, (2, 7, 19), axis=1)
    layer("masked", operator, np.where(noise(4, 21) > 0, noise(4, 21, seed=2), -np.inf))
    layer("nan", operator, with_nan(3, 21))
layer("affine", "LayerNorm", (2, 5, 45), constants=(noise(45), noise(45, seed=2)))
layer("plain", "LayerNorm", (7, 3))
layer("bias-alone", "LayerNorm", (7, 19), constants=(None, noise(19)))
layer("far-from-zero", "LayerNorm", noise(3, 771) + 30)
layer("rms", "LayerNorm", (5, 33), constants=[noise(33)], centered=False, epsilon=0.1)
layer("two-axes", "LayerNorm", (3, 5, 9), constants=(noise(5, 9), noise(5, 9, seed=2)), axis=1)
layer("broadcast-scale", "LayerNorm", (3, 5, 9), (9,), (5, 1), axis=1)
layer("instance", "GroupNorm", (2, 9, 15, 75), groups=75)
layer("groups", "GroupNorm", noise(3, 200, 12) + 30, groups=4, epsilon=0.1)
layer("one-group", "GroupNorm", (1, 2, 3, 4, 160), groups=1)
layer("one-pixel", "GroupNorm", (5, 18), groups=2)
layer("nan", "GroupNorm", with_nan(3, 70, 21), groups=7)

for operator in ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"):
    layer("last", operator, (3, 5, 37), axes=(-1,), keepdims=False)
    layer("pixels", operator, (2, 9, 7, 35), axes=(1, 2))
    layer("all", operator, (4, 5, 7))
    layer("scattered-axes", operator, (3, 4, 5, 6), axes=(0, 2), keepdims=False)
    layer("nan", operator, with_nan(3, 21), axes=(1,))
layer("many-pixels", "ReduceMean", noise(1, 190, 170, 3) + 5, axes=(1, 2))
layer("empty-axis", "ReduceSum", (3, 0, 5), axes=(1,))
layer("last", "ReduceProd", (3, 7), axes=(1,))
layer("ties", "ArgMax", noise(5, 19).round(), axis=1)
layer("last-tie", "ArgMin", noise(19, 5).round(), axis=0, last=True, keepdims=False)

layer("nearest", "Resize", (2, 3, 5, 19), scales=(1, 2, 2, 1), coordinates="asymmetric", rounding="floor")
layer("nearest-ties", "Resize", (1, 6, 4, 3), sizes=(3, 10), axes=(1, 2))
layer("nearest-last-axes", "Resize", (1, 3, 4, 5), scales=(1, 1, 2, 3))
layer("linear", "Resize", (2, 4, 5, 9), sizes=(2, 7, 11, 9), mode="linear")
layer("linear-corners", "Resize", (1, 7, 6, 17), sizes=(4, 9), axes=(1, 2), mode="linear", coordinates="align_corners")
layer("linear-1d", "Resize", (2, 7, 5), scales=(1, 1.5, 1), mode="linear")
layer("cubic", "Resize", (1, 5, 6, 3), scales=(1, 2, 1.5, 1), mode="cubic")
layer("antialias", "Resize", (1, 12, 9, 3), sizes=(1, 4, 4, 3), mode="linear", antialias=True)

INTEGERS = np.arange(3 * 5 * 7).reshape(3, 5, 7) + 2**40
layer("to-channels-last", "Transpose", (2, 3, 9, 21), perm=(0, 2, 3, 1))
layer("to-channels-first", "Transpose", (2, 9, 5, 35), perm=(0, 3, 1, 2))
layer("matrix", "Transpose", (131, 67))
layer("heads", "Transpose", (2, 7, 3, 10), perm=(0, 2, 1, 3))
layer("rank-6", "Transpose", (2, 3, 2, 3, 4, 5), perm=(0, 3, 4, 1, 5, 2))
layer("int64", "Transpose", INTEGERS, perm=(2, 0, 1))
layer("bytes", "Transpose", INTEGERS.astype(np.uint8), perm=(1, 2, 0))
for axis in (0, 1, 2):
    shapes = [(*(2, 4, 6)[:axis], size, *(2, 4, 6)[axis + 1 :]) for size in (3, 0, 1, 9)]
    layer(f"axis-{axis}", "Concat", *shapes, axis=axis)
    layer(f"axis-{axis}", "Split", (7, 7, 7), axis=axis, count=3, sizes=(2, 1, 4))
case("twice", "Concat", lambda x: op.Concat(-x, noise(3, 2), -x, x, axis=1), (3, 5))
layer("channels", "Slice", (2, 5, 19), starts=(3,), ends=(14,), axes=(2,))
layer("steps", "Slice", (5, 8, 9), starts=(1, -1, 0), ends=(5, -99, 9), steps=(2, -3, 2))
layer("empty", "Slice", (5, 8), starts=(4,), ends=(2,), axes=(1,))
layer("constant", "Pad", (2, 4, 5, 3), pads=(0, 1, 2, 0, 0, 3, 0, 6), value=1.5)
layer("cropping", "Pad", (4, 9), pads=(-1, 2, 1, -3))
for mode in ("reflect", "edge", "symmetric", "wrap"):
    layer(mode, "Pad", (2, 5, 6, 3), pads=(2, 3, 1, 4), axes=(1, 2), mode=mode)
layer("stretch", "Expand", (3, 1, 5), shape=(2, 3, 4, 1))
layer("each-axis", "Tile", (3, 1, 5), repeats=(2, 3, 4))
layer("pixels", "Tile", (1, 4, 1, 19), repeats=(1, 1, 2, 1))
layer("last-axis", "Expand", (3, 1), shape=(3, 19))
case("embedding", "Gather", lambda ids: op.Gather(noise(11, 19), ids), np.array([[0, 10, -1], [3, 3, -11]]))
layer("shuffle", "Gather", (2, 3, 5, 18), constants=[np.arange(18).reshape(2, 9).T.ravel()], axis=3)
layer("every-other", "Gather", (2, 5, 38), constants=[np.arange(1, 38, 2)], axis=-1)
layer("scalar-index", "Gather", (3, 5, 7), np.array(2, np.int32), axis=1)
layer("rows", "Reshape", (2, 3, 10), shape=(0, -1, 5))


def attention(name, *inputs, heads, key_heads=None, scale=0.3, **options):
    layer(name, "Attention", *inputs, heads=heads, key_heads=key_heads or heads, scale=scale, **options)


CAUSAL = np.triu(np.full((70, 70), -np.inf, np.float32), 1)
PADDED = np.float32([[0] * 9, [0] * 5 + [np.finfo(np.float32).min] * 4]).reshape(2, 1, 1, 9)
attention("packed-heads", (2, 9, 45), (2, 9, 45), (2, 9, 45), heads=3)
attention("padding-mask", (2, 9, 64), (2, 9, 64), (2, 9, 64), PADDED, heads=2)
attention("causal", (1, 70, 32), (1, 70, 32), (1, 70, 32), CAUSAL, heads=2)
attention("sees-only-late-keys", (1, 3, 8), (1, 700, 8), (1, 700, 8), np.float32([-np.inf] * 690 + [0] * 10), heads=1)
attention("long", (1, 131, 64), (1, 517, 64), (1, 517, 64), heads=1, scale=0.5)
attention("cache", (1, 1, 48), (1, 3, 21, 16), (1, 3, 21, 16), (1, 21), heads=3)
attention("long-cache", (2, 1, 76), (2, 2, 333, 19), (2, 2, 333, 21), (2, 1, 1, 333), heads=4, key_heads=2)
attention("heads-outside", (2, 2, 5, 7), (2, 2, 11, 7), (2, 2, 11, 19), (2, 2, 5, 11), heads=2)
attention("shared-keys", (2, 5, 32), (2, 2, 6, 8), (2, 6, 16), heads=4, key_heads=2)
attention("shared-batch", (3, 4, 10), (1, 6, 10), (1, 6, 10), (3, 1, 4, 1), heads=2)
attention("one-key-for-all-values", (2, 1, 10), (2, 1, 10), (2, 6, 10), (4, 6), heads=2)
VISIBLE = np.float32(np.arange(330) % 329 > np.arange(3)[:, None] * 150 - 1) * (np.arange(330) % 165 > 0)
FILLS = np.where(VISIBLE, noise(330), np.float32([[-3], [-np.inf], [-np.inf]]))
attention("hidden-nan", (1, 3, 6), spoiled(1, 330, 6), (1, 330, 6), FILLS, VISIBLE, heads=1)
BLIND = np.float32([[0] * 330, [-np.inf] * 330, [0] * 329 + [np.inf], [np.nan] + [0] * 329, [0] * 329 + [np.nan]])
attention("guarded", (1, 5, 6), (1, 330, 6), (1, 330, 6), BLIND, heads=2, guarded=True)
attention("guarded-spoiled-values", (1, 5, 6), (1, 330, 6), spoiled(1, 330, 6), BLIND, heads=2, guarded=True)
attention(
    "many-hidden-nan", (1, 12, 6), spoiled(1, 330, 6), (1, 330, 6), FILLS.repeat(4, 0), VISIBLE.repeat(4, 0), heads=1
)
attention("many-guarded", (1, 15, 6), (1, 330, 6), (1, 330, 6), BLIND.repeat(3, 0), heads=2, guarded=True)
attention("causal-band", (1, 401, 32), (1, 401, 16), (1, 401, 16), heads=2, key_heads=1, ahead=0)
attention("window", (2, 150, 10), (2, 90, 10), (2, 90, 10), (150, 90), heads=2, behind=7, ahead=2)
attention("few-in-a-window", (1, 4, 10), (1, 2, 10), (1, 2, 10), heads=1, behind=1, ahead=0)


def cached(name, queries, held, *others, batch=2, rows=None, depth=20, **options):
    """Four heads that share two keys. The cache has `rows` rows."""
    rows = rows or batch
    new, past = (rows, queries, 2 * depth), (rows, 2, held, depth)
    inputs = (batch, queries, 4 * depth), new, (rows, 2, queries, depth), past, past
    given = [index for index, x in enumerate(others) if x is not None]

    def build(*tensors):
        optional = [tensors[5 + given.index(index)] if index in given else None for index in range(len(others))]
        return op.CachedAttention.all(*tensors[:5], *optional, heads=4, key_heads=2, scale=0.3, **options)

    case(name, "CachedAttention", build, *inputs, *[others[index] for index in given])


cached("step", 1, 37, depth=64)
cached("empty-past", 3, 0, ahead=0)
cached("long-step", 2, 600, (2, 1, 2, 602), ahead=0)
cached("prompt-after-a-past", 75, 290, ahead=0, behind=100)
cached("one-cache-for-all", 1, 9, batch=3, rows=1)
cached("hidden", 3, 327, FILLS, VISIBLE)
cached("ragged", 1, 300, None, None, np.int64([280, 3]), np.int64([281, 4]), ahead=0, columns=310)
cached("padded-prompt", 11, 0, None, None, np.int64([0]), np.int64([11, 4]), ahead=0, behind=2)
for count in (1, 20):
    cached(f"capped-with-sinks-{count}", count, 270, (count, 270 + count), None, None, None, (4,), softcap=0.8, ahead=0)
layer("halves", "Rotary", (2, 5, 80), (2, 5, 18), (2, 5, 18), depth=40)
layer("neighbours", "Rotary", (2, 5, 24), (5, 4), (5, 4), depth=8, interleaved=True)
for rows in (1, 3, 20):
    case(
        f"{rows}-rows-by-transposed",
        "MatMul",
        lambda a, b: a @ op.Transpose(b, perm=(0, 1, 3, 2)),
        (2, 3, rows, 37),
        (2, 1, 70, 37),
    )
    case(
        f"{rows}-rows-by-heads",
        "MatMul",
        lambda a, b: a @ op.Transpose(b, perm=(0, 2, 1, 3)),
        (2, 3, rows, 37),
        (2, 37, 3, 150),
    )


def _pitched(case, arrays, results):
    """The case between a Split and a Concat along the last axis, which a backend may turn into views."""

    def has_rows(x):
        return x.dtype == np.float32 and x.ndim > 1

    def build(*inputs):
        neighbours = [-x for x in inputs[len(arrays) :]]
        pieces = [
            op.Split.all(-x, axis=-1, count=3, sizes=(2, array.shape[-1], 3))[1] if has_rows(array) else x
            for x, array in zip(inputs, arrays, strict=False)
        ]
        outputs = case.build(*pieces)
        return [
            -op.Concat(neighbours.pop(0), y, neighbours.pop(0), axis=-1) if has_rows(result) else y
            for y, result in zip(outputs if isinstance(outputs, tuple) else [outputs], results, strict=True)
        ]

    wide = [
        np.pad(-x, [(0, 0)] * (x.ndim - 1) + [(2, 3)], constant_values=np.nan) if has_rows(x) else x for x in arrays
    ]
    wide += [noise(*y.shape[:-1], width) for y in results if has_rows(y) for width in (1, 5)]
    return network_of(build, *wide), wide


@cache
def prepared(case, form):
    """(network, inputs, expected outputs). The forms are "dense", "pitched", and "open" for sizes unknown at load."""
    arrays = arrays_for(case.inputs)
    if form == "dense":
        network = network_of(case.build, *arrays)
        return network, arrays, network(*arrays)
    results = prepared(case, "dense")[2]
    if form == "open":
        infos = [TensorInfo([Symbol() for _ in x.shape[:-1]] + list(x.shape[-1:]), x.dtype) for x in arrays]
        return network_of(case.build, *infos), arrays, results
    network, arrays = _pitched(case, arrays, results)
    return network, arrays, network(*arrays)


def check_case(case, backend, form="dense", threads=1, tolerance=2e-5, **options):
    """Run a case twice, on one backend alone unless `REFUSALS` has it. `options` go to `armnn_py.load`."""
    network, arrays, expected = prepared(case, form)
    refusal = REFUSALS[backend].get(case.name)
    backends = [backend, "CpuRef"] if refusal else [backend]
    feeds = {name: array.copy() for name, array in zip(network.inputs, arrays, strict=True)}
    with armnn_py.load(network, backends, threads=threads, **options) as model:
        assert_same(model.run(feeds).values(), expected, tolerance)
        with model.record() as events:
            assert_same(model.run(feeds).values(), expected, tolerance)
    for fed, array in zip(feeds.values(), arrays, strict=True):
        np.testing.assert_array_equal(fed, array)
    ran = {event.name for event in events if event.kind == "layer"}
    tested = [layer for layer in model.layers if case.op in {source.op for source in layer.sources}]
    assert tested and all(layer.name in ran for layer in tested)
    if refusal:
        assert any(refusal in layer.refusals.get(backend, "") for layer in tested), f"{backend} no longer refuses it."
    else:
        assert all(layer.backend == backend for layer in tested)
    if case.fuses and form == "dense" and backend != "CpuRef":
        assert any(layer.attributes.get("epilogue") for layer in tested)
