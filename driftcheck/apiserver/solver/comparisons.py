"""CEL's comparisons as formulas."""

import math
import string
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

from driftcheck.apiserver import automata, nodes
from driftcheck.apiserver.cel.tree import Call, Expr, ListOf, Literal, Name
from driftcheck.apiserver.go import times
from driftcheck.apiserver.solver import places
from driftcheck.apiserver.solver.equality import equal
from driftcheck.apiserver.solver.formulas import (
    BELOW,
    FALSE,
    TRUE,
    Formula,
    all_of,
    any_of,
    both,
    either,
    fact,
    negated,
)
from driftcheck.apiserver.solver.scalars import ABOVE, MINIMUM, PATTERN
from driftcheck.apiserver.solver.terms import Known, Place, places_in, subject_of
from driftcheck.apiserver.validate import for_integers

OPERATORS = ("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "@in")
Counter = Callable[[Expr], Callable[[int], Formula] | None]
"""For a term that is a size: the formula that it is at least some number."""
Extent = tuple[float, float]
"""The least and the most that a term can be."""
_UNBOUNDED = (-math.inf, math.inf)
_CASE_CHANGES = {"lowerAscii": string.ascii_lowercase, "upperAscii": string.ascii_uppercase}
_TYPES = {"int": "integer", "string": "string"}


class Truth(NamedTuple):
    yes: Formula
    no: Formula
    is_defined: Formula
    """One of the two holds. Said directly, that seldom needs to know which."""

    def inverse(self) -> Self:
        return self._replace(yes=self.no, no=self.yes)


def decided(formula: Formula, is_defined: Formula = TRUE) -> Truth:
    return Truth(both(is_defined, formula), both(is_defined, negated(formula)), is_defined)


def conjunction(parts: list[Truth]) -> Truth:
    """One part that is false makes up for another's error."""
    yes, no, defined = zip(*parts, strict=True)
    return Truth(all_of(yes), any_of(no), either(all_of(defined), *no))


def among(cases: list[tuple[Formula, Truth]]) -> Truth:
    """The truth of whichever case's condition holds."""
    return Truth(*(any_of(both(condition, truth[at]) for condition, truth in cases) for at in range(3)))


def compared(operator: str, left: Expr, right: Expr, counter: Counter) -> Truth | None:
    """None where only running it can tell."""
    if operator == "@in":
        found = _is_in(left, right, counter)
        return None if found is None else decided(found)
    if not places_in(left) and not places_in(right) and not (isinstance(left, Literal) and isinstance(right, Literal)):
        return None
    if operator in ("_==_", "_!=_"):
        truth = decided(_equal(left, right, counter))
        return truth if operator == "_==_" else truth.inverse()
    if (outcome := by_extent(operator, extent(left), extent(right))) is not None:
        return decided(outcome)
    less = _less(*((left, right) if operator in ("_<_", "_>=_") else (right, left)), counter)
    return less and (less if operator in ("_<_", "_>_") else less.inverse())


def extent(term: Expr) -> Extent:
    """As far as the writer's keywords say. Only that of a number is ever finite."""
    match term:
        case Literal("int" | "double", int(number) | float(number)):
            return number, number
        case Place() if term.writer.get("type") == term.reader.get("type") == "integer":
            bounds = for_integers(term.writer)
            return bounds.get("minimum", -math.inf), bounds.get("maximum", math.inf)
        case Call("size", (Place() as value,)) if nodes.cel_type(value.reader) in ("string", "array"):
            return 0, value.writer.get("maxItems" if "items" in value.reader else "maxLength", math.inf)
    return _UNBOUNDED


def added(left: Extent, right: Extent) -> Extent:
    """Nothing is known of a sum that may overflow."""
    ends = left[0] + right[0], left[1] + right[1]
    return ends if all(abs(end) < 2**53 for end in ends) else _UNBOUNDED


def by_extent(operator: str, left: Extent, right: Extent) -> Formula | None:
    """TRUE or FALSE, where the extents settle an order."""
    if operator not in ("_<_", "_>=_", "_>_", "_<=_"):
        return None
    low, high = (left, right) if operator in ("_<_", "_>=_") else (right, left)
    if not (low[1] < high[0] or low[0] >= high[1]):
        return None
    return TRUE if (low[1] < high[0]) == (operator in ("_<_", "_>_")) else FALSE


def _is_in(wanted: Expr, holder: Expr, counter: Counter) -> Formula | None:
    is_map = isinstance(holder, Place | Known) and holder.reader.get("type") == "object"
    if is_map and isinstance(holder, Place | Known) and isinstance(wanted, Literal):
        return places.has(holder, str(wanted.value))
    if isinstance(holder, ListOf) and places_in(wanted):
        texts = [item.value for item in holder.items if isinstance(item, Literal) and item.kind == "string"]
        if len(texts) == len(holder.items) and not _changes_case(wanted):
            return places.is_one_of(wanted, list(texts))
    if not places.is_countable(holder):
        return None
    return places.count(1, holder, lambda key, value: _equal(wanted, key or value, counter))


def _changes_case(term: Expr) -> bool:
    return isinstance(term, Call) and term.function in _CASE_CHANGES and isinstance(term.target, Place)


def _equal(left: Expr, right: Expr, counter: Counter) -> Formula:
    return _special(left, right, counter) or _special(right, left, counter) or equal(left, right)


def _special(term: Expr, other: Expr, counter: Counter) -> Formula | None:
    """The forms that `equal` does not know."""
    match term, other:
        case Call("type", (Place() as value,)), Name(name) if name in _TYPES and nodes.INT_OR_STRING in value.reader:
            return places.is_kind(value, _TYPES[name])
        case Place(), Literal("null_type"):
            return FALSE
        case Place(), ListOf(()):
            return negated(places.size_at_least(term, 1))
        case _, Literal("int", int(number)) if at_least := counter(term):
            return both(at_least(number), negated(at_least(number + 1))) if number >= 0 else FALSE
        case Call(function, (), Place() as text), Literal(value=str(wanted)) if _changes_case(term):
            letters = _CASE_CHANGES[function]
            if any(sign in letters.swapcase() for sign in wanted):
                return FALSE
            signs = (f"[{sign}{sign.swapcase()}]" if sign in letters else automata.exactly(sign) for sign in wanted)
            return fact(PATTERN, text.path, f"^{''.join(signs)}$")
        case _, Call() | Known() if places_in(term) and (nanoseconds := _number(other)) is not None:
            return places.is_one_of(term, [nanoseconds])
    return None


def _less(left: Expr, right: Expr, counter: Counter) -> Truth | None:
    low, high = _number(left), _number(right)
    if low is not None and high is not None:
        return decided(TRUE if low < high else FALSE)
    if high is not None:
        at_least = counter(left)
        return decided(
            negated(at_least(math.ceil(high)) if at_least else fact(MINIMUM, subject_of(left), high)), _is_number(left)
        )
    if low is not None:
        at_least = counter(right)
        return decided(
            at_least(math.floor(low) + 1) if at_least else fact(ABOVE, subject_of(right), low), _is_number(right)
        )
    if not all(
        places_in(term) and (not isinstance(term, Place) or nodes.cel_type(term.reader)) for term in (left, right)
    ):
        return None
    first, second = sorted((left, right), key=repr)
    is_below = fact(BELOW, first, second)
    return decided(both(negated(equal(left, right)), is_below if first == left else negated(is_below)))


def _is_number(term: Expr) -> Formula:
    if not isinstance(term, Place) or nodes.cel_type(term.reader) in nodes.CONVERTED:
        return TRUE
    return places.is_kind(term, "integer", "number")


def _number(term: Expr) -> float | None:
    """A duration is its nanoseconds."""
    with suppress(ValueError):
        match term:
            case Literal("int" | "uint" | "double", int(number) | float(number)) if math.isfinite(number):
                return number
            case Call("duration", (Literal(value=str(text)),)):
                return times.duration(text)
            case Known(value=str(text)) if nodes.cel_type(term.reader) == "duration":
                return times.loose_duration(text)
    return None
