"""What the server's estimate knows about the size of a value. Its numbers stop at the largest of 64 bits."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from driftcheck.apiserver.cel.checker import TypedExpr

LARGEST = 2**64 - 1


class SizeRange(NamedTuple):
    """The least and the most that a value's size can be."""

    least: int
    most: int

    def plus(self, other: SizeRange) -> SizeRange:
        """Return the range of the sum of two sizes."""
        return SizeRange(min(self.least + other.least, LARGEST), min(self.most + other.most, LARGEST))

    def union(self, other: SizeRange) -> SizeRange:
        """Return the range that covers both."""
        return SizeRange(min(self.least, other.least), max(self.most, other.most))


UNKNOWN, ONE, EMPTY = SizeRange(0, LARGEST), SizeRange(1, 1), SizeRange(0, 0)


class EntrySizes(NamedTuple):
    """The sizes inside a list or map that the rule itself makes."""

    keys: SizeRange
    values: SizeRange


def merge_entry_sizes(first: EntrySizes | None, second: EntrySizes | None) -> EntrySizes | None:
    """Return the sizes that cover the entries of both, or None if either is not known."""
    return EntrySizes(first.keys.union(second.keys), first.values.union(second.values)) if first and second else None


class SizePath(NamedTuple):
    """The way from a variable to a value, which leads to the value's node in the schema.

    The server keeps it in a Go slice, so two paths that grow from one can share a cell and overwrite each other. Its
    estimate then takes one field's size for another's, and so must ours.
    """

    cells: list[str]
    length: int

    @property
    def names(self) -> list[str]:
        """The steps of the path."""
        return self.cells[: self.length]

    def then(self, name: str) -> SizePath:
        """Return the path with one more step. As Go's append does, it may overwrite a shared cell."""
        cells = self.cells if self.length < len(self.cells) else self.cells + [""] * max(1, self.length)
        cells[self.length] = name
        return SizePath(cells, self.length + 1)


NO_PATH = SizePath([], 0)


@dataclass(slots=True)
class Estimate:
    """The estimated cost and size of one part of a rule."""

    typed: TypedExpr
    cost: int
    path: SizePath = NO_PATH
    size: SizeRange | None = None
    """Where that does not come from the schema, or has been looked up already."""
    entries: EntrySizes | None = None
    size_as_item: SizeRange | None = None
    """For a macro's variable: what its list says about it, which counts if nothing else is known."""


def scale_up(number: int, factor: float) -> int:
    """Multiply by a factor and round up, stopping at the largest 64-bit number."""
    return min(math.ceil(float(min(number, LARGEST)) * factor), LARGEST)
