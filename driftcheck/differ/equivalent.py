"""The rule for differences that treat no object differently."""

from typing import Any

from driftcheck.model import Steps
from driftcheck.rules.rule import NOTHING_TO_DO, Rule, Violation

SCHEMA_EQUIVALENT = Rule(
    "schema-equivalent",
    "cosmetic",
    "The schemas are written differently, but accept and store the same objects.",
    NOTHING_TO_DO,
)


def report_equivalent(message: str, steps: Steps | None = None, old: Any = None, new: Any = None) -> Violation:
    """Build the violation for schemas that are written differently but mean the same."""
    return Violation(SCHEMA_EQUIVALENT, message, steps, old, new)
