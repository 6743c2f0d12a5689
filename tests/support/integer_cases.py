"""Quantised layers at sizes that leave partial tiles, as networks with their inputs."""

from dataclasses import dataclass

import numpy as np
from support.graphs import noise, op

from armnn_py import Network, TensorInfo
from armnn_py.graph import Quantization, constant
from armnn_py.ops.quantization import quantized


@dataclass(frozen=True)
class IntegerCase:
    name: str
    build: object
    inputs: tuple
    """A TensorInfo for each input."""
    steps: int = 0
    """By how much an element may differ from CpuRef's, which rounds ties in double."""


def stored(shape, dtype="int8", scale=0.05, zero=-3):
    """`zero` is counted from the middle of the type's range."""
    return TensorInfo(shape, np.dtype(dtype), Quantization((scale,), (zero + 128 * (dtype == "uint8"),)))


def random_values(info, seed=0):
    if info.dtype.kind == "f":
        return 3 * noise(*info.shape, seed=seed)
    return np.random.default_rng(seed).integers(0, 256, info.shape, np.uint8).view(info.dtype)


def _weights(shape, axis, dtype, spread):
    """int8 weights have a scale for each channel, and uint8 ones a zero point far from the middle."""
    values = np.rint(noise(*shape, seed=5) * spread)
    if dtype == "uint8":
        return constant((values + 90).clip(0, 255).astype(dtype), quantization=Quantization((0.01,), (90,)))
    scales = tuple(np.linspace(0.005, 0.015, shape[axis]).tolist())
    quantization = Quantization(scales, (0,) * len(scales), axis) if len(scales) > 1 else Quantization(scales, (0,))
    return constant(values.clip(-128, 127).astype(dtype), quantization=quantization)


def _product(name, x, shape, dtype, spread, attributes):
    axis = 0 if name == "Conv" else 1
    like = stored(None, dtype, 0.001 * spread * np.sqrt(np.prod(shape) / shape[axis]), 9)

    def build(x):
        return quantized(name, [x, _weights(shape, axis, dtype, spread), noise(shape[axis])], attributes, like)

    return IntegerCase(f"{name} {dtype} {x} {shape} {spread} {attributes}", build, (stored(x, dtype),))


def _layer(name, inputs, attributes=None, like=None, steps=1, constants=()):
    def build(*tensors):
        others = [constant(random_values(info, 7), quantization=info.quantization) for info in constants]
        return quantized(name, [*tensors, *others], attributes or {}, like or stored(None, "int8", 0.07, 5))

    shown = " ".join(f"{info.dtype}{list(info.shape)}" for info in (*inputs, *constants))
    return IntegerCase(f"{name} {shown} {attributes or ''}", build, tuple(inputs), steps)


def _sums(x, shape, dtype, zeros, **attributes):
    def build(x, zero):
        weights = random_values(TensorInfo(shape, dtype), 3)
        return op.Cast(op.ConvInteger(x, weights, zero, np.array(zeros, dtype), **attributes), to=np.dtype("float32"))

    return IntegerCase(f"ConvSums {x} {shape} {attributes}", build, (TensorInfo(x, "uint8"), TensorInfo((), "uint8")))


def _dynamic(a, columns, dtype):
    def build(x, residual):
        product = op.DynamicMatMul(x, _weights((a[-1], columns), 1, dtype, 40), noise(columns))
        return op.Relu(product + residual)

    return IntegerCase(f"DynamicMatMul {a} {columns}", build, (TensorInfo(a), TensorInfo((*a[:-1], columns))))


SAME = {"auto_pad": "same_upper"}
CONVOLUTIONS = [
    ((1, 9, 15, 16), (48, 1, 1, 16), {}),
    ((2, 7, 7, 37), (21, 1, 1, 37), {}),
    ((1, 6, 6, 200), (136, 1, 1, 200), {}),
    ((1, 9, 9, 12), (8, 1, 1, 12), {"strides": (2, 2)}),
    ((1, 1, 1, 70), (33, 1, 1, 70), {}),
    ((1, 21, 19, 3), (24, 3, 3, 3), {"strides": (2, 2), **SAME}),
    ((1, 13, 13, 3), (17, 7, 7, 3), {"strides": (2, 2), "pads": (3, 3, 3, 3)}),
    ((2, 12, 6, 1), (5, 10, 4, 1), {}),
    ((1, 10, 11, 32), (70, 3, 3, 32), {"pads": (1, 0, 2, 1)}),
    ((1, 11, 11, 10), (12, 3, 2, 10), {"dilations": (2, 3), **SAME}),
    ((1, 8, 8, 18), (60, 3, 3, 6), {"groups": 3, **SAME}),
    ((1, 8, 8, 5), (10, 3, 3, 1), {"groups": 5}),
    ((2, 30, 9), (20, 5, 9), {"strides": (2,), "pads": (2, 2)}),
    ((2, 7, 7, 200), (200, 3, 3, 1), {"groups": 200, **SAME}),
    ((1, 40, 75, 21), (21, 3, 3, 1), {"groups": 21, **SAME}),
    ((1, 19, 18, 24), (24, 3, 3, 1), {"groups": 24, "strides": (2, 2), **SAME}),
    ((1, 9, 10, 3), (3, 3, 3, 1), {"groups": 3, "pads": (1, 1, 1, 1)}),
    ((1, 12, 13, 8), (8, 3, 3, 1), {"groups": 8, "dilations": (2, 2), **SAME}),
    ((1, 14, 17, 17), (17, 5, 5, 1), {"groups": 17, "strides": (2, 3), **SAME}),
    ((1, 9, 21, 16), (16, 2, 4, 1), {"groups": 16, "strides": (1, 4), "dilations": (1, 3), "pads": (3, 7, 0, 9)}),
    ((1, 2, 1, 32), (32, 7, 7, 1), {"groups": 32, **SAME}),
    ((2, 50, 19), (19, 3, 1), {"groups": 19, "pads": (1, 1)}),
]
MATRICES = [((1, 5), (5, 1)), ((3, 131), (131, 50)), ((7, 4), (4, 19)), ((2, 67, 40), (40, 150)), ((9,), (9, 3))]
WINDOW = {"kernel": (3, 3), "strides": (2, 2), "pads": (1, 1, 1, 1)}
LINEAR = {"mode": "linear", "axes": (1, 2)}

CASES = [
    *(
        _product("Conv", x, weights, dtype, spread, attributes)
        for x, weights, attributes in CONVOLUTIONS
        for dtype, spread in [("int8", 25), ("uint8", 90)]
    ),
    *(_product("MatMul", x, w, dtype, 60, {}) for x, w in MATRICES for dtype in ("int8", "uint8")),
    _dynamic((2, 45, 400), 70, "int8"),
    _dynamic((1, 33), 21, "uint8"),
    _sums((2, 9, 11, 5), (19, 3, 3, 5), "uint8", 120, pads=(1, 2, 0, 1), strides=(2, 1)),
    _sums((1, 70, 18), (3, 7, 18), "int8", [0, 5, -9], pads=(9, 9), dilations=(3,)),
    _sums((1, 1, 1, 33), (40, 1, 1, 33), "int8", 0),
    *(
        _layer(name, [stored(a), stored(b, "uint8", 0.03, 11)])
        for name, a, b in [
            ("Add", (3, 111, 205), (3, 111, 205)),
            ("Add", (2, 500, 3), (3,)),
            ("Sub", (40, 9, 1), (1, 17)),
            ("Mul", (2, 5, 7, 72), (2, 1, 1, 72)),
            ("Mul", (3, 1500), (3, 1)),
            ("Div", (7, 45), (7, 45)),
            ("Max", (70,), (70,)),
            ("Min", (), ()),
        ]
    ),
    _layer("Sub", [stored((9, 40, 3))], constants=[stored((3,))]),
    _layer("Mul", [stored((5, 301))], constants=[stored(())], steps=0),
    *(_layer(name, [stored((5, 301), "uint8")], steps=0) for name in ("Sigmoid", "HardSwish", "Quantize")),
    _layer("Quantize", [TensorInfo((7, 157))]),
    _layer("Dequantize", [stored((7, 157))], like=TensorInfo(None)),
    *(
        _layer(name, [stored((2, 9, 10, channels), dtype)], attributes, stored(None, dtype), name != "MaxPool")
        for channels, dtype in [(5, "uint8"), (75, "int8")]
        for name, attributes in [
            ("MaxPool", WINDOW | {"ceil_mode": True}),
            ("AveragePool", WINDOW),
            ("AveragePool", WINDOW | {"count_pads": True}),
            ("ReduceMean", {"axes": (1, 2)}),
            ("ReduceMean", {"axes": (-1,), "keepdims": False}),
        ]
    ),
    _layer("Resize", [stored((2, 5, 6, 21))], LINEAR | {"sizes": (17, 13), "coordinates": "align_corners"}),
    _layer("Resize", [stored((1, 9, 6, 3), "uint8")], LINEAR | {"sizes": (9, 4), "mode": "cubic"}),
    _layer("Resize", [stored((1, 4, 4, 3))], LINEAR | {"sizes": (4, 4)}),
    *(
        _layer(name, [info], {"axis": axis, "last": last}, TensorInfo(None, np.int64), steps=0)
        for info in (stored((3, 70, 21), "uint8"), stored((2, 40, 300)), TensorInfo((3, 70, 21)))
        for name, axis, last in [("ArgMax", 2, False), ("ArgMin", 2, True), ("ArgMax", 1, True), ("ArgMin", 1, False)]
    ),
]


def network_for(case, pitched=False):
    """If `pitched`, the first input and the output are each half of a tensor along the last axis."""
    network, infos = Network(), list(case.inputs)
    if pitched := pitched and infos[0].rank > 1:
        infos[0] = infos[0].with_shape((*infos[0].shape[:-1], 2 * infos[0].shape[-1]))
    with network.building():
        first, *others = [network.add_input(f"x{index}", info) for index, info in enumerate(infos)]
        halves = op.Split.all(first, axis=-1, count=2) if pitched else [first]
        results = [case.build(half, *others) for half in halves]
        network.add_output("y", op.Concat(*results, axis=-1) if pitched else results[0])
    return network, {f"x{index}": random_values(info, index) for index, info in enumerate(infos)}
