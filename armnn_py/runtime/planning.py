"""Making a segment's plan for a set of input shapes: shape rules, handles, offsets, steps. Nothing is packed."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from armnn_py._ext.program import Program
from armnn_py._ext.step import Buffer
from armnn_py.backends import Binding, Steps
from armnn_py.errors import ArmnnError, GraphError, InputError, RunError
from armnn_py.graph import Array, Layer, Tensor, TensorInfo, operator_named
from armnn_py.graph.inference import apply_shape_rule
from armnn_py.graph.network import attributes_with, evaluate
from armnn_py.memory import ArenaLayout, Block, MemoryManager, TensorHandle, TensorHandleFactory
from armnn_py.memory.planner import IS_DEBUG
from armnn_py.optimizer.assignment import PLANNER
from armnn_py.optimizer.edges import TRANSFERS
from armnn_py.optimizer.stages import Segment, planning_reads
from armnn_py.runtime.aliasing import Aliasing, Node, Usage
from armnn_py.runtime.context import ExecutionContext
from armnn_py.runtime.guards import Guard
from armnn_py.runtime.plan import Plan
from armnn_py.runtime.resources import Resources

MAX_TENSOR_ELEMENTS = 1 << 36
_plan_numbers = itertools.count(1)


class SegmentPlanner:
    def __init__(self, segment: Segment, resources: Resources) -> None:
        self._segment, self._resources = segment, resources
        self._nodes = {layer: resources.node(layer) for layer in segment.layers if layer.backend != PLANNER}
        nodes = list(self._nodes.values())
        self._usage = Usage(nodes, segment.outputs, resources.factories)
        self._layers = list(self._nodes)
        self._device_times = [time for time, node in enumerate(nodes) if node.workload.on_device]
        operands = [tensor for layer in segment.layers for tensor in layer.operands]
        self._constant_shapes: dict[Tensor, Any] = {t: t.info.shape for t in operands if t in resources.constants}
        self._guests = list(
            dict.fromkeys((t, node.home) for node in nodes for t in node.reads if t and t not in self._usage.first)
        )
        read = {tensor for layer in segment.layers for tensor in planning_reads(layer)}
        self.deciding_inputs = [tensor for tensor in segment.inputs if tensor in read]
        """The inputs whose values, and not just shapes, make a plan what it is."""

    def plan(self, context: ExecutionContext, inputs: Mapping[Tensor, Array]) -> Plan:
        shapes, values, attributes = self._infer(inputs)
        aliasing = Aliasing(self._usage, shapes, attributes)
        for tensor, factory in self._guests:
            if tensor in self._constant_shapes:
                aliasing.guests[tensor, factory] = self._resources.constant_handles[tensor, factory]
            elif tensor in values and tensor not in self.deciding_inputs:
                info = tensor.info.with_shape(shapes[tensor])
                aliasing.guests[tensor, factory] = factory.create_constant_handle(info, values[tensor])
            else:
                aliasing.add_input(tensor, factory)
        aliasing.assign()
        placement = _Placement(context, aliasing, self._resources.registry.memory_managers)

        steps: list[Steps] = []
        records, handles, threads = [], aliasing.handles, self._resources.threads
        for placement.time, node in enumerate(self._usage.nodes):
            placement.factory, layer = node.home, node.layer
            outputs = [handles[tensor] for tensor in layer.outputs]
            size = sum([handle.nbytes for handle in outputs])
            if size and node not in aliasing.elided:
                operands = [tensor and aliasing.handle(node, tensor) for tensor in node.reads]
                sizes = [tensor and shapes[tensor] for tensor in layer.inputs]
                binding = Binding(operands, outputs, sizes, attributes[node], threads, context, placement.scratch)
                try:
                    steps.append(node.workload.bind(binding))
                except ArmnnError as fault:
                    raise type(fault)(f"{layer}: {fault}") from fault
                if IS_DEBUG and not node.workload.on_device:
                    steps[-1] = placement.guarded(steps[-1], aliasing)
            else:
                steps.append(())
            records.append((steps[-1], node.subject, size))

        number = next(_plan_numbers)
        return Plan(
            number=number,
            layers=self._layers,
            shapes=shapes,
            handles=handles,
            blocks=aliasing.blocks,
            scratch=placement.scratch_blocks,
            in_place=frozenset(aliasing.in_place),
            arenas=placement.arenas,
            steps=steps,
            device_steps={time: steps[time] for time in self._device_times if steps[time]},
            inputs=aliasing.inputs,
            outputs=aliasing.outputs,
            borrowers=aliasing.borrowers,
            values={t: np.asarray(values[t], order="C") for t in self._segment.outputs if t in values},
            program=Program(records, number),
        )

    def _infer(
        self, inputs: Mapping[Tensor, Array]
    ) -> tuple[dict[Tensor, Any], dict[Tensor, Array], dict[Node, Mapping[str, Any]]]:
        """Every tensor's shape, the values of shape arithmetic, and each layer's attributes."""
        shapes = self._constant_shapes | {tensor: inputs[tensor].shape for tensor in self._segment.inputs}
        values = {tensor: inputs[tensor].copy() for tensor in self.deciding_inputs}
        resolved = {}
        for layer in self._segment.layers:
            attributes = attributes_with(layer, values)
            given: list[Any] = [tensor and shapes[tensor] for tensor in layer.inputs]
            node = self._nodes.get(layer)
            results = _output_shapes(layer, node, given, attributes)
            shapes.update(zip(layer.outputs, results, strict=True))
            if node:
                resolved[node] = attributes
            elif layer.op == "Shape":
                values[layer.output] = np.array(given[0][attributes["start"] : attributes["end"]], np.int64)
            else:
                arrays = [tensor and values.get(tensor, tensor.value) for tensor in layer.inputs]
                values.update(zip(layer.outputs, evaluate(layer, arrays, attributes), strict=True))
        return shapes, values, resolved


def _output_shapes(layer: Layer, node: Node | None, given: list[Any], attributes: Mapping[str, Any]) -> list[Any]:
    if layer.op in TRANSFERS:
        return given
    operator = node.operator if node else operator_named(layer.op)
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
    if isinstance(size := math.prod(shape) or math.prod(filter(None, shape)), float):
        raise RunError(f"{layer} was given sizes that are not integers: {list(shape)}.")
    if size > MAX_TENSOR_ELEMENTS:
        raise RunError(f"{layer} would make a tensor of {list(shape)}, over {MAX_TENSOR_ELEMENTS:,} elements.")


class _Placement:
    """Has each manager lay out its blocks, and points the handles at their places."""

    def __init__(self, context: ExecutionContext, aliasing: Aliasing, managers: list[MemoryManager]) -> None:
        self._context = context
        roots: defaultdict[MemoryManager, list[TensorHandle]] = defaultdict(list)
        for handle, factory in aliasing.owners.items():
            roots[factory.memory_manager].append(handle)
        self.arenas: dict[MemoryManager, ArenaLayout] = {}
        for manager in managers:
            self.arenas[manager] = manager.plan([aliasing.blocks[handle] for handle in roots[manager]])
            for handle in roots[manager]:
                self._point(handle, manager, aliasing.blocks[handle])
        for view in aliasing.views:
            assert view.parent is not None
            view.become_view(view.parent, view.displacement)
        self.scratch_blocks: list[tuple[MemoryManager, Block]] = []
        self.time = 0
        self.factory: TensorHandleFactory

    def _point(self, handle: TensorHandle, manager: MemoryManager, block: Block) -> None:
        index, handle.offset = self.arenas[manager].locate(block)
        handle.buffer = manager.buffer(self._context, index)

    def guarded(self, steps: Steps, aliasing: Aliasing) -> Steps:
        manager = self.factory.memory_manager
        if manager.max_allocation or not isinstance(buffer := manager.buffer(self._context, 0), Buffer):
            return steps
        inputs = [aliasing.blocks[port.handle] for port in aliasing.inputs if port.handle in aliasing.blocks]
        return Guard(self.arenas[manager], buffer, inputs).around(steps, self.time)

    def scratch(self, size: int) -> TensorHandle:
        """For the layer that is being bound, which `time` and `factory` describe."""
        handle, manager = self.factory.create_tensor_handle(TensorInfo((size,), np.uint8)), self.factory.memory_manager
        self._point(handle, manager, block := self.arenas[manager].add_scratch(size, self.time))
        self.scratch_blocks.append((manager, block))
        return handle
