"""Convolutions and matrix products, in floats or integers, with their epilogues."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from typing import Any

import numpy as np

from armnn_py.backends.contract import Binding
from armnn_py.backends.gpu_acc.device import Device
from armnn_py.backends.gpu_acc.expressions import Formula, epilogue_formula
from armnn_py.backends.gpu_acc.lines import along_lines, line_program
from armnn_py.backends.gpu_acc.memory import Stream
from armnn_py.backends.gpu_acc.pooling import as_images, window_sizes
from armnn_py.backends.gpu_acc.programs import Program
from armnn_py.backends.gpu_acc.tiles import POINTWISE_SIZES, SMALLEST, Problem, Tiling, best_guess, usual_tiles
from armnn_py.backends.gpu_acc.tuning import Tuner
from armnn_py.backends.gpu_acc.views import View, pieces, whole_quads
from armnn_py.backends.gpu_acc.workload import FLOAT, INT, Commands, GpuWorkload, runs, uploaded
from armnn_py.graph import Array, Layer, Quantization, TensorInfo
from armnn_py.graph.dims import is_fixed
from armnn_py.graph.quantized import is_quantized
from armnn_py.ops.integer import integer_product, product_refusal
from armnn_py.ops.window import Window, sliding_window, transposed_window


def _in_quads(array: Array, *axes: int) -> Array:
    """With zeros that fill up the given axes to multiples of 4."""
    padded = np.zeros([whole_quads(n) if axis in axes else n for axis, n in enumerate(array.shape)], array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


class Weighted(GpuWorkload):
    """What finish.cl needs: the weights in the kernel's order, the operands, and the output."""

    @staticmethod
    def refusal(layer: Layer, device: Device) -> str | None:
        if is_quantized(layer):
            return product_refusal(layer)
        x = layer.input(0)
        return None if x.dtype.kind == "f" else f"{layer.op} is not implemented for {x.dtype} without scales"

    def __init__(self, layer: Layer, stream: Stream, columns: object) -> None:
        super().__init__(layer, stream)
        x, weights, y = layer.input(0).info, layer.input(1).value, layer.output.info
        self.aligned, self.integer = isinstance(columns, int) and columns % 4 == 0, is_quantized(layer)
        self.factors: list[View] = []
        self.input_zero, self.formula = 0, epilogue_formula(layer.attributes["epilogue"], bool(layer.optional_input(2)))
        operands = [tensor.info for tensor in layer.inputs[2:] if tensor]
        if self.integer:
            numbers = integer_product(layer)
            assert weights is not None
            zeros = numbers.weight_zeros.astype(np.int16)
            weights = weights - (zeros if layer.op == "MatMul" else zeros.reshape(-1, *[1] * (weights.ndim - 1)))
            weights = weights.astype(np.int8) if weights.min() >= -128 and weights.max() <= 127 else weights
            self.factors = [uploaded(stream, numbers.bias), uploaded(stream, numbers.multipliers)]
            self.input_zero, self.formula, operands = numbers.input_zero, Formula(), [INT, FLOAT]
            x, y = TensorInfo(None, x.dtype), TensorInfo(None, y.dtype, Quantization((1.0,), (numbers.output_zero,)))
        self.weights = None if weights is None else uploaded(stream, self.arranged(weights))
        if self.weights:
            self.packed = frozenset({1, 2} if self.integer else {1})
            self.packed_bytes = self.weights.size * self.weights.info.dtype.itemsize
        self.tensors = {"y": y.with_shape(None), "x": x, "w": (self.weights or layer.input(1)).info}
        self.tensors |= {f"v{number}": info for number, info in enumerate(operands, 1)}
        self.may_copy(x, y, *operands)

    @abstractmethod
    def arranged(self, weights: Array) -> Array:
        """Constant weights as the kernel reads them."""

    @contextmanager
    def results(self, commands: Commands, binding: Binding, *shape: int) -> Iterator[list[View]]:
        """The output and the operands in a shape of three axes, for the launches recorded meanwhile."""
        whole = View.of(binding.output).typed(self.tensors["y"])
        operands = self.factors or [View.of(handle) for handle in binding.inputs[2:] if handle]
        views = [commands.shaped(view.broadcast(whole.shape), *shape) for view in operands]
        y = whole.reshaped(shape)
        direct = y is not None and (y.in_quads or not self.aligned)
        target = y if y and direct else commands.scratch(whole.info, shape)
        yield [target, *(map(commands.aligned, views) if self.aligned else views)]
        if not direct:
            commands.copy(View.dense(target.buffer, target.info, whole.shape, target.offset), whole)


class Product(Weighted):
    """A layer that runs on the tiled kernel."""

    def __init__(self, layer: Layer, stream: Stream, columns: object, **macros: int) -> None:
        super().__init__(layer, stream, columns)
        self.kernel = "integer product" if self.integer else "product"
        tensors = self.tensors | {"partial": INT if self.integer else FLOAT}
        self._program = Program.of(
            "product", tensors, self.formula, ALIGNED=self.aligned, INTEGER=self.integer, **macros
        )
        shapes: list[Any] = [tensor.info.shape for tensor in (layer.input(0), layer.input(1), layer.output)]
        self.problem = self.sized(*shapes) if all(map(is_fixed, shapes)) else None
        """None if the sizes are open."""

    @abstractmethod
    def sized(self, x: Sequence[int], weights: Sequence[int], y: Sequence[int]) -> Problem: ...

    def use(self, tuner: Tuner) -> None:
        """Settle the tiles that plans choose from, and list their programs."""
        self._tuner, self._tiles = tuner, usual_tiles(self.stream.device)
        tiles = [self._tiling(self.problem).tile] if self.problem else self._tiles
        self.programs += [tile.applied_to(self._program) for tile in tiles]

    def _tiling(self, problem: Problem) -> Tiling:
        return self._tuner.winners.get(problem) or best_guess(problem, self._tiles, self.stream.device.compute_units)

    def multiply(self, commands: Commands, binding: Binding, views: Sequence[View], sizes: Mapping[str, int]) -> None:
        problem = self.sized(binding.shapes[0], binding.shapes[1], binding.output.shape)
        self._tuner.tune([problem])
        tiling, sizes = self._tiling(problem), {**sizes, "input_zero": self.input_zero}
        if tiling.tile.applied_to(self._program).largest_group(self.stream.device) < tiling.tile.group:
            tiling = Tiling(SMALLEST)
        tiling.record(commands, self._program, problem, views, sizes, self.formula.literals)


@runs("MatMul")
class MatMul(Product):
    def __init__(self, layer: Layer, stream: Stream) -> None:
        shape = layer.input(1).info.shape or ()
        super().__init__(layer, stream, shape[-1] if len(shape) > 1 else None, POINTWISE=True)

    def arranged(self, weights: Array) -> Array:
        matrices = weights if weights.ndim > 1 else weights[:, None]
        return _in_quads(matrices, matrices.ndim - 1)

    def sized(self, x: Sequence[int], weights: Sequence[int], y: Sequence[int]) -> Problem:
        """Products that share their second operand are one."""
        columns = weights[-1] if len(weights) > 1 else 1
        lines = math.prod(y) // max(columns, 1)
        rows = lines if math.prod(weights[:-2]) == 1 else math.prod(x[-2:-1])
        return Problem(lines // max(rows, 1), rows, columns, x[-1])

    def first_operand(self, commands: Commands, x: View) -> View:
        return x

    def record(self, commands: Commands, binding: Binding) -> None:
        x, w = self.first_operand(commands, View.of(binding.inputs[0])), self.weights or View.of(binding.inputs[1])
        batch, rows, columns, depth = astuple(self.sized(x.shape, binding.shapes[1], binding.output.shape))
        w = commands.aligned(w if len(w.shape) > 1 else commands.shaped(w, depth, 1))
        if batch > 1:
            outer = np.broadcast_shapes(x.shape[:-2], w.shape[:-2])
            x, w = x.broadcast((*outer, rows, depth)), w.broadcast((*outer, *w.shape[-2:]))
        x = commands.aligned(commands.shaped(x, batch, 1, 1, rows, depth))
        w = commands.shaped(w, batch, depth, whole_quads(columns))
        with self.results(commands, binding, batch, rows, columns) as (y, *operands):
            self.multiply(commands, binding, [y, x, w, *operands], POINTWISE_SIZES)


_ROUNDED = Formula(
    "const float low = fmin(v1, 0), high = fmax(v2, 0), scale = high > low ? (high - low) / 255 : 1;"
    "const float zero = rint(bounded(-low / scale, 0, 255));"
    "return (bounded(rint(v0 / scale) + zero, 0, 255) - zero) * scale;"
)


@runs("DynamicMatMul")
class DynamicMatMul(MatMul):
    """The first operand is rounded to 256 steps between its extremes, and multiplied in float."""

    @staticmethod
    def refusal(layer: Layer, device: Device) -> str | None:
        return (
            "integer products with scales that are found at run time are not implemented" * is_quantized(layer) or None
        )

    def __init__(self, layer: Layer, stream: Stream) -> None:
        super().__init__(layer, stream)
        x = layer.input(0).info
        self._extremes = [line_program(op, y=x, x=x) for op in ("ReduceMin", "ReduceMax")]
        self._rounding = Program.of("map", dict.fromkeys(("y", "v0", "v1", "v2"), x), _ROUNDED)
        self.programs += [*self._extremes, self._rounding]

    def first_operand(self, commands: Commands, x: View) -> View:
        extremes, rounded = [commands.scratch(x.info, ()) for _ in self._extremes], commands.scratch(x.info, x.shape)
        line = commands.shaped(x, 1, x.size, 1)
        for program, extreme in zip(self._extremes, extremes, strict=True):
            along_lines(commands, program, [extreme.broadcast((1, 1, 1)), line])
        commands.map(self._rounding, rounded, [x, *extremes])
        return rounded


def _window(binding: Binding, transposed: bool = False) -> Window:
    geometry = transposed_window if transposed else sliding_window
    return geometry(binding.shapes[0][1:-1], binding.shapes[1][1:-1], binding.attributes).as_2d()


@runs("Conv", "ConvTranspose")
class Convolution(Product):
    """Groups are the product's batch. Each group's channels are filled up to whole quads."""

    @staticmethod
    def refusal(layer: Layer, device: Device) -> str | None:
        weights = layer.input(1).info
        if weights.rank not in (3, 4):
            return f"only 1-D and 2-D convolutions are implemented (the weights are {weights})"
        return Weighted.refusal(layer, device)

    @classmethod
    def create(cls, layer: Layer, stream: Stream) -> GpuWorkload:
        weights = layer.input(1).value
        if layer.op == "Conv" and weights is not None and weights.shape[-1] == 1:
            if 1 < len(weights) == layer.attributes["groups"] and weights.shape[-2] <= _WIDEST_DEPTHWISE:
                return Depthwise(layer, stream)
        return cls(layer, stream)

    def __init__(self, layer: Layer, stream: Stream) -> None:
        attributes, (outputs, *kernel, _) = layer.attributes, layer.input(1).shape
        self._groups, self._transposed = attributes["groups"], layer.op == "ConvTranspose"
        plain = not self._transposed and not any(attributes["pads"] or ())
        self._pointwise = plain and {*kernel, *(attributes["strides"] or ())} == {1}
        super().__init__(layer, stream, outputs // self._groups, POINTWISE=self._pointwise, TRANSPOSED=self._transposed)

    def arranged(self, weights: Array) -> Array:
        outputs, taps, channels = len(weights) // self._groups, math.prod(weights.shape[1:-1]), weights.shape[-1]
        padded = _in_quads(weights.reshape(self._groups, outputs, taps, channels).transpose(0, 2, 3, 1), 2, 3)
        return padded.reshape(self._groups, taps * whole_quads(channels), whole_quads(outputs))

    def sized(self, x: Sequence[int], weights: Sequence[int], y: Sequence[int]) -> Problem:
        depth = math.prod(weights[1:-1]) * whole_quads(weights[-1])
        return Problem(self._groups, math.prod(y[:-1]), y[-1] // self._groups, depth)

    def record(self, commands: Commands, binding: Binding) -> None:
        x, window = View.of(binding.inputs[0]), _window(binding, self._transposed)
        groups, rows, columns, depth = astuple(self.sized(x.shape, binding.shapes[1], binding.output.shape))
        images, height, width, channels = as_images(x.shape)
        pixels = (1, 1, rows) if self._pointwise else (images, height, width)
        x = commands.aligned(commands.shaped(x, *pixels, groups, channels // groups).transposed(3, 0, 1, 2, 4))
        if (w := self.weights) is None:
            filters = commands.shaped(commands.aligned(View.of(binding.inputs[1])), groups, columns, depth)
            w = commands.aligned(filters.transposed(0, 2, 1))
        sizes = window_sizes(window) | {"height": height, "width": width, "channels": x.shape[-1]}
        with self.results(commands, binding, rows, groups, columns) as results:
            y, *operands = (view.transposed(1, 0, 2) for view in results)
            self.multiply(commands, binding, [y, x, w, *operands], sizes)


_WIDEST_DEPTHWISE = 32  # A row of the window is held in registers.


class Depthwise(Weighted):
    def __init__(self, layer: Layer, stream: Stream) -> None:
        channels, height, width, _ = as_images(tuple(map(int, layer.input(1).shape)))
        super().__init__(layer, stream, channels)
        self.kernel = "integer depthwise" if self.integer else "depthwise"
        stride, dilation = ((layer.attributes[name] or (1,))[-1] for name in ("strides", "dilations"))
        self._strip = STRIPS.get(stride, 1) if dilation == 1 else 1
        macros = {"KERNEL_HEIGHT": height, "KERNEL_WIDTH": width, "STRIP": self._strip, "STRIDE": stride}
        self.programs.append(
            Program.of("depthwise", self.tensors, self.formula, ALIGNED=self.aligned, INTEGER=self.integer, **macros)
        )

    def arranged(self, weights: Array) -> Array:
        return _in_quads(weights.reshape(1, len(weights), -1).transpose(0, 2, 1), 2)

    def record(self, commands: Commands, binding: Binding) -> None:
        x, window = commands.shaped(View.of(binding.inputs[0]), *as_images(binding.shapes[0])), _window(binding)
        (images, height, width, channels), (lines, length) = x.shape, window.output
        x, quads, strips = commands.aligned(x) if self.aligned else x, pieces(channels, 4), pieces(length, self._strip)
        sizes = window_sizes(window) | {"height": height, "width": width, "input_zero": self.input_zero}
        sizes |= {"columns": channels, "column_quads": quads, "strips": strips}
        assert self.weights is not None
        with self.results(commands, binding, 1, images * lines * length, channels) as (y, *operands):
            views, items = [y, x, self.weights, *operands], images * lines * strips * quads
            commands.for_each(self.programs[-1], views, items, sizes, self.formula.literals)


STRIPS = {1: 4, 2: 2}
