"""A schema's keywords as formulas."""

from collections.abc import Iterator

from driftcheck.apiserver import formats, nodes
from driftcheck.apiserver.cel.tree import Expr, Literal
from driftcheck.apiserver.solver import places
from driftcheck.apiserver.solver.equality import as_text, equal, equal_field
from driftcheck.apiserver.solver.formulas import (
    FALSE,
    TRUE,
    Formula,
    all_of,
    any_of,
    at_least,
    both,
    either,
    fact,
    implies,
    negated,
)
from driftcheck.apiserver.solver.scalars import ABOVE, FORMAT, MINIMUM, MULTIPLE, PATTERN
from driftcheck.apiserver.solver.terms import Known, Place, known
from driftcheck.apiserver.validate import accepts, for_integers
from driftcheck.model import Schema

_SIZED = {"Length": "string", "Items": "array", "Properties": "object"}


def meets(value: Expr, check: Schema) -> Formula:
    """That the value passes a check such as a junctor's branch, with all that this says of its parts."""
    if isinstance(value, Literal | Known):
        plain = int(value.value) if isinstance(value.value, float) and value.value.is_integer() else value.value
        return TRUE if accepts(plain, check) else FALSE
    assert isinstance(value, Place)
    return both(own_keywords(value, check), *_parts(value, check))


def own_keywords(value: Place, node: Schema) -> Formula:
    """What the node asks of the value itself, and not of its fields or items."""
    return both(
        places.is_kind(value, *sorted(nodes.kinds(node))),
        _enum(value, node["enum"]) if "enum" in node else TRUE,
        implies(places.is_kind(value, "string"), all_of(_text(value, node))),
        _number(value, node),
        *_sizes(value, node),
        implies(places.is_kind(value, "object"), all_of(_present(value, name) for name in node.get("required", ()))),
        _unique(value, node) if nodes.LIST_TYPE in node else TRUE,
        *_junctors(value, node),
    )


def _parts(value: Place, check: Schema) -> Iterator[Formula]:
    for name, inner in check.get("properties", {}).items():
        yield from (implies(condition, meets(found, inner)) for condition, found in places.field(value, name))
        yield TRUE if accepts(None, inner) else negated(places.is_null(value, name))
    if "items" in check and "array" in nodes.kinds(value.writer):
        is_countable = places.is_countable(value)
        yield (
            places.every(value, lambda _, item: meets(item, check["items"]))
            if is_countable
            else places.unknown(value, check["items"])
        )


def _present(value: Place, name: str) -> Formula:
    return either(places.has(value, name), places.is_null(value, name))


def _enum(value: Place, allowed: list[object]) -> Formula:
    scalars = [one for one in allowed if one is not None and not isinstance(one, list | dict)]
    whole = (equal(value, known(one, value.reader)) for one in allowed if isinstance(one, list | dict))
    return either(places.is_one_of(as_text(value), scalars), *whole)


def _text(value: Place, node: Schema) -> Iterator[Formula]:
    if "pattern" in node:
        yield fact(PATTERN, value.path, node["pattern"])
    if name := formats.enforced(node):
        yield fact(FORMAT, value.path, name)


def _number(value: Place, node: Schema) -> Formula:
    def within(bounds: Schema) -> Iterator[Formula]:
        if "minimum" in bounds:
            yield fact(ABOVE if "exclusiveMinimum" in bounds else MINIMUM, value.path, bounds["minimum"])
        if "maximum" in bounds:
            yield negated(fact(MINIMUM if "exclusiveMaximum" in bounds else ABOVE, value.path, bounds["maximum"]))
        if "multipleOf" in bounds:
            yield fact(MULTIPLE, value.path, bounds["multipleOf"])

    if for_integers(node) == node:
        return implies(places.is_kind(value, "integer", "number"), all_of(within(node)))
    return both(
        implies(places.is_kind(value, "integer"), all_of(within(for_integers(node)))),
        implies(places.is_kind(value, "number"), all_of(within(node))),
    )


def _sizes(value: Place, node: Schema) -> Iterator[Formula]:
    for unit, kind in _SIZED.items():
        if f"min{unit}" in node:
            yield implies(places.is_kind(value, kind), places.size_at_least(value, node[f"min{unit}"]))
        if f"max{unit}" in node:
            yield implies(places.is_kind(value, kind), negated(places.size_at_least(value, node[f"max{unit}"] + 1)))


def same_key(left: Expr, right: Expr, node: Schema) -> Formula:
    """That two items count as one in a set or a list map."""
    if node[nodes.LIST_TYPE] == "map" and isinstance(left, Place | Known) and isinstance(right, Place | Known):
        return all_of(equal_field(left, right, name) for name in node.get(nodes.LIST_KEYS, ()))
    if isinstance(left, Place) and isinstance(right, Place) and nodes.cel_type(left.reader) in nodes.CONVERTED:
        return equal(as_text(left), as_text(right))  # A set compares times as they are written.
    return equal(left, right)


def _unique(value: Place, node: Schema) -> Formula:
    if not places.is_countable(value):
        return places.unknown(value, [node[nodes.LIST_TYPE], node.get(nodes.LIST_KEYS)])
    return places.every(
        value, lambda _, item: negated(places.count(2, value, lambda _, other: same_key(item, other, node)))
    )


def _junctors(value: Place, node: Schema) -> Iterator[Formula]:
    yield from (meets(value, branch) for branch in node.get("allOf", ()))
    if "anyOf" in node:
        yield any_of(meets(value, branch) for branch in node["anyOf"])
    if "oneOf" in node:
        branches = [meets(value, branch) for branch in node["oneOf"]]
        yield both(any_of(branches), negated(at_least(2, branches)))
    if "not" in node:
        yield negated(meets(value, node["not"]))
