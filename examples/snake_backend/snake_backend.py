"""A backend for one custom operator, com.example.Snake, on a device whose memory the host can only map.

NumPy stands in for the device.
"""

from collections.abc import Sequence

import numpy as np

from armnn_py.backends import SUPPORTED, Backend, Binding, Steps, Support, Workload, WorkloadFactory
from armnn_py.graph import Layer, Operator, register_operator
from armnn_py.memory import MemoryManager, MemorySource, TensorHandleFactory, TensorHandleFactoryRegistry

SNAKE = register_operator(Operator("com.example.Snake", shape=lambda x, alpha=1.0: x))
FACTORY_ID = "Example/Snake/TensorHandleFactory"


class SnakeHandleFactory(TensorHandleFactory):
    import_flags = export_flags = MemorySource.NONE
    supports_in_place_computation = True


class SnakeWorkload(Workload):
    kernel = "snake"
    overwrites = (0,)

    def __init__(self, layer: Layer) -> None:
        self.alpha = layer.attributes.get("alpha", 1.0)

    def bind(self, binding: Binding) -> Steps:
        source, target = binding.inputs[0], binding.output

        def step() -> None:
            x = source.map()
            target.write(x + np.sin(self.alpha * x) ** 2 / self.alpha)
            source.unmap()

        return [step]


class SnakeWorkloadFactory(WorkloadFactory):
    def create_workload(self, layer: Layer) -> Workload:
        return SnakeWorkload(layer)


class SnakeBackend(Backend):
    id = "Snake"

    def is_layer_supported(self, layer: Layer, dtype: np.dtype | None = None) -> Support:
        if layer.op != SNAKE.name:
            return Support(f"only {SNAKE.name} is implemented")
        if (layer.output.dtype if dtype is None else dtype) != np.float32:
            return Support("only float32 is implemented")
        return SUPPORTED

    def handle_factory_preferences(self) -> Sequence[str]:
        return [FACTORY_ID]

    def register_tensor_handle_factories(self, registry: TensorHandleFactoryRegistry) -> None:
        registry.register_factory(SnakeHandleFactory(FACTORY_ID, MemoryManager(self.id)))

    def create_workload_factory(self, registry: TensorHandleFactoryRegistry) -> WorkloadFactory:
        return SnakeWorkloadFactory(self.id)
