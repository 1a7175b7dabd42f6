"""Read from `managedFields` which writer owns which field of an object, and work with such sets of fields."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from driftcheck.apiserver.apply.merge_types import MergeType
from driftcheck.model import Steps
from driftcheck.values import canonical_json, json_equal, maps_at

FieldPath = tuple[str, ...]
"""A place in an object, as `managedFields` writes it: `f:NAME` for a field, `k:KEY` or `v:VALUE` for a list's item."""
FieldSet = frozenset[FieldPath]


class Manager(NamedTuple):
    """One entry of `managedFields`: a writer, and the fields that it owns."""

    name: str
    version: str
    """The version of the CRD in which it last wrote."""
    fields: FieldSet
    applies: bool = True
    """It wrote with server-side apply, and to the object itself, not to a subresource."""


def read_managers(body: dict[str, Any]) -> list[Manager]:
    """Return the entries of an object's `managedFields`."""
    return [
        Manager(
            str(entry.get("manager", "")),
            str(entry.get("apiVersion", body.get("apiVersion"))).rpartition("/")[2],
            frozenset(_parse_fields(entry.get("fieldsV1"), ())),
            applies=entry.get("operation") == "Apply" and not entry.get("subresource"),
        )
        for entry in maps_at(body, "metadata", "managedFields")
    ]


def _parse_fields(tree: Any, path: FieldPath) -> Iterator[FieldPath]:
    """Yield the paths in a `fieldsV1` tree. A node is owned if it is a leaf, or has the key "."."""
    if not isinstance(tree, dict):
        return
    if path and (not tree or "." in tree):
        yield path
    for step, below in tree.items():
        if step.startswith("f:"):
            yield from _parse_fields(below, (*path, step))
        elif step.startswith(("k:", "v:")):
            with suppress(ValueError):
                yield from _parse_fields(below, (*path, step[:2] + canonical_json(json.loads(step[2:]))))


def list_parts(value: Any, kind: MergeType) -> list[tuple[str, Any, MergeType]]:
    """Return the step, value and type of each part of a list or map. One that is atomic has no parts."""
    if not kind.merges(value):
        return []
    if isinstance(value, list):
        return [(kind.item_key(item) or "", item, kind.item()) for item in value]
    return [(f"f:{name}", entry, field) for name, entry in value.items() if (field := kind.field(name))]


def list_fields(value: Any, kind: MergeType) -> FieldSet:
    """Return the fields that a writer owns once it has applied this value."""
    return frozenset(_walk_fields(value, kind, ()))


def _walk_fields(value: Any, kind: MergeType, path: FieldPath) -> Iterator[FieldPath]:
    """Yield the path of each part of a value that a manager can own."""
    parts = list_parts(value, kind)
    times = Counter(step for step, _, _ in parts)
    for step, part, part_kind in parts:
        is_declared = step.startswith("f:") and kind.declares(step[2:])
        if not is_declared or part == {} or not part_kind.merges(part):
            yield (*path, step)
        if times[step] == 1:
            yield from _walk_fields(part, part_kind, (*path, step))


def _descend(kind: MergeType | None, step: str) -> MergeType | None:
    return kind and (kind.field(step[2:]) if step.startswith("f:") else kind.item())


def add_declared_parents(fields: FieldSet, root: MergeType) -> FieldSet:
    """Add each declared field that has an owned field below it. Such a parent goes when its last owner lets go."""
    parents = set()
    for path in fields:
        kind: MergeType | None = root
        for depth, step in enumerate(path, 1):
            if kind and step.startswith("f:") and kind.declares(step[2:]):
                parents.add(path[:depth])
            kind = _descend(kind, step)
    return fields | parents


def widen_to_atomic(fields: FieldSet, root: MergeType) -> FieldSet:
    """Replace each path into a list or map that has since become atomic with the path of the whole."""

    def widen(path: FieldPath) -> FieldPath:
        kind: MergeType | None = root
        for depth, step in enumerate(path, 1):
            kind = _descend(kind, step)
            # The server leaves the owners of a free-form map as they are.
            if kind and kind.is_atomic and kind.node.keys() & {"items", "properties", "additionalProperties"}:
                return path[:depth]
        return path

    return frozenset(map(widen, fields))


def remove_fields(value: Any, kind: MergeType, fields: FieldSet) -> Any:
    """Return the value without these fields. As on the server, a list or map that loses all its parts becomes null."""
    parents = {path[:depth] for path in fields for depth in range(len(path))}

    def remove(value: Any, kind: MergeType, path: FieldPath) -> Any:
        if path not in parents or not isinstance(value, dict | list):
            return value
        kept = [
            (step, remove(part, part_kind, (*path, step)))
            for step, part, part_kind in list_parts(value, kind)
            if (*path, step) not in fields
        ]
        return join_parts(kept, like=value) or None

    return remove(value, kind, ())


def extract_fields(value: Any, kind: MergeType, fields: FieldSet) -> Any:
    """Return only these fields of the value. For a writer that applies, that is the manifest that it last sent."""
    wanted = {path[:depth] for path in fields for depth in range(len(path) + 1)}

    def extract(value: Any, kind: MergeType, path: FieldPath) -> Any:
        if not kind.merges(value):
            return value
        parts = list_parts(value, kind)
        kept = [(step, extract(part, below, (*path, step))) for step, part, below in parts if (*path, step) in wanted]
        return join_parts(kept, like=value)

    return extract(value, kind, ())


def join_parts(parts: list[tuple[str, Any]], like: Any) -> Any:
    """Build a list or a map, whichever `like` is, from steps and values."""
    return [part for _, part in parts] if isinstance(like, list) else {step[2:]: part for step, part in parts}


def locate_field(value: Any, path: FieldPath) -> Steps | None:
    """Return the field names and list indexes at which a value has this field, or None if it lacks it."""
    keys: list[str | int] = []
    for step in path:
        key: str | int | None = None
        if step.startswith("f:"):
            key = step[2:] if isinstance(value, dict) and step[2:] in value else None
        elif isinstance(value, list):
            wanted = json.loads(step[2:])
            key = next((index for index, item in enumerate(value) if _has_key(item, wanted)), None)
        if key is None:
            return None
        keys.append(key)
        value = value[key]
    return tuple(keys)


def _has_key(item: Any, key: Any) -> bool:
    if isinstance(item, dict) and isinstance(key, dict):
        return all(json_equal(item.get(name), part) for name, part in key.items())
    return json_equal(item, key)
