"""Time GpuAcc beside PyTorch with cuDNN on one NVIDIA GPU, from host array to host array.

    python -m benchmarks.gpu [--tune] [--profile] [WORK...]     (needs torch with CUDA, and torchvision)

The models are made on the spot with seeded weights, and our results are checked against PyTorch's first.
PyTorch has batch norm folded and TF32 off, and gets the quicker of pageable and pinned transfers.
"""

import argparse
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import nn

import armnn_py

SECONDS = 0.5  # For each figure.
LOADING = """
import sys, time, numpy, armnn_py
started = time.perf_counter()
armnn_py.load(sys.argv[1], ["GpuAcc"]).run(numpy.zeros((1, 3, 224, 224), "f4"))
print(time.perf_counter() - started)
"""


@dataclass(frozen=True)
class Work:
    model: str
    batch: int
    fp16: bool = False


WORKS = {
    "resnet50-1": Work("resnet50", 1),
    "mobilenet_v2-1": Work("mobilenet_v2", 1),
    "encoder-1x128": Work("encoder", 1),
    "resnet50-32": Work("resnet50", 32),
    "mobilenet_v2-32": Work("mobilenet_v2", 32),
    "mobilenet_v2-32-fp16": Work("mobilenet_v2", 32, fp16=True),
    "resnet50-32-fp16": Work("resnet50", 32, fp16=True),
}


class EncoderBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.projections = heads, nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.mix, self.norms = nn.Linear(width, width), nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        q, k, v = (f(x).view(*x.shape[:2], self.heads, -1).transpose(1, 2) for f in self.projections)
        attended = nn.functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).reshape(x.shape)
        x = self.norms[0](x + self.mix(attended))
        return self.norms[1](x + self.feed(x))


class Encoder(nn.Module):
    """BERT at the size of MiniLM-L6."""

    def __init__(self, width: int = 384) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(30522, width), nn.Parameter(torch.randn(128, width))
        self.norm, self.blocks = nn.LayerNorm(width), nn.ModuleList(EncoderBlock(width, 12) for _ in range(6))

    def forward(self, ids: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
        x, mask = self.norm(self.words(ids) + self.places), (1 - attended[:, None, None].float()) * -1e4
        for block in self.blocks:
            x = block(x, mask)
        return x


@cache
def seeded(name: str) -> nn.Module:
    torch.manual_seed(0)
    if name == "encoder":
        return Encoder().eval()
    import torchvision
    from torch.fx.experimental.optimization import fuse

    model = torchvision.models.get_model(name)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0  # One batch sets the statistics, so that values neither vanish nor explode.
            nn.init.uniform_(module.weight, 0.2, 0.6)
            nn.init.uniform_(module.bias, 0.0, 0.5)
    with torch.no_grad():
        model(torch.randn(4, 3, 224, 224))
    return fuse(model.eval())


def inputs_for(work: Work) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    if work.model == "encoder":
        return {"ids": random.integers(0, 30522, (1, 128)), "attended": (np.arange(128)[None] < 120).astype(np.int64)}
    return {"pictures": random.standard_normal((work.batch, 3, 224, 224), np.float32)}


@cache
def exported(work: Work, open_batch: bool = False) -> bytes:
    feeds, file = inputs_for(work), io.BytesIO()
    arguments, axes = tuple(map(torch.from_numpy, feeds.values())), {name: {0: "batch"} for name in feeds}
    options = {"input_names": [*feeds], "output_names": ["y"], "dynamic_axes": axes if open_batch else None}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(seeded(work.model).cpu(), arguments, file, dynamo=False, opset_version=17, **options)
    return file.getvalue()


def milliseconds(run: Callable[[], object]) -> float:
    """The median, after a warm-up that also raises the device's clock."""
    times, started = [], time.perf_counter()
    while (before := time.perf_counter()) < started + SECONDS or len(times) < 10:
        run()
        times.append(time.perf_counter() - before)
    return 1e3 * statistics.median(times[len(times) // 4 :])


@torch.no_grad()
def time_pytorch(work: Work) -> tuple[dict[str, float], np.ndarray]:
    """Its times in float32, and its result."""
    model, arrays = seeded(work.model).cuda(), [*map(torch.from_numpy, inputs_for(work).values())]
    inputs, pinned = [x.cuda() for x in arrays], [x.pin_memory() for x in arrays]
    for _ in range(3):
        model(*inputs)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        output = model(*inputs)
    landing = output.cpu().pin_memory()

    def replay() -> torch.Tensor:
        graph.replay()
        return output

    def host_to_host(compute: Callable[[], torch.Tensor], pins: bool) -> np.ndarray:
        for target, staged, array in zip(inputs, pinned, arrays, strict=True):
            target.copy_(staged.copy_(array) if pins else array, non_blocking=True)
        return landing.copy_(compute()).numpy().copy() if pins else compute().cpu().numpy()

    times = {
        name: min(milliseconds(lambda f=compute, pins=pins: host_to_host(f, pins)) for pins in (False, True))
        for name, compute in {"eager": lambda: model(*inputs), "graph": replay}.items()
    }
    times["device"] = milliseconds(lambda: (replay(), torch.cuda.synchronize()))
    return times, host_to_host(replay, False)


def loaded(work: Work, **options: Any) -> armnn_py.Model:
    source = exported(Work(work.model, work.batch))
    return armnn_py.load(source, ["GpuAcc"], fp16=work.fp16, backend_options={"GpuAcc": options})


def layer_times(model: armnn_py.Model, feeds: dict[str, np.ndarray]) -> dict[str, float]:
    """Each layer's median time on the device, in ms."""
    with model.record() as events:
        for _ in range(9):
            model.run(feeds)
    on_device = {layer.name: list[float]() for layer in model.layers}
    for event in events:
        if event.kind == "layer":
            on_device[event.name].append(1e3 * event.seconds)
    return {name: statistics.median(times) for name, times in on_device.items()}


def time_ours(work: Work, expected: np.ndarray, profile: bool = False, **options: Any) -> tuple[float, float]:
    """(host to host, the sum of the layers' device times)."""
    feeds = inputs_for(work)
    with loaded(work, **options) as model:
        (found,) = model.run(feeds).values()
        error = np.abs(found - expected).max() / np.abs(expected).max()
        if not error <= (2e-2 if work.fp16 else 1e-4):
            raise SystemExit(f"{work} is off by {error:.1e} of its largest value")
        whole, layers = milliseconds(lambda: model.run(feeds)), layer_times(model, feeds)
        for layer in model.layers if profile else ():
            print(f"    {1e3 * layers[layer.name]:7.1f} us  {layer.op:10} {layer.input(0).info} -> {layer.output.info}")
    return whole, sum(layers.values())


def seconds_to_load() -> list[float]:
    """In two new processes. The first may have programs to build; the second finds them in the disk cache."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        file.write(exported(Work("resnet50", 1), open_batch=True))
        file.flush()
        return [float(subprocess.check_output([sys.executable, "-c", LOADING, file.name])) for _ in range(2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("works", nargs="*", default=[*WORKS], help=", ".join(WORKS))
    parser.add_argument("--tune", action="store_true", help="also time with tuned tiles")
    parser.add_argument("--profile", action="store_true", help="list each layer's device time")
    arguments = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}; ms\n")
    print("| Work | Ours | on device | Tuned | Eager | Graph | on device | Eager / ours | Graph / ours |")
    print("|---" * 9 + "|")
    baseline = cache(time_pytorch)
    for name in arguments.works:
        work = WORKS[name]
        theirs, expected = baseline(Work(work.model, work.batch))
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ARMNN_CACHE"] = folder  # Earlier tuning must not count as the default.
            ours, device = time_ours(work, expected, arguments.profile)
            tuned = f"{time_ours(work, expected, tune=True)[0]:.2f}" if arguments.tune else ""
        peer = " | ".join(f"{x:.2f}" for x in (*theirs.values(), theirs["eager"] / ours, theirs["graph"] / ours))
        print(f"| {name} | {ours:.2f} | {device:.2f} | {tuned} | {peer} |", flush=True)
    first, again = seconds_to_load()
    print(f"\nResNet-50 with an open batch loads and runs in {first:.2f} s, and again in {again:.2f} s")


if __name__ == "__main__":
    main()
