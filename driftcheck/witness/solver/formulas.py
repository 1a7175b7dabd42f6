"""Formulas: statements about an object that is not known yet. A negation is always pushed down to the facts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

ValuePath = tuple[str | int, ...]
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
    """An elementary statement about a path or a term. Its test is one of the above, or one from `scalars`."""

    test: str
    subject: Any
    """A path or a term."""
    operand: Any = None


class Fact(NamedTuple):
    """An atom, or its negation."""

    atom: Atom
    holds: bool = True


@dataclass(eq=False, slots=True)
class AtLeast:
    """The formula that at least so many of the parts hold. This is "and" and "or" too."""

    number: int
    parts: tuple[Formula, ...]
    negation: Formula | None = None
    """Kept by `negate`, as a search negates the same formula in many branches."""


@dataclass(frozen=True, eq=False)
class EntryCount:
    """The formula that at least so many entries of a list or a map meet a condition, or its negation."""

    number: int
    holder: ValuePath
    condition: Callable[[int], Formula]
    holds: bool = True
    counted: frozenset[int] = frozenset()
    """Entries that cannot be used again."""


@dataclass(eq=False, slots=True)
class LazyFormula:
    """A formula that is built once, and only if the search comes to it."""

    build: Callable[[], Formula]
    _built: Formula | None = None

    def formula(self) -> Formula:
        """Return the formula that this stands for."""
        if self._built is None:
            self._built = self.build()
        return self._built


Formula = Fact | AtLeast | EntryCount | LazyFormula
TRUE = AtLeast(0, ())
FALSE = AtLeast(1, ())


def is_position(step: str | int) -> bool:
    """Tell whether a step names a list item by its index, as opposed to just some entry."""
    return isinstance(step, int) and step <= FIRST


def fact(test: str, subject: Any, operand: Any = None) -> Formula:
    """Build the formula that an atom holds."""
    return Fact(Atom(test, subject, operand))


def at_least(number: int, parts: Iterable[Formula]) -> Formula:
    """Build the formula that at least `number` of the parts hold, simplified where parts are TRUE or FALSE."""
    open_parts = []
    for part in parts:
        if part is TRUE:
            number -= 1
        elif part is not FALSE:
            open_parts.append(part)
    if number <= 0 or number > len(open_parts):
        return TRUE if number <= 0 else FALSE
    if len(open_parts) == 1:
        return open_parts[0]
    if number == 1:
        return AtLeast(1, tuple(inner for part in open_parts for inner in _alternatives(part)))
    return AtLeast(number, tuple(open_parts))


def _alternatives(formula: Formula) -> tuple[Formula, ...]:
    """Return the parts of an "or", or else the formula alone."""
    return formula.parts if isinstance(formula, AtLeast) and formula.number == 1 else (formula,)


def all_of(parts: Iterable[Formula]) -> Formula:
    """Build the formula that every part holds."""
    given = list(parts)
    return at_least(len(given), given)


def any_of(parts: Iterable[Formula]) -> Formula:
    """Build the formula that some part holds."""
    return at_least(1, parts)


def both(*parts: Formula) -> Formula:
    """Build the formula that all the arguments hold."""
    return all_of(parts)


def either(*parts: Formula) -> Formula:
    """Build the formula that one or more of the arguments hold."""
    return any_of(parts)


def implies(given: Formula, then: Formula) -> Formula:
    """Build the formula that `then` holds if `given` does."""
    return TRUE if then is TRUE else either(negate(given), then)


def if_and_only_if(left: Formula, right: Formula) -> Formula:
    """Build the formula that both sides hold, or neither."""
    return both(implies(left, right), implies(right, left))


def count_entries(number: int, holder: ValuePath, condition: Callable[[int], Formula]) -> Formula:
    """Build the formula that at least `number` entries of a list or a map meet the condition."""
    return TRUE if number <= 0 else EntryCount(number, holder, cache(condition))


def negate(formula: Formula) -> Formula:
    """Return the formula's negation, pushed down to its facts."""
    if isinstance(formula, Fact):
        return Fact(formula.atom, not formula.holds)
    if isinstance(formula, AtLeast):
        if formula.negation is None:
            formula.negation = at_least(len(formula.parts) - formula.number + 1, map(negate, formula.parts))
        return formula.negation
    if isinstance(formula, EntryCount):
        return replace(formula, holds=not formula.holds)
    return LazyFormula(lambda: negate(formula.formula()))
