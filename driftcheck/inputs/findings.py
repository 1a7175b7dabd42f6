"""Turns the rules' violations into findings, and holds the findings of one check."""

from dataclasses import dataclass
from typing import Any

from driftcheck.model import Finding, Location, Unchecked, format_path, join_message
from driftcheck.rules.effects import EFFECT_RANK
from driftcheck.rules.rule import Violation


def make_finding(violation: Violation, location: Location | None = None, **details: Any) -> Finding:
    """Make a finding of a violation. `details` are further fields of it. An `object` there begins the message."""
    label = details.get("object")
    return Finding(
        violation.rule.id,
        violation.severity,
        violation.effect,
        violation.crd,
        violation.version,
        format_path(violation.steps),
        join_message(label, violation.message, violation.commands),
        violation.reference,
        violation.candidate,
        location,
        commands=violation.commands,
        explanation=violation.message,
        key="" if label else ".".join(key for key in violation.keys if isinstance(key, str)),
        **details,
    )


@dataclass(frozen=True)
class Analysis:
    """The findings and gaps that follow from the sides' content alone, and so can be cached."""

    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    notes: tuple[str, ...] = ()
    objects_tried: int = 0
    crds_compared: int = 0
    crds: tuple[str, ...] = ()
    uncompared: tuple[str, ...] = ()


def sort_findings(findings: list[Finding]) -> tuple[Finding, ...]:
    """Sort findings, and keep once those that copies of a CRD repeat.

    Objects of one name are told apart by their place.
    """
    unique: dict[object, Finding] = {}
    for finding in sorted(findings, key=_rank):
        unique.setdefault((_rank(finding), finding.location if finding.object else None), finding)
    return tuple(unique.values())


def _rank(finding: Finding) -> tuple[Any, ...]:
    return (
        finding.crd,
        finding.version or "",
        finding.severity != "error",
        EFFECT_RANK[finding.effect],
        finding.path,
        finding.rule,
        finding.message,
    )
