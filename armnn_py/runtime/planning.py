"""Making a segment's plan for a set of input shapes: sizes, handles, offsets, steps. Nothing is packed.

Often only a few layers see a new shape, as when a decoder's cache grows by a token. Such a plan *builds on* the last
one that was made in full: it keeps that one's handles, places and steps for all that the change does not reach.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from armnn_py._ext.program import Program
from armnn_py.backends import Binding, Steps
from armnn_py.errors import ArmnnError
from armnn_py.graph import Array, Tensor
from armnn_py.memory import ArenaLayout, MemoryManager
from armnn_py.memory.planner import IS_DEBUG
from armnn_py.optimizer.assignment import PLANNER
from armnn_py.optimizer.stages import Segment
from armnn_py.runtime.aliasing import Aliasing, Node, Usage
from armnn_py.runtime.context import ExecutionContext
from armnn_py.runtime.guards import guarded
from armnn_py.runtime.placement import Placement, Scratch
from armnn_py.runtime.plan import Plan
from armnn_py.runtime.resources import Resources
from armnn_py.runtime.sizing import Sizer, Sizes

MOST_REBOUND = 0.6  # The share of layers above which a plan is made in full, and so laid out at its tightest.
_plan_numbers = itertools.count(1)

Work: TypeAlias = tuple[Steps, int, int]
"""What a Program takes for one layer: its steps, its event subject and its outputs' bytes."""


@dataclass(frozen=True, slots=True)
class Draft:
    """A plan's parts, as another can build on them."""

    aliasing: Aliasing
    arenas: Mapping[MemoryManager, ArenaLayout]
    scratch: Scratch
    work: list[Work]


class SegmentPlanner:
    def __init__(self, segment: Segment, resources: Resources) -> None:
        self._segment, self._resources, self.sizer = segment, resources, Sizer(segment, resources.constants)
        self._layers = [layer for layer in segment.layers if layer.backend != PLANNER]
        self._nodes = nodes = [resources.node(layer, time) for time, layer in enumerate(self._layers)]
        self._usage = Usage(nodes, segment.outputs, resources.factories)
        self._touched = {node: (*node.layer.operands, *node.layer.outputs) for node in nodes}
        self._device_times = [node.time for node in nodes if node.workload.on_device]
        self._guests = list(
            dict.fromkeys((t, node.home) for node in nodes for t in node.reads if t and t not in self._usage.first)
        )

    def plan(self, context: ExecutionContext, inputs: Mapping[Tensor, Array]) -> Plan:
        base = context.drafts.get(self._segment)
        sizes = self.sizer.sizes(inputs, base.aliasing.sizes if base else None)
        draft = self._build_on(base, context, sizes) if base else None
        if draft is None:
            aliasing = Aliasing(self._usage, sizes)
            draft = context.drafts[self._segment] = self._completed(context, aliasing, self._nodes, [], [])
        return self._finished(draft, context)

    def _build_on(self, base: Draft, context: ExecutionContext, sizes: Sizes) -> Draft | None:
        """None if too little of the base would be left."""
        most = MOST_REBOUND * len(self._nodes)
        if len(reached := self._touching(sizes.changed)) > most:
            return None
        # A view may shift though its shape stays, as a Slice's does with its start.
        views = [tensor for node in reached if node.workload.takes_views for tensor in node.layer.outputs]
        moved = base.aliasing.sharers([*sizes.changed, *views])
        if len(nodes := self._touching(moved)) > most:
            return None
        times = {node.time for node in nodes}
        scratch = [(manager, block) for manager, block in base.scratch if block.first not in times]
        return self._completed(context, base.aliasing.without(moved, sizes), nodes, scratch, base.work)

    def _touching(self, tensors: set[Tensor]) -> list[Node]:
        return [node for node, touched in self._touched.items() if not tensors.isdisjoint(touched)]

    def _completed(
        self,
        context: ExecutionContext,
        aliasing: Aliasing,
        nodes: Sequence[Node],
        scratch: Scratch,
        work: Sequence[Work],
    ) -> Draft:
        """Give handles and places to the tensors that have none, and bind `nodes`, which read or write them."""
        self._add_guests(aliasing)
        aliasing.assign(nodes)
        placement = Placement(context, aliasing, self._resources.registry.memory_managers, scratch)
        bound = {node: self._bind(node, aliasing, placement, context) for node in nodes}
        work = [bound.get(node) or work[node.time] for node in self._nodes]
        return Draft(aliasing, placement.arenas, placement.scratch_blocks, work)

    def _add_guests(self, aliasing: Aliasing) -> None:
        sizes = aliasing.sizes
        for tensor, factory in self._guests:
            if (tensor, factory) in aliasing.guests:
                continue
            if tensor in self._resources.constants:
                aliasing.guests[tensor, factory] = self._resources.constant_handles[tensor, factory]
            elif tensor in sizes.values and tensor not in self.sizer.deciding_inputs:
                info = tensor.info.with_shape(sizes.shapes[tensor])
                aliasing.guests[tensor, factory] = factory.create_constant_handle(info, sizes.values[tensor])
            else:
                aliasing.add_input(tensor, factory)

    def _bind(self, node: Node, aliasing: Aliasing, placement: Placement, context: ExecutionContext) -> Work:
        layer, sizes = node.layer, aliasing.sizes
        outputs = [aliasing.handles[tensor] for tensor in layer.outputs]
        size = sum([handle.nbytes for handle in outputs])
        if not size or node in aliasing.elided:
            return (), node.subject, size
        inputs = [tensor and aliasing.handle(node, tensor) for tensor in node.reads]
        shapes = [tensor and sizes.shapes[tensor] for tensor in layer.inputs]
        scratch = partial(placement.scratch, node.home, node.time)
        binding = Binding(inputs, outputs, shapes, sizes.attributes[layer], self._resources.threads, context, scratch)
        try:
            return node.workload.bind(binding), node.subject, size
        except ArmnnError as fault:
            raise type(fault)(f"{layer}: {fault}") from fault

    def _finished(self, draft: Draft, context: ExecutionContext) -> Plan:
        sizes, aliasing, arenas, work = draft.aliasing.sizes, draft.aliasing, draft.arenas, draft.work
        if IS_DEBUG:
            work = [
                (guarded(steps, node, context, aliasing, arenas), subject, size)
                for node, (steps, subject, size) in zip(self._nodes, work, strict=True)
            ]
        number, steps = next(_plan_numbers), [each[0] for each in work]
        return Plan(
            number=number,
            layers=self._layers,
            shapes=sizes.shapes,
            handles=aliasing.handles,
            blocks=aliasing.blocks,
            scratch=draft.scratch,
            in_place=frozenset(aliasing.in_place),
            arenas=arenas,
            steps=steps,
            device_steps={time: steps[time] for time in self._device_times if steps[time]},
            inputs=aliasing.inputs,
            outputs=aliasing.outputs,
            borrowers=aliasing.borrowers,
            values={t: np.asarray(sizes.values[t], order="C") for t in self._segment.outputs if t in sizes.values},
            program=Program(work, number),
        )
