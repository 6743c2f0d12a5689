"""A neural-network inference runtime with Arm NN's architecture."""

from armnn_py.backends import backend_registry
from armnn_py.errors import ArmnnError
from armnn_py.events import Event
from armnn_py.graph import Network, Quantization, TensorInfo
from armnn_py.model import Model, load
from armnn_py.optimizer import OptimizedNetwork, optimize
from armnn_py.parsers import parse
from armnn_py.runtime import Runtime

__version__ = "0.1.0"

__all__ = [
    "ArmnnError",
    "Event",
    "Model",
    "Network",
    "OptimizedNetwork",
    "Quantization",
    "Runtime",
    "TensorInfo",
    "backend_registry",
    "load",
    "optimize",
    "parse",
]
