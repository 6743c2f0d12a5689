"""Giving a plan's tensors their handles. Views, in-place results and imports share one root and one lifetime."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from armnn_py.backends import Workload
from armnn_py.graph import Layer, Operator, Tensor
from armnn_py.memory import Block, MemorySource, TensorHandle, TensorHandleFactory
from armnn_py.ops.movement import slice_ranges
from armnn_py.runtime.plan import Port
from armnn_py.runtime.sizing import Sizes


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """What planning needs to know of one layer, whatever the shapes."""

    layer: Layer
    time: int
    """Its position among the segment's nodes."""
    operator: Operator
    workload: Workload
    home: TensorHandleFactory
    reads: tuple[Tensor | None, ...]
    """The layer's inputs, with None for those that need no handle."""
    subject: int
    """Its number in the event ring."""


class Usage:
    """Who writes and reads each tensor of a segment."""

    def __init__(self, nodes: Sequence[Node], outputs: Sequence[Tensor], factories: Mapping[Tensor, Any]) -> None:
        self.end = len(nodes) - 1
        self.first = {tensor: node.time for node in nodes for tensor in node.layer.outputs}
        self.factories: dict[Tensor, Any] = {tensor: factories[tensor] for tensor in self.first}
        """Only of the tensors written here: one from an earlier segment arrives as a host value."""
        self.last = dict(self.first)
        self.dense_only = set(outputs)
        for node in nodes:
            self.last.update(dict.fromkeys(filter(None, node.reads), node.time))
            if not node.workload.takes_row_pitch or node.operator.reshapes:
                self.dense_only.update(filter(None, node.reads), node.layer.outputs)
        self.outputs = [tensor for tensor in outputs if tensor in self.first]
        self.last.update(dict.fromkeys(self.outputs, self.end))


class Aliasing:
    """Made in two sweeps. Backwards, the pieces of a join move into the whole; forwards, everything else."""

    def __init__(self, usage: Usage, sizes: Sizes) -> None:
        self._usage, self.sizes, self._shapes = usage, sizes, sizes.shapes
        self.handles: dict[Tensor, TensorHandle] = {}
        self.guests: dict[tuple[Tensor, TensorHandleFactory], TensorHandle] = {}
        """The handles of inputs, constants and planned values, in each factory that reads them."""
        self.blocks: dict[TensorHandle, Block] = {}
        self.owners: dict[TensorHandle, TensorHandleFactory] = {}
        """Of each handle in `blocks`."""
        self.views: list[TensorHandle] = []
        """Those that are still to be pointed at their places, each after its parent."""
        self.inputs: list[Port] = []
        self.outputs: list[Port] = []
        self.borrowers: list[TensorHandle] = []
        """The handles whose buffers hold another's memory, and only during a run."""
        self.in_place: set[Tensor] = set()
        self.elided: set[Node] = set()
        """The layers whose work the views do."""
        self._roots: dict[TensorHandle, TensorHandle] = {}
        self._results: set[TensorHandle] = set()
        self._ties: defaultdict[Tensor, list[Tensor]] = defaultdict(list)

    def sharers(self, tensors: Iterable[Tensor]) -> set[Tensor]:
        """The tensors, and all that share memory with them."""
        waiting = list(found := set(tensors))
        while waiting:
            for other in self._ties.get(waiting.pop(), ()):
                if other not in found:
                    found.add(other)
                    waiting.append(other)
        return found

    def without(self, moved: set[Tensor], sizes: Sizes) -> Aliasing:
        """A start for other sizes, in which all tensors keep their handles but the `moved`, which are whole groups."""
        kept = Aliasing(self._usage, sizes)
        kept.guests = {key: handle for key, handle in self.guests.items() if key[0] not in moved}
        kept.handles, kept.blocks, kept.owners = dict(self.handles), dict(self.blocks), dict(self.owners)
        gone = {kept.handles.pop(tensor) for tensor in moved if tensor in kept.handles}
        gone.update([handle for key, handle in self.guests.items() if key[0] in moved])
        for handle in gone & self.blocks.keys():
            del kept.blocks[handle], kept.owners[handle]
        kept.inputs, kept.outputs = (
            [p for p in ports if p.tensor not in moved] for ports in (self.inputs, self.outputs)
        )
        kept.borrowers = [handle for handle in self.borrowers if handle not in gone]
        kept.in_place, kept._roots = self.in_place - moved, dict(self._roots)
        return kept

    def add_input(self, tensor: Tensor, factory: TensorHandleFactory) -> None:
        shared = MemorySource.MALLOC in factory.import_flags
        handle = self.guests[tensor, factory] = self._root(tensor, factory, shared)
        self.inputs.append(Port(tensor, handle, shared))

    def assign(self, nodes: Sequence[Node]) -> None:
        usage, handles = self._usage, self.handles
        for tensor in [tensor for tensor in usage.outputs if tensor not in handles]:
            shared = MemorySource.MALLOC in usage.factories[tensor].export_flags
            handles[tensor] = self._root(tensor, usage.factories[tensor], shared)
            self._results.add(handles[tensor])
            self.outputs.append(Port(tensor, handles[tensor], shared))
        for node in reversed(nodes):
            if node.workload.takes_views and (node.operator.reshapes or node.layer.op == "Concat"):
                self._pull_in_pieces(node)
        for node in nodes:
            if node.layer.op == "MemImport":
                self._import(node)
            elif node.workload.takes_views and node.layer.op != "Concat":
                self._make_views(node)
            for tensor in node.layer.outputs:
                if tensor not in handles and not (node.workload.overwrites and self._overwrite(node, tensor)):
                    handles[tensor] = self._root(tensor, usage.factories[tensor])

    def handle(self, node: Node, tensor: Tensor) -> TensorHandle:
        return self.handles.get(tensor) or self.guests[tensor, node.home]

    def _new(self, tensor: Tensor, factory: TensorHandleFactory) -> TensorHandle:
        layout = "NHWC" if tensor.permutation == (0, 2, 3, 1) else None
        return factory.create_tensor_handle(tensor.info.with_shape(self._shapes[tensor]), layout)

    def _root(self, tensor: Tensor, factory: TensorHandleFactory, external: bool = False) -> TensorHandle:
        handle = self._new(tensor, factory)
        if external:
            handle.buffer = factory.memory_manager.create_buffer()
            self.borrowers.append(handle)
        else:
            self.blocks[handle] = Block(handle.nbytes, self._usage.first.get(tensor, 0), self._usage.last[tensor])
            self.owners[handle] = factory
        return handle

    def _tie(self, first: Tensor, second: Tensor) -> None:
        self._ties[first].append(second)
        self._ties[second].append(first)

    def _is_settled(self, handle: TensorHandle) -> bool:
        """Whether it lies in a block that an earlier plan has placed, whose lifetime cannot change."""
        block = self.blocks.get(self._roots.get(handle, handle))
        return block is not None and block.placed

    def _adopt(self, tensor: Tensor, view: TensorHandle, owner: Tensor) -> None:
        assert view.parent is not None
        self._tie(tensor, owner)
        self.handles[tensor] = view
        self.views.append(view)
        self._roots[view] = root = self._roots.get(view.parent, view.parent)
        if block := self.blocks.get(root):
            block.first = min(block.first, self._usage.first[tensor])
            block.last = max(block.last, self._usage.last[tensor])

    def _view(self, node: Node, piece: Tensor, whole: Tensor, origin: Sequence[int] | None) -> bool:
        """Try to make `piece` part of `whole`, or without an origin all of it under another shape."""
        factories = self._usage.factories
        factory = factories.get(piece)
        if piece in self.handles or factory is not factories.get(whole, node.home):
            return False
        if not factory.supports_sub_tensors or piece.info.quantization != whole.info.quantization:
            return False
        if self._is_settled(parent := self.handle(node, whole)):
            return False
        if origin is None:
            view = self._new(piece, factory).become_view(parent)
        else:
            view = factory.create_sub_tensor_handle(parent, self._shapes[piece], origin)
        if view is None or not (view.dense or piece not in self._usage.dense_only):
            return False
        self._adopt(piece, view, whole)
        return True

    def _pull_in_pieces(self, node: Node) -> None:
        whole, pieces = node.layer.output, list(filter(None, node.reads))
        if node.operator.reshapes:
            if whole in self.handles and self._view(node, pieces[0], whole, None):
                self.elided.add(node)
            return
        if whole not in self.handles:
            self.handles[whole] = self._root(whole, self._usage.factories[whole])
        if self._cut(node, pieces, whole):
            self.elided.add(node)

    def _cut(self, node: Node, pieces: Sequence[Tensor], whole: Tensor) -> bool:
        """Whether every piece of a Concat or Split became a view."""
        axis, origin, viewed = self.sizes.attributes[node.layer]["axis"], [0] * len(self._shapes[whole]), True
        for piece in pieces:
            viewed &= pieces.count(piece) == 1 and self._view(node, piece, whole, origin)
            origin[axis] += self._shapes[piece][axis]
        return viewed

    def _make_views(self, node: Node) -> None:
        layer, whole = node.layer, node.layer.input(0)
        if layer.op == "Split":
            viewed = self._cut(node, layer.outputs, whole)
        elif layer.op == "Slice":
            ranges = slice_ranges(self._shapes[whole], **self.sizes.attributes[node.layer])
            unbroken = all(taken.step == 1 or len(taken) == 1 for taken in ranges)
            viewed = unbroken and self._view(node, layer.output, whole, [taken.start for taken in ranges])
        else:
            viewed = node.operator.reshapes and self._view(node, layer.output, whole, None)
        if viewed:
            self.elided.add(node)

    def _import(self, node: Node) -> None:
        origin, tensor = node.layer.input(0), node.layer.output
        source = self.handles[origin]
        self._tie(tensor, origin)
        if tensor in self.handles:  # A join has claimed it, so it is copied there instead.
            return
        handle = self._usage.factories[tensor].import_tensor_handle(source)
        if handle.parent is source:
            self._adopt(tensor, handle, origin)
            return
        self.handles[tensor] = handle
        self.borrowers.append(handle)
        # A device reads when it gets round to it, so the memory must stay as it is until the run has waited.
        if block := self.blocks.get(self._roots.get(source, source)):
            block.last = self._usage.end
        self._results.add(self._roots.get(source, source))

    def _overwrite(self, node: Node, tensor: Tensor) -> bool:
        """Try to give the output the memory of an input that nothing needs afterwards."""
        factory, allowed = self._usage.factories[tensor], node.workload.overwrites
        if not factory.supports_in_place_computation or tensor is not node.layer.output:
            return False
        read = [source and self.handle(node, source) for source in node.reads]
        for index in allowed:
            old = read[index] if index < len(read) else None
            if old is None or old.shape != self._shapes[tensor] or old.info.dtype != tensor.info.dtype:
                continue
            root = self._roots.get(old, old)
            if self.owners.get(root) != factory or root in self._results:
                continue
            if self.blocks[root].placed or self.blocks[root].last > node.time:
                continue
            sharing = [at for at, other in enumerate(read) if other and self._roots.get(other, other) is root]
            if old.dense and old.nbytes == root.nbytes and all(at in allowed and read[at] is old for at in sharing):
                self._adopt(tensor, self._new(tensor, factory).become_view(old), node.layer.input(index))
                self.in_place.add(tensor)
                return True
        return False
