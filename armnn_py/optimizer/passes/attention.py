"""Softmax(scale * q @ k.T + mask) @ v becomes one Attention layer, so that the scores need never be stored.

The scale may be spread over the queries, the keys and the scores. The mask may be added, or put in by Where with a
fill that swamps any score. Operands that were split into heads just for this are taken from before the split.
PyTorch's guard Where(IsNaN(p), 0, p) is there for queries that may see no key: those give zeros, as before, while a
NaN among the queries or keys now shows in the result.

Two spellings that no exporter writes are not told apart from it: a NaN score behind a Where mask stays NaN, and a mask
that stretches a single key over several values, while their number is open, is an error at run time.

Nothing happens if another layer reads the scores or the probabilities, or if the number of heads is open.
"""

import math
from dataclasses import dataclass

import numpy as np

from armnn_py.graph import Layer, Replacement, Rewriter, Tensor, constant
from armnn_py.graph.dims import is_fixed
from armnn_py.ops.elementwise import equal, where
from armnn_py.ops.linear import attention
from armnn_py.ops.movement import transpose
from armnn_py.ops.reduction import reduce_max
from armnn_py.ops.shapes import reshape, squeeze, unsqueeze
from armnn_py.optimizer.passes.matching import as_line, is_real, scalar
from armnn_py.optimizer.passes.reshapes import reshape_behind
from armnn_py.optimizer.passes.transposes import (
    Order,
    composed,
    moves_only_ones,
    order_of,
    transpose_behind,
    transposed,
)

_SWAMPING = -1e30  # Adding a score to anything lower leaves it as it is.
_HEADS_INSIDE = (0, 2, 1, 3)


@dataclass(frozen=True, slots=True)
class Operand:
    """scale * Transpose(base, order)"""

    base: Tensor
    order: Order
    scale: float

    @property
    def heads(self) -> object:
        return self.base.shape[self.order[1]] if len(self.order) == 4 else 1


def find_attention(layer: Layer, rewriter: Rewriter) -> Replacement:
    if not _is_plain_product(layer):
        return None
    rank, guard = layer.output.rank, _guard(layer.input(0), rewriter)
    softmax = rewriter.producer(guard.input(2), "Softmax") if guard else rewriter.sole(layer.input(0), "Softmax")
    if not softmax or not is_real(softmax) or softmax.output.rank != rank:
        return None
    if softmax.attributes["axis"] not in (-1, rank - 1):
        return None
    if not (scores := _scores(softmax.input(0), rewriter)) or scores[0].output.rank != rank:
        return None
    product, scale, mask = scores
    straight, swapped = tuple(range(rank)), (*range(rank - 2), rank - 1, rank - 2)
    query, key = _operand(product.input(0), straight, rewriter), _operand(product.input(1), swapped, rewriter)
    value = _operand(layer.input(1), straight, rewriter, scaled=False)
    heads, key_heads, depth = query.heads, key.heads, layer.output.shape[-1]
    if (
        not isinstance(heads, int)
        or not isinstance(depth, int)
        or key_heads not in (1, heads)
        or value.heads != key_heads
    ):
        return None
    if not isinstance(product.input(0).shape[-1], int) or any(0 in t.shape for t in (*product.operands, layer.output)):
        return None
    if rank == 4 and softmax.output.shape[1] != heads:
        return None
    if heads > 1 and (shared := _before_repeat(key, rewriter)) and (values := _before_repeat(value, rewriter)):
        key, value = (shared, values) if shared.heads == values.heads else (key, value)
    blind = guard and guard.input(0)
    if guard and rewriter.producer(blind, "IsNaN"):
        blind = equal(reduce_max(mask, axes=(-1,)), -math.inf) if mask and not _is_finite(mask, rewriter) else None
    if mask and rank == mask.rank == 3:
        mask = unsqueeze(mask, axes=(1,))
    operands = [_arranged(operand, rewriter) for operand in (query, key, value)]
    y = attention(*operands, mask, heads=heads, key_heads=key.heads, scale=scale * query.scale * key.scale)
    if rank == 3:
        return where(blind, 0, y) if blind else y
    y = reshape(y, shape=(0, 0, heads, depth))
    if blind:
        y = where(transpose(unsqueeze(blind, axes=tuple(range(4 - blind.rank))), perm=_HEADS_INSIDE), 0, y)
    return transpose(y, perm=_HEADS_INSIDE)


def join_heads(layer: Layer, rewriter: Rewriter) -> Replacement:
    """A file's own Attention layers, too, take their operands from before the split into heads."""
    if layer.op != "Attention" or not is_real(layer):
        return None
    for index, x in enumerate(layer.operands[:3]):
        inner = transpose_behind(x, rewriter)
        if inner and order_of(inner) == _HEADS_INSIDE and is_fixed(x.shape[1::2]) and 0 not in x.shape:
            joined = _arranged(Operand(inner.input(0), _HEADS_INSIDE, 1.0), rewriter)
            return rewriter.again(layer, [*layer.inputs[:index], joined, *layer.inputs[index + 1 :]])
    return None


def _is_plain_product(layer: Layer | None) -> bool:
    if layer is None or layer.op != "MatMul" or len(layer.inputs) != 2 or not is_real(layer):
        return False
    return layer.input(0).rank == layer.input(1).rank in (3, 4) and not layer.attributes["epilogue"]


def _guard(tensor: Tensor, rewriter: Rewriter) -> Layer | None:
    """Where(IsNaN(p), 0, p), or Where(c, 0, p) with one condition for each query."""
    guard = rewriter.sole(tensor, "Where")
    if not guard or scalar(guard.input(1)) != 0 or not _keeps_sizes(weights := guard.input(2), tensor):
        return None
    if test := rewriter.producer(guard.input(0), "IsNaN"):
        is_private = test.input(0) is weights and rewriter.uses[weights] == 2 and rewriter.sole(test.output)
        return guard if is_private else None
    return guard if guard.input(0).shape[-1:] == (1,) and rewriter.sole(weights) else None


def _scores(tensor: Tensor, rewriter: Rewriter, depth: int = 4) -> tuple[Layer, float, Tensor | None] | None:
    """(product, scale, mask), if `tensor` is scale * product + mask."""
    if not (layer := rewriter.sole(tensor)) or not is_real(layer):
        return None
    if _is_plain_product(layer):
        return layer, 1.0, None
    if not depth or not tensor.shape:
        return None
    if (line := as_line(layer)) and not line.offset:
        inner = _scores(line.base, rewriter, depth - 1)
        return inner and (inner[0], inner[1] * line.slope, inner[2] and inner[2] * line.slope)
    for side in {"Add": (0, 1), "Where": (1, 2)}.get(layer.op, ()):
        if layer.op == "Where" and not (scalar(layer.input(3 - side)) or 0) <= _SWAMPING:
            continue
        x = layer.input(side)
        if not _keeps_sizes(x, tensor) or not (inner := _scores(x, rewriter, depth - 1)):
            continue
        if layer.op == "Add":
            mask = layer.input(1 - side)
            return inner[0], inner[1], inner[2] + mask if inner[2] else mask
        choices = [layer.input(1), layer.input(2)]
        choices[side - 1] = inner[2] or constant(0, tensor.dtype)
        return inner[0], inner[1], where(layer.input(0), *choices)
    return None


def _keeps_sizes(scores: Tensor, masked: Tensor) -> bool:
    """A mask must not be what stretches the scores to their size."""
    return scores.rank == masked.rank and all(a != 1 or b == 1 for a, b in zip(scores.shape, masked.shape, strict=True))


def _operand(tensor: Tensor, order: Order, rewriter: Rewriter, scaled: bool = True) -> Operand:
    scale = 1.0
    while True:
        if inner := transpose_behind(tensor, rewriter):
            tensor, order = inner.input(0), composed(order_of(inner), order)
        elif scaled and (line := as_line(rewriter.sole(tensor))) and not line.offset:
            tensor, scale = line.base, scale * line.slope
        else:
            return Operand(tensor, order, scale)


def _before_repeat(operand: Operand, rewriter: Rewriter) -> Operand | None:
    """Grouped-query models repeat each key and value head: Reshape(Expand(Unsqueeze(x, 2)))."""
    joining = reshape_behind(operand.base, rewriter) if operand.order == (0, 1, 2, 3) else None
    repeat = joining and rewriter.producer(joining.input(0), "Expand")
    if not repeat or repeat.input(0).rank != 5 or repeat.output.rank != 5:
        return None
    batch, heads, count, length, depth = repeat.output.shape
    if repeat.input(0).shape != (batch, heads, 1, length, depth) or not is_fixed((heads, count)):
        return None
    if operand.base.shape != (batch, heads * count, length, depth):
        return None
    return Operand(squeeze(repeat.input(0), axes=(2,)), operand.order, operand.scale)


def _arranged(operand: Operand, rewriter: Rewriter) -> Tensor:
    """As [batch, length, heads * depth] where that is only a reshape, and otherwise with the heads outside."""
    x, order = operand.base, operand.order
    if len(order) == 4 and moves_only_ones(x.shape, inside := composed(order, _HEADS_INSIDE)):
        return reshape(transposed(x, inside, rewriter), shape=(0, 0, x.shape[order[1]] * x.shape[order[3]]))
    return transposed(x, order, rewriter)


def _is_finite(mask: Tensor, rewriter: Rewriter) -> bool:
    choice = rewriter.producer(mask, "Where")
    parts = choice.operands[1:] if choice else [mask]
    return all(part.value is not None and np.isfinite(part.value).all() for part in parts)
