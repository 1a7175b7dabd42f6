"""Where two schemas make something different of one value, before any check looks at it."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.values import same

DROPPED = "dropped"
"""In place of a keyword: the second schema prunes the field."""


class Difference(NamedTuple):
    steps: Steps
    keyword: str
    old: Schema
    new: Schema


def differences(old: Schema, new: Schema, steps: Steps = ()) -> Iterator[Difference]:
    """Those within a value that the first schema keeps whole: in types as CEL has them, defaults and list types."""
    if same(old, new):
        return
    if nodes.cel_type(old) != nodes.cel_type(new):
        yield Difference(steps, "format" if old.get("type") == new.get("type") else "type", old, new)
    for keyword in (nodes.LIST_TYPE, nodes.LIST_KEYS):
        if old.get(keyword) != new.get(keyword):
            yield Difference(steps, keyword, old, new)
    for step in _steps(old, new):
        before, after = nodes.child(old, step), nodes.child(new, step)
        if after is None:
            yield from [Difference((*steps, step), DROPPED, before, {})] if before is not None else ()
            continue
        if not same((before or {}).get("default"), after.get("default")):
            yield Difference((*steps, step), "default", before or {}, after)
        if before is not None:
            if "nullable" in before and "nullable" not in after:
                yield Difference((*steps, step), "nullable", before, after)
            yield from differences(before, after, (*steps, step))


def _steps(old: Schema, new: Schema) -> Iterator[str | int]:
    yield from old.get("properties", {}) | new.get("properties", {})
    if "items" in old or "items" in new:
        yield ITEMS
    if nodes.others(old) is not None:
        yield VALUES
