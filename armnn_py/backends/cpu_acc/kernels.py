"""Choosing an instruction set, and reaching the kernel modules that were built for it."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from armnn_py._ext.processor import instruction_sets
from armnn_py.errors import BackendError

# These sets add only integer instructions, and take their float kernels from another.
_FLOAT_SETS = {"avx512vnni": "avx512", "neondot": "neon"}


@cache
def available_isas() -> tuple[str, ...]:
    """The instruction sets that this processor has and that were built, best first."""
    built = [isa for isa in instruction_sets() if find_spec(f"armnn_py._ext.{_FLOAT_SETS.get(isa, isa)}.product")]
    return tuple(built)


class Kernels:
    """The compiled modules of ext/acc as attributes, each imported when it is first used."""

    def __init__(self, isa: str | None = None) -> None:
        isas = available_isas()
        self.isa = isa or os.environ.get("ARMNN_ISA") or next(iter(isas), "baseline")
        if self.isa not in isas:
            raise BackendError(
                f"the instruction set {self.isa!r} (from the option 'isa' or ARMNN_ISA) cannot be used here. "
                f"This processor and build have: {', '.join(isas) or 'none; run `make build`'}."
            )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        isa = self.isa if name.startswith("int_") else _FLOAT_SETS.get(self.isa, self.isa)
        setattr(self, name, module := import_module(f"armnn_py._ext.{isa}.{name}"))
        return module
