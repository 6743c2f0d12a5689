"""The names of a model's classes."""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from armnn_py.errors import InputError
from armnn_py.graph import Network
from armnn_py.inputs.metadata import carried

_NUMBERED = re.compile(r"(\d{1,9})(?:\s*[:,;)]\s*|\.?\s+)(\S.*)")


@dataclass(frozen=True, slots=True)
class Labels:
    lines: tuple[str, ...]
    path: Path | None = None
    """None for those that the model carries."""

    def names(self, classes: int) -> Sequence[str] | None:
        """A name for each of this many classes, or None if the labels are for another number.

        Leading numbers count from 0 or from 1, or else from 0 with gaps. Any others are part of the names.
        """
        matches = [match for line in self.lines if (match := _NUMBERED.fullmatch(line))]
        numbered = {int(match[1]): match[2] for match in matches}
        if numbered and len(numbered) == sum(map(bool, self.lines)):
            first, last = min(numbered), max(numbered)
            if last - first + 1 == classes and (first == 0 or (first == 1 and len(numbered) == classes)):
                return [numbered.get(first + index, "") for index in range(classes)]
        return self.lines if len(self.lines) == classes else None

    def mismatch(self, counts: Sequence[int]) -> str:
        """Why the labels fit none of the outputs, which have these numbers of classes."""
        count = len(self.lines)
        if not counts:
            return f"The labels in {str(self.path)!r} fit no output: none is a list of scores for classes."
        message = f"{str(self.path)!r} has {count} labels, but the model has {' or '.join(map(str, counts))} classes."
        if "" in self.lines:
            return f"{message} Line {self.lines.index('') + 1} is blank, and counts as a label."
        if count - 1 in counts:
            return f"{message} If its first line, {self.lines[0]!r}, is a heading or a background class, remove it."
        if count + 1 in counts:
            return f"{message} If the model's first class is the background, add a first line for it."
        return message


def read_labels(path: Path) -> Labels:
    """One label on each line, in UTF-8 or UTF-16. In a .csv file, the cells of a row make a line."""
    try:
        data = path.read_bytes()
        lines = data.decode(json.detect_encoding(data)).splitlines()
        if path.suffix.lower() == ".csv":
            lines = [", ".join(filter(None, map(str.strip, row))) for row in csv.reader(lines, skipinitialspace=True)]
        return _labels("\n".join(lines), path)
    except csv.Error as fault:
        raise InputError(f"The labels in {str(path)!r} are not a table of comma-separated values: {fault}.") from fault
    except OSError as fault:
        raise InputError(f"Cannot read {str(path)!r}: {fault.strerror}.") from fault
    except UnicodeError as fault:
        raise InputError(f"The labels in {str(path)!r} are not UTF-8 or UTF-16 text. Save them as UTF-8.") from fault


def model_labels(network: Network) -> Labels | None:
    given = carried(network, "labels")
    return _labels(given if isinstance(given, str) else "\n".join(given), None) if given else None


def _labels(text: str, path: Path | None) -> Labels:
    return Labels(tuple(line.strip() for line in text.rstrip().splitlines()), path)
