from typing import Any

from numpy.typing import NDArray

from armnn_py._ext.layout import Epilogue
from armnn_py._ext.step import Handle, Step, Window, Workspace

POINTS: dict[int, tuple[float, ...]]

class Winograd(Step):
    def __init__(
        self,
        *,
        x: Handle,
        weights: NDArray[Any],
        gains: NDArray[Any],
        bias: Handle | None,
        out: Handle,
        epilogue: Epilogue,
        window: Window,
        size: int,
        zeros: NDArray[Any],
        workspace: Workspace,
        groups: int = 1,
    ) -> None: ...
