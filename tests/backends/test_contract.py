"""Each rule of the backend contract, pinned with mock backends."""

import numpy as np
import pytest
from support.graphs import noise
from support.mocks import DEVICE, SEALED, chain

import armnn_py
from armnn_py import Runtime, backend_registry, optimize
from armnn_py.backends import BackendRegistry
from armnn_py.errors import BackendError, BackendWarning, InputError, UnsupportedError
from armnn_py.graph import rewrite
from armnn_py.memory import TensorHandleFactory

X = noise(4, 8)


def placement(model):
    return [(layer.op, layer.backend) for layer in model.layers]


def test_an_unknown_or_repeated_id_is_an_error_that_lists_the_known_ones():
    registry = BackendRegistry()
    registry.register("First", object)
    with pytest.raises(BackendError, match=r"no backend named 'Second'.*First"):
        registry.create("Second")
    with pytest.raises(BackendError, match=r"already registered.*First"):
        registry.register("First", object)
    assert {"CpuAcc", "CpuRef", "GpuAcc"} <= set(backend_registry.ids())


def test_a_missing_backend_warns_with_the_cause_and_none_left_is_an_error(mock_backend):
    def unplugged(self, options):
        raise OSError("the cable is out")

    mock_backend("Broken", __init__=unplugged)
    with pytest.warns(BackendWarning, match="Broken is not available.*the cable is out"):
        assert placement(armnn_py.load(chain("Neg"), ["Broken", "CpuRef"])) == [("Neg", "CpuRef")]
    with pytest.raises(BackendError, match=r"(?s)the cable is out.*no backend named 'Typo'"):
        armnn_py.load(chain("Neg"), ["Broken", "Typo"])


def test_options_reach_their_backend_and_unknown_ones_are_refused(mock_backend):
    mock_backend("A", option_names=frozenset({"speed"}))
    assert optimize(chain("Neg"), ["A"], backend_options={"A": {"speed": 3}}).backends["A"].options == {"speed": 3}
    with pytest.raises(BackendError, match=r"no option 'sped'.*speed"):
        optimize(chain("Neg"), ["A"], backend_options={"A": {"sped": 3}})
    with pytest.raises(BackendError, match="options for 'Typo'"):
        optimize(chain("Neg"), ["A"], backend_options={"Typo": {}})


def test_each_layer_goes_to_the_first_backend_that_supports_it_and_keeps_the_refusals(mock_backend):
    mock_backend("A", "Neg")
    mock_backend("B", "Neg", "Exp")
    model = armnn_py.load(chain("Neg", "Exp", "Sin"), ["A", "B", "CpuRef"])
    assert {layer.op: (layer.backend, layer.refusals) for layer in model.layers if layer.op != "MemImport"} == {
        "Neg": ("A", {}),
        "Exp": ("B", {"A": "A has no Exp"}),
        "Sin": ("CpuRef", {"A": "A has no Sin", "B": "B has no Sin"}),
    }
    np.testing.assert_allclose(model.run(X)["y"], np.sin(np.exp(-X)), atol=1e-6)


def test_all_unsupported_layers_are_in_one_error(mock_backend):
    mock_backend("A", "Neg")
    with pytest.raises(UnsupportedError, match=r"(?s)3 layers.*'Exp0', 'Exp3'.*A has no Exp.*'Sin2'.*A has no Sin"):
        armnn_py.load(chain("Exp", "Neg", "Sin", "Exp"), ["A"])


@pytest.mark.parametrize("pattern", ["Exp", "Exp1", "E*1"])
def test_a_pin_fixes_layers_by_operator_name_or_pattern(mock_backend, pattern):
    mock_backend("A")
    layers = {
        layer.op: layer for layer in armnn_py.load(chain("Neg", "Exp"), "A, CpuRef", pin={pattern: "CpuRef"}).layers
    }
    assert (layers["Neg"].backend, layers["Exp"].backend) == ("A", "CpuRef")
    assert "pinned" in layers["Exp"].refusals["A"]


@pytest.mark.parametrize(
    ("pin", "error", "words"),
    [
        ({"Exp": "A"}, UnsupportedError, "A has no Exp"),
        ({"Exp": "CpuAcc"}, BackendError, "not among A, CpuRef"),
        ({"Nothing": "A"}, InputError, "'Nothing' matches"),
    ],
)
def test_a_pin_that_cannot_hold_is_an_error(mock_backend, pin, error, words):
    mock_backend("A", "Neg")
    with pytest.raises(error, match=words):
        armnn_py.load(chain("Neg", "Exp"), ["A", "CpuRef"], pin=pin)


def test_a_backend_rewrites_only_its_own_subgraph(mock_backend):
    seen = []

    def optimize_subgraph(self, subgraph):
        seen.extend(layer.op for layer in subgraph.layers)
        return rewrite(subgraph, lambda layer, _: layer.inputs[0] * -1.0)

    mock_backend("A", "Neg", optimize_subgraph=optimize_subgraph)
    model = armnn_py.load(chain("Exp", "Neg"), ["A", "CpuRef"])
    assert (seen, placement(model)[-1]) == (["Neg"], ("Mul", "A"))
    np.testing.assert_allclose(model.run(X)["y"], -np.exp(X), rtol=1e-6)


@pytest.mark.parametrize(
    ("reader", "strategy", "transfers", "shares"),
    [
        ({"factory": {}, "accepts": ["A/Factory"]}, "direct", [], True),
        ({"factory": {}}, "export", [("MemImport", "B")], True),
        ({"factory": DEVICE}, "copy", [("MemCopy", "B")], False),
    ],
)
def test_an_edge_takes_the_first_strategy_that_fits(mock_backend, reader, strategy, transfers, shares):
    a, b = mock_backend("A", "Neg", factory={}), mock_backend("B", **reader)
    model = armnn_py.load(chain("Neg", "Exp"), ["A", "B"])
    assert placement(model) == [("Neg", "A"), *transfers, ("Exp", "B")]
    assert [edge.strategy for edge in model.loaded.optimized.edges if edge.reader == "Exp1"] == [strategy]
    np.testing.assert_array_equal(model.run(X)["y"], np.exp(-X))
    assert (a.addresses["Neg0"][1] == b.addresses["Exp1"][0]) == shares


def test_an_edge_that_no_strategy_fits_is_an_error_that_names_both_ends(mock_backend):
    mock_backend("A", "Neg", factory={})
    mock_backend("B", factory=SEALED)
    with pytest.raises(BackendError, match=r"No edge strategy.*'Neg0' on A to 'Exp1' on B"):
        optimize(chain("Neg", "Exp"), ["A", "B"])


def test_an_output_gets_the_factory_that_needs_the_fewest_copies(mock_backend):
    mock_backend("A", "Neg", "Sin", factories={"A/Private": DEVICE, "A/Shared": {}})
    mock_backend("B", factory={})
    optimized = optimize(chain("Neg", "Sin", "Exp"), ["A", "B"])
    assert [optimized.factories[layer.output] for layer in optimized.layers[:2]] == ["A/Private", "A/Shared"]


def test_a_tensor_is_copied_once_for_all_its_readers_on_a_backend(mock_backend):
    mock_backend("A", "Neg", factory={})
    mock_backend("B", factory=DEVICE)
    network = chain("Neg", "Exp")
    network.add_output("z", network.add("Sin", network.named["Neg0"]))
    assert [layer.op for layer in optimize(network, ["A", "B"]).layers].count("MemCopy") == 1


def test_imported_memory_is_let_go_after_the_run(mock_backend):
    def import_tensor_handle(self, source):
        handle = self.create_tensor_handle(source.info)
        handle.buffer = self.memory_manager.create_buffer()
        imported.append(handle)
        return handle

    imported = []
    mock_backend("A", "Neg", factory={})
    mock_backend("B", factory={"import_tensor_handle": import_tensor_handle})
    np.testing.assert_array_equal(armnn_py.load(chain("Neg", "Exp"), ["A", "B"]).run(X)["y"], np.exp(-X))
    assert [handle.buffer.memory for handle in imported] == [None]


def test_a_listed_backend_with_no_layer_gets_no_workload_factory_and_no_arena(mock_backend):
    used, unused = mock_backend("A", factory={}), mock_backend("B", factory={})
    with armnn_py.load(chain("Neg", "Exp"), ["A", "B"]) as model:
        assert used.calls == ["workload factory", "workload", "workload", "finalize"]
        model.run(X)
    assert unused.calls == []


@pytest.mark.parametrize(("traits", "factory_id"), [({}, "A/HostHandleFactory"), ({"factory": {}}, "A/Factory")])
def test_both_ways_to_a_workload_factory_share_one_memory_manager_with_the_handles(mock_backend, traits, factory_id):
    mock_backend("A", **traits)
    model = armnn_py.load(chain("Neg", "Exp"), ["A"])
    resources = model.loaded.resources
    handles, workloads = resources.registry.get_factory(factory_id), resources.workload_factories["A"]
    assert (workloads.backend_id, workloads.memory_manager) == ("A", handles.memory_manager)
    assert (type(handles) is TensorHandleFactory) == (not traits)
    np.testing.assert_array_equal(model.run(X)["y"], np.exp(-X))


def test_a_missing_workload_factory_is_an_error_that_names_the_layer_and_the_backend(mock_backend):
    mock_backend("A", create_host_workload_factory=lambda self, manager: None)
    with pytest.raises(BackendError, match=r"'Neg0' is placed on A, which gave no workload factory"):
        Runtime().load_network(optimize(chain("Neg"), ["A"]))


def test_acquire_and_release_reach_every_manager_once(mock_backend):
    backends = mock_backend("A", "Neg", factories={"A/One": {}, "A/Two": {}}), mock_backend("B", factory=DEVICE)
    model = armnn_py.load(chain("Neg", "Exp"), ["A", "B"])

    def after(*actions):
        for backend in backends:
            backend.calls.clear()
        for action in actions:
            action()
        return [backend.calls for backend in backends]

    run = lambda: model.run(X)  # noqa: E731
    assert model.loaded.working_bytes == 0
    assert after(model.free_working_memory) == [[], []]
    assert after(run, run) == [["acquire"]] * 2
    assert after(model.free_working_memory, model.free_working_memory) == [["release"]] * 2
    assert after(run, model.close, model.close) == [["acquire", "release"]] * 2


def test_new_shapes_make_no_new_workloads(mock_backend):
    backend = mock_backend("A")
    model = armnn_py.load(chain("Neg", shape=["n"]), ["A"])
    for size in (3, 0, 9):
        np.testing.assert_array_equal(model.run(noise(size))["y"], -noise(size))
    assert backend.calls.count("workload") == 1


def test_one_network_can_be_optimised_and_loaded_many_ways(mock_backend):
    mock_backend("A")
    network = chain("Neg")
    network.add_output("z", network.add("Mul", network.named["x"], X))
    optimized = optimize(network, ["A"])
    with Runtime() as runtime:
        ids = [runtime.load_network(each) for each in (optimized, optimized, optimize(network, ["CpuRef"]))]
        assert ids == [0, 1, 2]
        runtime.unload_network(0)
        for id in (1, 2):
            np.testing.assert_array_equal(runtime.enqueue_workload(id, {"x": X})["z"], X * X)
        with pytest.raises(InputError, match=r"id 0 is loaded. Loaded: \[1, 2\]"):
            runtime.enqueue_workload(0, X)
    assert [layer.backend for layer in network.layers] == ["", ""]
