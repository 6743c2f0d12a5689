"""CpuAcc: compiled SIMD kernels on packed weights, with no Python between layers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from armnn_py.backends.contract import SUPPORTED, Backend, Support, Workload, WorkloadFactory
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.table import FLOAT_OPS, choose
from armnn_py.errors import BackendError
from armnn_py.graph import Layer, Network
from armnn_py.memory import MemoryManager, TensorHandleFactory, TensorHandleFactoryRegistry
from armnn_py.records import replace

FACTORY_ID = "Arm/Neon/TensorHandleFactory"


class AccHandleFactory(TensorHandleFactory):
    supports_sub_tensors = True
    supports_strided_views = True
    supports_in_place_computation = True


class AccWorkloadFactory(WorkloadFactory):
    def __init__(self, backend_id: str, kernels: Kernels) -> None:
        super().__init__(backend_id)
        self._kernels = kernels

    def create_workload(self, layer: Layer) -> Workload:
        if isinstance(workload := choose(layer, self._kernels), str):
            raise BackendError(workload)
        return workload(layer, self._kernels)

    def finalize(self) -> None:
        self._kernels.weight_memory.trim()


class CpuAccBackend(Backend):
    """The option `isa`, or else the variable ARMNN_ISA, forces an instruction set."""

    id = "CpuAcc"
    option_names = frozenset({"isa"})
    runs_eager_layers = True
    has_plain_workloads = True

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        self._kernels = Kernels(self.options.get("isa"))

    @property
    def description(self) -> str:
        return f"SIMD kernels for {self._kernels.isa}"

    @property
    def target(self) -> str:
        return self._kernels.isa

    def is_layer_supported(self, layer: Layer, dtype: np.dtype[Any] | None = None) -> Support:
        if dtype is not None and dtype != layer.output.dtype:
            return Support(f"computing in {np.dtype(dtype).name} is not implemented")
        return Support(reason) if isinstance(reason := choose(layer), str) else SUPPORTED

    def gains_by_rounding(self, layer: Layer, rounding: str) -> bool:
        if self._kernels.has("matrix_unit"):
            from armnn_py.backends.cpu_acc.attention import Attention
            from armnn_py.backends.cpu_acc.matrix_floats import MatrixProduct

            workload = choose(replace(layer, rounding=rounding), self._kernels)
            return rounding == "bfloat16" and workload in (MatrixProduct, Attention)
        if not self._kernels.has("rounded_product") or rounding not in self._kernels.rounded_product.ROUNDINGS:
            return False
        workload = choose(replace(layer, rounding=rounding), self._kernels)
        return not isinstance(workload, str) and workload.needs == "rounded_product"

    def optimize_subgraph(self, subgraph: Network) -> Network:
        from armnn_py.backends.cpu_acc.bands import fuse_convolutions
        from armnn_py.backends.fusion import fuse_elementwise

        fused = fuse_convolutions(fuse_elementwise(subgraph, lambda layer: layer.op in FLOAT_OPS))
        if any(layer.op == "Resize" for layer in fused.layers):
            from armnn_py.backends.cpu_acc.enlarging import fuse_enlargements

            fused = fuse_enlargements(fused)
        return fused

    def handle_factory_preferences(self) -> Sequence[str]:
        return [FACTORY_ID]

    def register_tensor_handle_factories(self, registry: TensorHandleFactoryRegistry) -> None:
        registry.register_factory(AccHandleFactory(FACTORY_ID, MemoryManager(self.id)))

    def create_workload_factory(self, registry: TensorHandleFactoryRegistry) -> WorkloadFactory:
        return AccWorkloadFactory(self.id, Kernels(self._kernels.isa))  # Its weights are freed with it.
