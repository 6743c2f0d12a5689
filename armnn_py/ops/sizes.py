"""Sizes for composites, which may be open: a size is an int if it is fixed, and else a tensor of one element."""

import math
from typing import Any, TypeAlias

import numpy as np

from armnn_py.graph import Tensor, constant
from armnn_py.graph.dims import axis_index
from armnn_py.ops.movement import concat
from armnn_py.ops.shapes import reshape, shape_of

Size: TypeAlias = Any


def size_of(x: Tensor, *axes: int) -> Size:
    """The product of the sizes of these axes."""
    chosen = [axis_index(axis, x.rank) for axis in axes]
    fixed = math.prod(dim for axis in chosen if isinstance(dim := x.shape[axis], int))
    sizes = [shape_of(x, start=axis, end=axis + 1) for axis in chosen if not isinstance(x.shape[axis], int)]
    if not sizes:
        return fixed
    size = math.prod(sizes[1:], start=sizes[0])  # type: ignore[call-overload]
    return size if fixed == 1 else size * fixed


def shape_from(*sizes: Size) -> tuple[int, ...] | Tensor:
    if not any(isinstance(size, Tensor) for size in sizes):
        return sizes
    return concat(*[size if isinstance(size, Tensor) else constant([size], np.int64) for size in sizes], axis=0)


def with_sizes(x: Tensor, *sizes: Size) -> Tensor:
    return reshape(x, shape=shape_from(*sizes), allow_zero=True)


def as_scalar(size: Size) -> Size:
    return reshape(size, shape=()) if isinstance(size, Tensor) else size


def divided(size: Size, divisor: int) -> Size:
    return size / divisor if isinstance(size, Tensor) else size // divisor
