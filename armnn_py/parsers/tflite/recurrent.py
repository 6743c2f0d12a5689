"""LSTM, RNN and SVDF, whose state stays in the model between runs.

TFLite's cells have more variants than ONNX's (projection, layer normalisation, a clipped memory), so a step is spelt
out in plain layers. Quantised ones are computed in float, and round their output at each step as the file does.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from armnn_py.errors import UnsupportedError
from armnn_py.graph import Array, Network, Tensor, constant
from armnn_py.ops.control import loop
from armnn_py.ops.elementwise import clip, sigmoid
from armnn_py.ops.linear import mat_mul
from armnn_py.ops.movement import concat, gather, slice_of, split, transpose
from armnn_py.ops.normalization import layer_norm
from armnn_py.ops.quantization import converted, dequantized
from armnn_py.ops.reduction import reduce_sum
from armnn_py.ops.shapes import reshape, shape_of, squeeze, unsqueeze
from armnn_py.parsers.tflite.arranging import reversed_along
from armnn_py.parsers.tflite.node import Node, activated, builtin

Step: TypeAlias = Callable[..., list[Tensor]]
"""(one step's projected input, *state) to the next state, whose first part is the step's output."""

_MOST_UNROLLED = 64  # Steps. Beyond that a Loop loads faster, though each round then costs a call from Python.


def _weights(node: Node, position: int) -> Array | None:
    """The real values of an optional input that has to be constant."""
    if (tensor := node.optional_input(position)) is None or tensor.info.size == 0:
        return None
    if tensor.value is None:
        raise UnsupportedError("its weights must be constants")
    if tensor.dtype.kind == "i" and not tensor.info.quantization:
        return np.asarray(tensor.value * node.stated_scale(position), np.float32)
    return dequantized(tensor).value


def _side_by_side(parts: Sequence[Array | None]) -> Array:
    """The gates' matrices or biases, as the columns of one."""
    return np.concatenate([part for part in parts if part is not None]).T


def _over_time(step: Step, projected: Tensor, state: list[Tensor]) -> list[Tensor]:
    """Every step's output, along the first axis as in `projected`, and then the last state."""
    if isinstance(count := projected.shape[0], int) and 0 < count <= _MOST_UNROLLED:
        outputs = []
        for x in split.all(projected, count=count):
            state = step(squeeze(x, axes=(0,)), *state)
            outputs.append(unsqueeze(state[0], axes=(0,)))
        return [concat(*outputs, axis=0), *state]
    operands = [constant(0, np.int64), constant(True), *state, projected]
    with Network().building() as body:
        time, going, *before, inputs = [body.add_input(str(i), x.info) for i, x in enumerate(operands)]
        after = step(gather(inputs, time), *before)
        body.outputs = {str(index): tensor for index, tensor in enumerate([going, *after, after[0]])}
    rounds, size = squeeze(shape_of(projected, end=1)), tuple(map(int, state[0].shape))
    *state, stacked = loop.all(rounds, *operands[1:], body=body, carried=len(state), stacked=(size,))
    return [stacked, *state]


def _run(node: Node, step: Step, projected: Tensor, states: Sequence[int], time_major: bool, backwards: bool) -> Tensor:
    """One direction over a single step or a sequence. `states` are the positions of its variables."""
    state = [dequantized(node.input(position)) for position in states]
    if projected.rank == 2:
        state = step(projected, *state)
        y = state[0]
    else:
        projected = projected if time_major else transpose(projected, perm=(1, 0, 2))
        y, *state = _over_time(step, reversed_along(projected, [0]) if backwards else projected, state)
        y = reversed_along(y, [0]) if backwards else y
        y = y if time_major else transpose(y, perm=(1, 0, 2))
    for position, value in zip(states, state, strict=True):
        node.subgraph.assign(node.input_indices[position], value)
    return y


def _lstm(node: Node, x: Tensor, first: int, states: Sequence[int], settings: Sequence[Any], **order: bool) -> Tensor:
    """`first` is the position of the direction's 17 weights. Their gates are input, forget, cell and output."""
    activation, cell_limit, projection_limit = settings
    weights = [_weights(node, first + offset) for offset in range(17)]
    norms = [_weights(node, 20 + gate) if "BIDIRECTIONAL" not in node.op else None for gate in range(4)]
    peepholes, biases, (projection, projection_bias) = [*weights[8:10], None, weights[10]], weights[11:15], weights[15:]
    present = [gate for gate in range(4) if weights[gate] is not None]
    recurrent, output_info = constant(_side_by_side(weights[4:8])), node.input(states[0]).info
    if memory_scale := node.input(states[1]).info.quantization:
        cell_limit = min(cell_limit or np.inf, memory_scale.scales[0] * 2**15)

    def step(projected: Tensor, hidden: Tensor, memory: Tensor) -> list[Tensor]:
        sums = dict(zip(present, split.all(projected + hidden @ recurrent, count=len(present), axis=1), strict=True))

        def gate(index: int) -> Tensor:
            total = sums[index] if peepholes[index] is None else sums[index] + memory * peepholes[index]
            if norms[index] is not None:
                total = layer_norm(total, norms[index], biases[index], epsilon=1e-8)
            return activated(total, activation) if index == 2 else sigmoid(total)

        keep = gate(1)
        memory = _limited(keep * memory + (gate(0) if 0 in sums else 1.0 - keep) * gate(2), cell_limit)
        hidden = gate(3) * activated(memory, activation)
        if projection is not None:
            hidden = _limited(mat_mul(hidden, projection.T, projection_bias), projection_limit)
        return [dequantized(converted(hidden, output_info)), memory]

    projected = mat_mul(x, _side_by_side(weights[:4]), _side_by_side(biases) if norms[1] is None else None)
    return _run(node, step, projected, states, **order)


def _limited(x: Tensor, limit: float) -> Tensor:
    return clip(x, low=-limit, high=limit) if limit > 0 else x


@builtin("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", stored=True)
def _one_way_lstm(node: Node, x: Tensor, *_: Tensor | None) -> Tensor:
    *settings, variant, _asymmetric, diagonal = node.options("bffb??")
    if diagonal or (variant and node.op == "LSTM"):
        raise UnsupportedError("diagonal recurrent weights and the basic kernel are not implemented")
    return _lstm(
        node, dequantized(x), 1, (18, 19), settings, time_major=bool(variant) or node.op == "LSTM", backwards=False
    )


def _backward_input(node: Node, x: Tensor, position: int) -> Tensor:
    """An auxiliary input without weights of its own is what the backward direction reads."""
    if any(_weights(node, later) is not None for later in range(position + 1, len(node.inputs))):
        raise UnsupportedError("auxiliary weights are not implemented")
    auxiliary = node.optional_input(position)
    return dequantized(auxiliary if auxiliary and auxiliary.info.size != 0 else x)


@builtin("BIDIRECTIONAL_SEQUENCE_LSTM", stored=True)
def _two_way_lstm(node: Node, x: Tensor, *_: Tensor | None) -> Any:
    *settings, merged, time_major = node.options("bff??", True)
    both = [
        _lstm(node, source, first, (state, state + 1), settings, time_major=time_major, backwards=first > 1)
        for source, first, state in ((dequantized(x), 1, 35), (_backward_input(node, x, 39), 18, 37))
    ]
    return concat(*both, axis=-1) if merged else both


def _rnn(node: Node, x: Tensor, first: int, activation: int, time_major: bool) -> Tensor:
    weights, recurrent, bias = (_weights(node, first + offset) for offset in range(3))
    matrix = constant(_side_by_side([recurrent]))

    def step(projected: Tensor, hidden: Tensor) -> list[Tensor]:
        return [activated(projected + hidden @ matrix, activation)]

    return _run(node, step, mat_mul(x, _side_by_side([weights]), bias), [first + 3], time_major, backwards=first > 1)


@builtin("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", stored=True)
def _one_way_rnn(node: Node, x: Tensor, *_: Tensor | None) -> Tensor:
    time_major, activation = (True, *node.options("b")) if node.op == "RNN" else node.options("?b")
    return _rnn(node, dequantized(x), 1, activation, time_major)


@builtin("BIDIRECTIONAL_SEQUENCE_RNN", stored=True)
def _two_way_rnn(node: Node, x: Tensor, *_: Tensor | None) -> Any:
    time_major, activation, merged = node.options("?b?")
    sources = ((dequantized(x), 1), (_backward_input(node, x, 9), 5))
    both = [_rnn(node, source, first, activation, time_major) for source, first in sources]
    return concat(*both, axis=-1) if merged else both


@builtin("SVDF", stored=True)
def _svdf(node: Node, x: Tensor, _features: Tensor, taps: Tensor, _bias: Tensor | None, state: Tensor) -> Tensor:
    """Each filter remembers its last few responses, and `rank` filters add up to one output."""
    (rank, activation), (filters, length), bias = node.options("ib"), taps.shape, _weights(node, 3)
    responses = unsqueeze(dequantized(x) @ _side_by_side([_weights(node, 1)]), axes=(2,))
    older = slice_of(reshape(dequantized(state), shape=(0, filters, length)), starts=(1,), ends=(length,), axes=(2,))
    history = concat(older, responses, axis=2)
    node.subgraph.assign(node.input_indices[4], reshape(history, shape=(0, -1)))
    y = reduce_sum(reshape(history * dequantized(taps), shape=(0, -1, rank * length)), axes=(2,), keepdims=False)
    return activated(y if bias is None else y + bias, activation)
