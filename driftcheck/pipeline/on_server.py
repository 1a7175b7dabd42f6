"""--prove: hold the findings against a real API server."""

from dataclasses import replace
from typing import Any

from driftcheck.apiserver.admit import version_of
from driftcheck.model import Finding, Proof
from driftcheck.pipeline.findings import finding_of
from driftcheck.pipeline.load import Bundles
from driftcheck.pipeline.locate import Locator
from driftcheck.pipeline.request import Request
from driftcheck.pipeline.resolve import Sides
from driftcheck.prove.client import Client
from driftcheck.prove.server import start_server
from driftcheck.prove.trials import Outcome, Trial, refusal_of, run_trials, verdict
from driftcheck.rules.lint.server import refused_by_server
from driftcheck.rules.objects.manifests import OBJECT_REJECTED
from driftcheck.rules.registry import rule_of
from driftcheck.rules.rule import Claim, Line
from driftcheck.runtime.context import Runtime
from driftcheck.versions import KubeVersion, kube_minor


def on_server(
    runtime: Runtime,
    request: Request,
    sides: Sides,
    bundles: Bundles,
    claims: list[tuple[Finding, Any]],
    locator: Locator,
) -> list[Finding]:
    """`claims` pairs each finding with the object to send for it, if there is one."""
    old, new, kube = bundles.old, bundles.new, kube_minor(request.kube_version)
    crds = [*old.values(), *new.values()]
    documents = [(name, resource) for resource in bundles.manifests.resources if (name := resource.crd_among(crds))]
    server = runtime.memo.once("api server", lambda: start_server(runtime))
    runtime.progress.step("asking the API server")
    # The server at hand cannot speak for an older one that still serves v1beta1.
    refusals = {name: refusal_of(server, crd) for name, crd in new.items() if not crd.is_legacy or kube >= (1, 22)}
    trials = [
        Trial(old.get(finding.crd), new.get(finding.crd), sent, is_witness=finding.object is None)
        for finding, sent in claims
        if sent
    ]
    own = [Trial(old.get(name), new.get(name), document.body, is_witness=False) for name, document in documents]
    outcomes = iter(run_trials(server, trials + own))
    findings = [
        _judged(finding, sent, next(outcomes) if sent else None, refusals, kube, server) for finding, sent in claims
    ]
    for name, words in refusals.items():
        if words and not any(finding.crd == name and _is_refusal(finding) for finding in findings):
            claim = refused_by_server(name, server.version, words)
            findings.append(finding_of(claim, locator.in_crd(new[name], claim), proof="confirmed", proof_detail=words))
    for (name, document), outcome in zip(documents, outcomes, strict=True):
        proof, words = verdict("rejected", document.body, outcome)
        is_known = any(sent is document.body and finding.effect == "rejected" for finding, sent in claims)
        if proof == "confirmed" and not is_known:
            version = version_of(document.body)
            claim = Claim(OBJECT_REJECTED, f"{document.label} is refused: {words}", crd=name, version=version)
            findings.append(
                finding_of(
                    claim,
                    locator.in_object(document, claim),
                    proof="confirmed",
                    proof_detail=words,
                    object=document.label,
                )
            )
    return findings


def _is_refusal(finding: Finding) -> bool:
    return finding.effect == "invalid" and rule_of(finding).line is Line.INSTALL


def _judged(
    finding: Finding,
    sent: Any,
    outcome: Outcome | None,
    refusals: dict[str, str | None],
    kube: KubeVersion,
    server: Client,
) -> Finding:
    proof: Proof = "unproven"
    words = None
    if outcome:
        proof, words = verdict(finding.effect, sent, outcome)
        # Whether the reference's CEL rules accept a witness is known only now.
        if finding.object is None and outcome.before is not None:
            finding = replace(finding, witness=sent if outcome.before.stored is not None else None)
    elif _is_refusal(finding) and finding.crd in refusals:
        words = refusals[finding.crd]
        if words:
            proof = "confirmed"
        else:
            words = f"Kubernetes {server.version} accepts the CRD."
            proof = "refuted" if kube >= (1, 22) else "unproven"
    return replace(finding, proof=proof, proof_detail=words)
