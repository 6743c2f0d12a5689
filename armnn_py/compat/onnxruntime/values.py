"""OrtValue and IOBinding, for tensors in the host's memory."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from armnn_py.errors import UnsupportedError
from armnn_py.graph import Array

_ELEMENT_NAMES = {"float32": "float", "float64": "double", "object": "string"}


def tensor_type(dtype: np.dtype[Any]) -> str:
    return f"tensor({_ELEMENT_NAMES.get(dtype.name, dtype.name.replace('_', ''))})"


def _require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise UnsupportedError(f"A tensor cannot lie on {device_type!r}. Use 'cpu': GpuAcc copies what it needs.")


def _array_at(device_type: str, dtype: Any, shape: Sequence[int], address: int) -> Array:
    """As in ONNX Runtime, the caller vouches for the address, and keeps its memory alive."""
    _require_cpu(device_type)
    memory = (ctypes.c_char * (math.prod(shape) * np.dtype(dtype).itemsize)).from_address(address)
    return np.frombuffer(memory, dtype).reshape(shape)


class OrtValue:
    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        _require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        return cls.ortvalue_from_numpy(np.zeros(shape, element_type), device_type)

    def numpy(self) -> Array:
        return self._array

    def update_inplace(self, np_arr: Array) -> None:
        self._array[...] = np_arr.reshape(self._array.shape)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return tensor_type(self._array.dtype)

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return isinstance(self._array, np.ndarray)


class IOBinding:
    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Array] = {}
        self._outputs: dict[str, Array | None] = {}
        """None where each run makes a new array."""
        self._results: list[Array] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        self._inputs[name] = _array_at(device_type, element_type, shape, buffer_ptr)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] = (),
        buffer_ptr: int | None = None,
    ) -> None:
        _require_cpu(device_type)
        self._outputs[name] = _array_at(device_type, element_type, shape, buffer_ptr) if buffer_ptr else None

    def get_outputs(self) -> list[OrtValue]:
        return list(map(OrtValue, self._results))

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [result.copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs, self._results = {}, []

    def synchronize_inputs(self) -> None:
        """Nothing is ever under way outside a run."""

    synchronize_outputs = synchronize_inputs
