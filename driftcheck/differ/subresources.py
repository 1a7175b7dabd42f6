"""Rules about what a version offers beside its schema."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.nodes import Spec
from driftcheck.differ.changes import Change, RuleTable, report_changes
from driftcheck.differ.fields import REQUIRED_ADDED
from driftcheck.differ.narrowing import find_narrowings
from driftcheck.model import Schema
from driftcheck.rules.rule import NOTHING_TO_DO, DiffContext, Rule, Violation
from driftcheck.values import quote_value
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
    no_subresources: Spec = {"subresources": {}}
    yield from report_changes(_VERSION_RULES, no_subresources | old, no_subresources | new, context)
    yield from _check_required_status(old, new, context)


def _report_status(change: Change) -> Iterator[Violation]:
    """Report that only one side has the status subresource."""
    side = change.context.new
    message = f"Writes to /status are refused, and any update can set .status: {side} lacks that subresource."
    if change.old is None:
        message = f"A create or update no longer writes .status: only {side} has the status subresource."
    yield change.violation(STATUS_SUBRESOURCE_CHANGED, message)


def _report_selectable_fields(change: Change) -> Iterator[Violation]:
    """Report the field selectors that were lost or, if none was, those that were gained."""
    change, context = change._replace(old=change.old or [], new=change.new or []), change.context
    if lost := [path for path in change.old if path not in change.new]:
        message = (
            f"Requests that select by {quote_value(lost)} are refused: {context.new} lacks these selectableFields."
        )
        yield change.violation(SELECTABLE_FIELD_MISSING, message)
    else:
        yield change.violation(SELECTABLE_FIELD_EXTRA, f"Requests can select by more fields than with {context.old}.")


PRESENTATION_CHANGED = Rule(
    "presentation-changed",
    "cosmetic",
    "Printer columns, short names, categories, deprecation notices or the like differ.",
    NOTHING_TO_DO,
)


def report_presentation(change: Change) -> Iterator[Violation]:
    """Report a change that only alters how clients show the CRD."""
    yield change.violation(PRESENTATION_CHANGED, f"Clients show this CRD differently: {change.keys[-1]} differs.")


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


def _report_scale(change: Change) -> Iterator[Violation]:
    """Report a scale subresource that was lost, was added, or reads other fields."""
    old, new, context = change.old, change.new, change.context
    if new is None:
        message = f"kubectl scale and autoscalers are refused: {context.new} lacks the scale subresource."
        yield change.violation(SCALE_SUBRESOURCE_CHANGED, message)
        return
    moved = [key for key in _SCALE_DEMANDS if (old or {}).get(key) != new.get(key)]
    for key in filter(new.get, moved):
        steps, (demand, words) = tuple(new[key].removeprefix(".").split(".")), _SCALE_DEMANDS[key]
        field = nodes.descend(change.old_holder["schema"], steps)
        if field is not None and (found := next(find_narrowings(Sampler(context.budget), field, demand), None)):
            message = (
                f"An object is refused unless {quote_value(new[key])} is {words}: only {context.new} scales by it."
            )
            violation = change.violation(SCALE_SUBRESOURCE_CHANGED, message)
            yield violation._replace(probe=steps, examples=(-1, 2**31, *found.examples))
            return
    if old is None:
        rule, message = SCALE_SUBRESOURCE_ADDED, f"Objects can be scaled, which {context.old} does not offer."
    elif moved in ([], ["labelSelectorPath"]):
        rule, message = SCALE_SELECTOR_CHANGED, "Autoscalers read another selector, or none: labelSelectorPath differs."
    else:
        rule = SCALE_SUBRESOURCE_CHANGED
        message = f"kubectl scale and autoscalers use another field: {moved[0]} differs."
    yield change.violation(rule, message)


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


_VERSION_RULES: RuleTable = {
    ("subresources", "status"): _report_status,
    ("subresources", "scale"): _report_scale,
    ("selectableFields",): _report_selectable_fields,
    **{(key,): report_presentation for key in ("additionalPrinterColumns", "deprecated", "deprecationWarning")},
    **{(key,): None for key in ("schema", "served", "storage")},
}
