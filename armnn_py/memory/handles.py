"""Tensor handles: where a tensor lies."""

from __future__ import annotations

import math
from typing import Any, Protocol, cast

import numpy as np

from armnn_py.graph import Array, TensorInfo


class Memory(Protocol):
    """A slot for one allocation. The host's is `armnn_py._ext.step.Buffer`; a device has its own."""

    memory: Any

    def attach(self, memory: Any) -> None:
        """Hold what a memory manager allocated, or import a contiguous host array."""

    def detach(self) -> None: ...


class TensorHandle:
    """A buffer, an offset, a shape and a row pitch. This class is the host's; a device overrides the access methods.

    The tensor is a matrix whose rows are its last axis, `pitch` elements apart.
    """

    __slots__ = ("buffer", "displacement", "info", "layout", "offset", "parent", "pitch", "shape", "size")

    def __init__(self, info: TensorInfo, layout: str | None = None) -> None:
        self.info, self.layout = info, layout
        self.shape = cast("tuple[int, ...]", info.shape)  # A plan has no open dimensions.
        self.size = math.prod(self.shape)
        self.pitch = self.shape[-1] if self.shape else 1
        self.buffer: Any = None
        self.offset = 0
        """Bytes from the start of the buffer."""
        self.parent: TensorHandle | None = None
        """The handle that this one is a view of, `displacement` bytes in."""
        self.displacement = 0

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.info.dtype

    @property
    def nbytes(self) -> int:
        return self.size * self.info.dtype.itemsize

    @property
    def dense(self) -> bool:
        return not self.shape or self.pitch == self.shape[-1]

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        strides, stride = [1], self.pitch
        for size in self.shape[-2::-1]:
            strides.append(stride)
            stride *= size
        return tuple(strides[::-1]) if self.shape else ()

    def become_view(self, parent: TensorHandle, displacement: int = 0) -> TensorHandle:
        self.parent, self.displacement = parent, displacement
        self.buffer, self.offset = parent.buffer, parent.offset + displacement
        return self

    def map(self) -> Array:
        """The tensor as an array, valid until `unmap`."""
        if self.size == 0:
            return np.empty(self.shape, self.dtype)
        strides = None if self.dense else tuple(stride * self.dtype.itemsize for stride in self.strides)
        memory = self.buffer.memory.reshape(-1).view(np.uint8)
        return np.ndarray(self.shape, self.dtype, memory, self.offset, strides)

    def unmap(self) -> None:
        pass

    def write(self, array: Array) -> None:
        """Copy an array in. The array may change as soon as this returns."""
        self.map()[...] = array
        self.unmap()

    def read(self, out: Array) -> None:
        """Copy the tensor out, once all the work queued before has finished."""
        out[...] = self.map()
        self.unmap()
