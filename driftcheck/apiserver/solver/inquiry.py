"""Questions about the objects that one version of a CRD accepts."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Body
from driftcheck.apiserver.effort import Budget, Effort
from driftcheck.apiserver.nodes import Spec
from driftcheck.apiserver.replay import Witness
from driftcheck.apiserver.solver import keywords, places
from driftcheck.apiserver.solver.acceptance import (
    Condition,
    Schemas,
    Written,
    applies_on_create,
    everywhere,
    is_transition,
    rules_pass,
)
from driftcheck.apiserver.solver.building import Builder
from driftcheck.apiserver.solver.formulas import SENT, STORED, WRITTEN, Formula, both, fact, negated
from driftcheck.apiserver.solver.search import Branch, ExhaustedError, Search
from driftcheck.apiserver.solver.terms import Place
from driftcheck.model import Schema, Steps

Judge = Callable[[Body | None, Body], Witness | None]
"""Given a stored object, if it is an update, and one that is sent: the witness, if they make one."""

_FREE = 400_000
_MOST = 1_500_000
_MOST_BRANCHES = 16


class Answer(NamedTuple):
    is_proof: bool
    """There is no such object."""
    witness: Witness | None = None


def meeting(check: Schema) -> Condition:
    return lambda _node, value, _earlier: keywords.meets(value, check)


class Inquiry:
    """The writer accepts the objects and stores them whole. The reader's root is what they are then looked at with."""

    def __init__(self, writer: Spec, version: str, reader: Schema, budget: Budget, also: Schema | None = None) -> None:
        """`also` is a root that must accept the objects as well."""
        self._spec, self._version, self._budget = writer, version, budget
        self._writer, self._reader = nodes.root_schema(writer, version), reader
        self._accepting = [self._writer, also] if also else [self._writer]
        storage = None if nodes.has_webhook(writer) else nodes.storage_version(writer)
        self._schemas = Schemas(self._accepting, nodes.root_schema(writer, storage or version), budget)

    def breaks(self, steps: Steps, condition: Condition, judge: Judge | None, *, is_update: bool = False) -> Answer:
        """Look for an object with a value at that place, of which the condition does not hold.

        With no judge, it is only asked whether there may be one.
        """
        goal = everywhere(steps, self._read(SENT), self._read(STORED) if is_update else None, condition)
        return self._ask([negated(goal), self._update if is_update else self._create], judge, is_update)

    def rules_out(self, steps: Steps, condition: Condition) -> bool:
        """A proof that no create and no update breaks the condition."""
        return all(self.breaks(steps, condition, None, is_update=mode).is_proof for mode in self._modes(None))

    def breaks_rule(self, steps: Steps, rule: Written, condition: Condition, judge: Judge | None) -> Answer:
        """Look among creates, and then among updates."""
        is_proof = True
        for is_update in self._modes(rule):
            answer = self.breaks(steps, condition, judge, is_update=is_update)
            if answer.witness:
                return answer
            is_proof &= answer.is_proof
        return Answer(is_proof)

    def may_break_unchanged(self, steps: Steps, condition: Condition) -> bool:
        """Whether an object can break it that is written back as it is, and so is held to the transition rules only."""
        own = self._own(SENT)
        goal = negated(everywhere(steps, self._read(SENT), self._read(SENT), condition))
        return not self._ask([goal, self._resource(SENT), rules_pass(own, own, is_transition)], None, False).is_proof

    def _modes(self, rule: Written | None) -> Iterator[bool]:
        """Whether it is an update. Where no rule is only for creates, what an update can send a create can too."""
        if rule is None or applies_on_create(rule):
            yield False
        if (rule and is_transition(rule)) or self._has_rules_for_creates:
            yield True

    @cached_property
    def _has_rules_for_creates(self) -> bool:
        def has_them(node: Schema) -> bool:
            own = any("optionalOldSelf" in rule for rule in node.get(nodes.RULES, ()))
            return own or any(has_them(inner) for _, inner in nodes.declared(node))

        return has_them(self._writer)

    def _own(self, root: str) -> Place:
        return places.place((root,), self._writer, self._writer)

    def _read(self, root: str) -> Place:
        return places.place((root,), self._writer, self._reader)

    def _resource(self, root: str) -> Formula:
        head = {"apiVersion": f"{self._spec.get('group')}/{self._version}", "kind": self._spec["names"].get("kind")}
        metadata = {"required": ["name"], "properties": {"name": nodes.NAME}}
        properties = {name: {"enum": [value]} for name, value in head.items()} | {"metadata": metadata}
        check = {"required": list(properties), "properties": properties}
        return both(fact(WRITTEN, (root,)), keywords.meets(self._own(root), check))

    @cached_property
    def _create(self) -> Formula:
        roots = (places.place((SENT,), self._writer, reader) for reader in self._accepting)
        return both(self._resource(SENT), *(rules_pass(root, None, lambda _: True) for root in roots))

    @cached_property
    def _update(self) -> Formula:
        """The stored object may have come about by updates, so no rule for creates alone is known to hold of it."""
        sent, stored = self._own(SENT), self._own(STORED)
        names = (Place("", (root, "metadata", "name"), nodes.NAME, nodes.NAME) for root in (SENT, STORED))
        return both(
            self._resource(SENT),
            self._resource(STORED),
            places.equal(*names),
            rules_pass(sent, stored, is_transition),
            *(rules_pass(root, None, lambda rule: not is_transition(rule)) for root in (sent, stored)),
        )

    def _ask(self, formulas: list[Formula], judge: Judge | None, is_update: bool) -> Answer:
        effort = Effort(self._budget, _MOST, _FREE)
        offered, found = 0, None

        def take(branch: Branch) -> bool:
            nonlocal offered, found
            offered += 1
            if offered > _MOST_BRANCHES:
                raise ExhaustedError
            if judge is None:
                return True
            builder = Builder(branch, self._schemas.node_at, self._budget, effort)
            builder.meet_the_rest()
            tried = []
            for builder.varies in (True, False):
                objects = builder.value((STORED,)) if is_update else None, builder.value((SENT,))
                if objects not in tried and (found := judge(*objects)):
                    return True
                tried.append(objects)
            return False

        search = Search(self._schemas, effort, take)
        is_found = search.run(formulas)
        return Answer(not is_found and search.is_complete, found)
