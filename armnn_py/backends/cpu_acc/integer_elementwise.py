"""Quantised elementwise layers, conversions and resizing."""

import numpy as np

from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.elementwise import FLOAT_OPS
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.movement import Resize
from armnn_py.backends.cpu_acc.reductions import around
from armnn_py.backends.cpu_acc.table import AccWorkload, broadcast_strides, implements, scratch_tensor
from armnn_py.graph import Layer
from armnn_py.memory import TensorHandle
from armnn_py.ops.integer import is_byte, lookup_table, rescaling, scale_and_zero
from armnn_py.ops.resize import resize_taps

_MAX_MULTIPLIER = 2**12  # Keeps a resized value within 32 bits before it saturates.
_VECTOR_FLOATS = 64  # The most that Resample reads beyond its input.


def byte_refusal(layer: Layer) -> str | None:
    for tensor in (*layer.operands, layer.output):
        if not is_byte(tensor):
            return f"quantised {layer.op} is implemented for 8 bits with one scale, not for {tensor.info}"
    return None


@implements("Add", "Sub", "Mul", "Div", "Max", "Min", quantized=True)
class IntegerArithmetic(AccWorkload):
    kernel = "rescaled bytes"
    takes_row_pitch = True
    overwrites = (0, 1)

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        return byte_refusal(layer) if len(layer.inputs) == 2 else f"{layer.op} is implemented for two inputs"

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        numbers = rescaling(layer)
        # Worths are in the output's steps, so their product or quotient is off by one step's size.
        factor = {"Sub": -1, "Mul": numbers.output_scale, "Div": numbers.output_scale}.get(layer.op, 1)
        self._operation = "Add" if layer.op == "Sub" else layer.op
        self._numbers = (
            (*numbers.input_zeros, numbers.output_zero),
            (numbers.multipliers[0], numbers.multipliers[1] * factor),
        )

    def bind(self, binding: Binding) -> Steps:
        strides = [broadcast_strides(handle, len(binding.output.shape)) for handle in binding.inputs]
        operands = binding.inputs, strides, binding.output
        return [self.kernels.int_elementwise.Arithmetic(self._operation, *operands, *self._numbers)]


@implements("Quantize", "Dequantize", quantized=True)
class Conversion(AccWorkload):
    kernel = "conversion"
    takes_row_pitch = True

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        x, out = layer.input(0), layer.output
        if (is_byte(x) and out.dtype == np.float32) or (x.dtype == np.float32 and is_byte(out)):
            return None
        return f"converting {x.info} to {out.info} is not implemented"

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._coding = scale_and_zero(layer.output if layer.op == "Quantize" else layer.input(0))

    def bind(self, binding: Binding) -> Steps:
        return [self.kernels.int_elementwise.Convert(binding.inputs[0], binding.output, *self._coding)]


@implements(*FLOAT_OPS, "Quantize", quantized=True)
class LookUp(AccWorkload):
    """Any function of one byte, worked out for all 256 by the operator's definition."""

    kernel = "lookup table"
    takes_row_pitch = True

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        computed = [tensor for tensor in layer.operands if tensor.value is None or tensor.value.size != 1]
        if len(computed) != 1 or computed[0].value is not None or layer.parameters:
            return f"quantised {layer.op} is implemented for one computed input and constants of one element"
        if not is_byte(computed[0]) or not is_byte(layer.output):
            return f"a table from {computed[0].info} to {layer.output.info} is not implemented"
        return None

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._table = lookup_table(layer).view(np.uint8)
        self.packed = frozenset(index for index, t in enumerate(layer.inputs) if t and t.value is not None)
        self.overwrites = tuple(index for index, t in enumerate(layer.inputs) if t and t.value is None)

    def bind(self, binding: Binding) -> Steps:
        x, out = binding.inputs[self.overwrites[0]], binding.output
        return [self.kernels.int_elementwise.LookUp(x, broadcast_strides(x, len(out.shape)), out, self._table)]


@implements("Resize", quantized=True)
class IntegerResize(Resize):
    """Inner axes are resampled in float32. The outermost, whose result is the largest, is stored as bytes."""

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if layer.attributes["coordinates"] == "tf_crop_and_resize":
            return "Resize with a crop is not implemented"
        if reason := byte_refusal(layer):
            return reason
        return "the output's scale is too small" if rescaling(layer).multipliers[0] > _MAX_MULTIPLIER else None

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        (scale, self._input_zero), (step, self._zero) = scale_and_zero(layer.input(0)), scale_and_zero(layer.output)
        self._multiplier = scale / step

    def bind(self, binding: Binding) -> Steps:
        x, maps, axes = (
            binding.inputs[0],
            self.kernels.int_elementwise,
            resize_taps(binding.shapes[0], binding.attributes),
        )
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
    room = scratch_tensor(binding, (int(np.prod(shape)) + _VECTOR_FLOATS,))
    return TensorHandle(room.info.with_shape(shape)).become_view(room)
