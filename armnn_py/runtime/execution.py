"""Running a network's stages: planned segments, with eager layers and control flow between them."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from armnn_py._ext.program import Cancelled
from armnn_py.graph import Array, Layer, Network, Tensor
from armnn_py.graph.network import attributes_with, children, evaluate
from armnn_py.optimizer.stages import Segment, Stage
from armnn_py.runtime.context import ContextPool, ExecutionContext
from armnn_py.runtime.plan import Plan
from armnn_py.runtime.planning import SegmentPlanner
from armnn_py.runtime.resources import Resources

PLANS_PER_SEGMENT = 32
PLANNED_LAYERS_PER_INNER_SEGMENT = 8192  # A loop may need a plan for each round, and the same ones in every run.

Values: TypeAlias = dict[Tensor, Any]
Targets: TypeAlias = Mapping[Tensor, Array] | None


class SegmentRunner:
    def __init__(self, segment: Segment, resources: Resources, contexts: ContextPool, name: str, inner: bool) -> None:
        self.reads, self._contexts, self._name = segment.inputs, contexts, name
        self._segment, self._planner = segment, SegmentPlanner(segment, resources)
        self._capacity = max(PLANS_PER_SEGMENT, inner * PLANNED_LAYERS_PER_INNER_SEGMENT // len(segment.layers))
        self._deciding = self._planner.sizer.deciding_inputs

    def plan(self, context: ExecutionContext, values: Values) -> Plan:
        key = (*[values[t].shape for t in self.reads], *[values[t].tobytes() for t in self._deciding])
        plans = context.plans[self._segment]
        plan = plans.pop(key, None)
        if plan is None:
            started = time.monotonic_ns()
            plan = self._planner.plan(context, values)
            if len(plans) >= self._capacity:
                context.provided.discard(plans.pop(next(iter(plans))).number)
            size = sum(arena.size for arena in plan.arenas.values())
            context.events.emit("plan", self._name, context.number, size=size, plan=plan.number, start=started)
        plans[key] = plan
        return plan

    def run(self, context: ExecutionContext, values: Values, out: Targets) -> None:
        plan = self.plan(context, values)
        if plan.number not in context.provided:
            self._contexts.provide(context, plan)
        plan.run(context, values, out)


class EagerRunner:
    """One layer on host values. A control-flow layer's definition gets its inner networks as callables."""

    def __init__(self, layer: Layer, resources: Resources, inner: Mapping[str, NetworkRunner]) -> None:
        self._layer, self._inner, self.reads = layer, inner, layer.operands
        self._compute = partial(evaluate, layer) if inner else resources.workloads[layer].compute

    def run(self, context: ExecutionContext, values: Values, out: Targets) -> None:
        layer, started = self._layer, time.monotonic_ns()
        attributes = {
            **attributes_with(layer, values),
            **{name: partial(runner.call, context) for name, runner in self._inner.items()},
        }
        results = self._compute([tensor and values.get(tensor, tensor.value) for tensor in layer.inputs], attributes)
        values.update(zip(layer.outputs, map(_contiguous, results), strict=True))
        if context.events.ring is not None:
            size = sum(getattr(result, "nbytes", 0) for result in results)
            context.events.emit("layer", layer.name, context.number, size=size, start=started)
            context.events.flush()
        if context.observer:
            context.observer(layer, lambda tensor: detached(values[tensor]))


class NetworkRunner:
    def __init__(
        self,
        network: Network,
        stages: Mapping[Network, Sequence[Stage]],
        resources: Resources,
        contexts: ContextPool,
        inner: bool = False,
    ) -> None:
        self._inputs, self._outputs = list(network.inputs.values()), list(network.outputs.values())
        self.stages: list[SegmentRunner | EagerRunner] = []
        for stage in stages[network]:
            if isinstance(stage, Segment):
                self.stages.append(SegmentRunner(stage, resources, contexts, network.name, inner))
            else:
                runners = {k: NetworkRunner(v, stages, resources, contexts, True) for k, v in children(stage).items()}
                self.stages.append(EagerRunner(stage, resources, runners))
        last_reader = {tensor: stage for stage in self.stages[:-1] for tensor in stage.reads}
        for tensor in (*self._outputs, *(self.stages[-1].reads if self.stages else ())):
            last_reader.pop(tensor, None)
        self._spent: dict[SegmentRunner | EagerRunner, list[Tensor]] = {stage: [] for stage in self.stages}
        for tensor, reader in last_reader.items():
            self._spent[reader].append(tensor)

    def run(self, context: ExecutionContext, values: Values, out: Targets = None) -> None:
        for stage, spent in self._spent.items():
            stage.run(context, values, out)
            for tensor in spent:
                values.pop(tensor, None)

    def call(self, context: ExecutionContext, *inputs: Any) -> list[Any]:
        """Run as the body or branch of a control-flow layer."""
        if context.runner.cancelled:
            raise Cancelled
        pairs = zip(self._inputs, inputs, strict=True)
        values = {t: value if t.info.container else _contiguous(np.asarray(value, t.dtype)) for t, value in pairs}
        self.run(context, values)
        return [values.get(tensor, tensor.value) for tensor in self._outputs]


def _contiguous(value: Any) -> Any:
    """Kernels need that, and alignment, which a view of a file's constant may lack."""
    unfit = isinstance(value, np.ndarray) and not (value.flags.c_contiguous and value.flags.aligned)
    return value.copy() if unfit else value


def detached(value: Any) -> Any:
    """A copy that shares no memory with an input, a constant or another result."""
    return [detached(item) for item in value] if isinstance(value, list) else value if value is None else value.copy()
