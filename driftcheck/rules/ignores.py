"""The rules about the config's ignores."""

import datetime

from driftcheck.rules.rule import ChecklistSection, Rule, Violation

IGNORE_EXPIRED = Rule(
    "ignore-expired",
    "hazard",
    "An ignore is past its `until` date, and no longer applies.",
    "Mend the finding, or set a later date.",
    line=ChecklistSection.IGNORES,
    folds_under="config",
)


def report_expired(scope: str, until: datetime.date, reason: str) -> Violation:
    """Build the violation for an ignore that is past its date."""
    return Violation(IGNORE_EXPIRED, f"The ignore for {scope} expired on {until}. Its reason was: {reason}")


IGNORE_UNUSED = Rule(
    "ignore-unused",
    "hazard",
    "An ignore matches no finding.",
    "Remove it.",
    line=ChecklistSection.IGNORES,
    folds_under="config",
)


def report_unused(scope: str) -> Violation:
    """Build the violation for an ignore that matches no finding."""
    return Violation(IGNORE_UNUSED, f"The ignore for {scope} matches no finding. Remove it.")
