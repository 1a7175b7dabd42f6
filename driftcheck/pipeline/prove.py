"""Step 4. Each claim is given its evidence: a line, a witness and, with --prove, a real server's word."""

from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import version_of
from driftcheck.apiserver.effort import Budget
from driftcheck.apiserver.witness import build_witness, meets_rules
from driftcheck.crd.definition import Crd
from driftcheck.crd.resource import Resource
from driftcheck.model import Finding, Location
from driftcheck.pipeline.examine import Claims
from driftcheck.pipeline.findings import finding_of
from driftcheck.pipeline.load import Bundles
from driftcheck.pipeline.locate import Locator
from driftcheck.pipeline.request import Request
from driftcheck.pipeline.resolve import Sides
from driftcheck.rules.effects import EFFECT_RANK
from driftcheck.rules.rule import Claim
from driftcheck.runtime.context import Runtime


def prove(
    runtime: Runtime, request: Request, sides: Sides, bundles: Bundles, claims: Claims, locator: Locator
) -> tuple[Finding, ...]:
    old, new = bundles.old, bundles.new
    evidence: list[tuple[Finding, Any]] = []
    for claim, subject in claims.made:
        if isinstance(subject, Resource):
            evidence.append((finding_of(claim, locator.in_object(subject, claim), object=subject.label), subject.body))
        elif isinstance(subject, Location):
            evidence.append((finding_of(claim, subject), None))
        else:
            evidence.append(
                _with_witness(claim, old.get(claim.crd), subject or new.get(claim.crd), locator, claims.budget)
            )
    if not request.prove:
        return _in_order([finding for finding, _ in evidence])
    from driftcheck.pipeline.on_server import on_server

    return _in_order(on_server(runtime, request, sides, bundles, evidence, locator))


def _with_witness(
    claim: Claim, old: Crd | None, new: Crd | None, locator: Locator, budget: Budget
) -> tuple[Finding, Any]:
    """The finding, and the object that a real server could be asked about."""
    witness = trial = None
    if old and claim.rule.effect in ("pruned", "rejected"):
        found = build_witness(claim.aim, old.spec, new.spec if new else None, budget)
        trial = found.sent if found else None
        if trial and not meets_rules(trial, nodes.root_schema(old.spec, version_of(trial))):
            witness = trial
    return finding_of(claim, locator.in_crd(new, claim), witness=witness), trial


def _in_order(findings: list[Finding]) -> tuple[Finding, ...]:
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
