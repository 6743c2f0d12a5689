"""Choosing an instruction set, and reaching the kernel modules that were built for it."""

import os
import warnings
from functools import cache
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from typing import TYPE_CHECKING

from armnn_py import _ext
from armnn_py._ext.instruction_sets import INSTRUCTION_SETS, InstructionSet
from armnn_py._ext.processor import has_feature
from armnn_py.backends.cpu_acc.weight_memory import WeightMemory
from armnn_py.errors import BackendError, BackendWarning


def _provider(isa: InstructionSet, kernel: str) -> InstructionSet:
    """The set itself or its nearest base that compiles the kernel. If none does, the last base."""
    while isa.base and not isa.compiles(kernel):
        isa = INSTRUCTION_SETS[isa.base]
    return isa


def _module_name(isa: InstructionSet, kernel: str) -> str:
    return f"armnn_py._ext.{_provider(isa, kernel).name}.{kernel}"


@cache
def available_isas() -> tuple[str, ...]:
    """The instruction sets that this processor has and that were built, best first."""
    present = [isa for isa in INSTRUCTION_SETS.values() if all(map(has_feature, isa.features))]
    return tuple(isa.name for isa in present if _is_built(isa))


def automatic_isas() -> list[str]:
    """Those of `available_isas` that may be chosen without being named."""
    return [name for name in available_isas() if INSTRUCTION_SETS[name].is_automatic]


def _is_built(isa: InstructionSet) -> bool:
    kernel = isa.kernels[0] if isa.base else "product"
    stem = os.path.join(_ext.__path__[0], isa.name, kernel)
    return any(os.path.exists(stem + suffix) for suffix in EXTENSION_SUFFIXES)


class Kernels:
    """The compiled modules of ext/acc as attributes, each imported when it is first used, and their weights' memory."""

    def __init__(self, isa: str | None = None) -> None:
        isas, self.weight_memory = available_isas(), WeightMemory()
        self.isa = isa or os.environ.get("ARMNN_ISA") or next(iter(automatic_isas()), "baseline")
        if self.isa not in isas:
            raise BackendError(
                f"the instruction set {self.isa!r} (from the option 'isa' or ARMNN_ISA) cannot be used here. "
                f"This processor and build have: {', '.join(isas) or 'none; run `make build`'}."
            )
        if self.has("matrix_unit") and not self.matrix_unit.request_permission():
            asked, self.isa = self.isa, str(INSTRUCTION_SETS[self.isa].base)
            message = f"The operating system refuses this process AMX's tiles, so {self.isa} runs in place of {asked}."
            warnings.warn(message, BackendWarning, stacklevel=2)

    @property
    def constructor_arguments(self) -> dict[str, str]:
        """As the cache stores it."""
        return {"isa": self.isa}

    def has(self, kernel: str) -> bool:
        return _provider(INSTRUCTION_SETS[self.isa], kernel).compiles(kernel)

    if TYPE_CHECKING:
        from armnn_py._ext.amx import matrix_unit
        from armnn_py._ext.baseline import (
            attention,
            depthwise,
            elementwise,
            fourier,
            group_norm,
            int_blocks,
            int_depthwise,
            int_elementwise,
            int_product,
            int_reduction,
            int_row,
            line_winograd,
            movement,
            normalization,
            product,
            ranking,
            recurrence,
            reduction,
            rotary,
            sampling,
            suppression,
            trees,
            typed,
            unpacked_product,
            winograd,
        )
        from armnn_py._ext.neon import int_columns
        from armnn_py._ext.neondot import rounded_product
    else:

        def __getattr__(self, name: str) -> object:
            if name.startswith("_"):
                raise AttributeError(name)
            module = import_module(_module_name(INSTRUCTION_SETS[self.isa], name))
            setattr(self, name, module)
            return module
