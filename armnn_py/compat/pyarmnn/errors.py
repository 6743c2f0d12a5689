"""PyArmNN reports whatever Arm NN throws as a RuntimeError."""

from collections.abc import Iterator
from contextlib import contextmanager

from armnn_py import ArmnnError


class PyArmnnError(ArmnnError, RuntimeError):
    pass


@contextmanager
def as_runtime_errors() -> Iterator[None]:
    try:
        yield
    except PyArmnnError:
        raise
    except ArmnnError as fault:
        raise PyArmnnError(str(fault)) from fault
