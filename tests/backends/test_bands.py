"""Chains of convolutions give the separate layers' bits, however they are cut into bands."""

import numpy as np
import pytest
from support.kernels import noise

import armnn_py
from armnn_py.backends.cpu_acc import bands
from armnn_py.inspection import placement

SHAPES = [(5, 37, 11), (1, 5, 7), (1, 90, 31), (2, 64, 9), (0, 8, 8)]


def block(wide=20, residual=False, expose=False, first=1, image=("height", "width"), **depthwise):
    network, side = armnn_py.Network(), depthwise.pop("side", 3)
    x = network.add_input("x", armnn_py.TensorInfo(["batch", *image, 5]))
    spacing = {"strides": (2, 2), "pads": (1, 1, 1, 1)} if first > 1 else {}
    y = network.add("Conv", x, noise(wide, first, first, 5), noise(wide), name="expand", **spacing)
    if expose:
        network.add_output("expanded", y)
    y = network.add("HardSwish", network.add("Conv", y, noise(wide, side, side, 1), groups=wide, **depthwise))
    y = network.add("Conv", y, noise(5, 1, 1, wide), noise(5))
    network.add_output("y", network.add("Add", y, x) if residual else y)
    return network


def stack(*stages, image=("height", "width")):
    """Each stage is (channels, side, groups, stride). The input has 6 channels."""
    network, channels = armnn_py.Network(), 6
    y = network.add_input("x", armnn_py.TensorInfo(["batch", *image, channels]))
    for index, (outputs, side, groups, stride) in enumerate(stages):
        weights = noise(outputs, side, side, channels // groups) / side
        spacing = {"strides": (stride, stride), "auto_pad": "same_upper", "groups": groups}
        y, channels = network.add("Conv", y, weights, noise(outputs), name=f"stage{index}", **spacing), outputs
        y = network.add("Tanh" if index % 2 else "Relu", y)
    network.add_output("y", y)
    return network


BLOCKS = {
    "residual": block(residual=True, pads=(1, 1, 1, 1)),
    "strided": block(strides=(2, 2), auto_pad="same_upper"),
    "stride-beyond-the-kernel": block(strides=(4, 1)),
    "dilated": block(dilations=(2, 1), pads=(2, 1, 2, 1)),
    "stem": block(first=3, pads=(1, 1, 1, 1)),
    "two stages": stack((6, 3, 6, 1), (9, 1, 1, 1)),
    "separable": stack((8, 3, 1, 2), (8, 3, 8, 1), (12, 1, 1, 1), (12, 3, 12, 2), (7, 1, 1, 1), (7, 3, 7, 1)),
    "grouped": stack((12, 1, 1, 1), (12, 3, 3, 1), (70, 3, 2, 2), (4, 1, 1, 3)),
}


def ops_of(model):
    return [layer.op for layer in model.layers]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", BLOCKS)
def test_bands_give_the_bits_of_the_separate_layers(monkeypatch, name, threads):
    network, inputs = BLOCKS[name], [noise(*shape, BLOCKS[name].inputs["x"].shape[-1]) for shape in SHAPES]
    with monkeypatch.context() as patch:
        patch.setattr(bands, "fuse_convolutions", lambda network: network)
        separate = armnn_py.load(network, ["CpuAcc"])
    wanted = [separate.run(x)["y"] for x in inputs]
    np.testing.assert_allclose(wanted[0], network(inputs[0])[0], rtol=1e-4, atol=1e-3)
    monkeypatch.setattr(bands, "LARGE_MAP_BYTES", 12_000)
    for band_bytes, fewest_lines in [(1, 1), (1, 2), (9_000, 1), (40_000, 1), (250_000, 1)]:
        monkeypatch.setattr(bands, "BAND_BYTES", band_bytes)
        monkeypatch.setattr(bands, "FEWEST_BAND_LINES", fewest_lines)
        banded = armnn_py.load(network, ["CpuAcc"], threads=threads)
        assert (ops_of(banded), "ConvChain" in ops_of(separate)) == (["ConvChain"], False)
        for x, y in zip(inputs, wanted, strict=True):
            np.testing.assert_array_equal(banded.run(x)["y"], y)


def test_one_plan_serves_sizes_that_are_banded_and_sizes_that_are_not():
    model = armnn_py.load(BLOCKS["residual"], ["CpuAcc"], threads=2)
    for side in (20, 300, 7, 150):
        model.run(noise(2, side, side + 1, 5))
    report = placement(model.loaded)
    assert len(report.ranges) == 1 and not report.layers[0].rebound


@pytest.mark.parametrize(
    ("network", "ops"),
    [
        (block(expose=True), ["Conv", "ConvChain"]),
        (block(pads=(3, 3, 3, 3)), ["Conv"] * 3),
        (block(image=(50, 50)), ["Conv"] * 3),
        (block(image=(200, 200), strides=(4, 4)), ["ConvChain", "Conv"]),
        (stack((200, 1, 1, 1), (200, 1, 1, 1), (4, 1, 1, 1)), ["Conv"] * 3),
        (stack((64, 1, 1, 1), (64, 1, 1, 1), (64, 3, 64, 1)), ["Conv"] * 3),
        (stack((64, 1, 1, 1), (64, 1, 1, 1), (64, 3, 64, 1), image=(300, 300)), ["ConvChain"]),
        (stack(*[(6, 5, 6, 1)] * 4), ["ConvChain"] * 2),
        (stack(*[(6, 1, 1, 1)] * 9), ["ConvChain", "Conv"]),
    ],
    ids=["read twice", "padding", "small", "one large", "weights", "intense", "uncached", "overlap", "too long"],
)
def test_where_a_chain_ends(network, ops):
    assert ops_of(armnn_py.optimize(network, ["CpuAcc"])) == ops


def test_the_arena_holds_a_band_and_not_the_wide_maps():
    model = armnn_py.load(block(wide=96), ["CpuAcc"], threads=1)
    model.run(noise(4, 112, 112, 5))
    assert model.loaded.working_bytes < 2 * bands.BAND_BYTES < 112 * 112 * 96 * 4
