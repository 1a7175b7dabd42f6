"""A node's keywords, judged with the rules, junctors and defaults around them."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import steps_of
from driftcheck.apiserver.refusal import Refusal
from driftcheck.apiserver.witness import build_witness
from driftcheck.model import Schema, Steps
from driftcheck.rules.drift import cel
from driftcheck.rules.drift.causes import because, may_break
from driftcheck.rules.drift.constraints import DECIDED, UNDECIDED_WORDS
from driftcheck.rules.drift.defaults import DEFAULT_BREAKS_CONSTRAINT
from driftcheck.rules.drift.equivalent import SCHEMA_EQUIVALENT, equivalent
from driftcheck.rules.drift.merging import LIST_KEYS_NARROWED, LIST_TYPE_CHANGED, LIST_TYPE_NARROWED
from driftcheck.rules.drift.pair import Node, Pair
from driftcheck.rules.rule import Claim

_ON_DEFAULTED_VALUES = (*nodes.JUNCTORS, "enum", "minProperties", "maxProperties", nodes.LIST_TYPE)
"""Defaults are filled in before these look at a value."""


def with_surroundings(alone: list[Claim], pair: Pair) -> list[Claim]:
    """The claims about single nodes that still stand, and those that only the whole shows."""
    claims = [_reconsidered(claim, pair) for claim in alone]
    refusing = [claim for claim in claims if claim.rule.effect == "rejected"]
    for node in pair.changed_nodes():
        claims += cel.claims_at(node, pair)
        claims += _broken_by_defaults(node, pair, refusing)
    return _one_equivalence_each(claims)


def _reconsidered(claim: Claim, pair: Pair) -> Claim:
    is_loosened, steps = claim.rule.effect == "loosened", claim.aim.steps
    if claim.check is None or claim.rule is LIST_KEYS_NARROWED:
        return claim
    if claim.rule not in DECIDED and not _is_guarded(pair.new_root if is_loosened else pair.old_root, steps):
        return claim
    from driftcheck.apiserver.solver.inquiry import meeting

    inquiry = pair.of_new if is_loosened else pair.of_old_alone if claim.rule.effect == "pruned" else pair.of_old
    if inquiry.breaks(steps, meeting(claim.check), None).is_proof:
        return _without_victim(claim, pair)
    if claim.rule in DECIDED:
        message = claim.message.replace(UNDECIDED_WORDS, "Some values are refused")
        decided = claim._replace(rule=DECIDED[claim.rule], message=message, version=pair.version)
        if witness := build_witness(decided.aim, pair.old, pair.new, pair.terms.budget):
            return decided._replace(witness=witness)
    return claim


def _is_guarded(node: Schema | None, steps: Steps) -> bool:
    """Whether more than the keywords at that place has a say in what can stand there."""
    if node is None or nodes.is_stand_in(node):
        return False
    if any(keyword in node for keyword in (nodes.RULES, *nodes.JUNCTORS)):
        return True
    return bool(steps) and ("enum" in node or _is_guarded(nodes.child(node, steps[0]), steps[1:]))


def _without_victim(claim: Claim, pair: Pair) -> Claim:
    old, new = pair.terms.old, pair.terms.new
    if claim.rule is LIST_TYPE_NARROWED:
        message = f"Server-side apply merges this list differently: {claim.message.partition(': ')[2]}"
        return claim._replace(rule=LIST_TYPE_CHANGED, message=message, check=None)
    if claim.rule.effect == "pruned":
        why = f"{new} lacks this field, which {old} refuses"
    else:
        stricter, other = (old, new) if claim.rule.effect == "loosened" else (new, old)
        why = f"what {stricter} asks here, {other} asks by other means"
    return equivalent(f"No object is treated differently: {why}.", claim.steps, claim.reference, claim.candidate)


def _broken_by_defaults(node: Node, pair: Pair, refusing: list[Claim]) -> Iterator[Claim]:
    keywords = [keyword for keyword in _ON_DEFAULTED_VALUES if keyword in node.new]
    causes = [one for one in node.within if one.keyword in ("default", "nullable")] if keywords else []
    if not causes or any(claim.steps in (node.steps, causes[0].steps) for claim in refusing):
        return
    from driftcheck.apiserver.solver.inquiry import meeting

    def is_here(refusal: Refusal) -> bool:
        return refusal.rule is None and steps_of(refusal.keys, pair.new_root)[: len(node.steps)] == node.steps

    for keyword in keywords:
        check = {key: node.new[key] for key in (keyword, nodes.LIST_KEYS) if key in node.new}
        answer = pair.of_old.breaks(node.steps, meeting(check), pair.judge(is_here))
        if answer.witness:
            what = "has repeated items" if keyword == nodes.LIST_TYPE else f"breaks {keyword}"
            message = f"An object is refused if, with its defaults, this value {what}: {because(causes, pair.terms)}."
            defaults = nodes.defaults(node.old), nodes.defaults(node.new)
            yield Claim(DEFAULT_BREAKS_CONSTRAINT, message, node.steps, *defaults, witness=answer.witness)
            return
        if not answer.is_proof:
            yield may_break(keyword, causes, pair.terms)._replace(steps=node.steps)


def _one_equivalence_each(claims: list[Claim]) -> list[Claim]:
    """A place is said to be equivalent once, and only if nothing else is said of it."""
    spoken_of = {claim.steps for claim in claims if claim.rule.effect != "cosmetic"}
    kept = []
    for claim in claims:
        if claim.rule is not SCHEMA_EQUIVALENT or claim.steps not in spoken_of:
            kept.append(claim)
        if claim.rule is SCHEMA_EQUIVALENT:
            spoken_of.add(claim.steps)
    return kept
