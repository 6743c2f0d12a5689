"""Matrix products and attention, and the packing of weights into panels."""

import math

import numpy as np

from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.elementwise import prepare_epilogue
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.table import AccWorkload, broadcast_strides, handle_on, implements, scratch_tensor
from armnn_py.graph import Array, Layer
from armnn_py.memory import TensorHandle
from armnn_py.memory.pages import allocate_array
from armnn_py.ops.linear import head_shape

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
        if len(b_shape) == 1:
            out, binding = _as_column(out), _with_columns(binding)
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


def _as_column(handle: TensorHandle) -> TensorHandle:
    return TensorHandle(handle.info.with_shape((handle.size, 1))).become_view(handle)


def _with_columns(binding: Binding) -> Binding:
    """The binding with its epilogue's operands as one column each, like the product with a vector."""
    binding.inputs[3:] = [_as_column(handle) for handle in binding.inputs[3:]]
    return binding


@implements("Attention")
class Attention(AccWorkload):
    kernel = "tiled attention"
    takes_row_pitch = True

    def bind(self, binding: Binding) -> Steps:
        heads, key_heads = binding.attributes["heads"], binding.attributes["key_heads"]
        (query, key, value), mask, out = binding.inputs[:3], binding.input(3), binding.output
        *_, keys, depth = head_shape(key.shape, key_heads)
        steps = []
        if mask is not None and mask.shape[-1:] != (keys,):
            rows = scratch_tensor(binding, (*mask.shape[:-1], keys))  # type: ignore[arg-type]
            strides = broadcast_strides(mask, len(rows.shape))
            steps.append(self.kernels.movement.Copy(mask, 0, strides, rows, 0, rows.strides, rows.shape))
            mask = rows
        operands = [
            _by_head(query, heads),
            _by_head(key, key_heads),
            _by_head(value, key_heads),
            (mask, *broadcast_strides(mask, 4)[:3]) if mask else (None, 0, 0, 0),
            _by_head(out, heads),
        ]
        sizes = out.shape[0], heads, out.shape[1], keys, depth, out.shape[2] // heads
        scale = binding.attributes["scale"]
        attend = self.kernels.attention.Attention(operands, sizes, key_heads, scale, binding.threads, binding.scratch)
        return [*steps, attend]


def _by_head(handle: TensorHandle, heads: int) -> tuple[TensorHandle, int, int, int]:
    """The handle, and its strides between batches, heads and positions."""
    strides = broadcast_strides(handle, len(handle.shape))
    return (handle, *strides[:3]) if len(strides) == 4 else (handle, strides[0], handle.shape[2] // heads, strides[1])  # type: ignore[return-value]
