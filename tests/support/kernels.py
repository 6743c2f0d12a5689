"""Calling CpuAcc's built kernels directly, on outputs whose surroundings must stay untouched."""

import numpy as np

from armnn_py.backends.cpu_acc.handles import handle_on
from armnn_py.graph import TensorInfo
from armnn_py.memory import TensorHandle

_FENCE = np.float32(-12345)


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def scratch(size):
    return handle_on(np.full(size // 4 + 1, np.nan, np.float32))


def handle(array):
    return handle_on(np.ascontiguousarray(array))


class Fenced:
    """An output with a fence at both ends and, if `gap` is not 0, after each row."""

    def __init__(self, *shape, gap=3):
        rows = int(np.prod(shape[:-1]))
        self._memory = np.full(rows * (shape[-1] + gap) + 128, _FENCE)
        self.handle = TensorHandle(TensorInfo(shape)).become_view(handle_on(self._memory), 64 * 4)
        self.handle.pitch += gap

    def result(self):
        result = self.handle.map().copy()
        self.handle.write(_FENCE)
        assert (self._memory == _FENCE).all(), "the kernel wrote outside its output"
        return result
