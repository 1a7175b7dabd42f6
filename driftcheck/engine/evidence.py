"""Gives each violation its evidence: a line of a file, and a witness, which is an object that shows the harm."""

from driftcheck.engine.rules import RuleOutcomes
from driftcheck.inputs.findings import make_finding, sort_findings
from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.locate import Locator
from driftcheck.model import Finding, Location
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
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
