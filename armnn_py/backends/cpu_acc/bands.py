"""Convolutions in a row, run band by band so that the maps between them never leave the cache.

    Conv(depthwise Conv(Conv(x)))  ->  ConvChain(x, stages=[Conv, Conv, Conv])

Each thread takes its own bands through all stages, as ext/core/bands.pyx describes. The result is that of the separate
layers, bit for bit. A map that another layer reads ends a chain.

Under `fp16` the wide maps of an inverted bottleneck may stay in float16, which pays for blocks of any size.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

from armnn_py._ext import bands
from armnn_py._ext.sizes import larger, select, smaller
from armnn_py.backends.contract import Binding, Steps
from armnn_py.backends.cpu_acc.conv_chain import Stage, stage_shapes
from armnn_py.backends.cpu_acc.convolution import Convolution, Depthwise
from armnn_py.backends.cpu_acc.handles import reshaped, scratch_tensor
from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.rounded_products import half_stages, keeps_halves
from armnn_py.backends.cpu_acc.table import choose
from armnn_py.backends.cpu_acc.workload import AccWorkload
from armnn_py.graph import Layer, Network, Tensor
from armnn_py.graph.dims import is_fixed
from armnn_py.graph.rewriting import count_uses, with_layers
from armnn_py.memory import TensorHandle
from armnn_py.ops.window import Window, sliding_window
from armnn_py.records import replace

BAND_BYTES = 1 << 19  # For each thread, of all maps together.
FEWEST_BAND_LINES = 8  # A depthwise convolution copies the lines around each band once more.
LARGE_MAP_BYTES = 1 << 20  # Smaller maps stay in the cache as they are.
_UNCACHED_MAP_BYTES = 12 << 20  # Two such maps go through main memory, so layers of any widths gain.
_MOST_WEIGHTS = 1 << 14  # Of one stage, since every band reads them again.
_MOST_INTENSITY = 24  # Multiply-adds for each float read or written, up to which a layer waits for the cache.
_MOST_OVERLAP = 4  # In the result's lines. Threads whose bands meet both compute them.
_LINES_PER_OVERLAP = 4  # Of a thread's share, so that at most a fifth of a stage's lines are computed twice.


def fuse_convolutions(network: Network) -> Network:
    uses, chains = count_uses(network), dict[Tensor, list[Layer]]()  # By their results.
    stages = {layer.output: layer for layer in network.layers if _is_stage(layer)}

    def before(layer: Layer | None) -> Layer | None:
        return stages.get(layer.input(0)) if layer and uses[layer.input(0)] == 1 else None

    in_halves = set[Layer]()
    for last in stages.values():
        middle = before(last)
        if middle and (first := before(middle)) and first not in in_halves and _keeps_halves([first, middle, last]):
            chains[last.output] = [first, middle, last]
            in_halves.update(chains[last.output])
    for layer in stages.values():
        if layer not in in_halves:
            previous = before(layer)
            joins = previous and previous not in in_halves and _gains([*chains[previous.output], layer])
            chains[layer.output] = [*chains.pop(layer.input(0)), layer] if joins else [layer]
    fused = {chain[-1]: _as_one_layer(chain) for chain in chains.values() if len(chain) > 1}
    absorbed = {layer for chain in chains.values() for layer in chain[:-1]}
    return with_layers(network, [fused.get(layer, layer) for layer in network.layers if layer not in absorbed])


def _is_stage(layer: Layer) -> bool:
    if layer.op != "Conv" or layer.parameters or layer.output.info.rank != 4:
        return False
    weights, pads = layer.input(1).value, layer.attributes["pads"] or (0,)
    return weights is not None and max(pads) < min(weights.shape[1:3]) and choose(layer) in (Convolution, Depthwise)


def _keeps_halves(chain: Sequence[Layer]) -> bool:
    is_rounded = len(chain) == 3 and bool(chain[0].rounding)
    return is_rounded and [*map(choose, chain)] == [Convolution, Depthwise, Convolution] and keeps_halves(chain)


def _gains(chain: list[Layer]) -> bool:
    """Whether its last layer should join the others."""
    if len(chain) > bands.STAGE_LIMIT or _overlap(chain) > _MOST_OVERLAP:
        return False
    writer, reader = chain[-2:]
    image, weights = writer.output.shape[1:], max(math.prod(layer.input(1).shape) for layer in (writer, reader))
    map_bytes = 4 * math.prod(map(int, image)) if is_fixed(image) else None
    if map_bytes is not None and map_bytes >= _UNCACHED_MAP_BYTES:
        return bool(weights <= 4 * _MOST_WEIGHTS)
    least = LARGE_MAP_BYTES // (4 if len(chain) > 2 else 1)  # A stride of 2 does not end a chain that has begun.
    if weights > _MOST_WEIGHTS or (map_bytes is not None and map_bytes < least):
        return False
    channels = int(writer.input(1).shape[0])
    widens = channels >= 2 * int(writer.input(1).shape[-1]) * writer.attributes["groups"]
    narrows = channels >= 2 * int(reader.input(1).shape[0])
    return (widens or _intensity(writer) <= _MOST_INTENSITY) and (narrows or _intensity(reader) <= _MOST_INTENSITY)


def _intensity(layer: Layer) -> float:
    outputs, *window = map(int, layer.input(1).shape)
    depth, columns = math.prod(window), outputs / layer.attributes["groups"]
    return float(depth * columns / (depth + columns))


def _overlap(chain: Sequence[Layer]) -> float:
    """The lines of the first stage's result that two neighbouring bands both need, counted in the last stage's."""
    lines = 0.0
    for layer in chain[1:]:
        stride, dilation = ((layer.attributes[name] or (1,))[0] for name in ("strides", "dilations"))
        reach = (int(layer.input(1).shape[1]) - 1) * dilation + 1
        lines = (lines + max(0, reach - stride)) / stride
    return lines


def _as_one_layer(chain: list[Layer]) -> Layer:
    inputs, stages = [chain[0].inputs[0]], []
    for layer in chain:
        operands = slice(len(inputs), len(inputs) + len(layer.inputs) - 1)
        stages.append(Stage(operands, layer.attributes, layer.output.info, layer.rounding))
        inputs += layer.inputs[1:]
    return replace(
        chain[0],
        op="ConvChain",
        rounding=next((layer.rounding for layer in chain if layer.rounding), ""),
        inputs=tuple(inputs),
        outputs=chain[-1].outputs,
        attributes={"stages": tuple(stages)},
        sources=tuple(source for layer in chain for source in layer.sources),
    )


def _stage_layers(fused: Layer) -> list[Layer]:
    """The inverse of `_as_one_layer`."""
    x, layers = fused.input(0), []
    for stage in fused.attributes["stages"]:
        inputs, x = (x, *fused.inputs[stage.operands]), Tensor(stage.result)
        own = {"inputs": inputs, "outputs": (x,), "attributes": stage.attributes, "rounding": stage.rounding}
        layers.append(replace(fused, op="Conv", **own))
    return layers


def _stage_workload(stage: Layer, kernels: Kernels) -> AccWorkload:
    """Only a stage that may be rounded takes a kernel which some instruction sets lack."""
    workload = choose(stage, kernels if stage.rounding else None)
    assert not isinstance(workload, str)
    return workload(stage, kernels)


class _BoundStage(NamedTuple):
    """As the compiled `Bands` takes it."""

    step: Any
    shape: tuple[int, ...]
    window: Window
    bands: TensorHandle | None


class _Memory(NamedTuple):
    """The maps between the stages, in two forms that share one block of scratch."""

    whole: list[TensorHandle]
    bands: list[TensorHandle]


def _in_cache_lines(shape: Sequence[int]) -> int:
    """Its floats, rounded up."""
    return (math.prod(shape) + 15) // 16 * 16


def _lay_out(
    binding: Binding, maps: Sequence[tuple[int, ...]], held: Sequence[tuple[int, ...]], is_banded: bool
) -> _Memory:
    """Whole maps take turns in two places. Bands lie one after the other."""
    even, odd = (reduce(larger, map(_in_cache_lines, maps[first::2]), 0) for first in range(2))
    starts = [0]
    for shape in held:
        starts.append(starts[-1] + _in_cache_lines(shape))
    scratch = scratch_tensor(binding, (select(is_banded, starts.pop(), even + odd),))
    return _Memory(
        whole=[reshaped(scratch, shape, even if index % 2 else 0) for index, shape in enumerate(maps)],
        bands=[reshaped(scratch, shape, start) for shape, start in zip(held, starts, strict=True)],
    )


class Bands(AccWorkload):
    kernel = "bands of tiles and strips"
    takes_row_pitch = True

    def __init__(self, layer: Layer, kernels: Kernels) -> None:
        super().__init__(layer, kernels)
        self._stages: tuple[Stage, ...] = layer.attributes["stages"]
        chain = _stage_layers(layer)
        self._fewest_thread_lines = max(1, math.ceil(_LINES_PER_OVERLAP * _overlap(chain)))
        self._channels_per_float = 2 if _keeps_halves(chain) else 1
        if self._channels_per_float == 2:
            self._workloads, self.kernel = half_stages(chain, kernels), "bands of tiles and strips in float16"
        else:
            self._workloads = [_stage_workload(stage, kernels) for stage in chain]
            if layer.rounding:
                self.kernel = f"bands of strips and of tiles in {layer.rounding}"
        for stage, member in zip(self._stages, self._workloads, strict=True):
            self.packed |= {stage.operands.start - 1 + index for index in member.packed}
            self.packed_bytes += member.packed_bytes

    def bind(self, binding: Binding) -> Steps:
        """It sets no condition on the sizes, so one plan serves those that are banded and those that are not."""
        shapes = stage_shapes(*binding.shapes, stages=self._stages)
        windows = [
            sliding_window(x[1:3], binding.shapes[stage.operands.start][1:3], stage.attributes)
            for x, stage in zip(shapes[:-1], self._stages, strict=True)
        ]
        maps = [(*shape[:-1], shape[-1] // self._channels_per_float) for shape in shapes[1:-1]]
        batch, height = shapes[-1][:2]
        image_bytes = [4 * math.prod(shape[1:]) for shape in maps]
        is_large = batch * reduce(larger, image_bytes) >= LARGE_MAP_BYTES
        is_banded: Any = select(is_large, batch * height >= binding.threads * self._fewest_thread_lines, 0)
        lines_that_fit = larger(FEWEST_BAND_LINES, BAND_BYTES * height // larger(1, sum(image_bytes)))
        lines = band_lines = larger(1, smaller(lines_that_fit, batch * height // binding.threads))
        held: list[tuple[int, ...]] = []
        for window, (_, map_height, *line) in zip(windows[:0:-1], maps[::-1], strict=True):
            reach = (window.kernel[0] - 1) * window.dilations[0] + 1
            lines = smaller(map_height, (lines - 1) * window.strides[0] + reach)
            held.insert(0, (binding.threads, lines, *line))
        memory = _lay_out(binding, maps, held, is_banded)

        inputs, outputs, bound = [binding.inputs[0], *memory.whole], [*memory.whole, binding.output], []
        for index, (stage, workload) in enumerate(zip(self._stages, self._workloads, strict=True)):
            x = inputs[index]
            own = replace(
                binding,
                inputs=[x, *binding.inputs[stage.operands]],
                outputs=[outputs[index]],
                shapes=[x.shape, *binding.shapes[stage.operands]],
                attributes=stage.attributes,
            )
            (step,) = workload.bind(own)
            bound.append(_BoundStage(step, x.shape, windows[index], [*memory.bands, None][index]))
        return bands.Bands(stages=bound, is_banded=is_banded, band_lines=band_lines, workspace=binding).steps()
