"""The kernels that multiply, at sizes that leave every kind of partial tile."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support.kernels import Fenced, handle, noise, workspace

from armnn_py._ext.layout import Epilogue
from armnn_py.backends.cpu_acc.convolution import winograd_weights
from armnn_py.backends.cpu_acc.products import pack_panels
from armnn_py.ops.convolution import channel_gains
from armnn_py.ops.window import sliding_window


def windows(x, side, stride, pad):
    """(the kernel's description of the window, each output's inputs as [n, y, x, channel, ky, kx] in double)."""
    attributes = {"strides": (stride,) * 2, "dilations": None, "pads": (pad,) * 4, "auto_pad": None}
    padded = np.pad(x.astype(np.float64), [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    patches = sliding_window_view(padded, (side, side), (1, 2))[:, ::stride, ::stride]
    return sliding_window(x.shape[1:3], (side, side), attributes), patches


def assert_close(got, expected, share=2e-6):
    np.testing.assert_allclose(got, expected, rtol=0, atol=share * max(np.abs(expected).max(), 1))


@pytest.mark.parametrize("depth", [0, 1, 7, 36])
def test_a_product_fills_partial_tiles_with_bias_residual_and_clamp(kernels, depth):
    width = kernels.product.PANEL_WIDTH
    for rows, columns in itertools.product(
        range(1, 14), [1, 3, *range(width // 4, width + 2, width // 4), 5 * width - 1]
    ):
        a, b, bias, residual = noise(rows, depth), noise(depth, columns), noise(columns), noise(rows, columns, seed=1)
        out, panels = Fenced(rows, columns), handle(pack_panels(b.T[None], width))
        kernels.product.Product(
            a=handle(a),
            panels=panels,
            bias=handle(bias),
            out=out.handle,
            epilogue=Epilogue(residual=handle(residual), low=-2, high=3),
            rows=rows,
            depth=depth,
            columns=columns,
            workspace=workspace(),
        )()
        assert_close(out.result(), np.clip(a.astype(np.float64) @ b + bias + residual, -2, 3))


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 700, 1001), (700, 300, 70), (50, 1100, 333)])
def test_a_product_gives_the_same_bits_however_it_is_cut_into_tasks(kernels, rows, depth, columns):
    a, b, results = noise(rows, depth), noise(depth, columns), []
    panels = handle(pack_panels(b.T[None], kernels.product.PANEL_WIDTH))
    for threads in (1, 3, 16):
        out = Fenced(rows, columns)
        kernels.product.Product(
            a=handle(a),
            panels=panels,
            bias=None,
            out=out.handle,
            epilogue=Epilogue(),
            rows=rows,
            depth=depth,
            columns=columns,
            workspace=workspace(threads),
        )()
        results.append(out.result())
    assert_close(results[0], a.astype(np.float64) @ b)
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.parametrize(
    ("channels", "side", "stride", "pad"), [(3, 7, 2, 3), (1, 3, 1, 4), (33, 3, 2, 1), (5, 1, 3, 0)]
)
def test_convolution_reads_windows_that_cross_each_edge(kernels, channels, side, stride, pad):
    x, weights = noise(2, 9, 23, channels), noise(19, side, side, channels)
    window, patches = windows(x, side, stride, pad)
    out, panels = Fenced(2, *window.output, 19), handle(pack_panels(weights[None], kernels.product.PANEL_WIDTH))
    kernels.product.Convolution(
        x=handle(x),
        panels=panels,
        bias=None,
        out=out.handle,
        epilogue=Epilogue(),
        window=window,
        groups=1,
        batches=None,
        workspace=workspace(3),
    )()
    assert_close(out.result(), np.einsum("nyxcij,oijc->nyxo", patches, weights))


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize(
    ("height", "width", "pad", "threads"), [(3, 3, 0, 1), (9, 14, 1, 8), (30, 37, 1, 1), (21, 22, 2, 3)]
)
def test_winograd_stays_within_its_stated_error(kernels, size, height, width, pad, threads):
    x, weights, bias = noise(2, height, width, 21), noise(75, 3, 3, 21), noise(75)
    window, patches = windows(x, 3, 1, pad)
    out, packed = Fenced(2, *window.output, 75), winograd_weights(weights, size, kernels)
    kernels.winograd.Winograd(
        x=handle(x),
        weights=packed,
        gains=channel_gains(weights),
        bias=handle(bias),
        out=out.handle,
        epilogue=Epilogue(),
        window=window,
        size=size,
        zeros=np.zeros(21, np.float32),
        workspace=workspace(threads),
    )()
    assert_close(out.result(), np.einsum("nyxcij,oijc->nyxo", patches, weights) + bias, 4e-6)


@pytest.mark.parametrize("threads", [1, 8])
def test_winograd_keeps_groups_apart(kernels, threads):
    x, weights, bias = noise(2, 9, 14, 3 * 17), noise(3 * 70, 3, 3, 17), noise(3 * 70)
    x[0, 4, 5, 20], x[1, 2, 9, 50] = np.nan, 1e7
    window, patches = windows(x, 3, 1, 1)
    out = Fenced(2, 9, 14, 3 * 70)
    kernels.winograd.Winograd(
        x=handle(x),
        weights=winograd_weights(weights, 4, kernels, groups=3),
        gains=np.ones(3 * 17, np.float32),
        bias=handle(bias),
        out=out.handle,
        epilogue=Epilogue(),
        window=window,
        size=4,
        zeros=np.zeros(17, np.float32),
        groups=3,
        workspace=workspace(threads),
    )()
    by_group = patches.reshape(2, 9, 14, 3, 17, 3, 3)
    wanted = np.einsum("nyxgcij,goijc->nyxgo", by_group, weights.reshape(3, 70, 3, 3, 17)) + bias.reshape(3, 70)
    found, peaks = out.result().reshape(wanted.shape), np.abs(by_group).max((4, 5, 6))[..., None]
    np.testing.assert_array_equal(np.isnan(found), np.isnan(wanted))
    assert not (np.abs(found - wanted) > 1e-4 * peaks).any()


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("outlier", [-9999, 1e6, -3e38, np.inf, np.nan])
@pytest.mark.parametrize("scale", [0, 1e-6, 1])
def test_winograd_keeps_an_outlier_to_the_windows_that_hold_it(kernels, size, outlier, scale):
    """Each image has it in another place: in one pixel, or from there to the corner. The output is the residual."""
    x, weights = noise(2 * 63, 7, 9, 21) * np.float32(scale), noise(35, 3, 3, 21) / 30
    for place, (row, column) in enumerate(np.ndindex(7, 9)):
        x[place, row, column, place % 21] = x[63 + place, row:, column:, 20] = outlier * (scale or 1)
    window, patches = windows(x, 3, 1, 1)
    out, residual = Fenced(len(x), 7, 9, 35), noise(len(x), 7, 9, 35) * np.float32(scale)
    out.handle.write(residual)
    kernels.winograd.Winograd(
        x=handle(x),
        weights=winograd_weights(weights, size, kernels),
        gains=channel_gains(weights),
        bias=None,
        out=out.handle,
        epilogue=Epilogue(residual=out.handle),
        window=window,
        size=size,
        zeros=np.zeros(21, np.float32),
        workspace=workspace(2),
    )()
    with np.errstate(all="ignore"):
        got, expected = out.result(), np.einsum("nyxcij,oijc->nyxo", patches, weights) + residual
        peaks = np.abs(patches).max((3, 4, 5))[..., None]
        right = (np.abs(got - expected) <= 3e-5 * peaks) & np.isfinite(peaks)
    right |= (got == expected) | (np.isnan(got) & np.isnan(expected))
    assert (right | ((peaks > 1e38) & (peaks < np.inf))).all()  # Beside the largest floats, a sum may overflow.


@pytest.mark.parametrize(("side", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1), (4, 3)])
@pytest.mark.parametrize(("height", "width", "channels"), [(5, 5, 3), (40, 61, 17), (8, 15, 88)])
def test_depthwise_fills_partial_strips_and_lines(kernels, side, stride, height, width, channels):
    x, weights, bias = noise(2, height, width, channels), noise(channels, side, side), noise(channels)
    window, patches = windows(x, side, stride, side // 2)
    rows = np.column_stack([bias, weights.reshape(channels, -1)])
    out, packed = Fenced(2, *window.output, channels), pack_panels(rows[None], kernels.depthwise.CHANNELS_PER_LINE)[0]
    kernels.depthwise.Depthwise(
        x=handle(x),
        weights=packed,
        out=out.handle,
        epilogue=Epilogue(low=-4, high=4),
        window=window,
        workspace=workspace(3),
    )()
    assert_close(out.result(), np.clip(np.einsum("nyxcij,cij->nyxc", patches, weights) + bias, -4, 4))


@pytest.mark.parametrize(("queries", "keys", "depth"), [(1, 1, 1), (7, 33, 15), (2, 700, 70), (101, 700, 24)])
def test_attention_keeps_its_running_softmax_right_over_blocks_of_keys(kernels, queries, keys, depth):
    query, key, value = noise(queries, depth), noise(keys, depth, seed=1), noise(keys, depth, seed=2)
    mask = np.tile(np.linspace(0, 9, keys, dtype=np.float32), (queries, 1))  # Later blocks raise the peak.
    mask[::2, : keys // 2] = -np.inf
    out, (q, k, v, m) = Fenced(1, 1, queries, depth), (handle(x[None, None]) for x in (query, key, value, mask))
    attention = kernels.attention.Attention(
        query=q, key=k, value=v, mask=m, out=out.handle, scale=0.3, workspace=workspace(2)
    )
    for step in attention.steps():
        step()
    weights = np.exp(query.astype(np.float64) @ key.T * 0.3 + mask)
    assert_close(out.result()[0, 0], weights / weights.sum(1, keepdims=True) @ value)
