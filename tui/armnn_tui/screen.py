"""The screen: the views, the selection that they share, and the lines around them."""

from __future__ import annotations

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.screen import Screen
from textual.widgets import ContentSwitcher, Footer, Input, LoadingIndicator, Static, Tab, Tabs

from armnn_tui.model_session import ModelSession
from armnn_tui.session import Session, Status
from armnn_tui.summary import device_line, figure_lines, latency_title, title_line
from armnn_tui.text import duration, plain
from armnn_tui.themes import palette
from armnn_tui.views.comparison import ComparisonView
from armnn_tui.views.details import Details
from armnn_tui.views.factories import FactoriesView
from armnn_tui.views.layers import LayersView
from armnn_tui.views.memory import MemoryView
from armnn_tui.views.network import NetworkView
from armnn_tui.views.program import ProgramView
from armnn_tui.views.tensor import TensorView
from armnn_tui.views.view import Select, View
from armnn_tui.watch import Snapshot, Watch
from armnn_tui.widgets.plot import Plot

WIDE, TALL = 140, 36


class MainScreen(Screen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL, "-tall")]  # noqa: RUF012
    AUTO_FOCUS = ""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.status, self.fault = session, Status(), ""
        self.snapshot: Snapshot | None = None
        self._watch: Watch | None = None
        self.selected: str | None = None
        self._details: bool | None = None
        """None leaves it to the width."""
        last = ComparisonView(session, id="last") if isinstance(session, ModelSession) else ProgramView(id="last")
        self.views: list[View] = [
            NetworkView(id="network"),
            LayersView(id="layers"),
            FactoriesView(id="factories"),
            MemoryView(id="memory"),
            TensorView(id="tensor"),
            last,
        ]
        self.view = last if isinstance(last, ProgramView) else self.views[0]
        self._lines: dict[str, Text] = {}

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        yield Static(id="devices")
        tabs = Tabs(
            *(Tab(f"{n} {view.TITLE}", id=view.id) for n, view in enumerate(self.views, 1)), active=self.view.id
        )
        tabs.can_focus = False
        yield tabs
        yield Vertical(LoadingIndicator(), Static(id="task"), id="waiting")
        yield Container(ContentSwitcher(*self.views, initial=self.view.id), Details(), id="body")
        yield Plot(duration, rolling=True, id="latency")
        yield Static(id="fault")
        yield Input(placeholder="Search: enter keeps it, esc clears it", id="search", compact=True)
        yield Static(id="figures")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.query_one("#search").display = self.query_one("#latency").display = False
        self.app.theme_changed_signal.subscribe(self, lambda _: self._restyle())
        self.draw()

    def on_resize(self) -> None:
        self.draw()

    def _restyle(self) -> None:
        self.draw()
        self.view.redraw()

    def adopt(self, status: Status) -> None:
        halted, self.status = status.halt != self.status.halt and status.halt, status
        if halted:
            self._watch, self.selected = status.snapshots[halted[0]].watch, halted[1]
        self.draw()

    def look_at(self, snapshot: Snapshot) -> None:
        self._watch = snapshot.watch
        self.draw()

    def _choose_snapshot(self) -> Snapshot | None:
        """Keep to the same network, and to the layer that does the selected one's work after a reload."""
        snapshots, old = self.status.snapshots, self.snapshot
        self.snapshot = new = next(
            (x for x in snapshots if x.watch is self._watch), snapshots[0] if snapshots else None
        )
        self._watch = new and new.watch
        if new and self.selected not in new.layers:
            sources = old.layers[self.selected].sources if old and self.selected in old.layers else ()
            heirs = [layer for layer in new.placement.layers if set(sources) & set(layer.sources)]
            self.selected = next((x.name for x in (*heirs, *new.placement.blocked, *new.placement.layers)), None)
        return new

    def _line(self, id: str, text: Text) -> None:
        """Laying the screen out again is dear, so it is done only if the line's height may have changed."""
        old, self._lines[id] = self._lines.get(id), text
        if old != text:
            widget = self.query_one(f"#{id}", Static)
            widget.update(text, layout=not old or id == "fault" or old.plain.count("\n") != text.plain.count("\n"))
            widget.display = bool(text)

    def draw(self) -> None:
        snapshot, status, colours, (width, height) = self._choose_snapshot(), self.status, palette(self), self.size
        program, details, latency = (
            isinstance(self.view, ProgramView),
            self.query_one(Details),
            self.query_one("#latency", Plot),
        )
        self._line("title", title_line(self.session.title, snapshot, status, colours, width))
        self._line("task", Text(status.task or "Waiting for a network"))
        self._line("fault", Text(" ".join(plain(line.strip()) for line in self.fault.split("\n"))))
        self._line("devices", device_line(snapshot.placement, colours, width) if snapshot else Text(" "))
        before = self.session.before if isinstance(self.session, ModelSession) else None
        self._line("figures", figure_lines(snapshot, before, colours, width >= WIDE) if snapshot else Text())
        self.query_one("#body").display = ready = bool(snapshot or program)
        self.query_one("#waiting").display = not ready
        self.query_one(LoadingIndicator).auto_refresh = None if ready else 1 / 16
        details.display = self.view.DETAILS and (width >= WIDE if self._details is None else self._details)
        latency.display = bool(snapshot and snapshot.latencies) and (
            status.repeating or (latency.display and height >= TALL)
        )
        if snapshot:
            self.view.show(snapshot, self.selected)
            if details.display:
                details.show(snapshot, self.selected)
            if latency.display:
                latency.show(snapshot.latencies)
                latency.border_title = latency_title(snapshot)
        if isinstance(self.view, ProgramView):
            self.view.show_all(status, snapshot)
        if ready and not self.focused:
            self.call_after_refresh(self._focus_view)

    def _focus_view(self) -> None:
        self.set_focus(self.view if self.view.can_focus else self.view.query("Table").first())

    def go_to_view(self, number: int) -> None:
        self.query_one(Tabs).active = self.views[number].id or ""

    def on_tabs_tab_activated(self, message: Tabs.TabActivated) -> None:
        self.view = next(view for view in self.views if view.id == message.tab.id)
        self.query_one(ContentSwitcher).current = self.view.id
        search = self.query_one("#search", Input)
        search.value, search.display = self.view.search, bool(self.view.search)
        self.draw()
        self._focus_view()

    def toggle_details(self) -> None:
        self._details = not self.query_one(Details).display
        self.draw()

    def open_search(self) -> None:
        search = self.query_one("#search", Input)
        search.display = True
        self.set_focus(search)

    def clear(self) -> None:
        """The search, and the error."""
        search = self.query_one("#search", Input)
        search.value, search.display, self.fault = "", False, ""
        self._focus_view()
        self.draw()

    def on_input_changed(self, message: Input.Changed) -> None:
        self.view.search = message.value
        self.view.redraw()
        self.draw()

    def on_input_submitted(self, message: Input.Submitted) -> None:
        message.input.display = bool(message.value)
        self._focus_view()
        if isinstance(self.view, NetworkView) and message.value:
            self.view.find_next()

    def on_select(self, message: Select) -> None:
        self.selected = message.layer
        self.draw()

    def on_program_view_chosen(self, message: ProgramView.Chosen) -> None:
        self.look_at(message.snapshot)

    def on_tensor_view_wanted(self, message: TensorView.Wanted) -> None:
        if self._watch and self._watch.loaded and self._watch.inputs is not None:
            self.session.driver.look_into(self._watch, message.tensor)
