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
from driftcheck.pipeline.request import Question, Request
from driftcheck.rules.drift.crds import compare
from driftcheck.rules.drift.site import Terms
from driftcheck.rules.lint.copies import conflicting_copies
from driftcheck.rules.lint.crds import lint, not_linted
from driftcheck.rules.lint.hazards import swallowed_crds
from driftcheck.rules.objects.manifests import try_objects
from driftcheck.rules.rule import Claim
from driftcheck.rules.upgrade.server import replacement_claims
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
    deployed = list(deployment.deployment_claims(request.question, bundles, terms))
    about_crds = _about_crds(request, bundles, terms)
    made: list[tuple[Claim, Subject]] = [
        *((claim, crd) for claim, crd in about_crds if not deployment.is_superseded(claim, bundles, deployed)),
        *deployed,
        *((claim, None) for claim in swallowed_crds(bundles.candidate)),
        *objects.claims,
        *deployment.on_stale_crds(bundles, terms),
    ]
    unchecked = [
        *_unchecked(request, bundles, terms),
        *deployment.not_seen(bundles),
        *objects.unchecked,
        *bundles.manifests.unchecked,
        *bundles.stored.unchecked,
    ]
    if request.prove:
        unchecked = [entry for entry in unchecked if entry.what != "cel"]  # The server runs every rule.
    return Claims(made, unchecked, [*_notes(bundles, terms), *objects.notes], objects.number, terms.budget)


def _about_crds(request: Request, bundles: Bundles, terms: Terms) -> Iterator[tuple[Claim, Crd | None]]:
    old, new = bundles.old, bundles.candidate.by_name
    is_for_owner = bundles.install.is_live or request.command is Command.GITOPS or bool(request.target.stored)
    for name in sorted(old.keys() - new.keys()):
        yield from ((claim, None) for claim in compare(old[name], None, terms))
    for name, copies in new.items():
        yield from ((claim, copies[-1]) for claim in conflicting_copies(copies))
        before = old.get(name)
        for after in copies:
            claims = compare(before, after, terms) if bundles.reference else []
            if before and request.question is Question.UPGRADE:
                claims += replacement_claims(before, after, bundles.install.kubectl(), is_for_owner=is_for_owner)
            claims += lint(after, terms.kube, known=before)
            yield from ((claim, after) for claim in claims)


def _unchecked(request: Request, bundles: Bundles, terms: Terms) -> Iterator[Unchecked]:
    old = bundles.old
    for name, crd in bundles.new.items():
        if request.question is Question.DRIFT and name not in old:
            yield Unchecked(
                "reference", name, "No upstream to compare with. Add the project that defines it to release."
            )
        yield from not_linted(crd, terms.kube)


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
