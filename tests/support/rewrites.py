"""Checking a rewrite: the layers that it leaves, and that the network still computes the same."""

import pytest
from support.graphs import arrays_for, assert_same, network_of, op

from armnn_py.optimizer.passes import run_common_passes


def rewritten(build, inputs, rewrite=run_common_passes):
    """Each of `inputs` is an array or a shape, in which a string such as "3" is an open size that is run as 3."""
    network = network_of(build, *inputs)
    arrays = arrays_for([tuple(map(int, x)) if isinstance(x, tuple) else x for x in inputs])
    expected, result = network(*arrays), rewrite(network)
    assert_same(result(*arrays), expected)
    assert_same(network(*arrays), expected, tolerance=0)
    return result


def operators(network):
    return " ".join(layer.op for layer in network.layers)


def rewrites(table):
    """Parametrise a test by {name: (the operators that remain, a function, *its inputs)}."""
    rows = [pytest.param(remaining, build, inputs, id=name) for name, (remaining, build, *inputs) in table.items()]
    return pytest.mark.parametrize(("remaining", "build", "inputs"), rows)


def channels_first(operator, x, *inputs, **attributes):
    """A 2-D layer as a parser of a channels-first file gives it."""
    return op.Transpose(operator(op.Transpose(x, perm=(0, 2, 3, 1)), *inputs, **attributes), perm=(0, 3, 1, 2))
