"""What the server's estimate knows about the size of a value. Its numbers stop at the largest of 64 bits."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from driftcheck.apiserver.cel.checker import Typed

LARGEST = 2**64 - 1


class Size(NamedTuple):
    least: int
    most: int

    def plus(self, other: Size) -> Size:
        return Size(min(self.least + other.least, LARGEST), min(self.most + other.most, LARGEST))

    def union(self, other: Size) -> Size:
        return Size(min(self.least, other.least), max(self.most, other.most))


UNKNOWN, ONE, EMPTY = Size(0, LARGEST), Size(1, 1), Size(0, 0)


class Entries(NamedTuple):
    """The sizes inside a list or map that the rule itself makes."""

    keys: Size
    values: Size


def both_entries(first: Entries | None, second: Entries | None) -> Entries | None:
    return Entries(first.keys.union(second.keys), first.values.union(second.values)) if first and second else None


class Path(NamedTuple):
    """The way from a variable to a value, which leads to the value's node in the schema.

    The server keeps it in a Go slice, so two paths that grow from one can share a cell and overwrite each other. Its
    estimate then takes one field's size for another's, and so must ours.
    """

    cells: list[str]
    length: int

    @property
    def names(self) -> list[str]:
        return self.cells[: self.length]

    def then(self, name: str) -> Path:
        cells = self.cells if self.length < len(self.cells) else self.cells + [""] * max(1, self.length)
        cells[self.length] = name
        return Path(cells, self.length + 1)


NO_PATH = Path([], 0)


@dataclass(slots=True)
class Value:
    """One part of a rule, after its cost was worked out."""

    typed: Typed
    cost: int
    path: Path = NO_PATH
    size: Size | None = None
    """Where that does not come from the schema, or has been looked up already."""
    entries: Entries | None = None
    size_as_item: Size | None = None
    """For a macro's variable: what its list says about it, which counts if nothing else is known."""


def scaled(number: int, factor: float) -> int:
    return min(math.ceil(float(min(number, LARGEST)) * factor), LARGEST)
