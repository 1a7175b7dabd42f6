"""CEL's comparisons as formulas."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Call, Expr, ListOf, Literal, Name
from driftcheck.apiserver.go import times
from driftcheck.apiserver.solver import places
from driftcheck.apiserver.solver.formulas import BELOW, FALSE, TRUE, Formula, both, either, fact, negated
from driftcheck.apiserver.solver.scalars import ABOVE, MINIMUM
from driftcheck.apiserver.solver.terms import Known, Place, places_in, subject_of

OPERATORS = ("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "@in")
Counter = Callable[[Expr], Callable[[int], Formula] | None]
"""For a term that is a size: the formula that it is at least some number."""
_TYPES = {"int": "integer", "string": "string"}


class Truth(NamedTuple):
    yes: Formula
    no: Formula

    def inverse(self) -> Self:
        return self._replace(yes=self.no, no=self.yes)

    def is_defined(self) -> Formula:
        return either(self.yes, self.no)


def decided(formula: Formula, is_defined: Formula = TRUE) -> Truth:
    return Truth(both(is_defined, formula), both(is_defined, negated(formula)))


def compared(operator: str, left: Expr, right: Expr, counter: Counter) -> Truth | None:
    """None where only running it can tell."""
    if operator == "@in":
        found = _is_in(left, right)
        return None if found is None else decided(found)
    if not places_in(left) and not places_in(right) and not (isinstance(left, Literal) and isinstance(right, Literal)):
        return None
    if operator in ("_==_", "_!=_"):
        truth = decided(_equal(left, right, counter) or _equal(right, left, counter) or places.equal(left, right))
        return truth if operator == "_==_" else truth.inverse()
    less = _less(*((left, right) if operator in ("_<_", "_>=_") else (right, left)), counter)
    return less and (less if operator in ("_<_", "_>_") else less.inverse())


def _is_in(wanted: Expr, holder: Expr) -> Formula | None:
    is_map = isinstance(holder, Place | Known) and holder.reader.get("type") == "object"
    if is_map and isinstance(holder, Place | Known) and isinstance(wanted, Literal):
        return places.has(holder, str(wanted.value))
    if isinstance(holder, ListOf) and places_in(wanted):
        texts = [item.value for item in holder.items if isinstance(item, Literal) and item.kind == "string"]
        if len(texts) == len(holder.items):
            return places.is_one_of(wanted, list(texts))
    if not places.is_countable(holder):
        return None
    return places.count(1, holder, lambda key, value: places.equal(wanted, key or value))


def _equal(term: Expr, other: Expr, counter: Counter) -> Formula | None:
    """The forms that `places.equal` does not know."""
    match term, other:
        case Call("type", (Place() as value,)), Name(name) if name in _TYPES and nodes.INT_OR_STRING in value.reader:
            return places.is_kind(value, _TYPES[name])
        case Place(), Literal("null_type"):
            return FALSE
        case Place(), ListOf(()):
            return negated(places.size_at_least(term, 1))
        case _, Literal("int", int(number)) if at_least := counter(term):
            return both(at_least(number), negated(at_least(number + 1))) if number >= 0 else FALSE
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
    return decided(both(negated(places.equal(left, right)), is_below if first == left else negated(is_below)))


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
