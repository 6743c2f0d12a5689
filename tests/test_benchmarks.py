import json
import subprocess
import sys
from pathlib import Path
from urllib.error import URLError
from xml.etree import ElementTree

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def test_one_command_makes_a_model_races_it_and_reports(tmp_path):
    pytest.importorskip("onnxruntime")
    files = ["--cache", tmp_path, "--json", tmp_path / "results.json", "--chart", tmp_path / "chart.svg"]
    command = [sys.executable, "-m", "benchmarks", "one_relu", "--threads", "1", *files]
    table = subprocess.check_output(command, cwd=ROOT, text=True)
    entry = json.loads((tmp_path / "results.json").read_text())["cases"]["one_relu"]["1"]
    ratio = f"{entry['engines']['ort']['seconds'] / entry['engines']['ours']['seconds']:.2f}"
    assert entry["right"]
    assert f"| one_relu | ONNX Runtime | 1.00 | {ratio}" in table
    assert ratio in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()


def test_a_model_that_cannot_be_had_is_skipped_with_the_cure(tmp_path, monkeypatch, capsys):
    from benchmarks import __main__ as command

    def unreachable(address, timeout):
        raise URLError("no route")

    monkeypatch.setattr("urllib.request.urlopen", unreachable)
    files = ["--cache", str(tmp_path), "--json", str(tmp_path / "results.json"), "--exporter", "false"]
    monkeypatch.setattr(sys, "argv", ["benchmarks", "kws_int8", "minilm", *files])
    with pytest.raises(SystemExit) as ended:
        command.main()
    table, log = capsys.readouterr()
    assert f"kws_ref_model.tflite failed (no route). If you have the model, save it as {tmp_path}/kws_int8" in log
    assert "exporting minilm failed (exit code 1)" in log
    assert "could not be had: minilm; kws_int8." in table and "missed" not in table and ended.value.code


@pytest.mark.parametrize(("right", "mean"), [(True, "2.00"), (False, "0.00 (missed)")])
def test_a_row_is_the_mean_lead_over_the_fastest_peer_and_a_wrong_result_makes_it_zero(right, mean):
    from benchmarks.report import markdown
    from benchmarks.suite import TFLITE_FLOAT

    times = [{"ours": 1, "litert": 1, "openvino": 9}, {"ours": 1, "litert": 9, "openvino": 4}, {"ours": 2, "litert": 4}]
    entries = [{"right": True, "engines": {name: {"seconds": s} for name, s in each.items()}} for each in times]
    entries[0]["right"] = right
    cases = {case.name: {"1": entry} for case, entry in zip(TFLITE_FLOAT, entries, strict=True)}
    assert f"LiteRT, OpenVINO | 1.00 | {mean} |" in markdown({"setting": {}, "cases": cases})
    cases.popitem()
    assert f"| {mean[:4]} (2 of 3 models) |" in markdown({"setting": {}, "cases": cases})


def test_a_tolerance_counts_nan_and_wrapped_integers_as_misses():
    from benchmarks.suite import Tolerance

    assert Tolerance(absolute=1).admits(np.uint8([0, 5]), np.uint8([1, 4]))
    assert not Tolerance(absolute=1).admits(np.uint8([0, 5]), np.uint8([255, 5]))
    assert not Tolerance(share=0.5).admits(np.array([np.nan, 1]), np.ones(2))
    assert Tolerance(outliers=0.5).admits(np.array([np.nan, 1]), np.ones(2))
