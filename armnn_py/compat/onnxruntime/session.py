"""InferenceSession, and what it says about its model."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import armnn_py
from armnn_py.backends import DEFAULT_BACKENDS
from armnn_py.compat.onnxruntime.options import RunOptions, SessionOptions
from armnn_py.compat.onnxruntime.values import IOBinding, OrtValue, tensor_type
from armnn_py.errors import BackendWarning, InputError, RunError

CPU_PROVIDER = "CPUExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]] | None
ProviderOptions: TypeAlias = Sequence[Mapping[str, Any]] | None


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    graph_description: str = ""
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
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **_: Any,
    ) -> None:
        self._source, self._sess_options = path_or_bytes, sess_options or SessionOptions()
        for name in ("optimized_model_filepath", "enable_profiling"):
            if getattr(self._sess_options, name):
                warnings.warn(f"{name} is not implemented, so no file is written.", stacklevel=2)
        self.set_providers(providers, provider_options)

    def set_providers(self, providers: Providers = None, provider_options: ProviderOptions = None) -> None:
        wanted = _known_providers(providers, provider_options)
        backends = [id for name in wanted for id in (DEFAULT_BACKENDS if name == CPU_PROVIDER else [name])]
        options = {name: given for name, given in wanted.items() if name != CPU_PROVIDER}
        threads = max(self._sess_options.intra_op_num_threads, 0) or None
        self._model = armnn_py.load(self._source, backends, threads=threads, backend_options=options)
        # These two have ONNX Runtime's private names, because packages read them.
        self._providers = [name for name in wanted if name in (CPU_PROVIDER, *self._model.loaded.optimized.backends)]
        self._provider_options = {name: dict(options.get(name, {})) for name in self._providers}

    @property
    def armnn_model(self) -> armnn_py.Model:
        """The model behind the session. Subclasses are free to use the name `model`."""
        return self._model

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        feeds = {name: value.numpy() if isinstance(value, OrtValue) else value for name, value in input_feed.items()}
        return self._run(output_names, feeds, None, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._outputs:
            raise InputError("No output is bound. Call bind_output for each that you want.")
        out = {name: array for name, array in iobinding._outputs.items() if array is not None}
        iobinding._results = self._run(list(iobinding._outputs), iobinding._inputs, out, run_options)

    def _run(self, names: Sequence[str] | None, feeds: Any, out: Any, options: RunOptions | None) -> list[Any]:
        if options and options.terminate:
            raise RunError("The run was not started, because its options have `terminate` set.")
        results = self._model.run(feeds, out=out, outputs=names or None)
        return [results[name] for name in names or results]

    def get_inputs(self) -> list[NodeArg]:
        return [_described(name, info) for name, info in self._model.inputs.items()]

    def get_outputs(self) -> list[NodeArg]:
        return [_described(name, info) for name, info in self._model.outputs.items()]

    def get_modelmeta(self) -> ModelMetadata:
        metadata = self._model.metadata
        known = {key: value for key, value in metadata.items() if key in ModelMetadata.__annotations__}
        return ModelMetadata(**known, custom_metadata_map=dict(metadata.get("custom", {})))

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, Any]]:
        return self._provider_options

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def disable_fallback(self) -> None:
        """A run that fails is never tried again on other providers."""

    enable_fallback = disable_fallback


def _known_providers(providers: Providers, provider_options: ProviderOptions) -> dict[str, Mapping[str, Any]]:
    """Each one's options, in the order given. As in ONNX Runtime, the CPU is added if it is left out."""
    entries = [providers] if isinstance(providers, str) else providers or ()
    wanted = dict((entry, {}) if isinstance(entry, str) else entry for entry in entries)
    wanted |= dict(zip(wanted, provider_options or (), strict=False))
    for name in [name for name in wanted if name != CPU_PROVIDER and name not in armnn_py.backend_registry]:
        warnings.warn(f"{name} is not available, so it is left out.", BackendWarning, stacklevel=4)
        del wanted[name]
    return {**wanted, CPU_PROVIDER: {}}


def _described(name: str, info: armnn_py.TensorInfo) -> NodeArg:
    kind = tensor_type(info.dtype)
    for container in reversed((info.container or "").replace("sequence", "seq").split()):
        kind = f"{container}({kind})"
    dims = () if info.container else info.shape or ()
    return NodeArg(name, kind, [d if isinstance(d, int) else None if d.name == "?" else d.name for d in dims])
