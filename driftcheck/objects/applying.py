"""Simulate the server-side applies of one of the user's objects."""

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Admission, Body, Spec, admit, read_back, version_of
from driftcheck.apiserver.apply.merge_types import MergeType
from driftcheck.apiserver.apply.ownership import Manager, list_fields, locate_field, read_managers
from driftcheck.apiserver.apply.request import apply_new, apply_over, check_stored, check_versions, recover_manifests
from driftcheck.model import Steps
from driftcheck.normalizer.resource import Origin
from driftcheck.objects.attempts import Attempt
from driftcheck.versions import KubeVersion


def create(attempt: Attempt, body: Body, spec: Spec, made_for: Spec | None, kube: KubeVersion) -> Admission:
    """Create an object in the way that the attempt's manifest is sent: by a server-side apply, or a plain create."""
    if attempt.applier:
        return apply_new(body, spec, kube, made_for=made_for)
    return admit(body, spec, made_for=made_for, kube=kube)


def apply_manifest(attempt: Attempt, held: Body, spec: Spec, stored_under: Spec | None, kube: KubeVersion) -> Admission:
    """Apply the attempt's manifest to its stored object, which etcd holds as `held`."""
    manifest, applier, stored = attempt.sent, attempt.applier, attempt.stored
    assert manifest and applier and stored
    managers = read_managers(stored.body)
    if not managers and attempt.knows_owners and version_of(stored.body) in (stored_under or spec)["versions"]:
        # The applier owns all of a manifest at the base. Git does not show whether a move to another version is applied
        # before the CRD changes, so it is taken to be. In a cluster, the server makes up an owner for what has none.
        fields = list_fields(stored.body, MergeType.of_version(stored_under or spec, version_of(stored.body)))
        owner = applier.manager if stored.origin is Origin.BASE else "before-first-apply"
        managers = [Manager(owner, version_of(manifest), fields)]
    return apply_over(manifest, held, managers, applier, spec, kube, made_for=stored_under)


def apply_again(
    attempt: Attempt, held: Body, spec: Spec, stored_under: Spec | None, kube: KubeVersion
) -> Admission | None:
    """Repeat the applies that a stored object's `managedFields` record. Return the first that does harm, or None."""
    managers = read_managers(held)
    if attempt.subject.applier and not managers and (live := read_back(held, spec).stored):
        return check_stored(live, spec)
    for manifest, applier in recover_manifests(attempt.subject.body, stored_under or spec):
        is_converted = nodes.has_webhook(spec) and version_of(manifest) != version_of(held)
        if version_of(manifest) in nodes.served_versions(spec) and not is_converted:
            answer = apply_over(manifest, held, managers, applier, spec, kube, made_for=stored_under)
            if answer.refusals or answer.erased:
                return answer
        elif refused := check_versions(managers, spec):
            return refused
    return None


def find_foreign_fields(attempt: Attempt, candidates: list[Steps]) -> set[Steps]:
    """Return those places in the stored object at or below which a writer other than its applier owns a field."""
    if not (candidates and attempt.applier and attempt.held):
        return set()
    others = (each for each in read_managers(attempt.held) if each.name != attempt.applier.manager)
    owned = (locate_field(attempt.held, path) for manager in others for path in manager.fields)
    return {keys[:depth] for keys in owned if keys for depth in range(1, len(keys) + 1)}.intersection(candidates)
