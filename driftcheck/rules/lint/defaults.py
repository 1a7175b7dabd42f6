"""The API server's checks on defaults."""

from collections.abc import Iterator

from driftcheck.apiserver.admit import keys_text
from driftcheck.apiserver.coerce import prune
from driftcheck.apiserver.validate import refusals
from driftcheck.crd.canonical import canonical_schema
from driftcheck.model import Steps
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
        faults = [] if node.resource_field else [f"has the unknown field {keys_text(keys)}" for keys in dropped]
        faults += (
            f"is not valid: {keys_text(keys) + ' ' if keys else ''}{why}"
            for keys, why, *_ in refusals(value, schema, unique=False)
        )
        if faults:
            yield node.refusal(DEFAULT_INVALID, f"the default {faults[0]}", "Make it fit its own schema", "default")
