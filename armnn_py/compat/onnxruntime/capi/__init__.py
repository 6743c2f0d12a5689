"""Programs reach into this for ONNX Runtime's exceptions."""

from armnn_py.compat.onnxruntime.capi import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
