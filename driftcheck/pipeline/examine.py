"""Step 3. What the rules claim about the bundles, and what they could not look at."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.apiserver.effort import Budget
from driftcheck.crd.definition import Crd
from driftcheck.crd.resource import Resource
from driftcheck.errors import listing
from driftcheck.model import Command, Location, Unchecked
from driftcheck.pipeline import deployment
from driftcheck.pipeline.load import Bundles
from driftcheck.pipeline.manual_upgrades import advise_manual_upgrades
from driftcheck.pipeline.request import Question, Request
from driftcheck.rules.charts.rollout import Said
from driftcheck.rules.drift.crds import compare
from driftcheck.rules.drift.site import Terms
from driftcheck.rules.lint.copies import conflicting_copies
from driftcheck.rules.lint.crds import linted
from driftcheck.rules.lint.hazards import swallowed_crds
from driftcheck.rules.objects.manifests import try_objects
from driftcheck.rules.rule import Claim
from driftcheck.rules.upgrade.migration import StoredObjects
from driftcheck.rules.upgrade.server import replacement_claims
from driftcheck.targets.target import names_cluster
from driftcheck.versions import kube_minor

_SIDE_NAMES = {
    Question.DRIFT: ("the release", "the chart"),
    Question.UPGRADE: ("the old version", "the new version"),
    Question.INSTALL: ("", "the CRD"),
}

Subject = Crd | Resource | Location | None
"""What a claim is about: a copy of a CRD, an object or a file. None stands for the candidate's CRD of that name."""


class Claims(NamedTuple):
    made: list[tuple[Claim, Subject]]
    unchecked: list[Unchecked]
    notes: list[str]
    objects_tried: int
    budget: Budget


def examine(request: Request, bundles: Bundles) -> Claims:
    terms = Terms(
        *_SIDE_NAMES[request.question], kube_minor(request.kube_version), request.question is Question.UPGRADE
    )
    objects = try_objects(bundles.manifests, bundles.stored, bundles.old, deployment.crds_for_objects(bundles), terms)
    about_crds, undecided = _about_crds(request, bundles, terms)
    deployed = list(deployment.deployment_claims(request.question, bundles, terms, undecided))
    about_crds = [(claim, crd) for claim, crd in about_crds if not deployment.is_superseded(claim, bundles, deployed)]
    by_hand = advise_manual_upgrades(
        request.target, bundles, (claim for claim, _ in about_crds), (claim for claim, _ in objects.claims)
    )
    made: list[tuple[Claim, Subject]] = [
        *about_crds,
        *deployed,
        *by_hand,
        *((claim, None) for claim in swallowed_crds(bundles.candidate)),
        *objects.claims,
        *deployment.on_stale_crds(bundles, terms),
    ]
    unchecked = [
        *undecided,
        *deployment.not_seen(bundles),
        *objects.unchecked,
        *bundles.manifests.unchecked,
        *bundles.stored.unchecked,
    ]
    return Claims(made, unchecked, [*_notes(bundles, terms), *objects.notes], objects.number, terms.budget)


def _about_crds(request: Request, bundles: Bundles, terms: Terms) -> tuple[list[Said], list[Unchecked]]:
    old, new = bundles.old, bundles.candidate.by_name
    is_for_owner = bundles.install.is_live or request.command is Command.GITOPS or bool(request.target.stored)
    said: list[Said] = [
        (claim, None) for name in sorted(old.keys() - new.keys()) for claim in compare(old[name], None, terms)
    ]
    unchecked: list[Unchecked] = []
    stored = _stored_by_crd(request, bundles)
    for name, copies in new.items():
        said += ((claim, copies[-1]) for claim in conflicting_copies(copies))
        before = old.get(name)
        if request.question is Question.DRIFT and before is None:
            detail = "No upstream to compare with. Add the project that defines it to release."
            unchecked.append(Unchecked("reference", name, detail))
        is_upgrade = request.question is Question.UPGRADE
        for after in copies:
            claims = compare(before, after, terms) if bundles.reference else []
            if before and is_upgrade:
                claims += replacement_claims(before, after, bundles.install, stored[name], is_for_owner=is_for_owner)
            found = linted(after, terms.kube, known=before, is_upgrade=is_upgrade)
            said += ((claim, after) for claim in (*claims, *found.claims))
            unchecked += found.unchecked
    return said, unchecked


def _stored_by_crd(request: Request, bundles: Bundles) -> dict[str, StoredObjects]:
    """Sort the user's stored objects by the name of their installed CRD."""
    if not request.target.stored and not bundles.stored.resources:
        return dict.fromkeys(bundles.old, StoredObjects())
    by_kind: dict[tuple[str | None, str | None], list[Resource]] = {}
    for resource in bundles.stored.resources:
        by_kind.setdefault((resource.group, resource.kind), []).append(resource)
    has_cluster = any(map(names_cluster, request.target.stored))
    unread = {gap.crd for gap in bundles.stored.unchecked}
    return {
        name: StoredObjects(tuple(by_kind.get((crd.group, crd.kind), ())), has_cluster and name not in unread)
        for name, crd in bundles.old.items()
    }


def _notes(bundles: Bundles, terms: Terms) -> Iterator[str]:
    yield from deployment.release_notes(bundles)
    new = bundles.new
    if not new and not bundles.old and not bundles.candidate.has_unusable_files:
        yield "It has no CRDs, so there was nothing to compare."
    for name, crd in bundles.old.items():
        is_compared = name in new and not crd.has_spec_of(new[name])
        if is_compared and (keys := [str(keys[-1]) for keys, _, _ in crd.decoded.mistyped if keys[0] == "spec"]):
            yield (
                f"{name}: {listing(keys)} has the wrong type in {terms.old}, and was taken as not set. See driftcheck "
                "lint."
            )
