"""Matching files to inputs, sizes for open dimensions, and made-up data."""

import numpy as np
import pytest
from support.commands import saved_array
from support.onnx_models import model_of

from armnn_py import ArmnnError, parse
from armnn_py.inputs import input_shapes, make_feed


@pytest.fixture
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved_array(tmp_path / "one.npy", [[1, 1]], np.int64)
    saved_array(tmp_path / "lr=2.npy", [[2, 2]], ">i4")
    np.savez("named.npz", mask=[[2, 2]], ids=[[1, 1]])
    np.savez("nameless.npz", [[1, 1]], [[2, 2]])
    np.savez("other.npz", labels=[1])
    np.save("pickled.npy", np.array([{}]))
    return parse(model_of("g (int64[batch, length] ids, int64[batch, length] mask) => (y) { y = Mul(ids, mask) }"))


@pytest.mark.parametrize(
    "arguments",
    [["one.npy", "lr=2.npy"], ["lr=2.npy", "ids=one.npy"], ["named.npz"], ["nameless.npz"], ["one.npy", "mask=2"]],
)
def test_files_find_their_inputs(arguments, network):
    arrays = make_feed(network, arguments).arrays
    assert {name: array.tolist() for name, array in arrays.items()} == {"ids": [[1, 1]], "mask": [[2, 2]]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["one.npy"], "Input 'mask' is missing"),
        (["one.npy"] * 3, "No input is left"),
        (["ids=one.npy", "ids=1"], "given twice"),
        (["one.npy", "mask=0.5"], "float64"),
        (["other.npz"], r"holds \['labels'\], but the model's inputs are \['ids', 'mask'\]"),
        (["pickled.npy"], "not a usable NumPy file"),
    ],
)
def test_files_that_do_not_fit_are_refused(arguments, message, network):
    with pytest.raises(ArmnnError, match=message):
        make_feed(network, arguments)


def test_a_size_reaches_every_input_with_that_dimension(network):
    assert input_shapes(network) == {"ids": (1, 128), "mask": (1, 128)}
    assert input_shapes(network, {"ids": "2x5"}) == {"ids": (2, 5), "mask": (2, 5)}
    assert input_shapes(network, {"length": "7"}) == {"ids": (1, 7), "mask": (1, 7)}


@pytest.mark.parametrize(
    ("wishes", "message"),
    [({"": "1x2"}, "Write NAME="), ({"ids": "1x-2"}, "not a shape"), ({"length": "9" * 20}, "too large")],
)
def test_sizes_that_make_no_sense_are_refused(wishes, message, network):
    with pytest.raises(ArmnnError, match=message):
        input_shapes(network, wishes)


def test_default_sizes_are_ones_that_the_model_takes():
    model = model_of("g (float[N, 3, H, W] x) => (y) { y = Add(x, rows) }", rows=np.zeros((48, 1), np.float32))
    assert input_shapes(parse(model)) == {"x": (1, 3, 48, 48)}


def test_made_up_data_follows_the_seed_and_masks_nothing(network):
    first, again, other = (make_feed(network, seed=seed).arrays for seed in (1, 1, 2))
    assert (first["ids"] == again["ids"]).all()
    assert (first["ids"] != other["ids"]).any()
    assert first["mask"].all()
