"""What one version's schema keeps of another's objects. Without a webhook the server only relabels and prunes them."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.values import same


def dropped(kept_by: list[Schema], other: Schema, steps: Steps = ()) -> Iterator[Steps]:
    """The highest places that the other schema prunes and all of `kept_by` keep. Objects have the first's shape."""
    if other is nodes.ANYTHING or kept_by[0] is nodes.FORBIDDEN or any(same(node, other) for node in kept_by):
        return
    for step in _steps(kept_by[0], [*kept_by, other]):
        inner = [child for node in kept_by if (child := nodes.child(node, step)) is not None]
        if len(inner) == len(kept_by):
            below = nodes.child(other, step)
            yield from [(*steps, step)] if below is None else dropped(inner, below, (*steps, step))


def clashes(first: Schema, second: Schema, steps: Steps = ()) -> Iterator[Steps]:
    """The highest places at which the two have no type in common."""
    if nodes.is_stand_in(first) or nodes.is_stand_in(second) or same(first, second):
        return
    if not nodes.kinds(first) & nodes.kinds(second):
        yield steps
        return
    for step in _steps(first, [first, second]):
        one, other = nodes.child(first, step), nodes.child(second, step)
        if one is not None and other is not None:
            yield from clashes(one, other, (*steps, step))


def _steps(shape: Schema, schemas: list[Schema]) -> Iterator[str | int]:
    if "array" in nodes.kinds(shape) and any("items" in node for node in schemas):
        yield ITEMS
    if "object" in nodes.kinds(shape):
        yield from sorted({name for node in schemas for name in nodes.fields(node)})
        yield VALUES
