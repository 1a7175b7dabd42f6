"""One place in two schemas, as the rules see it."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from driftcheck.apiserver.effort import Budget
from driftcheck.apiserver.samples import Sampler
from driftcheck.model import Schema, Steps
from driftcheck.rules.rule import Claim, Rule
from driftcheck.versions import KubeVersion


@dataclass(frozen=True)
class Terms:
    """What holds for a whole comparison: the names of its sides, the Kubernetes that they are for, and the budget."""

    old: str = "the release"
    new: str = "the chart"
    kube: KubeVersion = (1, 34)
    is_upgrade: bool = False
    budget: Budget = field(default_factory=Budget)


class Site(NamedTuple):
    old: Schema
    new: Schema
    terms: Terms
    steps: Steps = ()
    holder: Literal["field", "item", "value"] = "field"
    old_demanded: bool = False
    new_demanded: bool = False
    list_keys: tuple[str, ...] = ()
    """The candidate's keys, on the items of a list map."""
    is_key: bool = False
    in_atomic: bool = False
    """A parent is replaced whole on apply, so how this would merge does not matter."""

    def sampler(self) -> Sampler:
        """A search for one question."""
        return Sampler(self.terms.budget)

    def claim(self, rule: Rule, message: str, keyword: str, **details: Any) -> Claim:
        """A claim that the keyword's two values support."""
        return Claim(rule, message, self.steps, self.old.get(keyword), self.new.get(keyword), **details)
