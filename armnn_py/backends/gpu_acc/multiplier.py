"""One use of the product kernel: which tiles it needs built, and which it takes for a plan's sizes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from armnn_py.backends.gpu_acc.programs import Program
from armnn_py.backends.gpu_acc.tiles import POINTWISE_SIZES, SMALLEST, Problem, Tiling, ranked, usual_tiles
from armnn_py.backends.gpu_acc.tuning import Tuner
from armnn_py.backends.gpu_acc.views import View
from armnn_py.backends.gpu_acc.workload import Commands


class Multiplier:
    """`program` still lacks its tile, and `problem` is None if the sizes are open."""

    def __init__(self, program: Program, literals: Sequence[float], problem: Problem | None) -> None:
        self._program, self._literals, self.problem = program, literals, problem

    def prepare(self, tuner: Tuner) -> list[Program]:
        """Called once, before any plan. Gives the programs that plans can need."""
        self._tuner, self._device = tuner, tuner.stream.device
        tiles = [self.tiling(self.problem).tile] if self.problem else usual_tiles(self._device)
        return [tile.applied_to(self._program) for tile in tiles]

    def tiling(self, problem: Problem) -> Tiling:
        return self._tuner.winners.get(problem) or ranked(problem, usual_tiles(self._device), self._device)[0]

    def record(
        self, commands: Commands, problem: Problem, views: Sequence[View], sizes: Mapping[str, int] | None = None
    ) -> None:
        self._tuner.tune([problem])
        tiling = self.tiling(problem)
        if not tiling.tile.launches(self._program, self._device):
            tiling = Tiling(SMALLEST)
        tiling.record(commands, self._program, problem, views, {**POINTWISE_SIZES, **(sizes or {})}, self._literals)
