"""The arena planner: lifetimes become offsets. The largest block goes first, into the tightest gap."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from armnn_py.errors import RunError

IS_DEBUG = os.environ.get("ARMNN_DEBUG") == "1"
_SPACING = 64 * IS_DEBUG  # Bytes behind each block, in which a debug run catches a kernel that overshoots.


@dataclass(eq=False, slots=True)
class Block:
    """Bytes that are in use from one layer of a plan to another, both included."""

    size: int
    first: int
    last: int
    offset: int = -1

    @property
    def placed(self) -> bool:
        return self.offset >= 0


def _rivals(blocks: Sequence[Block]) -> dict[Block, list[Block]]:
    """For each block without a place, those whose lives overlap its own. They come in the order of their `first`."""
    rivals: dict[Block, list[Block]] = {}
    earlier: list[Block] = []
    waiting: list[Block] = []
    for block in blocks:
        if waiting:
            waiting = [other for other in waiting if other.last >= block.first]
            for other in waiting:
                rivals[other].append(block)
        if block.offset < 0:
            earlier = [other for other in earlier if other.last >= block.first]
            rivals[block] = list(earlier)
            waiting.append(block)
        earlier.append(block)
    return rivals


class ArenaLayout:
    """Gives an offset to each block that has none.

    With a `limit`, the arena is cut at its multiples, and no block crosses a cut.
    """

    def __init__(self, blocks: Sequence[Block], alignment: int, limit: int | None = None) -> None:
        self.blocks = sorted(blocks, key=attrgetter("first"))
        self.size = max([block.offset + block.size + _SPACING for block in blocks if block.offset >= 0], default=0)
        self._alignment, self._limit = alignment, limit and limit - limit % alignment
        self._upcoming, self._live = self.blocks[::-1], list[Block]()
        rivals = _rivals(self.blocks)
        for block in sorted(rivals, key=attrgetter("size"), reverse=True):
            self._place(block, rivals[block])

    def add_scratch(self, size: int, layer: int) -> Block:
        """Fit in a block that lives for one layer. Layers must ask in order."""
        while self._upcoming and self._upcoming[-1].first <= layer:
            self._live.append(self._upcoming.pop())
        self._live = [block for block in self._live if block.last >= layer]
        self._place(block := Block(size, layer, layer), self._live)
        self._live.append(block)
        self.blocks.append(block)
        return block

    def _place(self, block: Block, rivals: Iterable[Block]) -> None:
        size, limit = block.size + _SPACING, self._limit
        if limit and size > limit:
            raise RunError(f"A tensor of {size:,} bytes is larger than the {limit:,} that one allocation may hold.")
        best, tightest, start = -1, 0, 0
        for other in sorted([other for other in rivals if other.offset >= 0], key=attrgetter("offset")):
            gap = other.offset - (start := self._fitted(start, size))
            if gap >= size and (best < 0 or gap < tightest):
                best, tightest = start, gap
            start = max(start, other.offset + other.size + _SPACING)
        block.offset = best if best >= 0 else self._fitted(start, size)
        self.size = max(self.size, block.offset + size)

    def _fitted(self, start: int, size: int) -> int:
        start += -start % self._alignment
        return start + -start % self._limit if self._limit and start % self._limit + size > self._limit else start

    def locate(self, block: Block) -> tuple[int, int]:
        """(which allocation, the offset in it)."""
        return divmod(block.offset, self._limit) if self._limit and block.size else (0, block.offset * bool(block.size))

    @property
    def allocations(self) -> list[int]:
        """The size of each allocation."""
        whole, rest = divmod(self.size, self._limit) if self._limit else (0, self.size)
        return [self._limit or 0] * whole + [rest] * (rest > 0 or not whole)

    @property
    def lower_bound(self) -> int:
        """The most bytes that are in use at once."""
        changes = sorted([(b.first, b.size) for b in self.blocks] + [(b.last + 1, -b.size) for b in self.blocks])
        return max(itertools.accumulate(change for _, change in changes), default=0)
