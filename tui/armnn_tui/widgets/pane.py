"""A container that its children cover, so that no time is spent on painting it."""

from textual.widget import Widget


class Pane(Widget):
    DEFAULT_CSS = "Pane { width: 1fr; height: 1fr; }"
    BLANK = True
