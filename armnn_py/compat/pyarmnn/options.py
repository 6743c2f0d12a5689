"""PyArmNN's settings. Three have an effect: m_ReduceFp32ToFp16, m_ProfilingEnabled, and the option NumberOfThreads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

__all__ = [
    "BackendId",
    "BackendOption",
    "BackendOptions",
    "CreationOptions",
    "INetworkProperties",
    "MemorySource_DmaBuf",
    "MemorySource_DmaBufProtected",
    "MemorySource_Malloc",
    "MemorySource_Undefined",
    "OptimizerOptions",
    "ProfilingDetailsMethod_DetailsOnly",
    "ProfilingDetailsMethod_DetailsWithEvents",
    "ProfilingDetailsMethod_Undefined",
    "ShapeInferenceMethod_InferAndValidate",
    "ShapeInferenceMethod_ValidateOnly",
    "TfLiteParserOptions",
]

ShapeInferenceMethod_ValidateOnly, ShapeInferenceMethod_InferAndValidate = range(2)
MemorySource_Undefined, MemorySource_Malloc, MemorySource_DmaBuf, MemorySource_DmaBufProtected = 0, 1, 2, 4
ProfilingDetailsMethod_Undefined, ProfilingDetailsMethod_DetailsWithEvents, ProfilingDetailsMethod_DetailsOnly = 0, 1, 2


class BackendId(str):
    def Get(self) -> str:
        return str(self)

    def IsCpuRef(self) -> bool:
        return self == "CpuRef"


@dataclass(frozen=True)
class BackendOption:
    name: str
    value: Any

    def GetName(self) -> str:
        return self.name


class BackendOptions(list[BackendOption]):
    def __init__(self, source: BackendId | BackendOptions) -> None:
        super().__init__(source if isinstance(source, BackendOptions) else ())
        self._backend: BackendId = source._backend if isinstance(source, BackendOptions) else source

    def GetBackendId(self) -> BackendId:
        return self._backend

    AddOption, GetOption, GetOptionCount = list.append, list.__getitem__, list.__len__


@dataclass
class ExternalProfilingOptions:
    m_EnableProfiling: bool = False
    m_TimelineEnabled: bool = False
    m_OutgoingCaptureFile: str = ""
    m_IncomingCaptureFile: str = ""
    m_FileOnly: bool = False
    m_CapturePeriod: int = 10_000
    m_FileFormat: str = "binary"


@dataclass
class CreationOptions:
    m_EnableGpuProfiling: bool = False
    m_DynamicBackendsPath: str = ""
    m_GpuAccTunedParameters: Any = None
    m_ProfilingOptions: ExternalProfilingOptions = field(default_factory=ExternalProfilingOptions)


@dataclass
class OptimizerOptions:
    m_ReduceFp32ToFp16: bool = False
    m_Debug: bool = False
    m_ReduceFp32ToBf16: bool = False
    m_shapeInferenceMethod: int = ShapeInferenceMethod_ValidateOnly
    m_ImportEnabled: bool = False
    m_ModelOptions: list[BackendOptions] = field(default_factory=list)
    m_ExportEnabled: bool = False


class INetworkProperties:
    """From (import, export), or as in later releases from (async, input source, output source, profiling, details).

    Memory is imported and exported wherever a backend can, whatever these say.
    """

    def __init__(self, *values: int) -> None:
        if len(values) < 3:
            imports, exports = (*values, False, False)[:2]
            values = False, MemorySource_Malloc * imports, MemorySource_Malloc * exports
        self.m_AsyncEnabled, self.m_InputSource, self.m_OutputSource = values[:3]
        self.m_ProfilingEnabled, self.m_OutputNetworkDetailsMethod = (*values[3:], False, False)[:2]
        self.m_ImportEnabled, self.m_ExportEnabled = bool(self.m_InputSource), bool(self.m_OutputSource)


@dataclass
class TfLiteParserOptions:
    m_StandInLayerForUnsupported: bool = False
    m_InferAndValidate: bool = False
