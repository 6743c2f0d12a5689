"""`armnn bench`."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from armnn_py.cli.options import Json, Options, takes_options
from armnn_py.cli.printing import print_feed, print_profile
from armnn_py.cli.text import ProgressBar, duration, heading, print_json, print_table, say, size, to_json
from armnn_py.events import Event
from armnn_py.inspection import Latency, Profile, Profiler, chrome_trace, latency, placement
from armnn_py.model import Model
from armnn_py.parsers import parse

_ROUNDS = 5  # The lists take turns, so that a change in the machine's load falls on all of them.
_MOST_RECORDED_RUNS = 20


@dataclass(frozen=True, slots=True)
class Result:
    backends: tuple[str, ...]
    """Those of the list that are available."""
    threads: int
    load_seconds: float
    first_run_seconds: float
    """It includes planning, and acquiring the working memory."""
    latency: Latency
    weight_bytes: int
    working_bytes: int
    profile: Profile | None


@dataclass(slots=True)
class _Entrant:
    model: Model
    inputs: dict[str, Any]
    load_seconds: float
    first_run_seconds: float = 0
    times: list[float] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def timed_run(self) -> float:
        started = time.perf_counter()
        self.model.run(self.inputs)
        return time.perf_counter() - started

    def record(self) -> None:
        """Runs of their own, since watching costs a little time."""
        with self.model.record() as self.events:
            for _ in range(min(len(self.times), _MOST_RECORDED_RUNS)):
                self.model.run(self.inputs)

    def result(self, profiled: bool) -> Result:
        loaded = self.model.loaded
        return Result(
            tuple(loaded.optimized.backends),
            loaded.resources.threads,
            self.load_seconds,
            self.first_run_seconds,
            latency(self.times),
            loaded.resources.weight_bytes,
            loaded.working_bytes,
            Profiler(self.events).report(placement(loaded)) if profiled else None,
        )


@takes_options
def bench(
    options: Options,
    runs: Annotated[int | None, Option(min=1, metavar="N", help="Time this many runs, however long they take.")] = None,
    seconds: Annotated[float, Option(min=0, max=86400, help="Otherwise, time each list for about this long.")] = 2,
    warmup: Annotated[int, Option(min=0, metavar="N", help="Runs that are not timed, after the first.")] = 2,
    profile: Annotated[bool, Option("--profile", help="Add a table of the time by layer.")] = False,
    trace: Annotated[Path | None, Option(metavar="FILE.json", help="Write a Chrome trace, for Perfetto.")] = None,
    json: Json = False,
) -> None:
    """Measure latency, load time and memory. Give --backends several times to see the lists side by side."""
    feed = options.feed(parse(options.path))
    with ExitStack() as stack:
        entrants = []
        for backends in options.backend_lists():
            started = time.perf_counter()
            model = stack.enter_context(options.load(backends))
            entrants.append(entrant := _Entrant(model, feed.arrays, time.perf_counter() - started))
            entrant.first_run_seconds, *_ = [entrant.timed_run() for _ in range(1 + warmup)]
        _race(entrants, runs, seconds)
        for entrant in entrants if profile or trace else ():
            entrant.record()
        results = [entrant.result(profile) for entrant in entrants]
        if trace:
            titles = [f"{number}: {','.join(result.backends)}" for number, result in enumerate(results, 1)]
            recordings = [(placement(entrant.model.loaded), entrant.events) for entrant in entrants]
            trace.write_text(to_json(chrome_trace(dict(zip(titles, recordings, strict=True)))))
    if json:
        print_json({"model": options.path, "inputs": feed.notes, "results": results})
        return
    print_feed(feed)
    _print_results(options.path.name, results)
    if trace:
        say(f"Wrote {trace}, which Perfetto opens.")


def _race(entrants: Sequence[_Entrant], runs: int | None, seconds: float) -> None:
    with ProgressBar("Timing") as progress:
        for round in range(1, _ROUNDS + 1):
            for entrant in entrants:
                if runs:
                    entrant.times += [entrant.timed_run() for _ in range(len(entrant.times), runs * round // _ROUNDS)]
                    continue
                deadline = time.perf_counter() + seconds / _ROUNDS
                while len(entrant.times) < round or time.perf_counter() < deadline:
                    entrant.times.append(entrant.timed_run())
            progress(round, _ROUNDS)


def _print_results(title: str, results: Sequence[Result]) -> None:
    heading(title)
    columns = []
    for result in results:
        spread = result.latency
        times = {"median": spread.p50, "90th percentile": spread.p90, "99th percentile": spread.p99}
        times |= {"fastest": spread.min, "slowest": spread.max, "mean": spread.mean}
        times |= {"load": result.load_seconds, "first run": result.first_run_seconds}
        column = {name: duration(value) for name, value in times.items()}
        column |= {"weights": size(result.weight_bytes), "working memory": size(result.working_bytes)}
        column |= {"runs": f"{spread.runs:,}", "threads": str(result.threads)}
        if len(results) > 1:
            column["speed"] = f"{results[0].latency.p50 / spread.p50:.3g}x"
        columns.append(column)
    titles = [f">{','.join(result.backends)}" for result in results]
    print_table(["", *titles], [[name, *(column[name] for column in columns)] for name in columns[0]])
    for result in results:
        if result.profile:
            print_profile(result.profile, ",".join(result.backends))
