"""Attention, whose score matrix is never stored."""

from typing import NamedTuple

from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.handles import (
    broadcast_strides,
    scratch_tensor,
)
from armnn_py.backends.cpu_acc.table import (
    AccWorkload,
    implements,
)
from armnn_py.memory import TensorHandle
from armnn_py.ops.linear import head_shape


class _Heads(NamedTuple):
    """A tensor seen as [batch, head, position, depth], with the strides of the first three."""

    handle: TensorHandle | None
    batch: int = 0
    head: int = 0
    position: int = 0


def _by_head(handle: TensorHandle, heads: int) -> _Heads:
    strides = broadcast_strides(handle, len(handle.shape))
    if len(strides) == 4:
        return _Heads(handle, *strides[:3])
    return _Heads(handle, strides[0], handle.shape[2] // heads, strides[1])


@implements("Attention")
class Attention(AccWorkload):
    kernel = "tiled attention"
    takes_row_pitch = True

    def bind(self, binding: Binding) -> Steps:
        heads, key_heads = binding.attributes["heads"], binding.attributes["key_heads"]
        (query, key, value), mask, out = binding.inputs[:3], binding.input(3), binding.output
        keys, depth = map(int, head_shape(key.shape, key_heads)[-2:])
        steps = []
        if mask is not None and mask.shape[-1:] != (keys,):
            rows = scratch_tensor(binding, (*mask.shape[:-1], keys))
            strides = broadcast_strides(mask, len(rows.shape))
            steps.append(self.kernels.movement.Copy(mask, 0, strides, rows, 0, rows.strides, rows.shape))
            mask = rows
        operands = [
            _by_head(query, heads),
            _by_head(key, key_heads),
            _by_head(value, key_heads),
            _Heads(mask, *broadcast_strides(mask, 4)[:3]) if mask else _Heads(None),
            _by_head(out, heads),
        ]
        sizes = out.shape[0], heads, out.shape[1], keys, depth, out.shape[2] // heads
        scale = binding.attributes["scale"]
        attend = self.kernels.attention.Attention(operands, sizes, key_heads, scale, binding.threads, binding.scratch)
        return [*steps, attend]
