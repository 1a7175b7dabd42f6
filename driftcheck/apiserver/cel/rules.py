"""Run every CEL rule at and below a schema node on a value. The library is imported when a value meets a rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from driftcheck.apiserver import nodes, ratchet
from driftcheck.apiserver.cel.budget import CostBudget
from driftcheck.apiserver.refusal import Refusal, RuleNotRun
from driftcheck.model import Schema, Steps

if TYPE_CHECKING:
    from driftcheck.apiserver.cel.node_rules import NodeRules


class RuleResults(NamedTuple):
    """The refusals from a run of CEL rules, and the rules that could not be run."""

    refusals: list[Refusal]
    unchecked: list[RuleNotRun]


def run_rules(value: Any, node: Schema, old: Any = None, *, ratchets: bool = False) -> RuleResults:
    """Run the rules on a value that is pruned, defaulted and of the right shape.

    In an update, `old` is the stored one.

    With `ratchets`, the refusal of a value that did not change is marked as forgiven, unless the rule reads `oldSelf`.
    """

    def is_forgiven(keys: Steps) -> bool:
        return ratchets and ratchet.is_forgiven(keys, value, old, node)

    found = list(_run_recursively(value, old, node, (), is_forgiven, CostBudget()))
    refusals = [one for one in found if isinstance(one, Refusal)]
    return RuleResults(refusals, [one for one in found if isinstance(one, RuleNotRun)])


def _run_recursively(
    value: Any, old: Any, node: Schema, keys: Steps, is_forgiven: Callable[[Steps], bool], budget: CostBudget
) -> Iterator[Refusal | RuleNotRun]:
    """Run the rules of a node and of all nodes below it, until the request's cost budget is spent."""
    if budget.is_spent:
        return
    if value is not None and nodes.RULES in node:
        yield from _prepare_rules(_NodeKey(node)).run(value, old, keys, is_forgiven, budget)
    if isinstance(value, dict):
        earlier = old if isinstance(old, dict) else {}
        declared, rest = node.get("properties", {}), node.get("additionalProperties")
        for name, item in value.items():
            field = declared.get(name, rest)
            if type(field) is dict and (nodes.RULES in field or isinstance(item, dict | list)):
                yield from _run_recursively(item, earlier.get(name), field, (*keys, name), is_forgiven, budget)
    elif isinstance(value, list) and "items" in node:
        for index, before in enumerate(ratchet.match_stored_items(value, old, node)):
            yield from _run_recursively(value[index], before, node["items"], (*keys, index), is_forgiven, budget)


@dataclass(frozen=True)
class _NodeKey:
    """A node as the key of a cache. A schema cannot be hashed, but its rules can."""

    node: Schema

    def __hash__(self) -> int:
        return hash(tuple(rule.get("rule") for rule in self.node[nodes.RULES]))


@lru_cache(maxsize=4096)
def _prepare_rules(ruled: _NodeKey) -> NodeRules:
    from driftcheck.apiserver.cel.node_rules import NodeRules  # noqa: PLC0415

    return NodeRules(ruled.node)
