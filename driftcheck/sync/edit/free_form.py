"""Tell where a chart has, on purpose, a free-form object in place of the release's schema.

Projects do that to keep a chart small. A small free-form field is more likely a stale copy, and is mended.
"""

from collections.abc import Iterator
from typing import Any

from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.values import omit_keys

_FEWEST_FIELDS = 100
_WHOLE_PARTS = ((), ("spec",), ("status",))


def is_meant_free_form(own: Any, theirs: Any, steps: Steps) -> bool:
    """Tell whether the chart's node is free-form for the whole object, spec or status, or for a large schema."""
    if not isinstance(own, dict) or not isinstance(theirs, dict):
        return False
    is_free_form = own.get("x-kubernetes-preserve-unknown-fields") is True and not any(_list_children(own))
    if not is_free_form or own.get("type") not in (None, theirs.get("type")):
        return False
    return _count_fields(theirs) >= (1 if steps in _WHOLE_PARTS else _FEWEST_FIELDS)


def keep_free_form(own: Schema, theirs: Schema) -> Schema:
    """Return the chart's free-form node, without requiring a field that the release does not."""
    required = [name for name in own.get("required") or [] if name in (theirs.get("required") or [])]
    if required == (own.get("required") or []):
        return own
    return own | {"required": required} if required else omit_keys(own, "required")


def find_free_form_places(own: Any, theirs: Any, steps: Steps = ()) -> list[Steps]:
    """Return each place at which the chart's schema is free-form on purpose."""
    if is_meant_free_form(own, theirs, steps):
        return [steps]
    their_children = dict(_list_children(theirs))
    return [
        place
        for step, child in _list_children(own)
        for place in find_free_form_places(child, their_children.get(step), (*steps, step))
    ]


def _list_children(node: Any) -> Iterator[tuple[str | int, Any]]:
    if not isinstance(node, dict):
        return
    if isinstance(properties := node.get("properties"), dict):
        yield from properties.items()
    for key, step in (("items", ITEMS), ("additionalProperties", VALUES)):
        if isinstance(node.get(key), dict):
            yield step, node[key]


def _count_fields(node: Any) -> int:
    return sum(1 + _count_fields(child) for _, child in _list_children(node))
