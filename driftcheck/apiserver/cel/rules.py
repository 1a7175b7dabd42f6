"""Every CEL rule at and below a schema node, run on a value. The library is imported when a value meets a rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from driftcheck.apiserver import nodes, ratchet
from driftcheck.apiserver.memo import per_object
from driftcheck.apiserver.refusal import NotRun, Refusal
from driftcheck.model import Schema, Steps

if TYPE_CHECKING:
    from driftcheck.apiserver.cel.node_rules import NodeRules


class Verdict(NamedTuple):
    refusals: list[Refusal]
    unchecked: list[NotRun]


def run_rules(value: Any, node: Schema, old: Any = None, *, ratchets: bool = False) -> Verdict:
    """Judge a value that is pruned, defaulted and of the right shape. `old` is the stored value, in an update.

    With `ratchets`, the refusal of a value that did not change is marked as forgiven, unless the rule reads `oldSelf`.
    """

    def is_forgiven(keys: Steps) -> bool:
        return ratchets and ratchet.is_forgiven(keys, value, old, node)

    plan = _plan(node)
    found = list(plan.run(value, old, (), is_forgiven)) if plan else []
    return Verdict(
        [one for one in found if isinstance(one, Refusal)], [one for one in found if isinstance(one, NotRun)]
    )


@per_object
def _plan(node: Schema) -> _Plan | None:
    return _Plan.of(node)


class _Plan:
    """A schema cut down to the nodes that have rules, and the way to them."""

    def __init__(self, node: Schema, fields: dict[str, _Plan], entry: _Plan | None) -> None:
        self._node, self._fields, self._entry = node, fields, entry

    @classmethod
    def of(cls, node: Schema) -> _Plan | None:
        fields = {name: plan for name, field in node.get("properties", {}).items() if (plan := cls.of(field))}
        inner = node.get("items", node.get("additionalProperties"))
        entry = cls.of(inner) if type(inner) is dict else None
        return cls(node, fields, entry) if fields or entry or nodes.RULES in node else None

    @cached_property
    def _own(self) -> NodeRules:
        from driftcheck.apiserver.cel.node_rules import NodeRules

        return NodeRules(self._node)

    def run(
        self, value: Any, old: Any, keys: Steps, is_forgiven: Callable[[Steps], bool]
    ) -> Iterator[Refusal | NotRun]:
        if value is None:
            return
        if nodes.RULES in self._node:
            yield from self._own.run(value, old, keys, is_forgiven)
        if isinstance(value, dict):
            earlier = old if isinstance(old, dict) else {}
            for name, item in value.items():
                if plan := self._fields.get(name, self._entry):
                    yield from plan.run(item, earlier.get(name), (*keys, name), is_forgiven)
        elif isinstance(value, list) and self._entry:
            for index, before in enumerate(ratchet.earlier_items(value, old, self._node)):
                yield from self._entry.run(value[index], before, (*keys, index), is_forgiven)
