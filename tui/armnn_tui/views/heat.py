"""A matrix as a heat map."""

import numpy as np
from rich.segment import Segment
from rich.text import Text
from textual.color import Gradient
from textual.strip import Strip
from textual.widget import Widget

from armnn_py.graph import Array
from armnn_tui.widgets.pixels import pixel_line

_GRADIENT = Gradient.from_colors("#1b0c41", "#6a176e", "#bc3754", "#f37819", "#f6d746", "#fcffa4", quality=48)
_COLOURS = [colour.hex6 for colour in _GRADIENT.colors]
_NOT_FINITE = "#00e5ff"


def scale_text(plane: Array) -> Text:
    """The key to a plane's colours."""
    finite = plane[np.isfinite(plane)]
    if not finite.size:
        text = Text()
    elif (low := finite.min()) == (high := finite.max()):
        text = Text(f"all {low:.3g}")
    else:
        text = Text.assemble(f"{low:.3g} ", *(("█", colour) for colour in _COLOURS[::6]), f" {high:.3g}")
    return text if finite.size == plane.size else Text.assemble(text, (" █", _NOT_FINITE), " not finite")


def _resampled(plane: Array, rows: int, columns: int) -> Array:
    """Enlarged by repeating, or reduced to the largest of each block so that no peak or NaN is missed."""
    for axis, count in enumerate((rows, columns)):
        plane = np.maximum.reduceat(plane, np.arange(count) * plane.shape[axis] // count, axis)
    return plane


class HeatMap(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.plane: Array = np.zeros((0, 0))
        self._lines: list[Strip] | None = None

    def show(self, plane: Array) -> None:
        self.plane, self._lines = plane, None
        self.refresh()

    def on_resize(self) -> None:
        self._lines = None

    def _draw(self) -> list[Strip]:
        plane, (width, height) = self.plane, self.size
        if not plane.size or not width or not height:
            return []
        if plane.shape[0] == 1 and plane.size > width:  # A long vector is wrapped, as text is.
            columns = max(int(np.ceil(np.sqrt(plane.size * width / (2 * height)))), 1)
            plane = np.pad(plane[0], (0, -plane.size % columns), mode="minimum").reshape(-1, columns)
        zoom = min(2 * height / plane.shape[0], width / plane.shape[1])
        rows, columns = (max(1, int(side * (zoom if zoom < 1 else int(zoom)))) for side in plane.shape)
        if max(plane.shape) > 4 * min(plane.shape):  # No picture, so its proportions mean nothing.
            rows, columns = min(2 * height, 8 * plane.shape[0]), width
        finite = plane[np.isfinite(plane)] / 2  # Halved, since the range of the largest doubles would overflow.
        low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
        shares = (_resampled(np.where(np.isfinite(plane), plane, np.nan), rows, columns) / 2 - low) / (high - low or 1)
        levels = np.nan_to_num(shares * (len(_COLOURS) - 1), nan=-1).astype(int).tolist()
        colours = [*_COLOURS, _NOT_FINITE]
        pixels: list[list[str | None]] = [[colours[level] for level in row] for row in levels] + [[None] * columns]
        margin = Segment(" " * ((width - columns) // 2))
        return [Strip([margin, *pixel_line(*pixels[y : y + 2])]) for y in range(0, rows, 2)]

    def render_line(self, y: int) -> Strip:
        if self._lines is None:
            self._lines = self._draw()
        line = self._lines[y] if y < len(self._lines) else Strip([])
        return line.adjust_cell_length(self.size.width).apply_style(self.rich_style)
