"""How many threads to use, and the pools that networks share."""

import math
import os
from pathlib import Path
from weakref import WeakValueDictionary

from armnn_py._ext.pool import THREAD_LIMIT, ThreadPool
from armnn_py.errors import InputError

_pools: WeakValueDictionary[int, ThreadPool] = WeakValueDictionary()


def default_threads() -> int:
    """The processors that this process may use, by its affinity mask and its cgroup's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files).split())
        except (OSError, ValueError):  # No such cgroup, or a quota of "max".
            continue
        if quota > 0:
            count = min(count, math.ceil(quota / period))
    return min(count, THREAD_LIMIT)


def shared_pool(threads: int | None) -> ThreadPool:
    """One pool per size, so that the models of a pipeline do not spin against each other."""
    if threads is None:
        threads = default_threads()
    if not hasattr(threads, "__index__") or not 1 <= threads <= THREAD_LIMIT:
        raise InputError(f"threads must be a whole number from 1 to {THREAD_LIMIT}, not {threads!r}.")
    return _pools.setdefault(int(threads), ThreadPool(threads))
