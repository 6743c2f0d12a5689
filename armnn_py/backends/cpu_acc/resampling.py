"""Resize, one axis at a time. A step works out each axis's taps in scratch, so a plan owns no table."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from armnn_py._ext.sizes import larger
from armnn_py._ext.step import Step
from armnn_py._ext.taps import Taps
from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.handles import around, reshaped, scratch_tensor, view_of
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.movement import Mover
from armnn_py.backends.cpu_acc.workload import MAX_RANK, byte_refusal, float_refusal
from armnn_py.graph import Layer
from armnn_py.graph.strided import Strided
from armnn_py.memory import TensorHandle
from armnn_py.ops.integer import rescaling, scale_and_zero
from armnn_py.ops.resize import ResizedAxis, resized_axes
from armnn_py.records import record

_MAX_MULTIPLIER = 2**12  # Keeps a resized value within 32 bits before it saturates.
_VECTOR_FLOATS = 64  # The most that Resample reads beyond its input.
_FEWEST_FOR_BYTES = 16  # In shorter rows, resampling straight to bytes would waste most of each vector.
_MOST_REPEATED = 2**20  # Along a longer axis, positions in float32 may stray into a neighbouring input.
_TAP_ATTRIBUTES = ("mode", "coordinates", "rounding", "antialias", "cubic_a", "exclude_outside", "by_steps")


@record
class _Table:
    indices: TensorHandle
    weights: TensorHandle
    filling: Step


def _table(binding: Binding, axis: ResizedAxis) -> _Table:
    shape = (axis.count, _tap_count(axis, binding.attributes))
    indices, weights = scratch_tensor(binding, shape, np.int64), scratch_tensor(binding, shape)
    how = {name: binding.attributes[name] for name in _TAP_ATTRIBUTES}
    return _Table(indices, weights, Taps(indices=indices, weights=weights, size=axis.size, scale=axis.scale, **how))


def _tap_count(axis: ResizedAxis, attributes: Mapping[str, Any]) -> int:
    if attributes["mode"] == "nearest":
        return 1
    radius = 2 if attributes["mode"] == "cubic" else 1
    if not attributes["antialias"]:
        return 2 * radius
    if axis.scale is None:
        return 2 * larger(radius, -(-radius * axis.size // axis.count))
    return 2 * math.ceil(radius / min(axis.scale, 1))


def takes_each_equally(attributes: Mapping[str, Any]) -> bool:
    """Whether an enlargement by a whole number is, in exact arithmetic, a repetition of each input."""
    coordinates, rounding = attributes["coordinates"], attributes["rounding"]
    if attributes["mode"] != "nearest":
        return False
    if coordinates in ("asymmetric", "tf_half_pixel_for_nn"):
        return bool(rounding == "floor" or (rounding == "floor_unless_shrinking" and not attributes["by_steps"]))
    return bool("half_pixel" in coordinates and rounding.startswith("round") and not attributes["by_steps"])


def _repeats(axis: ResizedAxis, attributes: Mapping[str, Any]) -> bool:
    """Whether each input is certain to be taken the same number of times, and nothing else."""
    if not takes_each_equally(attributes) or (axis.scale is not None and axis.scale != int(axis.scale)):
        return False
    if axis.count % axis.size or axis.count > _MOST_REPEATED:
        return False
    # Only for a power of two is the distance between outputs exact, so that it adds up to whole numbers.
    return not attributes["by_steps"] or any(axis.count == times * axis.size for times in (2, 4, 8, 16))


def _shrinks(axis: ResizedAxis) -> bool:
    """Without pinning an open size: any picture that is brought to one size is taken to be larger."""
    if axis.scale is not None:
        return axis.scale < 1
    return type(axis.count) is int and (type(axis.size) is not int or axis.count < axis.size)


def _in_order(axes: Mapping[int, ResizedAxis]) -> list[tuple[int, ResizedAxis]]:
    """Outer axes move whole rows, so they get the most data: first if they shrink, and last if they grow."""
    outermost_first = sorted(axes.items())
    shrinking = [pair for pair in outermost_first if _shrinks(pair[1])]
    return shrinking + [pair for pair in reversed(outermost_first) if not _shrinks(pair[1])]


def _crop_refusal(layer: Layer) -> str | None:
    crops = layer.attributes["coordinates"] == "tf_crop_and_resize"
    return "Resize with a crop is not implemented" if crops else None


def _with_count(shape: tuple[int, ...], axis: int, count: int) -> tuple[int, ...]:
    return (*shape[:axis], count, *shape[axis + 1 :])


class Resize(Mover):
    kernel = "resampling"
    takes_row_pitch, takes_strides = True, False

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if reason := _crop_refusal(layer):
            return reason
        return super().refusal(layer) if layer.attributes["mode"] == "nearest" else float_refusal(layer)

    def bind(self, binding: Binding) -> Steps:
        x, out = binding.inputs[0], binding.output
        axes = resized_axes(x.shape, binding.attributes)
        if len(x.shape) + len(axes) <= MAX_RANK and all(_repeats(axis, binding.attributes) for axis in axes.values()):
            return [self._repeat(x, out, axes)]
        passes = _in_order(axes)
        blends_rows = binding.attributes["mode"] != "nearest" and passes and passes[-1][0] < len(x.shape) - 1
        source = x if x.dense else scratch_tensor(binding, x.shape, x.dtype)
        target = out if out.dense or blends_rows else scratch_tensor(binding, out.shape, out.dtype)
        steps = [] if source is x else [self.copy(x, source)]
        for index, axis in passes:
            shape = _with_count(source.shape, index, axis.count)
            result = target if index == passes[-1][0] else scratch_tensor(binding, shape, x.dtype)
            table = _table(binding, axis)
            if binding.attributes["mode"] == "nearest":
                steps += [table.filling, self._pick(source, result, index, table)]
            else:
                steps += [table.filling, self._blend(source, result, index, table)]
            source = result
        return steps if source is out else [*steps, self.copy(source, out)]

    def _pick(self, x: TensorHandle, out: TensorHandle, axis: int, table: _Table) -> Step:
        outer, length, inner = around(x.shape, axis)
        width = inner * x.dtype.itemsize
        return self.kernels.movement.Gather(
            x=x, indices=table.indices, out=out, outer=outer, length=length, width=width
        )

    def _blend(self, x: TensorHandle, out: TensorHandle, axis: int, table: _Table) -> Step:
        outer, length, inner = around(x.shape, axis)
        return self.kernels.movement.Resample(
            x=x, indices=table.indices, weights=table.weights, out=out, outer=outer, length=length, inner=inner
        )

    def _repeat(self, x: TensorHandle, out: TensorHandle, axes: Mapping[int, ResizedAxis]) -> Step:
        """One strided copy, with an axis of stride 0 for each repetition."""
        box = []
        for index, (size, stride, out_stride) in enumerate(zip(x.shape, x.strides, out.strides, strict=True)):
            times = axes[index].count // size if index in axes else 1
            box += [(size, stride, out_stride * times), (times, 0, out_stride)]
        if len(box) >= 4:  # Rows of pixels make longer inner loops than the repetitions of one pixel.
            box[-4], box[-3] = box[-3], box[-4]
        shape, strides, out_strides = zip(*box, strict=True)
        return self.copy(view_of(x, Strided(shape, strides)), view_of(out, Strided(shape, out_strides)))


class ByteResize(Resize):
    """Axes are resampled in float32. A large input is read as bytes, and a large output is written as bytes."""

    takes_row_pitch = False
    _multiplier, _input_zero, _zero = 1.0, 0, 0

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        blends_bytes = layer.output.dtype.name in ("uint8", "int8") and layer.attributes["mode"] != "nearest"
        return _crop_refusal(layer) if blends_bytes else "it does not blend bytes"

    def bind(self, binding: Binding) -> Steps:
        x, out, maps = binding.inputs[0], binding.output, self.kernels.int_elementwise
        passes = _in_order(resized_axes(x.shape, binding.attributes))
        if passes and _shrinks(passes[0][1]) and around(x.shape, passes[0][0]).inner >= _FEWEST_FOR_BYTES:
            values, steps = self._shrunk(binding, *passes.pop(0))
        else:
            values = _with_slack(binding, x.shape)
            steps = [maps.Convert(x=x, out=values, scale=self._multiplier, zero=self._input_zero)]
        for index, axis in passes:
            (outer, length, inner), table = around(values.shape, index), _table(binding, axis)
            if index == passes[-1][0] and inner >= _FEWEST_FOR_BYTES:
                last = maps.Resample(
                    x=values,
                    indices=table.indices,
                    weights=table.weights,
                    out=out,
                    zero=self._zero,
                    outer=outer,
                    length=length,
                    inner=inner,
                )
                return [*steps, table.filling, last]
            resampled = _with_slack(binding, _with_count(values.shape, index, axis.count))
            steps += [table.filling, self._blend(values, resampled, index, table)]
            values = resampled
        return [*steps, maps.Convert(x=values, out=out, scale=1, zero=self._zero)]

    def _shrunk(self, binding: Binding, index: int, axis: ResizedAxis) -> tuple[TensorHandle, list[Step]]:
        x, table = binding.inputs[0], _table(binding, axis)
        values = _with_slack(binding, _with_count(x.shape, index, axis.count))
        outer, length, inner = around(x.shape, index)
        blend = self.kernels.int_elementwise.ResampleBytes(
            x=x,
            indices=table.indices,
            weights=table.weights,
            out=values,
            scale=self._multiplier,
            zero=self._input_zero,
            outer=outer,
            length=length,
            inner=inner,
        )
        return values, [table.filling, blend]


class QuantizedResize(ByteResize):
    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if reason := _crop_refusal(layer) or byte_refusal(layer):
            return reason
        return "the output's scale is too small" if rescaling(layer).multipliers[0] > _MAX_MULTIPLIER else None

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        (scale, self._input_zero), (step, self._zero) = scale_and_zero(layer.input(0)), scale_and_zero(layer.output)
        self._multiplier = scale / step


def _with_slack(binding: Binding, shape: tuple[int, ...]) -> TensorHandle:
    return reshaped(scratch_tensor(binding, (math.prod(shape) + _VECTOR_FLOATS,)), shape)
