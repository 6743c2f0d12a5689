"""A small file cannot make loading or running take unbounded time or memory."""

import sys
import tracemalloc
from functools import reduce

import numpy as np
import pytest
from support.graphs import matrix, network_of, noise, op
from support.onnx_models import model_of
from support.rewrites import operators

import armnn_py
from armnn_py.graph import constant, rewrite
from armnn_py.optimizer.passes import constants, run_common_passes


@pytest.mark.parametrize(
    "nodes", ["c = ConstantOfShape(s) y = Add(x, c)", "c = ConstantOfShape(s) y = ReduceSum(c)", "y = Tile(x, s)"]
)
def test_a_tensor_of_four_terabytes_is_refused_without_being_made(nodes):
    proto = model_of(f"g (float[1, 1] x) => (y) {{ {nodes} }}", s=[2**20, 2**20])
    tracemalloc.start()
    try:
        with pytest.raises(armnn_py.ArmnnError, match=r"\[1048576, 1048576\]"):
            armnn_py.load(proto)
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()


def test_a_tensor_that_is_too_large_only_for_some_inputs_is_refused_by_the_run():
    model = armnn_py.load(model_of("g (float[1, 1] x, int64[2] s) => (y) { y = Expand(x, s) }"))
    with pytest.raises(armnn_py.ArmnnError, match=r"\[1048576, 1048576\]"):
        model.run({"x": noise(1, 1), "s": [2**20, 2**20]})


def test_folding_stops_at_its_limit_for_one_layer(monkeypatch):
    monkeypatch.setattr(constants, "LAYER_LIMIT", 4000)
    doubled = network_of(lambda: reduce(lambda x, _: op.Concat(x, x, axis=0), range(5), constant(noise(100))))
    assert operators(run_common_passes(doubled)) == "Concat Concat"
    assert operators(run_common_passes(network_of(lambda: -constant(noise(9000))))) == ""


def test_folding_stops_at_its_limit_for_a_network(monkeypatch):
    monkeypatch.setattr(constants, "NETWORK_LIMIT", 1000)
    network = network_of(lambda: [op.Expand(noise(1), shape=(100 + extra,)) for extra in range(3)])
    assert operators(run_common_passes(network)) == "Expand"


def test_a_sweep_ends_even_if_a_rule_never_does():
    assert operators(rewrite(network_of(op.Neg, (3,)), lambda layer, _: -layer.input(0), settle=True)) == "Neg"


def calls_to_load(length, steps):
    network = network_of(
        lambda x: reduce(lambda y, index: steps[index % len(steps)](y), range(length), x @ matrix(4, 4)), ("n", 4)
    )
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        with armnn_py.load(network) as model:
            model.run(noise(2, 4))
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(
    ("length", "steps"),
    [(120, [op.Softmax, op.Tanh, op.Transpose, op.Neg]), (120, [op.Sigmoid]), (300, [lambda x: x + np.float32(0.5)])],
    ids=["kept", "fused", "folded"],
)
def test_the_work_of_loading_a_chain_grows_in_proportion_to_its_length(length, steps):
    calls_to_load(1, steps)  # Imports.
    assert calls_to_load(2 * length, steps) < 2.25 * calls_to_load(length, steps)


def test_a_size_that_is_only_declared_costs_the_passes_nothing():
    network = network_of(lambda x, y: op.LayerNorm((x + 1) @ y) * 2, (1, 2**40), (2**40, 2**40))
    assert operators(run_common_passes(network)) == "Add MatMul LayerNorm Mul"
