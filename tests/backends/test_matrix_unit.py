"""AMX's kernels, on the stand-in for its instructions or with ARMNN_ISA=amx on the unit itself."""

import itertools
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.graphs import filters, matrix, network_of, noise, op
from support.integer_cases import random_values, stored

import armnn_py
from armnn_py._ext.instruction_sets import INSTRUCTION_SETS
from armnn_py.backends.cpu_acc import bands
from armnn_py.backends.cpu_acc.kernels import Kernels, automatic_isas, available_isas
from armnn_py.errors import BackendWarning
from armnn_py.graph import Quantization, constant
from armnn_py.ops.blocks import in_blocks
from armnn_py.ops.quantization import quantized

IN_TWO, IN_THREE, ROUNDED = "AMX tiles in 2 bfloat16 parts", "AMX tiles in 3 bfloat16 parts", "AMX tiles in bfloat16"
BOUND = 1e-5
random = np.random.default_rng(0)


@pytest.fixture
def isa():
    name = "amx" if os.environ.get("ARMNN_ISA") == "amx" else "amx_emulated"
    if name not in available_isas():
        pytest.skip(f"this processor or this build lacks {name}")
    return name


def load(network, isa, threads=1, **options):
    return armnn_py.load(network, ["CpuAcc"], threads=threads, backend_options={"CpuAcc": {"isa": isa}}, **options)


def without_unit(network, isa):
    return load(network, INSTRUCTION_SETS[isa].base)


def kernels_of(model):
    return [workload.kernel for workload in model.loaded.resources.workloads.values()]


def error_of(found, wanted):
    """As a share of the largest output."""
    return np.abs(found - wanted).max() / np.abs(wanted).max()


def product_of(w):
    return network_of(lambda x: op.MatMul(x, w), ("rows", len(w)))


def convolution(*weights, **attributes):
    return lambda x: op.Conv(x, filters(*weights), noise(weights[0]), **attributes)


def on_halves(x):
    return op.Concat(*[op.Relu(op.MatMul(half, matrix(70, 41))) for half in op.Split.all(x, axis=-1, count=2)], axis=-1)


CASES = {
    "deep": (lambda x: op.MatMul(x, matrix(1536, 96)), (50, 1536)),
    "many rows": (lambda x: op.MatMul(x, matrix(64, 24)), (700, 64)),
    "many columns": (lambda x: op.Sigmoid(op.MatMul(x, matrix(257, 520))), (13, 257)),
    "residual": (lambda x: op.HardSwish(op.MatMul(x, matrix(150, 150)) + x), (2, 35, 150)),
    "pitched": (on_halves, (17, 140)),
    "pointwise": (convolution(37, 1, 1, 81), (2, 5, 7, 81)),
    "padded pointwise": (convolution(32, 1, 1, 64, strides=(2, 1), pads=(1, 0, 1, 2)), (2, 5, 7, 64)),
    "stem": (convolution(32, 7, 7, 3, strides=(2, 2), pads=(3, 2, 3, 4)), (3, 21, 18, 3)),
    "dilated": (convolution(40, 2, 3, 12, dilations=(3, 2), pads=(4, 1, 0, 5)), (1, 7, 6, 12)),
    "grouped": (convolution(75, 3, 3, 9, groups=3, pads=(1, 1, 1, 1)), (2, 6, 7, 27)),
    "1-D": (convolution(48, 5, 20, pads=(2, 2)), (2, 30, 20)),
}


@pytest.mark.parametrize("fast_math", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_float_layer_is_within_its_bound_on_any_number_of_threads(isa, name, fast_math):
    build, shape = CASES[name]
    network, x = network_of(build, shape), noise(*shape)
    model = load(network, isa, fast_math=fast_math)
    kernel = ROUNDED if fast_math else IN_THREE if any(layer.op == "Conv" for layer in model.layers) else IN_TWO
    assert kernel in kernels_of(model)
    found, (least, most) = (
        model.run(x)["y0"],
        {ROUNDED: (1e-4, 6e-3), IN_TWO: (1e-6, BOUND), IN_THREE: (0, 6e-7)}[kernel],
    )
    assert least < error_of(found, network(x)[0]) < most  # With less, it would have been redone.
    np.testing.assert_array_equal(load(network, isa, threads=3, fast_math=fast_math).run(x)["y0"], found)


@pytest.mark.parametrize("name", CASES)
def test_infinities_and_nans_give_what_float32_gives(isa, name):
    build, shape = CASES[name]
    network, x = network_of(build, shape), noise(*shape)
    x.flat[np.arange(1, 7) * x.size // 7] = [np.inf, np.nan, -np.inf] * 2
    found, wanted = load(network, isa, threads=3).run(x)["y0"], without_unit(network, isa).run(x)["y0"]
    assert not np.isfinite(wanted).all()
    np.testing.assert_allclose(found, wanted, rtol=0, atol=2e-6 * np.abs(wanted[np.isfinite(wanted)]).max())


def test_one_plan_serves_any_number_of_rows(isa):
    w = matrix(96, 40)
    model = load(product_of(w), isa, threads=2)
    for rows in (40, 1, 16, 17, 33, 300):
        assert error_of(model.run(noise(rows, 96))["y0"], np.float64(noise(rows, 96)) @ w) < BOUND
    assert model.run(noise(0, 96))["y0"].shape == (0, 40)


@pytest.mark.parametrize("size", [1e-35, 1e-20, 1e-11, 1e15, 1e25, 3e37])
def test_a_very_small_or_very_large_row_keeps_its_digits(isa, size):
    w, x = 8 * matrix(128, 64) if size < 1 else matrix(128, 64), noise(20, 128)
    x[7] *= np.float32(size)
    found = load(product_of(w), isa).run(x)["y0"]
    bound = 1e-3 if size < 1e-30 else BOUND  # Float32's products flush subnormal numbers too.
    assert error_of(found[7], np.float64(x[7]) @ w) < bound


def test_the_largest_float_does_not_round_to_infinity(isa):
    w, x = matrix(64, 32), np.zeros((12, 64), np.float32)
    x[0, 5] = np.finfo(np.float32).max
    np.testing.assert_array_equal(load(product_of(w), isa).run(x)["y0"][0], x[0, 5] * w[5])


def test_sums_that_cancel_stay_within_the_bound(isa):
    w = matrix(256, 96)
    w -= w.mean(0)
    model, alone = load(product_of(w), isa, threads=3), load(product_of(w), isa)
    for offset in (0, 0.5, 1, 1.5, 2, 3, 10, 30):
        x = noise(90, 256) + np.float32(offset)
        assert error_of(model.run(x)["y0"], np.float64(x) @ w) < BOUND
        np.testing.assert_array_equal(model.run(x)["y0"], alone.run(x)["y0"])


@pytest.mark.parametrize("fast_math", [False, True])
def test_weights_that_select_give_exact_results(isa, fast_math):
    order, x = random.permutation(200), noise(30, 200)
    model = load(product_of(np.eye(200, dtype=np.float32)[:, order[:90]]), isa, fast_math=fast_math)
    np.testing.assert_array_equal(model.run(x)["y0"], x[:, order[:90]])


@pytest.mark.parametrize("factor", [1e-30, 1e30, np.inf, np.nan])
def test_extreme_weights_stay_in_float32(isa, factor):
    assert kernels_of(load(product_of(matrix(64, 32) * np.float32(factor)), isa)) == ["matrix tiles"]


def test_fast_math_rounds_to_nearest_even_and_keeps_infinities_and_nans(isa):
    w, x = matrix(64, 32), np.zeros((12, 64), np.float32)
    w[3] = 1
    x[:4, 3] = 1 + 2**-8, 1 + 3 * 2**-8, -np.inf, 0
    x.view(np.uint32)[3:5, 3] = 0xFFFFFFFF, 0x7F800001
    found = load(product_of(w), isa, fast_math=True).run(x)["y0"]
    np.testing.assert_array_equal(found[:5, 0], [1, 1 + 2**-6, -np.inf, np.nan, np.nan])


def test_fast_math_reaches_the_stages_of_a_chain(isa, monkeypatch):
    def bottleneck(x):
        wide = op.Conv(op.Relu(op.Conv(x, filters(96, 1, 1, 24))), filters(96, 3, 3, 1), groups=96, pads=(1, 1, 1, 1))
        return op.Conv(wide, filters(24, 1, 1, 96), noise(24)) + x

    network, x = network_of(bottleneck, (1, "height", "width", 24)), noise(1, 70, 64, 24)
    model = load(network, isa, fast_math=True)
    assert [layer.op for layer in model.layers] == ["ConvChain"]
    in_bands = model.run(x)["y0"]
    assert 1e-4 < error_of(in_bands, without_unit(network, isa).run(x)["y0"]) < 6e-3
    monkeypatch.setattr(bands, "LARGE_MAP_BYTES", 1 << 40)
    np.testing.assert_array_equal(load(network, isa, fast_math=True).run(x)["y0"], in_bands)


@pytest.mark.parametrize(
    ("queries", "keys", "depth", "value_depth", "attributes"),
    [(49, 49, 32, 32, {}), (20, 700, 15, 40, {}), (150, 150, 72, 8, {"ahead": 0, "behind": 50})],
)
@pytest.mark.parametrize("is_masked", [False, True])
def test_fast_math_rounds_attention_too(isa, queries, keys, depth, value_depth, attributes, is_masked):
    shapes = [(2, queries, 4 * depth), (2, keys, 2 * depth), (2, keys, 2 * value_depth), (queries, keys)]
    inputs = {f"x{index}": noise(*shape, seed=index) for index, shape in enumerate(shapes[: 3 + is_masked])}
    network = network_of(lambda *x: op.Attention(*x, heads=4, key_heads=2, scale=0.15, **attributes), *inputs.values())
    model, wanted = load(network, isa, fast_math=True), without_unit(network, isa).run(inputs)["y0"]
    assert kernels_of(model) == ["tiled attention, on AMX in bfloat16"]
    found = model.run(inputs)["y0"]
    assert 1e-4 < error_of(found, wanted) < 1e-2
    np.testing.assert_array_equal(load(network, isa, threads=3, fast_math=True).run(inputs)["y0"], found)
    np.testing.assert_array_equal(load(network, isa).run(inputs)["y0"], wanted)


def byte_weights(shape, dtype, zero):
    values = random.integers(0, 256, shape, np.uint8).view(dtype)
    return constant(values, quantization=Quantization((0.01,), (zero,)))


@pytest.mark.parametrize(
    ("name", "shape", "weights", "attributes"),
    [
        ("MatMul", (3, 100, 200), (200, 70), {}),
        ("MatMul", (13, 1100), (1100, 300), {}),
        ("Conv", (2, 9, 8, 67), (33, 1, 1, 67), {"strides": (2, 2)}),
        ("Conv", (2, 9, 8, 11), (24, 3, 3, 11), {"pads": (1, 2, 0, 1)}),
        ("Conv", (1, 9, 8, 30), (50, 2, 3, 15), {"groups": 2, "dilations": (2, 2), "pads": (1, 1, 1, 1)}),
    ],
)
def test_quantised_products_are_exact(isa, name, shape, weights, attributes):
    types = [("int8", "int8", 0), ("uint8", "uint8", 3), ("int8", "uint8", 255), ("uint8", "int8", -128)]
    for dtype, weight_type, zero in types:
        w, columns = byte_weights(weights, weight_type, zero), weights[-1 if name == "MatMul" else 0]
        bias = constant(random.integers(-9999, 9999, columns, np.int32), quantization=Quantization((0.0005,), (0,)))

        def build(x, w=w, bias=bias, dtype=dtype):
            return quantized(name, [x, w, bias], attributes, stored(None, dtype, 1.5, 5))

        network, x = network_of(build, stored(shape, dtype)), random_values(stored(shape, dtype))
        model = load(network, isa, threads=3)
        assert kernels_of(model) == ["AMX integer tiles"]
        found = model.run(x)["y0"]
        np.testing.assert_array_equal(found, armnn_py.load(network, ["CpuRef"]).run(x)["y0"])
        assert len(np.unique(found)) > 30


@pytest.mark.parametrize("name", ["DynamicMatMul", "HybridMatMul", "HybridConv", "ConvSums"])
def test_products_that_are_scaled_at_run_time_give_the_vector_kernels_bits(isa, name):
    def build(x):
        if name == "ConvSums":
            bytes_ = op.Cast(op.Abs(x) * np.float32(40), to=np.dtype(np.uint8))
            w = byte_weights((75, 3, 3, 75), "uint8", 0).value
            return op.Cast(op.ConvInteger(bytes_, w, np.uint8(77), np.uint8(9), pads=(1, 1, 1, 1)), to=x.dtype)
        if name == "HybridConv":
            return op.HybridConv(x, byte_weights((75, 3, 3, 75), "int8", 0), noise(75), pads=(1, 1, 1, 1)) + x
        w = byte_weights((75, 75), "uint8", 100) if name == "DynamicMatMul" else byte_weights((75, 75), "int8", 0)
        return op.Tanh(op.Relu(getattr(op, name)(x, w, noise(75)) + x) * np.float32(0.1))

    network = network_of(build, ("batch", 3, 5, 75))
    model, plain = load(network, isa, threads=3), without_unit(network, isa)
    assert any(kernel.startswith("AMX integer tiles") for kernel in kernels_of(model))
    for batch in (1, 7):
        x = noise(batch, 3, 5, 75)
        np.testing.assert_array_equal(model.run(x)["y0"], plain.run(x)["y0"])


@pytest.mark.parametrize("bits", [4, 8])
def test_a_prompt_on_block_weights_gives_the_vector_kernels_bits(isa, bits):
    kinds = itertools.product([16, 32, 128], ["middle", "codes", "floats"])
    for (block, kind), columns in zip(kinds, itertools.cycle([5, 70, 32, 131])):
        codes = random.integers(0, 256, (columns, 5, block * bits // 8), np.uint8)
        zeros = random.integers(0, 2**bits, (columns, 5)) + (0.25 if kind == "floats" else 0)
        zeros = np.full_like(zeros, 2 ** (bits - 1)) if kind == "middle" else zeros
        weights, attributes = in_blocks(codes, noise(columns, 5) / 500, zeros), {"bits": bits, "block": block}

        def build(x, other, weights=weights, attributes=attributes):
            y = op.BlockMatMul(x, weights, noise(len(weights)), depth=x.shape[1], may_round=True, **attributes)
            return op.Tanh(y + other)

        network = network_of(build, ("rows", 5 * block), ("rows", columns))
        model, plain = load(network, isa, threads=3), without_unit(network, isa)
        assert "AMX" in kernels_of(model)[0]
        for rows in (12, 1, 11, 17, 75):
            inputs = {"x0": noise(rows, 5 * block), "x1": noise(rows, columns)}
            np.testing.assert_array_equal(model.run(inputs)["y0"], plain.run(inputs)["y0"])


def test_packed_weights_survive_the_cache(isa, tmp_path):
    w = byte_weights((64, 40), "int8", 0)
    network = network_of(lambda x: op.HybridMatMul(op.MatMul(x, matrix(80, 64)), w), (20, 80))
    first, second = (load(network, isa, cache=tmp_path) for _ in range(2))
    assert second.from_cache and kernels_of(second) == [IN_TWO, "AMX integer tiles, scaled at run time"]
    for x in (noise(20, 80), 1e-20 * noise(20, 80)):
        np.testing.assert_array_equal(second.run(x)["y0"], first.run(x)["y0"])


def test_a_forked_child_runs_a_model_that_its_parent_has_used(isa):
    model, x = load(product_of(matrix(256, 256)), isa, threads=2), noise(128, 256)
    expected = model.run(x)
    child = multiprocessing.get_context("fork").Process(target=lambda: np.testing.assert_equal(model.run(x), expected))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_without_permission_the_vector_kernels_run_and_a_warning_says_so(isa, monkeypatch):
    monkeypatch.setattr(Kernels(isa).matrix_unit, "request_permission", lambda: False)
    network, x = product_of(matrix(64, 32)), noise(20, 64)
    with pytest.warns(BackendWarning, match="refuses this process AMX's tiles"):
        model = load(network, isa)
    assert kernels_of(model) == ["matrix tiles"]
    np.testing.assert_array_equal(model.run(x)["y0"], without_unit(network, isa).run(x)["y0"])


def test_the_unit_is_used_only_when_it_is_named(isa):
    assert isa not in automatic_isas()


def test_the_stand_in_faults_where_the_processor_would(isa):
    if isa != "amx_emulated":
        pytest.skip("it is about the stand-in")
    program = f"""
import armnn_py, armnn_py._ext.{isa}.matrix_unit as unit
from support.graphs import *
unit.request_permission = lambda: True
network = network_of(lambda x: op.MatMul(x, matrix(64, 32)), (20, 64))
armnn_py.load(network, ["CpuAcc"], backend_options={{"CpuAcc": {{"isa": "{isa}"}}}}).run(noise(20, 64))
"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert done.returncode and "no permission to use tiles" in done.stderr
