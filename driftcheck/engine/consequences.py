"""Runs the rules that look past the upgrade's own requests: at other writers, later writes and the way back."""

from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.inputs.load import CheckInputs
from driftcheck.inputs.request import CheckRequest, DriftRequest
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Origin, Resource
from driftcheck.objects import reach
from driftcheck.objects.attempts import Attempt, plan_attempts
from driftcheck.objects.writers import Writer, check_writers, find_helm_owner, find_writers
from driftcheck.rollout import history, records
from driftcheck.rollout.images import check_images
from driftcheck.rollout.ownership import check_ownership
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rollout.webhook import check_conversion, check_webhook_comes_late
from driftcheck.rules.rule import DiffContext, Violation


class Consequences(NamedTuple):
    """What these rules found."""

    about_crds: list[LocatedViolation]
    about_objects: list[tuple[Violation, Resource | None]]
    notes: list[str]


def find_consequences(request: CheckRequest, inputs: CheckInputs, context: DiffContext) -> Consequences:
    """Run these rules on an upgrade or an install. A comparison with the release has neither a past nor a way back."""
    found = Consequences([], [], [])
    if isinstance(request, DriftRequest):
        return found
    if inputs.images and inputs.new:
        found.about_crds.extend(check_images(inputs.images, inputs.old_images))
    attempts = plan_attempts(inputs.manifests, inputs.stored, inputs.new.values())
    for attempt in attempts:
        found.about_objects.extend((each, attempt.subject) for each in _check_object(attempt, inputs, context))
    if not (context.is_upgrade and inputs.reference):
        return found
    rollout = inputs.plan.upgrade or Rollout(inputs.candidate, inputs.install, inputs.old)
    found.about_crds.extend(check_ownership(rollout, inputs.reference))
    found.about_crds.extend(check_webhook_comes_late(rollout, inputs.reference))
    found.about_crds.extend(records.check_own_record(rollout, inputs.reference))
    found.about_crds.extend((each, None) for each in history.check_rollback(rollout, found.notes))
    retiring = []
    for name, new in inputs.new.items():
        if (old := inputs.old.get(name)) and not old.has_spec_of(new):
            found.about_crds.extend((each, new) for each in history.check_removed_versions(old, new, inputs.install))
            if records.list_retired_versions(old, new):
                retiring.append((old, new))
    if retiring:
        found.about_objects.extend(_check_records(inputs, attempts, retiring))
    return found


def _check_object(attempt: Attempt, inputs: CheckInputs, context: DiffContext) -> Iterator[Violation]:
    """Run the rules that tie a change to one of the user's objects."""
    old, new = inputs.old.get(attempt.crd), inputs.new[attempt.crd]
    is_added = inputs.stored.is_complete and attempt.stored is None
    yield from reach.check_deprecation(attempt, old, new, is_new=is_added)
    yield from check_conversion(attempt, old, new, inputs.reference, inputs.plan.first)
    if old is None or old.has_spec_of(new):
        return
    yield from reach.check_preferred_version(attempt, old, new, context)
    yield from reach.check_defaults(attempt, old, new, context)
    if attempt.stored and (retired := records.list_retired_versions(old, new)):
        writers = [each for each in _list_unrecorded_writers(attempt, inputs) if each.version in retired]
        yield from check_writers(attempt.stored, new.name, writers, records.pick_shared_version(old, new))


def _list_unrecorded_writers(attempt: Attempt, inputs: CheckInputs) -> list[Writer]:
    """List a stored object's writers, less those for which a release's record or a given manifest speaks."""
    assert attempt.stored
    owner = find_helm_owner(attempt.stored)
    is_recorded = owner is not None and (owner in inputs.recorded.releases or owner.name == inputs.install.release_name)
    return [each for each in find_writers(attempt.stored) if not (is_recorded if each.is_helm else attempt.manifest)]


def _check_records(
    inputs: CheckInputs, attempts: list[Attempt], retiring: list[tuple[Crd, Crd]]
) -> Iterator[tuple[Violation, Resource | None]]:
    """Report the objects that other Helm releases hold in a retired version, at the git base or in a cluster.

    `retiring` has the old and the new copy of each CRD that stops serving a version.
    """
    manifests = {attempt.stored: attempt.manifest for attempt in attempts}
    from_base = (each for each in inputs.stored.resources if each.origin is Origin.BASE)
    at_base = [each for each in from_base if each.release not in ("", inputs.install.release_name)]
    live = {(str(find_helm_owner(each)), each.kind, each.name): each for each in inputs.stored.resources}
    for old, new in retiring:
        for violation, held in records.check_recorded_objects(at_base, old, new):
            yield violation, manifests.get(held) or held
        for violation, held in records.check_recorded_objects(inputs.recorded.resources, old, new):
            if twin := live.get((held.release, held.kind, held.name)):
                yield violation, twin
            else:
                # A manifest is secret, so only an object that the cluster showed is named.
                yield violation._replace(message=f"One {held.kind} {violation.message}", keys=()), None
