"""The API server's checks on defaults."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver.admit import keys_text, steps_of
from driftcheck.apiserver.cel.rules import run_rules
from driftcheck.apiserver.coerce import prune
from driftcheck.apiserver.nodes import EMBEDDED, INT_OR_STRING, descend
from driftcheck.apiserver.refusal import Refusal
from driftcheck.apiserver.validate import refusals
from driftcheck.crd.canonical import canonical_schema
from driftcheck.model import Schema, Steps
from driftcheck.rules.lint.visit import Node, on_nodes
from driftcheck.rules.rule import Claim, Line, Rule
from driftcheck.versions import KubeVersion

DEFAULT_INVALID = Rule(
    "default-invalid",
    "invalid",
    "A default breaks its own schema, or stands where none may.",
    "Correct or remove the default.",
    line=Line.INSTALL,
)


@on_nodes("default")
def default(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    if "default" not in node.schema:
        return
    if node.resource_field and (node.steps[0] == node.resource_field or node.in_map):
        yield node.refusal(
            DEFAULT_INVALID, f"there can be no default here, in {node.resource_field}", "Remove it", "default"
        )
    elif not node.in_map:  # The server does not look at defaults below additionalProperties.
        schema, value = canonical_schema(node.schema), node.schema["default"]
        dropped: list[Steps] = []
        prune(value, schema, dropped, nulls=False)
        unknown = [] if node.resource_field else [keys for keys in dropped if not _is_metadata(keys, schema)]
        faults = [f"has the unknown field {keys_text(keys)}" for keys in unknown]
        faults += map(_not_valid, refusals(value, canonical_schema(_untyped(node.schema)), unique=False))
        faults += map(_not_valid, _as_resource_field(node, value))
        if faults:
            yield _refusal(node, faults[0])


@on_nodes("default")
def default_meets_rules(node: Node, kube: KubeVersion) -> Iterator[Claim]:
    """The server tries a default as an update of itself and as a create, without the defaults inside it."""
    if "default" in node.schema and not node.in_map and kube >= (1, 25):
        schema, value = canonical_schema(node.schema), node.schema["default"]
        refused = run_rules(value, schema, value).refusals or run_rules(value, schema).refusals
        if refused:
            yield _refusal(node, _not_valid(refused[0]))


def _untyped(schema: Schema) -> Schema:
    """In a default, x-kubernetes-int-or-string asks for nothing, unless an `anyOf` says the same."""
    node = {key: value for key, value in schema.items() if key != INT_OR_STRING}
    node |= {key: _untyped(node[key]) for key in ("items", "additionalProperties") if type(node.get(key)) is dict}
    return node | {"properties": {name: _untyped(field) for name, field in node.get("properties", {}).items()}}


def _is_metadata(keys: Steps, schema: Schema) -> bool:
    """There the server drops an unknown field without complaint."""
    holders = (descend(schema, steps_of(keys[:at], schema)) for at, key in enumerate(keys) if key == "metadata")
    return any(holder and EMBEDDED in holder for holder in holders)


def _as_resource_field(node: Node, value: Any) -> Iterator[Refusal]:
    """A default inside an embedded resource's apiVersion, kind or metadata must make a valid resource."""
    if node.resource_field:
        start = len(node.steps) - node.steps[::-1].index(node.resource_field) - 1
        for step in reversed(node.steps[start:]):
            value = {step: value} if isinstance(step, str) else [value]
        yield from refusals({"apiVersion": "v1", "kind": "Kind"} | value, {"type": "object", EMBEDDED: True})


def _not_valid(refusal: Refusal) -> str:
    subject = f"{keys_text(refusal.keys)} " if refusal.keys else "it " if refusal.rule else ""
    return f"is not valid: {subject}{refusal.reason}"


def _refusal(node: Node, fault: str) -> Claim:
    return node.refusal(DEFAULT_INVALID, f"the default {fault}", "Make it fit its own schema", "default")
