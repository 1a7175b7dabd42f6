"""One version as both sides serve it, for the questions that a single node cannot answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Body
from driftcheck.apiserver.nodes import Spec
from driftcheck.apiserver.readings import DROPPED, ReadingDifference, find_differences
from driftcheck.apiserver.refusal import Refusal
from driftcheck.model import Schema, Steps
from driftcheck.rules.rule import DiffContext
from driftcheck.values import json_equal
from driftcheck.witness.replay import Witness, find_new_refusals

if TYPE_CHECKING:
    from driftcheck.witness.solver.schema_solver import Judge, SchemaSolver


@dataclass(frozen=True)
class ChangedNode:
    """One place in both schemas, where something differs: in it, below it or on the way to it."""

    steps: Steps
    old: Schema
    new: Schema
    above: tuple[ReadingDifference, ...]
    """What differs on the way to it: defaults, which may supply its value, and the keys that find the stored one."""

    @cached_property
    def within(self) -> list[ReadingDifference]:
        """The differences inside it by which an unchanged check may come out otherwise.

        A lost field is a finding already.
        """
        return [one for one in find_differences(self.old, self.new, self.steps) if one.keyword != DROPPED]


class VersionPair:
    """One version of a CRD on both sides, with the solvers for questions about whole objects."""

    def __init__(self, old: Spec, new: Spec, version: str, context: DiffContext) -> None:
        self.old, self.new, self.version, self.context = old, new, version, context
        self.old_root, self.new_root = nodes.root_schema(old, version), nodes.root_schema(new, version)

    @cached_property
    def old_solver(self) -> SchemaSolver:
        """The solver for what the reference accepts, as the candidate reads it."""
        return self._build_solver(self.old, self.new_root)

    @cached_property
    def new_solver(self) -> SchemaSolver:
        """The solver for what the candidate accepts, as the reference reads it."""
        return self._build_solver(self.new, self.old_root)

    @cached_property
    def old_only_solver(self) -> SchemaSolver:
        """The solver for what the reference accepts, as it reads it itself."""
        return self._build_solver(self.old, self.old_root)

    def _build_solver(self, writer: Spec, reader: Schema) -> SchemaSolver:
        from driftcheck.witness.solver.schema_solver import SchemaSolver  # noqa: PLC0415

        return SchemaSolver(writer, self.version, reader, self.context.budget)

    def changed_nodes(self) -> Iterator[ChangedNode]:
        """Yield each place where the schemas differ in it, below it or on the way to it, parents first."""
        waiting = [ChangedNode((), self.old_root, self.new_root, ())]
        while waiting:
            if _is_worth_a_look(node := waiting.pop()):
                yield node
                waiting += reversed(list(_child_nodes(node)))

    def judge(self, is_cause: Callable[[Refusal], bool]) -> Judge:
        """Build a judge that accepts the requests which the reference serves in full and the candidate refuses
        for this cause.
        """

        def judged(stored: Body | None, sent: Body) -> Witness | None:
            refusals = find_new_refusals(Witness(stored, sent), self.old, self.new, self.context.kube)
            return Witness(stored, sent) if any(map(is_cause, refusals)) else None

        return judged


def _is_worth_a_look(node: ChangedNode) -> bool:
    """Tell whether a node needs comparing. Where a side is free-form or they share no type, that causes all else."""
    old, new = node.old, node.new
    if not node.above and json_equal(old, new):
        return False
    is_new_type = nodes.is_stand_in(old) and "type" in new
    return not is_new_type and not nodes.is_stand_in(new) and bool(nodes.kinds(old) & nodes.kinds(new))


def _child_nodes(node: ChangedNode) -> Iterator[ChangedNode]:
    """Yield the nodes below this one that both sides have, each with the differences above it."""
    steps, old, new, above = node.steps, node.old, node.new, node.above
    if old.get(nodes.LIST_KEYS) != new.get(nodes.LIST_KEYS):
        above += (ReadingDifference(steps, nodes.LIST_KEYS, old, new),)
    for step in dict(nodes.declared_children(old)) | dict(nodes.declared_children(new)):
        before, after = nodes.child(old, step), nodes.child(new, step)
        if before is not None and after is not None and (above or not json_equal(before, after)):
            is_same = json_equal(before.get("default"), after.get("default"))
            own = () if is_same else (ReadingDifference((*steps, step), "default", before, after),)
            yield ChangedNode((*steps, step), before, after, above + own)
