"""With ARMNN_DEBUG=1, a kernel that strays inside its arena is caught.

Before each layer, all of a host arena that holds no live value is filled with NaN. Under AddressSanitizer, which would
otherwise see the arena as one allocation, all but the live blocks is also made an error to touch.
"""

import ctypes
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from armnn_py._ext.step import Buffer
from armnn_py.backends import Steps
from armnn_py.graph import Array
from armnn_py.memory import ArenaLayout, Block, MemoryContext, MemoryManager
from armnn_py.runtime.aliasing import Aliasing, Node

_NAN_BYTE = 0xFF  # Repeated, it is a NaN of every float type.


def _mark(how: str, memory: Array) -> None:
    with suppress(AttributeError):  # The process runs without the sanitizer.
        function = ctypes.CDLL(None)[f"__asan_{how}_memory_region"]
        function(ctypes.c_void_p(memory.ctypes.data), ctypes.c_size_t(memory.nbytes))


def guarded(
    steps: Steps, node: Node, context: MemoryContext, aliasing: Aliasing, arenas: Mapping[MemoryManager, ArenaLayout]
) -> Steps:
    """A layer's steps between two that watch its arena, if that is one allocation of the host's."""
    manager = node.home.memory_manager
    if not steps or node.workload.on_device or manager.max_allocation:
        return steps
    if not isinstance(buffer := manager.buffer(context, 0), Buffer):
        return steps
    inputs = [aliasing.blocks[port.handle] for port in aliasing.inputs if port.handle in aliasing.blocks]
    return Guard(arenas[manager], buffer, inputs).around(steps, node.time)


@dataclass(frozen=True)
class Guard:
    layout: ArenaLayout
    buffer: Buffer
    inputs: Collection[Block]
    """The blocks that are written before the first layer."""

    def around(self, steps: Steps, time: int) -> Steps:
        return [lambda: self._close(time), *steps, lambda: _mark("unpoison", self.buffer.memory)]

    def _close(self, time: int) -> None:
        memory, end = self.buffer.memory, 0
        _mark("unpoison", memory)
        live = sorted((b for b in self.layout.blocks if b.first <= time <= b.last), key=lambda block: block.offset)
        for block in live:
            if block.size and (block.first < time or block in self.inputs):
                memory[end : block.offset], end = _NAN_BYTE, block.offset + block.size
        memory[end:] = _NAN_BYTE
        _mark("poison", memory)
        for block in live:
            _mark("unpoison", memory[block.offset : block.offset + block.size])
