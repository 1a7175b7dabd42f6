"""How an update is matched with the stored object, and what the server forgives because it did not change."""

from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.model import Schema, Steps
from driftcheck.values import identity, same

SINCE = (1, 30)


def list_key(item: Any, node: Schema) -> str | None:
    """What tells an item of a list map from the others."""
    names = node.get(nodes.LIST_KEYS, ())
    if not isinstance(item, dict) or any(item.get(name) is None for name in names):
        return None
    return identity([item[name] for name in names])


def earlier_items(new: list[Any], old: Any, node: Schema) -> list[Any]:
    """For each item the stored one, or None. Only the items of a list map can be matched."""
    if node.get(nodes.LIST_TYPE) != "map" or not isinstance(old, list):
        return [None] * len(new)
    by_key = {key: item for item in reversed(old) if (key := list_key(item, node))}
    return [by_key.get(list_key(item, node) or "") for item in new]


def is_forgiven(keys: Steps, new: Any, old: Any, node: Schema) -> bool:
    """Whether nothing changed at that place or, if it has no match in `old`, at the nearest one above that has."""
    for key in keys:
        if isinstance(key, int):
            [earlier] = earlier_items([new[key]], old, node)
            if earlier is None:
                break
            new, old, node = new[key], earlier, nodes.items(node)
        elif isinstance(old, dict) and key in old and (field := _declared(node, key)) is not None:
            new, old, node = new[key], old[key], field
        else:
            break
    return _is_unchanged(new, old, node)


def _declared(node: Schema, name: str) -> Schema | None:
    extra = node.get("additionalProperties")
    field: Schema | None = node.get("properties", {}).get(name, extra if type(extra) is dict else None)
    return field


def _is_unchanged(new: Any, old: Any, node: Schema | None) -> bool:
    """The order of a list map does not count. A field that no schema declares always counts as changed."""
    if node is None:
        return False
    if isinstance(new, dict) and isinstance(old, dict):
        return new.keys() == old.keys() and all(
            _is_unchanged(value, old[name], _declared(node, name)) for name, value in new.items()
        )
    if isinstance(new, list) and isinstance(old, list) and node.get(nodes.LIST_TYPE) == "map":
        pairs = zip(new, earlier_items(new, old, node), strict=True)
        return len(new) == len(old) and all(_is_unchanged(*pair, nodes.items(node)) for pair in pairs)
    return same(new, old)
