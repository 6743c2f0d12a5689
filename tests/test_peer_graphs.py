"""Random ONNX models against ONNX Runtime with its optimiser off. `python -m support.peer_graphs` makes a long run."""

import pytest
from support.peer_graphs import MOTIFS, check, peer_results, random_graph
from support.targets import CPU_TARGETS

import armnn_py
from armnn_py.optimizer import passes

pytest.importorskip("onnxruntime")
ROUNDS = 12  # Graphs that begin with each motif.


@pytest.mark.parametrize("first", range(len(MOTIFS)), ids=[motif.__name__ for motif in MOTIFS])
def test_each_cpu_backend_agrees_with_onnx_runtime(first):
    for seed in range(first, ROUNDS * len(MOTIFS), len(MOTIFS)):
        g = random_graph(seed)
        expected = peer_results(g)
        for backend, options in CPU_TARGETS.values():
            check(g, expected, list(dict.fromkeys([backend, "CpuRef"])), threads=1 + seed % 2, backend_options=options)


@pytest.mark.parametrize("name", ["ratio", "weighted_rows", "flat_rows"])
def test_the_gpu_agrees_with_onnx_runtime(gpu, name):
    g = random_graph([motif.__name__ for motif in MOTIFS].index(name))
    check(g, peer_results(g), ["GpuAcc", "CpuRef"])


def test_the_graphs_reach_every_pass_and_fusion(monkeypatch):
    offered, fired, fused, rewrite = set(), set(), set(), passes.rewrite

    def watched(rule):
        offered.add(name := rule.__module__)

        def noting(layer, rewriter):
            if (result := rule(layer, rewriter)) is not None:
                fired.add(name)
            return result

        noting.suits = getattr(rule, "suits", None)
        return noting

    monkeypatch.setattr(passes, "rewrite", lambda network, *rules, **how: rewrite(network, *map(watched, rules), **how))
    for seed in range(ROUNDS * len(MOTIFS)):
        for layer in armnn_py.optimize(armnn_py.parse(random_graph(seed).model())).layers:
            fused.add(f"{layer.op} epilogue" if layer.attributes.get("epilogue") else layer.op)
    assert fired == offered
    assert fused >= {
        "Chain",
        "Conv epilogue",
        "MatMul epilogue",
        "ConvChain",
        "GroupNorm",
        "DynamicMatMul",
        "Attention",
    }
