"""--prove: hold the findings against a real API server, and add the harm that only it shows."""

from collections.abc import Iterator
from dataclasses import replace

from driftcheck.model import Finding, Unchecked
from driftcheck.pipeline.as_sent import reread_with_kubectl
from driftcheck.pipeline.examination import Observed
from driftcheck.pipeline.findings import finding_of
from driftcheck.pipeline.load import Bundles
from driftcheck.pipeline.locate import Locator
from driftcheck.pipeline.prove import in_order
from driftcheck.pipeline.rehearsed import is_about_helm, rehearsed
from driftcheck.pipeline.request import Question, Request
from driftcheck.pipeline.resolve import Sides
from driftcheck.pipeline.tried import tried
from driftcheck.prove import definitions
from driftcheck.prove.client import Client
from driftcheck.prove.refusals import refusal_of, replacement_refusals
from driftcheck.prove.server import start_server
from driftcheck.rules.charts.rollout import as_warning
from driftcheck.rules.lint.server import SERVER_REFUSED, refused_by_server
from driftcheck.rules.registry import rule_of
from driftcheck.rules.rule import Claim, Line
from driftcheck.runtime.context import Runtime
from driftcheck.versions import KubeVersion, kube_minor

_WITHOUT_V1BETA1 = (1, 22)
_WITH_CEL = (1, 25)


def on_server(
    runtime: Runtime, request: Request, sides: Sides, bundles: Bundles, found: Observed, locator: Locator
) -> Observed:
    if not found.crds:
        return found
    server = start_server(runtime, request.kube_version)
    bundles, unread = reread_with_kubectl(runtime.programs, bundles)
    foreseen = found.findings
    asked, ran = kube_minor(request.kube_version), kube_minor(server.version)
    found = replace(
        found,
        findings=tuple(replace(finding, proof="unproven") for finding in foreseen),
        notes=(*found.notes, f"--prove ran kube-apiserver {server.version}."),
        unchecked=(*found.unchecked, *unread),
    )
    with server.turn:
        runtime.progress.step("asking the API server")
        definitions.clear(server)
        found = replace(found, findings=tuple(_with_refusals(server, request, bundles, found.findings, locator)))
        found = tried(server, bundles, found, locator, runs_cel=ran >= _WITH_CEL)
        found = rehearsed(runtime, server, request, sides, bundles, found, locator)
    if ran != asked:
        found = _by_another_version(found, len(foreseen), server.version, asked)
    return replace(found, findings=in_order(list(found.findings)))


def _with_refusals(
    server: Client, request: Request, bundles: Bundles, findings: tuple[Finding, ...], locator: Locator
) -> Iterator[Finding]:
    """Each CRD is sent as a new one and, in an upgrade, in place of the old one."""
    old, new, is_upgrade = bundles.old, bundles.new, request.question is Question.UPGRADE
    # A server without v1beta1 cannot speak for one that has it, nor the reverse.
    asked, ran = kube_minor(request.kube_version), kube_minor(server.version)
    judges_legacy = (asked < _WITHOUT_V1BETA1) == (ran < _WITHOUT_V1BETA1)
    created = {
        name: next(filter(None, (refusal_of(server, crd) for crd in copies)), None)
        for name, copies in bundles.candidate.by_name.items()
        if judges_legacy or not copies[0].is_legacy
    }
    pairs = [(old[name], crd) for name, crd in new.items() if name in old and not crd.is_legacy]
    changed = [(before, after) for before, after in pairs if not before.has_spec_of(after)]
    replaced = replacement_refusals(server, changed) if is_upgrade else {}

    for finding in findings:
        answers = replaced if rule_of(finding).line is Line.UPGRADE else created
        if not _is_refusal(finding) or finding.crd not in answers:
            yield finding
        elif words := answers[finding.crd] or replaced.get(finding.crd):
            yield replace(finding, proof="confirmed", proof_detail=words)
        else:
            yield replace(finding, proof="refuted", proof_detail=f"Kubernetes {server.version} accepts the CRD.")
    for name in new.keys() - {finding.crd for finding in findings if _is_refusal(finding)}:
        if words := created.get(name):
            claim = refused_by_server(name, server.version, words)
            if is_upgrade and name in old and refusal_of(server, old[name]):
                # A cluster that has the old one is more lenient with what did not change.
                message = f"On a new cluster, like the old version, so the upgrade was not tried: {claim.message}"
                claim = as_warning(claim._replace(message=message))
        elif words := replaced.get(name):
            claim = Claim(SERVER_REFUSED, f"The upgrade is refused by Kubernetes {server.version}: {words}", crd=name)
        else:
            continue
        yield finding_of(claim, locator.in_crd(new[name], claim), proof="confirmed")


def _is_refusal(finding: Finding) -> bool:
    """Of the CRD by the server. Some findings are `invalid` only for the way in which a deployer sends it."""
    return finding.effect == rule_of(finding).effect == "invalid" and not is_about_helm(finding)


def _by_another_version(found: Observed, foreseen: int, ran: str, asked: KubeVersion) -> Observed:
    """It can confirm a finding, and refute none. The first findings were `foreseen`, and the others are its own."""
    findings = [replace(each, proof="unproven") if each.proof == "refuted" else each for each in found.findings]
    if kube_minor(ran) < asked:
        # What it refuses may only be too new for it.
        findings[foreseen:] = [replace(each, severity="warning", effect="hazard") for each in findings[foreseen:]]
    detail = (
        f"Kubernetes {asked[0]}.{asked[1]} itself was not tried: {ran} is the nearest kube-apiserver at hand. Put that "
        "version's on PATH."
    )
    return replace(found, findings=tuple(findings), unchecked=(*found.unchecked, Unchecked("server", "", detail)))
