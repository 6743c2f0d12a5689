from collections.abc import Sequence
from typing import Any

from armnn_py._ext.step import Step, Workspace

STAGE_LIMIT: int

class Bands(Step):
    def __init__(self, *, stages: Sequence[Any], is_banded: int, band_lines: int, workspace: Workspace) -> None: ...
    def steps(self) -> list[Step]: ...
