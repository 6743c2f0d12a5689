"""PyArmNN's Optimize and IRuntime."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import armnn_py
from armnn_py.compat.pyarmnn.errors import PyArmnnError, as_runtime_errors
from armnn_py.compat.pyarmnn.options import BackendId, CreationOptions, INetworkProperties, OptimizerOptions
from armnn_py.compat.pyarmnn.parsers import Bindings, Side
from armnn_py.compat.pyarmnn.profiling import IProfiler
from armnn_py.compat.pyarmnn.tensors import BaseTensor, TensorInfo
from armnn_py.errors import BackendError
from armnn_py.graph import Array

__all__ = ["IDeviceSpec", "IOptimizedNetwork", "IRuntime", "Optimize"]


def _absence(id: str) -> str | None:
    """Why the backend cannot be used here, if it cannot."""
    try:
        armnn_py.backend_registry.create(id)
    except BackendError as fault:
        return f"{id} is not available: {fault}"
    return None


class IDeviceSpec:
    def GetSupportedBackends(self) -> tuple[BackendId, ...]:
        return tuple(BackendId(id) for id in armnn_py.backend_registry.ids() if not _absence(id))

    def __repr__(self) -> str:
        return f"IDeviceSpec {{ supportedBackends: [{', '.join(self.GetSupportedBackends())}]}}"


@dataclass(frozen=True)
class IOptimizedNetwork:
    optimized: armnn_py.OptimizedNetwork
    bindings: Bindings
    threads: int | None


def Optimize(
    network: armnn_py.Network,
    backendPreferences: Sequence[BackendId],
    deviceSpec: IDeviceSpec,
    options: OptimizerOptions | None = None,
) -> tuple[IOptimizedNetwork, tuple[str, ...]]:
    """The optimised network, and a message for each listed backend that was left out."""
    options = options or OptimizerOptions()
    absences = {str(id): _absence(str(id)) for id in backendPreferences}
    messages = tuple(filter(None, absences.values()))
    if len(messages) == len(absences):
        raise PyArmnnError("\n".join(["None of the preferred backends can be used.", *messages]))
    with as_runtime_errors():
        usable = [id for id, absence in absences.items() if not absence]
        optimized = armnn_py.optimize(network, usable, fp16=options.m_ReduceFp32ToFp16)
    settings = {option.name: option.value for group in options.m_ModelOptions for option in group}
    return IOptimizedNetwork(optimized, Bindings(network), settings.get("NumberOfThreads") or None), messages


class IRuntime:
    def __init__(self, options: CreationOptions | None = None) -> None:
        self._runtime = armnn_py.Runtime()
        self._bindings: dict[int, Bindings] = {}
        self._profilers: dict[int, IProfiler] = {}

    def GetDeviceSpec(self) -> IDeviceSpec:
        return IDeviceSpec()

    def LoadNetwork(
        self, network: IOptimizedNetwork, networkProperties: INetworkProperties | None = None
    ) -> tuple[int, str]:
        with as_runtime_errors():
            id = self._runtime.load_network(network.optimized, threads=network.threads)
        self._bindings[id], self._profilers[id] = network.bindings, IProfiler(network.optimized.layers)
        self._profilers[id].EnableProfiling(bool(networkProperties and networkProperties.m_ProfilingEnabled))
        return id, ""

    def UnloadNetwork(self, networkId: int) -> None:
        with as_runtime_errors():
            self._runtime.unload_network(networkId)
        del self._bindings[networkId], self._profilers[networkId]

    def GetProfiler(self, networkId: int) -> IProfiler:
        if networkId not in self._profilers:
            raise PyArmnnError(f"No network is loaded with the id {networkId}.")
        return self._profilers[networkId]

    def GetInputTensorInfo(self, networkId: int, layerId: int) -> TensorInfo:
        name = self._name(networkId, "input", layerId)
        return self._bindings[networkId].named("input", name)[1]

    def GetOutputTensorInfo(self, networkId: int, layerId: int) -> TensorInfo:
        name = self._name(networkId, "output", layerId)
        return self._bindings[networkId].named("output", name)[1]

    def EnqueueWorkload(
        self,
        networkId: int,
        inputTensors: Sequence[tuple[int, BaseTensor]],
        outputTensors: Sequence[tuple[int, BaseTensor]],
    ) -> None:
        with as_runtime_errors():
            network = self._runtime.network(networkId)
            inputs = {self._name(networkId, "input", id): tensor for id, tensor in inputTensors}
            outputs = {self._name(networkId, "output", id): tensor for id, tensor in outputTensors}
            if missing := [name for name in network.outputs if name not in outputs]:
                raise PyArmnnError(f"No tensor is given for the output {missing[0]!r}.")
            feeds = {name: _shaped(tensor, network.inputs[name]) for name, tensor in inputs.items()}
            out = {name: _shaped(tensor, network.outputs[name]) for name, tensor in outputs.items()}
            with self._profilers[networkId].watching(network.events):
                network.run(feeds, out)

    def _name(self, network_id: int, side: Side, binding_id: int) -> str:
        names = self._bindings[network_id].names(side) if network_id in self._bindings else ()
        if not 0 <= binding_id < len(names):
            raise PyArmnnError(f"Network {network_id} has no {side} with the binding id {binding_id}.")
        return names[binding_id]


def _shaped(tensor: BaseTensor, info: armnn_py.TensorInfo) -> Array:
    """Arm NN takes a tensor as plain memory. Its own shape counts only where the model leaves sizes open."""
    memory = tensor.get_memory_area()
    return memory.reshape(info.shape if memory.size == info.size else tuple(tensor.GetShape()))
