"""One band of a layout as lines of text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from armnn_tui.graph.layout import SPINE, Box, Layout, Route, Wire
from armnn_tui.graph.nodes import Node
from armnn_tui.text import fitted, plain, shortened
from armnn_tui.themes import Palette

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_JOINTS = " │││─╯╮┤─╰╭├─┴┬┼"  # By the sum of the directions.

THIN, HEAVY, DOUBLE, DASHED = "╭╮╰╯─│┬", "┏┓┗┛━┃┯", "╔╗╚╝═║╤", "╭╮╰╯╌╎┬"


@dataclass(frozen=True, slots=True)
class Look:
    """What changes about a box from one moment to the next."""

    colour: str
    border: str
    badge: Text
    note: Text
    selected: bool = False


class Band:
    def __init__(
        self,
        layout: Layout,
        rank: int,
        colours: Palette,
        look: Callable[[Node], Look],
        label: Callable[[Hashable], Text],
        lit: Box | None,
    ) -> None:
        """The wires of `lit` stand out."""
        self._layout, self._colours = layout, colours
        self._height, self._gap = layout.tops[rank + 1] - layout.tops[rank], layout.box_heights[rank]
        self._lit = {*lit.inputs, *lit.outputs} if lit else set()
        self._cells = defaultdict[int, dict[int, tuple[int, Wire]]](dict)
        self._texts = defaultdict[int, dict[int, Text]](dict)
        routed = {route.wire for route in layout.routes[rank]}
        for wire in layout.passing(rank):
            self._down(wire, wire.lane, 0, self._gap if wire in routed else self._height)
        for route in layout.routes[rank]:
            self._route(route)
        for box in layout.ranks[rank]:
            self._box(box, look(box.node))
            self._labels(box, label)

    def _mark(self, wire: Wire, x: int, y: int, directions: int) -> None:
        """Where two wires cross, the upright one is drawn, so that a joint always means a real branch."""
        before, owner = self._cells[y].get(x, (0, wire))
        if owner is wire or (before & _DOWN and directions & _DOWN):
            self._cells[y][x] = before | directions, wire if wire in self._lit else owner
        elif directions & (_UP | _DOWN):
            self._cells[y][x] = directions, wire

    def _down(self, wire: Wire, x: int, start: int, stop: int) -> None:
        for y in range(start, stop):
            self._mark(wire, x, y, _UP | _DOWN)

    def _route(self, route: Route) -> None:
        wire, y = route.wire, self._gap + 1 + route.track
        self._down(wire, route.entry, self._gap, y if route.track >= 0 else self._height)
        if route.track < 0:
            return
        left, right = min(route.entry, *route.exits), max(route.entry, *route.exits)
        for x in range(left, right + 1):
            self._mark(
                wire,
                x,
                y,
                _LEFT * (x > left) | _RIGHT * (x < right) | _UP * (x == route.entry) | _DOWN * (x in route.exits),
            )
        for x in route.exits:
            self._down(wire, x, y + 1, self._height)

    def _box(self, box: Box, look: Look) -> None:
        top_left, top_right, bottom_left, bottom_right, across, upright, outlet = look.border
        width, colours = self._layout.box_width, self._colours
        style = Style(color=look.colour, bgcolor=colours.selection if look.selected else None)

        def edge(ends: str, ports: set[int], port: str, left: Text, right: Text) -> Text:
            """A border with text where the ports leave room."""
            characters = [ends[0], *(port if box.x + x in ports else across for x in range(1, width - 1)), ends[1]]
            stop = min((x - box.x - 1 for x in ports if x - box.x > 3), default=width - 2)
            left = fitted(left, min(left.cell_len, stop - 4))
            right = right if left.cell_len + right.cell_len <= stop - 4 else Text()
            before, between = "".join(characters[:4]), "".join(characters[4 + left.cell_len : stop - right.cell_len])
            return Text.assemble(before, left, between, right, "".join(characters[stop:]), style=style)

        def padded(text: Text) -> Text:
            return Text.assemble(" ", text, " ") if text else text

        title = padded(Text(plain(box.node.title), "bold"))
        lines = [edge(top_left + top_right, set(box.ports.values()), "▼", title, Text())]
        for index, line in enumerate(box.node.lines):
            colour = colours.bad if index and line.startswith("✗") else colours.muted if index else colours.text
            body = fitted(Text(plain(line) if index else shortened(plain(line), width - 4), colour), width - 4)
            lines.append(Text.assemble(upright, " ", body, " ", upright, style=style))
        outlets = [wire for wire in box.outputs if wire.readers]
        ends = bottom_left + bottom_right
        lines.append(edge(ends, {wire.x for wire in outlets}, outlet, padded(look.badge), padded(look.note)))
        for y, text in enumerate(lines):
            self._texts[y][box.x] = text
        for wire in outlets:
            self._down(wire, wire.x, len(lines), self._gap)

    def _labels(self, box: Box, label: Callable[[Hashable], Text]) -> None:
        """One line under the box, for all of its outputs."""
        labels = {text.plain: text for text in (label(wire.key) for wire in box.outputs if wire.readers)}
        start = box.x + SPINE + 2
        stop = min((wire.x - 1 for wire in box.outputs[1:]), default=box.x + self._layout.box_width)
        self._texts[len(box.node.lines) + 2][start] = fitted(Text(" · ").join(labels.values()), stop - start)

    def strips(self, console: Console) -> list[Strip]:
        styles = Style(color=self._colours.muted), Style(color=self._colours.accent, bold=True)
        strips = []
        for y in range(self._height):
            segments, x, cells, texts = [], 0, self._cells[y], self._texts[y]
            for start in sorted({*cells, *texts}):
                segments.append(Segment(" " * (start - x)))
                if start in texts:
                    segments += texts[start].render(console)
                    x = start + texts[start].cell_len
                else:
                    directions, wire = cells[start]
                    segments.append(Segment(_JOINTS[directions], styles[wire in self._lit]))
                    x = start + 1
            strips.append(Strip([segment for segment in segments if segment.text]).simplify())
        return strips
