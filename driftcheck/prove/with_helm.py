"""Installs and upgrades a chart with the real helm, and holds the findings against what it did."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from driftcheck import rollout
from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import version_of
from driftcheck.catalog import RULES_BY_PACKAGE, rule_of
from driftcheck.inputs.fetch import FetchedSide, FetchedSides
from driftcheck.inputs.findings import Analysis, make_finding
from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.locate import Locator
from driftcheck.inputs.request import CheckRequest, InstallRequest, UpgradeRequest
from driftcheck.model import Deployer, Finding, Unchecked
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.prove.client import ApiClient
from driftcheck.prove.installed_crds import compare_installed
from driftcheck.prove.rehearsal import HelmOutcome, HelmSandbox, NotRehearsedError, RehearsedChart
from driftcheck.prove.verdicts import Verdict, strongest_verdict
from driftcheck.prove.with_objects import list_sendable, report_loss
from driftcheck.rollout.records import RELEASE_HOLDS_UNSERVED_VERSION
from driftcheck.rollout.refusals import CHART_OBJECT_REFUSED
from driftcheck.rollout.rehearsal import HELM_LOST_CRD, HELM_REFUSED
from driftcheck.rollout.rollout import Rollout, failing_helm_major
from driftcheck.rollout.serving import CRD_NEVER_INSTALLED, CRD_NEVER_SERVED
from driftcheck.rollout.size import RELEASE_TOO_BIG
from driftcheck.rollout.upgrade import CRD_DELETED_ON_UPGRADE, CRDS_NOT_UPGRADED
from driftcheck.rules.rule import Violation
from driftcheck.runtime.programs import Programs
from driftcheck.runtime.progress import Progress
from driftcheck.values import pluralize
from driftcheck.witness.build import WitnessGoal, build_witness


class _RehearsedStep(NamedTuple):
    """One install or upgrade that helm ran, beside what the rules expected of it."""

    run: HelmOutcome
    action: str
    """What was done, to follow "Helm 4.2.0's"."""
    is_asked: bool
    """The check is about this step. Harm in another is a warning."""
    expected: Rollout | None


def is_about_helm(finding: Finding) -> bool:
    """Tell whether a finding is about what Helm does, so that only a run of helm can prove it."""
    return rule_of(finding) in RULES_BY_PACKAGE[rollout] or failing_helm_major(finding) is not None


def prove_with_helm(
    programs: Programs,
    progress: Progress,
    server: ApiClient,
    request: CheckRequest,
    sides: FetchedSides,
    inputs: CheckInputs,
    found: Analysis,
    locator: Locator,
) -> Analysis:
    """Rehearse the install or upgrade, mark the findings about Helm with the outcome, and add what no rule foresaw."""
    new = _get_chart(sides.candidate, inputs.candidate)
    if new is None:
        return found
    is_upgrade = isinstance(request, UpgradeRequest)
    old = _get_chart(sides.references[0], inputs.reference) if is_upgrade else None
    if obstacle := _find_obstacle(request, sides, [new, old] if old else [new]):
        return replace(found, notes=(*found.notes, f"Helm was not run: {obstacle}."))
    progress.step("rehearsing with helm")
    stage = HelmSandbox(programs, server, [new, old] if old else [new])
    helm = f"Helm {stage.helm.version}"
    scenes, gaps = _run_steps(stage, old, new, inputs, request)
    findings = [_judge_finding(finding, scenes, helm, stage.helm.major, inputs) for finding in found.findings]
    for scene in scenes:
        findings += list(_find_unforeseen(scene, findings, helm, inputs, locator))
    if old and scenes and scenes[0].is_asked:
        findings += compare_installed(server, scenes[0].run, inputs, findings, locator)
    done = f"{helm} rehearsed {' and '.join(f'the {scene.action}' for scene in scenes)}."
    unrehearsed = (Unchecked("rehearsal", "", gap) for gap in gaps)
    notes = (*found.notes, done) if scenes else found.notes
    return replace(found, findings=tuple(findings), notes=notes, unchecked=(*found.unchecked, *unrehearsed))


def _get_chart(side: FetchedSide, crd_set: CrdSet | None) -> RehearsedChart | None:
    return RehearsedChart(side.package, side.inputs, crd_set) if side.package and side.inputs and crd_set else None


def _find_obstacle(request: CheckRequest, sides: FetchedSides, played: list[RehearsedChart]) -> str | None:
    """Return why helm cannot rehearse this check, if it cannot."""
    if request.target.deployer is not Deployer.HELM:
        return f"the deployer is {request.target.deployer}"
    if isinstance(request, UpgradeRequest) and sides.references[0].source.is_cluster:
        return "to rehearse the upgrade, give the installed chart as the old side"
    if any(crd.placement == "job" for chart in played for crd in chart.crd_set.crds):
        return "a Job applies CRDs, and no Job runs on the throw-away server"
    renders = [side.inputs.options for side in (*sides.references, sides.candidate) if side.inputs]
    if any(each.post_renderers or each.fallback_values or each.skips_hooks for each in renders):
        return "its deployer changes what helm renders"
    return None


def _run_steps(
    stage: HelmSandbox, old: RehearsedChart | None, new: RehearsedChart, inputs: CheckInputs, request: CheckRequest
) -> tuple[list[_RehearsedStep], list[str]]:
    """Run the upgrade and the install. Return the steps that were run, and why any other was not."""
    scenes, gaps, plan = [], [], inputs.plan
    advice = "Try it on a cluster of your own."
    try:
        if old:
            installed = stage.install(old)
            if installed.refusal:
                raise NotRehearsedError(f"the old chart cannot be installed: {installed.refusal}")
            run = stage.upgrade(installed, new, _choose_objects(old, inputs))
            scenes.append(_RehearsedStep(run, "upgrade", True, plan.upgrade))
    except NotRehearsedError as error:
        gaps.append(f"Helm could not rehearse the upgrade: {error}. {advice}")
    deed = "first install"
    try:
        installed = stage.install(new)
        scenes.append(_RehearsedStep(installed, deed, not isinstance(request, UpgradeRequest), plan.first))
        if isinstance(request, InstallRequest) and not installed.refusal:
            deed = "upgrade to the same chart"
            upgraded = stage.upgrade(installed, new, _choose_objects(new, inputs))
            scenes.append(_RehearsedStep(upgraded, deed, False, plan.again))
    except NotRehearsedError as error:
        gaps.append(f"Helm could not rehearse the {deed}: {error}. {advice}")
    return scenes, gaps


def _choose_objects(chart: RehearsedChart, inputs: CheckInputs) -> Iterator[tuple[Crd, dict[str, Any]]]:
    """Yield the objects to store before the upgrade: the user's, but for those that need a webhook, and one of
    ours for each CRD.
    """
    crds = chart.crd_set.in_force
    for attempt in list_sendable(inputs)[0]:
        if attempt.held and (crd := crds.get(attempt.crd)):
            has_webhook = any(nodes.has_webhook(each.spec) for each in (crd, inputs.new.get(crd.name, crd)))
            if not has_webhook or version_of(attempt.held) == nodes.storage_version(crd.spec):
                yield crd, attempt.held
    for crd in crds.values():
        witness = build_witness(WitnessGoal("rejected", nodes.storage_version(crd.spec), (), ()), crd.spec, None)
        if witness and witness.sent:
            yield crd, witness.sent


def _judge_finding(
    finding: Finding, scenes: list[_RehearsedStep], helm: str, major: int, inputs: CheckInputs
) -> Finding:
    """Mark a finding about Helm as confirmed, refuted or unproven."""
    is_error = finding.severity == "error"
    if not is_about_helm(finding):
        return finding
    if failing_helm_major(finding) not in (None, major):
        return replace(finding, proof_detail=f"The helm at hand is {helm}.")
    bearing = (scene for scene in scenes if scene.is_asked or not is_error)
    verdicts = [_judge_step(finding, scene, f"{helm}'s {scene.action}", inputs) for scene in bearing]
    if not verdicts:
        return finding
    proof, words = strongest_verdict(verdicts)
    # A warning depends on something that a rehearsal need not have.
    return replace(finding, proof=proof, proof_detail=words) if is_error or proof == "confirmed" else finding


def _judge_step(finding: Finding, scene: _RehearsedStep, deed: str, inputs: CheckInputs) -> Verdict:
    """Say what one step of helm shows about a finding."""
    rule, name, run = rule_of(finding), finding.crd, scene.run
    if rule is CRD_DELETED_ON_UPGRADE and name in run.deleted:
        held = run.stored.count(name)
        with_objects = f", with the {pluralize(held, 'object')} in it" if held else ""
        return "confirmed", f"{deed} deleted the CRD{with_objects}."
    stops_helm = rule.effect == "invalid" and rule not in (CRD_NEVER_INSTALLED, CRD_NEVER_SERVED)
    if run.refusal:
        is_it = (stops_helm or failing_helm_major(finding) is not None) and _is_named(finding, run.refusal, inputs)
        return ("confirmed" if is_it else "unproven"), f"{deed} failed: {run.refusal}"
    if rule is CRD_NEVER_INSTALLED and name not in run.after:
        return "confirmed", f"{deed} did not create the CRD."
    # Of two CRDs that are sent together, either can be the first.
    if rule is CRD_NEVER_SERVED and (unserved := {name, finding.reference} & set(run.unserved)):
        return "confirmed", f"After {deed}, {min(unserved)} is not served."
    if rule is CRDS_NOT_UPGRADED and scene.is_asked and not run.has_changed(name):
        return "confirmed", f"{deed} did not {'update' if name in run.before else 'create'} the CRD."
    if rule is RELEASE_TOO_BIG:
        return "unproven", "The rehearsal leaves most of the chart's objects out of the release."
    if rule is RELEASE_HOLDS_UNSERVED_VERSION:
        return "unproven", "The rehearsal has no other release."
    return "refuted", f"{deed} succeeded."


def _is_named(finding: Finding, words: str, inputs: CheckInputs) -> bool:
    """Tell whether helm's message is about what the finding is about."""
    if rule_of(finding) is RELEASE_TOO_BIG:
        return "sh.helm.release" in words or "too large" in words
    crd = inputs.new.get(finding.crd) or inputs.old.get(finding.crd)
    names = [crd.name, crd.kind] if crd else []
    return any(text and text in words for text in (*names, finding.location and finding.location.file))


def _find_unforeseen(
    scene: _RehearsedStep, findings: list[Finding], helm: str, inputs: CheckInputs, locator: Locator
) -> Iterator[Finding]:
    """Yield findings for what went wrong in a step that no rule had reported."""
    run, deed = scene.run, f"{helm}'s {scene.action}"
    # A refused object of the chart's is only a warning where the release's CRD refuses it too.
    grave = [
        each
        for each in findings
        if each.severity == "error"
        or (each.proof == "confirmed" and (not scene.is_asked or rule_of(each) is CHART_OBJECT_REFUSED))
    ]
    stopping = {each.crd for each in grave if "invalid" in (each.effect, rule_of(each).effect)}
    known = stopping | {each.crd for each in grave if rule_of(each).effect == "deleted"}
    violations = [Violation(HELM_REFUSED, f"{deed} fails: {run.refusal}")] if run.refusal and not stopping else []
    lost = [(name, f"{deed} deletes this CRD and all its objects.") for name in sorted(set(run.deleted) - known)]
    if not run.refusal and not stopping:
        absent = sorted(scene.expected.after.keys() - run.after.keys() - run.before.keys()) if scene.expected else []
        lost += ((name, f"{deed} does not create this CRD.") for name in absent)
        lost += ((name, f"After {deed}, this CRD is not served.") for name in run.unserved)
    violations += (Violation(HELM_LOST_CRD, message, crd=name) for name, message in lost)
    for violation in violations:
        violation = violation if scene.is_asked else violation.as_hazard()
        location = locator.locate_in_crd(inputs.new.get(violation.crd), violation)
        yield make_finding(violation, location, proof="confirmed")
    losing = {(each.crd, each.object) for each in findings if each.effect == "pruned"}
    for attempt in list_sendable(inputs)[0] if run.losses else ():
        if attempt.stored and (attempt.crd, attempt.subject.label) not in losing:
            for loss in (loss for loss in run.losses if loss.body is attempt.held):
                yield report_loss(attempt.stored, loss.crd, loss.keys, f"it is gone after {deed}.", locator)
