"""Handles that workloads make for themselves, and the ways in which kernels see a tensor."""

import math
from typing import Any

import numpy as np

from armnn_py._ext.step import Buffer
from armnn_py.backends.contract import Binding
from armnn_py.graph import Array, TensorInfo
from armnn_py.memory import TensorHandle


def handle_on(array: Array) -> TensorHandle:
    """A handle on a contiguous array of the workload's own."""
    handle = TensorHandle(TensorInfo(array.shape, array.dtype))
    handle.buffer = Buffer(array)
    return handle


def scratch_tensor(binding: Binding, shape: tuple[int, ...], dtype: Any = np.float32) -> TensorHandle:
    handle = TensorHandle(TensorInfo(shape, dtype))
    return handle.become_view(binding.scratch(handle.nbytes))


def reshaped(handle: TensorHandle, shape: tuple[int, ...], first: int = 0) -> TensorHandle:
    """The elements of a dense handle from `first` on, under another shape."""
    return TensorHandle(handle.info.with_shape(shape)).become_view(handle, first * handle.dtype.itemsize)


def broadcast_strides(handle: TensorHandle, rank: int) -> list[int]:
    """The handle's strides over the axes of a result that it is broadcast to."""
    own = [stride if size != 1 else 0 for size, stride in zip(handle.shape, handle.strides, strict=True)]
    return [0] * (rank - len(own)) + own


def input_strides(binding: Binding) -> list[list[int]]:
    """Each input's strides over the axes of the output."""
    return [broadcast_strides(handle, len(binding.output.shape)) for handle in binding.inputs]


def around(shape: tuple[int, ...], first: int, last: int | None = None) -> tuple[int, int, int]:
    """The shape as [outer, middle, inner], where the middle is one axis or those from `first` to `last`."""
    start, end = first % len(shape), (first if last is None else last) % len(shape) + 1
    return math.prod(shape[:start]), math.prod(shape[start:end]), math.prod(shape[end:])
