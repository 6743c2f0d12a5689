"""Instance and group normalisation of a channels-last image need no Transposes.

    LayerNorm(Transpose(x), axis=2)                            ->  Transpose(GroupNorm(x, groups=channels))
    Reshape(LayerNorm(Reshape(Transpose(x), [N, groups, -1])))  ->  Transpose(GroupNorm(x, groups=groups))

The Transpose must make the channels first. It then sinks on. A few channels would not fill a vector, and are left.
"""

import numpy as np

from armnn_py.graph import Layer, Replacement, Rewriter, Tensor, only_for
from armnn_py.graph.dims import axis_index, is_fixed
from armnn_py.ops.normalization import normalize_groups
from armnn_py.optimizer.passes.matching import is_real
from armnn_py.optimizer.passes.reshapes import is_reshape, reshape_behind
from armnn_py.optimizer.passes.transposes import order_of, transpose_behind, transposed

_FEWEST_CHANNELS = 8


@only_for("LayerNorm", "Reshape")
def find_group_norm(layer: Layer, rewriter: Rewriter) -> Replacement:
    norm = layer if layer.op == "LayerNorm" else rewriter.sole(layer.input(0), "LayerNorm")
    if not norm or not _normalises_after_two_axes(norm):
        return None
    grouped = x = norm.input(0)
    if layer is not norm:
        if not is_reshape(layer) or not (grouping := reshape_behind(grouped, rewriter)):
            return None
        x = grouping.input(0)
    if not (inner := transpose_behind(x, rewriter)) or order_of(inner) != (0, x.rank - 1, *range(1, x.rank - 1)):
        return None
    if x.rank < 3 or layer.output.shape != x.shape or not _splits_channels(x, grouped):
        return None
    normal = normalize_groups(inner.input(0), groups=int(grouped.shape[1]), epsilon=norm.attributes["epsilon"])
    return transposed(normal, order_of(inner), rewriter)


def _normalises_after_two_axes(norm: Layer) -> bool:
    if not is_real(norm) or norm.output.dtype != np.float32 or len(norm.operands) > 1:
        return False
    return bool(norm.attributes["centered"]) and axis_index(norm.attributes["axis"], norm.output.rank) == 2


def _splits_channels(x: Tensor, grouped: Tensor) -> bool:
    """Whether each row of `grouped` is some whole channels of one image."""
    channels, groups = x.shape[1], grouped.shape[1]
    if x.shape[0] != grouped.shape[0] or not is_fixed((channels, groups)):
        return False
    return int(channels) >= _FEWEST_CHANNELS and int(groups) > 0 and int(channels) % int(groups) == 0
