"""The solver's entry point: ask whether an object that one version of a CRD accepts can break a condition."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Body
from driftcheck.apiserver.nodes import Spec
from driftcheck.model import Schema, Steps
from driftcheck.witness.effort import Effort, ExhaustedError, SearchBudget
from driftcheck.witness.replay import Witness
from driftcheck.witness.solver import keywords, places
from driftcheck.witness.solver.acceptance import (
    NodeCondition,
    RuleEntry,
    SchemaDomain,
    applies_on_create,
    holds_everywhere,
    is_transition,
    rules_pass,
)
from driftcheck.witness.solver.building import ValueBuilder
from driftcheck.witness.solver.equality import equal
from driftcheck.witness.solver.formulas import SENT, STORED, WRITTEN, Formula, both, fact, negate
from driftcheck.witness.solver.search import SearchBranch, TableauSearch
from driftcheck.witness.solver.terms import ValuePlace

Judge = Callable[[Body | None, Body], Witness | None]
"""Given a stored object, if it is an update, and one that is sent: the witness, if they make one."""

_MOST = 1_500_000
_MOST_BRANCHES = 16


class SearchResult(NamedTuple):
    """The result of a search: a proof that there is no such object, a witness, or neither."""

    is_proof: bool
    """There is no such object."""
    witness: Witness | None = None


def require_keywords(check: Schema) -> NodeCondition:
    """Build the condition that a value passes the keywords of `check`."""
    return lambda _node, value, _earlier: keywords.meets(value, check)


class SchemaSolver:
    """A solver for the objects that the writer accepts and stores whole, as the reader's root schema sees them."""

    def __init__(
        self, writer: Spec, version: str, reader: Schema, budget: SearchBudget, also: Schema | None = None
    ) -> None:
        """Set up the solver. `also` is a root schema that must accept the objects as well."""
        self._spec, self._version, self._budget = writer, version, budget
        self._writer, self._reader = nodes.root_schema(writer, version), reader
        self._accepting = [self._writer, also] if also else [self._writer]
        storage = None if nodes.has_webhook(writer) else nodes.storage_version(writer)
        self._schemas = SchemaDomain(self._accepting, nodes.root_schema(writer, storage or version), budget)
        self.last_work = 0
        """The work that the last `find_counterexample` took."""
        self._views: dict[tuple[str, int], ValuePlace] = {}

    def find_counterexample(
        self, steps: Steps, condition: NodeCondition, judge: Judge | None, rule: RuleEntry | None = None
    ) -> SearchResult:
        """Look for a create, and then for an update, with a value at that place of which the condition does not hold.

        With no judge, it is only asked whether there may be one. `rule` is the one that the condition is from.
        """
        is_proof, self.last_work = True, 0
        for is_update in self._requests_to_try(rule):
            stored = self._reader_view(STORED) if is_update else None
            goal = holds_everywhere(steps, self._reader_view(SENT), stored, condition)
            is_valid = self._valid_update if is_update else self._valid_create
            answer = self._solve([negate(goal), is_valid], judge, is_update)
            if answer.witness:
                return answer
            is_proof &= answer.is_proof
        return SearchResult(is_proof)

    def may_break_if_older(self, steps: Steps, rule: RuleEntry, condition: NodeCondition) -> bool:
        """Tell whether an update can break the condition, for an object stored before the writer's rules existed."""
        own, sent = self._writer_view(SENT), self._reader_view(SENT)
        questions = []
        if is_transition(rule):
            # Written back as it is, an object is held to the transition rules only.
            goal = negate(holds_everywhere(steps, sent, sent, condition))
            questions.append([goal, self._is_resource(SENT), rules_pass(own, own, is_transition)])
        if self._has_rules_for_creates:
            broken = negate(holds_everywhere(steps, sent, self._reader_view(STORED), condition))
            questions.append([broken, self._update_of_any])
        return not all(self._solve(formulas, None, False).is_proof for formulas in questions)

    def _requests_to_try(self, rule: RuleEntry | None) -> Iterator[bool]:
        """Yield False to try a create, and True to try an update.

        Where no rule is only for creates, what an update can send a create can too.
        """
        if rule is None or applies_on_create(rule):
            yield False
        if (rule and is_transition(rule)) or self._has_rules_for_creates:
            yield True

    @cached_property
    def _has_rules_for_creates(self) -> bool:
        """Whether a rule of the writer has `optionalOldSelf`, and so can treat a create differently."""

        def has_them(node: Schema) -> bool:
            own = any("optionalOldSelf" in rule for rule in node.get(nodes.RULES, ()))
            return own or any(has_them(inner) for _, inner in nodes.declared_children(node))

        return has_them(self._writer)

    def _writer_view(self, root: str) -> ValuePlace:
        return self._view(root, self._writer)

    def _reader_view(self, root: str) -> ValuePlace:
        return self._view(root, self._reader)

    def _view(self, root: str, reader: Schema) -> ValuePlace:
        """Return the whole object as a schema reads it. It is kept, with the places that questions find below it."""
        if (root, id(reader)) not in self._views:
            self._views[root, id(reader)] = places.build_place((root,), self._writer, reader)
        return self._views[root, id(reader)]

    def _is_resource(self, root: str) -> Formula:
        """Build the formula that the object has this CRD's apiVersion and kind, and a valid name."""
        head = {"apiVersion": f"{self._spec.get('group')}/{self._version}", "kind": self._spec["names"].get("kind")}
        metadata = {"required": ["name"], "properties": {"name": nodes.NAME}}
        properties = {name: {"enum": [value]} for name, value in head.items()} | {"metadata": metadata}
        check = {"required": list(properties), "properties": properties}
        return both(fact(WRITTEN, (root,)), keywords.meets(self._writer_view(root), check))

    @cached_property
    def _valid_create(self) -> Formula:
        """The formula that the sent object can be created."""
        roots = (self._view(SENT, reader) for reader in self._accepting)
        return both(self._is_resource(SENT), *(rules_pass(root, None, lambda _: True) for root in roots))

    @cached_property
    def _valid_update(self) -> Formula:
        """The formula that the stored object can be created, and then replaced by the sent one."""
        stored = self._writer_view(STORED)
        is_created = rules_pass(stored, None, lambda rule: is_transition(rule) and applies_on_create(rule))
        return both(self._update_of_any, is_created)

    @cached_property
    def _update_of_any(self) -> Formula:
        """The formula of a valid update, even of an object that could not be created now, as `optionalOldSelf`
        allows.
        """
        sent, stored = self._writer_view(SENT), self._writer_view(STORED)
        names = (ValuePlace("", (root, "metadata", "name"), nodes.NAME, nodes.NAME) for root in (SENT, STORED))
        return both(
            self._is_resource(SENT),
            self._is_resource(STORED),
            equal(*names),
            rules_pass(sent, stored, is_transition),
            *(rules_pass(root, None, lambda rule: not is_transition(rule)) for root in (sent, stored)),
        )

    def _solve(self, formulas: list[Formula], judge: Judge | None, is_update: bool) -> SearchResult:
        """Search for objects that make the formulas true, and that the judge accepts as a witness."""
        effort = Effort(self._budget, _MOST)
        offered, found = 0, None

        def take(branch: SearchBranch) -> bool:
            nonlocal offered, found
            offered += 1
            # Without a judge only a proof is of use, and there can be none once a branch was left undecided.
            if offered > _MOST_BRANCHES or not (judge or search.is_complete):
                raise ExhaustedError
            builder = ValueBuilder(branch, self._schemas.node_at, self._budget, effort)
            builder.satisfy_terms()
            if judge is None:
                return True
            tried = []
            for builder.varies in (True, False):
                objects = builder.value((STORED,)) if is_update else None, builder.value((SENT,))
                if objects not in tried and (found := judge(*objects)):
                    return True
                tried.append(objects)
            return False

        search = TableauSearch(self._schemas, effort, take)
        is_found = search.run(formulas)
        self.last_work += effort.spent
        return SearchResult(not is_found and search.is_complete, found)
