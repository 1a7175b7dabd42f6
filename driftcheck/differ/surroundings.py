"""Judge a node's keywords together with the CEL rules, junctors and defaults around them, using the solver."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import to_schema_steps
from driftcheck.apiserver.refusal import Refusal
from driftcheck.differ import cel
from driftcheck.differ.causes import describe_causes, report_may_break
from driftcheck.differ.constraints import DECIDED
from driftcheck.differ.defaults import DEFAULT_BREAKS_CONSTRAINT
from driftcheck.differ.equivalent import SCHEMA_EQUIVALENT, report_equivalent
from driftcheck.differ.merging import LIST_KEYS_NARROWED, LIST_TYPE_CHANGED, LIST_TYPE_NARROWED
from driftcheck.differ.pair import ChangedNode, VersionPair
from driftcheck.model import Schema, Steps
from driftcheck.rules.rule import Violation
from driftcheck.values import pick_keys
from driftcheck.witness.build import build_witness
from driftcheck.witness.effort import SearchBudget

_ON_DEFAULTED_VALUES = (*nodes.JUNCTORS, "enum", "minProperties", "maxProperties", nodes.LIST_TYPE)
"""Defaults are filled in before these look at a value."""


def refine_with_solver(alone: list[Violation], pair: VersionPair) -> list[Violation]:
    """Return the violations at single nodes that still stand in the whole schema, and those that only the whole
    shows.
    """
    violations = [_recheck(violation, pair) for violation in alone]
    refusing = [violation for violation in violations if violation.effect == "rejected"]
    for node in pair.changed_nodes():
        violations += cel.compare_cel_rules(node, pair)
        violations += _check_defaulted_values(node, pair, refusing)
    return _drop_extra_equivalences(violations)


def _recheck(violation: Violation, pair: VersionPair) -> Violation:
    """Ask the solver about a violation: make it cosmetic if no object is affected, or settle it with a witness."""
    is_loosened, steps = violation.effect == "loosened", violation.witness_goal.steps
    if violation.check is None or violation.rule is LIST_KEYS_NARROWED:
        return violation
    root = pair.new_root if is_loosened else pair.old_root
    if violation.rule not in DECIDED and not _is_worth_asking(root, steps, pair.context.budget):
        return violation
    from driftcheck.witness.solver.schema_solver import require_keywords  # noqa: PLC0415

    inquiry = (
        pair.new_solver if is_loosened else pair.old_only_solver if violation.effect == "pruned" else pair.old_solver
    )
    if inquiry.find_counterexample(steps, require_keywords(violation.check), None).is_proof:
        return _downgrade(violation, pair)
    pair.context.budget.spare -= inquiry.last_work
    if violation.rule in DECIDED:
        message = f"Some values are refused: {violation.contrast}."
        decided = violation._replace(rule=DECIDED[violation.rule], message=message, version=pair.version)
        if witness := build_witness(decided.witness_goal, pair.old, pair.new, pair.context.budget):
            return decided._replace(witness=witness)
    return violation


def _is_worth_asking(root: Schema, steps: Steps, budget: SearchBudget) -> bool:
    """Tell whether what surrounds a place may excuse a change there.

    Rules far above it seldom do, so they are looked at only while the budget has work to spare.
    """
    if budget.spare > 0:
        return _is_guarded(root, steps)
    return _is_guarded(nodes.descend(root, steps[:-1]), steps[-1:])


def _is_guarded(node: Schema | None, steps: Steps) -> bool:
    """Tell whether more than the keywords at that place has a say in what can stand there."""
    if node is None or nodes.is_stand_in(node):
        return False
    if any(keyword in node for keyword in (nodes.RULES, *nodes.JUNCTORS)):
        return True
    return bool(steps) and ("enum" in node or _is_guarded(nodes.child(node, steps[0]), steps[1:]))


def _downgrade(violation: Violation, pair: VersionPair) -> Violation:
    """Reword a violation that provably refuses and prunes no object."""
    old, new = pair.context.old, pair.context.new
    if violation.rule is LIST_TYPE_NARROWED:
        message = f"Server-side apply merges this list differently: {violation.contrast}."
        return violation._replace(rule=LIST_TYPE_CHANGED, message=message, check=None)
    if violation.effect == "pruned":
        why = f"{new} lacks this field, which {old} refuses"
    else:
        stricter, other = (old, new) if violation.effect == "loosened" else (new, old)
        why = f"what {stricter} asks here, {other} asks by other means"
    message = f"No object is treated differently: {why}."
    return report_equivalent(message, violation.steps, violation.reference, violation.candidate)


def _check_defaulted_values(node: ChangedNode, pair: VersionPair, refusing: list[Violation]) -> Iterator[Violation]:
    """Report a keyword that refuses, or may refuse, a value because the defaults inside it changed."""
    keywords = [keyword for keyword in _ON_DEFAULTED_VALUES if keyword in node.new]
    causes = [one for one in node.within if one.keyword in ("default", "nullable")] if keywords else []
    if not causes or any(violation.steps in (node.steps, causes[0].steps) for violation in refusing):
        return
    from driftcheck.witness.solver.schema_solver import require_keywords  # noqa: PLC0415

    def is_here(refusal: Refusal) -> bool:
        return refusal.rule is None and to_schema_steps(refusal.keys, pair.new_root)[: len(node.steps)] == node.steps

    for keyword in keywords:
        check = pick_keys(node.new, keyword, nodes.LIST_KEYS)
        answer = pair.old_solver.find_counterexample(node.steps, require_keywords(check), pair.judge(is_here))
        if answer.witness:
            what = "has repeated items" if keyword == nodes.LIST_TYPE else f"breaks {keyword}"
            message = (
                f"An object is refused if, with its defaults, this value {what}: "
                f"{describe_causes(causes, pair.context)}."
            )
            defaults = nodes.defaults(node.old), nodes.defaults(node.new)
            yield Violation(DEFAULT_BREAKS_CONSTRAINT, message, node.steps, *defaults, witness=answer.witness)
            return
        if not answer.is_proof:
            yield report_may_break(keyword, causes, pair.context)._replace(steps=node.steps)


def _drop_extra_equivalences(violations: list[Violation]) -> list[Violation]:
    """Keep one "equivalent" violation for a place, and only if nothing else is reported there."""
    spoken_of = {violation.steps for violation in violations if violation.effect != "cosmetic"}
    kept = []
    for violation in violations:
        if violation.rule is not SCHEMA_EQUIVALENT or violation.steps not in spoken_of:
            kept.append(violation)
        if violation.rule is SCHEMA_EQUIVALENT:
            spoken_of.add(violation.steps)
    return kept
