"""Fourier transforms. The last axis of a signal has a real part, or a real and an imaginary one."""

from typing import Any

import numpy as np

from armnn_py.errors import GraphError
from armnn_py.graph import Array, Shape, Symbol, Tensor, composite, primitive
from armnn_py.graph.dims import axis_index, is_fixed
from armnn_py.ops.generators import range_of
from armnn_py.ops.movement import gather
from armnn_py.ops.shapes import unsqueeze
from armnn_py.ops.sizes import as_scalar, size_of


def _transform_shape(x: Shape, *, axis: int, length: Any, inverse: bool, onesided: bool) -> Shape:
    parts = 1 if inverse and onesided else 2
    if not is_fixed((axis,)):
        return (*(Symbol() for _ in x[:-1]), parts)
    axis = axis_index(axis, len(x))
    if axis == len(x) - 1 or (isinstance(x[-1], int) and x[-1] not in (1, 2)):
        raise GraphError("the last axis is for the real and imaginary parts alone")
    if length is None:
        length = (x[axis] - 1) * 2 if inverse and onesided else x[axis]
    if isinstance(length, int) and length < 1:
        raise GraphError(f"its length is {length}")
    return (*x[:axis], length // 2 + 1 if onesided and not inverse else length, *x[axis + 1 : -1], parts)


@primitive("DFT", _transform_shape)
def dft(x: Array, *, axis: int = -2, length: int | None = None, inverse: bool = False, onesided: bool = False) -> Array:
    """`onesided` leaves out the mirrored half of the spectrum: of the result, or if `inverse`, of the input."""
    signal, axis = x[..., 0] + 1j * x[..., 1:].sum(-1), axis % x.ndim
    if inverse and onesided:
        return np.fft.irfft(signal, length, axis)[..., None]
    spectrum = (np.fft.ifft if inverse else np.fft.fft)(signal, length, axis)
    if onesided:
        spectrum = np.take(spectrum, np.arange(spectrum.shape[axis] // 2 + 1), axis)
    return np.stack([spectrum.real, spectrum.imag], -1)


@composite("STFT")
def stft(signal: Tensor, window: Tensor | None = None, *, step: Any, length: Any, onesided: bool = True) -> Tensor:
    """[batch, samples, parts] becomes [batch, frames, bins, 2]."""
    index = np.dtype(np.int64)
    starts = range_of(limit=as_scalar(size_of(signal, 1)) - length + 1, delta=step, dtype=index)
    frames = gather(signal, unsqueeze(starts, axes=(1,)) + range_of(limit=length, dtype=index), axis=1)
    return dft(frames * unsqueeze(window, axes=(1,)) if window else frames, axis=2, onesided=onesided)


def _mel_shape(*, bands: Any, length: Any, **_: object) -> Shape:
    if is_fixed((bands, length)) and min(bands, length) < 0:
        raise GraphError(f"it cannot make {bands} bands from a length of {length}")
    return length // 2 + 1, bands


@primitive("MelWeightMatrix", _mel_shape, dtype=lambda *, dtype, **_: dtype)
def mel_weight_matrix(*, bands: int, length: int, rate: int, low: float, high: float, dtype: np.dtype[Any]) -> Array:
    """Triangles that are evenly spaced on the mel scale, with their corners rounded down to bins of the spectrum."""
    first, last = 2595 * np.log10(1 + np.array([low, high]) / 700)
    hertz = 700 * (10 ** (np.linspace(first, last, bands + 2, endpoint=False) / 2595) - 1)
    corners, bins = (length + 1) * hertz // rate, np.arange(length // 2 + 1)[:, None]
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    slopes = np.where(bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak))
    return np.where(bins == peak, 1, np.where((left < bins) & (bins < right), slopes, 0))
