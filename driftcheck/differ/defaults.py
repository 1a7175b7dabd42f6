"""Rules about defaults and nulls."""

import re
from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.apiserver.validate import accepts
from driftcheck.differ.free_form import describe_differences
from driftcheck.differ.node_pair import NodePair
from driftcheck.model import Schema, Steps
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import json_equal, quote_value

DEFAULT_CHANGED = Rule(
    "default-changed", "altered", "An object that omits the field is stored with another value, or with none."
)
NULL_HANDLED_DIFFERENTLY = Rule(
    "null-handled-differently",
    "hazard",
    "Only an explicit null in a list, a map, an enum or a free-form object is treated differently.",
)

_TAGGED_IMAGE = re.compile(r"(?P<repository>[\w.:/-]+):\w[\w.-]*")
# What Kubernetes gives a Pod's volume that omits the field. Newer generators write these into an embedded Pod spec.
_VOLUME_DEFAULTS: dict[Steps, str] = {
    ("azureDisk", "cachingMode"): "ReadWrite",
    ("azureDisk", "fsType"): "ext4",
    ("azureDisk", "kind"): "Shared",
    ("iscsi", "iscsiInterface"): "default",
    ("rbd", "keyring"): "/etc/ceph/keyring",
    ("rbd", "pool"): "rbd",
    ("rbd", "user"): "admin",
    ("scaleIO", "fsType"): "xfs",
    ("scaleIO", "storageMode"): "ThinProvisioned",
}


def compare_default(place: NodePair) -> Iterator[Violation]:
    """Report a default that was added, removed or changed."""
    old, new = (apply_defaults(node["default"], node) if "default" in node else None for node in (place.old, place.new))
    # Where a side demands the field, the rule about required fields has the consequence.
    if (
        json_equal(old, new)
        or json_equal(place.old.get("default"), place.new.get("default"))
        or place.old_demanded
        or place.new_demanded
    ):
        return
    contrast = place.context.contrast(_describe_default(old), _describe_default(new))
    if place.holder != "field":
        if "nullable" not in place.old and "nullable" not in place.new:
            message = f"Only an explicit null is affected: {contrast}."
            yield place.violation(NULL_HANDLED_DIFFERENTLY, message, "default")
    elif new is not None and not accepts(new, place.new):
        yield report_unusable_default(place.steps, place.old.get("default"), place.new["default"], place)
    elif not place.is_key:
        message = f"An object that omits this field is stored differently: {contrast}.{describe_differences(old, new)}"
        violation = place.violation(DEFAULT_CHANGED, message, "default")
        is_routine = place.context.is_upgrade and _is_routine_change(place.steps, old, new)
        yield violation.with_severity("info") if is_routine else violation


def _is_routine_change(steps: Steps, old: Any, new: Any) -> bool:
    """Tell whether a new version's default is one that its users need not hear of.

    That is a first default which says what leaving the field out meant already, or another tag of the same image.
    """
    if old is None:
        return not new or _VOLUME_DEFAULTS.get(steps[-2:]) == new
    images = [_TAGGED_IMAGE.fullmatch(value) if isinstance(value, str) else None for value in (old, new)]
    is_image = bool(steps) and "image" in str(steps[-1]).lower()
    return is_image and all(images) and len({image["repository"] for image in images if image}) == 1


DEFAULT_BREAKS_CONSTRAINT = Rule(
    "default-breaks-constraint",
    "rejected",
    "A default breaks its own schema, or was added or lost in an object whose size or junctors then refuse it.",
)


def report_unusable_default(steps: Steps, old: Any, new: Any, place: NodePair) -> Violation:
    """Build the violation for a default that breaks its own schema.

    Below additionalProperties the server installs such a default, and then refuses the objects that get it.
    """
    message = (
        f"An object that omits this field is refused: {place.context.new} gives it {quote_value(new)}, which breaks "
        "its schema."
    )
    return Violation(DEFAULT_BREAKS_CONSTRAINT, message, steps, old, new, probe=steps[:-1])


LIST_KEY_DEFAULT_CHANGED = Rule(
    "list-key-default-changed", "rejected", "A list key has another default, so other items count as repeats."
)


def compare_key_defaults(place: NodePair) -> Iterator[Violation]:
    """Report a changed default of a list map's key, which decides which items count as the same."""
    for name in place.list_keys:
        old, new = (nodes.fields(node).get(name, {}).get("default") for node in (place.old, place.new))
        if old is not None and new is not None and not json_equal(old, new):
            contrast = place.context.contrast(_describe_default(old), _describe_default(new))
            message = f"An item that omits this list key is refused beside one with {quote_value(new)}: {contrast}."
            items = place.sampler().best(place.old, place.new)
            pairs = tuple([item, item | {name: new}] for item in items if isinstance(item, dict))
            steps = (*place.steps, name)
            yield Violation(LIST_KEY_DEFAULT_CHANGED, message, steps, old, new, probe=place.steps[:-1], examples=pairs)


NULL_DROPPED = Rule("null-dropped", "pruned", "A field is no longer `nullable`, so an explicit null is removed.")
NULL_REFUSED = Rule(
    "null-refused",
    "rejected",
    "A list item or a required field is no longer `nullable`, so an explicit null is refused.",
)
NULL_DEFAULTED = Rule(
    "null-defaulted",
    "altered",
    "`nullable` differs on a field with a default, which replaces a null on one side only.",
)
NULL_ACCEPTED = Rule(
    "null-accepted", "loosened", "The candidate accepts or keeps an explicit null that the reference does not."
)


def compare_nullable(place: NodePair) -> Iterator[Violation]:
    """Report a change of `nullable` by which an explicit null is treated differently."""
    if ("nullable" in place.old) == ("nullable" in place.new) or nodes.is_stand_in(place.new):
        return
    old = _null_outcome(place.old, place.holder, place.old_demanded)
    new = _null_outcome(place.new, place.holder, place.new_demanded)
    if old == new:
        return
    if nodes.is_stand_in(place.old):
        if "type" not in place.new and nodes.INT_OR_STRING not in place.new:
            message = (
                f"Only an explicit null is affected: it is {new} with {place.context.new} and kept with "
                f"{place.context.old}."
            )
            yield place.violation(NULL_HANDLED_DIFFERENTLY, message, "nullable")
        return
    has = "has" if "nullable" in place.new else "lost"
    message = f"A null here is {new} instead of {old}: {place.context.new} {has} nullable."
    if new == "refused":
        rule = NULL_REFUSED if old == "kept" else NULL_HANDLED_DIFFERENTLY
    elif old != "refused" and "defaulted" in (old, new):
        rule = NULL_DEFAULTED
    else:
        rule = NULL_DROPPED if old == "kept" else NULL_ACCEPTED
    yield place.violation(rule, message, "nullable", examples=(None,))


def _null_outcome(node: Schema, holder: str, is_demanded: bool) -> str:
    """Say what becomes of an explicit null at this node: it is kept, dropped, defaulted or refused."""
    if "nullable" not in node:
        if "default" in node:
            return "defaulted"
        if holder != "item":
            return "refused" if is_demanded else "dropped"
        if "type" in node or nodes.INT_OR_STRING in node:
            return "refused"
    return "refused" if "enum" in node else "kept"


def _describe_default(default: Any) -> str:
    return "no default" if default is None else f"the default {quote_value(default)}"
