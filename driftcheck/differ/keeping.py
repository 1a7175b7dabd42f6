"""Find what one version's schema keeps of another's objects. Without a webhook the server only relabels and prunes."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.values import json_equal


def find_dropped(kept_by: list[Schema], other: Schema, steps: Steps = ()) -> Iterator[Steps]:
    """Yield the highest places that `other` prunes and all of `kept_by` keep. Objects have the first one's shape."""
    if other is nodes.ANYTHING or kept_by[0] is nodes.FORBIDDEN or any(json_equal(node, other) for node in kept_by):
        return
    for step in _child_steps(kept_by[0], [*kept_by, other]):
        inner = [child for node in kept_by if (child := nodes.child(node, step)) is not None]
        if len(inner) == len(kept_by):
            below = nodes.child(other, step)
            yield from [(*steps, step)] if below is None else find_dropped(inner, below, (*steps, step))


def find_dropped_nulls(kept_by: list[Schema], other: Schema, steps: Steps = ()) -> Iterator[Steps]:
    """Yield the fields in which all of `kept_by` keep an explicit null, and `other` drops it."""
    if any(map(nodes.is_stand_in, (kept_by[0], other))) or any(json_equal(node, other) for node in kept_by):
        return
    for step in _child_steps(kept_by[0], [*kept_by, other]):
        inner = [child for node in kept_by if (child := nodes.child(node, step)) is not None]
        below = nodes.child(other, step)
        if below is None or len(inner) < len(kept_by):
            continue
        if step != ITEMS and all("nullable" in node for node in inner) and not below.keys() & {"nullable", "default"}:
            yield (*steps, step)
        yield from find_dropped_nulls(inner, below, (*steps, step))


def find_type_clashes(first: Schema, second: Schema, steps: Steps = ()) -> Iterator[Steps]:
    """Yield the highest places at which the two schemas have no type in common."""
    if nodes.is_stand_in(first) or nodes.is_stand_in(second) or json_equal(first, second):
        return
    if not nodes.kinds(first) & nodes.kinds(second):
        yield steps
        return
    for step in _child_steps(first, [first, second]):
        one, other = nodes.child(first, step), nodes.child(second, step)
        if one is not None and other is not None:
            yield from find_type_clashes(one, other, (*steps, step))


def _child_steps(shape: Schema, schemas: list[Schema]) -> Iterator[str | int]:
    if "array" in nodes.kinds(shape) and any("items" in node for node in schemas):
        yield ITEMS
    if "object" in nodes.kinds(shape):
        yield from sorted({name for node in schemas for name in nodes.fields(node)})
        yield VALUES
