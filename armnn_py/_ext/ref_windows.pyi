from typing import Any

from armnn_py._ext.step import Step

class Convolution(Step):
    def __init__(
        self, x: Any, weights: Any, bias: Any, y: Any, sums: Any, window: Any, groups: int, transposed: bool
    ) -> None: ...

class MaxPool(Step):
    def __init__(self, x: Any, y: Any, window: Any) -> None: ...

class AveragePool(Step):
    def __init__(self, x: Any, y: Any, sums: Any, window: Any, count_pads: bool) -> None: ...
