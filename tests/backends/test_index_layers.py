"""The small integer layers that decode a network's positions run on CpuAcc alone."""

import numpy as np
import pytest
from support.graphs import network_of, noise, op

import armnn_py


def run(function, *arrays):
    with armnn_py.load(network_of(function, *arrays), ["CpuAcc"]) as model:
        return model.run({f"x{index}": array for index, array in enumerate(arrays)})["y0"]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_division_and_remainders_keep_their_signs(dtype):
    a, b = np.array([[7], [-7], [0], [6]], dtype), np.array([3, -3, -1], dtype)
    np.testing.assert_array_equal(run(op.Div, a, b), np.trunc(a / b))
    np.testing.assert_array_equal(run(op.Mod, a, b), np.mod(a, b))
    np.testing.assert_array_equal(run(lambda a, b: op.Mod(a, b, truncated=True), a, b), np.fmod(a, b))
    assert run(op.Div, np.array([np.iinfo(dtype).min], dtype), b[2:]) == np.iinfo(dtype).min


@pytest.mark.parametrize("name", ["Div", "Mod"])
def test_an_integer_divided_by_zero_is_an_error(name):
    with pytest.raises(armnn_py.ArmnnError, match="divided by zero"):
        run(getattr(op, name), np.array([1, 2]), np.array([1, 0]))


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_gather_nd_takes_slices_and_counts_negative_indices_from_the_end(axes):
    x, indices = noise(4, 5, 6), np.random.default_rng(0).integers(-4, 4, (2, 7, axes), np.int32)
    np.testing.assert_array_equal(run(op.GatherND, x, indices), x[tuple(np.moveaxis(indices, -1, 0))])


def test_gather_nd_checks_each_index_against_its_own_axis():
    with pytest.raises(armnn_py.ArmnnError, match="index 5 is out of range for an axis of 5"):
        run(op.GatherND, noise(4, 5), np.array([[0, 5]]))
