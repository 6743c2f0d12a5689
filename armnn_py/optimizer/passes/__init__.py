"""The rewrites that serve every backend.

Each file holds the rules of one pass. Rules run together in a few sweeps over the network, and what one of them
builds is offered to all, so none has to tidy up after itself. docs/passes.md gives the order and its reasons.
"""

from armnn_py.graph import Network, rewrite
from armnn_py.graph.rewriting import RewriteRule
from armnn_py.optimizer.exactness import exact_tensors
from armnn_py.optimizer.passes.activations import find_gated_activation, find_hard_sigmoid, merge_clips
from armnn_py.optimizer.passes.attention import find_attention, join_heads
from armnn_py.optimizer.passes.broadcasts import compute_before_expand, compute_before_reshape
from armnn_py.optimizer.passes.caches import attach_caches, measure_parts
from armnn_py.optimizer.passes.composites import expand_composite
from armnn_py.optimizer.passes.constants import ConstantFolder, move_constants_inside
from armnn_py.optimizer.passes.decoding import mark_decoder_products
from armnn_py.optimizer.passes.duplicates import DuplicateFinder
from armnn_py.optimizer.passes.group_norms import find_group_norm
from armnn_py.optimizer.passes.heads import HeadCounter
from armnn_py.optimizer.passes.layout import sink_transpose
from armnn_py.optimizer.passes.no_ops import drop_no_op
from armnn_py.optimizer.passes.normalization import find_keras_layer_norm, find_layer_norm
from armnn_py.optimizer.passes.padding import fold_pad
from armnn_py.optimizer.passes.projections import merge_projections
from armnn_py.optimizer.passes.quantized_groups import fuse_quantized_groups
from armnn_py.optimizer.passes.reshapes import pick_before_reshape, simplify_reshape, unflatten_mat_mul
from armnn_py.optimizer.passes.scales import fold_into_producer, fold_into_reader, merge_scalars
from armnn_py.optimizer.passes.slices import SliceMerger
from armnn_py.optimizer.passes.sums import keep_sums_exact
from armnn_py.optimizer.passes.transposes import (
    fold_flattening,
    merge_transposes,
    reshape_before_transpose,
    transpose_as_reshape,
)


def run_common_passes(network: Network, exact_outputs: bool = False) -> Network:
    """An equivalent network with fewer, larger layers. Networks inside control-flow layers are not entered."""

    def sweep(network: Network, *rules: RewriteRule) -> Network:
        return rewrite(network, *rules, settle=True, exact=exact_tensors(network, exact_outputs))

    tidy = (ConstantFolder(), drop_no_op, simplify_reshape, merge_transposes)
    patterns = (merge_clips, find_gated_activation, find_hard_sigmoid, find_layer_norm, find_keras_layer_norm)
    layout = (find_group_norm, sink_transpose, reshape_before_transpose, pick_before_reshape, fold_flattening)
    folds = (fold_into_producer, fold_into_reader, fold_pad, unflatten_mat_mul, reshape_before_transpose)

    network = fuse_quantized_groups(network)
    network = sweep(network, expand_composite, HeadCounter(network), *tidy, move_constants_inside, DuplicateFinder())
    network = sweep(network, *tidy, compute_before_expand, *patterns, merge_scalars)
    network = sweep(network, *tidy, *layout, DuplicateFinder())
    network = sweep(network, *tidy, *patterns, *folds, find_attention, join_heads, DuplicateFinder())
    views = (transpose_as_reshape, SliceMerger(network))
    network = sweep(network, *tidy, compute_before_reshape, fold_into_producer, keep_sums_exact, measure_parts, *views)
    return mark_decoder_products(merge_projections(attach_caches(network)))
