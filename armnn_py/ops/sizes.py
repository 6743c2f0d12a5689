"""Sizes for composites, which may be open: a size is an int if it is fixed, and else a tensor of one element."""

import math
from typing import Any, TypeAlias

import numpy as np

from armnn_py.graph import Tensor, constant
from armnn_py.ops.generators import range_of
from armnn_py.ops.movement import concat, gather
from armnn_py.ops.shapes import reshape, shape_of, unsqueeze

Size: TypeAlias = Any


def size_of(x: Tensor, *axes: int) -> Size:
    """The product of the sizes of these axes."""
    dims = {axis: None if x.info.shape is None else x.shape[axis] for axis in axes}
    fixed = math.prod(dim for dim in dims.values() if isinstance(dim, int))
    sizes = [gather(shape_of(x), np.array([axis])) for axis, dim in dims.items() if not isinstance(dim, int)]
    if not sizes:
        return fixed
    size = math.prod(sizes[1:], start=sizes[0])
    return size if fixed == 1 else size * fixed


def axes_from(first: int, x: Tensor) -> Any:
    """The axes of `x` from `first` on: a tuple, or a tensor if the rank is open."""
    if x.info.shape is not None:
        return tuple(range(first, x.rank))
    return range_of(start=first, limit=as_scalar(shape_of(shape_of(x))), dtype=np.dtype(np.int64))


def shape_from(*sizes: Size) -> tuple[int, ...] | Tensor:
    if not any(isinstance(size, Tensor) for size in sizes):
        return sizes
    return concat(*[size if isinstance(size, Tensor) else constant([size], np.int64) for size in sizes], axis=0)


def with_sizes(x: Tensor, *sizes: Size) -> Tensor:
    return reshape(x, shape=shape_from(*sizes), allow_zero=True)


def as_scalar(size: Size) -> Size:
    return reshape(size, shape=()) if isinstance(size, Tensor) else size


def counted(size: Size) -> Tensor:
    """0, 1, ... up to a size."""
    return range_of(limit=as_scalar(size), dtype=np.dtype(np.int64))


def positions(x: Tensor, axis: int) -> Tensor:
    """0, 1, 2... along one axis of `x`, in a shape that broadcasts against it."""
    return unsqueeze(counted(size_of(x, axis)), axes=tuple(range(1, x.rank - axis % x.rank)))


def divided(size: Size, divisor: int) -> Size:
    return size / divisor if isinstance(size, Tensor) else size // divisor
