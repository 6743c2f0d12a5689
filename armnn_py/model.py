"""`load` and `Model`: a thin front over parsing, optimising and loading."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, Self

from armnn_py.backends import DEFAULT_BACKENDS
from armnn_py.errors import ParseError, RunError, are_names, check_argument
from armnn_py.events import Event, EventStream
from armnn_py.graph import Array, Layer, Network, TensorInfo
from armnn_py.locks import fork_safe_lock
from armnn_py.optimizer import optimize
from armnn_py.optimizer.selection import BackendOptions
from armnn_py.parsers import parse
from armnn_py.runtime import Runtime
from armnn_py.runtime.loaded import LoadedNetwork, State

_MOST_VARIANTS = 2


def load(
    source: Any,
    backends: Sequence[str] | None = None,
    *,
    threads: int | None = None,
    pin: Mapping[str, str] | None = None,
    backend_options: BackendOptions | None = None,
    fp16: bool = False,
    runtime: Runtime | None = None,
) -> Model:
    """Make a model ready to run, from a path, bytes, an `onnx.ModelProto` or a `Network`.

    Each layer goes to the first of `backends` that supports it; the default is CpuAcc, then CpuRef.
    `threads` defaults to the processors that this process may use.
    """
    check_argument("runtime", runtime, isinstance(runtime, Runtime | None), "a Runtime")
    backends = DEFAULT_BACKENDS if backends is None else tuple(backends) if isinstance(backends, list) else backends
    options = {"backends": backends, "pin": pin, "backend_options": backend_options, "fp16": fp16}
    return Model(source, options, threads, runtime)


class Model:
    """Made by `load`. Any number of threads may run one at the same time."""

    def __init__(self, source: Any, options: Mapping[str, Any], threads: int | None, runtime: Runtime | None) -> None:
        self._source = bytes(source) if isinstance(source, bytearray | memoryview) else source
        self._options, self._threads, self._edition = options, threads, _edition(source)
        self._runtime = runtime or Runtime()
        self._events, self._state, self._lock = EventStream(), State(), fork_safe_lock()
        self._variants: dict[tuple[frozenset[str], frozenset[str]], int] = {}
        self._overridable: set[str] = set()
        self._id = self._load((), ())
        if isinstance(source, str | os.PathLike):
            self._source = Path(os.fsdecode(source)).absolute()
        loaded = self.loaded
        self.inputs: dict[str, TensorInfo] = loaded.inputs
        self.outputs: dict[str, TensorInfo] = loaded.outputs
        self.layers: list[Layer] = loaded.optimized.layers
        self.metadata: dict[str, Any] = loaded.optimized.network.metadata

    def _load(self, keep: Collection[str], overridden: Collection[str]) -> int:
        network = self._source if isinstance(self._source, Network) else parse(self._source, overridden=overridden)
        self._overridable |= network.overridable
        optimized = optimize(network, keep=keep, **self._options)
        del network
        return self._runtime._load(optimized, self._threads, events=self._events, state=self._state, consume=True)

    @property
    def loaded(self) -> LoadedNetwork:
        """The runtime's own object, for inspection."""
        if (loaded := self._runtime.networks.get(self._id)) is None:
            raise RunError("The model is closed.")
        return loaded

    def run(
        self, inputs: Any, *, out: Mapping[str, Array] | None = None, outputs: Sequence[str] | None = None
    ) -> dict[str, Any]:
        """Run on a dict of inputs, or on the only input. The results are the caller's to keep.

        `out` gives arrays to write outputs into. `outputs` asks for these tensors instead of the model's outputs;
        any that the file names will do, though the first call with a new one loads the model again.
        """
        if outputs is None and not self._overridable:
            return self.loaded.run(inputs, out)
        check_argument("outputs", outputs, outputs is None or are_names(outputs), "a list of tensor names")
        names = list(self.outputs) if outputs is None else [outputs] if isinstance(outputs, str) else list(outputs)
        fed = inputs.keys() & self._overridable if isinstance(inputs, Mapping) else ()
        results = self._variant(frozenset(names).difference(self.outputs), frozenset(fed)).run(inputs, out)
        return {name: results[name] for name in names}

    def _variant(self, keep: frozenset[str], overridden: frozenset[str]) -> LoadedNetwork:
        """The model with more outputs, or with some initialisers as inputs."""
        if not keep and not overridden:
            return self.loaded
        with self._lock:
            if self._id not in self._runtime.networks:
                raise RunError("The model is closed.")
            if (keep, overridden) not in self._variants:
                if _edition(self._source) != self._edition:
                    raise ParseError(f"{str(self._source)!r} has changed or gone since it was loaded. Load it again.")
                self._variants[keep, overridden] = self._load(sorted(keep), overridden)
                if len(self._variants) > _MOST_VARIANTS:
                    # Not closed, since another thread may be about to run it. It goes with its last user.
                    self._runtime.networks.pop(self._variants.pop(next(iter(self._variants))), None)
            return self._runtime.network(self._variants[keep, overridden])

    def record(self) -> AbstractContextManager[list[Event]]:
        """Collect events into a list, which is complete when the block ends."""
        return self._events.record()

    def _networks(self) -> dict[int, LoadedNetwork]:
        ids = {self._id, *self._variants.values()}
        return {id: network for id, network in list(self._runtime.networks.items()) if id in ids}

    def free_working_memory(self) -> None:
        """Give the arenas back to the system. The next run acquires them again."""
        for network in self._networks().values():
            network.free_working_memory()

    def reset_state(self) -> None:
        """Clear what a stateful model remembers of earlier runs."""
        self._state.reset()

    def close(self) -> None:
        with self._lock:
            for network_id in self._networks():
                self._runtime.unload_network(network_id)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(f"{k}: {v}" for k, v in side.items()) for side in (self.inputs, self.outputs))
        return f"<Model ({inputs}) -> ({outputs})>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the path or the bytes, and the options. Unpickling loads the model afresh."""
        return partial(load, threads=self._threads, **self._options), (self._source,)


def _edition(source: Any) -> tuple[int, int] | None:
    """What tells one content of a file from the next."""
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(source):
        return None
    status = os.stat(source)
    return status.st_size, status.st_mtime_ns
