"""Constants, duplicates, no-ops, reshapes, slices and broadcasts."""

import numpy as np
from support.graphs import matrix, network_of, noise, op
from support.rewrites import operators, rewrites, rewritten

from armnn_py import Quantization, TensorInfo
from armnn_py.graph import constant
from armnn_py.ops.quantization import converted
from armnn_py.optimizer.passes import run_common_passes


def sizes(x, *picks):
    """A computed shape. A pick is an axis of `x`, or a list of fixed sizes."""
    parts = [pick if isinstance(pick, list) else op.Gather(op.Shape(x), [pick]) for pick in picks]
    return op.Concat(*parts, axis=0)


def minus_ones_kept(shape):
    return op.Where(op.Equal(shape, -1), 1, shape)


def cut(x, start, end, step=1):
    return op.Slice(x, starts=(start,), ends=(end,), axes=(1,), steps=(step,))


def flat_product(x, *shape):
    return op.Reshape(op.Reshape(x, shape=(-1, 6)) @ matrix(6, 4), shape=sizes(x, *shape))


@rewrites(
    {
        "constants fold": ("Add", lambda x: x + op.Sqrt(op.Abs(constant(noise(4)))), (4,)),
        "a fixed shape folds": ("Mul", lambda x: x * op.Cast(op.Shape(x), to=np.dtype("f4")), (3, 2)),
        "an open shape does not": ("Shape Cast Mul", lambda x: x * op.Cast(op.Shape(x), to=np.dtype("f4")), ("3", 2)),
        "duplicates merge": ("Add Mul", lambda x: (x + 2) * (x + 2), (4,)),
        "other constants do not": ("Add Add Mul", lambda x: (x + 2) * (x + 3), (4,)),
        "other attributes do not": ("Softmax Softmax Sub", lambda x: op.Softmax(x) - op.Softmax(x, axis=0), (3, 3)),
        "a size is read once": ("Shape Gather Add", lambda x: sizes(x, 0) + sizes(x @ matrix(6, 4), 0), ("2", 6)),
        "other sizes are not": ("Shape Shape Sub", lambda a, b: op.Shape(a) - op.Shape(b), ("2",), ("3",)),
        "no-ops go": ("Tanh", lambda x: op.Tanh(cut(op.Identity(x * 1 + 0), 0, 2**40)), (2, "3")),
        "empty pieces go": ("Neg", lambda x: -op.Concat(*op.Split.all(x, count=2, sizes=(3, 0)), axis=0), (3, 2)),
        "a size is not -1": ("Neg", lambda x: -op.Expand(x, shape=minus_ones_kept(sizes(x, 0, [-1]))), ("2", 3)),
        "nor is a size plus one": (
            "Shape Add Where Expand",
            lambda x: op.Expand(noise(1), shape=minus_ones_kept(op.Shape(x) + 1)),
            ("2",),
        ),
        "but arithmetic may be": (
            "Shape Sub Equal Where Expand",
            lambda x: op.Expand(x, shape=minus_ones_kept(op.Shape(x) - 3)),
            ("2",),
        ),
        "a shifting resize stays": (
            "Resize",
            lambda x: op.Resize(x, sizes=(4,), coordinates="tf_half_pixel_for_nn", rounding="round_prefer_ceil"),
            (4,),
        ),
        "a reversal is no no-op": ("Slice", lambda x: cut(x, -1, -9, -1), (2, 3)),
        "a 1 that adds an axis stays": ("Mul", lambda x: x * np.ones((1, 1), "f4"), (3,)),
        "0 - x stays": ("Sub", lambda x: 0 - x, (3,)),
        "padding that crops as much stays": ("Pad", lambda x: op.Pad(x, pads=(1, -1)), (3,)),
        "a computed shape becomes fixed": (
            "Reshape",
            lambda x: op.Reshape(x, shape=sizes(x, 0, 1, [2, 3])),
            ("2", "5", 6),
        ),
        "also for an empty batch": ("Reshape", lambda x: op.Reshape(x, shape=sizes(x, 0, [2], 1)), ("0", "5", 2)),
        "swapped open sizes stay computed": (
            "Shape Gather Gather Concat Reshape",
            lambda x: op.Reshape(x, shape=sizes(x, 1, 0)),
            ("2", "5"),
        ),
        "reshapes merge": ("Reshape", lambda x: op.Flatten(op.Unsqueeze(x, axes=(1,))), ("2", 3, 4)),
        "a flattened product is unflattened": ("MatMul", lambda x: flat_product(x, 0, 1, [4]), ("2", "3", 6)),
        "but not into other rows": ("Reshape MatMul Reshape", lambda x: flat_product(x, 1, 0, [4]), (2, 3, 6)),
        "a pick passes a split axis": (
            "Gather Reshape",
            lambda x: op.Gather(op.Reshape(x, shape=(0, 4, 2)), [1], axis=2),
            ("3", 8),
        ),
        "but not a joined one": ("Reshape Gather", lambda x: op.Gather(op.Reshape(x, shape=(-1,)), [5, 1]), (3, 8)),
        "slices that tile become a split": ("Split", lambda x: (cut(x, 4, 99), cut(x, 0, 4)), ("2", 7)),
        "slices that overlap do not": ("Slice Slice", lambda x: (cut(x, 3, 99), cut(x, 0, 4)), (2, 7)),
        "a needless expand goes": ("Add", lambda x: x + op.Exp(op.Expand(noise(1), shape=op.Shape(x))), ("2", 3)),
        "a needed one stays": ("Expand Add", lambda a, b: a + op.Expand(b, shape=(2, 3)), (3,), (1,)),
        "a bias passes a reshape": (
            "MatMul Tanh Reshape",
            lambda x: op.Tanh(op.Reshape(x @ matrix(6, 4), shape=(2, 3, 4)) + noise(4)),
            (6, 6),
        ),
        "but not one that changes the rows": (
            "MatMul Reshape Add",
            lambda x: op.Reshape(x @ matrix(6, 4), shape=(4, 6)) + noise(6),
            (6, 6),
        ),
    }
)
def test_only_needless_layers_go(remaining, build, inputs):
    assert operators(rewritten(build, inputs)) == remaining


def test_transposed_weights_stay_a_view():
    weights = noise(40, 30)
    (layer,) = rewritten(lambda x: x @ op.Transpose(weights), [(2, 30)]).layers
    assert np.shares_memory(layer.input(1).value, weights)


def test_folding_keeps_quantisation():
    scales = Quantization((0.5,), (3,))
    network = network_of(lambda: op.Transpose(constant(np.ones((9, 8), np.int8), quantization=scales)))
    assert run_common_passes(network).outputs["y0"].info.quantization == scales


def test_random_layers_are_neither_folded_nor_merged():
    network = network_of(lambda: op.Sub(*[op.RandomNormal(shape=(3,), dtype=np.dtype("f4")) for _ in range(2)]))
    assert operators(run_common_passes(network)) == "RandomNormal RandomNormal Sub"


def test_a_layer_that_would_fail_is_left_for_the_run():
    assert operators(run_common_passes(network_of(lambda: constant([1]) / constant([0])))) == "Div"


def test_conversions_to_different_types_with_the_same_scale_are_not_duplicates():
    stored = [TensorInfo(None, dtype, Quantization((0.5,), (0,))) for dtype in (np.int8, np.uint8)]
    assert operators(rewritten(lambda x: [converted(x, info) for info in stored], [(9,)])) == "Quantize Quantize"
