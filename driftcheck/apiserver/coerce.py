"""Prune and default a value as the API server does. Both return a copy."""

from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.model import Schema, Steps


def prune(value: Any, node: Schema, dropped: list[Steps], keys: Steps = (), *, nulls: bool = True) -> Any:
    """Drop undeclared fields, and nulls that are neither allowed nor defaulted. `dropped` collects where."""
    if node is nodes.ANYTHING:
        return value
    if isinstance(value, list):
        item = nodes.items(node)
        return [prune(entry, item, dropped, (*keys, index), nulls=nulls) for index, entry in enumerate(value)]
    if not isinstance(value, dict):
        return value
    declared, rest = nodes.fields(node), nodes.undeclared_schema(node)
    kept = {}
    for name, entry in value.items():
        field = declared.get(name, rest)
        if field is None or (nulls and entry is None and "nullable" not in field and "default" not in field):
            dropped.append((*keys, name))
        else:
            kept[name] = prune(entry, field, dropped, (*keys, name), nulls=nulls)
    return kept


def prune_metadata(value: Any, node: Schema) -> Any:
    """Prune only the metadata of each resource in the value. Server-side apply validates the rest as it was sent."""
    if isinstance(value, list) and "items" in node:
        return [prune_metadata(entry, node["items"]) for entry in value]
    if not isinstance(value, dict) or nodes.is_stand_in(node):
        return value
    kept = {name: prune_metadata(entry, nodes.child(node, name) or nodes.ANYTHING) for name, entry in value.items()}
    if nodes.EMBEDDED in node and "metadata" in value:
        kept["metadata"] = prune(value["metadata"] or {}, nodes.OBJECT_META, [])
    return kept


def apply_defaults(value: Any, node: Schema) -> Any:
    """Return the value with the schema's defaults filled in for missing fields, and for nulls that are not allowed."""
    if value is None and "nullable" not in node:
        value = node.get("default")
    if isinstance(value, list) and "items" in node:
        return [apply_defaults(entry, node["items"]) for entry in value]
    if not isinstance(value, dict):
        return value
    declared, rest = node.get("properties", {}), nodes.undeclared_schema(node) or nodes.ANYTHING
    missing = {name: default for name, default in nodes.defaults(node).items() if name not in value}
    return {name: apply_defaults(entry, declared.get(name, rest)) for name, entry in (value | missing).items()}
