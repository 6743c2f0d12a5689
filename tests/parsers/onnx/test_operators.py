"""What the standard's cases leave out: open sizes, old opsets and rare attributes. ONNX Runtime is the judge."""

import numpy as np
import pytest
from support.graphs import noise
from support.onnx_models import assert_like_onnxruntime, node_model, run

from armnn_py import parse
from armnn_py.errors import ArmnnError

PICTURE = noise(2, 4, 6, 8)
CASES = []


def case(op, *inputs, **options):
    CASES.append(pytest.param(op, inputs, options, id=f"{op}-{len(CASES)}"))


case("Softmax", PICTURE, opset=11, axis=2)
case("Hardmax", PICTURE, opset=11)
case("Clip", PICTURE, opset=7, min=-0.5)
case("Pad", PICTURE, opset=7, pads=[0, 0, 1, 2, 0, 0, 3, 0], value=1.5)
case("Slice", PICTURE, opset=9, starts=[1], ends=[-1], axes=[3])
case("Split", PICTURE, opset=11, outputs=2, split=[1, 3], axis=1)
case("TopK", PICTURE, opset=9, outputs=2, k=3)
case("Upsample", PICTURE, opset=7, scales=[1.0, 1.0, 2.0, 1.5], mode="linear")
case("Resize", PICTURE, np.float32([1, 1, 2, 2.5]), opset=10)
for known in ([], [1]):
    case("Resize", PICTURE, np.float32([1, 1, 0.6, 1.7]), opset=10, constants=known)
case("BatchNormalization", PICTURE, *[abs(noise(4, 6, 8, seed=s)) for s in range(4)], opset=7, spatial=0)
case("GroupNormalization", PICTURE, noise(4), noise(4, seed=1), num_groups=2, constants=[1, 2])
case("InstanceNormalization", PICTURE, noise(4), noise(4, seed=1))
case("LRN", PICTURE, size=3, alpha=0.5)
case("AveragePool", PICTURE, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1, count_include_pad=1)
case("AveragePool", PICTURE, kernel_shape=[2, 2], strides=[2, 2], dilations=[2, 2], ceil_mode=1, count_include_pad=1)
case("MaxPool", PICTURE, outputs=2, kernel_shape=[2, 3], pads=[1, 1, 0, 1], storage_order=1)
case("LpPool", PICTURE, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1, p=3)
case("ConvTranspose", PICTURE, noise(4, 3, 2, 3), noise(6), group=2, strides=[2, 1], constants=[1, 2])
case("MaxRoiPool", PICTURE, np.float32([[1, 1, 0, 12, 9], [0, 2, 3, 5, 5]]), pooled_shape=[2, 3], spatial_scale=0.5)
case("RoiAlign", PICTURE, np.float32([[-3, 1, 6, 9], [2, 3, 5, 5]]), [1, 0], output_height=2, output_width=3)
for mode in ("nearest", "linear", "cubic"):
    for padding in ("zeros", "border", "reflection"):
        for corners in (0, 1):
            case("GridSample", PICTURE, noise(2, 3, 5, 2), mode=mode, padding_mode=padding, align_corners=corners)
case("DepthToSpace", PICTURE, blocksize=2, mode="CRD")
case("SpaceToDepth", PICTURE, blocksize=2)
case("GatherND", PICTURE, [[[1, -1]], [[3, 0]]], batch_dims=1, constants=[1])
case("GatherND", PICTURE, [[1, -1], [0, 2]])
case("GatherElements", noise(3, 4), [[2, -1], [0, 0]], axis=1)
case("Tile", noise(2, 3), [2, 0])
case("Compress", PICTURE, [True, False, True], axis=-1)
case("EyeLike", noise(3, 4), k=-1)
case("Range", 10, -3, -4)
case("ReduceLogSumExp", PICTURE * 100, [1, -1], keepdims=0)
case("STFT", noise(2, 40, 1), 5, noise(16), tolerance=1e-4)
case("STFT", noise(2, 40), 5, noise(16), tolerance=1e-4)
case("Cast", np.array(["1e3", "-INF", "0.5"], object), to=1)
case("Cast", np.int64([2**60 + 1, -4]), to=8)
for equation, *shapes in [
    ("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    ("...ij,jk", (2, 3, 4), (4, 5)),
    ("...a,...a->...", (2, 1, 4), (1, 3, 4)),
    ("ab,bc,cd->da", (2, 3), (3, 4), (4, 5)),
    ("iij,k->jki", (3, 3, 2), (4,)),
    ("ij,ij->", (2, 3), (2, 3)),
]:
    case("Einsum", *[noise(*shape, seed=index) for index, shape in enumerate(shapes)], equation=equation)
case("Attention", noise(2, 5, 8), noise(2, 5, 4), noise(2, 5, 6), opset=23, q_num_heads=4, kv_num_heads=2, is_causal=1)


@pytest.mark.parametrize(("op", "inputs", "options"), CASES)
def test_a_node_with_open_sizes_matches_onnxruntime(op, inputs, options):
    options = dict(options)
    tolerance = options.pop("tolerance", 2e-5)
    assert_like_onnxruntime(*node_model(op, inputs, **options), tolerance=tolerance)


def test_attention_with_fixed_heads_is_one_layer():
    model, feeds = node_model("Attention", [noise(2, 3, 5, 4, seed=s) for s in range(3)], opset=23, is_causal=1)
    for entry in model.graph.input:
        entry.type.tensor_type.shape.dim[1].dim_value, entry.type.tensor_type.shape.dim[3].dim_value = 3, 4
    assert_like_onnxruntime(model, feeds)
    assert "Attention" in [layer.op for layer in parse(model).layers]


def test_random_layers_follow_their_distributions_and_differ_between_runs():
    zeros = np.zeros(20_000, np.float32)
    normal = node_model("RandomNormalLike", [zeros], mean=3.0, scale=2.0)
    first, second = run(*normal)[0], run(*normal)[0]
    assert (first.mean(), first.std()) == pytest.approx((3, 2), abs=0.15)
    assert (first != second).any()
    assert run(*node_model("Bernoulli", [zeros + 0.2]))[0].mean() == pytest.approx(0.2, abs=0.03)
    (drawn,) = run(*node_model("Multinomial", [np.log(np.float32([[1, 3, 6]]))], sample_size=20_000))
    assert np.bincount(drawn[0]) / 20_000 == pytest.approx([0.1, 0.3, 0.6], abs=0.03)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("Mod", [[1, 2], [1, 0]]),
        ("GatherElements", [noise(3), [3]]),
        ("ScatterND", [noise(3), [[-4]], noise(1)]),
        ("TopK", [noise(3), [4]]),
        ("Range", [0, 5, 0]),
        ("Trilu", [noise(3)]),
        ("MelWeightMatrix", [8, -16, 8192, 0.0, 4096.0]),
    ],
)
def test_values_out_of_range_are_errors_that_name_the_layer(op, inputs):
    with pytest.raises(ArmnnError, match=f"{op}_0"):
        run(*node_model(op, inputs, outputs=1 + (op == "TopK")))
