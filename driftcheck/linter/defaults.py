"""The API server's checks on defaults."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver.admit import format_keys, to_schema_steps
from driftcheck.apiserver.cel.rules import run_rules
from driftcheck.apiserver.coerce import prune
from driftcheck.apiserver.nodes import EMBEDDED, INT_OR_STRING, descend, map_children
from driftcheck.apiserver.refusal import Refusal
from driftcheck.apiserver.validate import NUMBER_FORMATS_SINCE, check_number_formats, validate_value
from driftcheck.linter.visit import LintNode, on_nodes
from driftcheck.model import Schema, Steps
from driftcheck.normalizer.canonical import canonical_schema
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import omit_keys
from driftcheck.versions import KubeVersion

DEFAULT_INVALID = Rule.stopping_install(
    "default-invalid",
    "A default breaks its own schema, or stands where none may.",
    "Correct or remove the default.",
)


@on_nodes("default")
def check_default(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report a default that stands where none may, has unknown fields, or breaks its own schema."""
    if "default" not in node.schema:
        return
    if node.resource_field and (node.steps[0] == node.resource_field or node.in_map):
        fault = f"there can be no default here, in {node.resource_field}"
        yield node.refusal(DEFAULT_INVALID, fault, "Remove it", "default")
    elif not node.in_map:  # The server does not look at defaults below additionalProperties.
        schema, value = canonical_schema(node.schema), node.schema["default"]
        dropped: list[Steps] = []
        prune(value, schema, dropped, nulls=False)
        unknown = [] if node.resource_field else [keys for keys in dropped if not _is_metadata(keys, schema)]
        faults = [f"has the unknown field {format_keys(keys)}" for keys in unknown]
        refusals = validate_value(value, canonical_schema(_drop_int_or_string(node.schema)), unique=False)
        faults += map(_describe_refusal, refusals)
        if kube >= NUMBER_FORMATS_SINCE:
            faults += map(_describe_refusal, check_number_formats(value, schema))
        faults += map(_describe_refusal, _check_resource_field(node, value))
        if faults:
            yield _report_default(node, faults[0])


@on_nodes("default")
def check_default_rules(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report a default that a CEL rule refuses.

    The server tries it as an update of itself and as a create, without the defaults inside it.
    """
    if "default" in node.schema and not node.in_map and kube >= (1, 25):
        schema, value = canonical_schema(node.schema), node.schema["default"]
        refused = run_rules(value, schema, value).refusals or run_rules(value, schema).refusals
        if refused:
            yield _report_default(node, _describe_refusal(refused[0]))


def _drop_int_or_string(schema: Schema) -> Schema:
    """Remove x-kubernetes-int-or-string, which asks nothing of a default unless an `anyOf` says the same."""
    return map_children(omit_keys(schema, INT_OR_STRING), _drop_int_or_string)


def _is_metadata(keys: Steps, schema: Schema) -> bool:
    """Tell whether the place is in an embedded resource's metadata, where unknown fields are dropped in silence."""
    holders = (descend(schema, to_schema_steps(keys[:at], schema)) for at, key in enumerate(keys) if key == "metadata")
    return any(holder and EMBEDDED in holder for holder in holders)


def _check_resource_field(node: LintNode, value: Any) -> Iterator[Refusal]:
    """Check that a default inside an embedded resource's apiVersion, kind or metadata makes a valid resource."""
    if node.resource_field:
        start = len(node.steps) - node.steps[::-1].index(node.resource_field) - 1
        for step in reversed(node.steps[start:]):
            value = {step: value} if isinstance(step, str) else [value]
        yield from validate_value({"apiVersion": "v1", "kind": "Kind"} | value, {"type": "object", EMBEDDED: True})


def _describe_refusal(refusal: Refusal) -> str:
    subject = f"{format_keys(refusal.keys)} " if refusal.keys else "it " if refusal.rule else ""
    return f"is not valid: {subject}{refusal.reason}"


def _report_default(node: LintNode, fault: str) -> Violation:
    return node.refusal(DEFAULT_INVALID, f"the default {fault}", "Make it fit its own schema", "default")
