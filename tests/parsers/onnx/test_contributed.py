"""The operators of the domain com.microsoft, with ONNX Runtime as the judge."""

import numpy as np
import onnx
import pytest
from support.graphs import matrix, noise
from support.onnx_models import assert_like_onnxruntime, node_model, run

from armnn_py.errors import ArmnnError, UnsupportedError

X, OTHER, ROW = noise(2, 3, 16), noise(2, 3, 16, seed=1), noise(16)
BYTES = np.random.default_rng(0).integers(0, 256, (16, 48), np.uint8)
TABLES = np.cos(noise(12, 4)), np.sin(noise(12, 4))
NARROW_TABLES = tuple(table[:, :2] for table in TABLES)
CASES = []


def contributed(op, inputs, **options):
    """The last axis of each input is fixed, as are the heads of one with four axes."""
    domain = "" if op.startswith("Simplified") else "com.microsoft"
    model, feeds = node_model(op, inputs, domain=domain, **options)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    for entry in model.graph.input:
        shape = feeds[entry.name].shape
        for axis in {0: (), 4: (1, 3)}.get(len(shape), (-1,)):
            entry.type.tensor_type.shape.dim[axis].dim_value = shape[axis]
    if op.startswith("Skip"):  # Only training writes the mean and the spread.
        model.graph.node[0].output[1:3] = "", ""
        del model.graph.output[1:3]
    return model, feeds


def case(op, *inputs, **options):
    CASES.append(pytest.param(op, inputs, options, id=f"{op}-{len(CASES)}"))


case("Gelu", X)
case("BiasGelu", X, ROW)
case("FastGelu", X, ROW)
case("QuickGelu", X)
case("SimplifiedLayerNormalization", X, ROW, epsilon=0.1)
case("SkipLayerNormalization", X, OTHER, ROW, -ROW, ROW * ROW, outputs=4)
case("SkipSimplifiedLayerNormalization", X, OTHER, ROW, -ROW, outputs=4, epsilon=0.1)
case("FusedMatMul", X, OTHER, transB=1, alpha=0.5)
case("FusedMatMul", X, OTHER, transA=1, transBatchA=1, transBatchB=1)
case("FusedGemm", X[0], matrix(5, 16), ROW[:5], transB=1, activation="LeakyRelu", activation_alpha=0.3)
PICTURE, FILTERS = noise(1, 2, 4, 4), noise(2, 2, 1, 1)
case("FusedConv", PICTURE, FILTERS, ROW[:2], -PICTURE, activation="Clip", activation_params=[-0.5, 1.0])

TOKENS, KEPT = np.int32([[1, 4, 0], [2, 2, 3]]), np.int32([[1, 1, 1], [1, 1, 0]])
EMBEDDINGS = noise(5, 16), noise(4, 16), noise(2, 16), ROW, -ROW
case("EmbedLayerNormalization", TOKENS, KEPT, *EMBEDDINGS, KEPT, outputs=3)
case("EmbedLayerNormalization", TOKENS, None, *EMBEDDINGS[:2], None, ROW, ROW, None, TOKENS % 4, outputs=2)
STORED = BYTES[:5, :16], BYTES[5:9, :16], BYTES[9:11, :16], BYTES[11, :16], BYTES[12, :16]
FACTORS = *np.float32([0.01, 0.02, 0.03, 0.01, 0.02]), *np.uint8([120, 130, 125, 100, 128])
case("QEmbedLayerNormalization", TOKENS, KEPT, *STORED, KEPT, *FACTORS, outputs=2, constants=range(8, 18))

PROJECTION, PAST = (matrix(16, 48), noise(48)), noise(2, 2, 2, 4, 8)
for mask in (None, KEPT, np.int32([3, 1]), np.int32([3, 2, 1, 0]), np.int32([np.tri(3), np.eye(3)])):
    case("Attention", X, *PROJECTION, mask, num_heads=2)
case("Attention", X, *PROJECTION, None, None, noise(1, 2, 3, 3), num_heads=2, qkv_hidden_sizes=[12, 12, 24], scale=0.2)
case("Attention", X, *PROJECTION, np.int32([[1] * 7, [0] + [1] * 6]), PAST, outputs=2, num_heads=2, unidirectional=1)
case("QAttention", BYTES[:6, :16].reshape(X.shape), BYTES, noise(48), *FACTORS[:2], KEPT, *FACTORS[5:7], num_heads=2)
case("MultiHeadAttention", X, noise(2, 5, 16), noise(2, 5, 8), noise(40), np.int32([5, 2]), num_heads=2)
case("MultiHeadAttention", X, *PAST, noise(48), num_heads=2)
case("MultiHeadAttention", X, OTHER, -X, None, None, None, *PAST, outputs=3, num_heads=2, unidirectional=1)

case("RotaryEmbedding", X, np.int64([4]), *TABLES)
case("RotaryEmbedding", noise(2, 2, 3, 8), np.int64(TOKENS), *TABLES, interleaved=1)
case("RotaryEmbedding", X, np.int64(TOKENS), *NARROW_TABLES, num_heads=2, rotary_embedding_dim=4)


def grouped(length, held, totals, *others, packed=False):
    """Four heads of 16 that share two keys. `totals` has each row's number of tokens, past and new."""
    operands = [noise(len(totals), length, width, seed=seed) for seed, width in enumerate((64, 32, 32))]
    operands = [np.dstack(operands), None, None] if packed else operands
    pasts = [None, None] if held is None else noise(2, len(totals), 2, held, 16)
    return *operands, *pasts, np.int32(totals) - 1, np.int32(max(totals)), *others


HEADS = {"outputs": 3, "num_heads": 4, "kv_num_heads": 2}
WIDE_TABLES = np.cos(noise(12, 8)), np.sin(noise(12, 8))
case("GroupQueryAttention", *grouped(3, None, [3, 3]), **HEADS)
case("GroupQueryAttention", *grouped(4, 0, [4, 2], *WIDE_TABLES, packed=True), do_rotary=1, **HEADS)
case("GroupQueryAttention", *grouped(1, 5, [6, 3], *WIDE_TABLES), do_rotary=1, rotary_interleaved=1, **HEADS)
case("GroupQueryAttention", *grouped(1, 9, [4, 6]), scale=0.1, **HEADS)
case("GroupQueryAttention", *grouped(3, 4, [7]), local_window_size=2, **HEADS)
POSITIONS = np.int64([[9, 2]])
case("GroupQueryAttention", *grouped(2, 3, [5], *WIDE_TABLES, POSITIONS, noise(1, 4, 2, 5)), do_rotary=1, **HEADS)

for kind in (0, 1):
    case("MatMulBnb4", X, BYTES[0], ROW[:3], constants=[1, 2], K=16, N=6, block_size=32, quant_type=kind)
for zeros in (None, BYTES[:, :2]):
    case("GatherBlockQuantized", BYTES, TOKENS, noise(16, 3), zeros, constants=[0, 2, 3], block_size=32)
NIBBLES = (BYTES % 16 - 8.0).astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4))
case("GatherBlockQuantized", NIBBLES, TOKENS, noise(16, 3), NIBBLES[:, :3], constants=[0, 2, 3], block_size=16)


@pytest.mark.parametrize(("op", "inputs", "options"), CASES)
def test_a_contributed_operator_matches_onnxruntime(op, inputs, options):
    assert_like_onnxruntime(*contributed(op, inputs, **options))


@pytest.mark.parametrize("totals", [[1, 5], [7, 7]])
def test_tokens_outside_the_cache_are_an_error(totals):
    with pytest.raises(ArmnnError, match=r"GroupQueryAttention_0.*out of range"):
        run(*contributed("GroupQueryAttention", grouped(2, 3, totals), **HEADS))


@pytest.mark.parametrize("option", [{"softcap": 30.0}, {"smooth_softmax": 1}, {"kv_cache_bit_width": 8}])
def test_an_option_that_is_not_implemented_is_refused(option):
    with pytest.raises(UnsupportedError, match="not implemented"):
        run(*contributed("GroupQueryAttention", grouped(1, 3, [4]), **HEADS, **option))


def test_sizes_below_one_are_errors():
    with pytest.raises(ArmnnError, match="-2 heads"):
        run(*contributed("MultiHeadAttention", [X, X, X], num_heads=-2))
    with pytest.raises(ArmnnError, match="block_size is 0"):
        run(*contributed("GatherBlockQuantized", [BYTES, TOKENS, noise(16, 3)], constants=[0, 2], block_size=0))
