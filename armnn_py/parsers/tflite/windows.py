"""Convolution, matrix products, pooling and resizing."""

import struct
from typing import Any

import numpy as np

from armnn_py.errors import GraphError, UnsupportedError
from armnn_py.graph import Quantization, Tensor, constant
from armnn_py.graph.dims import is_fixed
from armnn_py.ops.elementwise import sqrt
from armnn_py.ops.movement import slice_of
from armnn_py.ops.pooling import average_pool
from armnn_py.ops.shapes import reshape
from armnn_py.ops.statistics import lrn
from armnn_py.parsers.tflite.node import Node, activated, builtin, permuted, vector

_SAME, _VALID = 0, 1


def _auto_pad(padding: int) -> str | None:
    if padding not in (_SAME, _VALID):
        raise GraphError(f"{padding} is not a kind of padding")
    return "same_upper" if padding == _SAME else None


def _scaled_bias(bias: Tensor | None, x: Tensor, weights: Tensor) -> Tensor | None:
    """An integer bias counts in units of the input's scale times the weights'."""
    if bias is None or bias.dtype.kind == "f" or not x.info.quantization or not weights.info.quantization:
        return bias
    if bias.value is None:
        raise UnsupportedError("an integer bias must be constant")
    factor, scales = x.info.quantization.scales[0], weights.info.quantization.scales
    if len(scales) not in (1, bias.value.size):
        raise UnsupportedError("its weights' scales are not those of the output channels")
    quantization = Quantization(tuple([factor * s for s in scales]), (0,) * len(scales), 0 if scales[1:] else None)
    return constant(bias.value.ravel(), name=bias.name, quantization=quantization)


def _convolution(node: Node, op: str, x: Tensor, weights: Tensor, bias: Tensor | None, **attributes: Any) -> Tensor:
    """The number of groups follows from the channels."""
    if isinstance(channels := x.shape[-1], int):
        groups = channels // int(weights.shape[-1])
    else:
        groups = int(weights.shape[0]) if node.op == "DEPTHWISE_CONV_2D" else 1
    return node.layer(op, x, weights, _scaled_bias(bias, x, weights), groups=groups, **attributes)


@builtin("CONV_2D", "DEPTHWISE_CONV_2D", stored=True)
def _conv_2d(node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    if node.op == "CONV_2D":
        padding, stride_x, stride_y, activation, dilation_x, dilation_y = node.options("biibii", 1, 1)
    else:
        padding, stride_x, stride_y, _, activation, dilation_x, dilation_y = node.options("biiibii", 1, 1)
        weights = permuted(weights, (3, 1, 2, 0))
    spacing = {"strides": (stride_y, stride_x), "dilations": (dilation_y, dilation_x), "auto_pad": _auto_pad(padding)}
    return _convolution(node, "Conv", x, weights, bias, activation=activation, **spacing)


def _spacing_3d(node: Node) -> dict[str, Any]:
    padding, stride_z, stride_x, stride_y, activation, *dilations = node.options("biiibiii", 1, 1, 1)
    return {
        "strides": (stride_z, stride_y, stride_x),
        "dilations": (dilations[0], dilations[2], dilations[1]),
        "auto_pad": _auto_pad(padding),
        "activation": activation,
    }


@builtin("CONV_3D", stored=True)
def _conv_3d(node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    return _convolution(node, "Conv", x, permuted(weights, (4, 0, 1, 2, 3)), bias, **_spacing_3d(node))


def _spatial(shape: Tensor) -> Tensor:
    shape = vector(shape)
    return slice_of(shape, starts=(1,), ends=(-1,)) if shape.value is None else constant(shape.value[1:-1])


@builtin("TRANSPOSE_CONV", stored=True)
def _transpose_conv(node: Node, shape: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None = None) -> Tensor:
    """The output's shape settles the padding, of either kind."""
    _, stride_x, stride_y, activation = node.options("biib")
    spacing = {"strides": (stride_y, stride_x), "auto_pad": "same_upper", "output_shape": _spatial(shape)}
    return _convolution(node, "ConvTranspose", x, weights, bias, activation=activation, **spacing)


@builtin("CONV_3D_TRANSPOSE", stored=True)
def _conv_3d_transpose(node: Node, shape: Tensor, weights: Tensor, x: Tensor, bias: Tensor | None = None) -> Tensor:
    spacing = _spacing_3d(node) | {"auto_pad": "same_upper", "output_shape": _spatial(shape)}
    return _convolution(node, "ConvTranspose", x, permuted(weights, (3, 0, 1, 2, 4)), bias, **spacing)


@builtin("Convolution2DTransposeBias", stored=True)
def _transpose_conv_bias(node: Node, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    """MediaPipe's. Its options are a C struct, in which the paddings count from 1."""
    options = node.custom_options()
    if len(options) < 12:
        raise GraphError("its options are cut short")
    padding, stride_x, stride_y = struct.unpack_from("<3i", options)
    declared, auto_pad = node.outputs[0].shape or (), _auto_pad(padding - 1)
    sizes = declared[1:-1] if auto_pad and is_fixed(declared[1:-1]) else None
    spacing = {"strides": (stride_y, stride_x), "auto_pad": auto_pad, "output_shape": sizes}
    return _convolution(node, "ConvTranspose", x, weights, bias, **spacing)


@builtin("FULLY_CONNECTED", stored=True)
def _fully_connected(node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    activation, weights_format, keep_dims = node.options("bb?")
    if weights_format:
        raise UnsupportedError("shuffled weights are not implemented")
    _, depth = weights.shape
    if not keep_dims and (x.info.rank != 2 or x.shape[1] != depth):
        x = reshape(x, shape=(-1, int(depth)))
    if bias and bias.rank != 1:
        bias = reshape(bias, shape=(-1,)) if bias.value is None else constant(bias.value.ravel(), name=bias.name)
    return node.layer("MatMul", x, permuted(weights, (1, 0)), _scaled_bias(bias, x, weights), activation=activation)


@builtin("BATCH_MATMUL", stored=True)
def _batch_mat_mul(node: Node, a: Tensor, b: Tensor) -> Tensor:
    if a.info.quantization and node.outputs[0].dtype == np.int32:
        raise UnsupportedError("an int32 output is not implemented")
    operands = [
        permuted(x, (*range(x.rank - 2), x.rank - 1, x.rank - 2)) if swapped else x
        for x, swapped in zip((a, b), node.options("??"), strict=True)
    ]
    return node.layer("MatMul", *operands)


def _pool_window(node: Node) -> tuple[dict[str, Any], int]:
    padding, stride_x, stride_y, width, height, activation = node.options("biiiib")
    return {"kernel": (height, width), "strides": (stride_y, stride_x), "auto_pad": _auto_pad(padding)}, activation


@builtin("AVERAGE_POOL_2D", "MAX_POOL_2D", stored=True)
def _pool(node: Node, x: Tensor) -> Tensor:
    window, activation = _pool_window(node)
    if node.op == "MAX_POOL_2D":
        return node.layer("MaxPool", x, activation=activation, **window)
    if window["kernel"] == x.shape[1:3] and (window["auto_pad"] is None or window["strides"] == window["kernel"]):
        return node.layer("ReduceMean", x, activation=activation, axes=(1, 2))
    return node.layer("AveragePool", x, activation=activation, **window)


@builtin("L2_POOL_2D")
def _l2_pool(node: Node, x: Tensor) -> Tensor:
    window, activation = _pool_window(node)
    return activated(sqrt(average_pool(x * x, **window)), activation)


@builtin("LOCAL_RESPONSE_NORMALIZATION")
def _local_response_normalization(node: Node, x: Tensor) -> Tensor:
    radius, bias, alpha, beta = node.options("ifff")
    return lrn(x, size=2 * radius + 1, alpha=alpha * (2 * radius + 1), beta=beta, bias=bias, axis=-1)


@builtin("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", stored=True)
def _resize(node: Node, x: Tensor, sizes: Tensor) -> Tensor:
    sampling: dict[str, Any]
    if node.op == "RESIZE_BILINEAR":
        corners, centres = node.options("ii??")[2:]
        sampling = {"mode": "linear", "coordinates": "half_pixel" if centres else "asymmetric"}
    else:
        corners, centres = node.options("??")
        sampling = {"coordinates": "tf_half_pixel_for_nn" if centres else "asymmetric"}
        sampling["rounding"] = "round_prefer_ceil" if corners else "floor"
    if corners and centres:
        raise UnsupportedError("aligned corners together with half-pixel centres are not implemented")
    if corners:
        sampling["coordinates"] = "align_corners"
    return node.layer("Resize", x, sizes=vector(sizes), axes=(1, 2), **sampling)
