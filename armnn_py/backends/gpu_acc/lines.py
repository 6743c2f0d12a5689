"""Layers that work along lines of a tensor: reductions, softmax and normalisation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from armnn_py.backends.contract import Binding
from armnn_py.backends.gpu_acc.device import Device
from armnn_py.backends.gpu_acc.programs import Program
from armnn_py.backends.gpu_acc.stream import Stream
from armnn_py.backends.gpu_acc.views import View, pieces
from armnn_py.backends.gpu_acc.workload import FLOAT, Commands, GpuWorkload, real_refusal
from armnn_py.graph import Layer, TensorInfo
from armnn_py.graph.dims import axis_indices, is_fixed

REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin")
MODES = (*REDUCTIONS, "Softmax", "LogSoftmax", "LayerNorm", "ArgMax", "ArgMin")
"""In the order in which lines.cl numbers them."""
_ITEMS_PER_UNIT = 512  # Work-items that keep a compute unit busy while loads are under way.
_HELD_QUADS = 8  # Of a row, that one work-item of normalize.cl keeps in registers.
_LEAST_RUN, _FEWEST_SHARES, _MOST_SHARES = 16, 4, 256  # A second launch pays if it saves a work-item some 50 loads.
_NEIGHBOURS = 8  # Work-items that read one 32-byte sector together.


def line_program(op: str, **tensors: TensorInfo) -> Program:
    return Program.of("lines", tensors, MODE=MODES.index(op))


def along_lines(commands: Commands, program: Program, views: Sequence[View], **sizes: float) -> None:
    """`views` are [outer, length, inner], and the second is the input."""
    (outer, length, inner), device = views[1].shape, commands.stream.device
    lines, lanes = outer * inner, 1
    # Lanes are the work-items that share a line. They double until the device is busy or the line is used up.
    least, most = (32, device.group) if inner == 1 else (1, device.group // min(_NEIGHBOURS, inner))
    while 2 * lanes <= min(most, length) and (lanes < least or lines * lanes < device.compute_units * _ITEMS_PER_UNIT):
        lanes *= 2
    fixed = {"lines": lines, "length": length, "terms": length, "inner": inner, "lanes": lanes}
    fixed["lane_step"] = 1 if inner == 1 else device.group // lanes
    defaults = dict.fromkeys(("epsilon", "centered", "scaled", "shifted", "last"), 0)
    commands.launch(program, views, pieces(lines, device.group // lanes), {**defaults, **fixed, **sizes})


def _as_lines(shape: Sequence[int], first: int, end: int) -> tuple[int, int, int]:
    return math.prod(shape[:first]), math.prod(shape[first:end]), math.prod(shape[end:])


class Lines(GpuWorkload):
    kernel, takes_row_pitch = "lines", False

    @staticmethod
    def refusal(layer: Layer, device: Device) -> str | None:
        return real_refusal(layer)

    def __init__(self, layer: Layer, stream: Stream) -> None:
        super().__init__(layer, stream)
        x, mode = layer.input(0), "LayerNorm" if layer.op == "GroupNorm" else layer.op
        names = ("scale", "shift") if mode == "LayerNorm" else ()
        factors = {name: (layer.optional_input(index) or x).info for index, name in enumerate(names, 1)}
        self._program = line_program(mode, y=layer.output.info, x=x.info, **factors)


def _shares(outer: int, length: int, inner: int, device: Device) -> int:
    """Into how many equal parts lines are best cut. A few long ones would leave most of the device idle."""
    lanes = device.group // min(_NEIGHBOURS, max(inner, 1))
    idle = device.compute_units * _ITEMS_PER_UNIT // max(outer * inner * lanes, 1)
    most = min(idle, length // (lanes * _LEAST_RUN), _MOST_SHARES)
    return next((count for count in range(most, _FEWEST_SHARES - 1, -1) if length % count == 0), 1)


class Reduction(Lines):
    def __init__(self, layer: Layer, stream: Stream) -> None:
        super().__init__(layer, stream)
        self._passes: tuple[Program, Program] | None = None
        if layer.op in REDUCTIONS:
            first = line_program("ReduceSum" if layer.op == "ReduceMean" else layer.op, y=FLOAT, x=layer.input(0).info)
            self._passes = first, line_program(layer.op, y=layer.output.info, x=FLOAT)

    def record(self, commands: Commands, binding: Binding) -> None:
        x, y = View.of(binding.inputs[0]), View.of(binding.output)
        attributes = binding.attributes
        axes = sorted(axis_indices([attributes["axis"]] if "axis" in attributes else attributes["axes"], len(x.shape)))
        first = axes[0] if axes else 0
        x = x.transposed(*range(first), *axes, *(axis for axis in range(first, len(x.shape)) if axis not in axes))
        outer, length, inner = _as_lines(x.shape, first, first + len(axes))
        views = commands.shaped(y, outer, 1, inner), commands.shaped(x, outer, length, inner)
        if not self._passes or (shares := _shares(outer, length, inner, self.stream.device)) == 1:
            along_lines(commands, self._program, views, last=bool(attributes.get("last")))
            return
        parts = commands.scratch(FLOAT, (outer * shares, 1, inner))
        along_lines(
            commands, self._passes[0], [parts, commands.shaped(views[1], outer * shares, length // shares, inner)]
        )
        along_lines(commands, self._passes[1], [views[0], commands.shaped(parts, outer, shares, inner)], terms=length)


class Softmax(Lines):
    def record(self, commands: Commands, binding: Binding) -> None:
        axis = binding.attributes["axis"] % len(binding.output.shape)
        shape = _as_lines(binding.output.shape, axis, axis + 1)
        views = [commands.shaped(View.of(handle), *shape) for handle in (binding.output, binding.inputs[0])]
        along_lines(commands, self._program, views)


class LayerNorm(Lines):
    def __init__(self, layer: Layer, stream: Stream) -> None:
        super().__init__(layer, stream)
        shape = layer.input(0).info.shape
        self._has_fixed_length = shape is not None and is_fixed(shape[layer.attributes["axis"] :])

    def record(self, commands: Commands, binding: Binding) -> None:
        y, x, scale, shift = binding.output, binding.inputs[0], binding.input(1), binding.input(2)
        shape = _as_lines(y.shape, binding.attributes["axis"] % len(y.shape), len(y.shape))
        views = [commands.shaped(View.of(each or x).broadcast(y.shape), *shape) for each in (y, x, scale, shift)]
        flags = {"centered": bool(binding.attributes["centered"]), "scaled": bool(scale), "shifted": bool(shift)}
        sizes, group = {"epsilon": binding.attributes["epsilon"], **flags}, self.stream.device.group
        (rows, length, _), flat = shape, [view.rearranged(view.shape[:2], view.strides[:2]) for view in views]
        if self._has_fixed_length and length <= 4 * _HELD_QUADS * group and all(view.in_quads for view in flat):
            lanes = min(1 << (pieces(length, 16) - 1).bit_length(), group)
            program = replace(self._program.with_macros(LENGTH=length, LANES=lanes), template="normalize")
            commands.launch(program, flat, pieces(rows, group // lanes), {"rows": rows, **sizes})
        else:
            along_lines(commands, self._program, views, **sizes)


class GroupNorm(Lines):
    """Each group is copied into a row, normalised as by LayerNorm, and copied back."""

    def record(self, commands: Commands, binding: Binding) -> None:
        (batch, *image, channels), groups = binding.output.shape, binding.attributes["groups"]
        pixels, width = math.prod(image), channels // groups
        x, y = (
            commands.shaped(View.of(handle), batch, pixels, groups, width).transposed(0, 2, 1, 3)
            for handle in (binding.inputs[0], binding.output)
        )
        normal, lines = commands.scratch(y.info, y.shape), (batch * groups, pixels * width, 1)
        rows = commands.shaped(x, *lines)
        views = [commands.shaped(normal, *lines), rows, rows, rows]
        along_lines(commands, self._program, views, epsilon=binding.attributes["epsilon"], centered=True)
        commands.copy(normal, y)
