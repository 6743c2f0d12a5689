"""The tiles of the product kernel, and the choice among them by a product's sizes and a device's limits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

from armnn_py._ext import launch
from armnn_py.backends.gpu_acc.device import Device
from armnn_py.backends.gpu_acc.expressions import epilogue_formula
from armnn_py.backends.gpu_acc.pooling import window_sizes
from armnn_py.backends.gpu_acc.programs import Program
from armnn_py.backends.gpu_acc.views import View, pieces, whole_quads
from armnn_py.backends.gpu_acc.workload import FLOAT, Commands
from armnn_py.ops.window import Window

_REGISTERS = 56_000  # That the work-groups on one compute unit can use, roughly.
SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
POINTWISE_SIZES = window_sizes(Window(*[(1, 1)] * 6)) | dict.fromkeys(("height", "width", "channels", "input_zero"), 0)
"""A product without a window reads none of these."""
PLAIN = epilogue_formula(None, biased=False)
"""With PLAIN_PRODUCT, the float product without bias or epilogue, which Winograd's method and tuning use."""
PLAIN_PRODUCT = Program.of(
    "product", dict.fromkeys(("y", "x", "w", "partial"), FLOAT), PLAIN, ALIGNED=1, INTEGER=0, HALVES=0, POINTWISE=1
)


class Problem(NamedTuple):
    """`batch` products of [rows, depth] by [depth, columns]."""

    batch: int
    rows: int
    columns: int
    depth: int


@dataclass(frozen=True, slots=True)
class Tile:
    """The fields are product.cl's macros."""

    rows: int
    columns: int
    depth: int
    item_rows: int
    item_columns: int
    teams: int = 1
    stages: int = 2

    @property
    def group(self) -> int:
        return self.rows * self.columns // (self.item_rows * self.item_columns) * self.teams

    @property
    def local_bytes(self) -> int:
        operands = self.stages * self.depth * (self.rows + 4 + self.columns)
        return 4 * self.teams * max(operands, self.rows * self.columns * (self.teams > 1))

    def fits(self, device: Device) -> bool:
        return self.group <= device.largest_group and self.local_bytes <= device.local_bytes

    def launches(self, program: Program, device: Device) -> bool:
        """A kernel that needs many registers may allow fewer work-items than the device does."""
        return self.group <= launch.largest_group(self.applied_to(program).built(device), b"compute")

    def applied_to(self, program: Program) -> Program:
        names = "TILE_ROWS", "TILE_COLUMNS", "TILE_DEPTH", "ITEM_ROWS", "ITEM_COLUMNS", "TEAMS", "STAGES"
        return replace(program, macros=(*program.macros, *zip(names, astuple(self), strict=True)))


@dataclass(frozen=True, slots=True)
class Tiling:
    tile: Tile
    splits: int = 1

    def record(
        self,
        commands: Commands,
        program: Program,
        problem: Problem,
        views: Sequence[View],
        sizes: Mapping[str, Any],
        literals: Sequence[float],
    ) -> None:
        """`views` are the program's tensors, apart from the last, which is the partial sums."""
        tile, program, (batch, rows, columns, depth) = self.tile, self.tile.applied_to(program), problem
        step, quads = tile.depth * tile.teams, pieces(columns, 4)
        split_depth = max(pieces(depth, self.splits * step), 1) * step
        splits = max(pieces(depth, split_depth), 1)
        partial = commands.scratch(FLOAT, (batch, splits, rows, whole_quads(columns))) if splits > 1 else views[0]
        row_tiles, column_tiles = pieces(rows, tile.rows), pieces(columns, tile.columns)
        sizes = {
            **sizes, "rows": rows, "columns": columns, "depth": depth, "row_count": rows, "column_quads": quads,
            "row_tiles": row_tiles, "column_tiles": column_tiles, "splits": splits, "split_depth": split_depth,
        }  # fmt: skip
        groups = batch * splits * row_tiles * column_tiles
        commands.launch(program, [*views, partial], groups, {**sizes, "items": 0}, literals, group=tile.group)
        if splits > 1:
            commands.for_each(program, [*views, partial], batch * rows * quads, sizes, literals, "add_splits")


SMALLEST = Tile(16, 16, 8, 4, 4, stages=1)
"""For a device, or a kernel, that allows no other."""
FOR_A_CPU = Tile(16, 32, 8, 4, 8, stages=1)
"""A CPU runs a group's work-items one after another, and compiles slowly, so one tile serves all sizes."""
USUAL = (
    Tile(128, 64, 16, 8, 8),
    Tile(64, 64, 16, 8, 8),
    Tile(64, 32, 8, 8, 4),
    Tile(128, 32, 16, 8, 4),
    Tile(32, 32, 16, 8, 4, teams=4, stages=1),
    Tile(32, 32, 16, 4, 4, teams=2),
    Tile(32, 64, 16, 8, 4, teams=4, stages=1),
    Tile(16, 32, 16, 4, 4, teams=8, stages=1),
    Tile(16, 16, 16, 4, 4, teams=16, stages=1),
)
CANDIDATES = (
    *USUAL,
    Tile(64, 128, 16, 8, 8),
    Tile(64, 64, 16, 8, 4),
    Tile(64, 32, 16, 8, 4),
    Tile(64, 16, 16, 4, 4),
    Tile(32, 64, 16, 4, 4),
    Tile(64, 32, 16, 8, 4, teams=2),
    Tile(64, 32, 16, 8, 8, teams=4, stages=1),
    Tile(32, 32, 16, 8, 4, teams=8, stages=1),
)
"""What tuning chooses from."""


def usual_tiles(device: Device) -> list[Tile]:
    return [tile for tile in ((FOR_A_CPU,) if device.is_cpu else USUAL) if tile.fits(device)] or [SMALLEST]


def tilings(problem: Problem, tiles: Iterable[Tile], units: int) -> list[Tiling]:
    """The ways to compute a product that are worth comparing. Splitting only pays while compute units are idle."""
    return [
        Tiling(tile, splits)
        for tile in tiles
        for splits in SPLITS
        if splits == 1
        or (splits * tile.depth * tile.teams <= problem.depth and _groups(problem, tile) * splits <= 8 * units)
    ]


def _groups(problem: Problem, tile: Tile) -> int:
    return problem.batch * pieces(problem.rows, tile.rows) * pieces(problem.columns, tile.columns)


def estimate(problem: Problem, tiling: Tiling, units: int) -> float:
    """Microseconds on a large GPU, fitted to measurements. On others, only the order is meant to hold."""
    tile, splits = tiling.tile, tiling.splits
    area, item = tile.rows * tile.columns, tile.item_rows * tile.item_columns
    steps = pieces(problem.depth, splits * tile.depth * tile.teams)
    load = pieces(_groups(problem, tile) * splits, units)  # Work-groups for each compute unit.
    resident = max(_REGISTERS // (tile.group * (item + 48)), 1)
    local_loads, global_loads = 1 / tile.item_rows + 1 / tile.item_columns, 1 / tile.rows + 1 / tile.columns
    step = area * tile.depth * tile.teams * (3.4 + 4.4 * local_loads + 56 * global_loads) * 1e-6
    busy = load * (steps * step + area * (1.1 + 0.64 * tile.teams * (tile.teams > 1)) * 1e-4)
    waiting = pieces(load, resident) * steps * (0.35 + 4.4e-4 * item * tile.depth)
    adding = 9 + 6.7e-5 * splits * problem.batch * problem.rows * problem.columns / units
    return math.hypot(busy, waiting) + adding * (splits > 1)


def ranked(problem: Problem, tiles: Iterable[Tile], device: Device) -> list[Tiling]:
    """The likeliest to be fastest first."""
    units = device.compute_units
    return sorted(tilings(problem, tiles, units), key=lambda tiling: estimate(problem, tiling, units))
