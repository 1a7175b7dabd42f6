"""The changes that can make an unchanged check refuse objects."""

from driftcheck.apiserver.readings import Difference
from driftcheck.errors import listing
from driftcheck.model import Schema, path_text
from driftcheck.rules.drift.free_form import excerpts
from driftcheck.rules.drift.site import Terms
from driftcheck.rules.rule import Claim, Rule

CHECK_MAY_BREAK = Rule(
    "check-may-break",
    "hazard",
    "A CEL rule or a junctor is the same, but what it reads is not. No object was found that it now refuses, nor a "
    "proof that there is none.",
    "Try your own objects with `--manifests` and `--stored`.",
)


def may_break(what: str, causes: list[Difference], terms: Terms) -> Claim:
    return Claim(CHECK_MAY_BREAK, f"Whether {what} now refuses objects cannot be decided: {because(causes, terms)}.")


def because(causes: list[Difference], terms: Terms) -> str:
    """The first in full, and where the others are."""
    steps, keyword, old, new = causes[0]
    before, after = excerpts(old.get(keyword), new.get(keyword))

    def described(node: Schema, value: str) -> str:
        return f"{keyword} {value}" if keyword in node else f"no {keyword}"

    others = [place for place in dict.fromkeys(path_text(one.steps) for one in causes) if place != path_text(steps)]
    contrast = f"{terms.new} has {described(new, after)} where {terms.old} has {described(old, before)}"
    return f"at {path_text(steps)}, {contrast}" + (f" (see also {listing(others, 3)})" if others else "")
