"""Differences that treat no object differently."""

from typing import Any

from driftcheck.model import Steps
from driftcheck.rules.rule import NOTHING_TO_DO, Claim, Rule

SCHEMA_EQUIVALENT = Rule(
    "schema-equivalent",
    "cosmetic",
    "The schemas are written differently, but accept and store the same objects.",
    NOTHING_TO_DO,
)


def equivalent(message: str, steps: Steps | None = None, old: Any = None, new: Any = None) -> Claim:
    return Claim(SCHEMA_EQUIVALENT, message, steps, old, new)
