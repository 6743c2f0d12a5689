"""Memory for the arrays that runs return."""

import weakref
from collections import deque
from dataclasses import dataclass

import numpy as np

from armnn_py.graph import Array
from armnn_py.memory.handles import TensorHandle

SMALLEST_RECYCLED = 128 << 10  # Bytes. From here on, the C library takes fresh pages from the system.


@dataclass(frozen=True, slots=True, eq=False)
class _Loan:
    block: Array
    root: weakref.ref[Array]
    """The array that the result and all its views refer to. Once it is gone, nobody can reach the block."""


class ResultMemory:
    """For one large output. Touching fresh pages takes several times as long as filling them, so the memory of a
    result is used again once the caller has dropped it. A loop has two in use: the last, and the one being made.
    """

    def __init__(self) -> None:
        self._loans: deque[_Loan] = deque(maxlen=2)

    def array_for(self, handle: TensorHandle) -> Array:
        size = handle.nbytes
        free = next((loan for loan in self._loans if loan.root() is None), None)
        if free:
            self._loans.remove(free)
        if free and size <= free.block.size <= 2 * size:
            block = free.block
        else:
            grows = free is not None and size > free.block.size  # As a decoder's cache does, at every step.
            block = np.empty(size + size // 8 * grows, np.uint8)
        # NumPy points views straight at the array that owns the memory, unless something else stands between.
        root = np.frombuffer(block.data, handle.dtype, handle.size)
        self._loans.append(_Loan(block, weakref.ref(root)))
        return root.reshape(handle.shape)

    def release(self) -> None:
        self._loans.clear()
