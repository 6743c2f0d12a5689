"""Translators for recurrent layers, attention and signals."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from armnn_py.errors import GraphError
from armnn_py.graph import OPERATORS, Tensor
from armnn_py.ops.elementwise import equal, logical_and, where
from armnn_py.ops.generators import range_of
from armnn_py.ops.linear import attention
from armnn_py.ops.movement import concat, pad, transpose
from armnn_py.ops.recurrent import Activation
from armnn_py.ops.reduction import reduce_max
from armnn_py.ops.shapes import reshape, unsqueeze
from armnn_py.ops.signal import dft, mel_weight_matrix, stft
from armnn_py.ops.sizes import as_scalar, divided, shape_from, size_of
from armnn_py.parsers.onnx.node import Node, scalar, translates
from armnn_py.parsers.onnx.tensors import element_type

_ACTIVATION_ATTRIBUTES = {
    "Relu": 0, "Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1, "ThresholdedRelu": 1, "Elu": 1,
    "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2,
}  # fmt: skip


@translates("LSTM", "GRU", "RNN")
def _recurrent(
    node: Node,
    *inputs: Tensor | None,
    hidden_size: int = 0,
    direction: str = "forward",
    layout: int = 0,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
    input_forget: int = 0,
    linear_before_reset: int = 0,
) -> Sequence[Tensor]:
    known = {op.lower(): op for op in _ACTIVATION_ATTRIBUTES}
    unused, chosen = [("alpha", list(activation_alpha)), ("beta", list(activation_beta))], []
    for name in activations:
        if (op := known.get(name.lower())) is None:
            raise GraphError(f"there is no activation {name!r}")
        taken = [(key, values.pop(0)) for key, values in unused[: _ACTIVATION_ATTRIBUTES[op]] if values]
        chosen.append(Activation(op, tuple(taken)))
    options = {"clip": clip, "input_forget": bool(input_forget), "linear_before_reset": bool(linear_before_reset)}
    return OPERATORS[node.op].all(*inputs, direction=direction, batch_first=bool(layout), activations=chosen, **options)


@translates("Attention")
def _attention(
    node: Node,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    *,
    q_num_heads: Any = None,
    kv_num_heads: Any = None,
    scale: float | None = None,
    is_causal: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
    softcap: float = 0.0,
    softmax_precision: int = 0,
    qk_matmul_output_mode: int = 0,
) -> Any:
    """Our Attention never shows or caps its scores, so such nodes are left to the standard's definition."""
    packed = query.rank == 3
    heads, key_heads = (q_num_heads, kv_num_heads) if packed else (size_of(query, 1), size_of(key, 1))
    width = size_of(query, -1)
    fixed = all(isinstance(size, int) for size in (heads, key_heads, width))
    if softcap or node.wants(3) or not fixed or (softmax_precision and element_type(softmax_precision).itemsize > 4):
        return NotImplemented
    if packed and (past_key or node.wants(1) or node.wants(2)):
        key, value = _by_head(key, key_heads), _by_head(value, key_heads)
    queries, offset = size_of(query, -2), 0
    if past_key and past_value:
        key, value, offset = concat(past_key, key, axis=2), concat(past_value, value, axis=2), size_of(past_key, 2)
    elif lengths:
        offset = reshape(lengths, shape=(-1, 1, 1, 1)) - queries
    right = 0 if is_causal else right_window_size
    bias = _bias(query, size_of(key, -2), mask, lengths, offset, left_window_size, right)
    unseen = None
    if bias and (mask or lengths or left_window_size >= 0):  # A query that sees no key gives zeros, not NaN.
        unseen = equal(reduce_max(bias, axes=(-1,)), -np.inf)
        bias = where(unseen, 0.0, bias)
    scale = (width // (heads if packed else 1)) ** -0.5 if scale is None else scale
    y = attention(query, key, value, bias, heads=heads, key_heads=key_heads, scale=scale)
    if unseen or not packed:
        y = where(unseen, 0.0, _by_head(y, heads)) if unseen else _by_head(y, heads)
        y = reshape(transpose(y, perm=(0, 2, 1, 3)), shape=(0, 0, -1)) if packed else y
    return [y, key, value]


def _by_head(x: Tensor, heads: int) -> Tensor:
    return transpose(reshape(x, shape=shape_from(0, 0, heads, divided(size_of(x, 2), heads))), perm=(0, 2, 1, 3))


def _bias(
    query: Tensor, keys: Any, mask: Tensor | None, lengths: Tensor | None, offset: Any, left: int, right: int
) -> Tensor | None:
    """What is added to the scores. Query i stands at `offset` + i, and sees `left` keys back and `right` ahead."""
    zero, index = np.zeros((), query.dtype), np.dtype(np.int64)
    if mask and mask.dtype == np.bool_:
        mask = where(mask, zero, zero - np.inf)
    if mask and (missing := keys - size_of(mask, -1)) != 0:
        mask = pad(mask, pads=shape_from(0, missing), axes=(-1,), value=-np.inf)
    if left < 0 and right < 0 and not lengths:
        return mask
    columns = range_of(limit=as_scalar(keys), dtype=index)
    ahead = columns - (unsqueeze(range_of(limit=as_scalar(size_of(query, -2)), dtype=index), axes=(1,)) + offset)
    rules = [ahead >= -left] * (left >= 0) + [ahead <= right] * (right >= 0)
    if lengths:
        rules.append(columns < reshape(lengths, shape=(-1, 1, 1, 1)))
    return where(reduce(logical_and, rules), mask or zero, zero - np.inf)


@translates("DFT")
def _dft(
    node: Node,
    x: Tensor,
    length: Tensor | None = None,
    along: Tensor | None = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    chosen = scalar(along) if along else axis if node.opset < 20 else -2
    return dft(x, axis=chosen, length=scalar(length), inverse=bool(inverse), onesided=bool(onesided))


@translates("STFT")
def _stft(
    node: Node,
    signal: Tensor,
    step: Tensor,
    window: Tensor | None = None,
    length: Tensor | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    size = scalar(length) if length else as_scalar(size_of(window, 0) if window else size_of(signal, 1))
    return stft(signal, window, step=scalar(step), length=size, onesided=bool(onesided))


@translates("MelWeightMatrix", widens=False)
def _mel_weight_matrix(node: Node, *operands: Tensor, output_datatype: int = 1) -> Tensor:
    given = dict(zip(("bands", "length", "rate", "low", "high"), map(scalar, operands), strict=True))
    return mel_weight_matrix(dtype=element_type(output_datatype), **given)
