"""Builtins that reshape, join, cut and pad. They all work on stored values."""

from typing import Any

import numpy as np

from armnn_py.errors import GraphError, UnsupportedError
from armnn_py.graph import Tensor, constant
from armnn_py.graph.dims import axis_index
from armnn_py.ops.elementwise import equal, where
from armnn_py.ops.movement import concat, expand, pad, slice_of, split, transpose
from armnn_py.ops.quantization import converted, reinterpreted
from armnn_py.ops.reduction import reduce_sum
from armnn_py.ops.shapes import reshape, shape_of, squeeze, unsqueeze
from armnn_py.parsers.tflite.node import Node, builtin, fixed, vector
from armnn_py.parsers.tflite.windows import permuted

FAR = 2**40  # Beyond the end of any axis.


@builtin("RESHAPE", stored=True)
def _reshape(node: Node, x: Tensor, shape: Tensor | None = None) -> Tensor:
    if shape is not None and shape.info.rank == 1:
        return reshape(x, shape=shape, allow_zero=True)
    sizes = table.integers(0) if (table := node.option_table()) else []
    return reshape(x, shape=() if sizes == [0] else sizes, allow_zero=True)  # Old converters wrote [0] for a scalar.


@builtin("SQUEEZE", stored=True)
def _squeeze(node: Node, x: Tensor) -> Tensor:
    return squeeze(x, axes=(table.integers(0) if (table := node.option_table()) else None) or None)


@builtin("EXPAND_DIMS", stored=True)
def _expand_dims(_: Node, x: Tensor, axis: Tensor) -> Tensor:
    return unsqueeze(x, axes=vector(axis))


@builtin("SHAPE", stored=True)
def _shape(_: Node, x: Tensor) -> Tensor:
    return shape_of(x)


@builtin("RANK", stored=True)
def _rank(_: Node, x: Tensor) -> Tensor:
    return constant(x.rank, np.int32)


@builtin("BROADCAST_TO", stored=True)
def _broadcast_to(_: Node, x: Tensor, shape: Tensor) -> Tensor:
    return expand(x, shape=shape)


@builtin("FILL", stored=True)
def _fill(_: Node, shape: Tensor, value: Tensor) -> Tensor:
    return expand(value, shape=shape)


@builtin("BROADCAST_ARGS", stored=True)
def _broadcast_args(_: Node, *shapes: Tensor) -> Tensor:
    length = max(int(shape.shape[0]) for shape in shapes)
    a, b = (pad(shape, pads=(length - int(shape.shape[0]), 0), value=1) for shape in shapes)
    return where(equal(a, 1), b, a)


@builtin("TRANSPOSE", stored=True)
def _transpose(_: Node, x: Tensor, order: Tensor) -> Tensor:
    return permuted(x, tuple(axis_index(axis, x.rank) for axis in fixed(order, "order")))


@builtin("CONCATENATION", stored=True)
def _concatenation(node: Node, *parts: Tensor) -> Tensor:
    axis, activation = node.options("ib")
    return node.layer("Concat", *parts, axis=axis, activation=activation)


@builtin("PACK", stored=True)
def _pack(node: Node, *parts: Tensor) -> Tensor:
    axis = node.options("ii")[1]
    stacked = [unsqueeze(part, axes=(axis,)) for part in parts]
    return node.layer("Concat", *stacked, axis=axis) if len(parts) > 1 else stacked[0]


@builtin("UNPACK", stored=True)
def _unpack(node: Node, x: Tensor) -> list[Tensor]:
    axis, count = node.options("ii")[1], len(node.outputs)
    return [squeeze(part, axes=(axis,)) for part in split.all(x, axis=axis, count=count, sizes=(1,) * count)]


@builtin("SPLIT", stored=True)
def _split(node: Node, axis: Tensor, x: Tensor) -> list[Tensor]:
    return list(split.all(x, axis=fixed(axis, "axis")[0], count=len(node.outputs)))


@builtin("SPLIT_V", stored=True)
def _split_v(node: Node, x: Tensor, sizes: Tensor, axis: Tensor) -> list[Tensor]:
    """One size may be -1, for what is left."""
    along, lengths = axis_index(fixed(axis, "axis")[0], x.rank), vector(sizes)
    if sizes.known is None or -1 in sizes.known:
        rest = shape_of(x, start=along, end=along + 1) - reduce_sum(lengths) - 1
        lengths = where(lengths < 0, rest, lengths)
    return list(split.all(x, axis=along, count=len(node.outputs), sizes=lengths))


@builtin("SLICE", stored=True)
def _slice(_: Node, x: Tensor, starts: Tensor, sizes: Tensor) -> Tensor:
    """A size of -1 runs to the end."""
    starts, sizes = vector(starts), vector(sizes)
    if sizes.value is None:
        return slice_of(x, starts=starts, ends=where(sizes < 0, FAR, starts + sizes))
    return slice_of(x, starts=starts, ends=starts + np.where(sizes.value < 0, FAR, sizes.value))


def _replaced(values: Tensor, chosen: list[bool], others: Any) -> Tensor:
    """A vector with some entries exchanged. Arithmetic keeps open sizes in sight, where a Where would lose them."""
    keep = 1 - np.array(chosen, np.int64)
    if values.value is not None and not isinstance(others, Tensor):
        return constant(values.value * keep + others * (1 - keep))
    return values * keep + others * (1 - keep) if any(chosen) else values


@builtin("STRIDED_SLICE", stored=True)
def _strided_slice(node: Node, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> Tensor:
    """NumPy's indexing. Each mask has a bit for each index: from the start, to the end, `...`, None, or a number."""
    *masks, offset = node.options("iiiii?")
    steps = fixed(strides, "strides")
    from_start, to_end, ellipsis, new, single = ([bool(m >> i & 1) for i in range(len(steps))] for m in masks)
    gap = ellipsis.index(True) if True in ellipsis else len(steps)
    new = [flag and not ellipsis[i] for i, flag in enumerate(new)]
    whole = [a or b for a, b in zip(ellipsis, new, strict=True)]
    single = [a and not b for a, b in zip(single, whole, strict=True)]
    steps = [1 if single[i] or whole[i] else step for i, step in enumerate(steps)]
    far = np.sign(steps).astype(np.int64) * FAR
    starts = vector(begin)
    ends = vector(starts + vector(end)) if offset else vector(end)
    starts = _replaced(starts, [a or b for a, b in zip(from_start, whole, strict=True)], np.maximum(-far, 0))
    ends = _replaced(ends, [a or b for a, b in zip(to_end, whole, strict=True)], far)
    if any(single) and starts.value is not None:
        ends = _replaced(ends, single, np.where(starts.value == -1, FAR, starts.value + 1))
    elif any(single):
        ends = _replaced(ends, single, where(equal(starts, -1), FAR, starts + 1))
    axes = [i if i <= gap else i - len(steps) for i in range(len(steps))]  # Those after `...` count from the end.
    if any(new):
        x = unsqueeze(x, axes=[axis for axis, flag in zip(axes, new, strict=True) if flag])
    if gap < len(steps) > x.rank:  # The `...` stands for no axis at all.
        x, single[gap] = unsqueeze(x, axes=(gap,)), True
    x = slice_of(x, starts=starts, ends=ends, axes=axes, steps=steps)
    return squeeze(x, axes=[axis for axis, flag in zip(axes, single, strict=True) if flag]) if any(single) else x


@builtin("REVERSE_V2", stored=True)
def _reverse(_: Node, x: Tensor, axes: Tensor) -> Tensor:
    count = len(chosen := fixed(axes, "axes"))
    return slice_of(x, starts=(-1,) * count, ends=(-FAR,) * count, axes=chosen, steps=(-1,) * count)


def _margins(pairs: Tensor) -> Tensor:
    """[[before, after], ...] as all beginnings, then all ends."""
    return vector(permuted(pairs, (1, 0)))


def _stored_zero(x: Tensor) -> int:
    return x.info.quantization.zero_points[0] if x.info.quantization else 0


@builtin("PAD", "PADV2", stored=True)
def _pad(_: Node, x: Tensor, margins: Tensor, value: Tensor | None = None) -> Tensor:
    if value is None:
        return pad(x, pads=_margins(margins), value=_stored_zero(x))
    return pad(x, pads=_margins(margins), value=reshape(reinterpreted(converted(value, x.info), None), shape=()))


@builtin("MIRROR_PAD", stored=True)
def _mirror_pad(node: Node, x: Tensor, margins: Tensor) -> Tensor:
    return pad(x, pads=_margins(margins), mode="symmetric" if node.options("b")[0] else "reflect")


def _sizes(x: Tensor, *parts: tuple[int, int, int] | int) -> Tensor:
    """A shape whose entries are numbers, or (axis, multiplier, divisor) to take one from an axis of `x`."""
    entries = [
        constant([part], np.int64)
        if isinstance(part, int)
        else shape_of(x, start=part[0], end=part[0] + 1) * part[1] / part[2]
        for part in parts
    ]
    return concat(*entries, axis=0)


def _blocks(x: Tensor, blocks: list[int]) -> None:
    if min(blocks) < 1:
        raise GraphError(f"{blocks} are not sizes of a block")
    if x.rank != len(blocks) + 2:
        raise UnsupportedError(f"blocks of {len(blocks)} axes in a tensor of rank {x.rank} are not implemented")


@builtin("SPACE_TO_DEPTH", stored=True)
def _space_to_depth(node: Node, x: Tensor) -> Tensor:
    _blocks(x, [size := node.options("i")[0], size])
    tiles = reshape(x, shape=_sizes(x, 0, (1, 1, size), size, (2, 1, size), -1))
    return reshape(transpose(tiles, perm=(0, 1, 3, 2, 4)), shape=_sizes(x, 0, 0, 0, (3, size * size, 1)))


@builtin("DEPTH_TO_SPACE", stored=True)
def _depth_to_space(node: Node, x: Tensor) -> Tensor:
    _blocks(x, [size := node.options("i")[0], size])
    tiles = transpose(reshape(x, shape=(0, 0, 0, size, -1)), perm=(0, 1, 3, 2, 4))
    return reshape(tiles, shape=_sizes(x, 0, (1, size, 1), (2, size, 1), (3, 1, size * size)))


@builtin("SPACE_TO_BATCH_ND", stored=True)
def _space_to_batch(_: Node, x: Tensor, block_shape: Tensor, margins: Tensor) -> Tensor:
    _blocks(x, blocks := fixed(block_shape, "block shape"))
    count = len(blocks)
    x = pad(x, pads=_margins(margins), axes=tuple(range(1, count + 1)), value=_stored_zero(x))
    coarse, channels = [(axis, 1, size) for axis, size in enumerate(blocks, 1)], (count + 1, 1, 1)
    tiles = reshape(x, shape=_sizes(x, 0, *(part for axis in coarse for part in (axis, axis[2])), channels))
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
    return reshape(transpose(tiles, perm=order), shape=_sizes(x, -1, *coarse, channels))


@builtin("BATCH_TO_SPACE_ND", stored=True)
def _batch_to_space(_: Node, x: Tensor, block_shape: Tensor, crops: Tensor) -> Tensor:
    _blocks(x, blocks := fixed(block_shape, "block shape"))
    count = len(blocks)
    tiles = reshape(x, shape=_sizes(x, *blocks, -1, *((axis, 1, 1) for axis in range(1, count + 2))))
    order = (count, *(axis for block in range(count) for axis in (count + 1 + block, block)), 2 * count + 1)
    fine = [(axis, size, 1) for axis, size in enumerate(blocks, 1)]
    x = reshape(transpose(tiles, perm=order), shape=_sizes(x, -1, *fine, (count + 1, 1, 1)))
    starts, ends = split.all(_margins(crops), count=2)
    return slice_of(x, starts=starts, ends=shape_of(x, start=1, end=-1) - ends, axes=tuple(range(1, count + 1)))
