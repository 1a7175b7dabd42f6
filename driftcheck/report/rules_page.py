"""Describe the rules as text: for `explain`, and as docs/rules.md."""

import textwrap

from driftcheck.catalog import HEADINGS, RULES, RULES_BY_PACKAGE
from driftcheck.errors import CheckError, did_you_mean
from driftcheck.rules.effects import EFFECTS


def explain(name: str | None) -> str:
    """Describe one rule or, given no name, list them all."""
    if name is None:
        width = max(map(len, RULES))
        sections = (
            "\n".join(
                [HEADINGS[package], *(f"  {rule.id:<{width}}  {rule.severity:<7}  {rule.effect}" for rule in rules)]
            )
            for package, rules in RULES_BY_PACKAGE.items()
        )
        return "\n\n".join(sections) + "\n\ndriftcheck explain RULE describes one.\n"
    rule = RULES.get(name.strip("[] "))
    if rule is None:
        raise CheckError(f"There is no rule {name!r}.{did_you_mean(name, RULES)} driftcheck explain lists them.")
    paragraphs = (
        f"{rule.id} ({rule.severity})",
        f"Effect: {rule.effect}; {EFFECTS[rule.effect]}.",
        rule.summary,
        f"What to do: {rule.advice}",
    )
    return "\n\n".join(textwrap.fill(paragraph, 100, break_on_hyphens=False) for paragraph in paragraphs) + "\n"


def page() -> str:
    """Return the text of docs/rules.md."""
    lead = "`make docs` writes this page from the rules. `driftcheck explain RULE` prints one of them.\n"
    lines = ["# Rules\n", lead]
    lines += ["| Effect | With the candidate installed |", "|---|---|"]
    lines += (f"| `{effect}` | {text} |" for effect, text in EFFECTS.items())
    for package, rules in RULES_BY_PACKAGE.items():
        lines.append(f"\n## {HEADINGS[package]}\n")
        lines += ["| Rule | Effect | Severity | Meaning | What to do |", "|---|---|---|---|---|"]
        cells = ((f"`{rule.id}`", rule.effect, rule.severity, rule.summary, rule.advice) for rule in rules)
        lines += (f"| {' | '.join(row)} |" for row in cells)
    return "\n".join(lines) + "\n"
