"""What the differ's rules are given: one place in two schemas, and the settings of the comparison."""

from typing import Any, Literal, NamedTuple

from driftcheck.model import Schema, Steps
from driftcheck.rules.rule import DiffContext, Rule, Violation
from driftcheck.witness.samples import Sampler


class NodePair(NamedTuple):
    """The reference's and the candidate's node at one place, with what their parents say about it."""

    old: Schema
    new: Schema
    context: DiffContext
    steps: Steps = ()
    holder: Literal["field", "item", "value"] = "field"
    old_demanded: bool = False
    new_demanded: bool = False
    list_keys: tuple[str, ...] = ()
    """The candidate's keys, on the items of a list map."""
    is_key: bool = False
    in_atomic: bool = False
    """A parent is replaced whole on apply, so how this would merge does not matter."""
    in_free_form: bool = False
    """It lies below a node that only one side leaves free-form, where that is reported as the cause."""

    def sampler(self) -> Sampler:
        """Make a generator of sample values, with the work allowed for one question."""
        return Sampler(self.context.budget)

    def violation(self, rule: Rule, message: str, keyword: str, **details: Any) -> Violation:
        """Build a violation at this place, with the keyword's value on each side."""
        return Violation(rule, message, self.steps, self.old.get(keyword), self.new.get(keyword), **details)
