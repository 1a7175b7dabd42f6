"""CEL's `==` as a formula."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Expr, ListOf, Literal
from driftcheck.apiserver.readings import DROPPED, differences
from driftcheck.apiserver.solver import places
from driftcheck.apiserver.solver.formulas import (
    FALSE,
    SAME,
    TRUE,
    Formula,
    alike,
    all_of,
    both,
    either,
    fact,
    implies,
    later,
    negated,
)
from driftcheck.apiserver.solver.terms import Known, Place, is_plain
from driftcheck.model import Steps
from driftcheck.values import same


def equal(left: Expr, right: Expr) -> Formula:
    """Of two terms that have values."""
    if left == right:
        return TRUE
    if isinstance(left, Literal):
        left, right = right, left
    if isinstance(left, Literal) and isinstance(right, Literal):
        return TRUE if same(left.value, right.value) else FALSE
    if isinstance(right, Literal) and right.kind not in ("bytes", "null_type") and not isinstance(left, Known):
        return places.is_one_of(left, [right.value])
    if not isinstance(left, Place | Known) or not isinstance(right, Place | Known):
        return _same(left, right)
    if isinstance(left, Known) and isinstance(right, Known) and same(left.value, right.value):
        return TRUE
    if _is_record(left) and _is_record(right):
        return later(lambda: all_of(_equal_fields(left, right)))
    if isinstance(left, Known) or isinstance(right, Known) or is_plain(left):
        return _same(left, right)
    # These add nothing to the truth, but they show the search where two values can differ.
    is_countable = places.is_countable(left) and places.is_countable(right)
    are_empty = all_of(negated(places.size_at_least(side, 1)) for side in (left, right)) if is_countable else FALSE
    return either(_same(left, right), are_empty, _equal_to_both_readers(left, right))


def equal_field(left: Place | Known, right: Place | Known, name: str) -> Formula:
    """That both lack the field, or have the same in it."""
    pairs = ((one, other) for one in places.field(left, name) for other in places.field(right, name))
    return either(
        both(negated(places.has(left, name)), negated(places.has(right, name))),
        *(both(one[0], other[0], equal(one[1], other[1])) for one, other in pairs),
    )


def as_text(value: Place) -> Place:
    """A scalar as it was written, whatever a reader's format makes of it."""
    return Place("text", value.path, value.writer, {})


def _same(left: Expr, right: Expr) -> Formula:
    """Equal scalars are equal to every reader."""
    sides = (as_text(side) if isinstance(side, Place) and is_plain(side) else side for side in (left, right))
    return fact(SAME, *sorted(sides, key=repr))


def _own_fields(value: Place | Known) -> list[str]:
    is_resource = nodes.EMBEDDED in value.reader
    return [name for name in nodes.fields(value.reader) if not (is_resource and name in nodes.RESOURCE_FIELDS)]


def _is_closed(value: Place | Known) -> bool:
    return nodes.others(value.reader) is None and nodes.EMBEDDED not in value.reader


def _is_record(value: Place | Known) -> bool:
    has_fields = isinstance(value, Place) and bool(_own_fields(value))
    return value.reader.get("type") == "object" and (_is_closed(value) or has_fields)


def _equal_fields(left: Place | Known, right: Place | Known) -> Iterator[Formula]:
    for name in _own_fields(left):
        yield equal_field(left, right, name)
        yield alike(places.is_null(left, name), places.is_null(right, name))
    if isinstance(left, Place) and isinstance(right, Place) and not _is_closed(left):
        undeclared = sorted(_own_fields(left)) if nodes.others(left.reader) else []
        yield places.unknown(ListOf(tuple(sorted(map(_as_written, (left, right)), key=repr))), undeclared)


def _as_written(value: Place) -> Place:
    return Place("", value.path, value.writer, value.writer)


def _equal_to_both_readers(left: Place, right: Place) -> Formula:
    """What is equal to its writer stays so, unless it holds something of which the two readers make other things."""
    if not left.name or not same(left.writer, right.writer) or not same(left.reader, right.reader):
        return FALSE
    written = _as_written(left)
    lacks = [
        _lacks(written, one.steps[:-1] if one.keyword == "default" else one.steps)
        for one in differences(left.writer, left.reader)
        # A new default, like a lost field, does the same to both values.
        if one.keyword != DROPPED and (one.keyword != "default" or "default" in one.old)
    ]
    return both(_same(written, _as_written(right)), *lacks)


def _lacks(value: Expr, steps: Steps) -> Formula:
    if not steps or not isinstance(value, Place):
        return FALSE
    if isinstance(steps[0], str):
        cases = places.field(value, steps[0])
        lacks = (implies(condition, _lacks(inner, steps[1:])) for condition, inner in cases)
        return both(negated(places.is_null(value, steps[0])), *lacks)
    return places.every(value, lambda _, entry: _lacks(entry, steps[1:])) if places.is_countable(value) else FALSE
