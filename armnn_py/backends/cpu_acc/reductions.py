"""Layers that work along axes: reductions, softmax, normalisation and the positions of extremes."""

import itertools
import math

from armnn_py._ext import totals
from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.handles import around, scratch_tensor
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.workload import AccWorkload, float_refusal
from armnn_py.graph import Layer, Shape, Symbol
from armnn_py.graph.dims import axis_indices, is_fixed

_KINDS = {"ReduceSum": "sum", "ReduceMean": "sum", "ReduceMax": "max", "ReduceMin": "min", "ReduceProd": "product"}
_SHARED_ELEMENTS = 1 << 15  # From which a reduction is worth other threads.


def _runs(axes: tuple[int, ...]) -> list[tuple[int, int]]:
    """The first and the last of each run of neighbouring axes, in order."""
    firsts, lasts = (sorted(axis for axis in axes if axis + step not in axes) for step in (-1, 1))
    return list(zip(firsts, lasts, strict=True))


class Reduce(AccWorkload):
    """Neighbouring axes are reduced together, innermost first; large ones apart, which gives threads their tasks."""

    kernel = "reduction"

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._op = layer.op

    def bind(self, binding: Binding) -> Steps:
        x = binding.inputs[0]
        gone = axis_indices(binding.attributes["axes"], len(x.shape))
        is_small = len(gone) < 2 or x.size < _SHARED_ELEMENTS
        runs = _runs(gone) if is_small else [(axis, axis) for axis in sorted(gone)]
        divisor = math.prod(x.shape[axis] for axis in gone) if self._op == "ReduceMean" else 1
        reduce, kind, shape, steps = self.kernels.reduction.Reduce, _KINDS[self._op], x.shape, []
        if not runs:
            return [reduce(x=x, out=binding.output, kind=kind, outer=1, length=1, inner=x.size, divisor=1)]
        for first, last in reversed(runs):
            (outer, length, inner), shape = around(shape, first, last), shape[:first] + shape[last + 1 :]
            final = first == min(gone)
            out = binding.output if final else scratch_tensor(binding, shape)
            if out.size:
                by = divisor if final else 1
                steps.append(reduce(x=x, out=out, kind=kind, outer=outer, length=length, inner=inner, divisor=by))
            x = out
        return steps


def _total_refusal(layer: Layer) -> str | None:
    x = layer.input(0).info
    types = totals.TYPES if layer.op in ("ReduceMax", "ReduceMin") else totals.TYPES[1:]
    return None if x.dtype.name in types else f"{layer.op} is implemented for {', '.join(types)}, not for {x}"


class TypedReduce(AccWorkload):
    """For the types of masks and positions."""

    kernel = "widened reduction"

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        return "float32 has a faster kernel" if layer.output.dtype.name == "float32" else _total_refusal(layer)

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._kind = _KINDS[layer.op]

    def bind(self, binding: Binding) -> Steps:
        x, steps = binding.inputs[0], []
        runs, shape = _runs(axis_indices(binding.attributes["axes"], len(x.shape))), x.shape
        if not runs:
            return [totals.Totals(x=x, out=binding.output, kind=self._kind, outer=1, length=1, inner=x.size)]
        for first, last in reversed(runs):
            (outer, length, inner), shape = around(shape, first, last), shape[:first] + shape[last + 1 :]
            out = binding.output if first == runs[0][0] else scratch_tensor(binding, shape, x.dtype)
            steps.append(totals.Totals(x=x, out=out, kind=self._kind, outer=outer, length=length, inner=inner))
            x = out
        return steps


class RunningTotal(AccWorkload):
    kernel = "running total"
    overwrites = (0,)

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        return _total_refusal(layer)

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._kind = "sum" if layer.op == "CumSum" else "product"

    def bind(self, binding: Binding) -> Steps:
        x, attributes = binding.inputs[0], binding.attributes
        outer, length, inner = around(x.shape, attributes["axis"])
        return [
            totals.Totals(
                x=x,
                out=binding.output,
                kind=self._kind,
                outer=outer,
                length=length,
                inner=inner,
                running=True,
                exclusive=attributes["exclusive"],
                reverse=attributes["reverse"],
            )
        ]


class Softmax(AccWorkload):
    kernel = "softmax"
    overwrites = (0,)

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._logarithm = layer.op == "LogSoftmax"

    def bind(self, binding: Binding) -> Steps:
        x = binding.inputs[0]
        outer, length, inner = around(x.shape, binding.attributes["axis"])
        return [
            self.kernels.normalization.Softmax(
                x=x, out=binding.output, outer=outer, length=length, inner=inner, logarithm=self._logarithm
            )
        ]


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
        return [
            self.kernels.normalization.LayerNorm(
                x=x,
                scale=binding.input(1),
                bias=binding.input(2),
                out=binding.output,
                rows=x.size // length,
                length=length,
                epsilon=attributes["epsilon"],
                centered=attributes["centered"],
            )
        ]


def _is_one_row(factor: Shape | None, row: Shape) -> bool:
    """Whether a factor has one entry per element of a row. A size above 1 pins an open one, as planning checks."""
    if factor is None or not is_fixed(factor):
        return False
    pairs = itertools.zip_longest(reversed(factor), reversed(row), fillvalue=1)
    return all(own == size or (own != 1 and isinstance(size, Symbol)) for own, size in pairs)


class GroupNorm(AccWorkload):
    kernel = "normalisation by blocks of pixels"
    takes_row_pitch = True
    overwrites = (0,)

    def bind(self, binding: Binding) -> Steps:
        x, attributes = binding.inputs[0], binding.attributes
        return self.kernels.group_norm.GroupNorm(
            x=x,
            out=binding.output,
            pixels=math.prod(x.shape[1:-1]),
            groups=attributes["groups"],
            epsilon=attributes["epsilon"],
            workspace=binding,
        ).steps()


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
        outer, length, inner = around(x.shape, attributes["axis"])
        return [
            self.kernels.int_reduction.Position(
                x=x,
                out=binding.output,
                outer=outer,
                length=length,
                inner=inner,
                least=self._least,
                last=attributes["last"],
            )
        ]
