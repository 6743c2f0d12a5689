"""Looking inside tensors."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from armnn_py.graph import Array, Layer, Tensor, TensorInfo
from armnn_py.graph.quantized import real_values
from armnn_py.runtime.loaded import LoadedNetwork


@dataclass(frozen=True, slots=True)
class TensorStatistics:
    """The range, the moments and the histogram are of the finite elements, and None or empty if there are none."""

    size: int
    nans: int = 0
    infinities: int = 0
    zeros: int = 0
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    histogram: tuple[int, ...] = ()
    """Counts in equal steps from `min` to `max`."""


def capture(loaded: LoadedNetwork, inputs: Any, names: Collection[str]) -> dict[str, Any]:
    """Run once, and give the real values of the layer outputs with these names, in the layout that they have.

    The run does not advance the model's own state.
    """
    found = {}

    def observer(layer: Layer, read: Callable[[Tensor], Any]) -> None:
        for tensor in layer.outputs:
            if tensor.name in names:
                found[tensor.name] = as_real(read(tensor), tensor.info)

    with loaded.state.lock:
        state = loaded.state.values
        try:
            loaded.run(inputs, observer=observer)
        finally:
            loaded.state.values = state
    return found


def as_real(value: Any, info: TensorInfo) -> Any:
    """A quantised tensor's real values. Anything else is given back as it is."""
    return real_values(value, info, np.float32) if isinstance(value, np.ndarray) else value


def is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind not in "OUSTc"


def tensor_statistics(array: Array, bins: int = 32) -> TensorStatistics:
    if not is_numeric(array):
        return TensorStatistics(len(array) if isinstance(array, list) else np.size(array))
    values = array.astype(np.float64).ravel()
    finite, nans = values[np.isfinite(values)], int(np.isnan(values).sum())
    counts = values.size, nans, values.size - finite.size - nans, int((finite == 0).sum())
    if not finite.size:
        return TensorStatistics(*counts)
    low, high = float(finite.min()), float(finite.max())
    scale = max(-low, high) or 1.0  # Sums and differences of the largest doubles would overflow.
    finite /= scale
    positions = (finite - low / scale) / (high / scale - low / scale or 1.0) * bins
    histogram = tuple(np.bincount(np.minimum(positions.astype(int), bins - 1), minlength=bins).tolist())
    return TensorStatistics(*counts, low, high, float(finite.mean()) * scale, float(finite.std()) * scale, histogram)


def channel_map(array: Array, channel: int, channels_last: bool | None = None) -> tuple[Array, int]:
    """(one plane of a numeric tensor as a matrix, the number of planes). `channel` wraps round.

    A tensor of rank 4 is taken as pictures. By default its channels are at whichever end leaves the squarer plane.
    """
    if not array.size:
        return np.zeros((0, 0)), 0
    if array.ndim == 4:
        _, first, middle, last = array.shape
        if channels_last is None:
            channels_last = abs(np.log(first / middle)) <= abs(np.log(last / middle))
        array = array.transpose(0, 3, 1, 2) if channels_last else array
    planes = array.reshape(-1, *np.atleast_2d(array).shape[-2:])
    return planes[channel % len(planes)].astype(np.float64), len(planes)
