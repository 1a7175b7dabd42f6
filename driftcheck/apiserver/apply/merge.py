"""Merge a manifest into a stored object, and find which fields that changes."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver.admit import MISSING
from driftcheck.apiserver.apply.merge_types import MergeType
from driftcheck.apiserver.apply.ownership import FieldPath, list_parts
from driftcheck.values import json_equal


def merge(stored: Any, applied: Any, kind: MergeType) -> Any:
    """Lay the applied value over the stored one. Nothing is removed: a null leaves a list or map that has parts."""
    if applied is None:
        return stored if kind.merges(stored) and stored and (isinstance(stored, dict) or "type" in kind.node) else None
    if not kind.merges(applied) or type(stored) is not type(applied):
        return applied
    if isinstance(applied, list):
        return _merge_items(stored, applied, kind)
    parts = list_parts(applied, kind)
    return stored | {step[2:]: merge(stored.get(step[2:]), part, below) for step, part, below in parts}


def _merge_items(stored: list[Any], applied: list[Any], kind: MergeType) -> list[Any]:
    """Merge two sets or list maps. The applied items keep their order, and the others keep their places among them."""
    old, new = (deque((kind.item_key(item), item) for item in items) for items in (stored, applied))
    times = Counter(key for key, _ in old)
    # Stored items that repeat a key are replaced, and not merged.
    stored_by_key = {key: item for key, item in old if times[key] == 1}
    applied_keys = {key for key, _ in new}
    shared = deque(key for key, _ in new if key in times)
    merged = []
    while old or new:
        if old and old[0][0] not in applied_keys:
            merged.append(old.popleft()[1])
        elif old and (not new or (shared and old[0][0] != shared[0])):
            old.popleft()
        else:
            key, item = new.popleft()
            if old and (old[0][0] == key or not shared):
                old.popleft()
            if shared and shared[0] == key:
                shared.popleft()
            merged.append(merge(stored_by_key.get(key), item, kind.item()))
    return merged


def find_changed_fields(before: Any, after: Any, kind: MergeType, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the fields that `after` adds or changes. Those that it removes conflict with nobody, and are left out."""
    if before is not MISSING and json_equal(before, after):
        return
    old_parts, new_parts = list_parts(before, kind), list_parts(after, kind)
    is_emptied = old_parts and (after is None or type(after) is type(before))
    if before is MISSING or not (new_parts or is_emptied) or (before and type(before) is not type(after) and new_parts):
        yield path
    times = Counter(step for step, _, _ in old_parts)
    old = {step: part for step, part, _ in old_parts if times[step] == 1}
    repeated = Counter(step for step, _, _ in new_parts)
    for step, part, part_kind in new_parts:
        if repeated[step] == 1:
            yield from find_changed_fields(old.get(step, MISSING), part, part_kind, (*path, step))
