"""Other runtimes' Python interfaces, as thin layers over this one."""

import sys
from importlib import import_module
from types import ModuleType

from armnn_py.errors import InputError

__all__ = ["install"]

_REPLACEABLE = ("onnxruntime", "pyarmnn")


def install(name: str) -> ModuleType:
    """Make `import onnxruntime` or `import pyarmnn` give our module, for the rest of this process."""
    if name not in _REPLACEABLE:
        raise InputError(f"There is no stand-in for {name!r}. There are: {', '.join(_REPLACEABLE)}.")
    module = import_module(f"{__name__}.{name}")
    if sys.modules.setdefault(name, module) is not module:
        raise InputError(f"The real {name} is already imported. Call install({name!r}) before anything imports it.")
    return module
