"""A plan: one segment's handles, offsets and steps, for one set of input shapes in one context."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from armnn_py._ext.program import Program, StepFailure
from armnn_py.backends import Steps
from armnn_py.errors import InputError, RunError
from armnn_py.events import Kind
from armnn_py.graph import Array, Layer, Tensor, TensorInfo
from armnn_py.memory import ArenaLayout, Block, MemoryManager, TensorHandle
from armnn_py.memory.results import FEWEST_RECYCLED
from armnn_py.runtime.context import ExecutionContext


@dataclass(frozen=True, slots=True)
class Port:
    """Where a host value enters or leaves a plan. A shared one is the caller's own memory; another is copied."""

    tensor: Tensor
    handle: TensorHandle
    shared: bool


@dataclass(eq=False)
class Plan:
    number: int
    layers: Sequence[Layer]
    """Positions in this list are the times at which blocks live."""
    shapes: Mapping[Tensor, tuple[int, ...]]
    handles: Mapping[Tensor, TensorHandle]
    """Of every tensor that one of the layers writes."""
    blocks: Mapping[TensorHandle, Block]
    """Of every handle that is no view and lies in an arena. Scratch is in `scratch`."""
    scratch: Sequence[tuple[MemoryManager, Block]]
    in_place: frozenset[Tensor]
    """The tensors that overwrite an input of their layer."""
    arenas: Mapping[MemoryManager, ArenaLayout]
    steps: Sequence[Steps]
    device_steps: Mapping[int, Sequence[Any]]
    """By position, the steps that only enqueue work. `Workload.on_device` says what more they can do."""
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    borrowers: Sequence[TensorHandle]
    """The handles that hold the caller's memory, or another factory's, and let go of it after each run."""
    values: Mapping[Tensor, Array]
    """The segment's outputs that planning has already computed."""
    program: Program

    def run(self, context: ExecutionContext, values: dict[Tensor, Any], out: Mapping[Tensor, Array] | None) -> None:
        """Read the inputs from `values`, and add the outputs, which are new arrays unless `out` has them."""
        try:
            for port in self.inputs:
                if port.shared:
                    port.handle.buffer.attach(values[port.tensor])
                elif port.handle.size:
                    port.handle.write(values[port.tensor])
            for port in self.outputs:
                handle = port.handle
                array = out.get(port.tensor) if out else None
                if array is None:
                    recycled = handle.size >= FEWEST_RECYCLED and context.results.get(port.tensor)
                    array = recycled.array_for(handle) if recycled else np.empty(handle.shape, handle.info.dtype)
                elif array.shape != handle.shape:
                    given = TensorInfo(array.shape, array.dtype)
                    raise InputError(f"The out array for {port.tensor.name!r} is {given}, not {handle.info}.")
                values[port.tensor] = array
                if port.shared:
                    handle.buffer.attach(array)
            if context.events.ring is None and context.observer is None:
                self.program.run(context.runner)
                self._read_outputs(values)
            else:
                self._time_device_steps(True)
                try:
                    self._run_watched(context, values)
                finally:
                    self._time_device_steps(False)
        except StepFailure as fault:
            raise RunError(f"{self.layers[self.program.current]}: {fault}") from None
        finally:
            for handle in self.borrowers:
                handle.buffer.detach()
        if self.values:
            values.update(self.values)

    def _time_device_steps(self, timed: bool) -> None:
        for steps in self.device_steps.values():
            for step in steps:
                step.timed = timed

    def _read_outputs(self, values: Mapping[Tensor, Any]) -> None:
        for port in self.outputs:
            if not port.shared and port.handle.size:
                port.handle.read(values[port.tensor])

    def _run_watched(self, context: ExecutionContext, values: Mapping[Tensor, Any]) -> None:
        events, observer, ring = context.events, context.observer, context.events.ring
        for port in self.inputs:
            kind: Kind = "import" if port.shared else "copy"
            events.emit(kind, port.tensor.name, context.number, size=port.handle.nbytes, plan=self.number)
        if observer:
            for index, layer in enumerate(self.layers):
                self.program.run(context.runner, None, True, index, index + 1)
                if index in self.device_steps:
                    self.read(layer.output)  # Waits for the device, whose times are only known then.
                self._emit_layer(context, index)
                observer(layer, self.read)
        else:
            self.program.run(context.runner, None if self.device_steps else ring, True)
        started = time.monotonic_ns()
        self._read_outputs(values)
        if self.device_steps and not observer:
            for index in range(len(self.layers)):
                self._emit_layer(context, index)
        for port in self.outputs:
            kind, start = ("export", 0) if port.shared else ("copy", started)
            events.emit(kind, port.tensor.name, context.number, size=port.handle.nbytes, plan=self.number, start=start)
        events.flush()

    def _emit_layer(self, context: ExecutionContext, index: int) -> None:
        if context.events.ring is None:
            return
        layer, (start, end) = self.layers[index], self.program.span(index)
        if steps := self.device_steps.get(index):
            start, end = steps[0].span()[0], steps[-1].span()[1]
        size = sum(self.handles[tensor].nbytes for tensor in layer.outputs)
        context.events.emit("layer", layer.name, context.number, size=size, plan=self.number, start=start, end=end)

    def read(self, tensor: Tensor) -> Array:
        """A copy of a tensor, while it is live."""
        handle = self.handles[tensor]
        array = np.empty(handle.shape, handle.dtype)
        if handle.size:
            handle.read(array)
        return array
