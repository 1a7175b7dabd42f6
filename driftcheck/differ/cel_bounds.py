"""Read CEL clauses such as `self <= 5` as bounds, so that they are compared as the keywords that say the same."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from driftcheck.apiserver import nodes
from driftcheck.model import Schema

if TYPE_CHECKING:
    from driftcheck.apiserver.cel.tree import Expr

Bound = tuple[str, float, bool]
"""A keyword, its value, and whether it is exclusive."""

_SIZE_UNITS = {"string": "Length", "array": "Items"}
_SIDES = {"_<_": "max", "_<=_": "max", "_>_": "min", "_>=_": "min"}


def find_bounds(node: Schema) -> Iterator[Bound]:
    """Yield the bounds that a node's CEL rules state."""
    for rule in node.get(nodes.RULES, ()):
        if "<" in rule.get("rule", "") or ">" in rule.get("rule", ""):
            from driftcheck.witness.solver.acceptance import split_clauses  # noqa: PLC0415

            yield from filter(None, (as_bound(clause, rule, node) for clause in split_clauses(rule)))


def as_bound(clause: Expr | None, rule: dict[str, Any], node: Schema) -> Bound | None:
    """Return the keyword bound that says the same as a clause, or None."""
    from driftcheck.apiserver.cel.tree import Call, Literal, Name  # noqa: PLC0415
    from driftcheck.witness.solver.acceptance import applies_on_create  # noqa: PLC0415

    if not isinstance(clause, Call) or clause.function not in _SIDES or not applies_on_create(rule):
        return None
    (subject, limit), side, is_exclusive = clause.args, _SIDES[clause.function], "=" not in clause.function
    if isinstance(subject, Literal):
        subject, limit, side = limit, subject, "min" if side == "max" else "max"
    if (
        not isinstance(limit, Literal)
        or limit.kind not in ("int", "double")
        or not isinstance(limit.value, int | float)
    ):
        return None
    value = int(limit.value) if float(limit.value).is_integer() else limit.value
    if subject == Name("self"):
        # The server cuts the fraction off a keyword's bound on an integer, but not off a rule's.
        is_exact = node.get("type") in ("integer", "number") and isinstance(value, int) and abs(value) < 2**53
        return (f"{side}imum", value, is_exclusive) if is_exact else None
    unit = _SIZE_UNITS.get(node.get("type", ""))
    is_size = subject in (Call("size", (Name("self"),)), Call("size", (), Name("self")))
    if not is_size or not unit or "format" in node or not isinstance(value, int):
        return None
    return side + unit, value + is_exclusive * (1 if side == "min" else -1), False
