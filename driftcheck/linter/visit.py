"""Visit the nodes of a CRD's schemas as they are written, and pick the checks that each one needs."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.model import ITEMS, VALUES, Schema, Steps, Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import list_at, map_at
from driftcheck.versions import KubeVersion


class LintNode(NamedTuple):
    """A schema node as it is written, with what the checks must know about its place."""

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

    def refusal(self, rule: Rule, fault: str, advice: str, keyword: str | None = None) -> Violation:
        """Build the violation that the server refuses the CRD at this node, quoting the value of `keyword`."""
        value = self.schema.get(keyword) if keyword else None
        return Violation(rule, f"The CRD is refused: {fault}. {advice}.", self.steps, None, value)


class LintResult(NamedTuple):
    """The violations that a lint found, and what it could not check."""

    violations: list[Violation]
    unchecked: list[Unchecked]


NodeFunction = Callable[[LintNode, KubeVersion], Iterator[Violation]]


class NodeCheck(NamedTuple):
    """A check on one schema node, with the keywords that call for it."""

    run: NodeFunction
    keywords: frozenset[str]
    """It runs on the root and on each node that has one of these. With none, it runs on every node."""


def on_nodes(*keywords: str) -> Callable[[NodeFunction], NodeCheck]:
    """Declare a check with the keywords that it needs, since most nodes are only a type and a description."""
    return lambda run: NodeCheck(run, frozenset(keywords))


class NodeChecks:
    """A list of node checks, indexed by the keywords that they need."""

    def __init__(self, *checks: NodeCheck) -> None:
        self._checks = checks
        self._by_keywords: dict[tuple[str, ...], list[NodeFunction]] = {}

    def needed_at(self, node: LintNode) -> list[NodeFunction]:
        """Return the checks to run on this node."""
        if not node.steps:
            return [check.run for check in self._checks]
        written = tuple(node.schema)
        if written not in self._by_keywords:
            self._by_keywords[written] = [
                run for run, keywords in self._checks if not keywords or not keywords.isdisjoint(written)
            ]
        return self._by_keywords[written]


@lru_cache(maxsize=2)
def schema_nodes(crd: Crd) -> Sequence[tuple[str, LintNode]]:
    """Return every node of the CRD's schemas, with the name of its version."""
    named: list[tuple[str, LintNode]] = []
    spec = crd.body.get("spec", {})
    for version in spec.get("versions", []):
        schema = version.get("schema", {}).get("openAPIV3Schema")
        if schema is not None:
            is_strict = not (crd.is_legacy and spec.get("preserveUnknownFields")) or _has_extensions(schema)
            found: list[LintNode] = []
            _collect_nodes(LintNode(schema, (), is_strict, "status" in version.get("subresources", {})), found)
            named += zip(repeat(version.get("name", "")), found)
    return named


def root_schemas(crd: Crd) -> dict[str, Schema]:
    """Return each version's schema as it is written."""
    versions = list_at(crd.body, "spec", "versions")
    return {version.get("name", ""): map_at(version, "schema", "openAPIV3Schema") for version in versions}


def _collect_nodes(node: LintNode, found: list[LintNode]) -> None:
    schema, steps, is_strict, _, resource_field, in_map, uncorrelated = node
    found.append(node)
    is_resource = not steps or schema.get(nodes.EMBEDDED)
    for name, child in schema.get("properties", {}).items():
        inside = name if is_resource and name in nodes.RESOURCE_FIELDS else resource_field
        _collect_nodes(LintNode(child, (*steps, name), is_strict, False, inside, in_map, uncorrelated), found)
    if "items" in schema:
        is_unpaired = uncorrelated or schema.get(nodes.LIST_TYPE) != "map"
        item = LintNode(schema["items"], (*steps, ITEMS), is_strict, False, resource_field, in_map, is_unpaired)
        _collect_nodes(item, found)
    if type(values := schema.get("additionalProperties")) is dict:
        _collect_nodes(LintNode(values, (*steps, VALUES), is_strict, False, resource_field, True, uncorrelated), found)


def _has_extensions(schema: Schema) -> bool:
    """Tell whether a schema uses one of Kubernetes' extensions. Only then must a v1beta1 schema be structural."""
    has_own = any(schema.get(key) for key in nodes.EXTENSIONS if key != nodes.MAP_TYPE)
    return has_own or any(_has_extensions(child) for _, child in nodes.declared_children(schema))
