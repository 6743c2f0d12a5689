"""What is timed, against whom, and what each result is held to."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from benchmarks import programs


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
    program: programs.Program | None = None
    """If given, its calls are timed in place of runs at one shape."""
    our_engine: str = "ours"
    usual_shape: tuple[int, ...] | None = None
    """If given, the rival is not a peer but ourselves at this shape, and times are per input element."""


def _float(model: str, shape: tuple[int, ...] | None = None, peers: tuple[str, ...] = ("ort", "openvino")) -> Case:
    return Case(model, model, peers, shape)


def _quantised(model: str, peer: str, **tolerance: float) -> Case:
    """Rounding differs between runtimes and grows with depth, so each model has a tolerance of its own."""
    return Case(model, model, (peer,), tolerance=Tolerance(**tolerance), quantised=True)


def _program(name: str, model: str, program: programs.Program, share: float = 2e-3, peer: str = "ort") -> Case:
    return Case(name, model, (peer,), tolerance=Tolerance(share=share), program=program)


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
OTHER_FAMILIES = tuple(
    _float(f"{model}_seeded")
    for model in (
        "efficientnet_b0",
        "regnet_x",
        "resnext50",
        "image_decoder",
        "swin_tiny",
        "segformer_b0",
        "wav2vec2",
        "hifigan",
    )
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
# Quantised decoders round their activations, each engine in its own way, and the differences grow with every token.
CHANGING_SHAPES = (
    CHAT := _program("chat_4bit", "smol_4bit", programs.SHORT_CHAT, share=0.1),
    LONG_CHAT := _program("chat_4bit_long", "smol_4bit", programs.LONG_CHAT, share=0.1),
    _program("chat_float", "smol_float", programs.SHORT_CHAT),
    _program("gpt2", "gpt2_step", programs.GPT2),
    _program("whisper_float", "whisper_float", programs.TRANSCRIPTION),
    _program("whisper_int8", "whisper_int8", programs.TRANSCRIPTION, share=0.2, peer="ort_exact"),
    _program("queries_float", "minilm", programs.SHORT_QUERIES),
    _program("queries_int8", "minilm_int8", programs.SHORT_QUERIES, share=0.2, peer="ort_exact"),
    _program("speech", "piper_tts", programs.SPEECH, share=1e-2),
)
GROWING_TEXTS = _program("minilm, lengths 8 to 207", "minilm", programs.GROWING_TEXTS, share=1e-3)
KEPT_CACHE = replace(
    LONG_CHAT,
    name="chat_4bit_long, with state",
    peers=("genai",),
    program=programs.LONG_CHAT_WITH_STATE,
    our_engine="ours_with_state",
)
_PICTURE = (1, 3, 224, 224)
SCALED = (
    Case("resnet50, batch 10", "resnet50", (), (10, 3, 224, 224), usual_shape=_PICTURE),
    Case("mobilenet_v2_seeded, batch 10", "mobilenet_v2_seeded", (), (10, 3, 224, 224), usual_shape=_PICTURE),
    replace(
        DETECTOR, name="ppocr_det, 10 times the area", peers=(), shape=(1, 3, 2048, 2016), usual_shape=DETECTOR.shape
    ),
)
CASES = (
    *FLOAT,
    *OTHER_FAMILIES,
    *TFLITE_FLOAT,
    *TFLITE_INTEGER,
    *ONNX_INTEGER,
    *TINY,
    *CHANGING_SHAPES,
    GROWING_TEXTS,
    KEPT_CACHE,
    *SCALED,
)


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
    Row("Eight other families, mean", OTHER_FAMILIES, 1.0),
    Row("The worst of those", OTHER_FAMILIES, 1.0, worst=True),
    Row("Float TFLite models, mean", TFLITE_FLOAT, 1.0),
    Row("Quantised TFLite models, mean", TFLITE_INTEGER, 1.2),
    *(Row(case.name, (case,), 1.0) for case in (*ONNX_INTEGER, *TINY)),
    *(
        Row(f"From import to the first result, {case.name}", (case,), 0.67, "seconds_to_first_result", peers=("ort",))
        for case in (FLOAT[0], MINILM)
    ),
    Row("Peak resident memory, mean of the float suite", FLOAT, 1.0, "peak_mib", peers=("ort",)),
    Row("Nine programs whose shapes change, mean", CHANGING_SHAPES, 1.3),
    Row("The worst of them", CHANGING_SHAPES, 1.05, worst=True),
    Row(CHAT.name, (CHAT,), 1.2),
    Row(LONG_CHAT.name, (LONG_CHAT,), 1.6),
    *(Row(case.name, (case,), 1.0) for case in (KEPT_CACHE, GROWING_TEXTS)),
    *(Row(f"{case.name}, per pixel", (case,), 1.0) for case in SCALED),
)
