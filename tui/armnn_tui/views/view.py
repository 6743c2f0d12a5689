"""What the app asks of a view."""

from dataclasses import dataclass
from typing import ClassVar

from textual.message import Message
from textual.widget import Widget

from armnn_tui.watch import Snapshot


@dataclass
class Select(Message):
    """The user has chosen a layer."""

    layer: str


class View(Widget):
    DEFAULT_CSS = "View { height: 1fr; width: 1fr; }"
    TITLE: ClassVar[str]
    DETAILS: ClassVar[bool] = False
    """Whether the selected layer's details go beside it."""

    snapshot: Snapshot | None = None
    selected: str | None = None
    search = ""

    def show(self, snapshot: Snapshot, selected: str | None) -> None:
        """Called while the view is in front, whenever either may have changed."""
        moved = selected != self.selected or not self.snapshot or snapshot.watch is not self.snapshot.watch
        self.snapshot, self.selected = snapshot, selected
        self.draw(snapshot, moved)

    def draw(self, snapshot: Snapshot, moved: bool) -> None:
        """With `moved`, the selection is new and should be scrolled to."""
        raise NotImplementedError

    def redraw(self) -> None:
        if self.snapshot:
            self.draw(self.snapshot, True)

    def on_resize(self) -> None:
        self.redraw()

    def matches(self, *texts: str) -> bool:
        """Whether each word of the search is somewhere in the texts."""
        return not self.search or all(word in " ".join(texts).lower() for word in self.search.lower().split())
