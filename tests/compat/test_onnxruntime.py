import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from PIL import Image, ImageDraw, ImageFont
from support.graphs import noise

import armnn_py.compat.onnxruntime as ours
from armnn_py import ArmnnError, compat, example
from armnn_py.errors import BackendWarning

real = pytest.importorskip("onnxruntime")

MODEL = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 17], producer_name: "test", model_version: 4, metadata_props: ["key": "value"]>
    g (float[batch, ?, 3] x, int64 n, seq(double[2]) s) => (float[batch, ?, 3] y, double[2] z) {
        y = Relu(x)
        z = SequenceAt(s, n)
    }""").SerializeToString()
FEEDS = {"x": noise(2, 1, 3), "n": np.array(1), "s": [np.zeros(2), np.ones(2)]}


def observed(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.graph_optimization_level = 1, ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(MODEL, sess_options=options, providers=[("CPUExecutionProvider", {})])
    about = session.get_modelmeta()
    return {
        "inputs": [(entry.name, entry.type, entry.shape) for entry in session.get_inputs()],
        "outputs": [(entry.name, entry.type, len(entry.shape)) for entry in session.get_outputs()],
        "about": (
            about.producer_name,
            about.graph_name,
            about.graph_description,
            about.version,
            about.custom_metadata_map,
        ),
        "providers": (session.get_providers(), session.get_provider_options(), ort.get_device()),
        "results": [session.run(names, FEEDS) for names in (None, [], ["z", "y"], ["y"])],
    }


def test_a_session_answers_as_onnx_runtimes_does():
    np.testing.assert_equal(observed(ours), observed(real))


def test_options_have_onnx_runtimes_defaults():
    for kind in ("SessionOptions", "RunOptions"):
        found, wanted = getattr(ours, kind)(), getattr(real, kind)()
        for name, value in vars(found).items():
            if not name.startswith("_"):
                assert (int if isinstance(value, int) else str)(getattr(wanted, name)) == value, name


def bound(ort):
    session, x = ort.InferenceSession(example.MODEL), noise(2, 1, 16, 16)
    value, binding = ort.OrtValue.ortvalue_from_numpy(x.copy()), session.io_binding()
    seen = [session.run(None, {"image": value}), session.run_with_ort_values(None, {"image": value})[0].numpy()]
    binding.bind_cpu_input("image", -x)
    binding.bind_output("probabilities")
    session.run_with_iobinding(binding)
    seen += binding.copy_outputs_to_cpu()
    result, plain = ort.OrtValue.ortvalue_from_shape_and_type([2, 10], np.float32), np.zeros((2, 10), np.float32)
    binding.bind_input("image", value.device_name(), 0, np.float32, value.shape(), value.data_ptr())
    binding.bind_ortvalue_output("probabilities", result)
    value.update_inplace(x * 2)
    session.run_with_iobinding(binding)
    binding.bind_output("probabilities", "cpu", 0, np.float32, plain.shape, plain.ctypes.data)
    value.update_inplace(x * 3)
    session.run_with_iobinding(binding)
    assert (result.data_type(), binding.get_outputs()[0].shape()) == ("tensor(float)", [2, 10])
    return np.vstack([*seen[0], *seen[1:], result.numpy(), plain])


def test_values_and_bindings_act_as_onnx_runtimes_do():
    np.testing.assert_allclose(bound(ours), bound(real), atol=1e-5)
    with pytest.raises(ArmnnError, match="cannot lie on 'cuda'"):
        ours.OrtValue.ortvalue_from_numpy(noise(2), "cuda")


@pytest.mark.parametrize("ort", [ours, real])
def test_the_same_names_catch_the_same_faults(ort):
    errors, stop = ort.capi.onnxruntime_pybind11_state, ort.RunOptions()
    stop.terminate = True
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession("missing.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"junk")
    with pytest.raises(errors.InvalidArgument):
        ort.InferenceSession(MODEL).run(None, FEEDS | {"x": noise(3)})
    with pytest.raises(errors.Fail):
        ort.InferenceSession(MODEL).run(None, FEEDS, stop)


def test_asking_for_a_file_that_is_not_written_warns():
    (options := ours.SessionOptions()).optimized_model_filepath = "optimised.onnx"
    with pytest.warns(UserWarning, match="no file is written"):
        ours.InferenceSession(MODEL, options)


@pytest.mark.parametrize(
    ("providers", "backend"), [("CpuRef", "CpuRef"), (["CPUExecutionProvider", "CpuRef"], "CpuAcc")]
)
def test_providers_count_in_their_order(providers, backend):
    assert ours.InferenceSession(example.MODEL, providers=providers).armnn_model.layers[-1].backend == backend


def test_a_provider_may_be_a_backend_and_an_unknown_one_warns():
    with pytest.warns(BackendWarning, match="CUDAExecutionProvider is not available"):
        session = ours.InferenceSession(MODEL, providers=["CUDAExecutionProvider", "CpuRef"])
    assert session.get_providers() == ["CpuRef", "CPUExecutionProvider"]
    assert {layer.backend for layer in session.armnn_model.layers} == {"CpuRef"}


@pytest.mark.parametrize(("name", "words"), [("onnxruntime", "already imported"), ("torch", "no stand-in")])
def test_an_install_that_would_not_work_is_refused(name, words):
    with pytest.raises(ArmnnError, match=words):
        compat.install(name)
    assert sys.modules["onnxruntime"] is real


@pytest.mark.skipif(not importlib.util.find_spec("rapidocr_onnxruntime"), reason="rapidocr is not installed")
def test_an_unmodified_client_reads_the_same_text(tmp_path):
    picture = Image.new("RGB", (320, 160), "white")
    ImageDraw.Draw(picture).text((20, 30), "Planned\nmemory", "black", ImageFont.load_default(36), spacing=24)
    picture.save(tmp_path / "page.png")
    program = [Path(__file__).with_name("ocr_program.py"), tmp_path / "page.png"]
    on_ours = "import runpy, sys, armnn_py.compat as c; c.install('onnxruntime'); runpy.run_path(sys.argv.pop(1))"
    for flags in ([], ["-c", on_ours]):
        assert subprocess.check_output([sys.executable, *flags, *program], text=True).split() == ["Planned", "memory"]
