"""Pictures of two pixels a character."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from rich.segment import Segment
from rich.style import Style


@lru_cache(4096)
def _cell(upper: str | None, lower: str | None) -> tuple[str, Style]:
    if upper == lower:
        return "█" if upper else " ", Style(color=upper, bgcolor=upper)
    return ("▀", Style(color=upper, bgcolor=lower)) if upper else ("▄", Style(color=lower))


def pixel_line(upper: Sequence[str | None], lower: Sequence[str | None]) -> list[Segment]:
    """Two rows of colours as one line. None lets the background show."""
    segments = []
    for pair, run in groupby(zip(upper, lower, strict=True)):
        character, style = _cell(*pair)
        segments.append(Segment(character * len(list(run)), style))
    return segments
