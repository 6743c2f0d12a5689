"""The backend contract and the registry. Each backend has a folder of its own, which nothing else imports."""

from armnn_py.backends.contract import SUPPORTED, Backend, Binding, Steps, Support, Workload, WorkloadFactory
from armnn_py.backends.registry import DEFAULT_BACKENDS, BackendRegistry, backend_registry

__all__ = [
    "DEFAULT_BACKENDS",
    "SUPPORTED",
    "Backend",
    "BackendRegistry",
    "Binding",
    "Steps",
    "Support",
    "Workload",
    "WorkloadFactory",
    "backend_registry",
]
