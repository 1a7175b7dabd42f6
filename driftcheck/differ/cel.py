"""Rules about x-kubernetes-validations. CEL is compared by its logic, clause by clause, and never run."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.differ.cel_logic import Condition, Fact, clauses_of, follows, tokens_of
from driftcheck.differ.site import Site
from driftcheck.model import Claim, Schema
from driftcheck.schema import nodes, samples
from driftcheck.values import same, show

_SIZE_UNITS = {"string": "Length", "array": "Items"}

Bound = tuple[str, float, bool]
"""A keyword, its value, and whether it is exclusive."""


class Clause(NamedTuple):
    condition: Condition
    is_on_update_only: bool
    rule: str


def validation_rules(site: Site) -> Iterator[Claim]:
    if same(site.old.get(nodes.RULES), site.new.get(nodes.RULES)):
        return
    added, removed, sides = _beyond(site.new, site.old), _beyond(site.old, site.new), site.sides
    if added is not None and removed is not None:
        message = (
            f"Objects may be refused, but that cannot be decided: {sides.new} has the CEL rule {show(added)} "
            f"where {sides.old} has {show(removed)}."
        )
        yield site.claim("cel-changed", message, nodes.RULES)
    elif added is not None:
        message = f"Objects that break the CEL rule {show(added)} are refused: {sides.old} does not ask for that."
        yield site.claim("cel-narrowed", message, nodes.RULES)
    elif removed is not None:
        message = f"More objects are accepted: {sides.new} does not enforce the CEL rule {show(removed)}."
        yield site.claim("cel-widened", message, nodes.RULES)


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
