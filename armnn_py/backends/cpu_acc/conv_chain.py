"""CpuAcc's own operator for several convolutions in a row. bands.py makes its layers, and runs them."""

import math
from collections.abc import Mapping
from typing import Any

from armnn_py.graph import Array, Shape, TensorInfo, primitive
from armnn_py.graph.operator import Rule
from armnn_py.ops.convolution import conv
from armnn_py.records import record


@record
class Stage:
    """A Conv on the result of the stage before. Its weights, bias and so on are the layer's `inputs[operands]`."""

    operands: slice
    attributes: Mapping[str, Any]
    result: TensorInfo
    rounding: str = ""

    def __repr__(self) -> str:
        return f"Conv to {self.result}"


def _through(rule: Rule | None, inputs: tuple[Any, ...], stages: tuple[Stage, ...]) -> list[Any]:
    assert rule is not None
    maps = [inputs[0]]
    for stage in stages:
        maps.append(rule(maps[-1], *inputs[stage.operands], **stage.attributes))
    return maps


def stage_shapes(*shapes: Shape | None, stages: tuple[Stage, ...]) -> list[Any]:
    """The input's shape, and that of each stage's result."""
    return _through(conv.shape, shapes, stages)


def _flops(*shapes: Any, stages: tuple[Stage, ...]) -> int:
    results = stage_shapes(*shapes, stages=stages)[1:]
    depths = [math.prod(shapes[stage.operands.start][1:]) for stage in stages]
    return int(2 * sum(math.prod(result) * depth for result, depth in zip(results, depths, strict=True)))


@primitive("ConvChain", lambda *shapes, stages: stage_shapes(*shapes, stages=stages)[-1], flops=_flops)
def conv_chain(*inputs: Array, stages: tuple[Stage, ...]) -> Any:
    return _through(conv.reference, inputs, stages)[-1]
