"""Between stored integers and the real values that they stand for. `ops.quantization` states the rules."""

from __future__ import annotations

from typing import Any

import numpy as np

from armnn_py.graph.info import Array, Quantization, TensorInfo
from armnn_py.graph.layer import Layer
from armnn_py.graph.operator import operator_named


def is_quantized(layer: Layer) -> bool:
    """Whether the layer computes with the real values of quantised tensors, rather than passing stored ones on."""
    if not any(tensor and tensor.info.quantization for tensor in (*layer.inputs, *layer.outputs)):
        return False
    operator = operator_named(layer.op)
    return not (operator.moves or operator.eager or layer.op in ("Reinterpret", "Shape", "If", "Loop", "Scan"))


def stands_for_integers(layer: Layer) -> bool:
    """Whether the layer does in float a part of what the file has in integers, as in a quantised LSTM."""
    if operator_named(layer.op).moves or not any(source.quantized for source in layer.sources):
        return False
    reads_bytes = any(tensor.dtype.name in ("uint8", "int8") for tensor in layer.operands)
    quantized = any(tensor.info.quantization for tensor in (*layer.operands, *layer.outputs))
    return layer.output.dtype.kind in "fb" and not (quantized or reads_bytes)


def _factors(quantization: Quantization, rank: int, dtype: Any) -> tuple[Array, Array]:
    """Scales and zero points that broadcast against a tensor of this rank."""
    shape = () if quantization.axis is None else (-1,) + (1,) * (rank - 1 - quantization.axis)
    return np.reshape(quantization.scales, shape).astype(dtype), np.reshape(quantization.zero_points, shape)


def real_values(stored: Array, info: TensorInfo, dtype: Any = np.float64) -> Array:
    """What a tensor's elements mean. Those of a tensor without quantisation are given back as they are."""
    if info.quantization is None:
        return stored
    scales, zero_points = _factors(info.quantization, stored.ndim, dtype)
    return np.asarray((stored.astype(dtype) - zero_points.astype(dtype)) * scales)


def stored_values(real: Any, info: TensorInfo) -> Array:
    """Real values as elements of a tensor: rounded to nearest even and saturated. NaN becomes the zero point."""
    if info.quantization is None:
        return np.asarray(real, info.dtype)
    real = np.asarray(real)
    scales, zero_points = _factors(info.quantization, real.ndim, np.result_type(real, np.float32))
    limits = np.iinfo(info.dtype)
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.rint(real / scales)) + zero_points
    return np.asarray(np.clip(steps, limits.min, limits.max), info.dtype)
