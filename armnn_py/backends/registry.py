"""Backends by their string ids."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, TypeAlias

from armnn_py.backends.contract import Backend
from armnn_py.errors import ArmnnError, BackendError, check_argument
from armnn_py.plugins import installed_plugins

BackendFactory: TypeAlias = Callable[[Mapping[str, Any]], Backend]
"""Takes the backend's options. A Backend subclass is one."""

DEFAULT_BACKENDS = ("CpuAcc", "CpuRef")


class BackendRegistry:
    """The backends that were registered, and after them those of installed plug-ins."""

    def __init__(self) -> None:
        self._factories: dict[str, BackendFactory] = {}

    def ids(self) -> list[str]:
        return list(dict.fromkeys([*self._factories, *installed_plugins()]))

    def __contains__(self, id: str) -> bool:
        return id in self._factories or id in installed_plugins()

    def register(self, id: str, factory: BackendFactory) -> None:
        check_argument("id", id, isinstance(id, str), "a string")
        check_argument("factory", factory, callable(factory), "a Backend subclass, or a function that makes a backend")
        if id in self._factories:
            raise BackendError(f"A backend named {id!r} is already registered. Known: {', '.join(self.ids())}.")
        self._factories[id] = factory

    def unregister(self, id: str) -> None:
        self._factory(id)
        self._factories.pop(id, None)

    def create(self, id: str, options: Mapping[str, Any] | None = None) -> Backend:
        """Raises BackendError if the id is unknown or the backend cannot work here."""
        factory = self._factory(id)
        if isinstance(factory, ImportError):
            raise BackendError(f"The plug-in {id} is broken: {factory}")
        try:
            return factory(options or {})
        except ArmnnError:
            raise
        except Exception as fault:
            raise BackendError(f"Making {id} raised {type(fault).__name__}: {fault}") from fault

    def _factory(self, id: str) -> BackendFactory | ImportError:
        if id not in self:
            raise BackendError(f"There is no backend named {id!r}. Known: {', '.join(self.ids())}.")
        return self._factories.get(id) or installed_plugins()[id]


def imported_when_used(module: str, name: str) -> BackendFactory:
    return lambda options: getattr(import_module(module), name)(options)


backend_registry = BackendRegistry()
backend_registry.register("GpuAcc", imported_when_used("armnn_py.backends.gpu_acc", "GpuAccBackend"))
backend_registry.register("CpuAcc", imported_when_used("armnn_py.backends.cpu_acc", "CpuAccBackend"))
backend_registry.register("CpuRef", imported_when_used("armnn_py.backends.cpu_ref", "CpuRefBackend"))
