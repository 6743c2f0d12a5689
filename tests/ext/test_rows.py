"""Softmax, normalisation, reductions and movers, at lengths around the vector width."""

import numpy as np
import pytest
from support.kernels import Fenced, handle, noise, workspace

from armnn_py.backends.cpu_acc.handles import view_of

LENGTHS = [1, 3, 4, 9, 16, 31, 65, 600]


@pytest.mark.parametrize("inner", [1, 2, 70])
def test_softmax_and_reductions_along_a_middle_axis(kernels, inner):
    for length in LENGTHS:
        x = noise(3, length, inner) * 20
        wide, out = np.float64(x), Fenced(3, length, inner, gap=0)
        kernels.normalization.Softmax(
            x=handle(x), out=out.handle, outer=3, length=length, inner=inner, logarithm=False
        )()
        np.testing.assert_allclose(out.result(), np.exp(wide) / np.exp(wide).sum(1, keepdims=True), 1e-5, 1e-30)
        for kind, exact in (("sum", np.sum), ("max", np.max), ("min", np.min)):
            out = Fenced(3, inner, gap=0)
            kernels.reduction.Reduce(
                x=handle(x), out=out.handle, kind=kind, outer=3, length=length, inner=inner, divisor=2
            )()
            np.testing.assert_allclose(out.result(), exact(wide, 1) / 2, rtol=1e-6, atol=1e-6 * length)


@pytest.mark.parametrize("length", LENGTHS)
def test_layer_norm_is_not_upset_by_a_large_mean(kernels, length):
    x, scale, bias, out = noise(5, length) + 100, noise(length), noise(length, seed=1), Fenced(5, length, gap=0)
    kernels.normalization.LayerNorm(
        x=handle(x),
        scale=handle(scale),
        bias=handle(bias),
        out=out.handle,
        rows=5,
        length=length,
        epsilon=1e-3,
        centered=True,
    )()
    centered = x - np.float64(x).mean(1, keepdims=True)
    np.testing.assert_allclose(
        out.result(), centered / np.sqrt(centered.var(1, keepdims=True) + 1e-3) * scale + bias, 0, 3e-4
    )


@pytest.mark.parametrize("length", [*LENGTHS, 4097, 1 << 20])
def test_layer_norm_of_rows_that_are_flat_or_nearly_so(kernels, length):
    x, out = np.float32([[0.7], [3.3], [200.3], [3e38], [200.3], [200.3]]).repeat(length, 1), Fenced(6, length, gap=0)
    x[4, ::3] = np.nextafter(x[4, 0], np.float32(0))
    x[5, 0] = -1e4
    kernels.normalization.LayerNorm(
        x=handle(x), scale=None, bias=None, out=out.handle, rows=6, length=length, epsilon=1e-12, centered=True
    )()
    centered = x - np.float64(x).mean(1, keepdims=True)
    np.testing.assert_allclose(out.result(), centered / np.sqrt(centered.var(1, keepdims=True) + 1e-12), 1e-5, 1e-6)


@pytest.mark.parametrize("pixels", [1, 63, 65, 5000])
def test_group_norm_keeps_its_digits_on_flat_images_and_beside_outliers(kernels, pixels):
    x = np.empty((5, pixels, 70), np.float32)
    x[0], x[1], x[2], x[3], x[4] = 0.1, -3e7, 1234.567, noise(pixels, 70), noise(pixels, 70) + 1e4
    x[2, ::3] = np.nextafter(x[2, 0, 0], np.float32(0))
    x[3, 0] = -1e4
    out = Fenced(*x.shape)
    norm = kernels.group_norm.GroupNorm(
        x=handle(x), out=out.handle, pixels=pixels, groups=14, epsilon=1e-12, workspace=workspace(1)
    )
    for step in norm.steps():
        step()
    groups = np.float64(x).reshape(5, pixels, 14, 5)
    centered = groups - groups.mean((1, 3), keepdims=True)
    wanted = centered / np.sqrt(centered.var((1, 3), keepdims=True) + 1e-12)
    np.testing.assert_allclose(out.result(), wanted.reshape(x.shape), 1e-5, 1e-6)


@pytest.mark.parametrize("inner", [1, 3])
def test_softmax_keeps_its_digits_on_a_line_of_millions(kernels, inner):
    x, out = noise(1, 3_000_001, inner) / 100, Fenced(1, 3_000_001, inner, gap=0)
    kernels.normalization.Softmax(
        x=handle(x), out=out.handle, outer=1, length=x.shape[1], inner=inner, logarithm=False
    )()
    powers = np.exp(np.float64(x))
    np.testing.assert_allclose(out.result(), powers / powers.sum(1, keepdims=True), 1e-5)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 2, 0), (2, 1, 0)])
@pytest.mark.parametrize("shape", [(3, 17, 35), (130, 2, 129), (1, 1, 9)])
def test_a_strided_copy_transposes(kernels, shape, order):
    x = noise(*shape)
    source, out = handle(x), Fenced(*x.transpose(order).shape)
    kernels.movement.Copy(source=view_of(source, source.strided.transposed(*order)), target=out.handle)()
    np.testing.assert_array_equal(out.result(), x.transpose(order))


@pytest.mark.parametrize("index", [5, -6, 2**40])
def test_gather_stops_at_an_index_out_of_range(kernels, index):
    step = kernels.movement.Gather(
        x=handle(noise(5, 3)),
        indices=handle(np.int64([0, index])),
        out=Fenced(2, 3).handle,
        outer=1,
        length=5,
        width=12,
    )
    with pytest.raises(ValueError, match=f"index {index} is out of range for an axis of 5"):
        step()
