"""If, Loop, Scan, sequences, and shapes that depend on data."""

import numpy as np
import pytest
from support.graphs import noise
from support.onnx_models import assert_like_onnxruntime, model_of, run

import armnn_py
from armnn_py.errors import ArmnnError, RunError

BRANCHES = """y = If(c) <
    then_branch = t () => (float[?] a) { a = Gather(x, i) }, else_branch = e () => (float[?] b) { b = Neg(x) }
>"""


def test_only_the_taken_branch_runs():
    model = model_of(f"g (bool c, float[n] x, int64[1] i) => (float[?] y) {{ {BRANCHES} }}")
    assert run(model, {"c": True, "x": [1, 2], "i": [1]})[0].tolist() == [2]
    assert run(model, {"c": False, "x": [1, 2], "i": [9]})[0].tolist() == [-1, -2]
    with pytest.raises(RunError, match="index 9"):
        run(model, {"c": True, "x": [1, 2], "i": [9]})


def test_a_branch_that_does_not_fit_the_shapes_only_fails_if_it_is_taken():
    text = """g (bool c, float[3] x) => (float[?] y) { y = If(c) <
        then_branch = t () => (float[?] a) { a = Add(x, pair) }, else_branch = e () => (float[?] b) { b = Neg(x) }
    >}"""
    model = model_of(text, pair=noise(2))
    assert run(model, {"c": False, "x": [1, 2, 3]})[0].tolist() == [-1, -2, -3]
    with pytest.raises(ArmnnError, match="do not broadcast"):
        run(model, {"c": True, "x": [1, 2, 3]})


def test_branches_share_weights_with_the_graph_outside():
    text = """g (bool c, float[n, 40] x) => (float[n, 40] y) { h = MatMul(x, w)  y = If(c) <
        then_branch = t () => (float[?, 40] a) { a = MatMul(h, w) },
        else_branch = e () => (float[?, 40] b) { r = Relu(w)  b = Gemm<transB = 1>(h, r) }
    >}"""
    assert_like_onnxruntime(model_of(text, w=noise(40, 40) / 6), *[{"c": c, "x": noise(2, 40)} for c in (True, False)])


def test_a_condition_that_follows_from_shapes_leaves_no_if():
    text = f"g (float[2] x, int64[1] i) => (float[?] y) {{ n = Shape(x)  c = Equal(n, two)  {BRANCHES} }}"
    layers = assert_like_onnxruntime(model_of(text, two=[2]), {"x": noise(2), "i": [1]})
    assert [layer.op for layer in layers] == ["Gather"]


def test_a_carried_value_may_grow_and_its_shape_is_read_afresh():
    model = model_of("""g (int64 m, bool c, float[1, 2] x) => (float[?, 2] y, int64[?, 2] sizes) {
        y, sizes = Loop(m, c, x) <body = b (int64 i, bool go, float[?, 2] v) => (bool on, float[?, 2] w, int64[2] s) {
            on = Identity(go)  w = Concat<axis = 0>(v, x)  s = Shape(v)
        }>
    }""")
    feeds = [{"m": m, "c": c, "x": noise(1, 2)} for m, c in ((3, True), (0, True), (5, False))]
    assert_like_onnxruntime(model, *feeds)


def test_carried_values_that_swap_do_not_share_a_size():
    model = model_of("""g (int64 m, float[n] x, float[k] z) => (float[?] p, float[?] q, int64[?, 1] sizes) {
        p, q, sizes = Loop(m, "", x, x) <body = b (int64 i, bool go, float[?] u, float[?] v)
            => (bool on, float[?] a, float[?] b, int64[1] s) {
            on = Identity(go)  a = Identity(v)  b = Identity(z)  su = Shape(u)  sv = Shape(v)  s = Sub(su, sv)
        }>
    }""")
    assert_like_onnxruntime(model, {"m": 4, "x": noise(2), "z": noise(5)})


def test_nested_graphs_read_from_every_level_outside():
    model = model_of(
        """g (float x, float limit) => (float y) {
        y = Loop("", yes, x) <body = b (int64 i, bool go, float v) => (bool on, float w) {
            small = Less(v, ten)
            w = If(small) <
                then_branch = t () => (float a) { a = Add(v, x) }, else_branch = e () => (float d) { d = Mul(v, ten) }
            >
            on = Less(w, limit)
        }>
    }""",
        yes=True,
        ten=np.float32(10),
    )
    assert run(model, {"x": 3, "limit": 500})[0] == 1200


def test_scan_follows_its_axes_and_directions():
    model = model_of("""g (float[2] s, float[2, n] x) => (float[2] last, float[2, n] y) {
        last, y = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [1], scan_output_directions = [1],
            body = b (float[2] total, float[2] item) => (float[2] next, float[2] shown) {
                next = Add(total, item)  shown = Tanh(next)
        }>
    }""")
    assert_like_onnxruntime(model, *[{"s": noise(2), "x": noise(2, n)} for n in (4, 1)])


@pytest.mark.parametrize("rows", ["3", "n"])
def test_a_sequence_is_split_changed_and_joined(rows):
    text = f"""g (float[{rows}, 2] x) => (float[?, ?] y) {{
        s = SplitToSequence<keepdims = 0>(x)  item = SequenceAt(s, second)  longer = SequenceInsert(s, item)
        y = ConcatFromSequence<axis = 1, new_axis = 1>(longer)
    }}"""
    layers = assert_like_onnxruntime(model_of(text, second=1), {"x": noise(3, 2)})
    assert any("Sequence" in layer.op for layer in layers) == (rows == "n")


def test_layers_follow_a_count_that_depends_on_the_data():
    model = model_of("""g (float[a, b] x) => (float[?] y) {
        r = Relu(x)  found = NonZero(r)  places = Transpose(found)  picked = GatherND(x, places)  y = Sqrt(picked)
    }""")
    assert_like_onnxruntime(model, *[{"x": x} for x in (noise(3, 4), -abs(noise(3, 4)), abs(noise(3, 4)))])


def test_a_loop_that_slices_at_its_counter_plans_nothing_in_its_second_run():
    model = model_of(
        """g (int64 m, float[n] x) => (float[?, 1] y) {
        y = Loop(m, "") <body = b (int64 i, bool go) => (bool on, float[1] s) {
            on = Identity(go)  at = Unsqueeze(i, axes)  rest = Slice(x, at, end)  s = ReduceSum(rest)
        }>
    }""",
        axes=np.array([0]),
        end=np.array([999]),
    )
    feeds = {"m": 100, "x": noise(100)}
    with armnn_py.load(model) as loaded:
        loaded.run(feeds)
        with loaded.record() as events:
            sums = loaded.run(feeds)["y"]
    np.testing.assert_allclose(sums[::-1, 0], feeds["x"][::-1].cumsum(), atol=1e-4)
    assert "plan" not in {event.kind for event in events}
