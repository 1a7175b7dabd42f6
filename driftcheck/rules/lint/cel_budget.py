"""Whether a CRD's CEL rules fit the server's budgets: one for each rule, and one for each version's schema."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from driftcheck.crd.definition import Crd
from driftcheck.errors import listing
from driftcheck.model import path_text
from driftcheck.rules.lint.cel_entries import entry_refusal, quoted
from driftcheck.rules.lint.visit import root_schemas
from driftcheck.rules.rule import Claim, Line, Rule
from driftcheck.values import same
from driftcheck.versions import KubeVersion

if TYPE_CHECKING:
    from driftcheck.apiserver.cel.review import Reviewed

_RULE_BUDGET, _SCHEMA_BUDGET = 10_000_000, 100_000_000
_NEAR = 0.001
"""An estimate within this share of a budget decides nothing."""
_OLDEST_ESTIMATED, _NEWEST_ESTIMATED = (1, 29), (1, 36)

CEL_TOO_COSTLY = Rule(
    "cel-too-costly",
    "invalid",
    "The server's estimate of what a CEL rule can cost, or all of a version's rules, is over its budget.",
    "Add `maxItems`, `maxProperties` and `maxLength` where the message says. See [CEL](cel.md).",
    line=Line.INSTALL,
)


def judge_costs(
    crd: Crd, version: str, reviews: list[Reviewed], kube: KubeVersion, installed: Crd | None
) -> tuple[list[Claim], list[str]]:
    """The refusals, and a sentence for each estimate that decides nothing."""
    if not _OLDEST_ESTIMATED <= kube <= _NEWEST_ESTIMATED:
        doubt = f".: the cost of its CEL rules was not estimated, as driftcheck cannot for {kube[0]}.{kube[1]}."
        return [], [doubt] if reviews else []
    claims, doubts = [], []
    costly = [one for one in reviews if one.cost >= (1 - _NEAR) * _RULE_BUDGET]
    change = _change(crd, version, installed) if costly else "none"
    for one in costly if change != "none" else ():
        steps, text, times = one.expression.node.steps, one.expression.text, one.cost / _RULE_BUDGET
        if times <= 1 + _NEAR:
            doubts.append(f"{path_text(steps)}: the cost of {quoted(text)} is {_too_near(times)}")
        elif change == "in spelling":
            doubts.append(
                f"{path_text(steps)}: {quoted(text)} is over the budget, which only an unchanged schema may be."
            )
        else:
            fault = f"is estimated at {_multiple(times)} the cost budget. {_advice([one])}"
            claims.append(entry_refusal(CEL_TOO_COSTLY, text, fault, steps, one.number, one.key))
    times = sum(one.cost for one in reviews) / _SCHEMA_BUDGET
    if times > 1 + _NEAR and not claims:
        claims.append(_total_refusal(reviews, times))
    elif times >= 1 - _NEAR and not claims:
        doubts.append(f".: the cost of all its CEL rules is {_too_near(times)}")
    return claims, doubts


def _change(crd: Crd, version: str, installed: Crd | None) -> Literal["none", "in spelling", "real"]:
    """In an upgrade, the budget for one rule is waived if nothing in the version's schema changed."""
    if not installed:
        return "real"
    new, old = root_schemas(crd), root_schemas(installed)
    first = next(iter(new))
    if all(same(schema, new[first]) for schema in new.values()):
        version = first  # The server then holds one schema for all, under the first name.
    if same(new[version], old.get(version)):
        return "none"
    before, after = (side.spec["versions"].get(version, {}).get("schema") for side in (installed, crd))
    return "in spelling" if same(before, after) else "real"


def _total_refusal(reviews: list[Reviewed], times: float) -> Claim:
    dearest = sorted(reviews, key=lambda one: -one.cost)[:3]
    places = listing(dict.fromkeys(path_text(one.expression.node.steps) for one in dearest))
    message = (
        f"The CRD is refused: its CEL rules together are estimated at {_multiple(times)} the cost budget for a "
        f"version. The costliest are at {places}. {_advice(dearest)}"
    )
    return Claim(CEL_TOO_COSTLY, message, ())


def _advice(reviews: list[Reviewed]) -> str:
    bounds = dict.fromkeys(bound for one in reviews for bound in one.missing_bounds())
    if bounds:
        return f"Add {listing((f'{bound.keyword} to {path_text(bound.steps)}' for bound in bounds), 4)}."
    if any(one.has_unknown_size for one in reviews):
        return (
            "No bound helps: the server cannot tell the size of a value that it computes, as by string(). Rewrite it."
        )
    return "Lower the maxItems, maxProperties or maxLength of what it reads and of the lists above it, or simplify it."


def _multiple(times: float) -> str:
    return "over 100 times" if times > 100 else f"{times:.{2 if times < 1.5 else 1}f} times"


def _too_near(times: float) -> str:
    return f"estimated at {times:.1%} of the budget, which is too near to be sure."
