"""What the rules about charts claim, and how that changes what the other rules said."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace

from driftcheck.crd.definition import Crd
from driftcheck.crd.resource import Resource
from driftcheck.model import Deployer, Unchecked
from driftcheck.pipeline.load import Bundles
from driftcheck.pipeline.request import Question
from driftcheck.rules.charts import claims
from driftcheck.rules.charts.floor import on_floor
from driftcheck.rules.charts.rollout import Rollout, Said, as_warning
from driftcheck.rules.charts.serving import name_clashes
from driftcheck.rules.charts.size import too_big_for_argo_cd
from driftcheck.rules.charts.strict import CRD_HAS_SERVER_FIELDS
from driftcheck.rules.charts.upgrade import stale_crds
from driftcheck.rules.drift.crds import CRD_MISSING
from driftcheck.rules.drift.site import Terms
from driftcheck.rules.lint.hazards import KEY_DROPPED
from driftcheck.rules.lint.packaging import TOO_BIG_FOR_APPLY
from driftcheck.rules.objects.manifests import object_claims
from driftcheck.rules.rule import Claim
from driftcheck.rules.upgrade.server import IMMUTABLE_FIELD_CHANGED, STORED_VERSION_DROPPED
from driftcheck.values import same


def deployment_claims(question: Question, bundles: Bundles, terms: Terms, undecided: list[Unchecked]) -> Iterator[Said]:
    """`undecided` collects what could not be told."""
    course, is_upgrade = bundles.course, question is Question.UPGRADE
    installed = bundles.old if is_upgrade else {}
    for name, crd in bundles.new.items():
        found = too_big_for_argo_cd(crd, installed.get(name), bundles.install.deployer, terms.kube)
        yield from ((claim, crd) for claim in found)
    if bundles.candidate.rendering is None:
        kept = {name: crd for name, crd in installed.items() if name in bundles.new}
        yield from name_clashes(Rollout(bundles.candidate, bundles.install, kept))
        return
    yield from claims.traps(bundles.candidate, bundles.reference)
    if is_upgrade and bundles.reference:
        yield from claims.upgrade_claims(course, bundles.reference, undecided)
    elif question is Question.DRIFT:
        yield from _if_sure(_beside_drift(claims.install_claims(course, undecided)), course.may_differ, undecided)
    else:
        yield from claims.install_claims(course, undecided)
    old = bundles.old
    has_news = any(name not in old or not old[name].has_spec_of(crd) for name, crd in bundles.new.items())
    if has_news and course.floor and (floor := course.floor()):
        yield from _if_sure(on_floor(floor, terms.kube, old), floor.may_differ, undecided)


def _beside_drift(found: Iterator[Said]) -> Iterator[Said]:
    """Keys that the server does not store are no drift. A dropped key has its warning from the lint."""
    for claim, subject in found:
        if claim.rule.id != KEY_DROPPED.id:
            yield as_warning(claim) if claim.rule is CRD_HAS_SERVER_FIELDS else claim, subject


def _if_sure(
    found: Iterator[Said], may_differ: Callable[[str], bool] | None, undecided: list[Unchecked]
) -> Iterator[Said]:
    """Without the claims about a template that another render could take back."""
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


def is_superseded(claim: Claim, bundles: Bundles, said: list[Said]) -> bool:
    """Whether a claim about two CRDs is put better by one of those, or is untrue for this deployer."""
    if claim.rule is TOO_BIG_FOR_APPLY:
        return bundles.install.deployer is not Deployer.HELM
    if claim.rule in (STORED_VERSION_DROPPED, IMMUTABLE_FIELD_CHANGED):
        return bool(bundles.course.upgrade and claim.crd in bundles.course.upgrade.deleted)
    if claim.rule is KEY_DROPPED:
        place = (KEY_DROPPED.id, claim.crd, claim.version, claim.steps, claim.keys)
        return any((each.rule.id, each.crd, each.version, each.steps, each.keys) == place for each, _ in said)
    if claim.rule is CRD_MISSING and (rendering := bundles.candidate.rendering):
        return bool(bundles.course.upgrade) or any(claim.crd.encode() in file.unread for file in rendering.unusable)
    return False


def crds_for_objects(bundles: Bundles) -> dict[str, Crd]:
    """The candidate's CRDs, with those that an upgrade leaves behind and without those that it deletes."""
    upgrade = bundles.course.upgrade
    if upgrade is None:
        return bundles.new
    return {name: crd for name, crd in (bundles.old | bundles.new).items() if name not in upgrade.deleted}


def on_stale_crds(bundles: Bundles, terms: Terms) -> Iterator[tuple[Claim, Resource]]:
    """Where the upgrade does not send a new CRD, the user's new and changed manifests meet the old one."""
    upgrade = bundles.course.upgrade
    if upgrade is None or not bundles.manifests.resources:
        return
    stale = stale_crds(upgrade, bundles.course.first.chart)
    stored = {resource.label: resource.body for resource in bundles.stored.resources}
    terms = replace(terms, old="the new CRD", new="the cluster, which the upgrade does not give the new CRD,")
    for resource in bundles.manifests.resources:
        name = resource.crd_among(stale.values())
        if name and not same(stored.get(resource.label), resource.body):
            for claim in object_claims(resource, stale[name], upgrade.present.get(name), terms):
                yield claim, resource


def not_seen(bundles: Bundles) -> Iterator[Unchecked]:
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


def release_notes(bundles: Bundles) -> Iterator[str]:
    install, upgrade = bundles.install, bundles.course.upgrade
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
