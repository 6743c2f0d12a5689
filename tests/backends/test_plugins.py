"""The example backend, really installed, beside a plug-in that is broken."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from support.graphs import noise

EXAMPLE = Path(__file__).parents[2] / "examples" / "snake_backend"
MODEL = """
    <ir_version: 8, opset_import: ["": 17, "com.example": 1]>
    g (float[2, 3] x) => (float[3, 2] y) {
        a = Exp(x)
        b = com.example.Snake <alpha = 2.0> (a)
        c = com.example.Snake(b)
        y = Transpose(c)
    }"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    source = shutil.copytree(EXAMPLE, folder / "source")
    flags = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, source], check=True)
    (broken := folder / "site" / "broken-1.0.dist-info").mkdir()
    (broken / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (broken / "entry_points.txt").write_text("[armnn_py.backends]\nBroken = missing_driver:Backend\n")
    onnx.save(onnx.parser.parse_model(MODEL), folder / "model.onnx")
    return folder


def armnn(folder, *arguments):
    path = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "armnn_py", *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_an_installed_backend_is_placed_with_its_copies(folder):
    plan = json.loads(armnn(folder, "plan", "model.onnx", "--backends", "Snake,CpuRef", "--json").stdout)
    assert [(layer["op"], layer["backend"]) for layer in plan["layers"]] == [
        *[("Exp", "CpuRef"), ("MemCopy", "Snake")],
        *[("com.example.Snake", "Snake")] * 2,
        *[("MemCopy", "CpuRef"), ("Transpose", "CpuRef")],
    ]


def test_a_broken_plugin_is_reported_and_the_others_work(folder):
    np.save(folder / "x.npy", x := noise(2, 3))
    done = armnn(folder, "run", "model.onnx", "x.npy", "--backends", "Broken,Snake,CpuRef", "--output", "y.npz")
    assert "No module named 'missing_driver'" in " ".join(done.stderr.split())
    b = np.exp(x) + np.sin(2 * np.exp(x)) ** 2 / 2
    np.testing.assert_allclose(np.load(folder / "y.npz")["y"], (b + np.sin(b) ** 2).T, rtol=1e-5)
