"""The results of a folder job: a file with one JSON object on each line, which is also the job's memory."""

import fcntl
import json
import os
import time
from pathlib import Path
from typing import Any, Self

from armnn_py.cli.documents import to_json
from armnn_py.errors import InputError

FORMAT = 1
_OPENING = b'{"format": '
_SYNC_SECONDS = 1  # A power cut costs at most this much work. A killed process costs none.


class Journal:
    """Opening one reads what earlier attempts at the same job finished, and drops a line that was cut short."""

    def __init__(self, path: Path, job: str) -> None:
        self._title, self._job, self._synced = repr(str(path)), job, time.monotonic()
        self.done: dict[str, str | None] = {}
        """Each finished file's error, or None."""
        if path.exists() and not path.is_file():
            raise InputError(f"{self._title} is not a file, so a job could not resume from it.")
        self._file = path.open("a+b")
        try:
            self._lock()
            self._read()
        except BaseException:
            self._file.close()
            raise

    def _lock(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another job is writing {self._title}.") from None

    def _read(self) -> None:
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n") and _OPENING.startswith(line.rstrip(b"\0")[: len(_OPENING)]):
                self._file.truncate(self._file.tell() - len(line))
                return
            if line.strip():
                record = self._checked(line, number)
                self.done[record["file"]] = record.get("error")

    def _checked(self, line: bytes, number: int) -> Any:
        cure = "Choose another --output, or delete the file to start afresh."
        try:
            record = json.loads(line)
            if (version := record["format"]) != FORMAT:
                raise InputError(f"{self._title} has format {version!r}, and this version writes {FORMAT}. {cure}")
            job, _ = record["job"], os.fspath(record["file"])
        except (ValueError, LookupError, TypeError):
            raise InputError(f"Line {number} of {self._title} is not a result of `armnn run`. {cure}") from None
        if job != self._job:
            raise InputError(f"{self._title} holds results of another model, folder or set of options. {cure}")
        return record

    def add(self, record: dict[str, Any]) -> None:
        self._file.write(to_json({"format": FORMAT, "job": self._job, **record}).encode() + b"\n")
        self._file.flush()
        self.done[record["file"]] = record.get("error")
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            os.fsync(self._file)
            self._synced = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            os.fsync(self._file)
