"""Rules about which fields an object keeps and demands."""

import itertools
from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.apiserver.validate import accepts
from driftcheck.differ.defaults import DEFAULT_CHANGED, report_unusable_default
from driftcheck.differ.node_pair import NodePair
from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import pick_keys, quote_value
from driftcheck.witness import samples


def is_object(place: NodePair) -> bool:
    """Tell whether both nodes admit an object."""
    return "object" in nodes.kinds(place.old) & nodes.kinds(place.new)


PRESERVE_UNKNOWN_FIELDS_LOST = Rule(
    "preserve-unknown-fields-lost",
    "pruned",
    "The candidate prunes an object that the reference leaves free-form. The server drops its fields and reports "
    "success. Often the copy was made from files that the project patches before a release.",
)
MAP_LOST = Rule(
    "map-lost", "pruned", "The candidate lacks `additionalProperties`, so the entries of a map are dropped."
)
FIELDS_FORBIDDEN = Rule(
    "fields-forbidden",
    "rejected",
    "The candidate has `additionalProperties: false`, which refuses fields instead of dropping them.",
)
OTHER_FIELDS_KEPT = Rule(
    "other-fields-kept", "loosened", "The candidate keeps undeclared fields, so a misspelt field goes unnoticed."
)


def compare_undeclared(place: NodePair) -> Iterator[Violation]:
    """Report a change in what happens to the fields that no property declares."""
    old, new, context = nodes.undeclared_schema(place.old), nodes.undeclared_schema(place.new), place.context
    if not is_object(place):
        return
    keyword = "additionalProperties" if "additionalProperties" in place.old else nodes.PRESERVE
    if new is nodes.FORBIDDEN and old is not nodes.FORBIDDEN:
        message = f"Any field here is refused: {context.new} has additionalProperties: false."
        yield place.violation(FIELDS_FORBIDDEN, message, "additionalProperties", examples=({"example": "a"},))
    elif old is nodes.FORBIDDEN and new is not nodes.FORBIDDEN:
        yield place.violation(OTHER_FIELDS_KEPT, f"Fields here are accepted, which {context.old} forbids.", keyword)
    elif old is not None and new is None:
        lacks_labels = old is nodes.ANYTHING and "labels" not in nodes.fields(place.new)
        is_metadata = place.steps[-1:] == ("metadata",) and lacks_labels
        which = "Every undeclared field here" if nodes.fields(place.new) else "Every field here"
        which += ", such as labels and annotations," if is_metadata else ""
        if nodes.is_stand_in(place.old):
            cause = f"{context.new} gives a schema to what {context.old} leaves free-form"
        else:
            cause = f"{context.new} lost {keyword}"
        rule = PRESERVE_UNKNOWN_FIELDS_LOST if keyword == nodes.PRESERVE else MAP_LOST
        violation = place.violation(rule, f"{which} is dropped: {cause}.", keyword, probe=(*place.steps, VALUES))
        if is_metadata:
            violation = violation._replace(probe=(*place.steps, "labels"), examples=({"app": "example"},))
        yield violation
    elif old is None and new is not None and not nodes.is_stand_in(place.new):
        keyword = "additionalProperties" if "additionalProperties" in place.new else nodes.PRESERVE
        message = f"Undeclared fields here are kept: {context.new} has {keyword}."
        yield place.violation(OTHER_FIELDS_KEPT, message, keyword)


def compare_array_pruning(place: NodePair) -> Iterator[Violation]:
    """Report an array that lost x-kubernetes-preserve-unknown-fields, so that its items' fields are dropped."""
    if nodes.PRESERVE not in place.old or nodes.PRESERVE in place.new or place.old.get("type") != "array":
        return
    old, new, steps = place.old, place.new, place.steps
    while old.get("type") == new.get("type") == "array" and "items" in old and "items" in new:
        old, new, steps = old["items"], new["items"], (*steps, ITEMS)
    if (
        "object" in nodes.kinds(old) & nodes.kinds(new)
        and nodes.undeclared_schema(old) is None
        and nodes.undeclared_schema(new) is None
    ):
        message = f"Every undeclared field of the items is dropped: {place.context.new} lost {nodes.PRESERVE}."
        yield place.violation(PRESERVE_UNKNOWN_FIELDS_LOST, message, nodes.PRESERVE, probe=(*steps, VALUES))


REQUIRED_ADDED = Rule(
    "required-added",
    "rejected",
    "The candidate requires a field that is optional in the reference and has no default.",
)
REQUIRED_DEFAULT_LOST = Rule(
    "required-default-lost",
    "rejected",
    "A required field lost its default, so objects that relied on it are refused.",
)
REQUIRED_REMOVED = Rule("required-removed", "loosened", "A field that the reference requires can be left out.")


def compare_required(place: NodePair) -> Iterator[Violation]:
    """Report the fields that users must now write, and those that they may now leave out."""
    if not is_object(place):
        return
    old, new, context = _mandatory_fields(place.old), _mandatory_fields(place.new), place.context
    added, removed = sorted(new - old), sorted(old - new)
    without = sample_bare_objects(place) if added else ()
    for name in [name for name in added if name in place.old.get("required", ())]:
        added.remove(name)
        field = nodes.fields(place.old)[name]
        default = field["default"]
        if not accepts(apply_defaults(default, field), field):
            continue  # Such an object was refused already, for its default.
        message = f"An object that omits this field is refused: it is required, and {context.new} lost its default."
        steps = (*place.steps, name)
        violation = Violation(REQUIRED_DEFAULT_LOST, message, steps, default, probe=place.steps, examples=without)
        yield violation._replace(check={"required": [name]})
    if added:
        message = (
            f"An object without {_join_names(added)} here is refused: {context.new} requires what {context.old} does "
            "not."
        )
        yield place.violation(REQUIRED_ADDED, message, "required", examples=without, check={"required": added})
    if removed and not nodes.is_stand_in(place.new):
        message = f"An object without {_join_names(removed)} here is accepted: {context.old} requires it."
        yield place.violation(REQUIRED_REMOVED, message, "required", check={"required": removed})


FIELD_MISSING = Rule(
    "field-missing",
    "pruned",
    "The candidate lacks a field, so the server drops it and all below it. Usually the copy is from an older release.",
)
REQUIRED_FIELD_MISSING = Rule(
    "required-field-missing",
    "rejected",
    "The candidate requires a field that it does not declare. The field is pruned, then missed.",
)


def report_missing_field(place: NodePair, name: str, field: Schema) -> Violation:
    """Build the violation for a field that the candidate lacks."""
    steps: Steps = (*place.steps, name)
    if name in place.new.get("required", ()):
        message = (
            f"Every object is refused: {place.context.new} requires this field but lacks it, so it is dropped first."
        )
        return Violation(REQUIRED_FIELD_MISSING, message, steps, _summarize_type(field))
    message = f"The field is dropped: {place.context.new} lacks it."
    return Violation(FIELD_MISSING, message, steps, _summarize_type(field), check=nodes.FORBIDDEN)


FIELD_EXTRA = Rule(
    "field-extra",
    "loosened",
    "The candidate keeps a field that the reference lacks, so the operator probably ignores it.",
)


def report_extra_field(place: NodePair, name: str, field: Schema) -> Iterator[Violation]:
    """Report a field that only the candidate keeps, or the default that objects gain with it."""
    steps: Steps = (*place.steps, name)
    if "default" in field and not samples.fits(field["default"], field):
        yield report_unusable_default(steps, None, field["default"], place)
    elif "default" in field:
        message = f"Objects gain this field, set to {quote_value(field['default'])}: only {place.context.new} has it."
        violation = Violation(DEFAULT_CHANGED, message, steps, None, field["default"])
        # In an upgrade it is a new optional field like any other.
        yield violation.with_severity("info") if place.context.is_upgrade else violation
    elif name in place.old.get("required", ()) or name not in place.new.get("required", ()):
        message = f"The field is kept, though {place.context.old} lacks it."
        yield Violation(FIELD_EXTRA, message, steps, None, _summarize_type(field))


def sample_bare_objects(place: NodePair) -> tuple[object, ...]:
    """Return some of the reference's objects with only the fields that they must have."""
    return tuple(itertools.islice(place.sampler().samples(place.old | {"type": "object"}), 6))


def _mandatory_fields(node: Schema) -> set[str]:
    """Return the fields that a user must write, with an embedded resource's apiVersion and kind."""
    return nodes.mandatory_fields(node) | ({"apiVersion", "kind"} if nodes.EMBEDDED in node else set())


def _join_names(names: list[str]) -> str:
    return " or ".join(quote_value(name) for name in names)


def _summarize_type(field: Schema) -> Schema:
    return pick_keys(field, "type", nodes.INT_OR_STRING, nodes.PRESERVE)
