"""The CPU backends of this machine, with each instruction set that is built and that the processor has."""

import importlib.util
import os

from armnn_py._ext.processor import instruction_sets


def _is_built(isa):
    folder = importlib.util.find_spec(f"armnn_py._ext.{isa}").submodule_search_locations[0]
    return any(name.endswith(".so") for name in os.listdir(folder))


ISAS = [os.environ["ARMNN_ISA"]] if os.environ.get("ARMNN_ISA") else list(filter(_is_built, instruction_sets()))

CPU_TARGETS = {"CpuRef": ("CpuRef", {})} | {f"CpuAcc-{isa}": ("CpuAcc", {"CpuAcc": {"isa": isa}}) for isa in ISAS}
"""{name: (backend, backend options)}"""
