"""Translators for GroupQueryAttention and RotaryEmbedding, of which ONNX Runtime's language models are made."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from armnn_py.errors import GraphError, UnsupportedError
from armnn_py.graph import Tensor, constant
from armnn_py.ops.elementwise import equal, maximum, where
from armnn_py.ops.linear import attention
from armnn_py.ops.movement import concat, expand, gather, slice_of, split
from armnn_py.ops.shapes import reshape, unsqueeze
from armnn_py.ops.sizes import Size, counted, shape_from, size_of, with_sizes
from armnn_py.parsers.onnx.attention import by_head, heads_joined
from armnn_py.parsers.onnx.casts import converted
from armnn_py.parsers.onnx.fused_attention import head_depth
from armnn_py.parsers.onnx.node import Node, padded, translates

_INDEX = np.dtype(np.int64)
_WIDEST = 1 << 20  # Channels, for each of which an index is made.


def _rotated(x: Tensor, depth: int, cosines: Tensor, sines: Tensor, positions: Tensor, interleaved: int) -> Tensor:
    """Turn pairs of channels in each head of [batch, length, heads * depth], as many as the tables have angles."""
    pairs, width = size_of(cosines, 1), size_of(x, 2)
    if not isinstance(pairs, int) or not isinstance(width, int):
        raise UnsupportedError("open widths are not implemented")
    if not 0 < 2 * pairs <= depth or width % depth or width > _WIDEST:
        raise GraphError(f"{pairs} angles do not suit heads of {depth} in a width of {width}")
    channel = np.arange(width) % depth
    turns = channel < 2 * pairs
    angle, is_second = np.divmod(channel * turns, 2) if interleaved else np.divmod(channel * turns, pairs)[::-1]
    sign = (2 * is_second - 1) * turns
    partner = np.arange(width) - sign * (1 if interleaved else pairs)
    cosine, sine = (gather(gather(table, positions), angle, axis=-1) for table in (cosines, sines))
    return x * where(turns, cosine, 1) + gather(x, partner, axis=2) * (sine * sign.astype(x.dtype))


@translates("com.microsoft.RotaryEmbedding")
def _rotary(
    node: Node,
    x: Tensor,
    positions: Tensor,
    cosines: Tensor,
    sines: Tensor,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
    is_packed_batching: int = 0,
) -> Tensor:
    if scale != 1 or is_packed_batching:
        raise UnsupportedError("a scale and packed batches are not implemented")
    if positions.rank < 2:  # That of the first token.
        positions = positions + counted(size_of(x, -2))
    if rotary_embedding_dim:
        cosines, sines = (
            slice_of(t, starts=(0,), ends=(rotary_embedding_dim // 2,), axes=(1,)) for t in (cosines, sines)
        )
    if x.rank == 3:
        depth = head_depth(x, num_heads) if rotary_embedding_dim else 2 * size_of(cosines, 1)
        return _rotated(x, depth, cosines, sines, positions, interleaved)
    rows, heads = heads_joined(x), size_of(x, 1)
    return by_head(_rotated(rows, head_depth(rows, heads), cosines, sines, positions, interleaved), heads)


@dataclass(frozen=True, slots=True)
class _Places:
    """Where tokens stand in the cache. A row of the batch may be shorter than the cache, which zeros then fill up."""

    positions: Tensor
    """Of the new tokens: [batch, length]."""
    columns: Tensor
    """Of the present cache: 0, 1, 2, ..."""
    seen: Tensor
    """Whether a new token sees a column: [batch, 1, length, columns]."""
    zeros: Tensor
    """[batch, heads, 1, depth]"""
    rows: Size
    """How many vectors the past cache, the new tokens and `zeros` hold together."""
    sources: Tensor
    """Which of those each vector of the present cache is: [batch, heads, columns]."""

    def present(self, past: Tensor | None, new: Tensor) -> Tensor:
        joined = concat(*filter(None, (past, new, self.zeros)), axis=2)
        return gather(with_sizes(joined, self.rows, size_of(new, 3)), self.sources)


def _places(key: Tensor, past: Tensor | None, last: Tensor, total: Tensor, heads: int) -> _Places:
    """`last` is each row's last position, and `total` the longest row's length. A prompt is padded at its end."""
    batch, length, held = size_of(key, 0), size_of(key, 1), size_of(past, 2) if past else 0
    last, total = reshape(converted(last, _INDEX), shape=(-1, 1)), reshape(converted(total, _INDEX), shape=(1,))
    start = where(equal(total, length), 0, last + 1 - length)
    start = gather(counted(held + 1), where(start < 0, held + 1, start))  # An error if it lies outside the cache.
    positions, columns = start + counted(length), counted(maximum(total, held))
    seen = (columns <= unsqueeze(positions, axes=(1, 3))) & (columns <= unsqueeze(last, axes=(1, 3)))
    source = where(columns < start, columns, where(columns < start + length, columns - start, length) + held)
    each = held + length + 1
    sources = reshape(counted(batch * heads) * each, shape=(-1, heads, 1)) + unsqueeze(source, axes=(1,))
    zeros = expand(constant(0, key.dtype), shape=shape_from(batch, heads, 1, head_depth(key, heads)))
    return _Places(positions, columns, seen, zeros, batch * heads * each, sources)


@translates("com.microsoft.GroupQueryAttention")
def _grouped(
    node: Node,
    *inputs: Any,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    softcap: float = 0.0,
    smooth_softmax: int = 0,
    qk_output: int = 0,
) -> list[Tensor]:
    query, key, value, past_key, past_value, last, total, cosines, sines, positions, bias, *others = padded(inputs, 11)
    if others or softcap or smooth_softmax == 1 or qk_output:
        raise UnsupportedError("capped, smoothed or exposed scores and inputs after attention_bias are not implemented")
    depth = head_depth(query, num_heads if key else num_heads + 2 * kv_num_heads)
    if not key:
        sizes = [count * depth for count in (num_heads, kv_num_heads, kv_num_heads)]
        query, key, value = split.all(query, axis=2, count=3, sizes=sizes)
    # All layers of a model place their tokens alike. The Reshape in `present` refuses a cache of another size.
    signature = (node.scope.network, last, total, kv_num_heads, depth, past_key is None)
    if signature not in node.scope.file.shared:
        node.scope.file.shared[signature] = _places(key, past_key, last, total, kv_num_heads)
    places: _Places = node.scope.file.shared[signature]
    if do_rotary:
        query, key = (
            _rotated(x, depth, cosines, sines, positions or places.positions, rotary_interleaved) for x in (query, key)
        )
    key = places.present(past_key, by_head(key, kv_num_heads))
    value = places.present(past_value, by_head(value, kv_num_heads))
    seen = places.seen
    if local_window_size >= 0:
        seen &= places.columns > unsqueeze(places.positions, axes=(1, 3)) - local_window_size
    mask = where(seen, bias or constant(0, query.dtype), -np.inf)
    options = {"heads": num_heads, "key_heads": kv_num_heads, "scale": scale or depth**-0.5}
    return [attention(query, key, value, mask, **options), key, value]
