"""PyArmNN's settings. Three have an effect: m_ReduceFp32ToFp16, the backends' ids, and the option NumberOfThreads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

__all__ = [
    "BackendId",
    "BackendOption",
    "BackendOptions",
    "CreationOptions",
    "INetworkProperties",
    "OptimizerOptions",
    "ShapeInferenceMethod_InferAndValidate",
    "ShapeInferenceMethod_ValidateOnly",
    "TfLiteParserOptions",
]

ShapeInferenceMethod_ValidateOnly, ShapeInferenceMethod_InferAndValidate = range(2)


class BackendId(str):
    def Get(self) -> str:
        return str(self)

    def IsCpuRef(self) -> bool:
        return self == "CpuRef"


@dataclass(frozen=True)
class BackendOption:
    name: str
    value: Any


class BackendOptions(list[BackendOption]):
    def __init__(self, backend: BackendId) -> None:
        self._backend = backend

    def GetBackendId(self) -> BackendId:
        return self._backend

    AddOption, GetOption, GetOptionCount = list.append, list.__getitem__, list.__len__


@dataclass
class CreationOptions:
    m_EnableGpuProfiling: bool = False
    m_DynamicBackendsPath: str = ""
    m_GpuAccTunedParameters: Any = None


@dataclass
class OptimizerOptions:
    m_ReduceFp32ToFp16: bool = False
    m_Debug: bool = False
    m_ReduceFp32ToBf16: bool = False
    m_shapeInferenceMethod: int = ShapeInferenceMethod_ValidateOnly
    m_ImportEnabled: bool = False
    m_ModelOptions: list[BackendOptions] = field(default_factory=list)
    m_ExportEnabled: bool = False


@dataclass
class INetworkProperties:
    """Memory is imported and exported wherever a backend can, whatever these say."""

    m_ImportEnabled: bool = False
    m_ExportEnabled: bool = False


@dataclass
class TfLiteParserOptions:
    m_StandInLayerForUnsupported: bool = False
    m_InferAndValidate: bool = False
