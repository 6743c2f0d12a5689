"""Where a sliding window lies: the geometry that convolution and pooling share."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from armnn_py.errors import GraphError
from armnn_py.graph import Array, Symbol
from armnn_py.graph.dims import is_fixed
from armnn_py.records import record

Sizes = tuple[int, ...] | None

_LONGEST = 2**31  # Of a window's reach, a stride or a pad, so that no kernel's arithmetic overflows.
_MANY_TAPS = 2**16


@record
class Window:
    """One entry per spatial axis. Output i reads the inputs at i * stride - before + tap * dilation."""

    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]
    output: tuple[int, ...]

    def as_2d(self) -> "Window":
        """A 1-D window as a 2-D one over a single row."""
        if len(self.kernel) == 2:
            return self
        return Window(
            (1, *self.kernel), (1, *self.strides), (1, *self.dilations),
            (0, *self.before), (0, *self.after), (1, *self.output),
        )  # fmt: skip

    def over(self, first: int, end: int) -> "Window":
        """The window over some neighbouring axes alone."""
        parts = self.kernel, self.strides, self.dilations, self.before, self.after, self.output
        return Window(*(part[first:end] for part in parts))


def sliding_window(sizes: Sequence[Any], kernel: Sequence[Any], attributes: Mapping[str, Any]) -> Window:
    """The window of a convolution or pooling layer over spatial `sizes`.

    The attributes are `strides`, `dilations`, `pads` (all beginnings, then all ends), `auto_pad` (None,
    "same_upper" or "same_lower") and, for pooling alone, `ceil_mode`. As in ONNX Runtime, a pool that is a little
    larger than its input has one output if it overhangs by less than a stride, and otherwise none.
    """
    rank = len(sizes)
    strides, dilations, pads = _spacing(rank, kernel, attributes)
    before, after, output = list(pads[:rank]), list(pads[rank:]), []
    is_pool, used = "ceil_mode" in attributes, tuple(kernel)
    if is_pool and not attributes["auto_pad"] and _is_mostly_padding(used, sizes):
        # Taps beyond the padding count for nothing. EfficientNet's export pools 7 by 7 pixels with 1280 by 1280 taps.
        padded = [int(size) + first + last for size, first, last in zip(sizes, before, after, strict=True)]
        used = tuple(min(k, max(size - 1, 0) // d + 1) for k, size, d in zip(kernel, padded, dilations, strict=True))
    if _is_mostly_padding(used, sizes):
        raise GraphError(f"a window of {list(kernel)} is nearly all padding on an input of {list(sizes)}")
    rounds_to_zero = is_pool and not attributes["ceil_mode"]
    for axis, size in enumerate(sizes):
        stride, reach = strides[axis], (kernel[axis] - 1) * dilations[axis] + 1
        if attributes["auto_pad"]:
            count = size if stride == 1 else (size - 1) // stride + 1
            total = 0 if isinstance(count, Symbol) else max((count - 1) * stride + reach - size, 0)
            before[axis] = total // 2 if attributes["auto_pad"] == "same_upper" else total - total // 2
            after[axis] = total - before[axis]
        elif stride == 1:
            count = size + (before[axis] + after[axis] - reach + 1)
        elif rounds_to_zero and not isinstance(size, Symbol) and 0 < size < reach - before[axis] - after[axis]:
            count = 1 - (reach - before[axis] - after[axis] - size) // stride
        elif not attributes.get("ceil_mode"):
            count = (size + (before[axis] + after[axis] - reach)) // stride + 1
        elif isinstance(size, Symbol):
            count = Symbol()
        else:
            count = -((reach - size - before[axis] - after[axis]) // stride) + 1
            if (count - 1) * stride >= size + before[axis]:  # The last window would start in the end padding.
                count -= 1
        if not isinstance(count, Symbol) and count < (0 if is_pool or size == 0 else 1):
            raise GraphError(f"a window of {reach} does not fit an input of {size} with its padding")
        output.append(count)
    return Window(used, strides, dilations, tuple(before), tuple(after), tuple(output))


def _is_mostly_padding(kernel: Sequence[Any], sizes: Sequence[Any]) -> bool:
    return bool((area := math.prod(kernel)) > _MANY_TAPS and is_fixed(sizes) and area > 8 * math.prod(sizes))


def transposed_window(sizes: Sequence[Any], kernel: Sequence[Any], attributes: Mapping[str, Any]) -> Window:
    """The window of a transposed convolution: input i adds to the outputs at i * stride - before + tap * dilation.

    It also reads `output_padding` and `output_shape`. Padding comes out negative if the output is enlarged.
    """
    rank = len(sizes)
    strides, dilations, pads = _spacing(rank, kernel, attributes)
    extra, wanted = attributes["output_padding"] or (0,) * rank, attributes["output_shape"]
    before, after, output = list(pads[:rank]), list(pads[rank:]), []
    for axis, size in enumerate(sizes):
        stride = strides[axis]
        overhang = (kernel[axis] - 1) * dilations[axis] + 1 + extra[axis] - stride
        if wanted or attributes["auto_pad"]:
            count = wanted[axis] if wanted else size * stride
            total = size * stride + overhang - count
            total = 0 if isinstance(total, Symbol) else total
            half = total // 2 if attributes["auto_pad"] == "same_upper" else total - total // 2
            before[axis] = max(half, 0)
            after[axis] = total - before[axis]
        else:
            count = size * stride + (overhang - before[axis] - after[axis])
        if not isinstance(count, Symbol) and count < 0:
            raise GraphError(f"its padding leaves an output of size {count}")
        output.append(count)
    return Window(tuple(kernel), strides, dilations, tuple(before), tuple(after), tuple(output))


def _spacing(rank: int, kernel: Sequence[Any], attributes: Any) -> tuple[tuple[int, ...], ...]:
    strides = attributes["strides"] or (1,) * rank
    dilations = attributes["dilations"] or (1,) * rank
    pads = attributes["pads"] or (0,) * (2 * rank)
    if rank < 1 or {len(kernel), len(strides), len(dilations)} != {rank} or len(pads) != 2 * rank:
        raise GraphError(f"its kernel, strides, dilations or pads do not fit {rank} spatial axes")
    if min(*kernel, *strides, *dilations) < 1 or min(pads) < 0:
        raise GraphError("kernel sizes, strides and dilations must be positive, and pads not negative")
    if max(*strides, *pads, max(kernel) * max(dilations)) > _LONGEST:
        raise GraphError(f"its window, strides or pads are longer than {_LONGEST:,}")
    if attributes["auto_pad"] not in (None, "same_upper", "same_lower"):
        raise GraphError(f"auto_pad is {attributes['auto_pad']!r}, not 'same_upper' or 'same_lower'")
    return strides, dilations, pads


def taps(x: Array, window: Window, fill: Any) -> Iterator[tuple[tuple[int, ...], Array]]:
    """For each position in the kernel, the input element that it meets at every output. `x` is channels-last."""
    axes = list(zip(window.output, window.strides, window.kernel, window.dilations, strict=True))
    needed = [max(count - 1, 0) * stride + (size - 1) * dilation + 1 for count, stride, size, dilation in axes]
    margins = [(a, max(n - a - size, 0)) for a, n, size in zip(window.before, needed, x.shape[1:-1], strict=True)]
    padded = np.pad(x, [(0, 0), *margins, (0, 0)], constant_values=fill)
    for tap in itertools.product(*map(range, window.kernel)):
        slices = [slice(t * d, t * d + count * s, s) for t, (count, s, _, d) in zip(tap, axes, strict=True)]
        yield tap, padded[(slice(None), *slices)]
