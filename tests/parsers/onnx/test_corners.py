"""Attributes at their defaults, and arithmetic whose type or order decides the result."""

import numpy as np
import onnx
import pytest
from support.graphs import assert_same, noise
from support.onnx_models import assert_like_onnxruntime, node_model, run, standard_cases

import armnn_py


def test_writing_every_default_out_changes_no_layer():
    def layers(model):
        return [(layer.op, [str(x.info.dtype) for x in layer.outputs]) for layer in armnn_py.parse(model).layers]

    tried = set()
    for case in standard_cases():
        node = case.model.graph.node[0]
        if len(case.model.graph.node) > 1 or (node.op_type, *(given.name for given in node.attribute)) in tried:
            continue
        tried.add((node.op_type, *(given.name for given in node.attribute)))
        opset = next(entry.version for entry in case.model.opset_import if entry.domain == node.domain)
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        for name, declared in onnx.defs.get_schema(node.op_type, opset, node.domain).attributes.items():
            if declared.default_value.name and all(given.name != name for given in node.attribute):
                model.graph.node[0].attribute.append(declared.default_value)
        assert layers(model) == layers(case.model), case.name
    assert len(tried) > 300


def test_a_tools_private_attribute_is_ignored():
    assert_like_onnxruntime(*node_model("Relu", [noise(3)], **{"__origin": "layer 3"}))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int32, np.uint64, np.float16, np.float64])
@pytest.mark.parametrize(("bias", "lambd"), [(10.0, 20.0), (1.5, 2.5), (0.0, 300.0)])
def test_shrink_compares_and_adds_in_float(dtype, bias, lambd):
    x = np.arange(-120 if np.dtype(dtype).kind != "u" else 0, 120).astype(dtype)
    assert_like_onnxruntime(*node_model("Shrink", [x], bias=bias, lambd=lambd))


def test_integer_gemm_cuts_only_its_sum():
    a, c = np.int32([[1], [3]]), np.int32([1])
    assert_same(run(*node_model("Gemm", [a, np.int32([[1]]), c], alpha=0.5, beta=0.5)), [np.int32([[1], [2]])])


@pytest.mark.parametrize("constants", [(), (1,)], ids=str)
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [("ij,jk->ik", [(4, 1), (5, 3)]), ("ij,jk->ik", [(4, 5), (1, 3)]), ("bij,bij->b", [(2, 1, 3), (1, 4, 1)])],
)
def test_a_summed_axis_of_einsum_broadcasts(equation, shapes, constants):
    inputs = [noise(*shape) for shape in shapes]
    assert_same(
        run(*node_model("Einsum", inputs, constants=constants, equation=equation)), [np.einsum(equation, *inputs)]
    )


@pytest.mark.parametrize("condition", [[False, True, False, True, True], [[False, True]]], ids=["long", "matrix"])
def test_compress_flattens_its_condition_and_cuts_it_to_the_axis(condition):
    assert_like_onnxruntime(*node_model("Compress", [noise(3, 2), condition], axis=0))


def test_hardmax_of_nothing_is_nothing():
    assert_like_onnxruntime(*node_model("Hardmax", [noise(2, 0)]))


@pytest.mark.parametrize("pads", [[0, 0, 0, 0], [1, 0, 2, 1]])
@pytest.mark.parametrize(
    ("op", "more"), [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})]
)
def test_a_pool_may_be_far_larger_than_its_input_as_in_efficientnet(op, more, pads):
    spacing = {"kernel_shape": [1280, 1280], "strides": [1280, 1280], "pads": pads, "ceil_mode": 1}
    model, feeds = node_model(op, [noise(2, 5, 7, 7)], **spacing, **more)
    assert_like_onnxruntime(model, feeds, {"x0": noise(1, 5, 9, 4)})
