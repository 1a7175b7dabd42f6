"""Translate CEL's `==` into a formula."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Expr, ListOf, Literal
from driftcheck.apiserver.readings import DROPPED, find_differences
from driftcheck.model import Steps
from driftcheck.values import json_equal
from driftcheck.witness.solver import places
from driftcheck.witness.solver.formulas import (
    FALSE,
    SAME,
    TRUE,
    Formula,
    LazyFormula,
    all_of,
    both,
    either,
    fact,
    if_and_only_if,
    implies,
    negate,
)
from driftcheck.witness.solver.terms import KnownValue, ValuePlace, is_plain


def equal(left: Expr, right: Expr) -> Formula:
    """Build the formula that two terms are equal, given that both have values."""
    if left == right:
        return TRUE
    if isinstance(left, Literal):
        left, right = right, left
    if isinstance(left, Literal) and isinstance(right, Literal):
        return TRUE if json_equal(left.value, right.value) else FALSE
    if isinstance(right, Literal) and right.kind not in ("bytes", "null_type") and not isinstance(left, KnownValue):
        return places.is_one_of(left, [right.value])
    if not isinstance(left, ValuePlace | KnownValue) or not isinstance(right, ValuePlace | KnownValue):
        return _same_fact(left, right)
    if isinstance(left, KnownValue) and isinstance(right, KnownValue) and json_equal(left.value, right.value):
        return TRUE
    if _is_record(left) and _is_record(right):
        return LazyFormula(lambda: all_of(_equal_fields(left, right)))
    if isinstance(left, KnownValue) or isinstance(right, KnownValue) or is_plain(left):
        return _same_fact(left, right)
    # These add nothing to the truth, but they show the search where two values can differ.
    is_countable = places.is_countable(left) and places.is_countable(right)
    are_empty = all_of(negate(places.size_at_least(side, 1)) for side in (left, right)) if is_countable else FALSE
    return either(_same_fact(left, right), are_empty, _equal_to_both_readers(left, right))


def equal_field(left: ValuePlace | KnownValue, right: ValuePlace | KnownValue, name: str) -> Formula:
    """Build the formula that two objects both lack the field, or have the same in it."""
    pairs = ((one, other) for one in places.field_cases(left, name) for other in places.field_cases(right, name))
    neither = both(negate(places.has(left, name)), negate(places.has(right, name)))
    return either(neither, *(both(one[0], other[0], equal(one[1], other[1])) for one, other in pairs))


def as_text(value: ValuePlace) -> ValuePlace:
    """Return the place of a scalar as it was written, whatever a reader's format makes of it."""
    return ValuePlace("text", value.path, value.writer, {})


def _same_fact(left: Expr, right: Expr) -> Formula:
    """Build the bare fact that two terms are equal. Equal scalars are equal to every reader."""
    sides = (as_text(side) if isinstance(side, ValuePlace) and is_plain(side) else side for side in (left, right))
    return fact(SAME, *sorted(sides, key=repr))


def _own_fields(value: ValuePlace | KnownValue) -> list[str]:
    """Return the declared fields, without a resource's apiVersion, kind and metadata."""
    is_resource = nodes.EMBEDDED in value.reader
    return [name for name in nodes.fields(value.reader) if not (is_resource and name in nodes.RESOURCE_FIELDS)]


def _is_closed(value: ValuePlace | KnownValue) -> bool:
    """Tell whether an object can have only the fields that its reader declares."""
    return nodes.undeclared_schema(value.reader) is None and nodes.EMBEDDED not in value.reader


def _is_record(value: ValuePlace | KnownValue) -> bool:
    """Tell whether the value is an object that is compared field by field."""
    has_fields = isinstance(value, ValuePlace) and bool(_own_fields(value))
    return value.reader.get("type") == "object" and (_is_closed(value) or has_fields)


def _equal_fields(left: ValuePlace | KnownValue, right: ValuePlace | KnownValue) -> Iterator[Formula]:
    """Yield the formulas that two objects agree in each field."""
    for name in _own_fields(left):
        yield equal_field(left, right, name)
        yield if_and_only_if(places.is_null(left, name), places.is_null(right, name))
    if isinstance(left, ValuePlace) and isinstance(right, ValuePlace) and not _is_closed(left):
        undeclared = sorted(_own_fields(left)) if nodes.undeclared_schema(left.reader) else []
        yield places.opaque_fact(ListOf(tuple(sorted(map(_as_written, (left, right)), key=repr))), undeclared)


def _as_written(value: ValuePlace) -> ValuePlace:
    """Return the place as its writer reads it."""
    return ValuePlace("", value.path, value.writer, value.writer)


def _equal_to_both_readers(left: ValuePlace, right: ValuePlace) -> Formula:
    """Build the formula that two values are equal to their writer, and hold nothing that the reader reads otherwise."""
    if not left.name or not json_equal(left.writer, right.writer) or not json_equal(left.reader, right.reader):
        return FALSE
    written = _as_written(left)
    lacks = [
        _lacks(written, one.steps[:-1] if one.keyword == "default" else one.steps)
        for one in find_differences(left.writer, left.reader)
        # A new default, like a lost field, does the same to both values.
        if one.keyword != DROPPED and (one.keyword != "default" or "default" in one.old)
    ]
    return both(_same_fact(written, _as_written(right)), *lacks)


def _lacks(value: Expr, steps: Steps) -> Formula:
    """Build the formula that the value has nothing at these steps."""
    if not steps or not isinstance(value, ValuePlace):
        return FALSE
    if isinstance(steps[0], str):
        cases = places.field_cases(value, steps[0])
        lacks = (implies(condition, _lacks(inner, steps[1:])) for condition, inner in cases)
        return both(negate(places.is_null(value, steps[0])), *lacks)
    return places.every(value, lambda _, entry: _lacks(entry, steps[1:])) if places.is_countable(value) else FALSE
