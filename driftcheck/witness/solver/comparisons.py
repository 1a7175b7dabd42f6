"""Translate CEL's comparisons into formulas."""

import math
import string
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Call, Expr, ListOf, Literal, Name
from driftcheck.apiserver.go import times
from driftcheck.apiserver.validate import cast_bounds_to_int
from driftcheck.witness import pattern_search
from driftcheck.witness.solver import places
from driftcheck.witness.solver.equality import equal
from driftcheck.witness.solver.formulas import BELOW, FALSE, TRUE, Formula, all_of, any_of, both, either, fact, negate
from driftcheck.witness.solver.scalars import ABOVE, MINIMUM, PATTERN
from driftcheck.witness.solver.terms import KnownValue, ValuePlace, places_in, subject_of

OPERATORS = ("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "@in")
SizeCounter = Callable[[Expr], Callable[[int], Formula] | None]
"""For a term that is a size: the formula that it is at least some number."""
Extent = tuple[float, float]
"""The least and the most that a term can be."""
_UNBOUNDED = (-math.inf, math.inf)
_CASE_CHANGES = {"lowerAscii": string.ascii_lowercase, "upperAscii": string.ascii_uppercase}
_TYPES = {"int": "integer", "string": "string"}


class Truth(NamedTuple):
    """The formulas that a CEL condition is true, that it is false, and that it is one of the two and not an error."""

    yes: Formula
    no: Formula
    is_defined: Formula
    """One of the two holds. Said directly, that seldom needs to know which."""

    def inverse(self) -> Self:
        """Return the truth of the negated condition."""
        return self._replace(yes=self.no, no=self.yes)


def to_truth(formula: Formula, is_defined: Formula = TRUE) -> Truth:
    """Build the `Truth` of a condition that, wherever it is defined, is true exactly if the formula holds."""
    return Truth(both(is_defined, formula), both(is_defined, negate(formula)), is_defined)


def conjunction(parts: list[Truth]) -> Truth:
    """Combine the parts with `&&`. One part that is false makes up for another's error."""
    yes, no, defined = zip(*parts, strict=True)
    return Truth(all_of(yes), any_of(no), either(all_of(defined), *no))


def select_truth(cases: list[tuple[Formula, Truth]]) -> Truth:
    """Return the truth of whichever case's condition holds."""
    return Truth(*(any_of(both(condition, truth[at]) for condition, truth in cases) for at in range(3)))


def translate_comparison(operator: str, left: Expr, right: Expr, counter: SizeCounter) -> Truth | None:
    """Translate a comparison of two terms, or return None if only running it can tell."""
    if operator == "@in":
        found = _translate_in(left, right, counter)
        return None if found is None else to_truth(found)
    if not places_in(left) and not places_in(right) and not (isinstance(left, Literal) and isinstance(right, Literal)):
        return None
    if operator in ("_==_", "_!=_"):
        truth = to_truth(_translate_equality(left, right, counter))
        return truth if operator == "_==_" else truth.inverse()
    if (outcome := compare_extents(operator, find_extent(left), find_extent(right))) is not None:
        return to_truth(outcome)
    less = _translate_less(*((left, right) if operator in ("_<_", "_>=_") else (right, left)), counter)
    return less and (less if operator in ("_<_", "_>_") else less.inverse())


def find_extent(term: Expr) -> Extent:
    """Return the least and the most that a term can be, by the writer's keywords. Only a number's are ever finite."""
    match term:
        case Literal("int" | "double", int(number) | float(number)):
            return number, number
        case ValuePlace() if term.writer.get("type") == term.reader.get("type") == "integer":
            bounds = cast_bounds_to_int(term.writer)
            return bounds.get("minimum", -math.inf), bounds.get("maximum", math.inf)
        case Call("size", (ValuePlace() as value,)) if nodes.cel_type(value.reader) in ("string", "array"):
            return 0, value.writer.get("maxItems" if "items" in value.reader else "maxLength", math.inf)
    return _UNBOUNDED


def add_extents(left: Extent, right: Extent) -> Extent:
    """Return the extent of a sum. Nothing is known of one that may overflow."""
    ends = left[0] + right[0], left[1] + right[1]
    return ends if all(abs(end) < 2**53 for end in ends) else _UNBOUNDED


def compare_extents(operator: str, left: Extent, right: Extent) -> Formula | None:
    """Return TRUE or FALSE if the extents settle an order comparison, and otherwise None."""
    if operator not in ("_<_", "_>=_", "_>_", "_<=_"):
        return None
    low, high = (left, right) if operator in ("_<_", "_>=_") else (right, left)
    if not (low[1] < high[0] or low[0] >= high[1]):
        return None
    return TRUE if (low[1] < high[0]) == (operator in ("_<_", "_>_")) else FALSE


def _translate_in(wanted: Expr, holder: Expr, counter: SizeCounter) -> Formula | None:
    is_map = isinstance(holder, ValuePlace | KnownValue) and holder.reader.get("type") == "object"
    if is_map and isinstance(holder, ValuePlace | KnownValue) and isinstance(wanted, Literal):
        return places.has(holder, str(wanted.value))
    if isinstance(holder, ListOf) and places_in(wanted):
        texts = [item.value for item in holder.items if isinstance(item, Literal) and item.kind == "string"]
        if len(texts) == len(holder.items) and not _changes_case(wanted):
            return places.is_one_of(wanted, list(texts))
    if not places.is_countable(holder):
        return None
    return places.count(1, holder, lambda key, value: _translate_equality(wanted, key or value, counter))


def _changes_case(term: Expr) -> bool:
    """Tell whether the term is lowerAscii() or upperAscii() of a value in the object."""
    return isinstance(term, Call) and term.function in _CASE_CHANGES and isinstance(term.target, ValuePlace)


def _translate_equality(left: Expr, right: Expr, counter: SizeCounter) -> Formula:
    return _special_equality(left, right, counter) or _special_equality(right, left, counter) or equal(left, right)


def _special_equality(term: Expr, other: Expr, counter: SizeCounter) -> Formula | None:
    """Translate the forms of `==` that `equal` does not know, or return None."""
    match term, other:
        case Call("type", (ValuePlace() as value,)), Name(name) if (
            name in _TYPES and nodes.INT_OR_STRING in value.reader
        ):
            return places.is_kind(value, _TYPES[name])
        case ValuePlace(), Literal("null_type"):
            return FALSE
        case ValuePlace(), ListOf(()):
            return negate(places.size_at_least(term, 1))
        case _, Literal("int", int(number)) if at_least := counter(term):
            return both(at_least(number), negate(at_least(number + 1))) if number >= 0 else FALSE
        case Call(function, (), ValuePlace() as text), Literal(value=str(wanted)) if _changes_case(term):
            letters = _CASE_CHANGES[function]
            if any(sign in letters.swapcase() for sign in wanted):
                return FALSE
            signs = (
                f"[{sign}{sign.swapcase()}]" if sign in letters else pattern_search.escape_pattern(sign)
                for sign in wanted
            )
            return fact(PATTERN, text.path, f"^{''.join(signs)}$")
        case _, Call() | KnownValue() if places_in(term) and (nanoseconds := _constant_number(other)) is not None:
            return places.is_one_of(term, [nanoseconds])
    return None


def _translate_less(left: Expr, right: Expr, counter: SizeCounter) -> Truth | None:
    low, high = _constant_number(left), _constant_number(right)
    if low is not None and high is not None:
        return to_truth(TRUE if low < high else FALSE)
    if high is not None:
        at_least = counter(left)
        reaches = at_least(math.ceil(high)) if at_least else fact(MINIMUM, subject_of(left), high)
        return to_truth(negate(reaches), _is_number(left))
    if low is not None:
        at_least = counter(right)
        exceeds = at_least(math.floor(low) + 1) if at_least else fact(ABOVE, subject_of(right), low)
        return to_truth(exceeds, _is_number(right))
    if not all(
        places_in(term) and (not isinstance(term, ValuePlace) or nodes.cel_type(term.reader)) for term in (left, right)
    ):
        return None
    first, second = sorted((left, right), key=repr)
    is_below = fact(BELOW, first, second)
    return to_truth(both(negate(equal(left, right)), is_below if first == left else negate(is_below)))


def _is_number(term: Expr) -> Formula:
    """Build the formula that the term can be ordered as a number."""
    if not isinstance(term, ValuePlace) or nodes.cel_type(term.reader) in nodes.CONVERTED:
        return TRUE
    return places.is_kind(term, "integer", "number")


def _constant_number(term: Expr) -> float | None:
    """Return the term's value if it is a constant number or duration (in nanoseconds), or None."""
    with suppress(ValueError):
        match term:
            case Literal("int" | "uint" | "double", int(number) | float(number)) if math.isfinite(number):
                return number
            case Call("duration", (Literal(value=str(text)),)):
                return times.parse_duration(text)
            case KnownValue(value=str(text)) if nodes.cel_type(term.reader) == "duration":
                return times.parse_loose_duration(text)
    return None
