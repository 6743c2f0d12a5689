"""ONNX Runtime's inference interface: `import armnn_py.compat.onnxruntime as ort`."""

from __future__ import annotations

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import armnn_py
from armnn_py.backends import DEFAULT_BACKENDS
from armnn_py.errors import BackendWarning

__version__ = "1.20.0"
"""The release whose interface this follows, for packages that check."""

_CPU = "CPUExecutionProvider"
_ELEMENT_NAMES = {"float32": "float", "float64": "double", "object": "string"}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Only `intra_op_num_threads` has an effect. The others tune ONNX Runtime's insides, and any may be set."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    log_severity_level: int = -1
    _entries: dict[str, str] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


class RunOptions:
    """Any attribute may be set. None has an effect."""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    version: int = 0
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


class InferenceSession:
    """A provider is CPUExecutionProvider, which stands for the default backends, or the id of a backend."""

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_: Any,
    ) -> None:
        self._source, self._options = path_or_bytes, sess_options or SessionOptions()
        self.set_providers(providers, provider_options)

    def set_providers(
        self,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        pairs = [(entry, {}) if isinstance(entry, str) else entry for entry in providers or ()]
        wanted = dict(pairs) | dict(zip(dict(pairs), provider_options or (), strict=False))
        wanted.pop(_CPU, None)
        for name in [name for name in wanted if name not in armnn_py.backend_registry]:
            warnings.warn(f"{name} is not available, so it is left out.", BackendWarning, stacklevel=3)
            del wanted[name]
        threads = max(self._options.intra_op_num_threads, 0) or None
        self.model = armnn_py.load(self._source, [*wanted, *DEFAULT_BACKENDS], threads=threads, backend_options=wanted)
        """The `armnn_py.Model` behind the session."""
        self._providers = [*(name for name in wanted if name in self.model.loaded.optimized.backends), _CPU]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        results = self.model.run(input_feed, outputs=output_names or None)
        return [results[name] for name in output_names or results]

    def get_inputs(self) -> list[NodeArg]:
        return [_described(name, info) for name, info in self.model.inputs.items()]

    def get_outputs(self) -> list[NodeArg]:
        return [_described(name, info) for name, info in self.model.outputs.items()]

    def get_modelmeta(self) -> ModelMetadata:
        metadata = self.model.metadata
        known = {key: value for key, value in metadata.items() if key in ModelMetadata.__annotations__}
        return ModelMetadata(**known, custom_metadata_map=dict(metadata.get("custom", {})))

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_session_options(self) -> SessionOptions:
        return self._options


def _described(name: str, info: armnn_py.TensorInfo) -> NodeArg:
    kind = f"tensor({_ELEMENT_NAMES.get(info.dtype.name, info.dtype.name.replace('_', ''))})"
    for container in reversed((info.container or "").replace("sequence", "seq").split()):
        kind = f"{container}({kind})"
    dims = () if info.container else info.shape or ()
    return NodeArg(name, kind, [d if isinstance(d, int) else None if d.name == "?" else d.name for d in dims])


def get_available_providers() -> list[str]:
    return [_CPU]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """There is no log to filter."""


def disable_telemetry_events() -> None:
    """There is no telemetry to turn off."""
