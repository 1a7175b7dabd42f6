"""The values that an expression can have, each under its condition."""

import itertools
import math
from collections.abc import Callable, Iterable
from contextlib import suppress

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Call, Expr, ListOf
from driftcheck.apiserver.solver import places
from driftcheck.apiserver.solver.formulas import DEFINED, FALSE, TRUE, Formula, all_of, any_of, both, fact
from driftcheck.apiserver.solver.places import Cases
from driftcheck.apiserver.solver.terms import Place, folded, known, places_in, rebuilt, subject_of

_MOST_CASES = 64
_NEVER_FAILS = frozenset(
    {"size", "type", "lowerAscii", "upperAscii", "trim", "split", "replace", "contains", "startsWith", "endsWith"}
    | {"isIP", "isCIDR", "isURL", "isQuantity"}
)


class TooManyCasesError(Exception):
    pass


def then_each(cases: Cases, step: Callable[[Expr], Cases]) -> Cases:
    return merged((both(first, second), term) for first, start in cases for second, term in step(start))


def merged(cases: Iterable[tuple[Formula, Expr]]) -> Cases:
    by_term: dict[Expr, list[Formula]] = {}
    for condition, term in cases:
        if condition is not FALSE:
            by_term.setdefault(term, []).append(condition)
    if len(by_term) > _MOST_CASES:
        raise TooManyCasesError
    return [(any_of(conditions), term) for term, conditions in by_term.items()]


def combinations(operands: list[Cases]) -> Cases:
    """Each combination, as a list."""
    if math.prod(map(len, operands)) > _MOST_CASES:
        raise TooManyCasesError
    return [
        (all_of(condition for condition, _ in chosen), ListOf(tuple(term for _, term in chosen)))
        for chosen in itertools.product(*operands)
    ]


def chosen_terms(combination: Expr) -> tuple[Expr, ...]:
    assert isinstance(combination, ListOf)
    return combination.items


def opaque(term: Expr) -> Cases:
    """A term that only the library can work out. It does so at once where an enum leaves few values to try."""
    found = places_in(term)
    if not found:
        return [(TRUE, value)] if (value := folded(term)) else []
    if all(map(_choices, found)):
        with suppress(TooManyCasesError):
            return then_each(
                combinations([_choices(place) for place in found]), lambda chosen: _folded(term, found, chosen)
            )
    is_typed = all(nodes.cel_type(place.reader) for place in found)
    never_fails = isinstance(term, Call) and term.function in _NEVER_FAILS and (is_typed or term.function == "type")
    return [(TRUE if never_fails else fact(DEFINED, term), term)]


def _choices(value: Place) -> Cases:
    listed = value.writer.get("enum", [False, True] if value.writer.get("type") == "boolean" else [])
    if (
        subject_of(value) != value.path
        or len(listed) > _MOST_CASES
        or any(isinstance(one, list | dict) for one in listed)
    ):
        return []
    return [(places.is_one_of(value, [one]), known(one, value.reader)) for one in listed if one is not None]


def _folded(term: Expr, found: list[Place], chosen: Expr) -> Cases:
    values: dict[Expr, Expr] = dict(zip(found, chosen_terms(chosen), strict=True))

    def filled(part: Expr) -> Expr:
        return values[part] if isinstance(part, Place) else rebuilt(part, filled)

    return opaque(filled(term))
