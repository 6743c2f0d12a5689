"""Strided views of device memory, which is how kernels see tensors. They are rearranged as NumPy's arrays are.

A quad is four neighbouring elements, which a kernel loads or stores at once.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from armnn_py.graph import TensorInfo
from armnn_py.memory import TensorHandle


def whole_quads(count: int) -> int:
    return count + -count % 4


def pieces(count: int, size: int) -> int:
    """How many pieces of `size` cover `count`."""
    return -(-count // size)


@dataclass(frozen=True, slots=True)
class View:
    """The offset and the strides count elements. Only the type and quantisation of `info` matter."""

    buffer: Any
    info: TensorInfo
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def of(handle: TensorHandle) -> View:
        return View(handle.buffer, handle.info, handle.offset // handle.dtype.itemsize, handle.shape, handle.strides)

    @staticmethod
    def dense(buffer: Any, info: TensorInfo, shape: Sequence[int], offset: int = 0) -> View:
        strides = tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
        return View(buffer, info, offset, tuple(shape), strides)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def in_quads(self) -> bool:
        """Whether the last axis consists of aligned runs of four elements."""
        steps = [stride for size, stride in zip(self.shape[:-1], self.strides, strict=False) if size > 1]
        return self.strides[-1:] == (1,) and math.gcd(self.offset, self.shape[-1], *steps) % 4 == 0

    def transposed(self, *order: int) -> View:
        shape, strides = tuple([self.shape[a] for a in order]), tuple([self.strides[a] for a in order])
        return View(self.buffer, self.info, self.offset, shape, strides)

    def broadcast(self, shape: Sequence[int]) -> View:
        strides = [0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True)]
        return View(self.buffer, self.info, self.offset, tuple(shape), (0,) * (len(shape) - len(strides)) + (*strides,))

    def cut(self, axis: int, indices: range) -> View:
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = len(indices), strides[axis] * (indices.step if len(indices) > 1 else 1)
        offset = self.offset + indices.start * self.strides[axis]
        return View(self.buffer, self.info, offset, tuple(shape), tuple(strides))

    def reshaped(self, shape: Sequence[int]) -> View | None:
        """The same elements in another shape, or None if strides cannot express that."""
        if not self.size:
            return View.dense(self.buffer, self.info, shape)
        (runs,) = collapsed([self])
        left, strides = list(zip(runs.shape, runs.strides, strict=True)), []
        for size in reversed(shape):
            if left[-1][0] == 1 and len(left) > 1:
                left.pop()
            length, stride = left[-1]
            if length % size:
                return None
            strides.append(stride)
            left[-1] = length // size, stride * size
        return View(self.buffer, self.info, self.offset, tuple(shape), tuple(strides[::-1]))

    def typed(self, info: TensorInfo) -> View:
        return replace(self, info=info)


def collapsed(views: Sequence[View]) -> list[View]:
    """Views of one shape, with as few axes as all of them allow, but at least one."""
    shape: list[int] = []
    kept: list[int] = []
    for axis, size in enumerate(views[0].shape):
        if size == 1:
            continue
        if kept and all(view.strides[kept[-1]] == view.strides[axis] * size for view in views):
            size *= shape.pop()
            kept.pop()
        shape.append(size)
        kept.append(axis)
    return [
        View(view.buffer, view.info, view.offset, (*shape,) or (1,), tuple([view.strides[a] for a in kept]) or (1,))
        for view in views
    ]
