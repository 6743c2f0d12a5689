"""Small backends that compute with NumPy and write down what the runtime asks of them."""

from armnn_py import Network, TensorInfo
from armnn_py.backends import SUPPORTED, Backend, Support, Workload, WorkloadFactory
from armnn_py.graph.network import evaluate
from armnn_py.memory import MemoryManager, MemorySource, TensorHandleFactory

DEVICE = {"import_flags": MemorySource.NONE, "export_flags": MemorySource.NONE}
"""The traits of a handle factory whose memory can only be mapped."""
SEALED = DEVICE | {"supports_map_unmap": False}
CAPABLE = {"supports_sub_tensors": True, "supports_in_place_computation": True}


class MockWorkload(Workload):
    takes_row_pitch = takes_views = True

    def __init__(self, layer, backend):
        self.layer, self.backend = layer, backend
        self.overwrites = (0,) if layer.op in ("Neg", "Abs", "Exp", "Add") else ()

    def bind(self, binding):
        layer, inputs, outputs, attributes = self.layer, binding.inputs, binding.outputs, binding.attributes

        def step():
            arrays = [handle.map() for handle in inputs]
            self.backend.during(layer)
            for handle, result in zip(outputs, evaluate(layer, arrays, attributes), strict=True):
                handle.write(result)
            self.backend.addresses[layer.name] = (address(arrays[0]), address(outputs[0].map()))

        return [step]


class MockWorkloadFactory(WorkloadFactory):
    def __init__(self, backend, memory_manager):
        super().__init__(backend.id)
        self.backend, self.memory_manager = backend, memory_manager
        backend.calls.append("workload factory")

    def create_workload(self, layer):
        self.backend.calls.append("workload")
        return MockWorkload(layer, self.backend)

    def finalize(self):
        self.backend.calls.append("finalize")


class MockManager(MemoryManager):
    def __init__(self, backend):
        super().__init__(backend.id)
        self.backend = backend

    def allocate(self, size):
        self.backend.before_allocating(size)
        return super().allocate(size)

    def acquire(self, context):
        self.backend.calls.append("acquire")
        super().acquire(context)

    def release(self, context):
        self.backend.calls.append("release")
        super().release(context)


class SimpleBackend(Backend):
    ops = ()

    @staticmethod
    def during(layer):
        """Called as each layer runs."""

    @staticmethod
    def before_allocating(size):
        """Called by the memory manager."""

    def is_layer_supported(self, layer, dtype=None):
        return SUPPORTED if not self.ops or layer.op in self.ops else Support(f"{self.id} has no {layer.op}")

    def create_host_workload_factory(self, memory_manager):
        return MockWorkloadFactory(type(self), memory_manager)


class BackendWithFactories(SimpleBackend):
    def handle_factory_preferences(self):
        return [*self.factories, *self.accepts]

    def register_tensor_handle_factories(self, registry):
        manager = MockManager(type(self))
        for id, traits in self.factories.items():
            registry.register_factory(type("Factory", (TensorHandleFactory,), traits)(id, manager))

    def create_workload_factory(self, registry):
        return MockWorkloadFactory(type(self), registry.get_factory(next(iter(self.factories))).memory_manager)


def mock_backend(id, ops, factory=None, factories=None, accepts=(), **overrides):
    """A backend class for these operators, or all. It is a simple one unless it is given a factory's traits.

    `calls` lists what it was asked, and `addresses` has where each layer last read and wrote.
    """
    if factory is not None:
        factories = {f"{id}/Factory": factory}
    state = {"id": id, "ops": ops, "factories": factories, "accepts": accepts, "calls": [], "addresses": {}}
    return type(id, (BackendWithFactories if factories else SimpleBackend,), state | overrides)


def address(array):
    return array.__array_interface__["data"][0]


def chain(*ops, shape=(4, 8)):
    """x through one layer of each operator, named "Neg0", "Abs1" and so on, to y."""

    network = Network("chain")
    tensor = network.add_input("x", TensorInfo(shape))
    for index, op in enumerate(ops):
        tensor = network.add(op, tensor, name=f"{op}{index}")
    network.add_output("y", tensor)
    return network
