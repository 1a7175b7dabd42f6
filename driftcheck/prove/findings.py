"""Holds a check's findings against a real API server, and adds the harm that only the server shows."""

from collections.abc import Iterator
from dataclasses import replace

from driftcheck.catalog import rule_of
from driftcheck.inputs.fetch import FetchedSides
from driftcheck.inputs.findings import Analysis, make_finding, sort_findings
from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.locate import Locator
from driftcheck.inputs.request import CheckRequest, UpgradeRequest
from driftcheck.linter.hazards import KEY_DROPPED
from driftcheck.linter.server import SERVER_REFUSED, report_server_refusal
from driftcheck.model import Deployer, Finding, Unchecked
from driftcheck.prove import definitions
from driftcheck.prove.as_sent import reread_with_kubectl
from driftcheck.prove.chart_objects import prove_chart_objects
from driftcheck.prove.client import ApiClient
from driftcheck.prove.refusals import try_create, try_replacements
from driftcheck.prove.server import start_server
from driftcheck.prove.with_helm import is_about_helm, prove_with_helm
from driftcheck.prove.with_objects import prove_with_objects
from driftcheck.rollout.strict import CRD_REPEATS_RULE
from driftcheck.rules.rule import ChecklistSection, Violation
from driftcheck.runtime.context import Runtime
from driftcheck.versions import KubeVersion, parse_kube_version

_WITHOUT_V1BETA1 = (1, 22)
_WITH_CEL = (1, 25)


def prove_findings(
    runtime: Runtime,
    request: CheckRequest,
    sides: FetchedSides,
    inputs: CheckInputs,
    found: Analysis,
    locator: Locator,
) -> Analysis:
    """Start a throw-away server, try the CRDs, the objects and the chart on it, and mark each finding with the
    outcome.
    """
    if not found.crds:
        return found
    server = start_server(runtime, request.kube_version)
    inputs, unread = reread_with_kubectl(runtime.programs, inputs)
    foreseen = found.findings
    asked, ran = parse_kube_version(request.kube_version), parse_kube_version(server.version)
    found = replace(
        found,
        findings=tuple(replace(finding, proof="unproven") for finding in foreseen),
        notes=(*found.notes, f"--prove ran kube-apiserver {server.version}."),
        unchecked=(*found.unchecked, *unread),
    )
    with server.turn:
        runtime.progress.step("asking the API server")
        definitions.clear(server)
        found = replace(found, findings=tuple(_send_crds(server, request, inputs, found.findings, locator)))
        found = prove_with_objects(server, inputs, found, locator, runs_cel=ran >= _WITH_CEL)
        found = replace(found, findings=prove_chart_objects(server, inputs, found.findings))
        found = prove_with_helm(runtime.programs, runtime.progress, server, request, sides, inputs, found, locator)
    if ran != asked:
        found = _discount_other_version(found, len(foreseen), server.version, asked)
    return replace(found, findings=sort_findings(list(found.findings)))


def _send_crds(
    server: ApiClient, request: CheckRequest, inputs: CheckInputs, findings: tuple[Finding, ...], locator: Locator
) -> Iterator[Finding]:
    """Send each CRD as a new one and, in an upgrade, in place of the old one.

    Yield the findings with the server's answers.
    """
    old, new, is_upgrade = inputs.old, inputs.new, isinstance(request, UpgradeRequest)
    deployer = request.target.deployer
    # A server without v1beta1 cannot speak for one that has it, nor the reverse.
    asked, ran = parse_kube_version(request.kube_version), parse_kube_version(server.version)
    judges_legacy = (asked < _WITHOUT_V1BETA1) == (ran < _WITHOUT_V1BETA1)
    created = {
        name: next(filter(None, (try_create(server, crd, deployer) for crd in copies)), None)
        for name, copies in inputs.candidate.by_name.items()
        if judges_legacy or not copies[0].is_legacy
    }
    pairs = [(old[name], crd) for name, crd in new.items() if name in old and not crd.is_legacy]
    changed = [(before, after) for before, after in pairs if not before.has_spec_of(after)]
    replaced = try_replacements(server, changed) if is_upgrade else {}

    for finding in findings:
        answers = replaced if rule_of(finding).line is ChecklistSection.UPGRADE else created
        if not _is_refusal(finding, deployer) or finding.crd not in answers:
            yield finding
        elif words := answers[finding.crd] or replaced.get(finding.crd):
            yield replace(finding, proof="confirmed", proof_detail=words)
        else:
            yield replace(finding, proof="refuted", proof_detail=f"Kubernetes {server.version} accepts the CRD.")
    for name in new.keys() - {finding.crd for finding in findings if _is_refusal(finding, deployer)}:
        if words := created.get(name):
            violation = report_server_refusal(name, server.version, words)
            if is_upgrade and name in old and try_create(server, old[name], deployer):
                # A cluster that has the old one is more lenient with what did not change.
                message = f"On a new cluster, like the old version, so the upgrade was not tried: {violation.message}"
                violation = violation._replace(message=message).as_hazard()
        elif words := replaced.get(name):
            message = f"The upgrade is refused by Kubernetes {server.version}: {words}"
            violation = Violation(SERVER_REFUSED, message, crd=name)
        else:
            continue
        yield make_finding(violation, locator.locate_in_crd(new[name], violation), proof="confirmed")


def _is_refusal(finding: Finding, deployer: Deployer) -> bool:
    """Tell whether a finding says that the server refuses a CRD.

    Some are `invalid` only for the way in which a deployer sends it.
    """
    if rule_of(finding) in (KEY_DROPPED, CRD_REPEATS_RULE) and deployer is not Deployer.HELM:
        return finding.effect == "invalid"
    return finding.effect == rule_of(finding).effect == "invalid" and not is_about_helm(finding)


def _discount_other_version(found: Analysis, foreseen: int, ran: str, asked: KubeVersion) -> Analysis:
    """Weaken what a server of another version said: it can confirm a finding, but refute none.

    The findings after the first `foreseen` are its own.
    """
    findings = [replace(each, proof="unproven") if each.proof == "refuted" else each for each in found.findings]
    if parse_kube_version(ran) < asked:
        # What it refuses may only be too new for it.
        findings[foreseen:] = [replace(each, severity="warning", effect="hazard") for each in findings[foreseen:]]
    detail = (
        f"Kubernetes {asked[0]}.{asked[1]} itself was not tried: {ran} is the nearest kube-apiserver at hand. Put that "
        "version's on PATH."
    )
    return replace(found, findings=tuple(findings), unchecked=(*found.unchecked, Unchecked("server", "", detail)))
