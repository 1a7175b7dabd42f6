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


def attach_evidence(inputs: CheckInputs, violations: RuleOutcomes, locator: Locator) -> tuple[Finding, ...]:
    """Turn the rules' violations into findings, each with its line and its witness."""
    old, new = inputs.old, inputs.new
    findings = []
    for violation, subject in violations.violations:
        if isinstance(subject, Resource):
            findings.append(make_finding(violation, locator.locate_in_object(subject, violation), object=subject.label))
        elif isinstance(subject, Location):
            findings.append(make_finding(violation, subject))
        else:
            findings.append(
                _attach_witness(
                    violation, old.get(violation.crd), subject or new.get(violation.crd), locator, violations.budget
                )
            )
    return sort_findings(findings)


def _attach_witness(
    violation: Violation, old: Crd | None, new: Crd | None, locator: Locator, budget: SearchBudget
) -> Finding:
    found = None
    if old and violation.effect in ("pruned", "rejected"):
        found = build_witness(violation.witness_goal, old.spec, new.spec if new else None, budget)
    stored, sent = found or (None, None)
    return make_finding(violation, locator.locate_in_crd(new, violation), witness=sent, stored_witness=stored)
