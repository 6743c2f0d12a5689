"""Quantised pooling and means, and the positions of extremes."""

import math

from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.integer_elementwise import byte_refusal
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.reductions import around
from armnn_py.backends.cpu_acc.table import AccWorkload, implements
from armnn_py.graph import Layer
from armnn_py.graph.dims import axis_indices
from armnn_py.memory import TensorHandle
from armnn_py.ops.integer import scale_and_zero
from armnn_py.ops.window import Window, sliding_window


@implements("MaxPool", "AveragePool", quantized=True)
class IntegerPool(AccWorkload):
    kernel = "integer pooling"
    takes_row_pitch = True

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        axes = len(layer.attributes["kernel"])
        return f"{axes}-D pooling is not implemented" if axes > 2 else byte_refusal(layer)

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        (scale, zero), (step, output_zero) = scale_and_zero(layer.input(0)), scale_and_zero(layer.output)
        self._numbers = (zero, output_zero), None if layer.op == "MaxPool" else scale / step

    def bind(self, binding: Binding) -> Steps:
        x, attributes = binding.inputs[0], binding.attributes
        operands = x, x.shape, binding.output, sliding_window(x.shape[1:-1], attributes["kernel"], attributes)
        return [self.kernels.int_reduction.Pool(*operands, *self._numbers, attributes.get("count_pads", False))]


@implements("ReduceMean", quantized=True)
class IntegerMean(IntegerPool):
    """A pool with one window over the reduced axes."""

    takes_row_pitch = False

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        rank = layer.input(0).info.rank
        axes = sorted(axis_indices(layer.attributes["axes"], rank)) if rank and not layer.parameters else []
        if not axes or axes[-1] - axes[0] >= len(axes):
            return "a quantised mean is implemented over fixed axes that are neighbours"
        return byte_refusal(layer)

    def bind(self, binding: Binding) -> Steps:
        x = binding.inputs[0]
        axes = axis_indices(binding.attributes["axes"], len(x.shape))
        first, end = min(axes), max(axes) + 1
        outer, length, inner = math.prod(x.shape[:first]), math.prod(x.shape[first:end]), math.prod(x.shape[end:])
        rows, means = _viewed(x, (outer, length, inner)), _viewed(binding.output, (outer, inner))
        window = Window((length,), (1,), (1,), (0,), (0,), (1,))
        return [self.kernels.int_reduction.Pool(rows, rows.shape, means, window, *self._numbers, False)]


def _viewed(handle: TensorHandle, shape: tuple[int, ...]) -> TensorHandle:
    return TensorHandle(handle.info.with_shape(shape)).become_view(handle)


@implements("ArgMax", "ArgMin")
@implements("ArgMax", "ArgMin", quantized=True)
class Position(AccWorkload):
    """Stored bytes are in the order of their real values."""

    kernel = "search"

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        x = layer.input(0).info
        if x.dtype.name not in ("float32", "uint8", "int8") or (x.quantization and x.quantization.axis is not None):
            return f"{layer.op} is implemented for float32, uint8 and int8, not for {x}"
        return None

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._least = layer.op == "ArgMin"

    def bind(self, binding: Binding) -> Steps:
        x, attributes = binding.inputs[0], binding.attributes
        sizes = around(x.shape, attributes["axis"])
        return [self.kernels.int_reduction.Position(x, binding.output, *sizes, self._least, attributes["last"])]
