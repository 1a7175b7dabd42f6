"""--prove: hold the findings against a real API server."""

from dataclasses import replace
from typing import Any

from driftcheck.differ.objects import object_name
from driftcheck.differ.site import Sides
from driftcheck.jobs.locate import Locator
from driftcheck.model import Claim, Finding, Proof, path_text
from driftcheck.net.session import Session
from driftcheck.normalize.crd import Crd
from driftcheck.normalize.documents import Document
from driftcheck.prove.client import Client
from driftcheck.prove.server import start_server
from driftcheck.prove.trials import Outcome, Trial, refusal_of, run_trials, verdict
from driftcheck.rules import INSTALL_RULES, RULES
from driftcheck.schema.admit import version_of

_REFUSALS = {name for name in INSTALL_RULES if RULES[name].effect == "invalid"}


def proved(
    session: Session,
    claims: list[tuple[Finding, Any]],
    old: dict[str, Crd],
    new: dict[str, Crd],
    documents: list[tuple[str, Document]],
    locator: Locator,
    sides: Sides,
) -> list[Finding]:
    """`claims` pairs each finding with the object to send for it, if there is one."""
    server = session.once("api server", lambda: start_server(session))
    session.progress("asking the API server")
    # The server at hand cannot speak for an older one that still serves v1beta1.
    refusals = {
        name: refusal_of(server, crd) for name, crd in new.items() if not crd.is_legacy or sides.kube >= (1, 22)
    }
    trials = [
        Trial(old.get(finding.crd), new.get(finding.crd), sent, is_witness=finding.object is None)
        for finding, sent in claims
        if sent
    ]
    own = [Trial(old.get(name), new.get(name), document.body, is_witness=False) for name, document in documents]
    outcomes = iter(run_trials(server, trials + own))
    findings = [
        _judged(finding, sent, next(outcomes) if sent else None, refusals, sides, server) for finding, sent in claims
    ]
    for name, words in refusals.items():
        if words and not any(finding.crd == name and finding.rule in _REFUSALS for finding in findings):
            claim = Claim("server-refused", f"The CRD is refused by Kubernetes {server.version}: {words}", crd=name)
            findings.append(_found(claim, words, location=locator.in_crd(new[name], claim)))
    for (name, document), outcome in zip(documents, outcomes, strict=True):
        proof, words = verdict("rejected", document.body, outcome)
        is_known = any(sent is document.body and finding.effect == "rejected" for finding, sent in claims)
        if proof == "confirmed" and not is_known:
            version = version_of(document.body)
            claim = Claim(
                "object-rejected", f"{object_name(document.body)} is refused: {words}", crd=name, version=version
            )
            findings.append(
                _found(claim, words, location=locator.in_manifest(document, claim), object=object_name(document.body))
            )
    return findings


def _found(claim: Claim, words: str, **details: Any) -> Finding:
    rule = RULES[claim.rule]
    return Finding(
        rule.id,
        rule.severity,
        rule.effect,
        claim.crd,
        claim.version,
        path_text(None),
        claim.message,
        proof="confirmed",
        proof_detail=words,
        **details,
    )


def _judged(
    finding: Finding, sent: Any, outcome: Outcome | None, refusals: dict[str, str | None], sides: Sides, server: Client
) -> Finding:
    proof: Proof = "unproven"
    words = None
    if outcome:
        proof, words = verdict(finding.effect, sent, outcome)
        # Whether the reference's CEL rules accept a witness is known only now.
        if finding.object is None and outcome.before is not None:
            finding = replace(finding, witness=sent if outcome.before.stored is not None else None)
    elif finding.rule in _REFUSALS and finding.crd in refusals:
        words = refusals[finding.crd]
        if words:
            proof = "confirmed"
        else:
            words = f"Kubernetes {server.version} accepts the CRD."
            proof = "refuted" if sides.kube >= (1, 22) else "unproven"
    return replace(finding, proof=proof, proof_detail=words)
