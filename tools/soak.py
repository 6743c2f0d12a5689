"""Shows that nothing leaks over 100,000 runs, 1,000 loads and 1,000 shapes. Exits with 1 if something grows."""

import argparse
import gc
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import armnn_py

ALLOWED_GROWTH_MIB = 2


def small_model() -> bytes:
    rng = np.random.default_rng(0)
    weights = {"w": rng.standard_normal((16, 3, 3, 3), "f4"), "m": rng.standard_normal((16, 2048), "f4")}
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["features"], pads=[1] * 4),
        helper.make_node("Relu", ["features"], ["active"]),
        helper.make_node("ReduceMean", ["active"], ["pooled"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["pooled", "m"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, "height", "width"])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 2048])
    graph = helper.make_graph(nodes, "soak", [x], [y], [numpy_helper.from_array(v, k) for k, v in weights.items()])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def usage() -> np.ndarray:
    """Resident MiB, threads and open files."""
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    counts = [len(os.listdir(f"/proc/self/{what}")) for what in ("task", "fd")]
    return np.array([pages * os.sysconf("SC_PAGE_SIZE") / 2**20, *counts])


def stays_flat(title: str, count: int, action: Callable[[int], object]) -> bool:
    """Caches and allocators fill during a warm-up, which is not counted."""
    warm_up = max(count // 10, 40)
    for turn in range(warm_up):
        action(turn)
    before = usage()
    for turn in range(count):
        action(warm_up + turn)
    memory, threads, files = usage() - before
    print(f"{count:7,} {title:7}{memory:+6.2f} MiB {threads:+3.0f} threads {files:+3.0f} files", flush=True)
    return memory <= ALLOWED_GROWTH_MIB and threads <= 0 and files <= 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend")
    parser.add_argument("--share", type=float, default=1, help="do only this share of the work")
    arguments = parser.parse_args()
    x, thousand = np.ones((1, 3, 8, 8), np.float32), round(1000 * arguments.share)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "soak.onnx")).write_bytes(small_model())
        model = armnn_py.load(path, [arguments.backend], threads=2)
        model.run(np.ones((1, 3, 40, 40), np.float32))  # The largest shape, so that the arena has its final size.

        def load(turn: int) -> None:
            other = armnn_py.load(path, [arguments.backend], threads=2 + turn % 2)
            other.run(x)
            if turn % 4 < 2:  # The others are only dropped.
                other.close()

        verdicts = [
            stays_flat("runs", 100 * thousand, lambda _: model.run(x)),
            stays_flat("loads", thousand, load),
            stays_flat("shapes", thousand, lambda n: model.run(np.ones((1, 3, 1 + n // 40, 1 + n % 40), np.float32))),
        ]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
