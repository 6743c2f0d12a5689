"""LSTM, RNN and SVDF: their state, long sequences, and what the plan says of quantised ones."""

import numpy as np
import pytest
from support.tflite_cases import CASES, TANH, floats, lstm_weights, small, stored
from support.tflite_models import Graph, Op, const, fed, litert, options, variable, write

import armnn_py
from armnn_py.inspection.placement import placement


def test_state_is_hidden_survives_freeing_and_is_reset():
    case = CASES["UNIDIRECTIONAL_SEQUENCE_LSTM"]
    data, (x,) = write(*case.graphs), case.graphs[0].feeds
    (first,), (second,) = litert(data, [x], runs=2)
    assert np.abs(first - second).max() > 0.01
    with armnn_py.load(data) as model:
        assert len(model.inputs) == len(model.outputs) == 1
        for expected, then in [(first, model.free_working_memory), (second, model.reset_state), (first, model.close)]:
            np.testing.assert_allclose(*model.run(x).values(), expected, atol=1e-5)
            then()


def test_a_sequence_of_open_length_runs_as_a_loop():
    operands = [*lstm_weights(4, 5, 3, peepholes=True), variable((2, 3)), variable((2, 5)), *[None] * 4]
    table = options("UnidirectionalSequenceLSTM", fusedActivationFunction=4)
    x = fed(floats(2, 1, 4), shapeSignature=[2, -1, 4])
    data, longer = write(Graph([Op("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *operands], None, table)])), floats(2, 9, 4)
    with armnn_py.load(data) as model:
        for (expected,) in litert(data, [longer], runs=2):
            np.testing.assert_allclose(*model.run(longer).values(), expected, atol=1e-5)


def test_the_usual_lstm_is_one_layer_however_long():
    ops = [layer.op for layer in armnn_py.parse(write(*CASES["float16-state"].graphs)).layers]
    assert ops == ["MatMul", "Transpose", "Recurrence", "Transpose"]


@pytest.mark.parametrize("batch", [1, 3])
def test_a_merged_batch_major_lstm_is_its_two_directions_side_by_side(batch):
    """When merging, LiteRT looks for each batch entry's state a merged row apart, and so beyond the state's end."""
    x, weights = floats(batch, 4, 4), [*lstm_weights(4, 5, 5), *lstm_weights(4, 5, 5)]

    def two_way(merged):
        table = options("BidirectionalSequenceLSTM", timeMajor=False, mergeOutputs=merged, fusedActivationFunction=TANH)
        operands = [x, *weights, *(variable((batch, 5)) for _ in range(4)), *[None] * 9]
        return write(Graph([Op("BIDIRECTIONAL_SEQUENCE_LSTM", operands, [np.float32] * (2 - merged), table)]))

    with armnn_py.load(two_way(merged=True)) as model:
        for parts in litert(two_way(merged=batch == 1), [x], runs=2):
            np.testing.assert_allclose(*model.run(x).values(), np.concatenate(parts, -1), atol=1e-5)


_RNN = small(5, 5), small(5), variable((2, 5))


def _with_int8_weights(name, kind, *others, shape=(2, 4)):
    weights = const(stored(np.int8, 5, 4), 0.004)
    return [Graph([Op(name, [floats(*shape), weights, *others], None, kind)])]


@pytest.mark.parametrize("backends", [["CpuRef"], ["CpuAcc", "CpuRef"]])
@pytest.mark.parametrize(
    ("graphs", "in_float"),
    [
        (CASES["UNIDIRECTIONAL_SEQUENCE_LSTM-int8"].graphs, True),
        (_with_int8_weights("RNN", options("RNN"), *_RNN), True),
        (_with_int8_weights("UNIDIRECTIONAL_SEQUENCE_RNN", options("SequenceRNN"), *_RNN, shape=(2, 70, 4)), True),
        (_with_int8_weights("SVDF", options("SVDF", rank=1), small(5, 3), small(5), variable((2, 15))), True),
        (CASES["L2_NORMALIZATION-int8"].graphs, True),
        (CASES["UNIDIRECTIONAL_SEQUENCE_LSTM"].graphs, False),
        (CASES["FULLY_CONNECTED-int8"].graphs, False),
    ],
)
def test_the_plan_says_which_quantised_operators_run_in_float(graphs, in_float, backends):
    layers = placement(armnn_py.optimize(armnn_py.parse(write(*graphs)), backends)).layers
    assert {layer.in_float for layer in layers if layer.op in ("MatMul", "ReduceSum")} == {in_float}
    assert not any(layer.in_float for layer in layers if layer.op in ("Quantize", "Dequantize", "Reshape"))
