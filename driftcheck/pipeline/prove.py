"""Step 4. Each claim is given its evidence: a line and a witness."""

from typing import Any

from driftcheck.apiserver.effort import Budget
from driftcheck.apiserver.witness import build_witness
from driftcheck.crd.definition import Crd
from driftcheck.crd.resource import Resource
from driftcheck.model import Finding, Location
from driftcheck.pipeline.examine import Claims
from driftcheck.pipeline.findings import finding_of
from driftcheck.pipeline.load import Bundles
from driftcheck.pipeline.locate import Locator
from driftcheck.rules.effects import EFFECT_RANK
from driftcheck.rules.rule import Claim


def prove(bundles: Bundles, claims: Claims, locator: Locator) -> tuple[Finding, ...]:
    old, new = bundles.old, bundles.new
    findings = []
    for claim, subject in claims.made:
        if isinstance(subject, Resource):
            findings.append(finding_of(claim, locator.in_object(subject, claim), object=subject.label))
        elif isinstance(subject, Location):
            findings.append(finding_of(claim, subject))
        else:
            findings.append(
                _with_witness(claim, old.get(claim.crd), subject or new.get(claim.crd), locator, claims.budget)
            )
    return in_order(findings)


def _with_witness(claim: Claim, old: Crd | None, new: Crd | None, locator: Locator, budget: Budget) -> Finding:
    found = None
    if old and claim.rule.effect in ("pruned", "rejected"):
        found = build_witness(claim.aim, old.spec, new.spec if new else None, budget)
    stored, sent = found or (None, None)
    return finding_of(claim, locator.in_crd(new, claim), witness=sent, stored_witness=stored)


def in_order(findings: list[Finding]) -> tuple[Finding, ...]:
    """Copies of a CRD make the same finding, which is kept once. Objects of one name are told apart by their place."""
    unique: dict[object, Finding] = {}
    for finding in sorted(findings, key=_order):
        unique.setdefault((_order(finding), finding.location if finding.object else None), finding)
    return tuple(unique.values())


def _order(finding: Finding) -> tuple[Any, ...]:
    return (
        finding.crd,
        finding.version or "",
        finding.severity != "error",
        EFFECT_RANK[finding.effect],
        finding.path,
        finding.rule,
        finding.message,
    )
