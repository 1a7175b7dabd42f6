"""Work with cases: the values that an expression can have, each under its condition."""

import itertools
import math
from collections.abc import Callable, Iterable
from contextlib import suppress

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Call, Expr, ListOf, map_children
from driftcheck.witness.solver import places
from driftcheck.witness.solver.formulas import DEFINED, FALSE, TRUE, Formula, all_of, any_of, both, fact
from driftcheck.witness.solver.places import Cases
from driftcheck.witness.solver.terms import ValuePlace, build_constant, fold_constant, places_in, subject_of

_MOST_CASES = 64
_NEVER_FAILS = frozenset(
    {"size", "type", "lowerAscii", "upperAscii", "trim", "split", "replace", "contains", "startsWith", "endsWith"}
    | {"isIP", "isCIDR", "isURL", "isQuantity"}
)


class TooManyCasesError(Exception):
    """An expression has more cases than are worth listing."""


def expand_cases(cases: Cases, step: Callable[[Expr], Cases]) -> Cases:
    """Apply a step to each case's term, and combine the conditions."""
    return merge_cases((both(first, second), term) for first, start in cases for second, term in step(start))


def merge_cases(cases: Iterable[tuple[Formula, Expr]]) -> Cases:
    """Join the cases that have the same term, and drop the impossible ones. Raises TooManyCasesError."""
    by_term: dict[Expr, list[Formula]] = {}
    for condition, term in cases:
        if condition is not FALSE:
            by_term.setdefault(term, []).append(condition)
    if len(by_term) > _MOST_CASES:
        raise TooManyCasesError
    return [(any_of(conditions), term) for term, conditions in by_term.items()]


def combinations(operands: list[Cases]) -> Cases:
    """Return a case for each combination of the operands' cases, with their terms as a list."""
    if math.prod(map(len, operands)) > _MOST_CASES:
        raise TooManyCasesError
    return [
        (all_of(condition for condition, _ in chosen), ListOf(tuple(term for _, term in chosen)))
        for chosen in itertools.product(*operands)
    ]


def chosen_terms(combination: Expr) -> tuple[Expr, ...]:
    """Return the terms in one of the cases from `combinations`."""
    assert isinstance(combination, ListOf)
    return combination.items


def opaque_cases(term: Expr) -> Cases:
    """Return the cases of a term that only the CEL library can evaluate.

    It is run at once if an enum leaves few values.
    """
    found = places_in(term)
    if not found:
        return [(TRUE, value)] if (value := fold_constant(term)) else []
    if all(map(_enum_cases, found)):
        with suppress(TooManyCasesError):
            choices = combinations([_enum_cases(place) for place in found])
            return expand_cases(choices, lambda chosen: _substitute_values(term, found, chosen))
    is_typed = all(nodes.cel_type(place.reader) for place in found)
    never_fails = isinstance(term, Call) and term.function in _NEVER_FAILS and (is_typed or term.function == "type")
    return [(TRUE if never_fails else fact(DEFINED, term), term)]


def _enum_cases(value: ValuePlace) -> Cases:
    """Return a case for each value of a small enum or a boolean, or none if the values cannot be listed."""
    listed = value.writer.get("enum", [False, True] if value.writer.get("type") == "boolean" else [])
    if (
        subject_of(value) != value.path
        or len(listed) > _MOST_CASES
        or any(isinstance(one, list | dict) for one in listed)
    ):
        return []
    return [(places.is_one_of(value, [one]), build_constant(one, value.reader)) for one in listed if one is not None]


def _substitute_values(term: Expr, found: list[ValuePlace], chosen: Expr) -> Cases:
    """Put the chosen values in for the term's places, and return the cases of the result."""
    values: dict[Expr, Expr] = dict(zip(found, chosen_terms(chosen), strict=True))

    def filled(part: Expr) -> Expr:
        return values[part] if isinstance(part, ValuePlace) else map_children(part, filled)

    return opaque_cases(filled(term))
