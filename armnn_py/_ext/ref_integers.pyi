from typing import Any

from armnn_py._ext.step import Step

class Product(Step):
    def __init__(
        self, x: Any, y: Any, sums: Any, weights: Any, numbers: Any, window: Any, groups: int, transposed: bool
    ) -> None: ...
