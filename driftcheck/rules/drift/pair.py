"""One version as both sides serve it, for the questions that a single node cannot answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Body
from driftcheck.apiserver.nodes import Spec
from driftcheck.apiserver.readings import DROPPED, Difference, differences
from driftcheck.apiserver.refusal import Refusal
from driftcheck.apiserver.replay import Witness, refusals_of
from driftcheck.model import Schema, Steps
from driftcheck.rules.drift.site import Terms
from driftcheck.values import same

if TYPE_CHECKING:
    from driftcheck.apiserver.solver.inquiry import Inquiry, Judge


@dataclass(frozen=True)
class Node:
    """One place in both schemas."""

    steps: Steps
    old: Schema
    new: Schema
    above: tuple[Difference, ...]
    """What differs on the way to it: defaults, which may supply its value, and the keys that find the stored one."""

    @cached_property
    def within(self) -> list[Difference]:
        """Why a check here that did not change may now come out differently. A lost field is a finding already."""
        return [one for one in differences(self.old, self.new, self.steps) if one.keyword != DROPPED]


class Pair:
    def __init__(self, old: Spec, new: Spec, version: str, terms: Terms) -> None:
        self.old, self.new, self.version, self.terms = old, new, version, terms
        self.old_root, self.new_root = nodes.root_schema(old, version), nodes.root_schema(new, version)

    @cached_property
    def of_old(self) -> Inquiry:
        """What the reference accepts, as the candidate reads it."""
        return self._inquiry(self.old, self.new_root)

    @cached_property
    def of_new(self) -> Inquiry:
        return self._inquiry(self.new, self.old_root)

    @cached_property
    def of_old_alone(self) -> Inquiry:
        return self._inquiry(self.old, self.old_root)

    def _inquiry(self, writer: Spec, reader: Schema) -> Inquiry:
        from driftcheck.apiserver.solver.inquiry import Inquiry

        return Inquiry(writer, self.version, reader, self.terms.budget)

    def changed_nodes(self) -> Iterator[Node]:
        waiting = [Node((), self.old_root, self.new_root, ())]
        while waiting:
            if _is_worth_a_look(node := waiting.pop()):
                yield node
                waiting += reversed(list(_children(node)))

    def judge(self, is_cause: Callable[[Refusal], bool]) -> Judge:
        """It takes the requests that the reference serves in full, and the candidate refuses for this cause."""

        def judged(stored: Body | None, sent: Body) -> Witness | None:
            refusals = refusals_of(Witness(stored, sent), self.old, self.new, self.terms.kube)
            return Witness(stored, sent) if any(map(is_cause, refusals)) else None

        return judged


def _is_worth_a_look(node: Node) -> bool:
    """Where a side is free-form, or no value has the types of both, that is the one cause of all else."""
    old, new = node.old, node.new
    if not node.above and same(old, new):
        return False
    is_new_type = nodes.is_stand_in(old) and "type" in new
    return not is_new_type and not nodes.is_stand_in(new) and bool(nodes.kinds(old) & nodes.kinds(new))


def _children(node: Node) -> Iterator[Node]:
    steps, old, new, above = node.steps, node.old, node.new, node.above
    if old.get(nodes.LIST_KEYS) != new.get(nodes.LIST_KEYS):
        above += (Difference(steps, nodes.LIST_KEYS, old, new),)
    for step in dict(nodes.declared(old)) | dict(nodes.declared(new)):
        before, after = nodes.child(old, step), nodes.child(new, step)
        if before is not None and after is not None:
            is_same = same(before.get("default"), after.get("default"))
            own = () if is_same else (Difference((*steps, step), "default", before, after),)
            yield Node((*steps, step), before, after, above + own)
