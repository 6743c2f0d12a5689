"""Files that are not models are called what they are."""

import gzip
import io
import json
import pickle
import struct
import zipfile

import pytest
from support.graphs import noise
from support.onnx_models import model_of, run

from armnn_py import parse
from armnn_py.errors import ParseError

MODEL = model_of("g (float[2000] x) => (float[2000] y) { y = Add(x, w) }", w=noise(2000)).SerializeToString()


def zipped(name):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, b"contents")
    return data.getvalue()


def safetensors(padding):
    header = json.dumps({"w": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}).encode().ljust(padding)
    return struct.pack("<Q", len(header)) + header + b"\0"


FILES = [
    ("empty", b""),
    ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"),
    ("HTML", b"\n\n<!DOCTYPE html><html></html>"),
    ("zip archive", zipped("model.onnx")),
    ("gzip", gzip.compress(MODEL)),
    ("PyTorch", zipped("archive/data.pkl")),
    ("PyTorch", pickle.dumps({"weight": [1.0]}, protocol=2)),
    ("safetensors", safetensors(64)),
    ("safetensors", safetensors(0x108)),  # Begins with ONNX's first byte.
    ("safetensors", safetensors(0x280)),  # Begins like a pickle.
    ("truncated", MODEL[:4000]),
    ("neither an ONNX nor a TFLite", b"Just some words.\n"),
]


@pytest.mark.parametrize(("kind", "data"), FILES, ids=[kind for kind, _ in FILES])
def test_a_foreign_file_is_named(tmp_path, kind, data):
    (path := tmp_path / "model.onnx").write_bytes(data)
    with pytest.raises(ParseError, match=f"model.onnx.* is .*{kind}"):
        parse(path)


def test_a_missing_file_a_folder_and_a_number_are_refused(tmp_path):
    for source, cause in ((tmp_path / "none", "No such file"), (tmp_path, "Cannot read"), (7, "not int")):
        with pytest.raises(ParseError, match=cause):
            parse(source)


def test_the_content_decides_the_format_whatever_the_name(tmp_path):
    (path := tmp_path / "mon modèle.TFLITE").write_bytes(MODEL)
    assert (run(path, noise(2000))[0] == 2 * noise(2000)).all()
