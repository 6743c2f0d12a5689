"""Resize. Every mode is separable: along each axis, an output is a weighted sum of a few inputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from armnn_py.errors import GraphError
from armnn_py.graph import Array, Shape, Symbol, primitive
from armnn_py.graph.dims import axis_indices, is_fixed

_ROUNDING: dict[str, Any] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
    "floor_unless_shrinking": np.floor,
}
_COORDINATES = (
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize",
)  # fmt: skip
_CHOICES = {
    "mode": ("nearest", "linear", "cubic"),
    "coordinates": _COORDINATES,
    "rounding": tuple(_ROUNDING),
    "aspect": ("stretch", "not_larger", "not_smaller"),
}


@dataclass(frozen=True, slots=True)
class Taps:
    """Output i along one axis is the sum over t of weights[i, t] * input[indices[i, t]]."""

    indices: Array
    weights: Array
    outside: Array | None = None
    """Outputs that fall outside a crop, and take the extrapolation value."""


def _targets(x: Sequence[Any], attributes: Mapping[str, Any]) -> dict[int, tuple[Any, Any]]:
    """{axis: (output size, scale)} for the axes that the layer names."""
    scales, sizes, policy = attributes["scales"], attributes["sizes"], attributes["aspect"]
    if bool(scales) == bool(sizes):
        raise GraphError("it needs either scales or sizes")
    axes = axis_indices(attributes["axes"], len(x))
    if scales:
        return {axis: (_scaled(x[axis], scale), scale) for axis, scale in zip(axes, scales, strict=True)}
    pairs = list(zip(axes, sizes, strict=True))
    if not is_fixed([*sizes, *(x[axis] for axis in axes)]):
        return {axis: (size if policy == "stretch" else Symbol(), None) for axis, size in pairs}
    if any(size < 0 or (size and not x[axis]) for axis, size in pairs):
        raise GraphError(f"it cannot give the sizes {list(sizes)}")
    if policy == "stretch":
        return {axis: (size, size / max(x[axis], 1)) for axis, size in pairs}
    scale = (min if policy == "not_larger" else max)(size / x[axis] for axis, size in pairs)
    return {axis: (int(scale * x[axis] + 0.5), scale) for axis in axes}


def _scaled(size: Any, scale: Any) -> Any:
    if isinstance(scale, Symbol):
        return Symbol()
    if not 0 < scale < math.inf:
        raise GraphError(f"it cannot scale by {scale}")
    if isinstance(size, Symbol):
        return size * int(scale) if scale == int(scale) else Symbol()
    return int(np.float32(size) * np.float32(scale))


def _resized(x: Shape, **attributes: Any) -> Shape:
    for name, known in _CHOICES.items():
        if attributes[name] not in known:
            raise GraphError(f"{attributes[name]!r} is not a known value of {name}")
    targets = _targets(x, attributes)
    return tuple([targets[axis][0] if axis in targets else dim for axis, dim in enumerate(x)])


def _positions(size: int, count: int, scale: float, coordinates: str, crop: tuple[float, float]) -> Array:
    """Where in the input each output lies."""
    index, width = np.arange(count, dtype=np.float64), scale * size
    if coordinates == "asymmetric":
        return index / scale
    if coordinates == "tf_half_pixel_for_nn":
        return (index + 0.5) / scale
    if coordinates == "align_corners":
        return index * (size - 1) / (count - 1) if count > 1 else index
    if coordinates == "tf_crop_and_resize":
        share = index / (count - 1) if count > 1 else index + 0.5
        return (crop[0] + share * (crop[1] - crop[0])) * (size - 1)
    if coordinates == "pytorch_half_pixel" and count == 1:
        return index
    offset = size / 2 * (1 - count / width) if coordinates == "half_pixel_symmetric" else 0
    return offset + (index + 0.5) / scale - 0.5


def cubic_weights(distance: Array, a: float) -> Array:
    """Keys's kernel, whose slope at a distance of 1 is `a`."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance >= 2, 0, far))


def _filter_taps(position: Array, size: int, scale: float, attributes: Mapping[str, Any]) -> tuple[Array, Array]:
    stretch, cubic = min(scale, 1) if attributes["antialias"] else 1, attributes["mode"] == "cubic"
    radius = math.ceil((1 + cubic) / stretch)
    indices = np.floor(position)[:, None] + np.arange(1 - radius, radius + 1)
    distance = np.abs(indices - position[:, None]) * stretch
    weights = cubic_weights(distance, attributes["cubic_a"]) if cubic else np.maximum(1 - distance, 0)
    if attributes["exclude_outside"]:
        weights = weights * ((indices >= 0) & (indices < size))
    totals = weights.sum(1, keepdims=True)
    return indices, weights / np.where(totals == 0, 1, totals)


def resize_taps(x: Sequence[int], attributes: Mapping[str, Any]) -> dict[int, Taps]:
    """The taps of each axis that the layer changes. Every index is inside the input."""
    result, targets, roi = {}, _targets(x, attributes), attributes["roi"]
    cropping = attributes["coordinates"] == "tf_crop_and_resize"
    for order, (axis, (count, scale)) in enumerate(targets.items()):
        size, crop = x[axis], (roi[order], roi[len(targets) + order]) if cropping and roi else (0.0, 1.0)
        if count == size and (size == 0 or (scale == 1 and crop == (0, 1))):
            continue
        position = _positions(size, count, scale or 1, attributes["coordinates"], crop)
        if attributes["mode"] == "nearest":
            # Rounding off the division's error keeps a position that is exactly halfway on the tie.
            shrinking = attributes["rounding"] == "floor_unless_shrinking" and (scale or 1) < 1
            rounded = _ROUNDING["ceil" if shrinking else attributes["rounding"]](position.round(9))
            indices, weights = rounded[:, None], np.ones((count, 1))
        else:
            indices, weights = _filter_taps(position, size, scale or 1, attributes)
        outside = (position < 0) | (position > size - 1) if cropping else None
        result[axis] = Taps(np.nan_to_num(indices).clip(0, size - 1).astype(np.int64), weights, outside)
    return result


@primitive("Resize", _resized)
def resize(
    x: Array,
    *,
    scales: tuple[float, ...] | None = None,
    sizes: tuple[int, ...] | None = None,
    axes: tuple[int, ...] | None = None,
    roi: tuple[float, ...] | None = None,
    mode: str = "nearest",
    coordinates: str = "half_pixel",
    rounding: str = "round_prefer_floor",
    aspect: str = "stretch",
    antialias: bool = False,
    cubic_a: float = -0.75,
    exclude_outside: bool = False,
    extrapolation: float = 0.0,
) -> Array:
    """`scales`, `sizes` and each half of `roi` have one entry for each of `axes`."""
    target = {"scales": scales, "sizes": sizes, "axes": axes, "aspect": aspect}
    placing = {"roi": roi, "coordinates": coordinates, "rounding": rounding}
    filtering = {"mode": mode, "antialias": antialias, "cubic_a": cubic_a, "exclude_outside": exclude_outside}
    every_axis = resize_taps(x.shape, target | placing | filtering)
    y = x if mode == "nearest" else x.astype(np.float64)
    for axis, taps in every_axis.items():
        met = np.take(y, taps.indices, axis)
        weights = taps.weights.reshape(taps.weights.shape + (1,) * (x.ndim - 1 - axis))
        y = met.squeeze(axis + 1) if mode == "nearest" else (met * weights).sum(axis + 1)
    for axis, taps in every_axis.items():
        if taps.outside is not None:
            y[(slice(None),) * axis + (taps.outside,)] = extrapolation
    return np.rint(y) if x.dtype.kind in "iu" and mode != "nearest" else y
