"""Validation ratcheting: match an update with the stored object, and forgive invalid values that did not change."""

from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.model import Schema, Steps
from driftcheck.values import canonical_json, json_equal

SINCE = (1, 30)


def list_key(item: Any, node: Schema) -> str | None:
    """Return the key that tells an item of a list map from the others, or None if a key field is missing."""
    names = node.get(nodes.LIST_KEYS, ())
    if not isinstance(item, dict) or any(item.get(name) is None for name in names):
        return None
    return canonical_json([item[name] for name in names])


def match_stored_items(new: list[Any], old: Any, node: Schema) -> list[Any]:
    """Return the stored item for each new one, or None. Only the items of a list map can be matched."""
    if node.get(nodes.LIST_TYPE) != "map" or not isinstance(old, list):
        return [None] * len(new)
    by_key = {key: item for item in reversed(old) if (key := list_key(item, node))}
    return [by_key.get(list_key(item, node) or "") for item in new]


def is_forgiven(keys: Steps, new: Any, old: Any, node: Schema) -> bool:
    """Tell whether nothing changed at that place or, if it has no match in `old`, at the nearest one above that has."""
    for key in keys:
        if isinstance(key, int):
            [earlier] = match_stored_items([new[key]], old, node)
            if earlier is None:
                break
            new, old, node = new[key], earlier, nodes.items(node)
        elif isinstance(old, dict) and key in old and (field := _find_field_schema(node, key)) is not None:
            new, old, node = new[key], old[key], field
        else:
            break
    return _is_unchanged(new, old, node)


def _find_field_schema(node: Schema, name: str) -> Schema | None:
    extra = node.get("additionalProperties")
    field: Schema | None = node.get("properties", {}).get(name, extra if type(extra) is dict else None)
    return field


def _is_unchanged(new: Any, old: Any, node: Schema | None) -> bool:
    """Tell whether two values are equal. A list map's order does not count; an undeclared field counts as changed."""
    if node is None:
        return False
    if isinstance(new, dict) and isinstance(old, dict):
        unchanged = (_is_unchanged(value, old[name], _find_field_schema(node, name)) for name, value in new.items())
        return new.keys() == old.keys() and all(unchanged)
    if isinstance(new, list) and isinstance(old, list) and node.get(nodes.LIST_TYPE) == "map":
        pairs = zip(new, match_stored_items(new, old, node), strict=True)
        return len(new) == len(old) and all(_is_unchanged(*pair, nodes.items(node)) for pair in pairs)
    return json_equal(new, old)
