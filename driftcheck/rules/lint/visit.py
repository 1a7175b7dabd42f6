"""The nodes of a CRD's schemas, as they are written."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.crd.definition import Crd
from driftcheck.model import ITEMS, VALUES, Schema, Steps, Unchecked
from driftcheck.rules.rule import Claim, Rule
from driftcheck.versions import KubeVersion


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

    def refusal(self, rule: Rule, fault: str, advice: str, keyword: str | None = None) -> Claim:
        value = self.schema.get(keyword) if keyword else None
        return Claim(rule, f"The CRD is refused: {fault}. {advice}.", self.steps, None, value)


class Linted(NamedTuple):
    claims: list[Claim]
    unchecked: list[Unchecked]


NodeFunction = Callable[[Node, KubeVersion], Iterator[Claim]]


class NodeCheck(NamedTuple):
    run: NodeFunction
    keywords: frozenset[str]
    """It runs on the root and on each node that has one of these. With none, it runs on every node."""


def on_nodes(*keywords: str) -> Callable[[NodeFunction], NodeCheck]:
    """Declares a check with the keywords that it needs, since most nodes are only a type and a description."""
    return lambda run: NodeCheck(run, frozenset(keywords))


class NodeChecks:
    def __init__(self, *checks: NodeCheck) -> None:
        self._checks = checks
        self._by_keywords: dict[tuple[str, ...], list[NodeFunction]] = {}

    def needed_at(self, node: Node) -> list[NodeFunction]:
        if not node.steps:
            return [check.run for check in self._checks]
        written = tuple(node.schema)
        if written not in self._by_keywords:
            self._by_keywords[written] = [
                run for run, keywords in self._checks if not keywords or not keywords.isdisjoint(written)
            ]
        return self._by_keywords[written]


def schema_nodes(crd: Crd) -> Iterator[tuple[str, Node]]:
    spec = crd.body.get("spec", {})
    for version in spec.get("versions", []):
        schema = version.get("schema", {}).get("openAPIV3Schema")
        if schema is not None:
            is_strict = not (crd.is_legacy and spec.get("preserveUnknownFields")) or _has_extensions(schema)
            found: list[Node] = []
            _collect(Node(schema, (), is_strict, "status" in version.get("subresources", {})), found)
            yield from ((version.get("name", ""), node) for node in found)


def root_schemas(crd: Crd) -> dict[str, Schema]:
    """Each version's schema as it is written."""
    versions = crd.body.get("spec", {}).get("versions", [])
    return {version.get("name", ""): version.get("schema", {}).get("openAPIV3Schema", {}) for version in versions}


def _collect(node: Node, found: list[Node]) -> None:
    schema, steps, is_strict, _, resource_field, in_map, uncorrelated = node
    found.append(node)
    is_resource = not steps or schema.get(nodes.EMBEDDED)
    for name, child in schema.get("properties", {}).items():
        inside = name if is_resource and name in nodes.RESOURCE_FIELDS else resource_field
        _collect(Node(child, (*steps, name), is_strict, False, inside, in_map, uncorrelated), found)
    if "items" in schema:
        is_unpaired = uncorrelated or schema.get(nodes.LIST_TYPE) != "map"
        _collect(Node(schema["items"], (*steps, ITEMS), is_strict, False, resource_field, in_map, is_unpaired), found)
    if type(values := schema.get("additionalProperties")) is dict:
        _collect(Node(values, (*steps, VALUES), is_strict, False, resource_field, True, uncorrelated), found)


def _has_extensions(schema: object) -> bool:
    """A v1beta1 schema has to be structural only once it uses one of Kubernetes' extensions."""
    if not isinstance(schema, dict):
        return False
    children = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    extensions = (nodes.PRESERVE, nodes.EMBEDDED, nodes.INT_OR_STRING, nodes.LIST_TYPE, nodes.LIST_KEYS, nodes.RULES)
    return any(schema.get(key) for key in extensions) or any(map(_has_extensions, children))
