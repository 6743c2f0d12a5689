"""Normalisations that are made of other operators. Channels are axis 1."""

from armnn_py.graph import Tensor, composite
from armnn_py.graph.operator import first_shape
from armnn_py.ops.elementwise import sqrt
from armnn_py.ops.shapes import unsqueeze


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    """`values`, whose first axis is the channels, in a shape that broadcasts against `x`."""
    missing = range(values.rank, x.rank - 1)
    return unsqueeze(values, axes=tuple(missing)) if missing else values


@composite("BatchNormalization", first_shape)
def batch_norm(
    x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    factor = scale / sqrt(variance + epsilon)
    return x * per_channel(factor, x) + per_channel(bias - mean * factor, x)
