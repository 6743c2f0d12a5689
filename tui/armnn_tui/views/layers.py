"""The table of layers."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult

from armnn_py.cli.text import duration, plain, size
from armnn_py.inspection import LayerProfile, LayerReport
from armnn_tui.text import brief, operation, remarks
from armnn_tui.themes import palette
from armnn_tui.views.view import Select, View
from armnn_tui.watch import Snapshot
from armnn_tui.widgets.plot import meter
from armnn_tui.widgets.table import Column, Table


class LayersView(View):
    TITLE, DETAILS = "Layers", True

    def compose(self) -> ComposeResult:
        columns: list[Column[LayerReport]] = [
            Column("Layer", 10, lambda x: x.name, stretch=5, path=True),
            Column("Operator", 9, lambda x: "┊" * x.depth + operation(x), stretch=2),
            Column("Backend", 9, lambda x: palette(self).badge(x.backend)),
            Column("Kernel", 14, self._kernel, stretch=1, needs=100),
            Column("Output", 17, lambda x: ", ".join(dict.fromkeys(map(brief, x.outputs)))),
            self._timed("Time", 8, lambda x: x.seconds, duration),
            self._timed("Share", 6, lambda x: x.share, "{:.1%}".format),
            Column("", 8, self._meter, needs=120),
            self._timed("GFLOP/s", 8, lambda x: x.gflops, "{:.1f}".format),
            Column("Bytes", 9, lambda x: size(x.bytes) if x.bytes else "", lambda x: x.bytes, needs=90),
        ]
        self.table = Table(columns, empty="No layer matches.")
        self._largest_share = 1.0
        yield self.table

    def _profile(self, layer: LayerReport) -> LayerProfile | None:
        return self.snapshot.times.get(layer.name) if self.snapshot and not layer.elided else None

    def _timed(
        self, title: str, width: int, figure: Callable[[LayerProfile], float | None], unit: Callable[[float], str]
    ) -> Column[LayerReport]:
        def number(layer: LayerReport) -> float | None:
            return figure(timed) if (timed := self._profile(layer)) else None

        return Column(title, width, lambda x: "" if (value := number(x)) is None else unit(value), number)

    def _kernel(self, layer: LayerReport) -> Text:
        notes = remarks(layer) + ["no work"] * layer.elided
        kernel = [layer.kernel] if layer.kernel and not layer.elided else []
        return Text(plain(", ".join(notes + kernel)), palette(self).notice if notes else "")

    def _meter(self, layer: LayerReport) -> Text:
        share = timed.share if (timed := self._profile(layer)) else 0
        return Text(meter(share / self._largest_share, 8), palette(self).colour(layer.backend))

    def draw(self, snapshot: Snapshot, moved: bool) -> None:
        self._largest_share = max((layer.share for layer in snapshot.profile.layers), default=0) or 1
        rows = [
            layer
            for layer in snapshot.placement.layers
            if not self.search
            or self.matches(layer.name, operation(layer), layer.backend, layer.kernel, *remarks(layer))
        ]
        self.table.show(rows, lambda layer: layer.name == self.selected)
        if moved:
            self.table.reveal()

    def on_table_highlighted(self, message: Table.Highlighted) -> None:
        self.post_message(Select(message.row.name))
