"""One place in two schemas, as the rules see it."""

from typing import Any, Literal, NamedTuple

from driftcheck.model import Schema, Steps
from driftcheck.rules.rule import Claim, Rule
from driftcheck.versions import KubeVersion


class Terms(NamedTuple):
    """What messages call the two sides, and the Kubernetes that they are meant for."""

    old: str = "the release"
    new: str = "the chart"
    kube: KubeVersion = (1, 34)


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

    def claim(self, rule: Rule, message: str, keyword: str, **details: Any) -> Claim:
        """A claim that the keyword's two values support."""
        return Claim(rule, message, self.steps, self.old.get(keyword), self.new.get(keyword), **details)
