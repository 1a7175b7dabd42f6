"""Rules about x-kubernetes-validations. The solver, and with it CEL, is imported when a rule must be looked at."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.readings import ReadingDifference
from driftcheck.apiserver.refusal import Refusal
from driftcheck.differ.causes import describe_causes, report_may_break
from driftcheck.differ.cel_bounds import as_bound
from driftcheck.differ.equivalent import SCHEMA_EQUIVALENT
from driftcheck.differ.free_form import quote_excerpts
from driftcheck.differ.pair import ChangedNode, VersionPair
from driftcheck.model import Schema
from driftcheck.rules.rule import READ_BOTH_SIDES, Rule, Violation
from driftcheck.values import json_equal, quote_value
from driftcheck.witness.replay import Witness

if TYPE_CHECKING:
    from driftcheck.witness.solver.acceptance import NodeCondition

RuleEntry = dict[str, Any]
"""One item of x-kubernetes-validations."""

_QUOTED = 120

CEL_NARROWED = Rule(
    "cel-narrowed", "rejected", "A new or changed CEL rule refuses a create or an update that the reference accepts."
)
CEL_CHANGED = Rule(
    "cel-changed",
    "unknown",
    "A CEL rule is new or changed. No object was found that it refuses, nor a proof that there is none.",
    READ_BOTH_SIDES,
)
CEL_BROKEN_BY_SCHEMA = Rule(
    "cel-broken-by-schema",
    "rejected",
    "A CEL rule is the same, but a default, format, type or list type that it reads is not, so it now refuses objects.",
)
CEL_RATCHETING_LOST = Rule(
    "cel-ratcheting-lost",
    "hazard",
    "A check moved into a rule that reads `oldSelf`, where the server does not forgive an unchanged value, or it lost "
    "its `optionalOldSelf` allowance. An object from before the check can no longer be updated.",
    "Keep the check in a rule of its own, with its allowance.",
)
CEL_WIDENED = Rule("cel-widened", "loosened", "The candidate accepts what one of the reference's CEL rules refuses.")


def compare_cel_rules(node: ChangedNode, pair: VersionPair) -> Iterator[Violation]:
    """Compare the CEL rules at one node, and yield the gravest difference, if there is one."""
    old, new = node.old.get(nodes.RULES, []), node.new.get(nodes.RULES, [])
    added, removed = _subtract_rules(new, old), _subtract_rules(old, new)
    kept = [rule for rule in new if rule not in added]
    violation = (
        (_check_added_rules(added, removed, node, pair) if added else None)
        or _check_kept_rules(kept, node, pair)
        or (_check_ratcheting(added, node, pair) if added and pair.context.is_upgrade else None)
        or (_check_removed_rules(removed, added, node, pair) if removed else None)
    )
    if violation is None and not json_equal(old, new):
        message = f"No object is treated differently, though {quote_value(nodes.RULES)} differs."
        violation = Violation(SCHEMA_EQUIVALENT, message)
    if violation:
        yield violation._replace(steps=node.steps, reference=old or None, candidate=new or None)


def _subtract_rules(rules: list[RuleEntry], others: list[RuleEntry]) -> list[RuleEntry]:
    """Return the rules that are not among the others."""
    known = {(rule.get("rule"), "optionalOldSelf" in rule) for rule in others}
    return [rule for rule in rules if (rule.get("rule"), "optionalOldSelf" in rule) not in known]


def _find_causes(rule: RuleEntry, node: ChangedNode) -> list[ReadingDifference]:
    """Return the schema differences in what the rule reads."""
    causes = [*node.within, *node.above]
    if not causes:
        return []
    from driftcheck.witness.solver.acceptance import fields_read  # noqa: PLC0415

    if (read := fields_read(rule, node.new)) is None:
        return causes
    depth = len(node.steps)
    return [one for one in causes if read.issuperset(step for step in one.steps[depth:] if isinstance(step, str))]


def _open_clauses(rule: RuleEntry, own: Schema, other: Schema, node: ChangedNode) -> NodeCondition | None:
    """Build the condition that a rule passes, without the clauses that count as bounds or that the other side has."""
    from driftcheck.witness.solver import acceptance  # noqa: PLC0415

    given = set() if _find_causes(rule, node) else acceptance.clauses_covering(rule, other.get(nodes.RULES, ()))
    left = [one for one in acceptance.split_clauses(rule) if one not in given and not as_bound(one, rule, own)]
    return acceptance.require_clauses(rule, left) if left else None


def _check_added_rules(
    added: list[RuleEntry], removed: list[RuleEntry], node: ChangedNode, pair: VersionPair
) -> Violation | None:
    """Report an added rule that refuses, or may refuse, what the reference accepts."""
    undecided = None
    for rule in added:
        if (condition := _open_clauses(rule, node.new, node.old, node)) is None:
            continue
        judge = pair.judge(partial(_is_by_or_before, rule))
        answer = pair.old_solver.find_counterexample(node.steps, condition, judge, rule)
        if answer.witness:
            message = (
                f"{_describe_requests(answer.witness)} refused: "
                f"{_describe_change(rule, removed, pair.context.new, pair.context.old)}."
            )
            return Violation(CEL_NARROWED, message, witness=answer.witness)
        undecided = undecided or (None if answer.is_proof else rule)
    if undecided is None:
        return None
    contrast = _describe_change(undecided, removed, pair.context.new, pair.context.old)
    return Violation(CEL_CHANGED, f"Objects may be refused, but that cannot be decided: {contrast}.")


def _check_kept_rules(kept: list[RuleEntry], node: ChangedNode, pair: VersionPair) -> Violation | None:
    """Report an unchanged rule that refuses, or may refuse, objects because the schema under it changed."""
    undecided = None
    for rule in kept:
        if not (causes := _find_causes(rule, node)):
            continue
        from driftcheck.witness.solver import acceptance  # noqa: PLC0415

        condition = acceptance.require_clauses(rule, acceptance.split_clauses(rule))
        judge = pair.judge(partial(_is_refused_by, rule))
        answer = pair.old_solver.find_counterexample(node.steps, condition, judge, rule)
        what = f"the unchanged CEL rule {_quote_rule(rule)}"
        if answer.witness:
            message = (
                f"{_describe_requests(answer.witness)} refused by {what}: {describe_causes(causes, pair.context)}."
            )
            return Violation(CEL_BROKEN_BY_SCHEMA, message, witness=answer.witness)
        undecided = undecided or (None if answer.is_proof else report_may_break(what, causes, pair.context))
    return undecided


def _check_ratcheting(added: list[RuleEntry], node: ChangedNode, pair: VersionPair) -> Violation | None:
    """Report an added rule that refuses updates of an old object, which the reference lets through."""
    from driftcheck.witness.solver import acceptance  # noqa: PLC0415

    for rule in added:
        if pair.old_solver.may_break_if_older(
            node.steps, rule, acceptance.require_clauses(rule, acceptance.split_clauses(rule))
        ):
            message = (
                f"If a stored object is older than a check that it breaks, {pair.context.old} lets it be updated. The "
                f"CEL rule {_quote_rule(rule)} of {pair.context.new} does not."
            )
            return Violation(CEL_RATCHETING_LOST, message)
    return None


def _check_removed_rules(
    removed: list[RuleEntry], added: list[RuleEntry], node: ChangedNode, pair: VersionPair
) -> Violation | None:
    """Report a removed rule that may have refused something that the candidate accepts."""
    for rule in removed:
        condition = _open_clauses(rule, node.old, node.new, node)
        if condition and not pair.new_solver.find_counterexample(node.steps, condition, None, rule).is_proof:
            cause = f"{pair.context.new} does not enforce the CEL rule {_quote_rule(rule)}"
            if _find_similar_rule(rule, added):
                cause = _describe_change(rule, added, pair.context.old, pair.context.new)
            return Violation(CEL_WIDENED, f"More objects are accepted: {cause}.")
    return None


def _is_refused_by(rule: RuleEntry, refusal: Refusal) -> bool:
    return refusal.rule == rule.get("rule")


def _is_by_or_before(rule: RuleEntry, refusal: Refusal) -> bool:
    """Tell whether the refusal is by this rule, or by a keyword that keeps the server from coming to it."""
    return _is_refused_by(rule, refusal) or refusal.stops_rules


def _describe_requests(witness: Witness) -> str:
    return "Some objects are" if witness.stored is None else "Some updates are"


def _one_line(rule: RuleEntry) -> str:
    return " ".join(rule.get("rule", "").split())


def _quote_rule(rule: RuleEntry) -> str:
    return quote_value(_one_line(rule), _QUOTED)


def _find_similar_rule(rule: RuleEntry, others: list[RuleEntry]) -> RuleEntry | None:
    """Return the other side's rule of which this one is an edit, or None."""
    from difflib import get_close_matches  # noqa: PLC0415

    by_words = {tuple(_one_line(other).split()[:200]): other for other in others}
    close = get_close_matches(tuple(_one_line(rule).split()[:200]), by_words, 1, 0.5)
    return by_words[tuple(close[0])] if close else None


def _describe_change(rule: RuleEntry, others: list[RuleEntry], side: str, other_side: str) -> str:
    other = _find_similar_rule(rule, others)
    if other is None:
        return f"only {side} has the CEL rule {_quote_rule(rule)}"
    if _one_line(other) == _one_line(rule):
        return f"only one side sets optionalOldSelf on the CEL rule {_quote_rule(rule)}"
    theirs, ours = quote_excerpts(_one_line(other), _one_line(rule), _QUOTED)
    return f"{side} has the CEL rule {ours} where {other_side} has {theirs}"
