"""The API server's checks on allOf, anyOf, oneOf and not, which Kubernetes calls junctors."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.nodes import INT_OR_STRING_BRANCHES
from driftcheck.linter.structure import check_keywords, check_pattern, is_set
from driftcheck.linter.visit import LintNode, on_nodes
from driftcheck.model import Schema
from driftcheck.normalizer.shape import SCHEMA_KEYWORDS
from driftcheck.rules.rule import Rule, Violation
from driftcheck.versions import KubeVersion
from driftcheck.witness.samples import branches

_NOT_IN_JUNCTORS = ("type", "default", "title", "description", "nullable", "additionalProperties", *nodes.EXTENSIONS)


JUNCTOR_NOT_STRUCTURAL = Rule.stopping_install(
    "junctor-not-structural",
    "A junctor holds more than value checks. controller-gen 0.16.0 put `default` inside `allOf`.",
    "Move the keyword out of the junctor, or regenerate with a later controller-gen.",
)


@on_nodes(*nodes.JUNCTORS)
def check_junctors(node: LintNode, kube: KubeVersion) -> Iterator[Violation]:
    """Report what a structural schema may not have inside allOf, anyOf, oneOf or not."""
    schema = node.schema
    # The one place where a branch may have a type.
    if _restates_int_or_string(schema):
        schema = schema | {"anyOf": []}
    if schema.get("allOf") and _restates_int_or_string(schema["allOf"][0]):
        schema = schema | {"allOf": [schema["allOf"][0] | {"anyOf": []}, *schema["allOf"][1:]]}
    violations: dict[str, Violation] = {}
    for branch, outer in _walk_branches(schema, schema):
        inner = node._replace(schema=branch, steps=(*node.steps, ""))
        found = [*check_keywords.run(inner, kube), *check_pattern.run(inner, kube)]
        if node.must_be_structural:
            faults = _find_unstructural(branch, kube, is_undeclared=outer is None and not node.steps)
            found += (inner.refusal(JUNCTOR_NOT_STRUCTURAL, *fault) for fault in faults)
        violations.update((violation.message, violation._replace(steps=node.steps)) for violation in found)
    yield from violations.values()


def _find_unstructural(branch: Schema, kube: KubeVersion, *, is_undeclared: bool) -> Iterator[tuple[str, ...]]:
    """Yield each fault of one branch, with its advice and any keyword that is at fault."""
    for keyword in _NOT_IN_JUNCTORS:
        if is_set(branch, keyword) and not _is_overlooked(branch, keyword, kube):
            advice = "Move it out, beside the field's own type"
            yield f"{keyword} cannot be inside allOf, anyOf, oneOf or not", advice, keyword
    if "metadata" in branch.get("properties", ()):
        yield "a junctor cannot constrain a field named metadata", "Remove it there"
    # The server asks this only of the root's junctors.
    if is_undeclared:
        yield "a junctor names a field that is not declared outside it", "Declare it under properties"


def _is_overlooked(branch: Schema, keyword: str, kube: KubeVersion) -> bool:
    """Tell whether this is `additionalProperties: false`, which Kubernetes lets pass in a junctor from 1.31."""
    return keyword == "additionalProperties" and branch[keyword] is False and kube >= (1, 31)


def _restates_int_or_string(schema: Schema) -> bool:
    """Tell whether the schema's `anyOf` only says "integer or string"."""
    written = [
        {key: branch[key] for key in branch if key in SCHEMA_KEYWORDS and is_set(branch, key)}
        for branch in schema.get("anyOf", ())
    ]
    return written == INT_OR_STRING_BRANCHES


def _walk_branches(schema: Schema, outer: Schema | None) -> Iterator[tuple[Schema, Schema | None]]:
    """Yield every schema inside the junctors, each with the schema outside them for the same place."""
    pending = [(branch, outer) for branch in branches(schema)]
    while pending:
        branch, outer = pending.pop()
        yield branch, outer
        declared = outer or {}
        pending += ((inner, outer) for inner in branches(branch))
        fields = declared.get("properties", {})
        pending += ((inner, fields.get(name)) for name, inner in branch.get("properties", {}).items())
        if "items" in branch:
            pending.append((branch["items"], declared.get("items")))
