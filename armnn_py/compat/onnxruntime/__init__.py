"""ONNX Runtime's inference interface: `import armnn_py.compat.onnxruntime as ort`."""

from armnn_py.compat.onnxruntime import capi
from armnn_py.compat.onnxruntime.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from armnn_py.compat.onnxruntime.session import CPU_PROVIDER, InferenceSession, ModelMetadata, NodeArg
from armnn_py.compat.onnxruntime.values import IOBinding, OrtValue

__version__ = "1.20.0"
"""The release whose interface this follows, for packages that check."""

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]


def get_available_providers() -> list[str]:
    """Many programs ask for all of these, so GpuAcc, which may be only an emulation, is not among them."""
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def _needless(*_: object, **__: object) -> None:
    """There is no log, no telemetry and no CUDA library."""


get_all_providers = get_available_providers
set_default_logger_severity = set_default_logger_verbosity = disable_telemetry_events = preload_dlls = _needless
