"""Reductions. `axes=None` reduces all axes, and `axes=()` none."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from armnn_py.errors import GraphError
from armnn_py.graph import Array, Operator, Shape, Symbol, primitive
from armnn_py.graph.dims import axis_indices, is_fixed

Axes = tuple[int, ...] | None


def reduced_shape(x: Shape, *, axes: Axes, keepdims: bool) -> Shape:
    if axes is not None and not is_fixed(axes):
        return tuple(Symbol() for _ in range(len(x) - (0 if keepdims else len(axes))))
    gone = axis_indices(axes, len(x))
    return tuple([1 if axis in gone else dim for axis, dim in enumerate(x) if keepdims or axis not in gone])


def _reduction(name: str, function: Callable[[Array, tuple[int, ...], bool], Any]) -> Operator:
    def reference(x: Array, *, axes: Axes = None, keepdims: bool = True) -> Any:
        wide = x if x.dtype.kind in "iubc" else x.astype(np.float64)
        return function(wide, axis_indices(axes, x.ndim), bool(keepdims))

    return primitive(name, reduced_shape)(reference)


def _extremes(x: Array) -> tuple[Any, Any]:
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype.kind == "b" else (-np.inf, np.inf)


reduce_sum = _reduction("ReduceSum", lambda x, axes, keep: x.sum(axes, keepdims=keep))
reduce_prod = _reduction("ReduceProd", lambda x, axes, keep: x.prod(axes, keepdims=keep))
reduce_max = _reduction("ReduceMax", lambda x, axes, keep: x.max(axes, keepdims=keep, initial=_extremes(x)[0]))
reduce_min = _reduction("ReduceMin", lambda x, axes, keep: x.min(axes, keepdims=keep, initial=_extremes(x)[1]))
reduce_mean = _reduction(
    "ReduceMean", lambda x, axes, keep: x.sum(axes, keepdims=keep) / np.float64(math.prod(x.shape[a] for a in axes))
)


def _position_shape(x: Shape, *, axis: int, keepdims: bool, **_: object) -> Shape:
    shape = reduced_shape(x, axes=(axis,), keepdims=keepdims)
    if x[axis] == 0:
        raise GraphError("an empty axis has no largest or smallest element")
    return shape


def _position(name: str, find: Callable[..., Any]) -> Operator:
    def reference(x: Array, *, axis: int = 0, keepdims: bool = True, last: bool = False) -> Any:
        found = find(np.flip(x, axis) if last else x, axis, keepdims=bool(keepdims))
        return x.shape[axis] - 1 - found if last else found

    return primitive(name, _position_shape, dtype=lambda x, **_: np.int64)(reference)


arg_max = _position("ArgMax", np.argmax)
arg_min = _position("ArgMin", np.argmin)
