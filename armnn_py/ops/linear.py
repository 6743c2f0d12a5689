"""Matrix products and attention."""

import numpy as np

from armnn_py.errors import GraphError
from armnn_py.graph import Array, Shape, Tensor, TensorInfo, composite, primitive
from armnn_py.graph.dims import agree, broadcast
from armnn_py.ops.chain import Chain, finished, with_operands
from armnn_py.ops.elementwise import is_nan, where
from armnn_py.ops.movement import gather, transpose
from armnn_py.ops.normalization import softmax
from armnn_py.ops.shapes import reshape


def widened(x: Array) -> Array:
    """The array in a type that sums its products with room to spare."""
    return x if x.dtype.kind in "iuc" else x.astype(np.float64)


def product_type(x: TensorInfo, *others: TensorInfo | None, **_: object) -> TensorInfo:
    if others[0] is None:
        raise GraphError("it needs a second input")
    if not x.quantization and any(info and not info.quantization and info.dtype != x.dtype for info in others):
        raise GraphError("its inputs have different types")
    return x


def _mat_mul_shape(a: Shape, b: Shape, bias: Shape | None = None, *operands: Shape, **_: object) -> Shape:
    if not a or not b:
        raise GraphError("a scalar has no matrix product")
    agree(a[-1], b[-2] if len(b) > 1 else b[0], "the inner sizes")
    columns = b[-1:] if len(b) > 1 else ()
    if bias is not None:
        (count,), (width,) = bias, columns
        agree(count, width, "the lengths of bias and rows")
    return with_operands((*broadcast(a[:-2], b[:-2]), *a[-2:-1], *columns), operands)


@primitive("MatMul", _mat_mul_shape, dtype=product_type)
def mat_mul(a: Array, b: Array, bias: Array | None = None, *operands: Array, epilogue: Chain | None = None) -> Array:
    """NumPy's matmul, plus a bias with one entry per column."""
    total = np.asarray(widened(a) @ widened(b) + (0 if bias is None else bias))
    return finished(total.astype(a.dtype), operands, epilogue)


def head_shape(shape: Shape, heads: int) -> Shape:
    """[batch, heads, length, depth] of an operand of Attention."""
    if len(shape) == 4:
        return (shape[0], agree(shape[1], heads, "the numbers of heads"), *shape[2:])
    batch, length, width = shape
    if isinstance(width, int) and width % heads:
        raise GraphError(f"a width of {width} does not form {heads} heads")
    return batch, heads, length, width // heads


def _attention_shape(
    query: Shape, key: Shape, value: Shape, *masks: Shape | None, heads: int, key_heads: int, **_: object
) -> Shape:
    q, k, v = head_shape(query, heads), head_shape(key, key_heads), head_shape(value, key_heads)
    if min(heads, key_heads) < 1 or heads % key_heads:
        raise GraphError(f"{heads} heads cannot share {key_heads} keys")
    agree(q[3], k[3], "the depths of queries and keys")
    if None in masks or len(masks) > 2:
        raise GraphError("it takes a mask, or a mask and the scores that are visible")
    scores = (broadcast(q[:1], k[:1])[0], heads, q[2], k[2])
    batch, masked_heads, length, keys = broadcast(scores, *filter(None, masks))
    agree(masked_heads, heads, "the numbers of heads in the scores and in the mask")
    agree(keys, v[2], "the numbers of keys and values")
    return broadcast((batch,), v[:1])[0], length, heads * v[3]


@composite("Attention", _attention_shape, dtype=product_type)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    visible: Tensor | None = None,
    *,
    heads: int,
    key_heads: int,
    scale: float,
    guarded: bool = False,
) -> Tensor:
    """softmax(scale * query @ key.T + mask) @ value for each head, as [batch, queries, heads * depth].

    Each of query, key and value is [batch, length, heads * depth] or [batch, heads, length, depth]. The mask
    broadcasts against [batch, heads, queries, keys]. Runs of heads / key_heads heads share a key and a value.

    `visible` holds ones and zeros, and broadcasts as the mask does. Where it is 0 the mask takes the place of the
    score, so that even a NaN there does no harm. With `guarded`, weights that are NaN count as 0, as PyTorch has it
    for a query that sees no key.
    """

    def by_head(x: Tensor, count: int) -> Tensor:
        if x.rank == 3:
            depth = x.shape[2] // count
            x = transpose(reshape(x, shape=(0, 0, count, depth if isinstance(depth, int) else -1)), perm=(0, 2, 1, 3))
        return x if count == heads else gather(x, np.arange(heads) // (heads // count), axis=1)

    scores = by_head(query, heads) @ transpose(by_head(key, key_heads), perm=(0, 1, 3, 2)) * scale
    scores = where(visible > 0, scores, 0) if visible else scores
    weights = softmax(scores + mask if mask else scores, axis=-1)
    mixed = (where(is_nan(weights), 0, weights) if guarded else weights) @ by_head(value, key_heads)
    width = mixed.shape[3] * heads
    return reshape(transpose(mixed, perm=(0, 2, 1, 3)), shape=(0, 0, width if isinstance(width, int) else -1))
