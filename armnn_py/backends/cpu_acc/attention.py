"""Attention, whose score matrix is never stored."""

from typing import NamedTuple

from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.handles import broadcast_strides, scratch_tensor
from armnn_py.backends.cpu_acc.table import AccWorkload, implements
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
        (query, key, value), out = binding.inputs[:3], binding.output
        keys, depth = int(head_shape(value.shape, key_heads)[2]), int(head_shape(key.shape, key_heads)[3])
        steps, masks = [], [_Heads(None), _Heads(None)]  # The mask, and which scores are visible.
        for index, mask in enumerate(binding.inputs[3:]):
            if mask.shape[-1:] != (keys,):
                rows = scratch_tensor(binding, (*mask.shape[:-1], keys))
                strides = broadcast_strides(mask, len(rows.shape))
                steps.append(self.kernels.movement.Copy(mask, 0, strides, rows, 0, rows.strides, rows.shape))
                mask = rows
            masks[index] = _Heads(mask, *broadcast_strides(mask, 4)[:3])
        operands = [_by_head(query, heads), _by_head(key, key_heads), _by_head(value, key_heads), *masks]
        sizes = out.shape[0], heads, out.shape[1], keys, depth, out.shape[2] // heads
        options = key_heads, binding.attributes["scale"], binding.attributes["guarded"]
        attend = self.kernels.attention.Attention(
            [*operands, _by_head(out, heads)], sizes, *options, binding.threads, binding.scratch
        )
        return [*steps, attend]
