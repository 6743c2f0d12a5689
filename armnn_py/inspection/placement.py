"""Where each layer runs and why, and how each tensor reaches its readers."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from armnn_py.graph import Layer, Tensor
from armnn_py.graph.network import walk
from armnn_py.graph.quantized import stands_for_integers
from armnn_py.inspection.devices import BackendReport
from armnn_py.inspection.layers import (
    LayerReport,
    Nesting,
    TensorReport,
    count_flops,
    describe_attributes,
    describe_tensor,
    nested_layers,
)
from armnn_py.inspection.memory import current_plans, handle_names, place_of
from armnn_py.memory import TensorHandleFactoryRegistry
from armnn_py.optimizer import OptimizedNetwork
from armnn_py.optimizer.assignment import IN_FLOAT, PLANNER
from armnn_py.optimizer.edges import Edge
from armnn_py.optimizer.stages import Segment
from armnn_py.runtime.loaded import LoadedNetwork


@dataclass(frozen=True, slots=True)
class FactoryReport:
    id: str
    backend: str
    memory_manager: str
    sub_tensors: bool
    in_place: bool
    map_unmap: bool
    import_flags: tuple[str, ...]
    export_flags: tuple[str, ...]
    tensors: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Placement:
    name: str
    inputs: tuple[TensorReport, ...]
    outputs: tuple[TensorReport, ...]
    layers: tuple[LayerReport, ...]
    """In execution order, each If or Loop followed by its inner layers. Shape arithmetic is left out."""
    backends: tuple[BackendReport, ...] = ()
    factories: tuple[FactoryReport, ...] = ()
    edges: tuple[Edge, ...] = ()

    @property
    def blocked(self) -> tuple[LayerReport, ...]:
        """The layers that every backend refused."""
        return tuple(layer for layer in self.layers if layer.refusals and not layer.backend)


def placement(network: OptimizedNetwork | LoadedNetwork) -> Placement:
    """A loaded network adds its kernels, and once it has run the shapes and handles of its latest plans."""
    describer = _Describer(network)
    optimized = describer.optimized
    nested = nested_layers(optimized.network)
    return Placement(
        optimized.network.name,
        tuple(map(describer.tensor, optimized.network.inputs.values())),
        tuple(map(describer.tensor, optimized.network.outputs.values())),
        tuple(describer.layer(layer, nesting) for layer, nesting in nested if layer.backend != PLANNER),
        tuple(BackendReport(id, backend.description) for id, backend in optimized.backends.items()),
        _factories(optimized),
        tuple(optimized.edges),
    )


class _Describer:
    def __init__(self, network: OptimizedNetwork | LoadedNetwork) -> None:
        loaded = network if isinstance(network, LoadedNetwork) else None
        self.optimized = optimized = network.optimized if isinstance(network, LoadedNetwork) else network
        self._workloads = loaded.resources.workloads if loaded else {}
        # Loading drops the values of constants, so they are told by having no source.
        self._variables = {tensor for layer in walk(optimized.network) for tensor in layer.outputs}
        self._variables.update(tensor for inner in optimized.stages for tensor in inner.inputs.values())
        segments = [stage for stages in optimized.stages.values() for stage in stages if isinstance(stage, Segment)]
        owners = {layer: segment for segment in segments for layer in segment.layers}
        numbers: dict[Segment, int] = {}
        self._segments = {
            layer: numbers.setdefault(owners[layer], len(numbers)) for layer in optimized.layers if layer in owners
        }
        self._shapes: dict[Tensor, tuple[int, ...]] = {}
        self._handles: dict[Tensor, dict[str, Any]] = {}
        self._elided: set[Layer] = set()
        self._reports: dict[Tensor, TensorReport] = {}
        for plan in current_plans(loaded) if loaded else ():
            self._shapes.update(plan.shapes)
            self._elided.update(layer for layer, steps in zip(plan.layers, plan.steps, strict=True) if not steps)
            names = handle_names(plan)
            for tensor, handle in [*((port.tensor, port.handle) for port in plan.inputs), *plan.handles.items()]:
                block, offset = place_of(plan, handle)
                shared = "in place" if tensor in plan.in_place else "view"
                storage = shared if handle.parent else "arena" if block else "caller"
                parent = names.get(handle.parent, "") if handle.parent else ""
                self._handles[tensor] = {"storage": storage, "parent": parent, "offset": offset if block else None}

    def tensor(self, tensor: Tensor) -> TensorReport:
        if tensor not in self._reports:
            info = tensor.info.with_shape(self._shapes.get(tensor, tensor.info.shape))
            handle = self._handles.get(tensor, {}) if tensor in self._variables else {"storage": "constant"}
            factory = self.optimized.factories.get(tensor, "")
            self._reports[tensor] = describe_tensor(tensor, info, tensor.name, factory=factory, **handle)
        return self._reports[tensor]

    def layer(self, layer: Layer, nesting: Nesting) -> LayerReport:
        operands = [self.tensor(tensor) for tensor in dict.fromkeys(layer.operands)]
        outputs = tuple(map(self.tensor, layer.outputs))
        shapes = [self.tensor(tensor).shape for tensor in layer.inputs if tensor]
        return LayerReport(
            layer.name,
            layer.op,
            tuple(operand for operand in operands if operand.storage != "constant"),
            tuple(operand for operand in operands if operand.storage == "constant"),
            outputs,
            describe_attributes(layer),
            layer.sources,
            nesting.parent,
            nesting.branch,
            nesting.depth,
            layer.backend,
            self._workloads[layer].kernel if layer in self._workloads else "",
            dict(layer.refusals),
            in_float=stands_for_integers(layer) or any(why.endswith(IN_FLOAT) for why in layer.refusals.values()),
            segment=self._segments.get(layer),
            elided=layer in self._elided,
            flops=count_flops(layer, shapes, outputs[0].shape) if outputs else 0,
        )


def _factories(optimized: OptimizedNetwork) -> tuple[FactoryReport, ...]:
    registry, tensors = TensorHandleFactoryRegistry(), defaultdict[str, list[str]](list)
    for backend in optimized.backends.values():
        backend.register_tensor_handle_factories(registry)
    for tensor, id in optimized.factories.items():
        tensors[id].append(tensor.name)
    return tuple(
        FactoryReport(
            id,
            optimized.owners[id],
            factory.memory_manager.name,
            factory.supports_sub_tensors,
            factory.supports_in_place_computation,
            factory.supports_map_unmap,
            tuple(str(flag.name) for flag in factory.import_flags),
            tuple(str(flag.name) for flag in factory.export_flags),
            tuple(tensors[id]),
        )
        for id, factory in registry.factories.items()
    )
