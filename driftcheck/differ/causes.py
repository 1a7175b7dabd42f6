"""Describe the schema changes that can make an unchanged check refuse objects."""

from driftcheck.apiserver.readings import ReadingDifference
from driftcheck.differ.free_form import quote_excerpts
from driftcheck.errors import join_names
from driftcheck.model import Schema, format_path
from driftcheck.rules.rule import DiffContext, Rule, Violation

CHECK_MAY_BREAK = Rule(
    "check-may-break",
    "hazard",
    "A CEL rule or a junctor is the same, but what it reads is not. No object was found that it now refuses, nor a "
    "proof that there is none.",
    "Try your own objects with `--manifests` and `--stored`.",
)


def report_may_break(what: str, causes: list[ReadingDifference], context: DiffContext) -> Violation:
    """Build the violation for an unchanged check that may now refuse objects, where the solver cannot decide."""
    message = f"Whether {what} now refuses objects cannot be decided: {describe_causes(causes, context)}."
    return Violation(CHECK_MAY_BREAK, message)


def describe_causes(causes: list[ReadingDifference], context: DiffContext) -> str:
    """Describe the first difference in full, and say where the others are."""
    steps, keyword, old, new = causes[0]
    before, after = quote_excerpts(old.get(keyword), new.get(keyword))

    def describe(node: Schema, value: str) -> str:
        return f"{keyword} {value}" if keyword in node else f"no {keyword}"

    others = [place for place in dict.fromkeys(format_path(one.steps) for one in causes) if place != format_path(steps)]
    contrast = context.contrast(describe(old, before), describe(new, after))
    return f"at {format_path(steps)}, {contrast}" + (f" (see also {join_names(others, 3)})" if others else "")
