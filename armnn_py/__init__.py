"""A neural-network inference runtime with Arm NN's architecture."""

from armnn_py import ops as ops
from armnn_py.errors import ArmnnError as ArmnnError
from armnn_py.graph import Network as Network, TensorInfo as TensorInfo
