"""What each operator means, one file per family. Importing a family registers its operators."""

from armnn_py.ops import (
    chain,
    convolution,
    elementwise,
    linear,
    movement,
    normalization,
    pooling,
    quantization,
    reduction,
    rescaling,
    resize,
    shapes,
    statistics,
)

__all__ = [
    "chain",
    "convolution",
    "elementwise",
    "linear",
    "movement",
    "normalization",
    "pooling",
    "quantization",
    "reduction",
    "rescaling",
    "resize",
    "shapes",
    "statistics",
]
