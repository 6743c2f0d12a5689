import numpy as np
import pytest
from support.graphs import filters, matrix, network_of, noise, op
from support.rewrites import channels_first, operators, rewrites, rewritten

from armnn_py import Quantization, TensorInfo
from armnn_py.graph import constant
from armnn_py.ops.quantization import converted, dequantized, quantized
from armnn_py.optimizer.passes import run_common_passes

CUBE = ("2", 6, 6, 6)


def conv(x, outputs=6):
    return channels_first(op.Conv, x, filters(outputs, 1, 1, x.shape[1]))


def halves(x):
    """ShuffleNet's even and odd channels, as one exporter spells them."""
    pairs = op.Reshape(op.Transpose(op.Reshape(x, shape=(3, 2, 36)), perm=(1, 0, 2)), shape=(2, -1, 3, 6, 6))
    return op.Concat(op.Gather(pairs, np.array(0)), conv(op.Gather(pairs, np.array(1)), 3), axis=1)


def shuffled(x):
    return op.Reshape(op.Transpose(op.Reshape(x, shape=(0, 2, 3, 6, 6)), perm=(0, 2, 1, 3, 4)), shape=(0, 6, 6, 6))


def pixel_shuffled(x):
    return op.Reshape(
        op.Transpose(op.Reshape(x, shape=(0, 2, 3, 1, 6, 6)), perm=(0, 1, 4, 2, 5, 3)), shape=(0, 2, 18, 6)
    )


def channel_norm(x):
    deviation = x - op.ReduceMean(x, axes=(1,))
    return deviation / op.Sqrt(op.ReduceMean(deviation**2, axes=(1,)) + 1e-3)


BETWEEN = {
    "Tanh": op.Tanh,
    "Relu Add": lambda x: op.Relu(x) + x,
    "PRelu": lambda x: op.PRelu(x, noise(6, 1, 1)),
    "Max": lambda x: op.Max(x, noise(6)),
    "Neg Concat": lambda x: op.Concat(x, -x, axis=1),
    "Split Mul": lambda x: op.Mul(*op.Split.all(x, axis=1, count=2)),
    "Slice": lambda x: op.Slice(x, starts=(0, 1, 2), ends=(9, 5, 6)),
    "Pad": lambda x: op.Pad(x, pads=(0, 1, 2, 0, 0, 0, 1, 3), mode="edge"),
    "Resize": lambda x: op.Resize(x, scales=(1, 1, 2, 1.5), mode="linear"),
    "ReduceMean Sigmoid Mul": lambda x: x * op.Sigmoid(op.ReduceMean(x, axes=(2, 3))),
    "Softmax": lambda x: op.Softmax(x, axis=1),
    "Gather": shuffled,
    "LayerNorm": channel_norm,
    "Reshape Transpose Reshape": pixel_shuffled,
}


@pytest.mark.parametrize("remaining", BETWEEN)
def test_transposes_cancel_between_two_convolutions(remaining):
    network = rewritten(lambda x: conv(BETWEEN[remaining](conv(x))), [CUBE])
    assert operators(network) == f"Transpose Conv {remaining} Conv Transpose"


def as_pytorch_exports_group_norm(x):
    normal = op.InstanceNormalization(op.Reshape(x, shape=(0, 4, -1)), np.ones(4, np.float32), np.zeros(4, np.float32))
    return op.Reshape(normal, shape=op.Shape(x)) * noise(12, 1, 1) + noise(12, 1, 1, seed=1)


NORMALISATIONS = {
    "instance": lambda x: op.InstanceNormalization(x, noise(12), noise(12, seed=1)),
    "groups": lambda x: op.GroupNormalization(x, noise(12), noise(12, seed=1), groups=3),
    "exported": as_pytorch_exports_group_norm,
}


@pytest.mark.parametrize("shape", [CUBE, ("2", 6, "5", "7")])
@pytest.mark.parametrize("name", NORMALISATIONS)
def test_groups_are_normalised_with_their_channels_last(name, shape):
    network = rewritten(lambda x: conv(op.Tanh(NORMALISATIONS[name](conv(x, 12)))), [shape])
    assert operators(network) == "Transpose Conv GroupNorm Mul Add Tanh Conv Transpose"


@pytest.mark.parametrize(("channels", "rows"), [(6, (0, 6, -1)), (12, (0, 8, -1)), (12, (1, 4, -1))])
def test_few_channels_and_rows_that_are_not_groups_stay_a_layer_norm(channels, rows):
    def build(x):
        y = conv(x, channels)
        return conv(op.Reshape(op.LayerNorm(op.Reshape(y, shape=rows)), shape=(2, channels, 6, 6)))

    assert "GroupNorm" not in operators(rewritten(build, [(2, 6, 6, 6)]))


@rewrites(
    {
        "even and odd channels": (
            "Transpose Conv Gather Gather Conv Concat Conv Transpose",
            lambda x: conv(halves(conv(x))),
            (1, 6, 6, 6),
        ),
        "a reduction that drops axes": (
            "Transpose Conv ReduceMax",
            lambda x: op.ReduceMax(conv(x), axes=(2, 3), keepdims=False),
            CUBE,
        ),
        "one that drops too few": (
            "Transpose Conv ArgMax Transpose",
            lambda x: op.ArgMax(conv(x), axis=2, keepdims=False),
            CUBE,
        ),
        "a gather": ("Transpose Conv Gather Transpose", lambda x: op.Gather(conv(x), [[1, 0], [2, 2]], axis=2), CUBE),
        "tokens": (
            "Transpose Conv Reshape",
            lambda x: op.Transpose(op.Reshape(conv(x), shape=(0, 6, -1)), perm=(0, 2, 1)),
            CUBE,
        ),
        "flattening into weights": (
            "Transpose Conv Flatten MatMul",
            lambda x: op.Flatten(conv(x)) @ matrix(216, 3),
            CUBE,
        ),
        "flattening into an output": ("Transpose Conv Transpose Flatten", lambda x: op.Flatten(conv(x)), CUBE),
        "only ones move": ("Reshape", lambda x: op.Transpose(x, perm=(1, 0, 2)), (1, "3", 4)),
        "an open size may be more than one": ("Transpose", lambda x: op.Transpose(x, perm=(1, 0, 2)), ("2", 3, 4)),
        "a softmax stays on the last axis": ("Transpose Softmax", lambda x: op.Softmax(op.Transpose(x)), (3, 4)),
        "a cache is not transposed": (
            "Transpose Concat",
            lambda a, b: op.Concat(a, op.Transpose(b, perm=(0, 2, 1, 3)), axis=2),
            CUBE,
            CUBE,
        ),
        "an even trade is made once for images": (
            "Conv Transpose Mul Transpose",
            lambda a, b: op.Transpose(op.Conv(a, filters(4, 1, 4)), perm=(0, 2, 1)) * b,
            (2, 3, 4),
            (2, 4, 3),
        ),
        "and never for others": (
            "Transpose Mul",
            lambda a, b: op.Transpose(a, perm=(0, 2, 1)) * b,
            (2, 3, 4),
            (2, 4, 3),
        ),
    }
)
def test_a_transpose_goes_or_stays(remaining, build, inputs):
    assert operators(rewritten(build, inputs)) == remaining


def test_a_sunk_tensor_records_its_permutation():
    def build(x):
        y = op.Relu(conv(x))
        y.name = "relu"
        return conv(y)

    relu = rewritten(build, [CUBE]).layers[2]
    assert (relu.output.name, relu.output.permutation) == ("relu", (0, 2, 3, 1))


def test_transposes_sink_through_quantised_layers_and_scales_follow_their_axis():
    stored = TensorInfo(None, np.int8, Quantization((0.05,), (3,)))
    per_channel = Quantization((0.01, 0.02, 0.03), (0, 0, 0), 1)

    def build(x):
        shift = constant(np.arange(12, dtype=np.int8).reshape(1, 3, 4, 1), quantization=per_channel)
        y = quantized("Add", [converted(op.Transpose(x, perm=(0, 3, 1, 2)), stored), shift], {}, stored)
        return op.Transpose(dequantized(y), perm=(0, 2, 3, 1))

    network = rewritten(build, [(2, 4, 5, 3)])
    assert operators(network) == "Quantize Add Dequantize"
    assert network.layers[1].input(1).info.quantization.axis == 3


def test_an_unknown_rank_is_left_alone():
    network = network_of(lambda x: op.Relu(op.Transpose(x)) * 1, TensorInfo(None))
    assert operators(run_common_passes(network)) == "Transpose Relu Mul"
