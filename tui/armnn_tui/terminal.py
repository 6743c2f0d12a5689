"""Keeping other code's input and output away from the screen."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lent_to(output: int | None) -> Iterator[None]:
    """Textual gets the terminal on descriptors of its own, and the standard ones lead to `output`, or nowhere.

    So neither a driver's compiler, a program's logging nor its child processes can write over the screen or take keys.
    """
    names, saved = ("__stdin__", "__stdout__", "__stderr__"), [os.dup(number) for number in range(3)]
    streams = [getattr(sys, name) for name in names]
    with open(os.devnull, "r+") as nowhere:
        for number, name in enumerate(names):
            # Textual draws on standard error, which may be redirected though standard output is a terminal.
            own = open(saved[min(number, 1)], "w" if number else "r", encoding="utf-8", closefd=False)  # noqa: SIM115
            setattr(sys, name, own)
            os.dup2(output if number and output else nowhere.fileno(), number)
    try:
        yield
    finally:
        for number, (name, stream) in enumerate(zip(names, streams, strict=True)):
            setattr(sys, name, stream)
            os.dup2(saved[number], number)
