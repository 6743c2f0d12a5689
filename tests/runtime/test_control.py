"""Branches and loops that run inside the program, with ONNX Runtime as the judge."""

import _thread
import signal
import threading

import numpy as np
import pytest
from support.graphs import assert_same, noise, unguarded_steps
from support.onnx_models import model_of, onnxruntime_results

import armnn_py
from armnn_py._ext.step import Step
from armnn_py.errors import InputError, RunError

ONE, ZERO, YES = np.int64(1), np.int64(0), np.array(True)


def loop(body, outputs="float[N, 4] y, float[N, 4] z", stacked="", condition="yes", before=""):
    """`body` makes p and q, and `more`, from a, b, the round's number i and the outer x."""
    names = ", ".join(output.split()[-1] for output in outputs.replace(", 4]", "]").replace("K, N", "K").split(", "))
    return f"""g (float[N, 4] x, int64 n) => ({outputs}) {{
        w = Cos(x) {before}
        {names} = Loop(n, {condition}, x, w) <body = b (int64 i, bool going, float[N, 4] a, float[N, 4] b)
            => (bool more, float[N, 4] p, float[N, 4] q {stacked}) {{ {body} }}> }}"""


GOES_ON = "more = Identity(going) "
MODELS = {
    "in place": loop(GOES_ON + "p = Add(a, x) q = Mul(b, p)"),
    "swapped": loop(GOES_ON + "p = Identity(b) q = Sin(a)"),
    "each overwrites the other": loop(GOES_ON + "p = Sin(b) q = Cos(a)"),
    "one result twice": loop(GOES_ON + "p = Add(a, b) q = Identity(p)"),
    "read after it is replaced": loop(GOES_ON + "p = Sin(a) q = Add(a, b)"),
    "kept as it is": loop(GOES_ON + "p = Identity(a) q = Add(a, b)"),
    "stops early": loop("more = Less(i, one) p = Add(a, b) q = Neg(b)"),
    "stacks": loop(
        GOES_ON + "f = Cast<to = 1>(i) p = Add(a, f) q = Neg(b) s = Identity(a)",
        "float[N, 4] y, float[N, 4] z, float[K, N, 4] all",
        ", float[N, 4] s",
    ),
    "a captured shape": loop(
        GOES_ON + "flat = Flatten<axis = 0>(a) back = Reshape(flat, dims) p = Add(back, x) q = Neg(b)",
        before="dims = Shape(x)",
    ),
    "a branch inside": loop(
        GOES_ON + """first = Equal(i, zero) q = Neg(b) p = If(first) <
            then_branch = t () => (float[N, 4] u) { u = Mul(a, b) },
            else_branch = e () => (float[N, 4] v) { v = Identity(b) }>"""
    ),
    "a loop inside": loop(
        GOES_ON + """q = Sin(b) p = Loop(i, yes, a) <body = c (int64 j, bool on, float[N, 4] k)
            => (bool still, float[N, 4] l) { still = Identity(on) e = Tanh(k) l = Add(e, q) }>"""
    ),
}  # fmt: skip


def built(text):
    return model_of(text, one=ONE, zero=ZERO, yes=YES)


@pytest.mark.parametrize("pin", [{}, {"Neg": "CpuRef", "Sin": "CpuRef", "Cos": "CpuRef"}], ids=["CpuAcc", "mixed"])
@pytest.mark.parametrize("name", MODELS)
def test_a_compiled_loop_matches_onnxruntime(name, pin):
    proto = built(MODELS[name])
    pin = {op: backend for op, backend in pin.items() if f"{op}(" in MODELS[name]}
    with armnn_py.load(proto, pin=pin, threads=2) as model:
        for rows, rounds in [(3, 4), (1, 1), (40, 3), (3, 5)]:
            feeds = {"x": noise(rows, 4), "n": np.array(rounds)}
            assert_same(model.run(feeds).values(), onnxruntime_results(proto, feeds))
        assert all(layer.attributes.get("compiled") for layer in model.layers if layer.op in ("Loop", "If"))
        steps = unguarded_steps(model)
        assert pin or all(isinstance(step, Step) for step in steps)


@pytest.mark.parametrize("rounds", [0, -2])
def test_a_loop_without_rounds_gives_its_first_values(rounds):
    x = noise(3, 4)
    results = armnn_py.load(built(MODELS["stacks"])).run({"x": x, "n": np.array(rounds)})
    assert_same(results.values(), [x, np.cos(x), np.empty((0, 3, 4), np.float32)])


def test_a_branch_that_does_not_suit_the_shapes_only_fails_if_it_is_taken():
    text = """g (float[N] x, bool wanted) => (float[2] y) { y = If(wanted) <
        then_branch = t () => (float[2] a) { a = Reshape(x, two) },
        else_branch = e () => (float[2] b) { total = ReduceSum(x) b = Expand(total, two) }> }"""
    model = armnn_py.load(model_of(text, two=np.int64([2])))
    assert model.run({"x": [1.0, 2, 3], "wanted": np.array(False)})["y"].tolist() == [6, 6]
    with pytest.raises(InputError, match="Reshape"):
        model.run({"x": [1.0, 2, 3], "wanted": YES})
    assert model.run({"x": [1.0, 2], "wanted": YES})["y"].tolist() == [1, 2]


def test_a_fault_in_a_round_names_its_layer():
    model = armnn_py.load(built(loop(GOES_ON + "[pick] row = Gather(x, i) p = Add(a, row) q = Neg(b)")))
    with pytest.raises(RunError, match="'pick': index 3 is out of range"):
        model.run({"x": noise(3, 4), "n": np.array(9)})


@pytest.mark.parametrize("stop", ["Ctrl-C", "cancel"])
def test_an_endless_loop_can_be_stopped(stop, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores Ctrl-C.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    model = armnn_py.load(built(MODELS["swapped"]))
    timer = threading.Timer(0.3, _thread.interrupt_main if stop == "Ctrl-C" else model.cancel)
    model.run({"x": noise(3, 4), "n": ONE})
    timer.start()
    with pytest.raises(KeyboardInterrupt if stop == "Ctrl-C" else RunError):
        model.run({"x": noise(3, 4), "n": np.array(2**62)})


def test_a_recording_loses_no_event_of_a_long_loop():
    model = armnn_py.load(built(loop(GOES_ON + "[sum] p = Add(a, x) q = Identity(b)")))
    with model.record() as events:
        model.run({"x": noise(3, 4), "n": np.array(100_000)})
    assert sum(event.name == "sum" for event in events if event.kind == "layer") == 100_000


def test_a_body_that_does_not_suit_the_shapes_is_an_error_that_names_the_latest_ones():
    text = """g (float[N] a, float[M] b, int64 n) => (float[?, ?] y) {
        y = Loop(n, "") <body = b (int64 i, bool going) => (bool more, float[?] s) {
            more = Identity(going) s = Add(a, b) }> }"""
    model = armnn_py.load(model_of(text))
    assert model.run({"a": noise(3), "b": noise(3), "n": np.int64(2)})["y"].shape == (2, 3)
    for left, right in [(3, 4), (5, 7)]:
        with pytest.raises(InputError, match=rf"float32\[{left}\], float32\[{right}\]"):
            model.run({"a": noise(left), "b": noise(right), "n": np.int64(2)})
