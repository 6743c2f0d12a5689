"""Having each memory manager lay out a plan's blocks, and pointing the handles at their places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from armnn_py.graph import TensorInfo
from armnn_py.memory import ArenaLayout, Block, MemoryContext, MemoryManager, TensorHandle, TensorHandleFactory
from armnn_py.runtime.aliasing import Aliasing

Scratch: TypeAlias = Sequence[tuple[MemoryManager, Block]]


class Placement:
    """Blocks that have a place already, from the plan that this one builds on, keep it. So does their `scratch`."""

    def __init__(
        self,
        context: MemoryContext,
        aliasing: Aliasing,
        managers: Sequence[MemoryManager],
        scratch: Scratch,
    ) -> None:
        self._context, self.scratch_blocks = context, list(scratch)
        blocks: dict[MemoryManager, list[Block]] = {manager: [] for manager in managers}
        for manager, block in self.scratch_blocks:
            blocks[manager].append(block)
        unplaced = []
        for handle, factory in aliasing.owners.items():
            blocks[factory.memory_manager].append(block := aliasing.blocks[handle])
            if not block.placed:
                unplaced.append((handle, factory.memory_manager, block))
        self.arenas: dict[MemoryManager, ArenaLayout] = {manager: manager.plan(blocks[manager]) for manager in managers}
        for handle, manager, block in unplaced:
            self._point(handle, manager, block)
        for view in aliasing.views:
            assert view.parent is not None
            view.become_view(view.parent, view.displacement)

    def _point(self, handle: TensorHandle, manager: MemoryManager, block: Block) -> None:
        index, handle.offset = self.arenas[manager].locate(block)
        handle.buffer = manager.buffer(self._context, index)

    def scratch(self, factory: TensorHandleFactory, time: int, size: int) -> TensorHandle:
        """Bytes for the layer at this position. Layers must ask in order."""
        handle, manager = factory.create_tensor_handle(TensorInfo((size,), np.uint8)), factory.memory_manager
        self._point(handle, manager, block := self.arenas[manager].add_scratch(size, time))
        self.scratch_blocks.append((manager, block))
        return handle
