"""Check whether a CRD's CEL rules compile. The CEL library is imported only for a CRD that has some."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from driftcheck.apiserver.nodes import LIST_TYPE, RULES
from driftcheck.linter.cel_budget import check_costs
from driftcheck.linter.cel_entries import CEL_RULE_INVALID, quote_rule, report_entry
from driftcheck.linter.visit import LintNode, LintResult, root_schemas, schema_nodes
from driftcheck.model import Unchecked, format_path
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import Rule, Violation
from driftcheck.versions import KubeVersion

if TYPE_CHECKING:
    from driftcheck.apiserver.cel.review import RuleReview

CEL_COMPILE_FAILED = Rule.stopping_install(
    "cel-compile-failed",
    "A CEL rule or `messageExpression` is malformed, does not fit the schema's types, or needs a newer Kubernetes.",
    "Correct the rule, or the field that it reads. See [CEL](cel.md).",
)


def compile_rules(crd: Crd, kube: KubeVersion, nodes: list[tuple[str, LintNode]], installed: Crd | None) -> LintResult:
    """Compile a CRD's CEL rules and check their cost.

    `nodes` are those that have rules. `installed` is the CRD that this one replaces.
    """
    found = LintResult([], [])
    if not nodes or kube < (1, 25):
        return found
    from driftcheck.apiserver.cel.review import RuleReviewer  # noqa: PLC0415

    earlier = () if installed is None else nodes if installed.has_spec_of(crd) else schema_nodes(installed)
    reviewer = RuleReviewer(kube, set(_list_expressions(earlier)))
    for version, root in root_schemas(crd).items():
        own = (node for name, node in nodes if name == version)
        reviews = [(node, one) for node in own for one in reviewer.review_node(root, node.steps)]
        violations = [violation for node, one in reviews for violation in _check_review(node, one, kube)]
        doubts = [_describe_doubt(one) for _, one in reviews if one.doubt]
        about_cost, cost_doubts = check_costs(crd, version, [one for _, one in reviews], kube, installed)
        found.violations.extend(violation._replace(version=version) for violation in violations + about_cost)
        details = (f"{version} {doubt} --prove has a real server decide." for doubt in doubts + cost_doubts)
        found.unchecked.extend(Unchecked("cel", crd.name, detail) for detail in details)
    return found


def _list_expressions(nodes: Iterable[tuple[str, LintNode]]) -> Iterator[tuple[str, str]]:
    """Yield the key and the text of each rule and messageExpression."""
    for _, node in nodes:
        for entry in node.schema.get(RULES, ()):
            yield from ((key, entry[key]) for key in ("rule", "messageExpression") if key in entry)


def _check_review(node: LintNode, one: RuleReview, kube: KubeVersion) -> Iterator[Violation]:
    """Report an expression that does not compile, or that misuses `oldSelf` or `optionalOldSelf`."""
    rule = CEL_RULE_INVALID
    if one.fault:
        rule, fault = CEL_COMPILE_FAILED, _explain_compile_error(one, kube)
    elif not one.compiled or one.key != "rule":
        return
    elif one.compiled.uses_old and node.uncorrelated:
        fault = f"uses oldSelf in a list whose items cannot be paired. Give the list {LIST_TYPE}: map."
    elif not one.compiled.uses_old and "optionalOldSelf" in node.schema[RULES][one.number] and kube >= (1, 30):
        fault = "has optionalOldSelf but does not use oldSelf. Remove optionalOldSelf."
    else:
        return
    yield report_entry(rule, one.expression.text, fault, node.steps, one.number, one.key)


def _explain_compile_error(one: RuleReview, kube: KubeVersion) -> str:
    fault = one.fault if one.fault.endswith((".", "?")) else f"{one.fault}."
    if not (later := one.compiles_from()):
        return f"does not compile: {fault}"
    return (
        f"does not compile on Kubernetes {kube[0]}.{kube[1]}: {fault.partition(' Did you mean')[0]} "
        f"A new rule like it needs {later[0]}.{later[1]}: rewrite it, or pass the right --kube-version."
    )


def _describe_doubt(one: RuleReview) -> str:
    return (
        f"{format_path(one.expression.node.steps)}: {quote_rule(one.expression.text)} was not compiled, as {one.doubt}."
    )
