"""Statements about an object that is not known yet. A negation is always pushed down to the facts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

Path = tuple[str | int, ...]
"""SENT or STORED, then names and entries. An entry is some item of a list or a map: its number is not a position."""
SENT, STORED = "sent", "stored"
KEY = -1
"""After a map's entry, its key."""
FIRST = -2
"""The first item of a list. `FIRST - 1` is the second, and so on. Any entry may be the same item."""

# Atoms about a path. Any value is written, but a null.
WRITTEN, NULL = "written", "null"
# Atoms about terms: it has a value and not an error; it equals the operand; it is less, given that it is not equal.
DEFINED, SAME, BELOW = "defined", "same", "below"


class Atom(NamedTuple):
    """One of the above, or a test from `scalars`."""

    test: str
    subject: Any
    """A path or a term."""
    operand: Any = None


class Fact(NamedTuple):
    atom: Atom
    holds: bool = True


@dataclass(frozen=True, eq=False)
class AtLeast:
    """That so many of the parts hold. This is "and" and "or" too."""

    number: int
    parts: tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class Entries:
    """Whether at least so many entries of a list or a map meet a condition."""

    number: int
    holder: Path
    condition: Callable[[int], Formula]
    holds: bool = True
    counted: frozenset[int] = frozenset()
    """Entries that cannot be used again."""


@dataclass(frozen=True, eq=False)
class Later:
    """A formula that is only worked out if the search comes to it."""

    formula: Callable[[], Formula]


Formula = Fact | AtLeast | Entries | Later
TRUE = AtLeast(0, ())
FALSE = AtLeast(1, ())


def is_position(step: str | int) -> bool:
    return isinstance(step, int) and step <= FIRST


def fact(test: str, subject: Any, operand: Any = None) -> Formula:
    return Fact(Atom(test, subject, operand))


def at_least(number: int, parts: Iterable[Formula]) -> Formula:
    given = list(parts)
    open_parts = [part for part in given if part is not TRUE and part is not FALSE]
    number -= sum(part is TRUE for part in given)
    if number <= 0 or number > len(open_parts):
        return TRUE if number <= 0 else FALSE
    if len(open_parts) == 1:
        return open_parts[0]
    if number == 1:
        return AtLeast(1, tuple(inner for part in open_parts for inner in _alternatives(part)))
    return AtLeast(number, tuple(open_parts))


def _alternatives(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, AtLeast) and formula.number == 1 else (formula,)


def all_of(parts: Iterable[Formula]) -> Formula:
    given = list(parts)
    return at_least(len(given), given)


def any_of(parts: Iterable[Formula]) -> Formula:
    return at_least(1, parts)


def both(*parts: Formula) -> Formula:
    return all_of(parts)


def either(*parts: Formula) -> Formula:
    return any_of(parts)


def implies(given: Formula, then: Formula) -> Formula:
    return TRUE if then is TRUE else either(negated(given), then)


def alike(left: Formula, right: Formula) -> Formula:
    return both(implies(left, right), implies(right, left))


def later(formula: Callable[[], Formula]) -> Formula:
    return Later(cache(formula))


def entries(number: int, holder: Path, condition: Callable[[int], Formula]) -> Formula:
    return TRUE if number <= 0 else Entries(number, holder, cache(condition))


def negated(formula: Formula) -> Formula:
    if isinstance(formula, Fact):
        return Fact(formula.atom, not formula.holds)
    if isinstance(formula, AtLeast):
        return at_least(len(formula.parts) - formula.number + 1, map(negated, formula.parts))
    if isinstance(formula, Entries):
        return replace(formula, holds=not formula.holds)
    return later(lambda: negated(formula.formula()))
