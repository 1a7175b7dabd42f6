"""Rules about what a version offers beside its schema."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.nodes import Spec
from driftcheck.differ.fields import REQUIRED_ADDED
from driftcheck.differ.narrowing import find_narrowings
from driftcheck.differ.walk import KEYWORD_UNRECOGNISED
from driftcheck.model import Schema, Steps
from driftcheck.rules.rule import NOTHING_TO_DO, DiffContext, Rule, Violation
from driftcheck.values import json_equal, quote_value
from driftcheck.witness.samples import Sampler

SELECTABLE_FIELD_MISSING = Rule(
    "selectable-field-missing", "rejected", "A field selector that works with the reference is refused."
)
STATUS_SUBRESOURCE_CHANGED = Rule(
    "status-subresource-changed",
    "altered",
    "Only one side has the status subresource, so the operator's status writes fail or are ignored.",
    always_fails=True,
)
SELECTABLE_FIELD_EXTRA = Rule("selectable-field-extra", "loosened", "The candidate allows more field selectors.")


def compare_outside_schema(old: Spec, new: Spec, context: DiffContext) -> Iterator[Violation]:
    """Compare a version's subresources, selectable fields, printer columns and other keys outside its schema."""
    before, after = old.get("subresources", {}), new.get("subresources", {})
    if ("status" in before) != ("status" in after):
        message = (
            f"A create or update no longer writes .status: only {context.new} has the status subresource."
            if "status" in after
            else f"Writes to /status are refused, and any update can set .status: {context.new} lacks that subresource."
        )
        yield Violation(
            STATUS_SUBRESOURCE_CHANGED,
            message,
            None,
            before.get("status"),
            after.get("status"),
            keys=("subresources", "status"),
        )
    if before.get("scale") != after.get("scale"):
        yield _compare_scale(before.get("scale"), after.get("scale"), old["schema"], context)
    yield from _check_required_status(old, new, context)
    had, has = (version.get("selectableFields", []) for version in (old, new))
    if lost := [path for path in had if path not in has]:
        message = (
            f"Requests that select by {quote_value(lost)} are refused: {context.new} lacks these selectableFields."
        )
        yield Violation(SELECTABLE_FIELD_MISSING, message, None, had, has, keys=("selectableFields",))
    elif had != has:
        message = f"Requests can select by more fields than with {context.old}."
        yield Violation(SELECTABLE_FIELD_EXTRA, message, None, had, has, keys=("selectableFields",))
    for key in sorted((old.keys() | new.keys()) - {"schema", "served", "storage", "subresources", "selectableFields"}):
        if not json_equal(old.get(key), new.get(key)):
            is_known = key in ("additionalPrinterColumns", "deprecated", "deprecationWarning")
            yield report_other_key(key, old.get(key), new.get(key), (key,), is_known=is_known)


PRESENTATION_CHANGED = Rule(
    "presentation-changed",
    "cosmetic",
    "Printer columns, short names, categories, deprecation notices or the like differ.",
    NOTHING_TO_DO,
)


def report_other_key(key: str, old: Any, new: Any, keys: Steps, *, is_known: bool) -> Violation:
    """Build the violation for a key with no rule of its own: cosmetic if it is known, and otherwise unrecognised."""
    if is_known:
        return Violation(
            PRESENTATION_CHANGED, f"Clients show this CRD differently: {key} differs.", None, old, new, keys=keys
        )
    message = f"The unrecognised key {quote_value(key)} differs. A newer Kubernetes may act on it."
    return Violation(KEYWORD_UNRECOGNISED, message, None, old, new, keys=keys)


SCALE_SUBRESOURCE_CHANGED = Rule(
    "scale-subresource-changed",
    "rejected",
    "The scale subresource is missing, or reads other fields, which the server then validates.",
)
SCALE_SELECTOR_CHANGED = Rule(
    "scale-selector-changed", "altered", "The scale subresource reports another label selector, or none."
)


SCALE_SUBRESOURCE_ADDED = Rule(
    "scale-subresource-added",
    "loosened",
    "Only the candidate has the scale subresource, and every stored object meets its demands.",
)
_REPLICAS: Schema = {"type": "integer", "minimum": 0, "maximum": 2**31 - 1}
_SCALE_DEMANDS = {
    "specReplicasPath": (_REPLICAS, "a non-negative 32-bit integer"),
    "statusReplicasPath": (_REPLICAS, "a non-negative 32-bit integer"),
    "labelSelectorPath": ({"type": "string"}, "a string"),
}


def _compare_scale(old: Spec | None, new: Spec | None, schema: Schema, context: DiffContext) -> Violation:
    violation = Violation(SCALE_SUBRESOURCE_CHANGED, "", None, old, new, keys=("subresources", "scale"))
    if new is None:
        return violation._replace(
            message=f"kubectl scale and autoscalers are refused: {context.new} lacks the scale subresource."
        )
    moved = [key for key in _SCALE_DEMANDS if (old or {}).get(key) != new.get(key)]
    for key in filter(new.get, moved):
        steps, (demand, words) = tuple(new[key].removeprefix(".").split(".")), _SCALE_DEMANDS[key]
        field = nodes.descend(schema, steps)
        if field is not None and (found := next(find_narrowings(Sampler(context.budget), field, demand), None)):
            message = (
                f"An object is refused unless {quote_value(new[key])} is {words}: only {context.new} scales by it."
            )
            return violation._replace(message=message, probe=steps, examples=(-1, 2**31, *found.examples))
    if old is None:
        return violation._replace(
            rule=SCALE_SUBRESOURCE_ADDED, message=f"Objects can be scaled, which {context.old} does not offer."
        )
    if moved in ([], ["labelSelectorPath"]):
        message = "Autoscalers read another selector, or none: labelSelectorPath differs."
        return violation._replace(rule=SCALE_SELECTOR_CHANGED, message=message)
    return violation._replace(message=f"kubectl scale and autoscalers use another field: {moved[0]} differs.")


def _check_required_status(old: Spec, new: Spec, context: DiffContext) -> Iterator[Violation]:
    """Report a newly required `.status` with a default.

    A create loses its status after defaulting, so it is refused.
    """
    had, has = (
        "status" in version["schema"].get("required", ()) and "status" in version.get("subresources", {})
        for version in (old, new)
    )
    if has and not had and "status" in nodes.defaults(new["schema"]):
        message = (
            f"Every create is refused: {context.new} requires .status, which a create cannot set or get by default."
        )
        yield Violation(REQUIRED_ADDED, message, (), old["schema"].get("required"), new["schema"]["required"])
