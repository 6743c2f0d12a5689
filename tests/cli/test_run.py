"""`armnn run` on single inputs, its errors, and the built-in example."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support.commands import COMMAND, armnn, saved_array, saved_model
from support.onnx_models import model_of
from support.tflite_models import Graph, Op, fed, write

from armnn_py import example


@pytest.fixture
def doubler(tmp_path):
    return saved_model(tmp_path / "Modèle 1.ONNX", "g (float[N, 3] x) => (float[N, 3] y) { y = Add(x, x) }")


def test_the_example_reads_its_seven_without_importing_what_it_does_not_need():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "run"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert "seven (7)" in lines[next(i for i, line in enumerate(lines) if line.startswith("Output")) + 1]
    assert "(pixel - 177) / 80, from the model's metadata" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported.isdisjoint({"onnx", "ml_dtypes", "pyopencl", "textual", "distributed", "rich.table"})


def test_the_example_is_small_and_agrees_with_onnx_runtime(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    assert example.MODEL.stat().st_size < 300_000
    with Image.open(example.PICTURE) as picture:
        pixels = np.asarray(picture.resize((16, 16), Image.Resampling.BILINEAR), np.float32)
    (expected,) = onnxruntime.InferenceSession(example.MODEL).run(None, {"image": (pixels[None, None] - 177) / 80})
    armnn("run", "--output", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as saved:
        np.testing.assert_allclose(saved["probabilities"], expected, rtol=1e-3)


def test_top_classes_are_given_for_each_item_of_a_batch(doubler, tmp_path):
    (labels := tmp_path / "labels.txt").write_text("a\nb\nc\n")
    x = saved_array(tmp_path / "x.npy", [[1, 3, 2], [5, 0, 6]])
    (output,) = armnn("run", doubler, x, "--labels", labels, "--top", 2, "--json").json["results"][0]["outputs"]
    guesses = [[(guess["label"], guess["score"]) for guess in row] for row in output["top"]]
    assert guesses == [[("b", 6), ("c", 4)], [("c", 12), ("a", 10)]]


def test_every_value_is_printed_if_asked_for_and_a_long_batch_says_what_is_left_out(doubler, tmp_path):
    text = armnn("run", doubler, saved_array(tmp_path / "x.npy", np.arange(30).reshape(10, 3)), "--values").out
    assert " ".join(map(str, range(0, 60, 2))) in text
    assert "item 8 of 10" in text and "and 2 more items" in text


def test_a_state_beside_the_scores_is_not_taken_for_classes(tmp_path):
    text = "g (float[1, 3] x, float[2, 1, 20] h) => (y, state) { y = Neg(x) state = Neg(h) }"
    scores, state = armnn("run", saved_model(tmp_path / "m.onnx", text), "--json").json["results"][0]["outputs"]
    assert (len(scores["top"][0]), state["top"], state["values"]) == (3, None, None)


def test_several_files_for_one_input_run_in_turn(doubler, tmp_path):
    files = [saved_array(tmp_path / f"{n}.npy", [[n, 0, 0]]) for n in (1, 2)]
    assert [run["outputs"][0]["values"][0] for run in armnn("run", doubler, *files, "--json").json["results"]] == [2, 4]


def test_quantised_outputs_are_shown_and_saved_as_real_values(tmp_path):
    (model := tmp_path / "m.tflite").write_bytes(write(Graph([Op("RELU", [fed(np.zeros((1, 3), np.int8), 0.5, -8)])])))
    x = saved_array(tmp_path / "x.npy", [[-20, -7, 2]], np.int8)
    assert "5.0000  class 2" in armnn("run", model, x, "--output", tmp_path / "out.npz").out
    with np.load(tmp_path / "out.npz") as saved:
        assert [array.tolist() for array in saved.values()] == [[[0, 0.5, 5]]]


def test_every_kind_of_output_is_summarised_and_saved(tmp_path):
    text = """g (float[2] x) => (float[2] file, seq(float[2]) items, string[2] words)
        { file = Log(x) items = SequenceConstruct(x, x) words = Cast<to=8>(x) }"""
    arguments = "run", saved_model(tmp_path / "m.onnx", text), saved_array(tmp_path / "x.npy", [-1, 0])
    assert armnn(*arguments, "--json").json["results"][0]["outputs"][0]["values"] == ["nan", "-inf"]
    assert "1 NaN, 1 infinite" in armnn(*arguments, "--output", tmp_path / "out.npz").out
    with np.load(tmp_path / "out.npz") as saved:
        assert list(saved) == ["file", "items.0", "items.1", "words"]
        assert saved["words"].astype(float).tolist() == saved["items.1"].tolist() == [-1, 0]


@pytest.mark.parametrize("command", ["run", "plan", "compare", "bench --runs 1 --profile"])
def test_names_from_a_model_stay_plain_text(command, tmp_path):
    name, model = "[bold]:smile:\x1b[2J\n\u202eé[/x]", model_of("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    model.graph.node[0].name = model.graph.node[0].output[0] = model.graph.output[0].name = name
    (path := tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert r"[bold]:smile:\x1b[2J\n\u202eé[/x]" in armnn(*command.split(), path).out
    assert repr(name) in repr(armnn(*command.split(), path, "--json").json)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.onnx"], "Cannot read 'missing.onnx': No such file"),
        (["text.txt"], "text.txt"),
        (["m.onnx", "missing.npy"], "Cannot read 'missing.npy'"),
        (["m.onnx", "text.txt"], "not a picture, a .npy file or a .npz file"),
        (["m.onnx", "z=good.npy"], "no input named 'z'"),
        (["m.onnx", "long.npy"], "is float32[1, 4], but the model expects float32[N, 3]"),
        (["m.onnx", "whole.npy"], "is int64[1, 3], but the model expects"),
        (["m.onnx", example.PICTURE, "--mean", "a"], "should be one number"),
        (["m.onnx", "--shape", "x=1x4"], "does not fit input 'x'"),
        (["m.onnx", "--labels", "text.txt"], "has 2 labels, but the model has 3 classes"),
        (["m.onnx", "--backends", "Nothing"], "no backend named 'Nothing'"),
        (["m.onnx", "--backends", "CpuRef", "--backends", "CpuRef"], "--backends once"),
        (["m.onnx", "--pin", "Add"], "PATTERN=BACKEND"),
        (["m.onnx", "--threads", "0"], "threads must be"),
        (["m.onnx", "--output", "nowhere/out.npz"], "No such file or directory"),
        (["m.onnx", "--output", "out.jsonl"], "for a folder"),
        (["m.onnx", "--output", "out.json"], "name a .npz file"),
        (["m.onnx", "."], "add --output results.jsonl"),
        (["m.onnx", ".", "--output", "out.csv"], "add --output results.jsonl"),
        (["m.onnx", "", "--output", "out.jsonl"], "for a folder"),
        (["m.onnx", "--backends", ","], "--backends takes ids"),
    ],
)
def test_errors_name_their_cause_without_a_traceback(arguments, message, doubler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    doubler.rename("m.onnx")
    (tmp_path / "text.txt").write_text("one\ntwo\n")
    saved_array(tmp_path / "good.npy", [[1, 2, 3]])
    saved_array(tmp_path / "long.npy", [[1, 2, 3, 4]])
    saved_array(tmp_path / "whole.npy", [[1, 2, 3]], np.int64)
    err = armnn("run", *arguments, code=1).err
    assert "Error: " in err
    assert message in err


def test_device_and_tune_reach_only_the_backends_that_have_them(mock_backend):
    seen = []

    def finalize_options(self, subgraph):
        seen.append(self.options)
        return subgraph

    mock_backend("Card", "Softmax", option_names={"device", "tune", "progress"}, optimize_subgraph=finalize_options)
    armnn("run", "--backends", "Card,CpuRef", "--device", "1", "--tune")
    assert (seen[0]["device"], seen[0]["tune"], callable(seen[0]["progress"])) == (1, True, True)
    assert "Card to --backends" in armnn("run", "--backends", "CpuRef", "--tune", code=1).err


@pytest.mark.parametrize("command", ["run", "plan", "compare"])
def test_half_precision_that_changes_nothing_is_reported(command, doubler):
    assert "--fp16 changes nothing on CpuAcc" in armnn(command, doubler, "--backends", "CpuAcc", "--fp16").err


@pytest.mark.parametrize("command", ["plan", "compare"])
def test_a_command_that_explains_a_file_says_that_it_uses_no_cache(command, doubler, tmp_path):
    assert "--cache changes nothing here" in armnn(command, doubler, "--cache", tmp_path / "cache").err


def test_a_tflite_file_names_a_macaw_with_no_flag(models):
    path, picture = models / "tflite" / "mobilenet_v2_int8.tflite", models.parent / "inputs" / "bird.jpg"
    if not picture.exists():
        pytest.skip("there is no folder of photos beside the models")
    assert armnn("run", path, picture, "--json").json["results"][0]["outputs"][0]["top"][0][0]["label"] == "macaw"
