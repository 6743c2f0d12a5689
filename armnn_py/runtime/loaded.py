"""A loaded network: packed weights, and the execution contexts that run them."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from armnn_py._ext.program import Cancelled
from armnn_py.errors import InputError, RunError
from armnn_py.events import EventStream
from armnn_py.graph import Array, Tensor, TensorInfo
from armnn_py.locks import fork_safe_lock
from armnn_py.optimizer import OptimizedNetwork
from armnn_py.optimizer.stages import Segment
from armnn_py.runtime.budget import MemoryBudget
from armnn_py.runtime.context import ExecutionContext, Observer
from armnn_py.runtime.execution import NetworkRunner, detached
from armnn_py.runtime.feeds import check_out, clean_input, name_error
from armnn_py.runtime.plan import Plan
from armnn_py.runtime.planning import check_size
from armnn_py.runtime.resources import Resources
from armnn_py.runtime.threads import shared_pool

LOAD_HOOKS: list[Callable[[LoadedNetwork], None]] = []
"""Each is called with every network that this process loads, before it first runs."""


class State:
    """The values that a model keeps from one run to the next. Such a model runs one call at a time."""

    def __init__(self) -> None:
        self.values: dict[str, Array] = {}
        self.lock = fork_safe_lock()

    def reset(self) -> None:
        with self.lock:
            self.values = {}


class LoadedNetwork:
    def __init__(
        self,
        optimized: OptimizedNetwork,
        *,
        threads: int | None = None,
        budget: MemoryBudget | None = None,
        events: EventStream | None = None,
        state: State | None = None,
        consume: bool = False,
    ) -> None:
        self.optimized, self.events, self.state = optimized, events or EventStream(), state or State()
        self.observer: Observer | None = None
        """Watches every run that does not bring its own."""
        self.input_hook: Callable[[Mapping[str, Any]], None] | None = None
        """Is shown the inputs of every run."""
        self.last_used = 0
        self.closed = False
        network = self._network = optimized.network
        self.inputs = {name: t.info for name, t in network.inputs.items() if name not in network.state}
        self.outputs = {name: t.info for name, t in network.outputs.items() if name not in network.state.values()}
        for tensor, layer in network.producers.items():  # Not those inside an If or Loop, which may never run.
            if tensor.info.size:
                check_size(layer, tensor.shape)
        self._pool, self._budget = shared_pool(threads), budget
        self.resources = Resources(optimized, self._pool.threads, self.events, consume)
        provide = weakref.WeakMethod(self._provide)  # A cycle would keep the weights until the collector runs.
        self._runner = NetworkRunner(network, optimized.stages, self.resources, lambda *args: provide()(*args))  # type: ignore[misc]
        self._contexts: list[ExecutionContext] = []
        self._idle: list[ExecutionContext] = []
        self._lock = fork_safe_lock()
        self._feeds = [(name, network.inputs[name], info) for name, info in self.inputs.items()]
        self._results = self._describe_results()
        for hook in LOAD_HOOKS:
            hook(self)

    def _describe_results(self) -> list[tuple[str, Tensor, bool]]:
        """Each output's name, its tensor, and whether a plan writes it into an array that nothing else has."""
        segments = [stage for stage in self.optimized.stages[self._network] if isinstance(stage, Segment)]
        unclaimed = {tensor for segment in segments for tensor in segment.outputs if tensor in self.optimized.factories}
        results = []
        for name, tensor in self._network.outputs.items():
            results.append((name, tensor, tensor in unclaimed))
            unclaimed.discard(tensor)
        return results

    @property
    def plans(self) -> dict[int, Plan]:
        """The cached plans of all contexts, by number. Within a segment, the most recently used comes last."""
        caches = [cache for context in list(self._contexts) for cache in list(context.plans.values())]
        return {plan.number: plan for cache in caches for plan in list(cache.values())}

    @property
    def working_bytes(self) -> int:
        """The size of the arenas that are acquired now."""
        return sum(context.held_bytes for context in list(self._contexts))

    @property
    def held_bytes(self) -> dict[str, int]:
        """`working_bytes`, by the name of the memory manager."""
        arenas = [pair for context in list(self._contexts) for pair in list(context.arenas.items())]
        managers = self.resources.registry.memory_managers
        return {m.name: sum(sum(arena.held or ()) for owner, arena in arenas if owner is m) for m in managers}

    def run(
        self, inputs: Any, out: Mapping[str, Array] | None = None, observer: Observer | None = None
    ) -> dict[str, Any]:
        try:
            if not self._network.state:
                return self._run(inputs, out, observer)
            with self.state.lock:
                results = self._run(inputs, out, observer)
                self.state.values = {name: results.pop(output) for name, output in self._network.state.items()}
                return results
        except Cancelled:
            raise RunError("The run was cancelled.") from None
        except MemoryError as fault:
            raise RunError(f"The system ran out of memory during the run: {fault}") from fault

    def _run(self, inputs: Any, out: Mapping[str, Array] | None, observer: Observer | None) -> dict[str, Any]:
        if type(inputs) is not dict:
            inputs = self._by_name(inputs)
        values = self._values(inputs)
        if self.input_hook:
            self.input_hook({name: values[tensor] for name, tensor, _ in self._feeds})
        targets = None if out is None else self._targets(out, inputs, values)
        context = self._take_context()
        try:
            context.observer = observer or self.observer
            started = self.last_used = time.monotonic_ns()
            self._runner.run(context, values, targets)
            if self.events.ring is not None:
                self.events.emit("run", self._network.name, context.number, start=started)
        finally:
            self._give_back(context)
        results = {
            name: values[tensor] if own else detached(values.get(tensor, tensor.value))
            for name, tensor, own in self._results
        }
        return results if out is None else results | _delivered(results, out)

    def _by_name(self, inputs: Any) -> Mapping[str, Any]:
        if isinstance(inputs, Mapping):
            return inputs
        required = [name for name in self.inputs if name not in self._network.defaults]
        if len(required) != 1:
            raise InputError(f"The model has {len(required)} inputs, so pass a dict with the keys {required}.")
        return {required[0]: inputs}

    def _values(self, inputs: Mapping[str, Any]) -> dict[Tensor, Any]:
        network = self._network
        if inputs.keys() != self.inputs.keys():
            absent = {name: None for name, info in self.inputs.items() if "optional" in (info.container or "")}
            fallback = absent | {name: value for name, value in network.defaults.items() if name in self.inputs}
            if (fallback | dict(inputs)).keys() != self.inputs.keys():
                raise name_error(inputs, [name for name in self.inputs if name not in fallback], self.inputs)
            inputs = fallback | dict(inputs)
        values = {tensor: clean_input(name, inputs[name], info) for name, tensor, info in self._feeds}
        for name in network.state:
            tensor = network.inputs[name]
            values[tensor] = clean_input(name, self.state.values.get(name, network.defaults[name]), tensor.info)
        return values

    def _targets(
        self, out: Mapping[str, Array], inputs: Mapping[str, Any], values: Mapping[Tensor, Any]
    ) -> dict[Tensor, Array]:
        """The caller's arrays that a plan can write straight into."""
        check_out(out, self.outputs, [*inputs.items(), *[(name, values[tensor]) for name, tensor, _ in self._feeds]])
        direct = {name for name, array in out.items() if array.flags.c_contiguous and array.flags.aligned}
        return {tensor: out[name] for name, tensor, own in self._results if own and name in direct}

    def _take_context(self) -> ExecutionContext:
        with self._lock:
            if self.closed:
                raise RunError("The model is closed.")
            if self._idle:
                context = self._idle.pop()
                context.runner.cancelled = False
                return context
            self._contexts.append(ExecutionContext(self.events, self._pool))
            return self._contexts[-1]

    def _give_back(self, context: ExecutionContext) -> None:
        with self._lock:
            if context.release_when_idle:
                self._release(context)
            self._idle.append(context)
        if self._budget:
            self._budget.make_room(0)

    def _provide(self, context: ExecutionContext, plan: Plan) -> None:
        for manager, layout in plan.arenas.items():
            manager.reserve(context, layout.allocations)
        if self._budget:
            self._budget.make_room(context.wanted_bytes - context.held_bytes)
        with self._lock:
            large_enough, context.provided = context.provided, set()  # True of no plan while an arena is replaced.
            try:
                self.resources.registry.acquire_memory(context)
            except BaseException:
                self.resources.registry.release_memory(context)
                raise
            large_enough.add(plan.number)
            context.provided = large_enough

    def _release(self, context: ExecutionContext) -> None:
        context.provided.clear()  # First: whatever cuts the rest off, no plan may run on a released arena.
        if any(arena.wanted for arena in context.arenas.values()):
            self.resources.registry.release_memory(context)
        context.release_when_idle = False

    def release_idle_memory(self) -> None:
        with self._lock:
            for context in self._idle:
                self._release(context)

    def free_working_memory(self) -> None:
        """Give the arenas back; the next run acquires them again. A run in progress does so when it ends."""
        with self._lock:
            for context in self._contexts:
                context.release_when_idle = True
            self.release_idle_memory()

    def cancel(self) -> None:
        """Make the runs in progress end with a RunError, soon."""
        for context in list(self._contexts):
            context.runner.cancelled = True

    def close(self) -> None:
        """Refuse further runs. Those in progress finish."""
        with self._lock:
            self.closed = True
            self.free_working_memory()


def _delivered(results: Mapping[str, Any], out: Mapping[str, Array]) -> dict[str, Array]:
    """Copy into those of the caller's arrays that no plan could write."""
    for name, array in out.items():
        if array is not (result := results[name]):
            if array.shape != np.shape(result):
                given, wanted = TensorInfo(array.shape, array.dtype), TensorInfo(np.shape(result), array.dtype)
                raise InputError(f"The out array for {name!r} is {given}, not {wanted}.")
            array[...] = result
    return dict(out)
