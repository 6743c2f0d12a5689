from armnn_py._ext.step import Handle, Step, Workspace

class GroupNorm(Step):
    def __init__(
        self, *, x: Handle, out: Handle, pixels: int, groups: int, epsilon: float, workspace: Workspace
    ) -> None: ...
    def steps(self) -> list[Step]: ...
