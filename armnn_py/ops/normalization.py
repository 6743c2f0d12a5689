"""Softmax and normalisation."""

import math

import numpy as np

from armnn_py.errors import GraphError
from armnn_py.graph import Array, Shape, primitive
from armnn_py.graph.dims import axis_index, broadcast, is_fixed


def along_axis(x: Shape, *, axis: int, **_: object) -> Shape:
    axis_index(axis, len(x))
    return x


def _shifted(x: Array, axis: int) -> Array:
    return np.asarray(x.astype(np.float64) - x.astype(np.float64).max(axis, keepdims=True, initial=-np.inf))


@primitive("Softmax", along_axis)
def softmax(x: Array, *, axis: int = -1) -> Array:
    powers = np.exp(_shifted(x, axis))
    return np.asarray(powers / powers.sum(axis, keepdims=True))


@primitive("LogSoftmax", along_axis)
def log_softmax(x: Array, *, axis: int = -1) -> Array:
    shifted = _shifted(x, axis)
    # One power is exactly 1. Keeping it out of the sum preserves the digits of a probability close to 1.
    others = np.exp(shifted).sum(axis, keepdims=True, where=shifted != 0)
    return np.asarray(shifted - np.log1p(others + ((shifted == 0).sum(axis, keepdims=True) - 1)))


def _layer_norm_shape(x: Shape, *factors: Shape | None, axis: int, **_: object) -> Shape:
    axis_index(axis, len(x))
    stretched = broadcast(x, *(shape for shape in factors if shape is not None))
    if is_fixed(x) and is_fixed(stretched) and stretched != x:
        raise GraphError("its scale or bias is larger than its input")
    return x


@primitive("LayerNorm", _layer_norm_shape)
def layer_norm(
    x: Array,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    centered: bool = True,
) -> Array:
    """Normalise over all axes from `axis` on. Without `centered` the mean stays in, which is RMS normalisation."""
    axes, y = tuple(range(axis % x.ndim, x.ndim)), x.astype(np.float64)
    if centered and y.size:
        y = y - y.mean(axes, keepdims=True)
    if y.size:
        y = y / np.sqrt((y * y).mean(axes, keepdims=True) + epsilon)
    y = y if scale is None else y * scale.astype(np.float64)
    return y if bias is None else y + bias.astype(np.float64)


def _group_norm_shape(x: Shape, *, groups: int, **_: object) -> Shape:
    if len(x) < 2 or groups < 1 or (is_fixed(x[-1:]) and int(x[-1]) % groups):
        raise GraphError(f"its input has no batch, or its channels do not make {groups} groups")
    return x


@primitive("GroupNorm", _group_norm_shape)
def normalize_groups(x: Array, *, groups: int, epsilon: float = 1e-5) -> Array:
    """Normalise each group of each image's channels over all its pixels. The channels are last."""
    y = x.astype(np.float64).reshape(len(x), math.prod(x.shape[1:-1]), groups, x.shape[-1] // groups)
    if y.size:
        y = y - y.mean((1, 3), keepdims=True)
        y = y / np.sqrt((y * y).mean((1, 3), keepdims=True) + epsilon)
    return y.reshape(x.shape)
