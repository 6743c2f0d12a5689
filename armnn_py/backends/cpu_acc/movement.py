"""Layers that move elements. Most are strided copies, and the runtime spares many of them by views."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.handles import around, broadcast_strides, handle_on, scratch_tensor
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.table import MAX_RANK, AccWorkload, implements
from armnn_py.graph import Layer
from armnn_py.memory import TensorHandle
from armnn_py.ops.movement import pad_margins, slice_ranges
from armnn_py.ops.resize import Taps


class Mover(AccWorkload):
    kernel = "strided copy"
    takes_row_pitch = True

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        fits = layer.output.dtype.itemsize in (1, 2, 4, 8)
        return None if fits else f"moving elements of {layer.output.dtype.name} is not implemented"

    def copy(self, x: TensorHandle, start: int, strides: Sequence[int], out: TensorHandle) -> Any:
        """Fill all of `out` from `x`."""
        return self.kernels.movement.Copy(x, start, strides, out, 0, out.strides, out.shape)

    def resampled(self, binding: Binding, x: TensorHandle, result: TensorHandle, axes: dict[int, Taps]) -> list[Any]:
        """One step per axis, innermost first, so that the last and largest moves whole rows."""
        steps, movement = [], self.kernels.movement
        for axis, taps in sorted(axes.items(), reverse=True):
            shape = (*x.shape[:axis], len(taps.indices), *x.shape[axis + 1 :])
            out = result if axis == min(axes) else scratch_tensor(binding, shape, x.dtype)
            outer, length, inner = around(x.shape, axis)
            if taps.indices.shape[1] == 1:
                steps.append(movement.Gather(x, handle_on(taps.indices), out, outer, length, inner * x.dtype.itemsize))
            else:
                steps.append(movement.Resample(x, taps.indices, np.float32(taps.weights), out, outer, length, inner))
            x = out
        return steps or [self.copy(x, 0, x.strides, result)]


@implements("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Reinterpret")
class Reshape(Mover):
    takes_views = True
    takes_row_pitch = False

    def bind(self, binding: Binding) -> Steps:
        return [self.copy(binding.inputs[0], 0, binding.output.strides, binding.output)]


@implements("Transpose")
class Transpose(Mover):
    def bind(self, binding: Binding) -> Steps:
        x, order = binding.inputs[0], binding.attributes["perm"]
        strides = x.strides
        return [self.copy(x, 0, strides[::-1] if order is None else [strides[axis] for axis in order], binding.output)]


@implements("Expand")
class Expand(Mover):
    def bind(self, binding: Binding) -> Steps:
        x, out = binding.inputs[0], binding.output
        return [self.copy(x, 0, broadcast_strides(x, len(out.shape)), out)]


@implements("Tile")
class Tile(Mover):
    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if (layer.output.info.rank or MAX_RANK) > MAX_RANK // 2:
            return f"Tile is implemented for a known rank of 1 to {MAX_RANK // 2}"
        return super().refusal(layer)

    def bind(self, binding: Binding) -> Steps:
        """Each axis of the output is split in two, of which the outer has the stride 0 in the input."""
        x, out, box = binding.inputs[0], binding.output, []
        for size, total, stride, out_stride in zip(x.shape, out.shape, x.strides, out.strides, strict=True):
            box += [(total // size, 0, out_stride * size), (size, stride, out_stride)]
        shape, strides, out_strides = zip(*box, strict=True)
        return [self.kernels.movement.Copy(x, 0, strides, out, 0, out_strides, shape)]


@implements("Slice")
class Slice(Mover):
    takes_views = True

    def bind(self, binding: Binding) -> Steps:
        x = binding.inputs[0]
        axes = list(zip(slice_ranges(x.shape, **binding.attributes), x.strides, strict=True))
        start = sum(taken.start * stride for taken, stride in axes)
        return [self.copy(x, start, [taken.step * stride * (len(taken) > 1) for taken, stride in axes], binding.output)]


@implements("Concat")
class Concat(Mover):
    takes_views = True

    def bind(self, binding: Binding) -> Steps:
        out, axis, steps, position = binding.output, binding.attributes["axis"], [], 0
        strides = out.strides
        for piece in binding.inputs:
            start = position * strides[axis]
            if piece.size and piece.parent is not out:
                steps.append(self.kernels.movement.Copy(piece, 0, piece.strides, out, start, strides, piece.shape))
            position += piece.shape[axis]
        return steps


@implements("Split")
class Split(Mover):
    takes_views = True

    def bind(self, binding: Binding) -> Steps:
        x, axis, steps, position = binding.inputs[0], binding.attributes["axis"], [], 0
        for piece in binding.outputs:
            if piece.size and piece.parent is not x:
                steps.append(self.copy(x, position * x.strides[axis], x.strides, piece))
            position += piece.shape[axis]
        return steps


@implements("Gather")
class Gather(Mover):
    kernel = "gather"
    takes_row_pitch = False

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if layer.input(1).dtype.name not in ("int32", "int64"):
            return f"indices of {layer.input(1).dtype.name} are not implemented"
        return super().refusal(layer)

    def bind(self, binding: Binding) -> Steps:
        x, indices = binding.inputs
        outer, length, inner = around(x.shape, binding.attributes["axis"])
        return [self.kernels.movement.Gather(x, indices, binding.output, outer, length, inner * x.dtype.itemsize)]


@implements("GatherND")
class GatherND(Gather):
    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        return "batch_dims is not implemented" if layer.attributes["batch_dims"] else super().refusal(layer)

    def bind(self, binding: Binding) -> Steps:
        (x, indices), movement = binding.inputs, self.kernels.movement
        sizes = np.array(x.shape[: indices.shape[-1]], np.int64)
        flat = scratch_tensor(binding, indices.shape[:-1], np.int64)
        width = binding.output.nbytes // flat.size
        gather = movement.Gather(x, flat, binding.output, 1, sizes.prod(), width)
        return [movement.FlattenIndices(indices, sizes, flat), gather]


@implements("Gather")
class EvenGather(Mover):
    """Constant indices at even steps, as in a channel shuffle, make a strided copy."""

    packed = frozenset({1})

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        shape, indices = layer.input(0).info.shape, layer.input(1).value
        length = shape and shape[layer.attributes["axis"]]
        if indices is None or indices.ndim != 1 or len(indices) < 2 or not isinstance(length, int):
            return "its indices are not a constant list"
        even = indices.min() >= 0 and indices.max() < length and np.ptp(np.diff(indices.astype(np.int64))) == 0
        return super().refusal(layer) if even else "its indices are not evenly spaced"

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._first, self._second = np.asarray(layer.input(1).value)[:2].tolist()

    def bind(self, binding: Binding) -> Steps:
        x, axis = binding.inputs[0], binding.attributes["axis"]
        strides = list(x.strides)
        start = self._first * strides[axis]
        strides[axis] *= self._second - self._first
        return [self.copy(x, start, strides, binding.output)]


@implements("Pad")
class Pad(Mover):
    takes_row_pitch = False

    def bind(self, binding: Binding) -> Steps:
        x, out, attributes = binding.inputs[0], binding.output, binding.attributes
        margins = pad_margins(len(x.shape), attributes["pads"], attributes["axes"])
        kept = [range(-min(a, 0), size + min(b, 0)) for size, (a, b) in zip(x.shape, margins, strict=True)]
        if attributes["mode"] != "constant":
            picks = {
                axis: np.pad(np.array(kept[axis], np.int64), np.maximum(margin, 0), attributes["mode"])[:, None]
                for axis, margin in enumerate(margins)
                if any(margin)
            }
            return self.resampled(binding, x, out, {axis: Taps(at, np.ones(at.shape)) for axis, at in picks.items()})
        fill = handle_on(np.asarray(attributes["value"]).astype(x.dtype).reshape(1))
        copy, box, start, steps = self.kernels.movement.Copy, list(out.shape), 0, []
        for axis, ((before, after), stride) in enumerate(zip(margins, out.strides, strict=True)):
            for first, count in ((0, before), (box[axis] - after, after)):
                shape = (*box[:axis], count, *box[axis + 1 :])
                if min(shape) > 0:
                    steps.append(copy(fill, 0, [0] * len(box), out, start + first * stride, out.strides, shape))
            box[axis], start = len(kept[axis]), start + max(before, 0) * stride
        first = sum(taken.start * stride for taken, stride in zip(kept, x.strides, strict=True))
        return [*steps, copy(x, first, x.strides, out, start, out.strides, box)] if all(box) else steps
