"""The workloads of MemCopy and MemImport layers, which belong to no backend."""

from armnn_py.backends import Binding, Steps, Workload
from armnn_py.graph import Layer
from armnn_py.memory import TensorHandle


class Transfer(Workload):
    def __init__(self, layer: Layer) -> None:
        self._imports, self._name = layer.op == "MemImport", layer.input(0).name
        self.kernel = "import" if self._imports else "copy"

    def bind(self, binding: Binding) -> Steps:
        source, target = binding.inputs[0], binding.output
        events, context = binding.context.events, binding.context.number
        shares = self._imports and target.parent in (source, None)
        attaches, name = shares and target.parent is None, self._name

        def step() -> None:
            if attaches:
                target.buffer.attach(source.map())
            elif not shares and type(target) is TensorHandle:  # A device has quicker ways out than being mapped.
                source.read(target.map())
            elif not shares:
                target.write(source.map())
                source.unmap()
            events.emit("import" if shares else "copy", name, context, size=source.nbytes)

        return [step]
