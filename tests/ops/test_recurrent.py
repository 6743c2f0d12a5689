"""LSTM, GRU and RNN on each CPU backend, against ONNX Runtime."""

import numpy as np
import pytest
from support.graphs import noise
from support.onnx_models import assert_like_onnxruntime, node_model, run
from support.targets import CPU_TARGETS

from armnn_py.errors import RunError


def recurrent_model(kind, steps=5, batch=3, size=19, lengths=None, peepholes=False, bare=False, **attributes):
    ways, rows = 1 + (attributes.get("direction") == "bidirectional"), size * {"LSTM": 4, "GRU": 3, "RNN": 1}[kind]
    states = [noise(ways, batch, size, seed=seed) for seed in range(1 + (kind == "LSTM"))]
    inputs = [noise(steps, batch, 7), noise(ways, rows, 7) / 3, noise(ways, rows, size) / size**0.5]
    if not bare:
        inputs += [noise(ways, 2 * rows), lengths and np.int32(lengths), *states]
        inputs += [noise(ways, 3 * size)] * peepholes
    return node_model(kind, inputs, 1 + len(states), constants=[1, 2, 3, 7], hidden_size=size, **attributes)


VARIANTS = [
    {"bare": True},
    {"direction": "bidirectional", "lengths": [5, 1, 3]},
    {"direction": "reverse", "batch": 1, "size": 130},
    {"batch": 15, "size": 32, "clip": 0.7},
]
CASES = [(kind, options) for kind in ("LSTM", "GRU", "RNN") for options in VARIANTS]
CASES += [("LSTM", {"peepholes": True}), ("LSTM", {"input_forget": 1}), ("GRU", {"linear_before_reset": 1})]
CASES += [("RNN", {"activations": ["Relu"]})]


@pytest.mark.parametrize("target", CPU_TARGETS)
@pytest.mark.parametrize(("kind", "options"), CASES, ids=str)
def test_a_recurrence_matches_onnxruntime(target, kind, options):
    backend, settings = CPU_TARGETS[target]
    model, feeds = recurrent_model(kind, **options)
    layers = assert_like_onnxruntime(model, feeds, backends=[backend, "CpuRef"], backend_options=settings, threads=2)
    assert {layer.backend for layer in layers if layer.op == "Recurrence"} == {backend}


def test_activations_take_their_attributes_in_turn():
    options = {"activations": ["HardSigmoid", "ScaledTanh", "Softsign"]}
    assert_like_onnxruntime(
        *recurrent_model("LSTM", activation_alpha=[0.3, 2.0], activation_beta=[0.4, 0.5], **options)
    )


@pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN"])
def test_a_single_step_becomes_plain_layers(kind):
    model, feeds = recurrent_model(kind, steps=1, direction="bidirectional")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    assert "Recurrence" not in [layer.op for layer in assert_like_onnxruntime(model, feeds)]


def test_a_length_beyond_the_sequence_is_an_error():
    with pytest.raises(RunError, match="sequence length"):
        run(*recurrent_model("LSTM", lengths=[1, 6, 2]))
