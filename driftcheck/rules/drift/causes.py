"""Words for the change that makes an unchanged check refuse objects."""

from driftcheck.apiserver.readings import Difference
from driftcheck.model import Schema, path_text
from driftcheck.rules.drift.free_form import excerpts
from driftcheck.rules.drift.site import Terms


def because(causes: list[Difference], rule: str, terms: Terms) -> str:
    """Of several, the first at a field that the rule names."""
    named = (one for one in causes if one.steps and isinstance(one.steps[-1], str) and f".{one.steps[-1]}" in rule)
    steps, keyword, old, new = next(named, causes[0])
    before, after = excerpts(old.get(keyword), new.get(keyword))

    def described(node: Schema, value: str) -> str:
        return f"{keyword} {value}" if keyword in node else f"no {keyword}"

    return (
        f"at {path_text(steps)}, {terms.new} has {described(new, after)} where {terms.old} has {described(old, before)}"
    )
