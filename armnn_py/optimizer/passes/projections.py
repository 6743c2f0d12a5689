"""The projections that feed one Attention layer from the same tensor become one wider matrix product.

    Attention(x @ q, x @ k, x @ v)  ->  Attention(*Split(x @ [q | k | v]))

The Split costs nothing where its outputs become views. A projection that another layer reads too is left alone.
"""

import numpy as np

from armnn_py.graph import Layer, Replacement, Rewriter, Tensor
from armnn_py.ops.linear import mat_mul
from armnn_py.ops.movement import split
from armnn_py.optimizer.passes.matching import is_real


def merge_projections(layer: Layer, rewriter: Rewriter) -> Replacement:
    if layer.op != "Attention":
        return None
    products = [product for tensor in layer.inputs[:3] if (product := _projection(tensor, rewriter))]
    products = [product for product in products if product.input(0) is products[-1].input(0)]
    if len(products) < 2:
        return None
    weights = [np.asarray(product.input(1).value) for product in products]
    biases = [product.optional_input(2) for product in products]
    parts = [np.asarray(b.value) if b else np.zeros(w.shape[1], w.dtype) for b, w in zip(biases, weights, strict=True)]
    wide = mat_mul(products[0].input(0), np.hstack(weights), np.hstack(parts) if any(biases) else None)
    pieces = split.all(wide, axis=-1, count=len(parts), sizes=tuple(map(len, parts)))
    new: dict[Tensor | None, Tensor] = {}
    for product, piece in zip(products, pieces, strict=True):
        rewriter.network.label(piece, product.output.name, product.output.permutation)
        new[product.output] = piece
    return rewriter.again(layer, [new.get(tensor, tensor) for tensor in layer.inputs])


def _projection(tensor: Tensor | None, rewriter: Rewriter) -> Layer | None:
    layer = rewriter.sole(tensor, "MatMul")
    if not layer or not is_real(layer) or layer.attributes["epilogue"] or layer.input(1).rank != 2:
        return None
    return layer if all(operand.value is not None for operand in layer.operands[1:]) else None
