"""Give one spelling to all that the API server treats alike, so that equivalent CRDs compare equal."""

import operator
from collections.abc import Callable
from typing import Any

from driftcheck.apiserver.nodes import (
    EMBEDDED,
    INT_OR_STRING,
    INT_OR_STRING_BRANCHES,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    PRESERVE,
    RULES,
)
from driftcheck.model import Schema
from driftcheck.normalizer.block_results import BlockResults
from driftcheck.values import canonical_json

# Keywords whose zero value means nothing, unlike `default: false` or `maximum: 0`.
_IGNORED_WHEN_EMPTY = frozenset(
    {"description", "title", "type", "format", "pattern", "nullable", "uniqueItems", "enum", "required", "properties"}
    | {"exclusiveMinimum", "exclusiveMaximum", "minLength", "minItems", "minProperties", "allOf", "anyOf", "oneOf"}
    | {PRESERVE, EMBEDDED, INT_OR_STRING, LIST_KEYS, RULES}
)
_MOVABLE_FROM_ALL_OF = frozenset(
    {"pattern", "enum", "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "required", "anyOf", "oneOf", "not"}
)
# How to say two values of a keyword at once.
_COMBINERS: dict[str, Callable[[Any, Any], Any]] = {
    "required": operator.add,
    **{
        f"{end}{unit}": tighter
        for end, tighter in (("min", max), ("max", min))
        for unit in ("Length", "Items", "Properties")
    },
}
_IMPLICIT_FIELDS = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
_CANONICAL: BlockResults[Schema] = BlockResults()


def canonical_spec(spec: dict[str, Any]) -> dict[str, Any]:
    """Return the canonical form of a CRD's spec.

    Versions are keyed by name, each with its `schema` directly. The webhook's address is left out.
    """
    names = _without_empty(spec.get("names", {}))
    kind = names.get("kind", "")
    names = {"singular": kind.lower(), "listKind": kind + "List"} | names
    names |= {key: sorted(set(names[key])) for key in ("shortNames", "categories") if key in names}
    conversion = spec.get("conversion", {})
    reviews = conversion.get("webhook", {}).get("conversionReviewVersions", [])
    converts = {"strategy": conversion.get("strategy") or "None", "conversionReviewVersions": reviews}
    versions = {version.get("name", ""): _canonical_version(version) for version in spec.get("versions", [])}
    return _without_empty(spec | {"names": names, "conversion": converts}) | {"versions": versions}


def _canonical_version(version: dict[str, Any]) -> dict[str, Any]:
    schema = version.get("schema", {}).get("openAPIV3Schema")
    outside = {
        "subresources": {key: _without_empty(value) for key, value in version.get("subresources", {}).items()},
        "additionalPrinterColumns": [_without_empty(item) for item in version.get("additionalPrinterColumns", [])],
        "selectableFields": sorted({item.get("jsonPath", "") for item in version.get("selectableFields", [])}),
    }
    # Only v1beta1 may have no schema, and then anything is kept.
    root = {"type": "object", PRESERVE: True} if schema is None else _canonical_root(schema)
    return _without_empty(version | outside | {"name": None, "schema": None}) | {"schema": root}


def _canonical_root(schema: Schema) -> Schema:
    node = canonical_schema(schema) | {"type": "object"}
    _drop_implicit(node, always_present=("apiVersion", "kind", "metadata"))
    return node


def canonical_schema(schema: Schema) -> Schema:
    """Return the canonical form of a schema: without keywords that change nothing, and with its sets sorted."""
    node = {key: value for key, value in schema.items() if value or key not in _IGNORED_WHEN_EMPTY}
    if "type" in node and len(node) == 1 + ("description" in node):
        return node
    if "properties" in node:
        node["properties"] = _canonical_properties(node["properties"])
    for key in ("items", "additionalProperties", "not"):
        if type(node.get(key)) is dict:
            node[key] = canonical_schema(node[key])
    if "allOf" in node or "anyOf" in node or "oneOf" in node or INT_OR_STRING in node:
        _normalize_junctors(node)
    if "enum" in node:
        node["enum"] = _sort_unique(node["enum"])
    for key in ("required", LIST_KEYS):
        if key in node:
            node[key] = sorted(set(node[key]))
    if RULES in node:
        node[RULES] = _sort_unique([_without_empty(rule) for rule in node[RULES]])
    if node.get(LIST_TYPE) == "atomic":
        del node[LIST_TYPE]
    if node.get(MAP_TYPE) == "granular":
        del node[MAP_TYPE]
    if node.get("format") == "datetime":
        node["format"] = "date-time"
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if bound not in node:
            node.pop(flag, None)
        elif abs(node[bound]) > 2**53:
            node[bound] = int(float(node[bound]))  # The server holds bounds as floats.
    if EMBEDDED in node:
        _drop_implicit(node, always_present=("apiVersion", "kind"))
    return node


def _canonical_properties(block: Schema) -> Schema:
    canonical = _CANONICAL.get(block)
    if canonical is None:
        canonical = {name: canonical_schema(child) for name, child in block.items()}
        _CANONICAL.add(block, canonical)
    return canonical


def _normalize_junctors(node: Schema) -> None:
    """Sort a node's anyOf and oneOf, and merge into the node the allOf branches that it can state itself."""
    if INT_OR_STRING in node:
        # The flag overrides `type`, and these branches only restate it.
        node.pop("type", None)
        if node.get("anyOf") == INT_OR_STRING_BRANCHES:
            del node["anyOf"]
        if "allOf" in node and node["allOf"][0].get("anyOf") == INT_OR_STRING_BRANCHES:
            node["allOf"] = [node["allOf"][0] | {"anyOf": []}, *node["allOf"][1:]]
    if "anyOf" in node:
        node["anyOf"] = _sort_unique([canonical_schema(branch) for branch in node["anyOf"]])
    if "oneOf" in node:
        node["oneOf"] = sorted((canonical_schema(branch) for branch in node["oneOf"]), key=canonical_json)
    kept = []
    for branch in _sort_unique([canonical_schema(branch) for branch in node.pop("allOf", [])]):
        shared = branch.keys() & node.keys()
        if branch.keys() <= _MOVABLE_FROM_ALL_OF and shared <= _COMBINERS.keys():
            node.update(branch | {key: _COMBINERS[key](node[key], branch[key]) for key in shared})
        else:
            kept.append(branch)
    if kept:
        node["allOf"] = kept


def _drop_implicit(node: Schema, always_present: tuple[str, ...]) -> None:
    """Remove the declarations of apiVersion, kind and metadata that only restate what every resource has."""
    properties = {key: child for key, child in node.pop("properties", {}).items() if child != _IMPLICIT_FIELDS.get(key)}
    required = [name for name in node.pop("required", []) if name not in always_present]
    node.update(_without_empty({"properties": properties, "required": required}))


def _sort_unique(items: list[Any]) -> list[Any]:
    unique = {canonical_json(item): item for item in items}
    return [unique[key] for key in sorted(unique)]


def _without_empty(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value}
