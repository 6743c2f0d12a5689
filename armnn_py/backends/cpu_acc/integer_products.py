"""Quantised convolutions and matrix products. Their sums are exact on every instruction set."""

import math
from dataclasses import replace

import numpy as np

from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.chains import prepare_epilogue
from armnn_py.backends.cpu_acc.handles import scratch_tensor
from armnn_py.backends.cpu_acc.integer_elementwise import quantizing_steps
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.table import AccWorkload, implements, is_depthwise
from armnn_py.graph import Array, Layer
from armnn_py.ops.integer import integer_product, product_refusal, scale_and_zero, weight_factors, weights_refusal
from armnn_py.ops.window import Window, sliding_window


def _centred(layer: Layer) -> Array:
    """The weights less their zero points, as int16 with the output channels first."""
    weights, zeros = np.asarray(layer.input(1).value), weight_factors(layer)[1].astype(np.int16)
    centred = (weights if layer.op == "Conv" else weights.T).astype(np.int16, order="C")
    if zeros.any():
        centred -= zeros.reshape(-1, *(1,) * (centred.ndim - 1))
    return centred


def _as_image(rows: int, depth: int) -> tuple[tuple[int, ...], Window]:
    """A matrix as the input and the window of a convolution."""
    return (1, rows, depth), Window((1,), (1,), (1,), (0,), (0,), (rows,))


def _overflows(layer: Layer) -> bool:
    """Whether a sum, once it is scaled, might not fit the int32 that it is rounded to."""
    if weight_factors(layer)[0].max() * scale_and_zero(layer.input(0))[0] < scale_and_zero(layer.output)[0] / 2:
        return False
    product = integer_product(layer)
    reach = 255.0 * 255 * np.asarray(layer.input(1).value).size / len(product.bias)
    return bool(((np.abs(product.bias) + reach) * product.multipliers).max() >= 2**31)


class IntegerWorkload(AccWorkload):
    kernel = "integer tiles"
    takes_row_pitch = True
    packed = frozenset({1, 2})

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if reason := product_refusal(layer):
            return reason
        if (rank := layer.input(1).rank) > 4:
            return f"{rank - 2}-D convolution is not implemented (weights are {layer.input(1).info})"
        return "the output's scale is so small that a result could overflow 32 bits" if _overflows(layer) else None


@implements("MatMul", quantized=True)
class IntegerMatMul(IntegerWorkload):
    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        product = integer_product(layer)
        self._weights = kernels.int_product.Weights(_centred(layer)[None], product.bias, product.multipliers)
        self._zeros, self.packed_bytes = (product.input_zero, product.output_zero), self._weights.nbytes

    def bind(self, binding: Binding) -> Steps:
        x = binding.inputs[0]
        operands = x, *_as_image(math.prod(x.shape[:-1]), x.shape[-1]), True, self._weights, binding.output
        return [self.kernels.int_product.Product(*operands, self._zeros, binding.threads, binding.scratch)]


@implements("Conv", quantized=True)
class IntegerConvolution(IntegerWorkload):
    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        product, weights, groups = integer_product(layer), _centred(layer), layer.attributes["groups"]
        self._whole_lines = groups == 1 and (layer.attributes["dilations"] or (1,))[-1] == 1
        runs = weights.reshape(len(weights), -1, math.prod(weights.shape[-1 - self._whole_lines :]))
        if spare := -runs.shape[2] % 4:
            runs = np.pad(runs, ((0, 0), (0, 0), (0, spare)))
        by_group = runs.reshape(groups, len(weights) // groups, -1)
        self._weights = kernels.int_product.Weights(by_group, product.bias, product.multipliers)
        self._zeros, self.packed_bytes = (product.input_zero, product.output_zero), self._weights.nbytes

    def bind(self, binding: Binding) -> Steps:
        x, kernels, steps = binding.inputs[0], self.kernels.int_product, []
        window = sliding_window(x.shape[1:-1], binding.shapes[1][1:-1], binding.attributes)
        broken_lines = self._whole_lines and window.kernel[-1] > 1 and x.pitch != x.shape[-1]
        if any(window.before + window.after) or broken_lines:
            sizes = map(sum, zip(x.shape[1:-1], window.before, window.after, strict=True))
            padded, none = scratch_tensor(binding, (x.shape[0], *sizes, x.shape[-1]), x.dtype), (0,) * len(window.after)
            steps.append(kernels.Pad(x, padded, window, self._zeros[0]))
            x, window = padded, replace(window, before=none, after=none)
        operands = x, x.shape, window, self._whole_lines, self._weights, binding.output, self._zeros
        return [*steps, kernels.Product(*operands, binding.threads, binding.scratch)]


@implements("Conv", quantized=True)
class IntegerDepthwise(IntegerWorkload):
    kernel = "integer depthwise pairs"

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        return super().refusal(layer) if is_depthwise(layer) else "it is not depthwise"

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        product, weights, lanes = integer_product(layer), _centred(layer), kernels.int_depthwise.VECTOR_CHANNELS
        channels, width = len(weights), weights.shape[-2]
        pairs = np.zeros((channels, weights[0].size // width, width + width % 2), np.int16)
        pairs[..., :width] = weights.reshape(channels, -1, width)
        firsts = np.arange(0, channels, lanes).clip(max=max(channels - lanes, 0))
        by_vector = (firsts[:, None] + np.arange(lanes)) % channels
        unsigned_zero = product.input_zero - np.iinfo(layer.input(0).dtype).min
        bias = (product.bias - unsigned_zero * pairs.sum((1, 2))).astype(np.int32)
        pairs = np.moveaxis(pairs.reshape(*pairs.shape[:2], -1, 2)[by_vector], 1, 3).copy()
        self._filters = pairs, bias[by_vector], product.multipliers[by_vector]
        self._zeros = product.input_zero, product.output_zero
        self.packed_bytes = sum(array.nbytes for array in self._filters)

    def bind(self, binding: Binding) -> Steps:
        x = binding.inputs[0]
        window = sliding_window(x.shape[1:-1], binding.shapes[1][1:-1], binding.attributes)
        operands = x, *self._filters, binding.output, window, self._zeros
        return [self.kernels.int_depthwise.Depthwise(*operands, binding.threads, binding.scratch)]


@implements("DynamicMatMul", quantized=True)
class DynamicMatMul(AccWorkload):
    kernel = "integer tiles, scaled at run time"
    packed = frozenset({1, 2})

    @classmethod
    def refusal(cls, layer: Layer) -> str | None:
        if layer.input(0).dtype != np.float32 or layer.output.dtype != np.float32:
            return f"DynamicMatMul is implemented for float32, not for {layer.input(0).info}"
        return weights_refusal(layer)

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._weights = kernels.int_product.Weights(_centred(layer)[None], 0, weight_factors(layer)[0])
        self._bias = np.array(bias.value if (bias := layer.optional_input(2)) else 0, np.float32)
        self._epilogue = prepare_epilogue(layer, kernels, residual=False, clamp=False)
        self.packed_bytes = self._weights.nbytes

    def bind(self, binding: Binding) -> Steps:
        x = binding.inputs[0]
        stored, coding = scratch_tensor(binding, x.shape, np.uint8), scratch_tensor(binding, (2,))
        operands = stored, *_as_image(math.prod(x.shape[:-1]), x.shape[-1]), self._weights, self._bias, coding
        results = binding.output, self._epilogue.bind(binding)
        product = self.kernels.int_product.DynamicProduct(*operands, *results, binding.threads, binding.scratch)
        return [*quantizing_steps(self.kernels, binding, stored, coding), product]
