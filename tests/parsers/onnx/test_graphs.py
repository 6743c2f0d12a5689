"""Order, names, functions and refusals."""

import numpy as np
import pytest
from support.graphs import noise
from support.onnx_models import assert_like_onnxruntime, model_of, run

import armnn_py
from armnn_py.errors import GraphError, ParseError, UnsupportedError
from armnn_py.graph import OPERATORS, Operator
from armnn_py.graph.operator import first_shape

HEAD = "g (float[n] x) => (float[n] y)"
FUNCTION = '<domain: "local", opset_import: ["": 21, "local": 1]>'


def test_nodes_may_come_in_any_order():
    assert run(model_of(HEAD + "{ y = Neg(t)  t = Relu(x) }"), [-1, 2])[0].tolist() == [0, -2]


@pytest.mark.parametrize(
    ("nodes", "error", "message"),
    [
        ("y = Neg(t)  t = Relu(y)", GraphError, "cycle.*Neg_0"),
        ("y = Neg(t)", ParseError, "'t' is read, but nothing"),
        ("y = Neg(x)  y = Relu(x)", ParseError, "'y' is defined twice"),
        ("y = Gemm(x)", GraphError, "Gemm node 'Gemm_0' is malformed"),
        ("t, y = Relu(x)", GraphError, "no output 1"),
    ],
)
def test_a_graph_that_contradicts_itself_is_refused(nodes, error, message):
    with pytest.raises(error, match=message):
        armnn_py.parse(model_of(f"{HEAD} {{ {nodes} }}"))


def test_one_name_may_stand_for_different_sizes():
    model = model_of("g (float[n] a, float[n] b) => (float[n] y) { y = Concat<axis = 0>(a, b) }")
    assert run(model, {"a": [1], "b": [2, 3]})[0].tolist() == [1, 2, 3]


def test_every_blocker_is_reported_at_once_and_nothing_else():
    nodes = "a = local.Mystery(x)  b = GlobalAveragePool(a)  c = Relu<leak = 0.5>(b)  y = Riddle(c)"
    with pytest.raises(UnsupportedError, match=r"(?s)local\.Mystery.*'leak' is not implemented.*Riddle") as refusal:
        armnn_py.load(model_of(f"{HEAD} {{ {nodes} }}"))
    assert "GlobalAveragePool" not in str(refusal.value)


def test_a_third_party_can_define_an_operator_of_its_own_domain(monkeypatch):
    scale = Operator("local.Scale", first_shape, reference=lambda x, *, by: x * by)
    monkeypatch.setitem(OPERATORS, scale.name, scale)
    assert run(model_of(HEAD + "{ y = local.Scale<by = 3.0>(x) }"), [1, 2])[0].tolist() == [3, 6]


def test_functions_are_inlined_with_their_attributes_and_defaults():
    model = model_of(f"""
        {HEAD} {{ t = local.Twice<slope = 0.5>(x)  y = local.Leak(t) }}
        {FUNCTION} Leak <slope: float = 0.25> (x) => (y) {{ y = LeakyRelu<alpha: float = @slope>(x) }}
        {FUNCTION} Twice <slope> (x) => (y) {{
            t = local.Leak<slope: float = @slope>(x)  y = local.Leak<slope: float = @slope>(t)
        }}""")
    with armnn_py.load(model) as loaded:
        results = loaded.run([-16, 1], outputs=["t", "y"])
    assert (results["t"].tolist(), results["y"].tolist()) == ([-4, 1], [-1, 1])


def test_a_function_that_calls_itself_is_refused():
    with pytest.raises(ParseError, match="more than 48 deep"):
        armnn_py.parse(model_of(f"{HEAD} {{ y = local.F(x) }} {FUNCTION} F (x) => (y) {{ y = local.F(x) }}"))


def test_a_rank_that_depends_on_the_input_reaches_operators_that_need_it():
    model = model_of(
        """g (float[n] x, int64[r] shape) => (y) {
            t = Reshape(x, shape)  u = BatchNormalization(t, w, w, w, w)  y = GlobalAveragePool(u)
        }""",
        w=np.float32([1, 2]),
    )
    assert_like_onnxruntime(model, *[{"x": noise(24), "shape": shape} for shape in ([2, 2, 6], [1, 2, 3, 4])])
