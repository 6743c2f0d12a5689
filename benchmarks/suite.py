"""What is timed, against whom, and what each result is held to."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Tolerance:
    share: float = 0
    """Of the output's largest value."""
    absolute: float = 0
    outliers: float = 0
    """The share of values that may miss."""

    def admits(self, got: np.ndarray, expected: np.ndarray) -> bool:
        if got.shape != expected.shape:
            return False
        exact = expected.astype(np.float64)
        close = np.abs(got - exact) <= self.absolute + self.share * np.abs(exact).max(initial=0)
        return close.size - np.count_nonzero(close) <= self.outliers * close.size


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    peers: tuple[str, ...]
    """The first one's results are the expected ones, unless a quantised model has recorded samples."""
    shape: tuple[int, ...] | None = None
    """Of every input. Otherwise open sizes are 1 on the first axis and 128 on the others."""
    tolerance: Tolerance = Tolerance(share=1e-3)
    quantised: bool = False
    routine: Literal["steady", "lengths", "decode"] = "steady"
    usual_shape: tuple[int, ...] | None = None
    """If given, the rival is not a peer but ourselves at this shape, and times are per input element."""


def _float(model: str, shape: tuple[int, ...] | None = None, peers: tuple[str, ...] = ("ort", "openvino")) -> Case:
    return Case(model, model, peers, shape)


def _quantised(model: str, peer: str, **tolerance: float) -> Case:
    """Rounding differs between runtimes and grows with depth, so each model has a tolerance of its own."""
    return Case(model, model, (peer,), tolerance=Tolerance(**tolerance), quantised=True)


FLOAT = (
    _float("resnet50"),
    RESNET18 := _float("resnet18_seeded"),
    DETECTOR := _float("ppocr_det", (1, 3, 640, 640)),
    _float("mobilenet_v2_seeded"),
    _float("fastestdet"),
    _float("ppocr_rec", (1, 3, 48, 320)),
    _float("convnext_tiny_seeded"),
    _float("dinov2_small"),
    _float("whisper_tiny_encoder"),
    MINILM := _float("minilm"),
)
TFLITE_FLOAT = tuple(
    _float(model, peers=("litert", "openvino")) for model in ("blazeface_fp16", "selfie_seg_fp16", "resnet8_float")
)
TFLITE_INTEGER = (
    _quantised("mobilenet_v2_int8", "litert", absolute=12),
    _quantised("mobilenet_v2_uint8", "litert", absolute=16),
    _quantised("movenet_int8", "litert", absolute=0.06, outliers=0.35),
    _quantised("deeplabv3_uint8", "litert", outliers=0.04),
    _quantised("vww_int8", "litert", absolute=4),
    _quantised("kws_int8", "litert", absolute=10),
)
ONNX_INTEGER = tuple(
    _quantised(name, "ort_exact", share=0.05, outliers=0.01) for name in ("resnet50_qdq", "minilm_int8")
)
TINY = (_float("dtln_1", peers=("ort",)), _float("one_relu", peers=("ort",)))
NEW_SHAPES = (
    Case("minilm, lengths 8 to 207", "minilm", ("ort",), routine="lengths"),
    Case("gpt2_step, 100 steps", "gpt2_step", ("ort",), routine="decode"),
)
_PICTURE = (1, 3, 224, 224)
SCALED = (
    Case("resnet50, batch 10", "resnet50", (), (10, 3, 224, 224), usual_shape=_PICTURE),
    Case("mobilenet_v2_seeded, batch 10", "mobilenet_v2_seeded", (), (10, 3, 224, 224), usual_shape=_PICTURE),
    replace(
        DETECTOR, name="ppocr_det, 10 times the area", peers=(), shape=(1, 3, 2048, 2016), usual_shape=DETECTOR.shape
    ),
)
CASES = (*FLOAT, *TFLITE_FLOAT, *TFLITE_INTEGER, *ONNX_INTEGER, *TINY, *NEW_SHAPES, *SCALED)


@dataclass(frozen=True)
class Row:
    """A line of the summary: the rival's figure over ours, so more is better."""

    title: str
    cases: tuple[Case, ...]
    target: float
    figure: Literal["seconds", "seconds_to_first_result", "peak_mib"] = "seconds"
    worst: bool = False
    """Rather than the geometric mean."""
    peers: tuple[str, ...] | None = None
    """Narrows those of the cases."""


ROWS = (
    Row("The float suite, geometric mean", FLOAT, 1.15),
    Row("Its worst model", FLOAT, 0.97, worst=True),
    Row("resnet18_seeded", (RESNET18,), 1.3),
    Row("Float TFLite models, mean", TFLITE_FLOAT, 1.0),
    Row("Quantised TFLite models, mean", TFLITE_INTEGER, 1.2),
    *(Row(case.name, (case,), 1.0) for case in (*ONNX_INTEGER, *TINY)),
    *(
        Row(f"From import to the first result, {case.name}", (case,), 0.67, "seconds_to_first_result", peers=("ort",))
        for case in (FLOAT[0], MINILM)
    ),
    Row("Peak resident memory, mean of the float suite", FLOAT, 1.0, "peak_mib", peers=("ort",)),
    *(Row(case.name, (case,), 0.8) for case in NEW_SHAPES),
    *(Row(f"{case.name}, per pixel", (case,), 1.0) for case in SCALED),
)
