"""The projections that feed one Attention layer from the same tensor become one wider matrix product.

    Attention(x @ q, x @ k, x @ v)  ->  Attention(*Split(x @ [q | k | v]))

The Split costs nothing where its outputs become views. A projection that another layer reads too is left alone.
"""

import numpy as np

from armnn_py.graph import Layer, Quantization, Replacement, Rewriter, Tensor, constant
from armnn_py.ops.integer import weight_factors, weights_refusal
from armnn_py.ops.movement import split
from armnn_py.optimizer.passes.matching import is_real


def merge_projections(layer: Layer, rewriter: Rewriter) -> Replacement:
    if layer.op != "Attention":
        return None
    products = [product for tensor in layer.inputs[:3] if (product := _projection(tensor, rewriter))]
    products = [product for product in products if _kind(product) == _kind(products[-1])]
    if len(products) < 2:
        return None
    widths = [int(product.output.shape[-1]) for product in products]
    biases = [product.optional_input(2) for product in products]
    zeros = np.zeros(max(widths), layer.output.dtype)
    bias = np.hstack([np.asarray(b.value) if b else zeros[:width] for b, width in zip(biases, widths, strict=True)])
    wide = rewriter.again(products[0], [products[0].input(0), _weights(products), bias if any(biases) else None])
    pieces = split.all(wide, axis=-1, count=len(widths), sizes=tuple(widths))
    new: dict[Tensor | None, Tensor] = {}
    for product, piece in zip(products, pieces, strict=True):
        rewriter.network.label(piece, product.output.name, product.output.permutation)
        new[product.output] = piece
    return rewriter.again(layer, [new.get(tensor, tensor) for tensor in layer.inputs])


def _weights(products: list[Layer]) -> Tensor:
    values = np.hstack([np.asarray(product.input(1).value) for product in products])
    if products[0].op == "MatMul":
        return constant(values)
    scales, zero_points = (
        tuple(np.hstack(parts).tolist()) for parts in zip(*map(weight_factors, products), strict=True)
    )
    return constant(values, quantization=Quantization(scales, zero_points, axis=1))


def _projection(tensor: Tensor | None, rewriter: Rewriter) -> Layer | None:
    layer = rewriter.sole(tensor, "MatMul", "DynamicMatMul")
    if not layer or layer.attributes["epilogue"] or any(operand.value is None for operand in layer.operands[1:]):
        return None
    is_plain = is_real(layer) if layer.op == "MatMul" else weights_refusal(layer) is None
    return layer if is_plain and layer.input(1).rank == 2 and layer.output.info.shape else None


def _kind(product: Layer) -> tuple[object, ...]:
    return product.op, product.input(0), product.input(1).dtype
