"""Convolution: direct, depthwise, by Winograd's method, and transposed."""

import math

import numpy as np

from armnn_py._ext.layout import Epilogue
from armnn_py._ext.panels import fill_panels
from armnn_py._ext.sizes import same, same_shape
from armnn_py._ext.step import Step
from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.chains import prepare_epilogue
from armnn_py.backends.cpu_acc.handles import reshaped, scratch_tensor
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.products import Batches, ProductWorkload, pack_panels
from armnn_py.backends.cpu_acc.workload import AccWorkload, float_refusal, is_depthwise
from armnn_py.graph import Array, Layer
from armnn_py.graph.dims import is_fixed
from armnn_py.memory import handle_on
from armnn_py.ops.convolution import channel_gains
from armnn_py.ops.window import sliding_window, transposed_window


def _geometry_refusal(layer: Layer) -> str | None:
    weights = layer.input(1).info
    if weights.rank not in (3, 4, 5):
        kind = f"{weights.rank - 2}-D convolution" if weights.rank else "convolution of unknown rank"
        return f"{kind} is not implemented (weights are {weights})"
    return float_refusal(layer)


def _group_batches(groups: int, channels: int, panel_floats: int, columns: int) -> Batches:
    return Batches([groups], a=[channels], panels=[panel_floats], rows=[0], columns=[columns])


class Convolution(ProductWorkload):
    kernel = "matrix tiles"
    refusal = staticmethod(_geometry_refusal)

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        if (weights := layer.input(1).value) is not None:
            groups = layer.attributes["groups"]
            self.keep_panels(weights.reshape(groups, len(weights) // groups, *weights.shape[1:]))
        else:
            self.takes_row_pitch = False

    def bind(self, binding: Binding) -> Steps:
        x, (outputs, *kernel, channels), groups = binding.inputs[0], binding.shapes[1], binding.attributes["groups"]
        window = sliding_window(x.shape[1:-1], kernel, binding.attributes)
        depth, columns = math.prod(kernel) * channels, outputs // groups
        panels, packing = self.panels(binding, groups, depth, columns, (columns * depth, 1, depth))
        batches = _group_batches(groups, channels, self.panel_floats(depth, columns), columns)
        bias, out, epilogue = binding.input(2), binding.output, self.epilogue.bind(binding)
        unpadded = all(same(pad, 0) for pad in window.before + window.after)
        step: Step
        if depth == channels and unpadded and same_shape(window.output, x.shape[1:-1]):
            step = self.kernels.product.Product(
                a=x,
                panels=panels,
                bias=bias,
                out=out,
                epilogue=epilogue,
                rows=math.prod(x.shape[:-1]),
                depth=depth,
                columns=columns,
                batches=batches,
                workspace=binding,
            )
        else:
            step = self.kernels.product.Convolution(
                x=x,
                panels=panels,
                bias=bias,
                out=out,
                epilogue=epilogue,
                window=window,
                groups=groups,
                batches=batches,
                workspace=binding,
            )
        return [*packing, step]


class Depthwise(AccWorkload):
    kernel = "depthwise strips"
    takes_row_pitch = True
    packed = frozenset({1, 2})

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if not is_depthwise(layer) or layer.input(1).rank > 4:
            return "it is not depthwise in 1-D or 2-D"
        bias = layer.optional_input(2)
        return "its bias is computed" if bias and bias.value is None else _geometry_refusal(layer)

    def __init__(self, layer: Layer, kernels: Kernels, halves: bool = False) -> None:
        """With `halves`, each float that it reads and writes is two channels in float16."""
        super().__init__(layer, kernels)
        weights, bias = np.asarray(layer.input(1).value), layer.optional_input(2)
        first = np.zeros(len(weights), np.float32) if bias is None else np.asarray(bias.value)
        rows = np.column_stack([first, weights.reshape(len(weights), -1)])
        if halves:
            rows = rows.T.astype(np.float16, order="C").view(np.float32).T
        self._halves = halves
        self._weights = pack_panels(rows[None], kernels.depthwise.CHANNELS_PER_LINE)[0]
        self._epilogue, self.packed_bytes = prepare_epilogue(layer, kernels, residual=False), self._weights.nbytes

    def bind(self, binding: Binding) -> Steps:
        x, epilogue = binding.inputs[0], self._epilogue.bind(binding)
        window = sliding_window(x.shape[1:-1], binding.shapes[1][1:-1], binding.attributes)
        return [
            self.kernels.depthwise.Depthwise(
                x=x,
                weights=self._weights,
                out=binding.output,
                epilogue=epilogue,
                window=window,
                workspace=binding,
                halves=self._halves,
            )
        ]


def _winograd_size(layer: Layer) -> int:
    """The side of an output tile, or 0 if the method does not pay.

    F(4,3) makes the weights 4 times as large and F(2,3) 1.8 times, so each needs enough tiles to read them for.
    Where the image's size is open, only the weights can be judged.
    """
    weights, attributes = layer.input(1).value, layer.attributes
    if attributes["exact"]:
        return 0
    plain = {*(attributes["strides"] or ()), *(attributes["dilations"] or ())} <= {1}
    if weights is None or weights.shape[1:-1] != (3, 3) or not plain:
        return 0
    if len(weights) // attributes["groups"] < 8 or weights.shape[3] < 16:
        return 0
    sizes = layer.output.info.shape and layer.output.shape[1:3]
    if not sizes or not is_fixed(sizes):
        return 4 if len(weights) * weights.shape[3] <= 256 * 256 else 2
    sides = (4, 2) if attributes["groups"] == 1 else (4,)  # A group's products are too short for F(2,3) to gain.
    return next((side for side in sides if math.prod(-(-int(size) // side) for size in sizes) >= 12), 0)


def winograd_weights(weights: Array, size: int, kernels: Kernels, groups: int = 1) -> Array:
    """The 9 taps as the tile's positions: their polynomial's value at each point and infinity, on both axes."""
    points = kernels.winograd.POINTS[size]
    rows = [np.array([1, p, p * p]) / math.prod(p - q for q in points if q != p) for p in points]
    one_axis = np.array([*rows, [0, 0, 1]])
    both_axes, width = np.kron(one_axis, one_axis).astype(np.float32), kernels.product.PANEL_WIDTH
    outputs, channels = len(weights) // groups, weights.shape[3]
    shape = groups, -(-outputs // width), len(both_axes), channels * width
    packed = kernels.weight_memory.allocate_array(shape, np.float32)
    for by_tap, panels in zip(weights.reshape(groups, outputs, 9, channels), packed, strict=True):
        for first, panel in zip(range(0, outputs, width), panels, strict=True):  # One at a time stays in the cache.
            taps = np.zeros((1, 9, channels, width), np.float32)
            fill_panels(weights=by_tap[first : first + width], panels=taps)
            np.matmul(both_axes, taps.reshape(9, -1), out=panel)
    return packed.reshape(-1)


class Winograd(AccWorkload):
    takes_row_pitch = True
    packed = frozenset({1})

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        return _geometry_refusal(layer) or (None if _winograd_size(layer) else "Winograd's method would not pay")

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._size, self._epilogue = _winograd_size(layer), prepare_epilogue(layer, kernels)
        weights, groups = np.asarray(layer.input(1).value), layer.attributes["groups"]
        self._weights = winograd_weights(weights, self._size, kernels, groups)
        self._gains = np.concatenate([channel_gains(group) for group in np.split(weights, groups)])
        self._zeros = np.zeros(weights.shape[3], np.float32)
        self.kernel, self.packed_bytes = f"Winograd F({self._size},3)", self._weights.nbytes
        self.overwrites = self._epilogue.overwrites

    def bind(self, binding: Binding) -> Steps:
        x = binding.inputs[0]
        return [
            self.kernels.winograd.Winograd(
                x=x,
                weights=self._weights,
                gains=self._gains,
                bias=binding.input(2),
                out=binding.output,
                epilogue=self._epilogue.bind(binding),
                window=sliding_window(x.shape[1:-1], (3, 3), binding.attributes),
                size=self._size,
                zeros=self._zeros,
                groups=binding.attributes["groups"],
                workspace=binding,
            )
        ]


class TransposedConvolution(ProductWorkload):
    """One matrix product gives what every input pixel adds to every tap; the parts are then overlapped."""

    kernel = "matrix tiles, overlapped"

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if layer.input(1).value is None:
            return "transposed convolution with computed weights is not implemented"
        return _geometry_refusal(layer)

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self.epilogue, self.overwrites = prepare_epilogue(layer, kernels, residual=False, clamp=False), ()
        weights, groups = np.asarray(layer.input(1).value), layer.attributes["groups"]
        outputs, taps, channels = len(weights) // groups, math.prod(weights.shape[1:-1]), weights.shape[-1]
        by_tap = weights.reshape(groups, outputs, taps, channels).swapaxes(1, 2)
        self.keep_panels(by_tap.reshape(groups, taps * outputs, channels))

    def bind(self, binding: Binding) -> Steps:
        x, (outputs, *kernel, channels), groups = binding.inputs[0], binding.shapes[1], binding.attributes["groups"]
        window = transposed_window(x.shape[1:-1], kernel, binding.attributes)
        rows, columns = math.prod(x.shape[:-1]), math.prod(kernel) * outputs // groups
        parts, product = scratch_tensor(binding, (rows, groups * columns)), self.kernels.product
        batches = _group_batches(groups, channels, self.panel_floats(channels, columns), columns)
        assert self._panels is not None
        steps: list[Step] = []
        if rows:
            steps.append(
                product.Product(
                    a=x,
                    panels=self._panels,
                    bias=None,
                    out=parts,
                    epilogue=Epilogue(),
                    rows=rows,
                    depth=channels,
                    columns=columns,
                    batches=batches,
                    workspace=binding,
                )
            )
        overlap = product.Overlap(
            parts=parts,
            bias=binding.input(2),
            out=binding.output,
            epilogue=self.epilogue.bind(binding),
            shape=x.shape,
            window=window,
            groups=groups,
        )
        return [*steps, overlap]


class Upsampling(ProductWorkload):
    """Where the windows tile the output, a row of pixels times a row of the kernel is a whole row of the output."""

    kernel = "matrix tiles"
    takes_row_pitch = False

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        attributes, bias = layer.attributes, layer.optional_input(2)
        if reason := TransposedConvolution.refusal(layer):
            return reason
        plain = not any((*(attributes["pads"] or ()), *(attributes["output_padding"] or ())))
        plain &= not (layer.parameters or attributes["output_shape"]) and {*(attributes["dilations"] or ())} <= {1}
        plain &= attributes["groups"] == 1 and len(layer.inputs) <= 3 and (bias is None or bias.value is not None)
        tiles = layer.input(1).rank == 4 and attributes["strides"] == layer.input(1).shape[1:3]
        return None if plain and tiles else "its windows do not tile the output"

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        weights, bias = np.asarray(layer.input(1).value), layer.optional_input(2)
        self.keep_panels(weights.transpose(1, 2, 0, 3).reshape(weights.shape[1], -1, weights.shape[3]))
        self._bias = handle_on(np.tile(np.asarray(bias.value), weights.shape[2])) if bias else None
        self.packed = frozenset({1, 2})

    def bind(self, binding: Binding) -> Steps:
        x, (outputs, kernel_rows, kernel_columns, channels) = binding.inputs[0], binding.shapes[1]
        lines, width, columns = x.shape[0] * x.shape[1], x.shape[2], kernel_columns * outputs
        batches = Batches(
            [lines, kernel_rows],
            a=[width * x.pitch, 0],
            panels=[0, self.panel_floats(channels, columns)],
            rows=[kernel_rows * width, width],
            columns=[0, 0],
        )
        assert self._panels is not None
        return [
            self.kernels.product.Product(
                a=x,
                panels=self._panels,
                bias=self._bias,
                out=reshaped(binding.output, (lines * kernel_rows * width, columns)),
                epilogue=self.epilogue.bind(binding),
                rows=width,
                depth=channels,
                columns=columns,
                batches=batches,
                workspace=binding,
            )
        ]
