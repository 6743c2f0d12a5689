"""Real models against recorded answers, from the folders that ARMNN_TEST_MODELS and ARMNN_BIG_MODELS name.

Beside NAME.onnx or NAME.tflite lie NAME.K.npz, with arrays in0, in1... and out0, out1..., and NAME.json. That names
the inputs and gives the tolerance: rtol, atol, share (of the largest value) and outliers (the share that may miss).
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import armnn_py


def models_in(variable):
    folder = os.environ.get(variable)
    if not folder:
        return [pytest.param(None, id=variable, marks=pytest.mark.skip(reason=f"{variable} names no folder of models"))]
    paths = sorted(path for ending in ("onnx", "tflite") for path in Path(folder).glob(f"*/*.{ending}"))
    return [pytest.param(path, id=path.stem) for path in paths]


def assert_within_tolerance(index, got, expected, about):
    limits = [about.get(key, 0) for key in ("rtol", "atol", "share", "outliers")]
    rtol, atol, share, outliers = (limit[index] if isinstance(limit, list) else limit for limit in limits)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if index in about.get("unordered", ()):
        close = np.abs(got[0][:, None] - expected[0][None]).max(axis=2).min(axis=1) <= atol
    elif expected.dtype.kind != "f" and not (rtol or atol or share):
        close = got == expected
    else:
        expected = expected.astype(np.float64)
        atol += share * np.abs(expected[np.isfinite(expected)]).max(initial=0)
        close = np.isclose(got.astype(np.float64), expected, rtol, atol, equal_nan=True)
    assert np.size(close) - np.count_nonzero(close) <= outliers * np.size(close), f"output {index} is off"


def check(path, backends):
    about, runs = json.loads(path.with_suffix(".json").read_text()), []
    with armnn_py.load(path, backends, threads=2) as model:
        for file in sorted(path.parent.glob(f"{path.stem}.*.npz")) * (1 if about.get("stateful") else 2):
            with np.load(file) as sample:
                feeds = {name: sample[f"in{index}"] for index, name in enumerate(about["inputs"])}
                runs.append((dict(sample), feeds, model.run(feeds)))
    assert runs
    for sample, feeds, outputs in runs:  # Only now, so that a run that spoils an earlier one's arrays is seen.
        assert all(fed.tobytes() == sample[f"in{index}"].tobytes() for index, fed in enumerate(feeds.values()))
        assert len(outputs) == sum(key.startswith("out") for key in sample)
        for index, output in enumerate(outputs.values()):
            assert_within_tolerance(index, output, sample[f"out{index}"], about)


@pytest.mark.parametrize("path", models_in("ARMNN_TEST_MODELS") + models_in("ARMNN_BIG_MODELS"))
def test_a_model_gives_its_recorded_answers(path):
    check(path, ["CpuAcc", "CpuRef"])


@pytest.mark.parametrize("path", models_in("ARMNN_TEST_MODELS"))
def test_a_small_model_gives_them_on_the_reference_alone(path):
    if path.stat().st_size > 2**20:
        pytest.skip("the plain loops take seconds on a model of this size")
    check(path, ["CpuRef"])
