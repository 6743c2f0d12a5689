"""What programs may rely on. Names and arguments may be added; none may go, move or change its default."""

import base64
import inspect
import pickle
from operator import attrgetter

import pytest

import armnn_py
from armnn_py import backends, errors, graph, memory  # noqa: F401

SIGNATURES = {
    "load": "source, backends=None, *, threads=None, pin=None, backend_options=None, fp16=False, runtime=None",
    "parse": "source, *, overridden=(), signature=None",
    "optimize": "network, backends=('CpuAcc', 'CpuRef'), *, pin=None, backend_options=None, keep=(), fp16=False, "
    "passes=True, partial=False",
    "Model.run": "inputs, *, out=None, outputs=None",
    **dict.fromkeys(["Model.record", "Model.free_working_memory", "Model.reset_state", "Model.close"], ""),
    "Runtime": "memory_budget=None, threads=None",
    "Runtime.load_network": "optimized, *, threads=None",
    "Runtime.enqueue_workload": "network_id, inputs, out=None",
    "Runtime.free_working_memory": "network_id",
    "Runtime.unload_network": "network_id",
    "Runtime.close": "",
    "Network": "name=''",
    "Network.add_input": "name, info",
    "Network.add": "op, *inputs, *, name=None, **attributes",
    "Network.add_output": "name, tensor",
    "TensorInfo": "shape, dtype=<class 'numpy.float32'>, quantization=None, container=None",
    "Quantization": "scales, zero_points, axis=None",
    "Event": "kind, name, start, end, size, plan, context",
    "backend_registry.register": "id, factory",
    "backend_registry.unregister": "id",
    "backend_registry.create": "id, options=None",
    "backend_registry.ids": "",
    "graph.register_operator": "operator",
    "backends.Support": "reason=None",
    "backends.Backend": "options=None",
    "backends.Backend.is_layer_supported": "layer, dtype=None",
    "backends.Backend.optimize_subgraph": "subgraph",
    "backends.Backend.handle_factory_preferences": "",
    "backends.Backend.register_tensor_handle_factories": "registry",
    "backends.Backend.create_workload_factory": "registry",
    "backends.Backend.create_host_workload_factory": "memory_manager",
    "backends.WorkloadFactory": "backend_id",
    "backends.WorkloadFactory.create_workload": "layer",
    "backends.WorkloadFactory.finalize": "",
    "backends.Workload.bind": "binding",
    "backends.Binding": "inputs, outputs, shapes, attributes, threads, context, scratch",
    "memory.TensorHandle": "info, layout=None",
    "memory.TensorHandleFactory": "id, memory_manager",
    "memory.TensorHandleFactory.create_tensor_handle": "info, layout=None",
    "memory.TensorHandleFactory.create_sub_tensor_handle": "parent, shape, origin",
    "memory.TensorHandleFactoryRegistry.register_factory": "factory",
    "memory.TensorHandleFactoryRegistry.get_factory": "id",
    "memory.TensorHandleFactoryRegistry.acquire_memory": "context",
    "memory.TensorHandleFactoryRegistry.release_memory": "context",
    "memory.MemoryManager": "name",
    "memory.MemoryManager.create_buffer": "",
    "memory.MemoryManager.allocate": "size",
}

# A model of one Neg layer, on CpuRef, as version 0.1.0 pickled it.
PICKLE = (
    "gASVzgAAAAAAAACMCWZ1bmN0b29sc5SMB3BhcnRpYWyUk5SMDmFybW5uX3B5Lm1vZGVslIwEbG9hZJSTlIWUUpQoaAUpfZQojAd0aHJlYWRzlEsB"
    "jAhiYWNrZW5kc5SMBkNwdVJlZpSFlIwDcGlulE6MD2JhY2tlbmRfb3B0aW9uc5ROjARmcDE2lIl1TnSUYkNACAg6NgoNCgF4EgF5IgNOZWc6ABIB"
    "Z1oQCgF4EgsKCQgBEgUKAxIBbmIQCgF5EgsKCQgBEgUKAxIBbkIECgAQEZSFlFKULg=="
)


@pytest.mark.parametrize("name", SIGNATURES)
def test_arguments_keep_their_names_places_and_defaults(name):
    found = [each for each in inspect.signature(attrgetter(name)(armnn_py)).parameters.values() if each.name != "self"]
    spelled = [str(each.replace(annotation=each.empty)) for each in found]
    positional = [text for each, text in zip(found, spelled, strict=True) if each.kind < each.KEYWORD_ONLY]
    first, _, keywords = SIGNATURES[name].partition(", *, ")
    assert any(", ".join(positional[:count]) == first for count in range(len(positional) + 1))
    assert all(f", {keyword}" in f", {', '.join(spelled[len(positional) :])}" for keyword in keywords.split(", "))


def test_each_exported_name_stays():
    names = "ArmnnError Event Model Network OptimizedNetwork Quantization Runtime TensorInfo backend_registry"
    assert {*names.split(), "load", "optimize", "parse"} <= set(armnn_py.__all__)
    for kind in ("Parse", "Graph", "Unsupported", "Backend", "Input", "Run"):
        assert issubclass(getattr(errors, f"{kind}Error"), armnn_py.ArmnnError)


def test_a_model_that_the_first_release_pickled_still_opens():
    model = pickle.loads(base64.b64decode(PICKLE))
    assert model.run([1.0, -2.0])["y"].tolist() == [-1, 2]
    assert [layer.backend for layer in model.layers] == ["CpuRef"]
