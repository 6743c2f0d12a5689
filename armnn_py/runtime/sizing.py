"""The first step of planning: every tensor's shape, and the values of shape arithmetic, for one set of inputs."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from armnn_py.errors import GraphError, InputError, RunError
from armnn_py.graph import Array, Layer, Tensor, operator_named
from armnn_py.graph.inference import apply_shape_rule
from armnn_py.graph.network import attributes_with, evaluate
from armnn_py.optimizer.assignment import PLANNER
from armnn_py.optimizer.edges import TRANSFERS
from armnn_py.optimizer.stages import Segment, planning_reads

MAX_TENSOR_ELEMENTS = 1 << 36


@dataclass(slots=True)
class Sizes:
    shapes: dict[Tensor, Any]
    values: dict[Tensor, Array] = field(default_factory=dict)
    """Of shape arithmetic, and of the inputs that it reads."""
    attributes: dict[Layer, Mapping[str, Any]] = field(default_factory=dict)
    """Each layer's, with its parameters turned into values."""
    changed: set[Tensor] = field(default_factory=set)
    """The tensors whose shape or value is not that of the sizes which these started from."""

    def set_shape(self, tensor: Tensor, shape: tuple[int, ...]) -> None:
        if shape != self.shapes.get(tensor):
            self.shapes[tensor] = shape
            self.changed.add(tensor)

    def set_value(self, tensor: Tensor, value: Array) -> None:
        """After `set_shape`."""
        if tensor in self.changed or value.tobytes() != self.values[tensor].tobytes():
            self.values[tensor] = value
            self.changed.add(tensor)


class Sizer:
    def __init__(self, segment: Segment, constants: Collection[Tensor]) -> None:
        self._inputs = segment.inputs
        self._operands = {layer: layer.operands for layer in segment.layers}
        kinds: dict[Hashable, int] = {}
        self._kinds = {layer: kinds.setdefault(_kind(layer), len(kinds)) for layer in segment.layers}
        self._blank = Sizes({t: t.info.shape for read in self._operands.values() for t in read if t in constants})
        read = {tensor for layer in segment.layers for tensor in planning_reads(layer)}
        self.deciding_inputs = [tensor for tensor in segment.inputs if tensor in read]
        """The inputs whose values, and not just shapes, make a plan what it is."""

    def sizes(self, inputs: Mapping[Tensor, Array], earlier: Sizes | None) -> Sizes:
        """Only the layers that see something other than they did `earlier` are worked out again."""
        start = earlier or self._blank
        sizes = Sizes(dict(start.shapes), dict(start.values), dict(start.attributes))
        for tensor in self._inputs:
            sizes.set_shape(tensor, inputs[tensor].shape)
        for tensor in self.deciding_inputs:
            sizes.set_value(tensor, inputs[tensor].copy())
        answers: dict[Hashable, list[Any]] = {}
        for layer, operands in self._operands.items():
            if earlier is None or not sizes.changed.isdisjoint(operands):
                sizes.attributes[layer] = attributes = attributes_with(layer, sizes.values)
                given = [tensor and sizes.shapes[tensor] for tensor in layer.inputs]
                question = (self._kinds[layer], *given, *map(attributes.get, layer.parameters))
                if question not in answers:
                    answers[question] = _output_shapes(layer, given, attributes)
                for tensor, shape in zip(layer.outputs, answers[question], strict=True):
                    sizes.set_shape(tensor, shape)
                if layer.backend == PLANNER:
                    _compute(layer, given, attributes, sizes)
        return sizes


def _kind(layer: Layer) -> Hashable:
    """Equal for layers whose shape rules say the same of the same shapes, as in a transformer's repeated blocks."""
    kind = layer.op, *layer.attributes.items(), *layer.parameters
    try:
        hash(kind)
    except TypeError:  # An attribute is an array.
        return layer
    return kind if operator_named(layer.op).shape else layer


def _compute(layer: Layer, given: list[Any], attributes: Mapping[str, Any], sizes: Sizes) -> None:
    if layer.op == "Shape":
        results = [np.array(given[0][attributes["start"] : attributes["end"]], np.int64)]
    else:
        results = evaluate(layer, [t and sizes.values.get(t, t.value) for t in layer.inputs], attributes)
    for tensor, value in zip(layer.outputs, results, strict=True):
        sizes.set_value(tensor, value)


def _output_shapes(layer: Layer, given: list[Any], attributes: Mapping[str, Any]) -> list[Any]:
    if layer.op in TRANSFERS:
        return given
    operator = operator_named(layer.op)
    try:
        if operator.shape:
            shapes: list[Any] = apply_shape_rule(operator, given, attributes)
        elif all(tensor.info.size is not None for tensor in layer.outputs):
            shapes = [tensor.shape for tensor in layer.outputs]
        else:
            raise GraphError("its operator has no shape rule; register one with register_operator")
    except GraphError as fault:
        operands = ", ".join(str(t.info.with_shape(shape)) for t, shape in zip(layer.inputs, given, strict=True) if t)
        raise InputError(f"With these inputs, {layer} on {operands} cannot run: {fault}.") from fault
    for shape in shapes:
        check_size(layer, shape)
    return shapes


def check_size(layer: Layer, shape: Any) -> None:
    if not all((type(size) is int or isinstance(size, np.integer)) and size >= 0 for size in shape):
        raise RunError(f"{layer} was given sizes that are negative or not integers: {list(shape)}.")
    if math.prod(filter(None, shape)) > MAX_TENSOR_ELEMENTS:
        raise RunError(f"{layer} would make a tensor of {list(shape)}, over {MAX_TENSOR_ELEMENTS:,} elements.")
