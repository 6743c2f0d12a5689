"""Composites become the operators that define them, so that the other passes see through them.

A composite with a shape rule of its own, such as Attention, stays: a backend may run it whole. So does one whose
definition needs a rank or size that is still open, and a quantised one, whose definition is in real numbers.
"""

from armnn_py.errors import UnsupportedError
from armnn_py.graph import Layer, Replacement, Rewriter, operator_named
from armnn_py.graph.dims import OpenDimension
from armnn_py.graph.network import expand
from armnn_py.optimizer.passes.matching import is_quantized


def expand_composite(layer: Layer, _: Rewriter) -> Replacement:
    operator = operator_named(layer.op)
    if operator.expansion is None or operator.shape is not None or is_quantized(layer):
        return None
    try:
        return expand(operator, layer.inputs, {**layer.attributes, **layer.parameters})
    except (UnsupportedError, OpenDimension):
        return None
