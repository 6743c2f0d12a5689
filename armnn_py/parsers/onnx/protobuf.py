"""Reading a ModelProto without importing `onnx` and without copying its weights."""

import importlib.util
import sys
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from armnn_py.errors import ParseError

_LARGE = 4096  # Bytes. Smaller fields are cheaper to copy than to track.
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # Field numbers in ModelProto, GraphProto and TensorProto.
_VARINT, _LENGTH, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}  # Wire types.


@cache
def messages() -> Any:
    """The generated message classes. `import onnx` takes over a second, so their module is loaded by its path."""
    name = "onnx.onnx_ml_pb2"
    if name in sys.modules:
        return sys.modules[name]
    package = importlib.util.find_spec("onnx")
    if package is None or package.origin is None:
        raise ParseError("Reading ONNX files needs the onnx package: `pip install onnx`.")
    spec = importlib.util.spec_from_file_location(name, Path(package.origin).with_name("onnx_ml_pb2.py"))
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def read_model(data: memoryview, title: str) -> tuple[Any, dict[str, memoryview]]:
    """The model, and apart from it the raw data of its large initialisers, by name, as views of `data`."""
    model, payloads = messages().ModelProto(), {}
    try:
        for graph in _merge_without(model, data, _GRAPH):
            for initializer in _merge_without(model.graph, graph, _INITIALIZER):
                tensor = model.graph.initializer.add()
                for payload in _merge_without(tensor, initializer, _RAW_DATA):
                    payloads[tensor.name] = payload
    except (EOFError, DecodeError) as fault:
        if data[0] != 8:
            raise ParseError(f"{title} is neither an ONNX nor a TFLite model.") from fault
        cause = "truncated" if isinstance(fault, EOFError) else "damaged"
        raise ParseError(f"{title} is a {cause} ONNX file. Download or export it again.") from fault
    return model, payloads


def _merge_without(message: Any, data: memoryview, number: int) -> list[memoryview]:
    """Parse `data` into `message`, apart from the large fields with this number, whose contents are returned."""
    left_out, merged, position = [], 0, 0
    while position < len(data):
        start = position
        key, position = _varint(data, position)
        if key & 7 == _VARINT:
            position = _varint(data, position)[1]
        elif key & 7 == _LENGTH:
            size, body = _varint(data, position)
            position = body + size
            if key >> 3 == number and size >= _LARGE:
                message.MergeFromString(data[merged:start])
                left_out.append(data[body:position])
                merged = position
        elif key & 7 in _FIXED_SIZES:
            position += _FIXED_SIZES[key & 7]
        else:
            raise DecodeError
    if position > len(data):
        raise EOFError
    message.MergeFromString(data[merged:])
    return left_out


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = shift = 0
    for byte in data[position : position + 10]:
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            return value, position + shift // 7
    raise EOFError if position + 10 > len(data) else DecodeError
