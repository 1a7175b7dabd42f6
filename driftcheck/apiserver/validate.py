"""Validate a value against a schema's keywords as the API server does. CEL rules are run elsewhere."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from driftcheck.apiserver import formats, metadata, nodes, patterns
from driftcheck.apiserver.refusal import Refusal, RefusalKind, refuse_repeat, refuse_value
from driftcheck.apiserver.unknown import UnknownValue, is_known
from driftcheck.model import Schema, Steps
from driftcheck.values import canonical_json, json_equal, quote_value, schema_type_of

INT64 = 2**63
NUMBER_FORMATS_SINCE = (1, 36)
_LARGEST_FLOAT32 = 3.4028235677973362e38


def accepts(value: Any, node: Schema) -> bool:
    """Tell whether the value passes the node's keywords."""
    return next(validate_value(value, node), None) is None


def validate_value(value: Any, node: Schema, keys: Steps = (), *, unique: bool = True) -> Iterator[Refusal]:
    """Yield each reason for which the node's keywords refuse the value.

    `unique` is off for defaults, in which the server does not look for repeated items.
    """
    if type(value) is UnknownValue and node is not nodes.FORBIDDEN:
        return
    kind = "string" if type(value) is UnknownValue else schema_type_of(value)
    if kind == "integer" and not -INT64 <= value < INT64:
        kind = "number"  # The server has read it as a float.
    is_typed = "type" in node or nodes.INT_OR_STRING in node
    if is_typed and kind not in nodes.kinds(node) and not (value is None and "nullable" in node):
        reason = f"must be of type {node.get('type', 'integer or string')}, not {kind}"
        yield Refusal(keys, reason, fault=RefusalKind.MISSHAPEN)
        return
    # No enum matches a null, even one that lists it.
    if (
        "enum" in node
        and (value is None or not any(json_equal(value, allowed) for allowed in node["enum"]))
        and is_known(value)
    ):
        yield refuse_value(value, keys, f"is not one of {quote_value(node['enum'])}", RefusalKind.MISSHAPEN)
    if value is None:
        return
    if kind == "object":
        yield from _check_object(value, node, keys, unique)
    elif kind == "array":
        yield from _check_array(value, node, keys, unique)
    elif kind == "string":
        yield from _check_string(value, node, keys)
    elif kind != "boolean":
        yield from (refuse_value(value, keys, what) for what in _check_number(value, node))
    for branch in node.get("allOf", ()):
        yield from validate_value(value, branch, keys)
    if "anyOf" in node and not any(accepts(value, branch) for branch in node["anyOf"]):
        yield Refusal(keys, "must match at least one schema of anyOf")
    if "oneOf" in node:
        matches = sum(accepts(value, branch) for branch in node["oneOf"])
        if not matches or (matches > 1 and is_known(value)):
            yield Refusal(keys, "must match exactly one schema of oneOf")
    if "not" in node and accepts(value, node["not"]) and (node is nodes.FORBIDDEN or is_known(value)):
        yield Refusal(keys, "is a forbidden field" if node is nodes.FORBIDDEN else "must not match the schema of not")


def _check_size(size: int, node: Schema, keys: Steps, keyword: str, noun: str) -> Iterator[Refusal]:
    if size < node.get(f"min{keyword}", size):
        yield Refusal(keys, f"must have at least {node[f'min{keyword}']} {noun}")
    if size > node.get(f"max{keyword}", size):
        yield Refusal(keys, f"must have at most {node[f'max{keyword}']} {noun}", fault=RefusalKind.MISSHAPEN)


def _check_string(value: str, node: Schema, keys: Steps) -> Iterator[Refusal]:
    yield from _check_size(len(value), node, keys, "Length", "characters")
    if "pattern" in node and not patterns.matches(node["pattern"], value):
        yield refuse_value(value, keys, f"does not match {quote_value(node['pattern'])}")
    if (name := formats.enforced_format(node)) and not formats.FORMATS[name].accepts(value):
        yield refuse_value(value, keys, f"is not of the format {node['format']}", RefusalKind.MISSHAPEN)


def cast_bounds_to_int(node: Schema) -> Schema:
    """Return the node with the bounds that apply to an integer: cast to int64, which cuts fractions and overflows."""
    cast = {key: int(node[key]) for key in ("minimum", "maximum", "multipleOf") if key in node}
    return node | {key: value if value < INT64 else -INT64 for key, value in cast.items()}


def _check_number(value: float, node: Schema) -> Iterator[str]:
    node = cast_bounds_to_int(node) if isinstance(value, int) and -INT64 <= value < INT64 else node
    if "minimum" in node and (value <= node["minimum"] if "exclusiveMinimum" in node else value < node["minimum"]):
        yield f"is below the minimum of {node['minimum']}" + " (exclusive)" * ("exclusiveMinimum" in node)
    if "maximum" in node and (value >= node["maximum"] if "exclusiveMaximum" in node else value > node["maximum"]):
        yield f"is above the maximum of {node['maximum']}" + " (exclusive)" * ("exclusiveMaximum" in node)
    if "multipleOf" in node and not is_multiple(value, node["multipleOf"]):
        yield f"is not a multiple of {node['multipleOf']}"


def check_number_formats(value: Any, node: Schema, keys: Steps = ()) -> Iterator[Refusal]:
    """Yield a refusal for each number that does not fit its format, `int32` or `float`. Only newer servers look."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            below = nodes.items(node) if isinstance(key, int) else nodes.child(node, key)
            if below and not nodes.is_stand_in(below):
                yield from check_number_formats(item, below, (*keys, key))
    elif type(value) in (int, float):
        declared = node.get("type"), node.get("format")
        if (declared == ("integer", "int32") and not -(2**31) <= value < 2**31) or (
            declared == ("number", "float") and abs(value) > _LARGEST_FLOAT32
        ):
            yield refuse_value(value, keys, f"does not fit the format {node['format']}")


def is_multiple(value: float, factor: float) -> bool:
    """Tell whether the value is an exact multiple of a positive factor."""
    return factor > 0 and Fraction(str(value)) % Fraction(str(factor)) == 0


def _check_object(value: dict[str, Any], node: Schema, keys: Steps, unique: bool) -> Iterator[Refusal]:
    yield from _check_size(len(value), node, keys, "Properties", "fields")
    missing = (name for name in node.get("required", ()) if name not in value)
    yield from (Refusal((*keys, name), "is required", fault=RefusalKind.MISSING) for name in missing)
    if nodes.EMBEDDED in node:
        yield from metadata.check_resource(value, keys)
    declared, rest = nodes.fields(node), nodes.undeclared_schema(node)
    for name, item in value.items():
        field = declared.get(name, rest)
        if field is not None and field is not nodes.ANYTHING:
            yield from validate_value(item, field, (*keys, name), unique=unique)


def _check_array(value: list[Any], node: Schema, keys: Steps, unique: bool) -> Iterator[Refusal]:
    yield from _check_size(len(value), node, keys, "Items", "items")
    if unique and node.get(nodes.LIST_TYPE) in ("set", "map"):
        seen = set()
        for index, item in enumerate(value):
            if node[nodes.LIST_TYPE] == "map" and isinstance(item, dict):
                item = {name: item[name] for name in node.get(nodes.LIST_KEYS, ()) if name in item}
            if canonical_json(item) in seen:
                yield refuse_repeat((*keys, index), quote_value(item))
            seen.add(canonical_json(item))
    if "items" in node:
        for index, item in enumerate(value):
            yield from validate_value(item, node["items"], (*keys, index), unique=unique)
