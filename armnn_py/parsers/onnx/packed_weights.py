"""Translators for ONNX Runtime's weights of a few bits, which have a scale for each block along their rows."""

from typing import Any

import numpy as np

from armnn_py.errors import GraphError, UnsupportedError
from armnn_py.graph import Array, Tensor, constant
from armnn_py.graph.layer import current_network
from armnn_py.ops.blocks import block_mat_mul, in_blocks, small_numbers
from armnn_py.ops.elementwise import cast
from armnn_py.ops.linear import mat_mul
from armnn_py.ops.movement import gather
from armnn_py.ops.sizes import size_of
from armnn_py.parsers.onnx.node import Node, padded, translates

_FLOAT = np.dtype(np.float32)

# What the sixteen codes of bitsandbytes stand for, by quant_type: FP4, whose highest bit is the sign, and NF4.
_FP4 = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
_NF4 = [
    -1.0, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0.0,
    0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0,
]  # fmt: skip
_CODES = {0: np.array([*_FP4, *-_FP4], _FLOAT), 1: np.array(_NF4, _FLOAT)}


def _stored(tensor: Tensor) -> Array:
    """A constant's elements. Where an embedding is tied to a product, it reads the weights through a Reshape."""
    layer = current_network.get().producers.get(tensor)
    if layer and layer.op == "Reshape" and not layer.parameters:
        return _stored(layer.input(0)).reshape(tensor.shape)
    if tensor.known is None:
        raise UnsupportedError("its weights, scales and zero points must be constants")
    return tensor.known


def _unpacked(rows: Array, bits: int) -> Array:
    """Types other than uint8 are not packed."""
    return small_numbers(rows, bits) if rows.dtype == np.uint8 else rows


def _block_of(count: int, block_size: int) -> Array:
    """The block that each of `count` weights is in."""
    if block_size < 1:
        raise GraphError(f"block_size is {block_size}")
    return np.arange(count) // block_size


@translates("com.microsoft.MatMulNBits")
def _mat_mul_n_bits(
    node: Node, a: Tensor, *inputs: Any, K: int, N: int, block_size: int, bits: int = 4, accuracy_level: int = 0
) -> Tensor:
    """`accuracy_level` only permits less precision."""
    packed, scales, zeros, groups, bias = padded(inputs, 5)
    if groups:
        raise UnsupportedError("group indices are not implemented")
    blocks = -(-K // block_size)
    middles = _unpacked(_stored(zeros).reshape(N, -1), bits)[:, :blocks] if zeros else np.array(2 ** (bits - 1))
    weights = in_blocks(_stored(packed).reshape(N, blocks, -1), _stored(scales).reshape(N, blocks), middles)
    return block_mat_mul(a, constant(weights, name=packed.name), bias, depth=K, bits=bits, block=block_size)


@translates("com.microsoft.MatMulBnb4")
def _mat_mul_codes(
    node: Node,
    a: Tensor,
    packed: Tensor,
    scales: Tensor,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    transB: int = 1,
    training_mode: int = 0,
) -> Tensor:
    """Here the highest bits come first, and blocks run on from one row into the next."""
    codes = _unpacked(_stored(packed).reshape(-1, 1), 4)[:, ::-1].ravel()[: N * K]
    weights = (_CODES[quant_type][codes] * _stored(scales).ravel()[_block_of(len(codes), block_size)]).reshape(N, K)
    return mat_mul(a, constant(weights.T if transB else weights, name=packed.name))


@translates("com.microsoft.GatherBlockQuantized")
def _gather(
    node: Node,
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    """The table stays at a byte for each weight, and only the rows that are picked become floats."""
    if table.rank != 2 or (gather_axis % 2, quantize_axis % 2) != (0, 1) or "int" not in table.dtype.name:
        raise UnsupportedError("only rows of a matrix of integers, with blocks along the rows, are implemented")

    def picked(tensor: Tensor) -> Tensor:
        steps = _unpacked(_stored(tensor), bits).astype(np.uint8 if table.dtype == np.uint8 else np.int8, copy=False)
        return cast(gather(constant(steps, name=tensor.name), indices), to=scales.dtype)

    steps = picked(table)
    block = _block_of(size_of(steps, -1), block_size)
    middle = 2 ** (bits - 1) if table.dtype == np.uint8 else 0
    steps -= gather(picked(zeros), block, axis=-1) if zeros else middle
    return steps * gather(gather(scales, indices), block, axis=-1)
