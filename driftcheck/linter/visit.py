"""The nodes of a CRD's schemas, as they are written."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.model import ITEMS, VALUES, Claim, Schema, Steps
from driftcheck.normalize.crd import Crd
from driftcheck.schema import nodes

_PLAIN_KEYS = {
    "string": {"type", "description"},
    "boolean": {"type", "description"},
    "integer": {"type", "description", "format"},
    "object": {"type", "description", "properties", "required"},
    "array": {"type", "description", "items"},
}


class Node(NamedTuple):
    schema: Schema
    steps: Steps = ()
    must_be_structural: bool = True
    has_status: bool = False
    """The version has the status subresource."""
    resource_field: str | None = None
    """The apiVersion, kind or metadata that this is, or lies in."""
    in_map: bool = False
    uncorrelated: bool = False
    """It lies in a list whose old and new items cannot be paired."""

    def refusal(self, rule: str, fault: str, advice: str, keyword: str | None = None) -> Claim:
        value = self.schema.get(keyword) if keyword else None
        return Claim(rule, f"The CRD is refused: {fault}. {advice}.", self.steps, None, value)


def schema_nodes(crd: Crd) -> Iterator[tuple[str, Node]]:
    spec = crd.body.get("spec", {})
    for version in spec.get("versions", []):
        schema = version.get("schema", {}).get("openAPIV3Schema")
        if schema is not None:
            is_strict = not (crd.is_legacy and spec.get("preserveUnknownFields")) or _has_extensions(schema)
            found: list[Node] = []
            _collect(Node(schema, (), is_strict, "status" in version.get("subresources", {})), found)
            yield from ((version.get("name", ""), node) for node in found)


def _collect(node: Node, found: list[Node]) -> None:
    schema, steps, is_strict, _, resource_field, in_map, uncorrelated = node
    if not (steps and _is_plain(schema)):
        found.append(node)
    is_resource = not steps or schema.get(nodes.EMBEDDED)
    for name, child in schema.get("properties", {}).items():
        if "properties" not in child and "items" not in child and _is_plain(child):
            continue
        inside = name if is_resource and name in nodes.RESOURCE_FIELDS else resource_field
        _collect(Node(child, (*steps, name), is_strict, False, inside, in_map, uncorrelated), found)
    if "items" in schema:
        is_unpaired = uncorrelated or schema.get(nodes.LIST_TYPE) != "map"
        _collect(Node(schema["items"], (*steps, ITEMS), is_strict, False, resource_field, in_map, is_unpaired), found)
    if type(values := schema.get("additionalProperties")) is dict:
        _collect(Node(values, (*steps, VALUES), is_strict, False, resource_field, True, uncorrelated), found)


def _is_plain(schema: Schema) -> bool:
    """Most nodes are a type, a description and children, about which no rule has anything to say."""
    kind = schema.get("type", "")
    return (
        kind in _PLAIN_KEYS
        and schema.keys() <= _PLAIN_KEYS[kind]
        and all(schema.values())
        and (kind != "array" or "items" in schema)
    )


def _has_extensions(schema: object) -> bool:
    """A v1beta1 schema has to be structural only once it uses one of Kubernetes' extensions."""
    if not isinstance(schema, dict):
        return False
    children = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    extensions = (nodes.PRESERVE, nodes.EMBEDDED, nodes.INT_OR_STRING, nodes.LIST_TYPE, nodes.LIST_KEYS, nodes.RULES)
    return any(schema.get(key) for key in extensions) or any(map(_has_extensions, children))
