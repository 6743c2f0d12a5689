"""Where the time goes, from the event stream."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from armnn_py.events import Event
from armnn_py.inspection.placement import Placement


@dataclass(frozen=True, slots=True)
class LayerProfile:
    """Means for one run. A layer in a Loop is called several times in it."""

    name: str
    op: str
    backend: str
    kernel: str
    calls: float
    seconds: float
    share: float
    """Of the time of all layers. That of an If or Loop includes its inner layers."""
    flops: float | None
    bytes: float

    @property
    def gflops(self) -> float | None:
        """Thousands of millions of operations a second."""
        return self.flops / self.seconds / 1e9 if self.flops and self.seconds else None


@dataclass(frozen=True, slots=True)
class Profile:
    runs: int
    seconds: float
    """The mean time of a run."""
    layers: tuple[LayerProfile, ...]
    """Those that ran, in execution order."""
    copied_bytes: float


class Profiler:
    """Sums events as they come, in a fixed amount of memory."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._nanoseconds, self._calls = Counter[str](), Counter[str]()
        self._runs = self._run_nanoseconds = self._copied = 0
        self.add(events)

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.kind == "layer":
                self._nanoseconds[event.name] += event.end - event.start
                self._calls[event.name] += 1
            elif event.kind == "run":
                self._runs += 1
                self._run_nanoseconds += event.end - event.start
            elif event.kind == "copy":
                self._copied += event.size

    def report(self, placement: Placement) -> Profile:
        runs, spent = max(self._runs, 1), self._nanoseconds
        outermost = [layer for layer in placement.layers if not layer.depth]
        total = sum(spent[layer.name] for layer in outermost) or 1
        # Outermost layers run once a run, so their own counts hold while a run is under way or events were lost.
        divisors = {layer.name: self._calls[layer.name] for layer in outermost}
        layers = []
        for layer in placement.layers:
            if count := self._calls[layer.name]:
                calls, share = count / divisors.get(layer.name, runs), spent[layer.name] / total
                seconds, flops = spent[layer.name] / count * calls / 1e9, layer.flops and layer.flops * calls
                identity = layer.name, layer.op, layer.backend, layer.kernel
                layers.append(LayerProfile(*identity, calls, seconds, share, flops, layer.bytes * calls))
        return Profile(self._runs, self._run_nanoseconds / runs / 1e9, tuple(layers), self._copied / runs)


@dataclass(frozen=True, slots=True)
class Latency:
    """In seconds."""

    runs: int
    mean: float
    min: float
    p50: float
    p90: float
    p99: float
    max: float


def latency(seconds: Sequence[float]) -> Latency:
    """Of at least one run."""
    return Latency(len(seconds), float(np.mean(seconds)), *np.percentile(seconds, [0, 50, 90, 99, 100]).tolist())
