"""Resize, one axis at a time."""

import math
from typing import Any

import numpy as np

from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.handles import around, reshaped, scratch_tensor
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.movement import Mover
from armnn_py.backends.cpu_acc.table import MAX_RANK, byte_refusal, float_refusal, implements
from armnn_py.graph import Layer
from armnn_py.memory import TensorHandle
from armnn_py.ops.integer import rescaling, scale_and_zero
from armnn_py.ops.resize import Taps, resize_taps

_MAX_MULTIPLIER = 2**12  # Keeps a resized value within 32 bits before it saturates.
_VECTOR_FLOATS = 64  # The most that Resample reads beyond its input.


def _crop_refusal(layer: Layer) -> str | None:
    crops = layer.attributes["coordinates"] == "tf_crop_and_resize"
    return "Resize with a crop is not implemented" if crops else None


@implements("Resize")
class Resize(Mover):
    kernel = "resampling"

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if reason := _crop_refusal(layer):
            return reason
        return super().refusal(layer) if layer.attributes["mode"] == "nearest" else float_refusal(layer)

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self.takes_row_pitch = layer.attributes["mode"] == "nearest"

    def bind(self, binding: Binding) -> Steps:
        x, out = binding.inputs[0], binding.output
        axes = resize_taps(x.shape, binding.attributes)
        if len(x.shape) + len(axes) <= MAX_RANK and all(_repeats(taps, x.shape[axis]) for axis, taps in axes.items()):
            return [self._repeat(x, out)]
        source, target = (h if h.dense else scratch_tensor(binding, h.shape, h.dtype) for h in (x, out))
        before = [] if source is x else [self.copy(x, 0, x.strides, source)]
        after = [] if target is out else [self.copy(target, 0, target.strides, out)]
        return [*before, *self.resampled(binding, source, target, axes), *after]

    def _repeat(self, x: TensorHandle, out: TensorHandle) -> Any:
        """One strided copy, with an axis of stride 0 for each repetition."""
        box = []
        for size, count, stride, out_stride in zip(x.shape, out.shape, x.strides, out.strides, strict=True):
            box += [(size, stride, out_stride * (count // size)), (count // size, 0, out_stride)]
        if len(box) >= 4:  # Rows of pixels make longer inner loops than the repetitions of one pixel.
            box[-4], box[-3] = box[-3], box[-4]
        shape, strides, out_strides = zip(*box, strict=True)
        return self.kernels.movement.Copy(x, 0, strides, out, 0, out_strides, shape)


def _repeats(taps: Taps, size: int) -> bool:
    """Whether the taps just take each input the same number of times."""
    return np.array_equal(taps.indices, np.arange(size).repeat(len(taps.indices) // size)[:, None])


@implements("Resize", quantized=True)
class IntegerResize(Resize):
    """Inner axes are resampled in float32. The outermost, whose result is the largest, is stored as bytes."""

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if reason := _crop_refusal(layer) or byte_refusal(layer):
            return reason
        return "the output's scale is too small" if rescaling(layer).multipliers[0] > _MAX_MULTIPLIER else None

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        (scale, self._input_zero), (step, self._zero) = scale_and_zero(layer.input(0)), scale_and_zero(layer.output)
        self._multiplier = scale / step

    def bind(self, binding: Binding) -> Steps:
        x, maps = binding.inputs[0], self.kernels.int_elementwise
        axes = resize_taps(x.shape, binding.attributes)
        values = _with_slack(binding, x.shape)
        steps = [maps.Convert(x, values, self._multiplier, self._input_zero)]
        for axis, taps in sorted(axes.items(), reverse=True):
            sizes, filters = around(values.shape, axis), (taps.indices, np.float32(taps.weights))
            if axis == min(axes):
                return [*steps, maps.Resample(values, *filters, binding.output, self._zero, *sizes)]
            resampled = _with_slack(binding, (*values.shape[:axis], len(taps.indices), *values.shape[axis + 1 :]))
            steps.append(self.kernels.movement.Resample(values, *filters, resampled, *sizes))
            values = resampled
        return [*steps, maps.Convert(values, binding.output, 1, self._zero)]


def _with_slack(binding: Binding, shape: tuple[int, ...]) -> TensorHandle:
    return reshaped(scratch_tensor(binding, (math.prod(shape) + _VECTOR_FLOATS,)), shape)
