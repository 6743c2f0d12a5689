"""Views, in-place layers, and the caller's memory."""

import numpy as np
import pytest
from support.graphs import arrays_for, network_of, noise, op
from support.mocks import CAPABLE, DEVICE, address, chain

import armnn_py
from armnn_py import Quantization, Runtime, TensorInfo, optimize

X = noise(4, 8)


def planned(network, backends, *arrays):
    """The last plan of a run without passes, which must give what the operators' definitions give."""
    runtime = Runtime()
    loaded = runtime.network(runtime.load_network(optimize(network, backends, passes=False)))
    copies = [array.copy() for array in arrays]
    for _ in range(2):
        results = loaded.run(dict(zip(network.inputs, arrays, strict=True)))
        for got, expected in zip(results.values(), network(*copies), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)
    np.testing.assert_equal(list(arrays), copies)
    return list(loaded.plans.values())[-1]


def idle(plan):
    return [layer.op for layer, steps in zip(plan.layers, plan.steps, strict=True) if not steps]


def test_the_callers_arrays_are_imported_and_exported_without_a_copy(mock_backend):
    backend, y = mock_backend("A", factory=CAPABLE), np.empty_like(X)
    model = armnn_py.load(chain("Neg", "Exp"), ["A"])
    assert model.run(X, out={"y": y})["y"] is y
    assert (backend.addresses["Neg0"][0], backend.addresses["Exp1"][1]) == (address(X), address(y))
    assert address(model.run(X)["y"]) == backend.addresses["Exp1"][1]


def test_a_factory_that_cannot_import_gets_copies(mock_backend):
    backend, y = mock_backend("A", factory=DEVICE), np.empty_like(X)
    armnn_py.load(chain("Neg"), ["A"]).run(X, out={"y": y})
    np.testing.assert_array_equal(y, -X)
    assert not {address(X), address(y)} & set(backend.addresses["Neg0"])


@pytest.mark.parametrize(("backend", "in_place"), [("CpuAcc", ["Exp1"]), ("CpuRef", [])])
def test_cpu_acc_computes_in_place_and_cpu_ref_does_not(backend, in_place):
    assert [tensor.name for tensor in planned(chain("Neg", "Exp", "Abs"), [backend], X).in_place] == in_place


def test_a_tensor_with_a_later_reader_is_not_overwritten(mock_backend):
    mock_backend("A", factory=CAPABLE)
    network = network_of(lambda x: op.Sin(op.Exp(shared := op.Sin(x)) * shared), X)
    assert not planned(network, ["A"], X).in_place


@pytest.mark.parametrize("axis", [0, 1])
def test_concatenation_and_split_are_views(mock_backend, axis):
    def function(x):
        pieces = op.Split.all(op.Sin(x), axis=axis, count=2, sizes=(1, x.shape[axis] - 1))
        return op.Sin(op.Concat(*map(op.Cos, pieces), axis=axis))

    mock_backend("A", factory=CAPABLE)
    mock_backend("B", factory={})
    assert idle(planned(network_of(function, X), ["A"], X)) == ["Split", "Concat"]
    assert idle(planned(network_of(function, X), ["B"], X)) == []


def test_a_concatenation_copies_where_a_view_is_refused(mock_backend):
    mock_backend("A", factory=CAPABLE)
    arrays = arrays_for([(2, 3, 4), (2, 3, 4)])
    network = network_of(lambda a, b: op.Concat(op.Sin(a), op.Cos(b), axis=1), *arrays)
    assert idle(planned(network, ["A"], *arrays)) == []


def test_a_view_needs_equal_quantisation(mock_backend):
    mock_backend("A", factory=CAPABLE)
    fine, coarse = (TensorInfo([4], np.int8, Quantization((scale,), (0,))) for scale in (0.5, 1.0))
    network = armnn_py.Network()
    x = network.add_input("x", fine)
    pieces = [network.add_layer("Neg", [x], {}, like=[info]).output for info in (fine, coarse)]
    network.add_output("y", network.add_layer("Concat", pieces, {"axis": 0}, like=[coarse]).output)
    plan = planned(network, ["A"], np.array([2, 4, -6, 8], np.int8))
    assert [plan.handles[layer.output].parent is not None for layer in plan.layers[:2]] == [False, True]


def test_a_tensor_from_an_earlier_segment_is_copied_into_a_concatenation(mock_backend):
    def function(x):
        early = op.Sin(x)
        return op.Concat(early, op.Cos(op.Cast(op.NonZero(early), to=np.dtype("f4"))), axis=0)

    mock_backend("A", factory=CAPABLE)
    planned(network_of(function, noise(1, 5)), ["A", "CpuRef"], noise(1, 5))


def test_results_are_the_callers_to_keep():
    network = network_of(lambda x: [x, (y := op.Sin(x)), y, op.Reshape(y, shape=(-1,)), armnn_py.graph.constant(X)], X)
    model = armnn_py.load(network)
    results = [*model.run(X).values(), *model.run(X).values(), X]
    for index, result in enumerate(results):
        assert not any(np.shares_memory(result, other) for other in results[:index])
