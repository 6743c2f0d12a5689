"""`armnn plan`, `bench`, `compare` and `devices`, and the examples in their manual."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.commands import armnn, saved_array, saved_model
from support.mocks import DEVICE

import armnn_py
from armnn_py import example
from armnn_py.cli.terminal import print_table
from armnn_py.errors import BackendError

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"


def test_plan_shows_refusals_factories_copies_and_arenas(mock_backend):
    mock_backend("Card", "MaxPool", factory=DEVICE)
    report = armnn("plan", "--backends", "Card,CpuRef", "--json").json
    layers = {layer["name"]: layer for layer in report["layers"]}
    with armnn_py.load(example.MODEL, ["Card", "CpuRef"]) as model:
        assert [(x["name"], x["backend"]) for x in layers.values()] == [(x.name, x.backend) for x in model.layers]
    assert layers["stem.conv"]["refusals"] == {"Card": "Card has no Conv"}
    assert layers["maxpool"]["outputs"][0]["factory"] == "Card/Factory"
    assert {edge["tensor"] for edge in report["edges"] if edge["strategy"] == "copy"} == {"relu", "maxpool"}
    arenas = {arena["memory_manager"]: arena for arena in report["arenas"]}
    assert arenas["Card"]["bytes"] == 4 * 16 * (16 * 16 + 8 * 8)
    text = armnn("plan", "--backends", "Card,CpuRef").out
    assert re.search(r"maxpool +MaxPool +Card", text)
    assert "Card: Card has no Conv" in text
    assert re.search(r"Card +20.0 KiB +20.0 KiB", text)


def test_plan_gives_the_shape_of_an_input_that_only_a_branch_reads(tmp_path):
    text = """g (float[N] x, bool wanted) => (y) {
        y = If (wanted) <then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Exp(x) }> }"""
    arguments = "plan", saved_model(tmp_path / "m.onnx", text), "--shape", "N=5"
    assert armnn(*arguments, "--json").json["inputs"][0]["shape"] == [5]
    assert "1 on Runtime" in armnn(*arguments).out


def test_a_pin_moves_layers(mock_backend):
    mock_backend("Card")
    layers = armnn("plan", "--backends", "CpuRef,Card", "--pin", "block?.conv=Card", "--json").json["layers"]
    assert [x["name"] for x in layers if (x["backend"], x["op"]) == ("Card", "Conv")] == ["block1.conv", "block2.conv"]


def test_a_model_that_cannot_run_is_planned_and_every_blocking_layer_named(tmp_path):
    text = "g (float[2] x) => (float[2] y) { [one] a = local.Foo(x) b = Neg(a) [two] y = local.Bar(b) }"
    path = saved_model(tmp_path / "m.onnx", text)
    outcome = armnn("plan", path, "--json", code=1)
    assert [layer["name"] for layer in outcome.json["layers"] if not layer["backend"]] == ["one", "two"]
    assert re.search(r"(?s)2 on no backend.*one +local.Foo +NONE", armnn("plan", path, code=1).out)
    assert re.search(r"(?s)these 2 layers.*'one'.*'two'", armnn("run", path, code=1).err)


def test_bench_times_each_list_and_writes_a_trace(mock_backend, tmp_path):
    calls = []
    mock_backend("Card", "Softmax", during=calls.append)
    lists = "--backends", "CpuRef", "--backends", "Card,CpuRef"
    outcome = armnn("bench", *lists, "--runs", 7, "--warmup", 1, "--profile", "--trace", tmp_path / "t.json", "--json")
    results = outcome.json["results"]
    assert [[each["id"] for each in result["backends"]] for result in results] == [["CpuRef"], ["Card", "CpuRef"]]
    assert len(calls) == 1 + 1 + 7 + 7
    for result in results:
        spread = result["latency_seconds"]
        assert result["runs"] == 7
        assert 0 < spread["min"] <= spread["p50"] <= spread["p90"] <= spread["p99"] <= spread["max"]
        assert 0.8 < result["weight_bytes"] / example.MODEL.stat().st_size < 1
        assert sum(layer["share"] for layer in result["profile"]["layers"]) == pytest.approx(1)
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert [event["pid"] for event in events if event["name"] == "softmax"] == [1] * 7 + [2] * 7


def test_compare_names_the_first_wrong_layer_and_exits_with_3(mock_backend):
    def fuse_wrongly(self, subgraph):
        return armnn_py.graph.rewrite(subgraph, lambda x, _: abs_of(x) if x.name == "wide.relu" else None)

    def abs_of(layer):
        return armnn_py.graph.emit("Abs", layer.input(0))

    mock_backend("Card", "Relu", "Abs", optimize_subgraph=fuse_wrongly)
    assert "first to go wrong is 'wide.relu'" in armnn("compare", "--backends", "Card,CpuRef", code=3).out
    report = armnn("compare", "--backends", "Card,CpuRef", "--json", code=3).json
    assert [layer["name"] for layer in report["layers"] if layer["wrong"]] == [report["first_wrong"]] == ["wide.relu"]
    head = next(layer for layer in report["layers"] if layer["name"] == "head.conv")
    assert head["own_error"] < 1e-6 < 1e-2 < head["accumulated_error"]
    assert armnn("compare", "--backends", "Card,CpuRef", "--tolerance", 100, "--json").json["first_wrong"] is None


def test_compare_names_only_the_references_that_ran():
    outcome = armnn("compare", "--backends", "CpuAcc", "--backends", "Absent,CpuRef")
    assert "CpuAcc against CpuRef" in outcome.out and "Absent is not available" in outcome.err


def test_devices_lists_what_works_and_why_the_rest_does_not(mock_backend):
    def refuse(self, options):
        raise BackendError("install its driver")

    mock_backend("Absent", __init__=refuse)
    mock_backend("Card", description="the second", devices=lambda self: ["first", "second"])
    text = armnn("devices").out
    assert "Absent: not available\n  install its driver\n" in text
    assert "Card\n  the second\n  device 0: first\n  device 1: second\n" in text
    reports = {report["id"]: report["available"] for report in armnn("devices", "--json").json["backends"]}
    assert (reports["CpuRef"], reports["Absent"]) == (True, False)


def test_the_examples_of_the_manual_run(tmp_path, monkeypatch):
    """Blocks marked `sh` run. Those marked `console` need a GPU or a cluster."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for source, name in [(example.MODEL, "model.onnx"), (example.PICTURE, "photo.png"), (example.PICTURE, "photos")]:
        shutil.copy(source, name)
    (tmp_path / "labels.txt").write_text("\n".join("abcdefghij"))
    saved_model(tmp_path / "text.onnx", "g (int64[1, length] ids, int64[1, length] mask) => (y) { y = Mul(ids, mask) }")
    saved_array(tmp_path / "ids.npy", [[4, 5, 6]], "int64")
    blocks = re.findall(r"(?s)```sh\n(.*?)```", PAGE.read_text("utf-8"))
    commands = [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]
    assert len(commands) > 10
    for program, *arguments in commands:
        assert program == "armnn"
        assert armnn(*arguments).out
    assert {"outputs.npz", "results.jsonl", "trace.json"} <= {path.name for path in tmp_path.iterdir()}


def test_a_table_fits_a_narrow_terminal_and_is_whole_in_a_pipe(capsys, monkeypatch):
    titles, rows = ["name", "empty", ">size", "notes"], [["a" * 30 + "z", "", 5, "some words"], ["猫", "", 100, ""]]
    print_table(titles, rows)
    assert capsys.readouterr().out.splitlines()[1:] == [f"{'a' * 30}z     5  some words", f"猫{' ' * 29}   100"]
    monkeypatch.setenv("COLUMNS", "32")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_table(titles, rows)
    lines = re.sub(r"\x1b\[\d+m", "", capsys.readouterr().out).splitlines()
    assert lines[2:] == [f"{'a' * 11}…{'a' * 11}z     5", "    some words", f"猫{' ' * 22}   100"]
