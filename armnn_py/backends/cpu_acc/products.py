"""Matrix products, and the packing of weights into panels."""

import math
from dataclasses import replace

import numpy as np

from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.chains import prepare_epilogue
from armnn_py.backends.cpu_acc.handles import handle_on, reshaped
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.table import AccWorkload, float_refusal, implements
from armnn_py.graph import Array, Layer
from armnn_py.memory import TensorHandle
from armnn_py.memory.pages import allocate_array

ONE_BATCH = np.zeros((1, 4), np.intp)


def pack_panels(matrices: Array, width: int) -> Array:
    """[matrix, column, *depth] as [matrix, panel, *depth, column in panel]. The last panel is padded with zeros."""
    count, columns, *depth = matrices.shape
    whole, rest = divmod(columns, width)
    panels = allocate_array((count, whole + (rest > 0), *depth, width), np.float32)
    by_column = np.moveaxis(panels, -1, 2)
    by_column[:, :whole] = matrices[:, : whole * width].reshape(count, whole, width, *depth)
    if rest:
        by_column[:, whole, :rest] = matrices[:, whole * width :]
    return panels


class ProductWorkload(AccWorkload):
    """What convolution and MatMul share: an epilogue, and weights that are packed at load if they are constant."""

    takes_row_pitch = True

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self.epilogue = prepare_epilogue(layer, kernels)
        self.overwrites = self.epilogue.overwrites
        self._panels: TensorHandle | None = None

    def keep_panels(self, matrices: Array) -> None:
        self._panels = handle_on(pack_panels(matrices, self.kernels.product.PANEL_WIDTH))
        self.packed, self.packed_bytes = frozenset({1}), self._panels.nbytes

    def panel_floats(self, depth: int, columns: int) -> int:
        return depth * (columns + -columns % self.kernels.product.PANEL_WIDTH)

    def panels(
        self, binding: Binding, count: int, depth: int, columns: int, strides: tuple[int, int, int]
    ) -> tuple[TensorHandle, Steps]:
        """The packed weights, and the steps that pack them on each run if they are computed."""
        if self._panels:
            return self._panels, ()
        panels = binding.scratch(4 * count * self.panel_floats(depth, columns))
        return panels, [self.kernels.product.Pack(binding.inputs[1], panels, count, depth, columns, strides)]


@implements("MatMul")
class MatMul(ProductWorkload):
    kernel = "matrix tiles"

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        # With a vector on the right, the output's rows are no longer those of the product.
        self.takes_row_pitch = (layer.input(1).info.rank or 0) > 1
        if (b := layer.input(1).value) is not None:
            b = b[:, None] if b.ndim == 1 else b
            self.keep_panels(b.reshape(math.prod(b.shape[:-2]), *b.shape[-2:]).swapaxes(1, 2))

    def bind(self, binding: Binding) -> Steps:
        (a_shape, b_shape, *_), a, out = binding.shapes, binding.inputs[0], binding.output
        depth, columns = a_shape[-1], b_shape[-1] if len(b_shape) > 1 else 1
        count, rows, batches = math.prod(b_shape[:-2]), math.prod(a_shape[:-1]), ONE_BATCH
        if len(b_shape) == 1:  # The result is one column, and so is each operand of the epilogue.
            out, *binding.inputs[3:] = (reshaped(each, (each.size, 1)) for each in (out, *binding.inputs[3:]))
        pitch = binding.inputs[1].pitch if not self.packed and len(b_shape) > 1 else 1
        panels, packing = self.panels(binding, count, depth, columns, (depth * pitch, pitch, 1))
        if count > 1:
            rows = math.prod(a_shape[-2:-1])
            lefts = np.arange(math.prod(a_shape[:-2])).reshape(a_shape[:-2]) * (rows * a.pitch)
            rights = np.arange(count).reshape(b_shape[:-2]) * self.panel_floats(depth, columns)
            batches = np.zeros((out.size // (rows * columns), 4), np.intp)
            batches[:, 0], batches[:, 1] = (side.ravel() for side in np.broadcast_arrays(lefts, rights))
            batches[:, 2] = np.arange(len(batches)) * rows
        operands = a, panels, binding.input(2), out, self.epilogue.bind(binding)
        return [*packing, self.kernels.product.Product(*operands, batches, rows, depth, columns, binding.threads)]


@implements("BlockMatMul")
class BlockMatMul(ProductWorkload):
    kernel = "matrix tiles on packed blocks"

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        attributes = layer.attributes
        if attributes["bits"] not in (4, 8) or attributes["depth"] % attributes["block"]:
            return "it is implemented for whole blocks of 4 or 8 bits"
        if layer.input(1).value is None or layer.input(1).dtype != np.uint32:
            return "its weights must be a constant of uint32"
        return float_refusal(replace(layer, inputs=(layer.inputs[0], *layer.inputs[2:])))

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self.keep_panels(np.asarray(layer.input(1).value).view(np.float32)[None])

    def bind(self, binding: Binding) -> Steps:
        a, out, attributes = binding.inputs[0], binding.output, binding.attributes
        operands = a, self._panels, binding.input(2), out, self.epilogue.bind(binding), ONE_BATCH
        sizes = math.prod(a.shape[:-1]), a.shape[-1], out.shape[-1], attributes["bits"], attributes["block"]
        return [self.kernels.product.BlockProduct(*operands, *sizes, binding.threads, binding.scratch)]
