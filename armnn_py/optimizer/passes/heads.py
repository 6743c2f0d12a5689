"""The number of heads into which a projection is split becomes a fixed number.

    Reshape(x @ w, [batch, length, -1, 16])  ->  Reshape(Reshape(x, [batch, length, k]) @ w, (0, 0, 4, 16))

Here w has 64 columns. Transformers are exported with a batch and length that they took from another tensor, such as
the mask. Nothing proves those to be x's own, so the -1 would stay open and hide the attention behind it.

This rewrite assumes that x has batch * length rows. The new Reshape is a view that checks it, so inputs for which it
is untrue are refused when they are planned.
"""

from armnn_py.graph import Layer, Replacement, Rewriter, Symbol
from armnn_py.ops.movement import concat, slice_of
from armnn_py.ops.shapes import reshape
from armnn_py.optimizer.passes.matching import either_way


def fix_head_count(layer: Layer, rewriter: Rewriter) -> Replacement:
    if layer.op != "Reshape" or (shape := layer.parameters.get("shape")) is None or shape.followed is None:
        return None
    projected, wanted = layer.input(0), shape.followed.ravel().tolist()
    if projected.info.rank != 3 or len(wanted) != 4 or wanted[2] != -1 or layer.output.info.rank != 4:
        return None
    if projected.info.quantization:
        return None
    (*rows, width), (heads, depth) = projected.shape, layer.output.shape[2:]
    if isinstance(heads, int) or not isinstance(width, int) or not isinstance(depth, int):
        return None
    if not 0 < depth < width or width % depth:
        return None
    if not all(dim == own or Symbol is type(dim) is type(own) for dim, own in zip(wanted, rows, strict=False)):
        return None
    biased = rewriter.sole(projected, "Add")
    for tensor, bias in either_way(biased) if biased else [(projected, None)]:
        product = rewriter.sole(tensor, "MatMul", "DynamicMatMul")
        if not product or product.input(0).info.quantization or len(product.inputs) > 3 or (bias and bias.rank > 1):
            continue
        x, weights = product.input(0), product.input(1)
        if x.rank == 3 and weights.rank == 2 and isinstance(x.shape[2], int):
            sizes = concat(slice_of(shape, starts=(0,), ends=(2,)), [x.shape[2]], axis=0)
            y = rewriter.again(product, [rewriter.again(layer, [x], shape=sizes), *product.inputs[1:]])
            return reshape(y + bias if bias else y, shape=(0, 0, width // depth, depth))
    return None
