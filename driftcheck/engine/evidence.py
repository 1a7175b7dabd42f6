"""Gives each violation its evidence: a line of a file, and a witness, which is an object that shows the harm."""

from driftcheck.engine.each_crd import map_crds
from driftcheck.engine.rules import RuleOutcomes
from driftcheck.inputs.fetch import FetchedSides
from driftcheck.inputs.findings import Analysis, make_finding, sort_findings
from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.locate import Locator
from driftcheck.model import Finding, Location
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.rules.rule import Violation
from driftcheck.witness.build import build_witness
from driftcheck.witness.effort import SearchBudget
from driftcheck.witness.replay import Witness


def attach_evidence(
    sides: FetchedSides, inputs: CheckInputs, outcomes: RuleOutcomes, locator: Locator, *, with_witnesses: bool
) -> Analysis:
    """Turn the rules' violations into findings, each with its line and, if asked, its witness."""
    old, new = inputs.old, inputs.new
    findings = []
    by_crd: dict[str, list[tuple[Violation, Crd | None]]] = {}
    for violation, subject in outcomes.violations:
        if isinstance(subject, Resource):
            findings.append(make_finding(violation, locator.locate_in_object(subject, violation), object=subject.label))
        elif isinstance(subject, Location):
            findings.append(make_finding(violation, subject))
        else:
            by_crd.setdefault(violation.crd, []).append((violation, subject or new.get(violation.crd)))

    def attach(name: str, budget: SearchBudget) -> list[Finding]:
        made = []
        for violation, copy in by_crd[name]:
            found = _find_witness(violation, old.get(name), copy, budget) if with_witnesses else None
            stored, sent = found or (None, None)
            location = locator.locate_in_crd(copy, violation)
            made.append(make_finding(violation, location, witness=sent, stored_witness=stored))
        return made

    findings += (finding for of_crd in map_crds(attach, list(by_crd), inputs) for finding in of_crd)
    return Analysis(
        findings=sort_findings(findings),
        unchecked=tuple(dict.fromkeys(outcomes.unchecked)),
        notes=tuple(outcomes.notes),
        objects_tried=outcomes.objects_tried,
        crds_compared=_count_compared(sides, inputs),
        crds=tuple(sorted(old | new)),
        uncompared=tuple(sorted(new.keys() - old.keys())) if inputs.reference else (),
    )


def _find_witness(violation: Violation, old: Crd | None, new: Crd | None, budget: SearchBudget) -> Witness | None:
    if old is None or violation.effect not in ("pruned", "rejected"):
        return None
    if budget.values_left <= 0:  # Each of an object's thousands of fields would cost as much as all of them.
        return violation.witness
    return build_witness(violation.witness_goal, old.spec, new.spec if new else None, budget)


def _count_compared(sides: FetchedSides, inputs: CheckInputs) -> int:
    """Count the CRDs that were compared.

    Two versions of one chart need none in common: what becomes of each is an answer too.
    """
    old, new = inputs.old.keys(), inputs.new.keys()
    if inputs.reference is None:
        return len(new)
    names = {side.content.chart.name for side in (*sides.references, sides.candidate) if side.content.chart}
    return len(old & new) or (len(old | new) if inputs.plan.upgrade and len(names) == 1 else 0)
