"""Runs the rules about charts and deployers, and reconciles them with what the other rules found."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace

from driftcheck.apiserver.admit import admit
from driftcheck.differ.crds import CRD_MISSING
from driftcheck.differ.replacement import IMMUTABLE_FIELD_CHANGED, STORED_VERSION_DROPPED
from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.request import CheckRequest, DriftRequest, UpgradeRequest
from driftcheck.linter.hazards import KEY_DROPPED
from driftcheck.linter.packaging import TOO_BIG_FOR_APPLY
from driftcheck.model import Deployer, Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.manifests import check_object
from driftcheck.rollout import checks
from driftcheck.rollout.oldest_kube import check_oldest_kube
from driftcheck.rollout.refusals import CHART_OBJECT_REFUSED
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rollout.serving import check_name_clashes
from driftcheck.rollout.size import check_argo_cd_size
from driftcheck.rollout.strict import CRD_HAS_SERVER_FIELDS, check_refused_keys
from driftcheck.rollout.upgrade import find_stale_crds, report_left_behind
from driftcheck.rules.rule import DiffContext, Violation
from driftcheck.values import json_equal


def check_deployment(
    request: CheckRequest, inputs: CheckInputs, context: DiffContext, undecided: list[Unchecked]
) -> Iterator[LocatedViolation]:
    """Run the rules about installing and upgrading the candidate. What cannot be told is added to `undecided`."""
    plan, is_upgrade = inputs.plan, isinstance(request, UpgradeRequest)
    installed = inputs.old if is_upgrade else {}
    for name, crd in inputs.new.items():
        found = check_argo_cd_size(crd, installed.get(name), inputs.install.deployer, context.kube)
        yield from ((violation, crd) for violation in found)
    if plan.upgrade is None and inputs.install.options.leaves_crds:
        yield from ((report_left_behind(name), None) for name in sorted(installed.keys() - inputs.new.keys()))
    if inputs.candidate.rendering is None:
        kept = {name: crd for name, crd in installed.items() if name in inputs.new}
        yield from check_name_clashes(Rollout(inputs.candidate, inputs.install, kept))
        if not isinstance(request, DriftRequest):
            yield from check_refused_keys(Rollout(inputs.candidate, inputs.install, kept if is_upgrade else None))
        return
    yield from checks.check_placements(inputs.candidate, inputs.reference)
    if is_upgrade and inputs.reference:
        yield from checks.check_upgrade(plan, inputs.reference, undecided)
    elif isinstance(request, DriftRequest):
        softened = _soften_for_drift(checks.check_install(plan, undecided), inputs)
        yield from _keep_certain(softened, plan.may_differ, undecided)
    else:
        yield from checks.check_install(plan, undecided)
    old = inputs.old
    has_news = any(name not in old or not old[name].has_spec_of(crd) for name, crd in inputs.new.items())
    if has_news and plan.floor and (floor := plan.floor()):
        yield from _keep_certain(check_oldest_kube(floor, context.kube, old), floor.may_differ, undecided)


def _soften_for_drift(found: Iterator[LocatedViolation], inputs: CheckInputs) -> Iterator[LocatedViolation]:
    """Make warnings of what is no drift: keys that the server does not store, and objects that the release refuses too.

    A dropped key has its warning from the linter.
    """
    for violation, subject in found:
        if violation.rule is CHART_OBJECT_REFUSED and _is_refused_by_release(violation, inputs):
            message = f"{violation.message} The release's CRD does not take it either, so this is no drift."
            yield violation._replace(message=message).as_hazard(), subject
        elif violation.rule is not KEY_DROPPED:
            yield violation.as_hazard() if violation.rule is CRD_HAS_SERVER_FIELDS else violation, subject


def _is_refused_by_release(violation: Violation, inputs: CheckInputs) -> bool:
    """Tell whether the release's CRD refuses the chart's object too, or drops a field, which Helm 4 refuses."""
    release, rendering = inputs.old.get(violation.crd), inputs.candidate.rendering
    if release is None or rendering is None:
        return False
    objects = (Resource(each.document) for each in rendering.objects(release.group))
    answers = (admit(each.body, release.spec) for each in objects if each.label == violation.reference)
    return any(answer.refusals or answer.dropped for answer in answers)


def _keep_certain(
    found: Iterator[LocatedViolation], may_differ: Callable[[str], bool] | None, undecided: list[Unchecked]
) -> Iterator[LocatedViolation]:
    """Pass violations on, but list as not checked those about a template that another render could change."""
    for violation, subject in found:
        file = subject.document.file if isinstance(subject, Crd) else subject and subject.file
        if may_differ and file and may_differ(file):
            detail = (
                f"{file} may be at fault ({violation.rule.id}), but what it renders depends on the cluster. driftcheck "
                "lint renders it for that."
            )
            undecided.append(Unchecked("install", violation.crd, detail))
        else:
            yield violation, subject


def is_superseded(violation: Violation, inputs: CheckInputs, said: list[LocatedViolation]) -> bool:
    """Tell whether a violation about two CRDs is put better by one about the chart, or is untrue for this deployer."""
    if violation.rule is TOO_BIG_FOR_APPLY:
        return inputs.install.deployer is not Deployer.HELM
    if violation.rule in (STORED_VERSION_DROPPED, IMMUTABLE_FIELD_CHANGED):
        return bool(inputs.plan.upgrade and violation.crd in inputs.plan.upgrade.deleted)
    if violation.rule is KEY_DROPPED:
        place = (KEY_DROPPED, violation.crd, violation.version, violation.steps, violation.keys)
        return any((each.rule, each.crd, each.version, each.steps, each.keys) == place for each, _ in said)
    if violation.rule is CRD_MISSING and inputs.install.options.leaves_crds:
        return True
    if violation.rule is CRD_MISSING and (rendering := inputs.candidate.rendering):
        return bool(inputs.plan.upgrade) or any(violation.crd.encode() in file.unread for file in rendering.unusable)
    return False


def try_on_stale_crds(inputs: CheckInputs, context: DiffContext) -> Iterator[tuple[Violation, Resource]]:
    """Try the user's new and changed manifests on the old CRD, where the upgrade does not send the new one."""
    upgrade = inputs.plan.upgrade
    if upgrade is None or not inputs.manifests.resources:
        return
    stale = find_stale_crds(upgrade, inputs.plan.first.chart)
    stored = {resource.label: resource.body for resource in inputs.stored.resources}
    context = replace(context, old="the new CRD", new="the cluster, which the upgrade does not give the new CRD,")
    for resource in inputs.manifests.resources:
        name = resource.find_crd_name(stale.values())
        if name and not json_equal(stored.get(resource.label), resource.body):
            for violation in check_object(resource, stale[name], upgrade.present.get(name), context):
                yield violation, resource


def list_unseen(inputs: CheckInputs) -> Iterator[Unchecked]:
    """Yield the parts of the chart that hold CRDs and could not be read."""
    yield from inputs.unchecked
    rendering = inputs.candidate.rendering
    for file in rendering.unusable if rendering else ():
        if file.unread:
            detail = f"The CRDs in {file.location.file} could not be read. {file.cure}."
            yield Unchecked("file", "", detail, blocking=True)
    for template in rendering.blind_jobs if rendering else ():
        unseen = f"The Job in {template} applies CRDs that the chart's render does not hold. Check their own source."
        yield Unchecked("job", "", unseen)


def describe_live_release(inputs: CheckInputs) -> Iterator[str]:
    """Say which Helm release of a cluster was taken as the old side."""
    install, upgrade = inputs.install, inputs.plan.upgrade
    if not (install.is_live and upgrade):
        return
    if any(crd.owner for crd in inputs.old.values()):
        context = ("--kube-context", install.context) if install.context else ()
        release = str(install.release_name), "-n", str(install.namespace)
        values = ("helm", "get", "values", *release, "-o", "yaml", *context)
        yield (
            f"The old side is the Helm release {install.release_name} in {install.namespace} (--release-name chooses "
            f"another). The chart was rendered with the values given here, not the release's: {shlex.join(values)} "
            "prints those, for --values."
        )
    yield from describe_foreign_crds(inputs)


def describe_foreign_crds(inputs: CheckInputs) -> Iterator[str]:
    """Say which of the chart's CRDs another release of the cluster owns."""
    neighbours = inputs.plan.upgrade.neighbours if inputs.plan.upgrade else {}
    for name in sorted(neighbours.keys() & inputs.new.keys()):
        if owner := neighbours[name].owner:
            yield f"{name} belongs to the release {owner}, and was not compared."
