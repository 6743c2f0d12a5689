from collections.abc import Callable, Sequence

from armnn_py._ext.pool import ThreadPool
from armnn_py._ext.ring import EventRing

class StepFailure(Exception): ...
class Cancelled(Exception): ...

class Runner:
    cancelled: bool
    def __init__(self, pool: ThreadPool, context: int) -> None: ...

class Program:
    length: int
    current: int
    def __init__(self, layers: list[tuple[Sequence[Callable[[], object]], int, int]], plan: int) -> None: ...
    def span(self, layer: int) -> tuple[int, int]: ...
    def run(
        self, runner: Runner, ring: EventRing | None = None, timed: bool = False, first: int = 0, end: int = -1
    ) -> None: ...
