from typing import Any

from armnn_py._ext.step import Step

class MatMul(Step):
    def __init__(
        self, a: Any, b: Any, bias: Any, y: Any, a_matrices: Any, b_matrices: Any, sizes: tuple[int, int, int]
    ) -> None: ...

class Softmax(Step):
    def __init__(self, x: Any, y: Any, length: int, stride: int, logarithm: bool) -> None: ...

class LayerNorm(Step):
    def __init__(self, x: Any, scale: Any, bias: Any, y: Any, length: int, epsilon: float, centered: bool) -> None: ...
