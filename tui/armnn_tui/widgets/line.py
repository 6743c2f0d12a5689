"""A line or two of text that changes often. It takes no room while it is empty."""

from rich.text import Text
from textual.widgets import Static


class Line(Static):
    text: Text | None = None

    def show(self, text: Text) -> None:
        """Laying the screen out is dear, so it is done only if the height may have changed."""
        old, self.text = self.text, text
        if text != old:
            self.display = bool(text)
            wraps = self.styles.text_wrap == "wrap"
            self.update(text, layout=wraps or not old or old.plain.count("\n") != text.plain.count("\n"))
