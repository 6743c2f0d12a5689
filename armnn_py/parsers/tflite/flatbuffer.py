"""Reading a flatbuffer from a stranger. Every offset and length is checked against the data before it is used."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from armnn_py.errors import ParseError
from armnn_py.graph import Array

_READERS = {code: struct.Struct("<" + code).unpack_from for code in "?bBHiIqQf"}


def damaged(what: str) -> ParseError:
    return ParseError(f"The TFLite file is damaged or cut short: {what}. Download or convert the model again.")


def span(data: memoryview, start: int, length: int) -> memoryview:
    if start < 0 or start + length > len(data):
        raise damaged(f"it points to bytes {start} to {start + length}, but has {len(data)}")
    return data[start : start + length]


def _scalar(data: memoryview, code: str, position: int) -> Any:
    """The position is never negative, which `struct` would count from the end."""
    try:
        return _READERS[code](data, position)[0]
    except struct.error:
        raise damaged(f"it points to byte {position}, but has {len(data)}") from None


class Table:
    """Fields go by their position in the schema. One that is absent reads as its default, None or empty."""

    __slots__ = ("data", "offsets", "position")

    def __init__(self, data: memoryview, reference: int = 0) -> None:
        """The table that the offset stored at `reference` points to. The file's root is at 0."""
        self.data = data
        self.position = reference + _scalar(data, "I", reference)
        layout = self.position - _scalar(data, "i", self.position)
        if layout < 0:
            raise damaged("it points to before its start")
        self.offsets = span(data, layout + 4, max(_scalar(data, "H", layout) - 4, 0) & ~1).cast("H")

    def _field(self, field: int) -> int:
        offset = self.offsets[field] if field < len(self.offsets) else 0
        return offset and self.position + offset

    def scalar(self, field: int, code: str, default: Any = 0) -> Any:
        """`code` is the field's type, as `struct` writes it."""
        position = self._field(field)
        return _scalar(self.data, code, position) if position else default

    def table(self, field: int) -> Table | None:
        position = self._field(field)
        return Table(self.data, position) if position else None

    def _vector(self, field: int, item_size: int) -> tuple[int, memoryview]:
        if not (position := self._field(field)):
            return 0, self.data[:0]
        position += _scalar(self.data, "I", position)
        return position + 4, span(self.data, position + 4, _scalar(self.data, "I", position) * item_size)

    def raw(self, field: int) -> memoryview:
        return self._vector(field, 1)[1]

    def text(self, field: int) -> str:
        return str(self.raw(field), "utf-8", "replace")

    def integers(self, field: int) -> list[int]:
        return self._vector(field, 4)[1].cast("i").tolist()

    def array(self, field: int, dtype: DTypeLike) -> Array:
        return np.frombuffer(self._vector(field, np.dtype(dtype).itemsize)[1], dtype)

    def tables(self, field: int) -> Tables:
        start, content = self._vector(field, 4)
        return Tables(self.data, start, len(content) // 4)


class Tables:
    """A vector of tables, each read when it is asked for."""

    __slots__ = ("count", "data", "start")

    def __init__(self, data: memoryview, start: int, count: int) -> None:
        self.data, self.start, self.count = data, start, count

    def at(self, index: int, what: str) -> Table:
        if not 0 <= index < self.count:
            raise damaged(f"it refers to {what} {index}, but has {self.count}")
        return Table(self.data, self.start + 4 * index)

    def __iter__(self) -> Iterator[Table]:
        return (Table(self.data, self.start + 4 * index) for index in range(self.count))
