"""Reading the same bytes as elements of another width."""

from typing import Any

import numpy as np

from armnn_py.errors import GraphError
from armnn_py.graph import Array, Shape, Tensor, TensorInfo, primitive


def _viewed_shape(x: Shape, *, to: np.dtype[Any], width: int) -> Shape:
    if isinstance(x[-1], int) and x[-1] * width % to.itemsize:
        raise GraphError(f"its last axis does not hold whole elements of {to}")
    return (*x[:-1], x[-1] * width // to.itemsize)


def _viewed_type(x: TensorInfo, *, to: np.dtype[Any], width: int) -> np.dtype[Any]:
    if x.dtype.itemsize != width or x.dtype.kind not in "iufc" or to.kind not in "iufc":
        raise GraphError(f"its bytes cannot be read as {to}")
    return to


@primitive("ViewBytes", _viewed_shape, dtype=_viewed_type)
def _view_bytes(x: Array, *, to: np.dtype[Any], width: int) -> Array:
    """`width` is the input's element size, which a shape rule cannot see."""
    return np.ascontiguousarray(x).view(to)


def viewed_as(x: Tensor, to: np.dtype[Any]) -> Tensor:
    """The last axis grows or shrinks to fit. A complex number is two floats."""
    return _view_bytes(x, to=to, width=x.dtype.itemsize)
