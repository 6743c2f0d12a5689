"""CpuRef: runs every operator, plainly. It is the oracle for the other backends."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from armnn_py.backends.contract import SUPPORTED, Backend, Binding, Steps, Support, Workload, WorkloadFactory
from armnn_py.backends.cpu_ref.integers import IntegerWorkload, has_integer_loop
from armnn_py.backends.cpu_ref.loops import LoopWorkload, has_loop
from armnn_py.errors import RunError
from armnn_py.graph import Layer, operator_named
from armnn_py.graph.network import evaluate
from armnn_py.memory import MemoryManager, TensorHandleFactory, TensorHandleFactoryRegistry

FACTORY_ID = "Arm/Ref/TensorHandleFactory"


class NumPyWorkload(Workload):
    """The operator's own definition."""

    kernel = "NumPy"

    def __init__(self, layer: Layer) -> None:
        self.layer = layer

    def compute(self, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> list[Any]:
        return evaluate(self.layer, inputs, attributes)

    def bind(self, binding: Binding) -> Steps:
        inputs, outputs, attributes = binding.inputs, binding.outputs, binding.attributes

        def step() -> None:
            results = self.compute([handle and handle.map() for handle in inputs], attributes)
            for handle, result in zip(outputs, results, strict=True):
                if result.shape != handle.shape:  # An operand is malformed in a way that the shape rule does not see.
                    raise RunError(f"{self.layer} made a result of {list(result.shape)}, not {list(handle.shape)}.")
                handle.write(result)

        return [step]


class RefWorkloadFactory(WorkloadFactory):
    def create_workload(self, layer: Layer) -> Workload:
        if has_integer_loop(layer):
            return IntegerWorkload(layer)
        return LoopWorkload(layer) if has_loop(layer) else NumPyWorkload(layer)


class CpuRefBackend(Backend):
    id = "CpuRef"
    runs_eager_layers = True

    @property
    def description(self) -> str:
        return "plain reference loops and NumPy"

    def is_layer_supported(self, layer: Layer, dtype: np.dtype[Any] | None = None) -> Support:
        if operator_named(layer.op).reference is None:
            return Support(layer.attributes.get("unsupported", f"the operator {layer.op} is not implemented"))
        return SUPPORTED

    def handle_factory_preferences(self) -> Sequence[str]:
        return [FACTORY_ID]

    def register_tensor_handle_factories(self, registry: TensorHandleFactoryRegistry) -> None:
        registry.register_factory(TensorHandleFactory(FACTORY_ID, MemoryManager(self.id)))

    def create_workload_factory(self, registry: TensorHandleFactoryRegistry) -> WorkloadFactory:
        return RefWorkloadFactory(self.id)
