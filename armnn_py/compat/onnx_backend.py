"""The standard `onnx.backend` interface. Keywords such as `backends` and `threads` are passed on to `load`.

from armnn_py.compat import onnx_backend
(y,) = onnx_backend.prepare(model).run([x])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

import armnn_py
from armnn_py.errors import InputError, UnsupportedError


class BackendRep(base.BackendRep):
    def __init__(self, model: armnn_py.Model) -> None:
        self.model = model
        self._results = base.namedtupledict("Outputs", list(model.outputs))

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Inputs are a dict, a list in the file's order, or the only one. Outputs go by position or by name."""
        if isinstance(inputs, list | tuple):
            if len(inputs) > len(self.model.inputs):
                raise InputError(f"{len(inputs)} inputs were given, but the model's are {list(self.model.inputs)}.")
            inputs = dict(zip(self.model.inputs, inputs, strict=False))
        return self._results(*self.model.run(inputs).values())


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        """ONNX's only other device is CUDA. To use a GPU, list GpuAcc in `backends`."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
        try:
            cls.prepare(model, device, **options).model.close()
        except UnsupportedError:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise UnsupportedError(f"The device is {device!r}, not 'CPU'. For a GPU, pass backends=['GpuAcc', ...].")
        # The standard's test runner passes each case's tolerances along with the options.
        return BackendRep(armnn_py.load(model, **{k: v for k, v in options.items() if k not in ("rtol", "atol")}))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[Any] | None = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """Run one node on arrays. `opset_version` defaults to the newest."""
        names = [name for name in node.input if name]
        given = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in given.items()}
        declared = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opset = onnx.helper.make_opsetid(node.domain, options.pop("opset_version", onnx.defs.onnx_opset_version()))
        model = onnx.helper.make_model(onnx.helper.make_graph([node], "node", declared, results), opset_imports=[opset])
        return cls.prepare(model, device, **options).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
