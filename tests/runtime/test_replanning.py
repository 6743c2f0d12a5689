"""Plans that build on an earlier one, because only a few layers see the new shapes."""

import gc
import weakref

import numpy as np
import pytest
from support.graphs import noise, op

import armnn_py
from armnn_py import Network, TensorInfo
from armnn_py.errors import InputError

WIDTH, DEPTH = 8, 12
WEIGHTS = [noise(WIDTH, WIDTH, seed=seed) / 3 for seed in range(DEPTH)]
TABLE = noise(40, WIDTH, seed=99)


def decoder():
    """A long trunk of fixed shape. One tensor waits all along it, and a cache and a position change."""
    network = Network()
    x = network.add_input("x", TensorInfo([1, WIDTH]))
    past = network.add_input("past", TensorInfo(["length", WIDTH]))
    with network.building():
        length, waiting = op.Slice(op.Shape(past), starts=(0,), ends=(1,)), op.Tanh(past)
        x = x + op.Slice(TABLE, starts=length, ends=length + 1)
        for weights in WEIGHTS:
            x = op.Tanh(x @ weights)
        present = op.Concat(waiting, x, axis=0)
        network.add_output("y", op.ReduceSum(op.Exp(present), axes=(0,)))
        network.add_output("present", present)
    return network


def check(model, length):
    x, past = noise(1, WIDTH, seed=length), noise(length, WIDTH, seed=length + 1)
    results = model.run({"x": x, "past": past})
    x = x + TABLE[length]
    for weights in WEIGHTS:
        x = np.tanh(x @ weights)
    present = np.concatenate([np.tanh(past), x])
    np.testing.assert_allclose(results["present"], present, atol=1e-5)
    np.testing.assert_allclose(results["y"], np.exp(present).sum(0, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize("pin", [{}, {"Concat": "CpuRef"}, {"MatMul": "CpuRef"}])
def test_a_growing_cache_gives_the_right_results_and_older_plans_stay_good(pin):
    with armnn_py.load(decoder(), pin=pin) as model:
        for length in [3, 4, 0, 30, 1, 3, 4]:
            check(model, length)
            if length == 30:
                model.free_working_memory()


def test_it_works_across_a_device(gpu):
    for pin in ({}, {"Concat": "CpuAcc"}, {"MatMul": "CpuAcc"}):
        with armnn_py.load(decoder(), ["GpuAcc", "CpuAcc"], pin=pin) as model:
            for length in [3, 4, 0, 30, 3]:
                check(model, length)


def test_the_layers_that_see_no_change_keep_their_steps():
    with armnn_py.load(decoder()) as model:
        check(model, 3), check(model, 4)
        first, second = model.loaded.plans.values()
        kept = [layer.op for layer, a, b in zip(first.layers, first.steps, second.steps, strict=True) if a and a is b]
    assert set(kept) == {"MatMul"} and len(kept) >= DEPTH - 2


def test_a_run_that_fails_spoils_no_later_plan():
    with armnn_py.load(decoder()) as model:
        check(model, 3)
        with pytest.raises(InputError, match="out array"):
            model.run({"x": noise(1, WIDTH), "past": noise(5, WIDTH)}, out={"present": np.empty((1, 1), np.float32)})
        check(model, 5), check(model, 6)


@pytest.mark.parametrize("pin", [{}, {"Concat": "CpuRef"}])
def test_a_dropped_model_needs_no_collector_to_free_its_contexts(pin):
    model = armnn_py.load(decoder(), pin=pin)
    check(model, 3), check(model, 4)
    context = weakref.ref(next(iter(model.loaded.contexts)))
    gc.disable()
    try:
        del model
        assert context() is None
    finally:
        gc.enable()
