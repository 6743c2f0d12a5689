"""Pooling, reductions, softmax and normalisation."""

import itertools
import math

from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.table import AccWorkload, float_refusal, implements, scratch_tensor
from armnn_py.graph import Layer, Shape, Symbol
from armnn_py.graph.dims import axis_indices, is_fixed
from armnn_py.ops.window import sliding_window

_KINDS = {"ReduceSum": "sum", "ReduceMean": "sum", "ReduceMax": "max", "ReduceMin": "min", "ReduceProd": "product"}
_SHARED_ELEMENTS = 1 << 15


def around(shape: tuple[int, ...], axis: int) -> tuple[int, int, int]:
    """The shape as [outer, the axis, inner]."""
    axis %= len(shape)
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


@implements("MaxPool", "AveragePool")
class Pool(AccWorkload):
    kernel = "pooling"
    takes_row_pitch = True

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        axes = len(layer.attributes["kernel"])
        return f"{axes}-D pooling is not implemented" if axes > 2 else float_refusal(layer)

    def bind(self, binding: Binding) -> Steps:
        x, attributes = binding.inputs[0], binding.attributes
        window = sliding_window(x.shape[1:-1], attributes["kernel"], attributes)
        average, count_pads = "count_pads" in attributes, attributes.get("count_pads", False)
        return [self.kernels.reduction.Pool(x, binding.output, window, average, count_pads)]


@implements(*_KINDS)
class Reduce(AccWorkload):
    """Neighbouring axes are reduced together, innermost first; large ones apart, which gives threads their tasks."""

    kernel = "reduction"

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._op = layer.op

    def bind(self, binding: Binding) -> Steps:
        x = binding.inputs[0]
        gone = axis_indices(binding.attributes["axes"], len(x.shape))
        runs = itertools.groupby(range(len(x.shape)), lambda a: a in gone and (x.size < _SHARED_ELEMENTS or a + 2))
        spans = [list(axes) for reduced, axes in runs if reduced][::-1]
        divisor = math.prod(x.shape[axis] for axis in gone) if self._op == "ReduceMean" else 1
        shape, steps = x.shape, []
        for span in spans or [[]]:
            first, end = (span[0], span[-1] + 1) if span else (0, 0)
            sizes = math.prod(shape[:first]), math.prod(shape[first:end]), math.prod(shape[end:])
            shape, last = shape[:first] + shape[end:], not spans or span is spans[-1]
            out = binding.output if last else scratch_tensor(binding, shape)
            if out.size:
                steps.append(self.kernels.reduction.Reduce(x, out, _KINDS[self._op], *sizes, divisor if last else 1))
            x = out
        return steps


@implements("Softmax", "LogSoftmax")
class Softmax(AccWorkload):
    kernel = "softmax"
    overwrites = (0,)

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._logarithm = layer.op == "LogSoftmax"

    def bind(self, binding: Binding) -> Steps:
        x = binding.inputs[0]
        sizes = around(x.shape, binding.attributes["axis"])
        return [self.kernels.normalization.Softmax(x, binding.output, *sizes, self._logarithm)]


@implements("LayerNorm")
class LayerNorm(AccWorkload):
    kernel = "normalisation"
    overwrites = (0,)

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        x = layer.input(0).info.shape
        for factor in filter(None, layer.inputs[1:]):
            if x is None or not _is_one_row(factor.info.shape, x[layer.attributes["axis"] :]):
                return f"a scale or bias that is broadcast or of open shape is not implemented ({factor.info})"
        return float_refusal(layer)

    def bind(self, binding: Binding) -> Steps:
        x, attributes = binding.inputs[0], binding.attributes
        length = math.prod(x.shape[attributes["axis"] :])
        operands = x, binding.input(1), binding.input(2), binding.output
        settings = attributes["epsilon"], attributes["centered"]
        return [self.kernels.normalization.LayerNorm(*operands, x.size // length, length, *settings)]


def _is_one_row(factor: Shape | None, row: Shape) -> bool:
    """Whether a factor has one entry per element of a row. A size above 1 pins an open one, as planning checks."""
    if factor is None or not is_fixed(factor):
        return False
    pairs = itertools.zip_longest(reversed(factor), reversed(row), fillvalue=1)
    return all(own == size or (own != 1 and isinstance(size, Symbol)) for own, size in pairs)
