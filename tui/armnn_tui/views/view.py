"""What the app asks of a view."""

from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.geometry import Size
from textual.message import Message

from armnn_tui.watch import Snapshot
from armnn_tui.widgets.pane import Pane


@dataclass
class Select(Message):
    """The user has chosen a layer."""

    layer: str


class View(Pane):
    TITLE: ClassVar[str]
    DETAILS: ClassVar[bool] = False
    """Whether the selected layer's details go beside it."""

    snapshot: Snapshot | None = None
    selected: str | None = None
    search = ""
    _drawn_at = Size()

    def show(self, snapshot: Snapshot, selected: str | None) -> None:
        """Called while the view is in front, whenever either may have changed."""
        if snapshot is not self.snapshot or selected != self.selected:
            moved = selected != self.selected or not self.snapshot or snapshot.watch is not self.snapshot.watch
            self.snapshot, self.selected = snapshot, selected
            self.draw(snapshot, moved)

    def draw(self, snapshot: Snapshot, moved: bool) -> None:
        """With `moved`, the selection is new and should be scrolled to."""
        raise NotImplementedError

    def redraw(self) -> None:
        if self.snapshot:
            self.draw(self.snapshot, True)

    def on_resize(self, event: events.Resize) -> None:
        if event.size != self._drawn_at:
            self._drawn_at = event.size
            self.redraw()

    def matches(self, *texts: str) -> bool:
        """Whether each word of the search is somewhere in the texts."""
        return not self.search or all(word in " ".join(texts).lower() for word in self.search.lower().split())
