"""Rules about x-kubernetes-validations. The solver, and with it CEL, is imported when a rule must be looked at."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.readings import Difference
from driftcheck.apiserver.refusal import Refusal
from driftcheck.apiserver.replay import Witness
from driftcheck.model import Schema
from driftcheck.rules.drift.causes import because, may_break
from driftcheck.rules.drift.cel_bounds import as_bound
from driftcheck.rules.drift.equivalent import SCHEMA_EQUIVALENT
from driftcheck.rules.drift.free_form import excerpts
from driftcheck.rules.drift.pair import Node, Pair
from driftcheck.rules.rule import READ_BOTH_SIDES, Claim, Rule
from driftcheck.values import same, show

if TYPE_CHECKING:
    from driftcheck.apiserver.solver.acceptance import Condition

Written = dict[str, Any]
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


def claims_at(node: Node, pair: Pair) -> Iterator[Claim]:
    old, new = node.old.get(nodes.RULES, []), node.new.get(nodes.RULES, [])
    added, removed = _beyond(new, old), _beyond(old, new)
    kept = [rule for rule in new if rule not in added]
    claim = (
        (_refusing(added, removed, node, pair) if added else None)
        or _broken(kept, node, pair)
        or (_unforgiving(added, node, pair) if added and pair.terms.is_upgrade else None)
        or (_widened(removed, added, node, pair) if removed else None)
    )
    if claim is None and not same(old, new):
        claim = Claim(SCHEMA_EQUIVALENT, f"No object is treated differently, though {show(nodes.RULES)} differs.")
    if claim:
        yield claim._replace(steps=node.steps, reference=old or None, candidate=new or None)


def _beyond(rules: list[Written], others: list[Written]) -> list[Written]:
    known = {(rule.get("rule"), "optionalOldSelf" in rule) for rule in others}
    return [rule for rule in rules if (rule.get("rule"), "optionalOldSelf" in rule) not in known]


def _causes(rule: Written, node: Node) -> list[Difference]:
    """The differences in what the rule reads."""
    causes = [*node.within, *node.above]
    if not causes:
        return []
    from driftcheck.apiserver.solver.acceptance import fields_read

    if (read := fields_read(rule, node.new)) is None:
        return causes
    depth = len(node.steps)
    return [one for one in causes if read.issuperset(step for step in one.steps[depth:] if isinstance(step, str))]


def _open_clauses(rule: Written, own: Schema, other: Schema, node: Node) -> Condition | None:
    """That the rule passes, but for the clauses that are compared as bounds or that the other side has as well."""
    from driftcheck.apiserver.solver import acceptance

    given = set() if _causes(rule, node) else acceptance.clauses_covering(rule, other.get(nodes.RULES, ()))
    left = [one for one in acceptance.clauses(rule) if one not in given and not as_bound(one, rule, own)]
    return acceptance.passing(rule, left) if left else None


def _refusing(added: list[Written], removed: list[Written], node: Node, pair: Pair) -> Claim | None:
    undecided = None
    for rule in added:
        if (condition := _open_clauses(rule, node.new, node.old, node)) is None:
            continue
        judge = pair.judge(partial(_is_by_or_before, rule))
        answer = pair.of_old.breaks(node.steps, condition, judge, rule)
        if answer.witness:
            message = (
                f"{_requests(answer.witness)} refused: {_contrast(rule, removed, pair.terms.new, pair.terms.old)}."
            )
            return Claim(CEL_NARROWED, message, witness=answer.witness)
        undecided = undecided or (None if answer.is_proof else rule)
    if undecided is None:
        return None
    contrast = _contrast(undecided, removed, pair.terms.new, pair.terms.old)
    return Claim(CEL_CHANGED, f"Objects may be refused, but that cannot be decided: {contrast}.")


def _broken(kept: list[Written], node: Node, pair: Pair) -> Claim | None:
    undecided = None
    for rule in kept:
        if not (causes := _causes(rule, node)):
            continue
        from driftcheck.apiserver.solver import acceptance

        condition = acceptance.passing(rule, acceptance.clauses(rule))
        answer = pair.of_old.breaks(node.steps, condition, pair.judge(partial(_is_by, rule)), rule)
        what = f"the unchanged CEL rule {_quoted(rule)}"
        if answer.witness:
            message = f"{_requests(answer.witness)} refused by {what}: {because(causes, pair.terms)}."
            return Claim(CEL_BROKEN_BY_SCHEMA, message, witness=answer.witness)
        undecided = undecided or (None if answer.is_proof else may_break(what, causes, pair.terms))
    return undecided


def _unforgiving(added: list[Written], node: Node, pair: Pair) -> Claim | None:
    from driftcheck.apiserver.solver import acceptance

    for rule in added:
        if pair.of_old.may_break_if_older(node.steps, rule, acceptance.passing(rule, acceptance.clauses(rule))):
            message = (
                f"If a stored object is older than a check that it breaks, {pair.terms.old} lets it be updated. The "
                f"CEL rule {_quoted(rule)} of {pair.terms.new} does not."
            )
            return Claim(CEL_RATCHETING_LOST, message)
    return None


def _widened(removed: list[Written], added: list[Written], node: Node, pair: Pair) -> Claim | None:
    for rule in removed:
        condition = _open_clauses(rule, node.old, node.new, node)
        if condition and not pair.of_new.breaks(node.steps, condition, None, rule).is_proof:
            if _nearest(rule, added):
                return Claim(
                    CEL_WIDENED, f"More objects are accepted: {_contrast(rule, added, pair.terms.old, pair.terms.new)}."
                )
            return Claim(
                CEL_WIDENED,
                f"More objects are accepted: {pair.terms.new} does not enforce the CEL rule {_quoted(rule)}.",
            )
    return None


def _is_by(rule: Written, refusal: Refusal) -> bool:
    return refusal.rule == rule.get("rule")


def _is_by_or_before(rule: Written, refusal: Refusal) -> bool:
    """Where the candidate's keywords refuse the object too, the server does not come to the rule."""
    return _is_by(rule, refusal) or refusal.stops_rules


def _requests(witness: Witness) -> str:
    return "Some objects are" if witness.stored is None else "Some updates are"


def _text(rule: Written) -> str:
    return " ".join(rule.get("rule", "").split())


def _quoted(rule: Written) -> str:
    return show(_text(rule), _QUOTED)


def _nearest(rule: Written, others: list[Written]) -> Written | None:
    """The other side's rule of which this one is an edit."""
    from difflib import get_close_matches

    by_words = {tuple(_text(other).split()[:200]): other for other in others}
    close = get_close_matches(tuple(_text(rule).split()[:200]), by_words, 1, 0.5)
    return by_words[tuple(close[0])] if close else None


def _contrast(rule: Written, others: list[Written], side: str, other_side: str) -> str:
    other = _nearest(rule, others)
    if other is None:
        return f"only {side} has the CEL rule {_quoted(rule)}"
    if _text(other) == _text(rule):
        return f"only one side sets optionalOldSelf on the CEL rule {_quoted(rule)}"
    theirs, ours = excerpts(_text(other), _text(rule), _QUOTED)
    return f"{side} has the CEL rule {ours} where {other_side} has {theirs}"
