"""The tensors that must be computed just as the file says, because their last bit can become a whole step.

    Ceil(x * 3 / 5)    is 3 for x = 5, where Ceil(x * 0.6) is 4

Such a tensor is rounded, compared, made an integer or used as a size, or is arithmetic that leads there. The trail ends
at a layer that no two runtimes round alike in any case, such as a Softmax or a product with learned weights. So a
threshold on a model's scores costs the layers before them no rewrite.
"""

import numpy as np

from armnn_py.graph import Layer, Network, Tensor, operator_named
from armnn_py.graph.network import children
from armnn_py.ops.linear import has_plain_weights

_STEPS = {
    "Floor", "Ceil", "Round", "Sign", "Mod", "RoundToPowerOfTwo", "BitCast", "NonZero",
    "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual",
}  # fmt: skip
_CURVES = {"Sigmoid", "Tanh", "Erf", "Gelu", "Swish", "Softplus"}
_SUMS_AND_PICKS = {
    "ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin", "CumSum", "CumProd",
    "AveragePool", "MaxPool", "Resize", "TopK",
}  # fmt: skip
_PRODUCTS = {"Conv", "ConvTranspose", "MatMul"}


def exact_tensors(network: Network, exact_outputs: bool = False) -> set[Tensor]:
    """`exact_outputs` is for a network inside a control-flow layer that `needs_exact_insides`."""
    exact = set(network.outputs.values() if exact_outputs else ())
    for layer in reversed(network.layers):
        if layer.parameters:
            exact.update(tensor for tensor in layer.parameters.values() if tensor.dtype.kind == "f")
        leads_to_step = not exact.isdisjoint(layer.outputs) and _can_be_exact(layer)
        if takes_steps(layer) or leads_to_step or (children(layer) and needs_exact_insides(layer, exact)):
            exact.update(_floats(layer))
    return exact


def needs_exact_insides(layer: Layer, exact: set[Tensor]) -> bool:
    """Whether something exact leaves or enters a control-flow layer's networks. A Loop feeds its outputs back."""
    return any(
        not exact.isdisjoint(layer.outputs) or not exact_tensors(inner).isdisjoint(inner.inputs.values())
        for inner in children(layer).values()
    )


def _operations(layer: Layer) -> set[str]:
    """The layer's operator, and those that a backend has fused into it."""
    chain = layer.attributes.get("chain") or layer.attributes.get("epilogue")
    return {layer.op, *(step.op for step in chain.instructions)} if chain else {layer.op}


def takes_steps(layer: Layer) -> bool:
    """Whether the layer's result jumps at some value of an operand."""
    if layer.op == "Cast":
        return layer.output.dtype.kind in "iub"
    if layer.op == "Equal" and any(t.value is not None and not np.isfinite(t.value).any() for t in _floats(layer)):
        return False  # A comparison with infinity does not depend on the last bit.
    return not _STEPS.isdisjoint(_operations(layer))


def _floats(layer: Layer) -> list[Tensor]:
    return [tensor for tensor in layer.operands if tensor.dtype.kind == "f"]


def _can_be_exact(layer: Layer) -> bool:
    """Whether the layer can give an exact result from exact operands, which must then be kept exact too."""
    if layer.op in _PRODUCTS:
        return layer.input(1).value is None or has_plain_weights(layer)  # Computed weights may be whole numbers too.
    operator = operator_named(layer.op)
    if operator.elementwise:
        return _CURVES.isdisjoint(_operations(layer))
    return operator.moves or layer.op in _SUMS_AND_PICKS
