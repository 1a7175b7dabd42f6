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
from driftcheck.apiserver.solver.equality import equal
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

    def breaks(self, steps: Steps, condition: Condition, judge: Judge | None, rule: Written | None = None) -> Answer:
        """Look for a create, and then for an update, with a value at that place of which the condition does not hold.

        With no judge, it is only asked whether there may be one. `rule` is the one that the condition is from.
        """
        is_proof = True
        for is_update in self._modes(rule):
            goal = everywhere(steps, self._read(SENT), self._read(STORED) if is_update else None, condition)
            answer = self._ask([negated(goal), self._update if is_update else self._create], judge, is_update)
            if answer.witness:
                return answer
            is_proof &= answer.is_proof
        return Answer(is_proof)

    def may_break_if_older(self, steps: Steps, rule: Written, condition: Condition) -> bool:
        """Whether an update can break it of an object that was stored before the writer's rules were."""
        own, sent = self._own(SENT), self._read(SENT)
        questions = []
        if is_transition(rule):
            # Written back as it is, an object is held to the transition rules only.
            goal = negated(everywhere(steps, sent, sent, condition))
            questions.append([goal, self._resource(SENT), rules_pass(own, own, is_transition)])
        if self._has_rules_for_creates:
            questions.append([negated(everywhere(steps, sent, self._read(STORED), condition)), self._update_of_any])
        return not all(self._ask(formulas, None, False).is_proof for formulas in questions)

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
        is_created = rules_pass(self._own(STORED), None, lambda rule: is_transition(rule) and applies_on_create(rule))
        return both(self._update_of_any, is_created)

    @cached_property
    def _update_of_any(self) -> Formula:
        """The stored object may be one that could not be created now, for which `optionalOldSelf` allows."""
        sent, stored = self._own(SENT), self._own(STORED)
        names = (Place("", (root, "metadata", "name"), nodes.NAME, nodes.NAME) for root in (SENT, STORED))
        return both(
            self._resource(SENT),
            self._resource(STORED),
            equal(*names),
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
            builder = Builder(branch, self._schemas.node_at, self._budget, effort)
            builder.meet_the_rest()
            if judge is None:
                return True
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
