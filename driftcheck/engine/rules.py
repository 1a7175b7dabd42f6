"""Runs every rule on the inputs, and lists what the rules could not look at."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.config.target import names_cluster
from driftcheck.differ.copies import check_copies
from driftcheck.differ.crds import compare
from driftcheck.differ.replacement import check_replacement
from driftcheck.engine import deployment
from driftcheck.engine.manual_upgrades import advise_manual_upgrades
from driftcheck.errors import join_names
from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.request import CheckKind, CheckRequest
from driftcheck.linter.crds import lint_in_full
from driftcheck.linter.hazards import check_swallowed_crds
from driftcheck.model import Command, Location, Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.manifests import try_objects
from driftcheck.rollout.migration import StoredObjects, add_migration
from driftcheck.rollout.rollout import LocatedViolation
from driftcheck.rules.rule import DiffContext, Violation
from driftcheck.versions import parse_kube_version
from driftcheck.witness.effort import SearchBudget

_SIDE_NAMES = {
    CheckKind.DRIFT: ("the release", "the chart"),
    CheckKind.UPGRADE: ("the old version", "the new version"),
    CheckKind.INSTALL: ("", "the CRD"),
}

Subject = Crd | Resource | Location | None
"""What a violation is about: a copy of a CRD, an object or a file. None stands for the candidate's CRD of that name."""


class RuleOutcomes(NamedTuple):
    """All that the rules found in one check, and what they could not look at."""

    violations: list[tuple[Violation, Subject]]
    unchecked: list[Unchecked]
    notes: list[str]
    objects_tried: int
    budget: SearchBudget


def apply_rules(request: CheckRequest, bundles: CheckInputs) -> RuleOutcomes:
    """Run the differ, the linter, the rules about charts and those about the user's objects."""
    terms = DiffContext(
        *_SIDE_NAMES[request.kind], parse_kube_version(request.kube_version), request.kind is CheckKind.UPGRADE
    )
    objects = try_objects(bundles.manifests, bundles.stored, bundles.old, bundles.crds_for_objects, terms)
    about_crds, undecided = _check_crds(request, bundles, terms)
    deployed = list(deployment.check_deployment(request.kind, bundles, terms, undecided))
    about_crds = [(claim, crd) for claim, crd in about_crds if not deployment.is_superseded(claim, bundles, deployed)]
    by_hand = advise_manual_upgrades(
        request.target, bundles, (claim for claim, _ in about_crds), (claim for claim, _ in objects.claims)
    )
    made: list[tuple[Violation, Subject]] = [
        *about_crds,
        *deployed,
        *by_hand,
        *((claim, None) for claim in check_swallowed_crds(bundles.candidate)),
        *objects.claims,
        *deployment.try_on_stale_crds(bundles, terms),
    ]
    unchecked = [
        *undecided,
        *deployment.list_unseen(bundles),
        *objects.unchecked,
        *bundles.manifests.unchecked,
        *bundles.stored.unchecked,
    ]
    return RuleOutcomes(made, unchecked, [*_write_notes(bundles, terms), *objects.notes], objects.number, terms.budget)


def _check_crds(
    request: CheckRequest, bundles: CheckInputs, terms: DiffContext
) -> tuple[list[LocatedViolation], list[Unchecked]]:
    """Compare each CRD with the reference's, and lint it."""
    old, new = bundles.old, bundles.candidate.by_name
    is_for_owner = bundles.install.is_live or request.command is Command.GITOPS or bool(request.target.stored)
    said: list[LocatedViolation] = [
        (claim, None) for name in sorted(old.keys() - new.keys()) for claim in compare(old[name], None, terms)
    ]
    unchecked: list[Unchecked] = []
    stored = _stored_by_crd(request, bundles)
    for name, copies in new.items():
        said += ((claim, copies[-1]) for claim in check_copies(copies))
        before = old.get(name)
        if request.kind is CheckKind.DRIFT and before is None:
            detail = "No upstream to compare with. Add the project that defines it to release."
            unchecked.append(Unchecked("reference", name, detail))
        is_upgrade = request.kind is CheckKind.UPGRADE
        for after in copies:
            claims = compare(before, after, terms) if bundles.reference else []
            if before and is_upgrade:
                claims += (
                    add_migration(each, before, after, bundles.install, stored[name], is_for_owner=is_for_owner)
                    for each in check_replacement(before, after)
                )
            found = lint_in_full(after, terms.kube, known=before, is_upgrade=is_upgrade)
            said += ((claim, after) for claim in (*claims, *found.claims))
            unchecked += found.unchecked
    return said, unchecked


def _stored_by_crd(request: CheckRequest, bundles: CheckInputs) -> dict[str, StoredObjects]:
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


def _write_notes(bundles: CheckInputs, terms: DiffContext) -> Iterator[str]:
    yield from deployment.describe_live_release(bundles)
    new = bundles.new
    if not new and not bundles.old and not bundles.candidate.has_unusable_files:
        yield "It has no CRDs, so there was nothing to compare."
    for name, crd in bundles.old.items():
        is_compared = name in new and not crd.has_spec_of(new[name])
        if is_compared and (keys := [str(keys[-1]) for keys, _, _ in crd.decoded.mistyped if keys[0] == "spec"]):
            yield (
                f"{name}: {join_names(keys)} has the wrong type in {terms.old}, and was taken as not set. See "
                "driftcheck lint."
            )
