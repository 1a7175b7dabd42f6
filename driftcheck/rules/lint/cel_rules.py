"""Whether a CRD's CEL rules compile. The CEL library is imported only for a CRD that has some."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from driftcheck.apiserver.nodes import LIST_TYPE, RULES
from driftcheck.crd.definition import Crd
from driftcheck.model import Unchecked, path_text
from driftcheck.rules.lint.cel_budget import judge_costs
from driftcheck.rules.lint.cel_entries import CEL_RULE_INVALID, entry_refusal, quoted
from driftcheck.rules.lint.visit import Linted, Node, root_schemas, schema_nodes
from driftcheck.rules.rule import Claim, Line, Rule
from driftcheck.versions import KubeVersion

if TYPE_CHECKING:
    from driftcheck.apiserver.cel.review import Reviewed

CEL_COMPILE_FAILED = Rule(
    "cel-compile-failed",
    "invalid",
    "A CEL rule or `messageExpression` is malformed, does not fit the schema's types, or needs a newer Kubernetes.",
    "Correct the rule, or the field that it reads. See [CEL](cel.md).",
    line=Line.INSTALL,
)


def compile_rules(crd: Crd, kube: KubeVersion, nodes: list[tuple[str, Node]], installed: Crd | None) -> Linted:
    """`nodes` are those that have rules. `installed` is the CRD that this one replaces."""
    found = Linted([], [])
    if not nodes or kube < (1, 25):
        return found
    from driftcheck.apiserver.cel.review import Reviewer

    earlier = () if installed is None else nodes if installed.has_spec_of(crd) else schema_nodes(installed)
    reviewer = Reviewer(kube, set(_expressions(earlier)))
    for version, root in root_schemas(crd).items():
        reviews = [(node, one) for name, node in nodes if name == version for one in reviewer.at(root, node.steps)]
        claims = [claim for node, one in reviews for claim in _refusals(node, one, kube)]
        doubts = [_doubt(one) for _, one in reviews if one.doubt]
        about_cost, cost_doubts = judge_costs(crd, version, [one for _, one in reviews], kube, installed)
        found.claims.extend(claim._replace(version=version) for claim in claims + about_cost)
        found.unchecked.extend(
            Unchecked("cel", crd.name, f"{version} {doubt} --prove has a real server decide.")
            for doubt in doubts + cost_doubts
        )
    return found


def _expressions(nodes: Iterable[tuple[str, Node]]) -> Iterator[tuple[str, str]]:
    for _, node in nodes:
        for entry in node.schema.get(RULES, ()):
            yield from ((key, entry[key]) for key in ("rule", "messageExpression") if key in entry)


def _refusals(node: Node, one: Reviewed, kube: KubeVersion) -> Iterator[Claim]:
    rule = CEL_RULE_INVALID
    if one.fault:
        rule, fault = CEL_COMPILE_FAILED, _why_not_compiled(one, kube)
    elif not one.compiled or one.key != "rule":
        return
    elif one.compiled.uses_old and node.uncorrelated:
        fault = f"uses oldSelf in a list whose items cannot be paired. Give the list {LIST_TYPE}: map."
    elif not one.compiled.uses_old and "optionalOldSelf" in node.schema[RULES][one.number] and kube >= (1, 30):
        fault = "has optionalOldSelf but does not use oldSelf. Remove optionalOldSelf."
    else:
        return
    yield entry_refusal(rule, one.expression.text, fault, node.steps, one.number, one.key)


def _why_not_compiled(one: Reviewed, kube: KubeVersion) -> str:
    fault = one.fault if one.fault.endswith((".", "?")) else f"{one.fault}."
    if not (later := one.compiles_from()):
        return f"does not compile: {fault}"
    return (
        f"does not compile on Kubernetes {kube[0]}.{kube[1]}: {fault.partition(' Did you mean')[0]} "
        f"A new rule like it needs {later[0]}.{later[1]}: rewrite it, or pass the right --kube-version."
    )


def _doubt(one: Reviewed) -> str:
    return f"{path_text(one.expression.node.steps)}: {quoted(one.expression.text)} was not compiled, as {one.doubt}."
