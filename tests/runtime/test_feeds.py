"""Inputs as people pass them, `out=`, and what the errors say."""

import numpy as np
import pytest
from support.graphs import network_of, noise, op
from support.mocks import chain

import armnn_py
from armnn_py import TensorInfo
from armnn_py.errors import InputError, RunError

X = noise(4, 8)


class WithArray:
    def __init__(self, array):
        self.__array__ = array.__array__


class WithDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


FORMS = {
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    "unaligned": unaligned,
    "Fortran": np.asfortranarray,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "other width": lambda x: x.astype("f8" if x.dtype.kind == "f" else "i4"),
    "list": np.ndarray.tolist,
    "subclass": lambda x: x.view(np.recarray),
    "memoryview": memoryview,
    "__array__": WithArray,
    "DLPack": WithDLPack,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("x", [X, np.arange(32).reshape(4, 8)], ids=["float32", "int64"])
def test_any_form_of_an_array_gives_the_same_result(form, x):
    np.testing.assert_array_equal(armnn_py.load(network_of(op.Neg, x)).run(FORMS[form](x))["y0"], -x, strict=True)


@pytest.mark.parametrize(
    ("dtype", "value", "words"),
    [
        ("i4", np.array([1, 2**40]), "holds 1099511627776, which does not fit the model's int32"),
        ("u1", [3, -1], "holds -1"),
        ("i8", np.array([1, 2**63], "u8"), "holds 9223372036854775808"),
        ("f4", [1, 2**24 + 1], "holds 16777217"),
        ("i8", np.array([1.5, 2]), r"float64\[2\], but the model expects int64\[2\]"),
        ("f4", np.array([1, 2], "u1"), r"x0.astype\('float32'\)"),
        ("f4", ["a", "b"], "but the model expects float32"),
        ("f4", [[1], [2, 3]], "cannot be made an array"),
        ("f4", None, "but the model expects float32"),
    ],
)
def test_a_conversion_that_would_change_the_meaning_is_refused(dtype, value, words):
    with pytest.raises(InputError, match=words):
        armnn_py.load(network_of(op.Abs, TensorInfo([2], dtype))).run(value)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"image": noise(1, 3, 8, 8)}, r"no input named 'image'\. Input 'x' is missing.*float32\[batch, 3, 8, 8\]"),
        (noise(3, 8, 8), r"float32\[3, 8, 8\], but the model expects.*try x\[None\]"),
        (noise(1, 8, 8, 3), r"channels seem to be last: try x.transpose\(0, 3, 1, 2\)"),
    ],
)
def test_a_wrong_name_or_shape_is_explained(inputs, words):
    with pytest.raises(InputError, match=words):
        armnn_py.load(chain("Neg", shape=["batch", 3, 8, 8])).run(inputs)


def test_open_sizes_that_do_not_fit_each_other_name_the_layer():
    model = armnn_py.load(network_of(op.Add, ["n"], ["n"]))
    with pytest.raises(InputError, match=r"Add layer.*float32\[2\], float32\[3\]"):
        model.run({"x0": noise(2), "x1": noise(3)})
    with pytest.raises(InputError, match="2 inputs, so pass a dict"):
        model.run(noise(2))


@pytest.mark.parametrize("backends", [["CpuAcc", "CpuRef"], ["CpuRef"]])
@pytest.mark.parametrize(("operator", "bad"), [("Gather", 7), ("Gather", -4), ("Div", 0), ("Mod", 0)])
def test_bad_indices_and_divisors_name_the_layer_and_the_model_works_afterwards(backends, operator, bad):
    x, one = np.array([5, 6, 7]), np.array([1])
    network = network_of(getattr(op, operator), x, one)
    model = armnn_py.load(network, backends)
    with pytest.raises(RunError, match=f"layer '{operator}_0'"):
        model.run({"x0": x, "x1": np.array([bad])})
    np.testing.assert_array_equal(model.run({"x0": x, "x1": one})["y0"], network(x, one)[0])


@pytest.mark.parametrize("order", ["C", "F"])
def test_out_is_filled_whatever_its_layout(order):
    out = {name: np.empty(X.shape, X.dtype, order) for name in ("y0", "y1")}
    results = armnn_py.load(network_of(lambda x: [-x, x], X)).run(X, out=out)
    assert all(results[name] is out[name] for name in out)
    np.testing.assert_equal(out, {"y0": -X, "y1": X})


@pytest.mark.parametrize("form", ["subclass", "reversed", "memoryview", "DLPack"])
def test_out_may_not_overlap_an_input(form):
    x = X.copy()
    with pytest.raises(InputError, match="overlaps input 'x'"):
        armnn_py.load(chain("Neg")).run(x[::-1] if form == "reversed" else FORMS[form](x), out={"y": x})


@pytest.mark.parametrize(
    ("out", "words"),
    [
        ({"z": X.copy()}, "'z', which is not an output"),
        ({"y": X.astype("f8")}, "writable NumPy array of float32"),
        ({"y": FORMS["read-only"](X)}, "writable"),
        ({"y": X.T.copy()}, r"is float32\[8, 4\], not float32\[4, 8\]"),
        ({"y": X.copy().T}, r"is float32\[8, 4\], not float32\[4, 8\]"),
        (X.copy(), "maps output names to arrays"),
    ],
)
def test_an_unfit_out_is_refused(out, words):
    with pytest.raises(InputError, match=words):
        armnn_py.load(chain("Neg")).run(X, out=out)
