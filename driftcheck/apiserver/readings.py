"""Find where two schemas read one value differently (by type, default or list type), before any check looks at it."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.values import json_equal

DROPPED = "dropped"
"""In place of a keyword: the second schema prunes the field."""


class ReadingDifference(NamedTuple):
    """A keyword, at one place, by which two schemas read the same value differently."""

    steps: Steps
    keyword: str
    old: Schema
    new: Schema


def find_differences(old: Schema, new: Schema, steps: Steps = ()) -> Iterator[ReadingDifference]:
    """Yield the differences in CEL types, defaults and list types, within a value that the first schema keeps whole."""
    if json_equal(old, new):
        return
    if nodes.cel_type(old) != nodes.cel_type(new):
        yield ReadingDifference(steps, "format" if old.get("type") == new.get("type") else "type", old, new)
    for keyword in (nodes.LIST_TYPE, nodes.LIST_KEYS):
        if old.get(keyword) != new.get(keyword):
            yield ReadingDifference(steps, keyword, old, new)
    for step in _child_steps(old, new):
        before, after = nodes.child(old, step), nodes.child(new, step)
        if after is None:
            yield from [ReadingDifference((*steps, step), DROPPED, before, {})] if before is not None else ()
            continue
        if not json_equal((before or {}).get("default"), after.get("default")):
            yield ReadingDifference((*steps, step), "default", before or {}, after)
        if before is not None:
            if "nullable" in before and "nullable" not in after:
                yield ReadingDifference((*steps, step), "nullable", before, after)
            yield from find_differences(before, after, (*steps, step))


def _child_steps(old: Schema, new: Schema) -> Iterator[str | int]:
    yield from old.get("properties", {}) | new.get("properties", {})
    if "items" in old or "items" in new:
        yield ITEMS
    if nodes.undeclared_schema(old) is not None:
        yield VALUES
