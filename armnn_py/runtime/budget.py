"""Keeping the working memory of several networks within one budget."""

from typing import Protocol
from weakref import WeakSet

from armnn_py.errors import InputError
from armnn_py.locks import fork_safe_lock


class Tenant(Protocol):
    last_used: int

    @property
    def working_bytes(self) -> int: ...

    def release_idle_memory(self) -> None: ...


class MemoryBudget:
    """A run is never refused: while those in progress need more than the budget, it is exceeded until they end."""

    def __init__(self, limit: int) -> None:
        if not isinstance(limit, int | float) or not limit >= 0:
            raise InputError(f"memory_budget is a number of bytes, not {limit!r}.")
        self.limit = limit
        self._tenants: WeakSet[Tenant] = WeakSet()
        self._lock = fork_safe_lock()

    def add(self, tenant: Tenant) -> None:
        with self._lock:
            self._tenants.add(tenant)

    def make_room(self, size: int) -> None:
        """Release idle networks, the least recently used first, until `size` more bytes fit."""
        with self._lock:
            tenants = sorted(self._tenants, key=lambda tenant: tenant.last_used)
        for tenant in tenants:
            if size + sum(other.working_bytes for other in tenants) <= self.limit:
                return
            tenant.release_idle_memory()
