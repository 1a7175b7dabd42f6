"""Translate a schema's keywords into formulas."""

from collections.abc import Iterator

from driftcheck.apiserver import formats, nodes
from driftcheck.apiserver.cel.tree import Expr, Literal
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.apiserver.validate import accepts, cast_bounds_to_int
from driftcheck.model import Schema
from driftcheck.witness.solver import places
from driftcheck.witness.solver.equality import as_text, equal, equal_field
from driftcheck.witness.solver.formulas import (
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
    negate,
)
from driftcheck.witness.solver.scalars import ABOVE, FORMAT, MINIMUM, MULTIPLE, PATTERN
from driftcheck.witness.solver.terms import KnownValue, ValuePlace, build_constant

_SIZED = {"Length": "string", "Items": "array", "Properties": "object"}


def meets(value: Expr, check: Schema) -> Formula:
    """Build the formula that the value passes a check, such as an anyOf's branch, with all it says of the
    value's parts.
    """
    if isinstance(value, Literal | KnownValue):
        plain = int(value.value) if isinstance(value.value, float) and value.value.is_integer() else value.value
        return TRUE if accepts(plain, check) else FALSE
    assert isinstance(value, ValuePlace)
    return both(own_keywords(value, check), *_translate_children(value, check))


def own_keywords(value: ValuePlace, node: Schema) -> Formula:
    """Build the formula for what the node asks of the value itself, and not of its fields or items."""
    return both(
        places.is_kind(value, *sorted(nodes.kinds(node))),
        _translate_enum(value, node["enum"]) if "enum" in node else TRUE,
        implies(places.is_kind(value, "string"), all_of(_translate_string(value, node))),
        _translate_bounds(value, node),
        *_translate_sizes(value, node),
        implies(places.is_kind(value, "object"), all_of(_is_present(value, name) for name in node.get("required", ()))),
        _translate_list_type(value, node) if nodes.LIST_TYPE in node else TRUE,
        *_translate_junctors(value, node),
        *_translate_unusable_defaults(value, node),
    )


def _translate_unusable_defaults(value: ValuePlace, node: Schema) -> Iterator[Formula]:
    """Yield the formulas that no field is left to a default which breaks its own schema."""
    for name, field in nodes.fields(node).items():
        if "default" in field and not accepts(apply_defaults(field["default"], field), field):
            for condition, found in places.field_cases(value, name):
                yield TRUE if isinstance(found, ValuePlace) else implies(condition, meets(found, field))


def _translate_children(value: ValuePlace, check: Schema) -> Iterator[Formula]:
    for name, inner in check.get("properties", {}).items():
        yield from (implies(condition, meets(found, inner)) for condition, found in places.field_cases(value, name))
        yield TRUE if accepts(None, inner) else negate(places.is_null(value, name))
    if "items" in check and "array" in nodes.kinds(value.writer):
        is_countable = places.is_countable(value)
        if is_countable:
            yield places.every(value, lambda _, item: meets(item, check["items"]))
        else:
            yield places.opaque_fact(value, check["items"])


def _is_present(value: ValuePlace, name: str) -> Formula:
    """Build the formula that the object has the field, if only as a null."""
    return either(places.has(value, name), places.is_null(value, name))


def _translate_enum(value: ValuePlace, allowed: list[object]) -> Formula:
    scalars = [one for one in allowed if one is not None and not isinstance(one, list | dict)]
    whole = (equal(value, build_constant(one, value.reader)) for one in allowed if isinstance(one, list | dict))
    return either(places.is_one_of(as_text(value), scalars), *whole)


def _translate_string(value: ValuePlace, node: Schema) -> Iterator[Formula]:
    """Yield the formulas for the node's pattern and format."""
    if "pattern" in node:
        yield fact(PATTERN, value.path, node["pattern"])
    if name := formats.enforced_format(node):
        yield fact(FORMAT, value.path, name)


def _translate_bounds(value: ValuePlace, node: Schema) -> Formula:
    def within(bounds: Schema) -> Iterator[Formula]:
        if "minimum" in bounds:
            yield fact(ABOVE if "exclusiveMinimum" in bounds else MINIMUM, value.path, bounds["minimum"])
        if "maximum" in bounds:
            yield negate(fact(MINIMUM if "exclusiveMaximum" in bounds else ABOVE, value.path, bounds["maximum"]))
        if "multipleOf" in bounds:
            yield fact(MULTIPLE, value.path, bounds["multipleOf"])

    if cast_bounds_to_int(node) == node:
        return implies(places.is_kind(value, "integer", "number"), all_of(within(node)))
    as_integer = implies(places.is_kind(value, "integer"), all_of(within(cast_bounds_to_int(node))))
    return both(as_integer, implies(places.is_kind(value, "number"), all_of(within(node))))


def _translate_sizes(value: ValuePlace, node: Schema) -> Iterator[Formula]:
    for unit, kind in _SIZED.items():
        if f"min{unit}" in node:
            yield implies(places.is_kind(value, kind), places.size_at_least(value, node[f"min{unit}"]))
        if f"max{unit}" in node:
            yield implies(places.is_kind(value, kind), negate(places.size_at_least(value, node[f"max{unit}"] + 1)))


def same_key(left: Expr, right: Expr, node: Schema) -> Formula:
    """Build the formula that two items count as one in a set or a list map."""
    if (
        node[nodes.LIST_TYPE] == "map"
        and isinstance(left, ValuePlace | KnownValue)
        and isinstance(right, ValuePlace | KnownValue)
    ):
        return all_of(equal_field(left, right, name) for name in node.get(nodes.LIST_KEYS, ()))
    if (
        isinstance(left, ValuePlace)
        and isinstance(right, ValuePlace)
        and nodes.cel_type(left.reader) in nodes.CONVERTED
    ):
        return equal(as_text(left), as_text(right))  # A set compares times as they are written.
    return equal(left, right)


def _translate_list_type(value: ValuePlace, node: Schema) -> Formula:
    """Build the formula that a set or a list map has no repeated item."""
    if not places.is_countable(value):
        return places.opaque_fact(value, [node[nodes.LIST_TYPE], node.get(nodes.LIST_KEYS)])
    return places.every(
        value, lambda _, item: negate(places.count(2, value, lambda _, other: same_key(item, other, node)))
    )


def _translate_junctors(value: ValuePlace, node: Schema) -> Iterator[Formula]:
    yield from (meets(value, branch) for branch in node.get("allOf", ()))
    if "anyOf" in node:
        yield any_of(meets(value, branch) for branch in node["anyOf"])
    if "oneOf" in node:
        branches = [meets(value, branch) for branch in node["oneOf"]]
        yield both(any_of(branches), negate(at_least(2, branches)))
    if "not" in node:
        yield negate(meets(value, node["not"]))
