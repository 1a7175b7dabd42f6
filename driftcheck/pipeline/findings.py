"""Turns the rules' violations into findings, and holds the findings of one check."""

import shlex
from typing import Any

from driftcheck.model import Finding, Location, format_path
from driftcheck.rules.rule import Violation


def make_finding(claim: Violation, location: Location | None = None, **details: Any) -> Finding:
    """Make a finding of a violation. `details` are further fields of the finding."""
    commands = " && ".join(map(shlex.join, claim.commands))
    return Finding(
        claim.rule.id,
        claim.rule.severity,
        claim.rule.effect,
        claim.crd,
        claim.version,
        format_path(claim.steps),
        f"{claim.message} {commands}" if commands else claim.message,
        claim.reference,
        claim.candidate,
        location,
        commands=claim.commands,
        **details,
    )
