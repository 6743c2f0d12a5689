"""Installed packages that add backends, and operators for them, through the entry-point group `armnn_py.backends`."""

from functools import cache
from typing import Any

GROUP = "armnn_py.backends"


@cache
def installed_plugins() -> dict[str, Any]:
    """Import every plug-in. Gives each one's backend factory by id, or the exception that its import raised.

    Searching takes tens of milliseconds, so it waits until a backend or an operator is not among the built-in ones.
    """
    from importlib.metadata import entry_points

    found = {}
    for entry in entry_points(group=GROUP):
        try:
            found[entry.name] = entry.load()
        except Exception as fault:
            found[entry.name] = ImportError(f"importing {entry.value!r} raised {type(fault).__name__}: {fault}")
    return found
