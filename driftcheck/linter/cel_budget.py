"""Check a CRD's CEL rules against the server's cost budgets: one for each rule, and one for each version's schema."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from driftcheck.errors import join_names
from driftcheck.linter.cel_entries import quote_rule, report_entry
from driftcheck.linter.visit import root_schemas
from driftcheck.model import format_path
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import json_equal
from driftcheck.versions import KubeVersion

if TYPE_CHECKING:
    from driftcheck.apiserver.cel.review import RuleReview

_RULE_BUDGET, _SCHEMA_BUDGET = 10_000_000, 100_000_000
_NEAR = 0.001
"""An estimate within this share of a budget decides nothing."""
_OLDEST_ESTIMATED = (1, 29)

CEL_TOO_COSTLY = Rule.stopping_install(
    "cel-too-costly",
    "The server's estimate of what a CEL rule can cost, or all of a version's rules, is over its budget.",
    "Add `maxItems`, `maxProperties` and `maxLength` where the message says. See [CEL](cel.md).",
)


def check_costs(
    crd: Crd, version: str, reviews: list[RuleReview], kube: KubeVersion, installed: Crd | None
) -> tuple[list[Violation], list[str]]:
    """Return the violations of the cost budgets, and a sentence for each estimate that decides nothing."""
    if kube < _OLDEST_ESTIMATED:
        doubt = f".: the cost of its CEL rules was not estimated, as driftcheck cannot for {kube[0]}.{kube[1]}."
        return [], [doubt] if reviews else []
    violations, doubts = [], []
    costly = [one for one in reviews if one.cost >= (1 - _NEAR) * _RULE_BUDGET]
    change = _classify_change(crd, version, installed) if costly else "none"
    for one in costly if change != "none" else ():
        steps, text, times = one.expression.node.steps, one.expression.text, one.cost / _RULE_BUDGET
        if times <= 1 + _NEAR:
            doubts.append(f"{format_path(steps)}: the cost of {quote_rule(text)} is {_describe_near_budget(times)}")
        elif change == "in spelling":
            doubts.append(
                f"{format_path(steps)}: {quote_rule(text)} is over the budget, which only an unchanged schema may be."
            )
        else:
            fault = f"is estimated at {_format_multiple(times)} the cost budget. {_suggest_bounds([one])}"
            violations.append(report_entry(CEL_TOO_COSTLY, text, fault, steps, one.number, one.key))
    times = sum(one.cost for one in reviews) / _SCHEMA_BUDGET
    if times > 1 + _NEAR and not violations:
        violations.append(_report_total_cost(reviews, times))
    elif times >= 1 - _NEAR and not violations:
        doubts.append(f".: the cost of all its CEL rules is {_describe_near_budget(times)}")
    return violations, doubts


def _classify_change(crd: Crd, version: str, installed: Crd | None) -> Literal["none", "in spelling", "real"]:
    """Say how a version's schema differs from the installed one. If it does not, the budget for one rule is waived."""
    if not installed:
        return "real"
    new, old = root_schemas(crd), root_schemas(installed)
    first = next(iter(new))
    if all(json_equal(schema, new[first]) for schema in new.values()):
        version = first  # The server then holds one schema for all, under the first name.
    if json_equal(new[version], old.get(version)):
        return "none"
    before, after = (side.spec["versions"].get(version, {}).get("schema") for side in (installed, crd))
    return "in spelling" if json_equal(before, after) else "real"


def _report_total_cost(reviews: list[RuleReview], times: float) -> Violation:
    dearest = sorted(reviews, key=lambda one: -one.cost)[:3]
    places = join_names(dict.fromkeys(format_path(one.expression.node.steps) for one in dearest))
    message = (
        f"The CRD is refused: its CEL rules together are estimated at {_format_multiple(times)} the cost budget for a "
        f"version. The costliest are at {places}. {_suggest_bounds(dearest)}"
    )
    return Violation(CEL_TOO_COSTLY, message, ())


def _suggest_bounds(reviews: list[RuleReview]) -> str:
    bounds = dict.fromkeys(bound for one in reviews for bound in one.missing_bounds())
    if bounds:
        return f"Add {join_names((f'{bound.keyword} to {format_path(bound.steps)}' for bound in bounds), 4)}."
    if any(one.has_unknown_size for one in reviews):
        return (
            "No bound helps: the server cannot tell the size of a value that it computes, as by string(). Rewrite it."
        )
    return "Lower the maxItems, maxProperties or maxLength of what it reads and of the lists above it, or simplify it."


def _format_multiple(times: float) -> str:
    return "over 100 times" if times > 100 else f"{times:.{2 if times < 1.5 else 1}f} times"


def _describe_near_budget(times: float) -> str:
    return f"estimated at {times:.1%} of the budget, which is too near to be sure."
