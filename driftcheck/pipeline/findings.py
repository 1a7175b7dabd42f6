"""A claim as a finding."""

import shlex
from typing import Any

from driftcheck.model import Finding, Location, path_text
from driftcheck.rules.rule import Claim


def finding_of(claim: Claim, location: Location | None = None, **details: Any) -> Finding:
    commands = " && ".join(map(shlex.join, claim.commands))
    return Finding(
        claim.rule.id,
        claim.rule.severity,
        claim.rule.effect,
        claim.crd,
        claim.version,
        path_text(claim.steps),
        f"{claim.message} {commands}" if commands else claim.message,
        claim.reference,
        claim.candidate,
        location,
        commands=claim.commands,
        **details,
    )
