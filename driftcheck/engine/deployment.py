"""Runs the rules about charts and deployers, and reconciles them with what the other rules found."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace

from driftcheck.differ.crds import CRD_MISSING
from driftcheck.differ.replacement import IMMUTABLE_FIELD_CHANGED, STORED_VERSION_DROPPED
from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.request import CheckKind
from driftcheck.linter.hazards import KEY_DROPPED
from driftcheck.linter.packaging import TOO_BIG_FOR_APPLY
from driftcheck.model import Deployer, Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.manifests import check_object
from driftcheck.rollout import checks
from driftcheck.rollout.oldest_kube import check_oldest_kube
from driftcheck.rollout.rollout import LocatedViolation, Rollout, as_warning
from driftcheck.rollout.serving import check_name_clashes
from driftcheck.rollout.size import check_argo_cd_size
from driftcheck.rollout.strict import CRD_HAS_SERVER_FIELDS
from driftcheck.rollout.upgrade import find_stale_crds
from driftcheck.rules.rule import DiffContext, Violation
from driftcheck.values import json_equal


def check_deployment(
    question: CheckKind, bundles: CheckInputs, terms: DiffContext, undecided: list[Unchecked]
) -> Iterator[LocatedViolation]:
    """Run the rules about installing and upgrading the candidate. What cannot be told is added to `undecided`."""
    course, is_upgrade = bundles.plan, question is CheckKind.UPGRADE
    installed = bundles.old if is_upgrade else {}
    for name, crd in bundles.new.items():
        found = check_argo_cd_size(crd, installed.get(name), bundles.install.deployer, terms.kube)
        yield from ((claim, crd) for claim in found)
    if bundles.candidate.rendering is None:
        kept = {name: crd for name, crd in installed.items() if name in bundles.new}
        yield from check_name_clashes(Rollout(bundles.candidate, bundles.install, kept))
        return
    yield from checks.check_placements(bundles.candidate, bundles.reference)
    if is_upgrade and bundles.reference:
        yield from checks.check_upgrade(course, bundles.reference, undecided)
    elif question is CheckKind.DRIFT:
        yield from _keep_certain(
            _soften_for_drift(checks.check_install(course, undecided)), course.may_differ, undecided
        )
    else:
        yield from checks.check_install(course, undecided)
    old = bundles.old
    has_news = any(name not in old or not old[name].has_spec_of(crd) for name, crd in bundles.new.items())
    if has_news and course.floor and (floor := course.floor()):
        yield from _keep_certain(check_oldest_kube(floor, terms.kube, old), floor.may_differ, undecided)


def _soften_for_drift(found: Iterator[LocatedViolation]) -> Iterator[LocatedViolation]:
    """Make warnings of keys that the server does not store, which are no drift.

    A dropped key has its warning from the linter.
    """
    for claim, subject in found:
        if claim.rule.id != KEY_DROPPED.id:
            yield as_warning(claim) if claim.rule is CRD_HAS_SERVER_FIELDS else claim, subject


def _keep_certain(
    found: Iterator[LocatedViolation], may_differ: Callable[[str], bool] | None, undecided: list[Unchecked]
) -> Iterator[LocatedViolation]:
    """Pass violations on, but list as not checked those about a template that another render could change."""
    for claim, subject in found:
        file = subject.document.file if isinstance(subject, Crd) else subject and subject.file
        if may_differ and file and may_differ(file):
            detail = (
                f"{file} may be at fault ({claim.rule.id}), but what it renders depends on the cluster. driftcheck "
                "lint renders it for that."
            )
            undecided.append(Unchecked("install", claim.crd, detail))
        else:
            yield claim, subject


def is_superseded(claim: Violation, bundles: CheckInputs, said: list[LocatedViolation]) -> bool:
    """Tell whether a violation about two CRDs is put better by one about the chart, or is untrue for this deployer."""
    if claim.rule is TOO_BIG_FOR_APPLY:
        return bundles.install.deployer is not Deployer.HELM
    if claim.rule in (STORED_VERSION_DROPPED, IMMUTABLE_FIELD_CHANGED):
        return bool(bundles.plan.upgrade and claim.crd in bundles.plan.upgrade.deleted)
    if claim.rule is KEY_DROPPED:
        place = (KEY_DROPPED.id, claim.crd, claim.version, claim.steps, claim.keys)
        return any((each.rule.id, each.crd, each.version, each.steps, each.keys) == place for each, _ in said)
    if claim.rule is CRD_MISSING and (rendering := bundles.candidate.rendering):
        return bool(bundles.plan.upgrade) or any(claim.crd.encode() in file.unread for file in rendering.unusable)
    return False


def try_on_stale_crds(bundles: CheckInputs, terms: DiffContext) -> Iterator[tuple[Violation, Resource]]:
    """Try the user's new and changed manifests on the old CRD, where the upgrade does not send the new one."""
    upgrade = bundles.plan.upgrade
    if upgrade is None or not bundles.manifests.resources:
        return
    stale = find_stale_crds(upgrade, bundles.plan.first.chart)
    stored = {resource.label: resource.body for resource in bundles.stored.resources}
    terms = replace(terms, old="the new CRD", new="the cluster, which the upgrade does not give the new CRD,")
    for resource in bundles.manifests.resources:
        name = resource.find_crd_name(stale.values())
        if name and not json_equal(stored.get(resource.label), resource.body):
            for claim in check_object(resource, stale[name], upgrade.present.get(name), terms):
                yield claim, resource


def list_unseen(bundles: CheckInputs) -> Iterator[Unchecked]:
    """Yield the parts of the chart that hold CRDs and could not be read."""
    yield from bundles.unchecked
    rendering = bundles.candidate.rendering
    for file in rendering.unusable if rendering else ():
        if file.unread:
            yield Unchecked("file", "", f"The CRDs in {file.location.file} could not be read. {file.cure}.")
    for template in rendering.blind_jobs if rendering else ():
        yield Unchecked(
            "job",
            "",
            f"The Job in {template} applies CRDs that the chart's render does not hold. Check their own source.",
        )


def describe_live_release(bundles: CheckInputs) -> Iterator[str]:
    """Say which Helm release of a cluster was taken as the old side."""
    install, upgrade = bundles.install, bundles.plan.upgrade
    if not (install.is_live and upgrade):
        return
    if any(crd.owner for crd in bundles.old.values()):
        context = ("--kube-context", install.context) if install.context else ()
        values = (
            "helm",
            "get",
            "values",
            str(install.release_name),
            "-n",
            str(install.namespace),
            "-o",
            "yaml",
            *context,
        )
        yield (
            f"The old side is the Helm release {install.release_name} in {install.namespace} (--release-name chooses "
            f"another). The chart was rendered with the values given here, not the release's: {shlex.join(values)} "
            "prints those, for --values."
        )
    for name in sorted(upgrade.neighbours.keys() & bundles.new.keys()):
        if owner := upgrade.neighbours[name].owner:
            yield f"{name} belongs to the release {owner}, and was not compared."
