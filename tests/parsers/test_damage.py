"""Damaged and extravagant files end in a result or an ArmnnError."""

import sys

import numpy as np
import pytest
from support.damage import faults
from support.onnx_models import model_of, run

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
