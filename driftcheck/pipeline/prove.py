"""Gives each violation its evidence: a line of a file, and a witness, which is an object that shows the harm."""

from typing import Any

from driftcheck.model import Finding, Location
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.pipeline.examine import RuleOutcomes
from driftcheck.pipeline.findings import make_finding
from driftcheck.pipeline.load import CheckInputs
from driftcheck.pipeline.locate import Locator
from driftcheck.rules.effects import EFFECT_RANK
from driftcheck.rules.rule import Violation
from driftcheck.witness.build import build_witness
from driftcheck.witness.effort import SearchBudget


def attach_evidence(bundles: CheckInputs, claims: RuleOutcomes, locator: Locator) -> tuple[Finding, ...]:
    """Turn the rules' violations into findings, each with its line and its witness."""
    old, new = bundles.old, bundles.new
    findings = []
    for claim, subject in claims.violations:
        if isinstance(subject, Resource):
            findings.append(make_finding(claim, locator.locate_in_object(subject, claim), object=subject.label))
        elif isinstance(subject, Location):
            findings.append(make_finding(claim, subject))
        else:
            findings.append(
                _attach_witness(claim, old.get(claim.crd), subject or new.get(claim.crd), locator, claims.budget)
            )
    return sort_findings(findings)


def _attach_witness(
    claim: Violation, old: Crd | None, new: Crd | None, locator: Locator, budget: SearchBudget
) -> Finding:
    found = None
    if old and claim.rule.effect in ("pruned", "rejected"):
        found = build_witness(claim.witness_goal, old.spec, new.spec if new else None, budget)
    stored, sent = found or (None, None)
    return make_finding(claim, locator.locate_in_crd(new, claim), witness=sent, stored_witness=stored)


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
