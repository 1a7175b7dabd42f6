"""Your config"""

import datetime

from driftcheck.rules.rule import Claim, Line, Rule

IGNORE_EXPIRED = Rule(
    "ignore-expired",
    "hazard",
    "An ignore is past its `until` date, and no longer applies.",
    "Mend the finding, or set a later date.",
    line=Line.IGNORES,
    folds_under="config",
)


def expired(scope: str, until: datetime.date, reason: str) -> Claim:
    return Claim(IGNORE_EXPIRED, f"The ignore for {scope} expired on {until}. Its reason was: {reason}")


IGNORE_UNUSED = Rule(
    "ignore-unused", "hazard", "An ignore matches no finding.", "Remove it.", line=Line.IGNORES, folds_under="config"
)


def unused(scope: str) -> Claim:
    return Claim(IGNORE_UNUSED, f"The ignore for {scope} matches no finding. Remove it.")
