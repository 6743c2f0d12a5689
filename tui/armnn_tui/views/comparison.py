"""The backends in use against a reference, layer by layer."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from armnn_py.cli.text import plain
from armnn_py.inspection import Comparison, LayerComparison
from armnn_py.inspection.comparison import REFERENCE
from armnn_tui.dialogs.form import Field, Form
from armnn_tui.model_session import ModelSession
from armnn_tui.session import explained
from armnn_tui.themes import palette
from armnn_tui.views.view import Select, View
from armnn_tui.watch import Snapshot, Watch
from armnn_tui.widgets.plot import meter
from armnn_tui.widgets.table import Column, Table

_DECADES = 8  # The bars run from an error of 1e-8 to one of 1.


class ComparisonView(View):
    TITLE, DETAILS = "Compare", True
    DEFAULT_CSS = "ComparisonView > Static { height: auto; padding: 0 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("a", "choose_reference", "Against")]

    def __init__(self, session: ModelSession, id: str) -> None:
        super().__init__(id=id)
        self.comparison: Comparison | None = None
        self._session, self._reference = session, ",".join(REFERENCE)
        self._key: object = None

    def compose(self) -> ComposeResult:
        columns: list[Column[LayerComparison]] = [
            Column("Layer", 10, lambda x: x.name, stretch=3, path=True),
            Column("Operator", 9, lambda x: x.op, stretch=1),
            Column("Backend", 8, lambda x: palette(self).badge(x.backend)),
            *self._error_columns("Own error", lambda x: x.own_error),
            *self._error_columns("Accumulated", lambda x: x.accumulated_error),
            Column("", 7, lambda x: Text("✗ wrong", palette(self).bad) if x.wrong else Text("✓", palette(self).good)),
        ]
        self.verdict, self.table = Static(), Table(columns)
        yield self.verdict
        yield self.table

    def _error_columns(self, title: str, error: Callable[[LayerComparison], float]) -> list[Column[LayerComparison]]:
        def bar(layer: LayerComparison) -> Text:
            share = 0 if layer.in_steps or not error(layer) else 1 + math.log10(error(layer)) / _DECADES
            return Text(meter(share, 12), palette(self).bad if layer.wrong else palette(self).accent)

        return [Column(title, 12, lambda x: x.worded(error(x)), error), Column("", 12, bar, needs=110)]

    def draw(self, snapshot: Snapshot, moved: bool) -> None:
        watch = snapshot.watch
        if watch.inputs is None:
            self.comparison = None
            self.verdict.update("There is nothing to compare until the model has run.")
        elif (key := (watch, id(watch.inputs), self._reference)) != self._key:
            self._key, self.comparison = key, None
            self.verdict.update(Text(f"Running on {plain(self._reference)}…"))
            self._session.spawn(partial(self._compare, key, watch))
        if found := self.comparison:
            style = f"bold {palette(self).bad}" if found.first_wrong else palette(self).good
            self.verdict.update(Text.assemble(plain(found.title), ". ", (plain(found.verdict), style)))
        rows = [x for x in found.layers if self.matches(x.name, x.op, x.backend, "wrong" * x.wrong)] if found else []
        self.table.show(rows, lambda layer: layer.name == self.selected)
        if moved:
            self.table.reveal()

    def _compare(self, key: object, watch: Watch) -> None:
        def progress(done: int, total: int) -> None:
            if key != self._key or not self.is_running:
                raise InterruptedError
            self.call_later(self._adopt, key, f"Comparing {meter(done / total, 20)} {done} of {total}")

        try:
            self.call_later(self._adopt, key, self._session.compare(watch, self._reference.split(","), progress))
        except Exception as fault:
            self.call_later(self._adopt, key, explained(fault))

    def _adopt(self, key: object, outcome: Comparison | str) -> None:
        if key != self._key:
            return
        if isinstance(outcome, str):
            self.verdict.update(Text(plain(outcome)))
            return
        self.comparison = outcome
        self.redraw()
        if outcome.first_wrong:
            self.post_message(Select(outcome.first_wrong.name))

    def action_choose_reference(self) -> None:
        def chosen(answers: dict[str, str] | None) -> None:
            if answers:
                self._reference = answers["Backends"].replace(" ", "")
                self.redraw()

        field = Field("Backends", self._reference, "in order, with commas")
        self.app.push_screen(Form("Compare against", [field]), chosen)

    def on_table_highlighted(self, message: Table.Highlighted) -> None:
        self.post_message(Select(message.row.name))
