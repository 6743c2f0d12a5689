"""Damaged and extravagant files end in a result or an ArmnnError."""

import sys

import numpy as np
import pytest
from support.damage import faults
from support.onnx_models import model_of, run

import armnn_py
from armnn_py import ArmnnError


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory reads /proc")
def test_damaged_files_never_crash_or_hang():
    assert list(faults(0, 400)) == []


def test_a_constant_of_four_terabytes_is_refused():
    model = model_of("g () => (float[?, ?] y) { y = ConstantOfShape(shape) }", shape=np.int64([2**20, 2**20]))
    with pytest.raises(ArmnnError, match="ConstantOfShape_0"):
        run(model, {})


def test_an_empty_tensor_cannot_have_axes_beyond_every_limit():
    model = model_of("g (int64[3] shape) => (float[?, ?, ?] y) { y = ConstantOfShape(shape) }")
    with pytest.raises(ArmnnError, match="ConstantOfShape_0"):
        run(model, [0, 2**40, 2**40])


@pytest.mark.parametrize("sizes", [np.array([True]), np.array([2j]), np.array([2.0])], ids=lambda x: x.dtype.name)
def test_sizes_that_are_not_integers_are_refused(sizes):
    kind = {"b": "bool", "c": "complex128", "f": "double"}[sizes.dtype.kind]
    model = model_of(f'g (float[3] x, {kind}[1] sizes) => (float[?] y) {{ y = Resize(x, "", "", sizes) }}')
    with pytest.raises(ArmnnError, match="Resize"):
        run(model, {"x": [1, 2, 3], "sizes": sizes})


def test_a_result_of_another_shape_than_planned_is_an_error():
    model = model_of("g (float[2, 2] x) => (float[?, ?, ?] y) { y = OneHot(x, depth, x) }", depth=np.float32(2))
    with pytest.raises(ArmnnError, match="OneHot"):
        run(model, [[0, 1], [1, 0]])


def test_n_grams_of_a_negative_length_are_not_searched_for():
    model = model_of("""g (int64[3] x) => (float[1] y) {
        y = TfIdfVectorizer <mode = "TF", min_gram_length = -9000000000000000000, max_gram_length = 1,
            max_skip_count = 0, ngram_counts = [0], ngram_indexes = [0], pool_int64s = [7]> (x)
    }""")
    assert run(model, [7, 1, 7])[0].tolist() == [2]
    next(each for each in model.graph.node[0].attribute if each.name == "ngram_counts").ints[0] = -(2**62)
    with pytest.raises(ArmnnError, match="cannot be negative"):
        run(model, [7, 1, 7])


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ('MaxPool <auto_pad = "SAME_LOWER", kernel_shape = [2147483647]>', "nearly all padding"),
        ('AveragePool <auto_pad = "SAME_UPPER", kernel_shape = [3], dilations = [9000000000000000000]>', "longer than"),
    ],
)
def test_a_window_beyond_all_use_is_refused(node, message):
    with pytest.raises(ArmnnError, match=message):
        run(model_of(f"g (float[1, 1, n] x) => (float[?, ?, ?] y) {{ y = {node} (x) }}"), [[[1, 2, 3]]])


def test_a_malformed_layer_that_only_a_pass_looks_at_is_named():
    model = model_of(
        "g (float[0] x, int64[255] sizes) => (float[0] a, float[0] b) { a, b = Split <axis = 2> (x, sizes) }"
    )
    with pytest.raises(ArmnnError, match="Split"):
        armnn_py.load(model)
