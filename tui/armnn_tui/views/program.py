"""For `--exec`: the program's networks, the working memory that they hold between them, and what it prints."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual.app import ComposeResult
from textual.message import Message
from textual.widgets import Log

from armnn_py.cli.text import duration, plain, size
from armnn_tui.session import Status
from armnn_tui.summary import backend_counts
from armnn_tui.text import brief
from armnn_tui.themes import palette
from armnn_tui.views.view import View
from armnn_tui.watch import Snapshot
from armnn_tui.widgets.plot import Plot
from armnn_tui.widgets.table import Column, Table


class ProgramView(View):
    TITLE = "Program"
    DEFAULT_CSS = """
    ProgramView > Table { height: auto; min-height: 2; max-height: 40%; }
    ProgramView > Plot, ProgramView > Log { border-top: solid $border-blurred; border-title-color: $foreground; }
    ProgramView > Plot { height: 4; }
    ProgramView > Log { background: $background; padding: 0 1; overflow: auto auto; }
    """

    @dataclass
    class Chosen(Message):
        snapshot: Snapshot

    def compose(self) -> ComposeResult:
        columns: list[Column[Snapshot]] = [
            Column("Network", 10, lambda x: x.watch.title, stretch=1),
            Column("Input", 18, lambda x: ", ".join(map(brief, x.placement.inputs)), stretch=1, needs=100),
            Column("Layers", 12, lambda x: backend_counts(x.placement, palette(self)), stretch=1),
            Column("Runs", 6, lambda x: f"{x.runs:,}", lambda x: x.runs),
            Column(
                "Median",
                9,
                lambda x: duration(x.latency.p50) if x.latency else "",
                lambda x: x.latency.p50 if x.latency else 0,
            ),
            Column(
                "Weights",
                10,
                lambda x: size(x.memory[0].weights) if x.memory else "",
                lambda x: x.memory[0].weights if x.memory else 0,
                needs=100,
            ),
            Column("Arena", 10, lambda x: size(x.arena_bytes), lambda x: x.arena_bytes),
            Column("Held", 10, self._held, lambda x: sum(x.held.values())),
        ]
        self.table, self.plot = Table(columns, empty="The program has loaded no network yet."), Plot(size)
        self.output, self._printed = Log(max_lines=2000), 0
        self.output.border_title = "Output"
        yield from (self.table, self.plot, self.output)

    def _held(self, snapshot: Snapshot) -> Text:
        if held := sum(snapshot.held.values()):
            return Text(size(held), palette(self).good)
        return Text("released" if snapshot.watch.loaded else "closed", palette(self).muted)

    def draw(self, snapshot: Snapshot, moved: bool) -> None:
        """It shows every network, through `show_all`."""

    def show_all(self, status: Status, current: Snapshot | None) -> None:
        rows = [snapshot for snapshot in status.snapshots if self.matches(snapshot.watch.title)]
        self.table.show(rows, lambda snapshot: snapshot is current)
        self.plot.show(totals := _held_over_time(status.snapshots))
        self.plot.border_title = (
            f"Working memory, at each acquire and release: {size(totals[-1])} now, {size(max(totals))} at most"
        )
        if (transcript := status.transcript) and (new := transcript.count - self._printed):
            self._printed = transcript.count
            self.output.write_lines(plain(Text.from_ansi(line.expandtabs()).plain) for line in transcript.lines[-new:])

    def on_table_highlighted(self, message: Table.Highlighted) -> None:
        self.post_message(self.Chosen(message.row))


def _held_over_time(snapshots: Sequence[Snapshot]) -> list[int]:
    """Worked back from the present, as far as every network's events are still kept."""
    events = sorted((event for each in snapshots for event in each.arena_events), key=lambda event: -event.end)
    totals = [sum(sum(snapshot.held.values()) for snapshot in snapshots)]
    for event in events[:200]:
        totals.append(max(0, totals[-1] + (event.size if event.kind == "release" else -event.size)))
    return totals[::-1]
