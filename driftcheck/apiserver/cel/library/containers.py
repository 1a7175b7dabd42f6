"""CEL's functions for lists, and the equality and union that sets and list maps have."""

import datetime
import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.values import format_duration
from driftcheck.model import Schema

_parse_list_types = lru_cache(maxsize=1024)(json.loads)


def keep_list_types(node: Schema) -> Schema:
    """Cut a schema down to its sets and list maps. The result is empty if the order of every list counts."""
    kept = {key: node[key] for key in (nodes.LIST_TYPE, nodes.LIST_KEYS) if key in node}
    for key in ("items", "additionalProperties"):
        if type(node.get(key)) is dict and (inner := keep_list_types(node[key])):
            kept[key] = inner
    fields = {name: inner for name, field in node.get("properties", {}).items() if (inner := keep_list_types(field))}
    return kept | {"properties": fields} if fields else kept


def _item_key(item: Any, node: Schema) -> str:
    """Return what identifies an item in a set or a list map."""
    if node[nodes.LIST_TYPE] == "map" and isinstance(item, dict):
        item = [item.get(name) for name in node.get(nodes.LIST_KEYS, ())]
    return json.dumps(item, sort_keys=True, default=repr)


def _are_equal(left: Any, right: Any, node: Schema | None) -> bool:
    """Compare two values, ignoring the order of sets and list maps. It is the left side's list type that counts."""
    if not node or type(left) is not type(right) or not isinstance(left, list | dict):
        return bool(left == right)
    if isinstance(left, dict):
        are_equal = (_are_equal(value, right[name], nodes.child(node, name)) for name, value in left.items())
        return left.keys() == right.keys() and all(are_equal)
    if len(left) != len(right):
        return False
    if nodes.LIST_TYPE in node:
        by_key = {_item_key(item, node): item for item in left}
        left = [by_key.get(_item_key(item, node)) for item in right]
    return all(_are_equal(ours, theirs, node.get("items")) for ours, theirs in zip(left, right, strict=True))


def _union(left: list[Any], right: list[Any], node: Schema) -> list[Any]:
    """Join two sets or list maps. An item on the right replaces one with the same key."""
    return list({_item_key(item, node): item for item in left + right}.values())


def _sum(items: list[Any]) -> Any:
    """Add up numbers or durations. Raises ValueError if an integer overflows."""
    if items and isinstance(items[0], datetime.timedelta):
        return format_duration(sum(item // datetime.timedelta(microseconds=1) for item in items) * 1000)
    total = sum(items)
    if isinstance(total, int) and not -(2**63) <= total < 2**63:
        raise ValueError("integer overflow")
    return total


def _index_of(within: Any, wanted: Any, start: int = 0) -> int:
    if isinstance(within, list):
        return within.index(wanted) if wanted in within else -1
    if start < 0:
        raise ValueError(f"index out of range: {start}")
    return int(within.find(wanted, start)) if wanted else min(start, len(within))


def _last_index_of(within: Any, wanted: Any, start: int | None = None) -> int:
    if isinstance(within, list):
        return max((index for index, item in enumerate(within) if item == wanted), default=-1)
    if start is None:
        return int(within.rfind(wanted))
    if start < 0:
        raise ValueError(f"index out of range: {start}")
    if not wanted:
        return min(start, len(within))
    return int(within.rfind(wanted, 0, start + len(wanted))) if start < len(within) else -1


def _merge_entries(entries: list[dict[Any, Any]]) -> dict[Any, Any]:
    """Merge maps into one. Raises ValueError if a key comes twice."""
    merged = {key: value for entry in entries for key, value in entry.items()}
    if len(merged) < sum(map(len, entries)):
        raise ValueError("a key is inserted twice")
    return merged


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sum": _sum,
    "indexOf": _index_of,
    "lastIndexOf": _last_index_of,
    "@merged": _merge_entries,
    "@equal": lambda left, right, node: _are_equal(left, right, _parse_list_types(node)),
    "@in": lambda item, items, node: any(_are_equal(other, item, _parse_list_types(node)) for other in items),
    "@union": lambda left, right, node: _union(left, right, _parse_list_types(node)),
}
