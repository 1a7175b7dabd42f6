"""Rules about x-kubernetes-validations. CEL is compared by its logic, clause by clause, and never run."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.apiserver import nodes, samples
from driftcheck.model import Schema
from driftcheck.rules.drift.cel_logic import Condition, Fact, clauses_of, follows, tokens_of
from driftcheck.rules.drift.site import Site
from driftcheck.rules.rule import READ_BOTH_SIDES, Claim, Rule
from driftcheck.values import same, show

_SIZE_UNITS = {"string": "Length", "array": "Items"}

Bound = tuple[str, float, bool]
"""A keyword, its value, and whether it is exclusive."""


class Clause(NamedTuple):
    condition: Condition
    is_on_update_only: bool
    rule: str


CEL_NARROWED = Rule(
    "cel-narrowed", "rejected", "The candidate's CEL rules ask for all that the reference's do, and more."
)
CEL_CHANGED = Rule(
    "cel-changed",
    "unknown",
    "Each side has a CEL clause that does not follow from the other's. CEL is not run.",
    READ_BOTH_SIDES,
)
CEL_WIDENED = Rule(
    "cel-widened", "loosened", "The candidate's CEL rules follow from the reference's, and ask for less."
)


def validation_rules(site: Site) -> Iterator[Claim]:
    if same(site.old.get(nodes.RULES), site.new.get(nodes.RULES)):
        return
    added, removed, terms = _beyond(site.new, site.old), _beyond(site.old, site.new), site.terms
    if added is not None and removed is not None:
        message = (
            f"Objects may be refused, but that cannot be decided: {terms.new} has the CEL rule {show(added)} "
            f"where {terms.old} has {show(removed)}."
        )
        yield site.claim(CEL_CHANGED, message, nodes.RULES)
    elif added is not None:
        message = f"Objects that break the CEL rule {show(added)} are refused: {terms.old} does not ask for that."
        yield site.claim(CEL_NARROWED, message, nodes.RULES)
    elif removed is not None:
        message = f"More objects are accepted: {terms.new} does not enforce the CEL rule {show(removed)}."
        yield site.claim(CEL_WIDENED, message, nodes.RULES)


def bounds(node: Schema) -> Iterator[Bound]:
    """The clauses such as `self <= 5`, which are compared as the keywords that say the same."""
    return filter(None, (_as_bound(clause, node) for clause in _clauses(node)))


def _beyond(node: Schema, other: Schema) -> str | None:
    """The first rule of the node that may ask for more than the other's rules do."""
    given = list(_clauses(other))
    on_update = frozenset(clause.condition for clause in given)
    always = frozenset(clause.condition for clause in given if not clause.is_on_update_only)
    for clause in _clauses(node):
        premises = on_update if clause.is_on_update_only else always
        if not _as_bound(clause, node) and not follows(clause.condition, premises):
            return clause.rule
    return None


def _clauses(node: Schema) -> Iterator[Clause]:
    for rule in node.get(nodes.RULES, ()):
        text = rule.get("rule", "").strip()
        tokens = tokens_of(text)
        is_transition = any(token.partition(".")[0] == "oldSelf" for token in tokens)
        for condition in clauses_of(tokens):
            yield Clause(condition, is_transition and "optionalOldSelf" not in rule, text)


def _as_bound(clause: Clause, node: Schema) -> Bound | None:
    fact = clause.condition
    if clause.is_on_update_only or not isinstance(fact, Fact) or fact.number is None or fact.operator[0] not in "<>":
        return None
    side, is_exclusive = "max" if fact.operator[0] == "<" else "min", "=" not in fact.operator
    value = samples.as_number(fact.number)
    if fact.left == "self":
        return (f"{side}imum", value, is_exclusive) if node.get("type") in ("integer", "number") else None
    unit = _SIZE_UNITS.get(node.get("type", ""))
    if fact.left != "size ( self )" or not unit or "format" in node or not isinstance(value, int):
        return None
    return side + unit, value + is_exclusive * (1 if side == "min" else -1), False
