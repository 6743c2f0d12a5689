"""Attention in one launch."""

from __future__ import annotations

from armnn_py.backends.contract import Binding
from armnn_py.backends.gpu_acc.device import Device
from armnn_py.backends.gpu_acc.programs import Program
from armnn_py.backends.gpu_acc.stream import Stream
from armnn_py.backends.gpu_acc.views import View, pieces
from armnn_py.backends.gpu_acc.workload import Commands, GpuWorkload, runs
from armnn_py.graph import Layer
from armnn_py.ops.linear import head_shape

_LANES = 8  # As in attention.cl.


def _blocking(layer: Layer, device: Device) -> dict[str, int] | None:
    """The kernel's macros, with as many keys at a time as local memory holds. None if the depths do not suit it."""
    query, value = layer.input(0).info.shape, layer.input(2).info.shape
    if query is None or value is None or device.group < _LANES:
        return None
    depth = head_shape(query, layer.attributes["heads"])[3]
    value_depth = head_shape(value, layer.attributes["key_heads"])[3]
    if not isinstance(depth, int) or not isinstance(value_depth, int) or not depth * value_depth:
        return None
    quads, value_quads, queries = pieces(depth, 4), pieces(value_depth, 4), device.group // _LANES
    for keys in (64, 32, 16, 8):
        if 16 * ((queries + keys) * (quads | 1) + keys * value_quads) + 4 * queries * (keys + 16) <= device.local_bytes:
            return {"KEYS": keys, "DEPTH_QUADS": quads, "VALUE_QUADS": value_quads}
    return None


@runs("Attention")
class Attention(GpuWorkload):
    kernel = "attention"

    @staticmethod
    def refusal(layer: Layer, device: Device) -> str | None:
        if any(tensor and tensor.dtype.kind != "f" for tensor in layer.inputs):
            return "fused attention is only implemented for floats"
        return None if _blocking(layer, device) else "the depth of a head is open, or too large for local memory"

    def __init__(self, layer: Layer, stream: Stream) -> None:
        super().__init__(layer, stream)
        inputs = {name: t.info for name, t in zip(("q", "k", "v", "mask", "visible"), layer.inputs, strict=False) if t}
        macros = _blocking(layer, stream.device) or {}
        tensors = {"y": layer.output.info, **inputs}
        macros |= {"MASKED": "mask" in inputs, "HIDING": "visible" in inputs, "GUARDED": layer.attributes["guarded"]}
        self.programs = [Program.of("attention", tensors, None, **macros)]
        self.may_copy(layer.output.info)

    def record(self, commands: Commands, binding: Binding) -> None:
        heads, key_heads, batch = binding.attributes["heads"], binding.attributes["key_heads"], binding.output.shape[0]

        def by_head(view: View, count: int) -> View:
            if len(view.shape) == 3:
                view = commands.shaped(view, *view.shape[:2], count, view.shape[2] // count).transposed(0, 2, 1, 3)
            return view.broadcast((batch, *view.shape[1:]))

        y, counts = by_head(View.of(binding.output), heads), (heads, key_heads, key_heads)
        q, k, v = (commands.aligned(by_head(View.of(x), n)) for x, n in zip(binding.inputs, counts, strict=False))
        queries, keys = y.shape[2], v.shape[2]
        views = [y, q.broadcast((*y.shape[:3], q.shape[3])), k.broadcast((*v.shape[:3], k.shape[3])), v]
        views += [View.of(mask).broadcast((batch, heads, queries, keys)) for mask in binding.inputs[3:]]
        blocks = pieces(queries, self.stream.device.group // _LANES)
        sizes = {"queries": queries, "keys": keys, "value_depth": y.shape[3], "scale": binding.attributes["scale"]}
        sizes |= {"query_blocks": blocks, "heads": heads, "heads_per_key": heads // key_heads}
        commands.launch(self.programs[0], views, batch * heads * blocks, sizes)
