"""Running totals, and the reductions that are made of the plain ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from armnn_py.graph import Array, Operator, Shape, Tensor, composite, primitive
from armnn_py.graph.dims import axis_index, is_fixed
from armnn_py.ops.elementwise import absolute, cast, exp, log, sqrt, where
from armnn_py.ops.linear import widened
from armnn_py.ops.reduction import reduce_max, reduce_sum, reduced_shape


def _running_shape(x: Shape, *, axis: int, **_: object) -> Shape:
    if is_fixed((axis,)):
        axis_index(axis, len(x))
    return x


def _running(name: str, function: np.ufunc) -> Operator:
    def reference(x: Array, *, axis: int, exclusive: bool = False, reverse: bool = False) -> Array:
        rows = np.moveaxis(widened(x), axis, 0)[:: -1 if reverse else 1]
        totals = function.accumulate(rows)
        if exclusive:
            totals = np.concatenate([np.full_like(totals[:1], function.identity), totals[:-1]])
        return np.moveaxis(totals[:: -1 if reverse else 1], 0, axis)

    return primitive(name, _running_shape)(reference)


cum_sum = _running("CumSum", np.add)
cum_prod = _running("CumProd", np.multiply)


def _reduction(name: str, definition: Callable[..., Tensor], real: bool = True) -> Operator:
    """A `real` definition needs floats, so integers go through float64."""

    def expansion(x: Tensor, *, axes: Any = None, keepdims: bool = True) -> Tensor:
        if real and x.dtype.kind in "iu":
            return cast(definition(cast(x, to=np.dtype(np.float64)), axes=axes, keepdims=keepdims), to=x.dtype)
        return definition(x, axes=axes, keepdims=keepdims)

    return composite(name, reduced_shape)(expansion)


def _log_sum_exp(x: Tensor, *, axes: Any, keepdims: bool) -> Tensor:
    peak = reduce_max(x, axes=axes)
    shift = where(absolute(peak) < np.inf, peak, 0.0)
    kept = log(reduce_sum(exp(x - shift), axes=axes)) + shift
    return kept if keepdims else reduce_sum(kept, axes=axes, keepdims=False)


reduce_l1 = _reduction("ReduceL1", lambda x, **how: reduce_sum(absolute(x), **how), real=False)
reduce_sum_square = _reduction("ReduceSumSquare", lambda x, **how: reduce_sum(x * x, **how), real=False)
reduce_l2 = _reduction("ReduceL2", lambda x, **how: sqrt(reduce_sum(x * x, **how)))
reduce_log_sum = _reduction("ReduceLogSum", lambda x, **how: log(reduce_sum(x, **how)))
reduce_log_sum_exp = _reduction("ReduceLogSumExp", _log_sum_exp)
