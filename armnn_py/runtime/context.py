"""Execution contexts: what one run has to itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from armnn_py._ext.pool import ThreadPool
from armnn_py._ext.program import Runner
from armnn_py.events import EventStream
from armnn_py.graph import Layer, Tensor
from armnn_py.memory import MemoryContext

if TYPE_CHECKING:
    from armnn_py.runtime.plan import Plan

Observer: TypeAlias = Callable[[Layer, Callable[[Tensor], Any]], None]
"""Called after each layer, with a function that gives a copy of one of its outputs. It may block, to pause the run."""


class ExecutionContext(MemoryContext):
    def __init__(self, events: EventStream, pool: ThreadPool) -> None:
        super().__init__(events)
        self.runner = Runner(pool, self.number)
        self.plans: defaultdict[object, dict[object, Plan]] = defaultdict(dict)
        """For each segment, its plans by key, the least recently used first."""
        self.provided: set[int] = set()
        """The numbers of the plans that the arenas, as they are now, are known to be large enough for."""
        self.observer: Observer | None = None
        self.release_when_idle = False
