from typing import Any

from armnn_py._ext.step import Step

class Epilogue(Step):
    def __init__(self, residual: Any = None, low: float = ..., high: float = ...) -> None: ...
