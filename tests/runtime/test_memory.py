"""Working memory: when it is held, the budget, and that nothing leaks."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.graphs import noise
from support.mocks import chain

import armnn_py
from armnn_py import Runtime
from armnn_py.errors import InputError, RunError

X = noise(256)
ARENA = X.nbytes  # Of a chain of two layers.


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_freeing_working_memory_lowers_the_resident_size_by_the_arena():
    x = np.ones(16 << 20, np.float32)
    model = armnn_py.load(chain("Neg", "Abs", shape=x.shape), ["CpuRef"])
    model.run(x)
    assert model.loaded.working_bytes == x.nbytes
    before = resident_bytes()
    model.free_working_memory()
    assert before - resident_bytes() == pytest.approx(x.nbytes, rel=0.1)
    assert model.loaded.working_bytes == 0
    assert model.run(x)["y"].min() == 1


def test_a_budget_releases_the_least_recently_used_network():
    runtime = Runtime(memory_budget=2 * ARENA)
    models = [armnn_py.load(chain("Neg", "Exp", shape=X.shape), ["CpuRef"], runtime=runtime) for _ in range(3)]
    holders = []
    for index in (0, 1, 0, 2, 1):
        np.testing.assert_allclose(models[index].run(X)["y"], np.exp(-X), rtol=1e-6)
        holders.append([at for at, model in enumerate(models) if model.loaded.working_bytes])
    assert holders == [[0], [0, 1], [0, 1], [0, 2], [1, 2]]


def test_room_is_made_before_an_arena_is_allocated(mock_backend):
    runtime, held = Runtime(memory_budget=ARENA), []
    mock_backend("A", factory={}, before_allocating=lambda size: held.append(runtime.working_bytes))
    for model in [armnn_py.load(chain("Neg", "Exp", shape=X.shape), ["A"], runtime=runtime) for _ in range(2)]:
        model.run(X)
    assert held == [0, 0]


def test_a_network_over_the_budget_runs_and_then_lets_go():
    runtime = Runtime(memory_budget=10)
    armnn_py.load(chain("Neg", "Exp", shape=X.shape), ["CpuRef"], runtime=runtime).run(X)
    assert runtime.working_bytes == 0
    with pytest.raises(InputError, match="number of bytes"):
        Runtime(memory_budget="1GB")


@pytest.mark.parametrize(("raised", "seen"), [(MemoryError, RunError), (KeyboardInterrupt, KeyboardInterrupt)])
def test_a_model_works_after_a_failed_allocation(mock_backend, raised, seen):
    def before_allocating(size):
        if size > ARENA:
            raise raised

    mock_backend("A", "Neg", factory={})
    mock_backend("B", factory={}, before_allocating=before_allocating)
    model = armnn_py.load(chain("Neg", "Exp", "Abs", shape=["n"]), ["A", "B"])
    model.run(X)
    with pytest.raises(seen):
        model.run(noise(1000))
    assert model.loaded.working_bytes == 0
    np.testing.assert_array_equal(model.run(X)["y"], np.exp(-X))


def test_an_input_too_large_to_hold_is_a_run_error():
    with pytest.raises(RunError, match="out of memory"):
        armnn_py.load(chain("Neg", shape=["n"])).run(np.broadcast_to(np.float32(1), 1 << 50))


@pytest.mark.parametrize("backend", ["CpuAcc", "CpuRef"])
def test_memory_threads_and_files_stay_flat(backend):
    script = Path(__file__).parents[2] / "tools" / "soak.py"
    subprocess.run([sys.executable, script, backend, "--share", "0.03"], check=True, timeout=600)
