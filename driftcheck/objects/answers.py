"""Simulate the requests for one of the user's objects under one CRD."""

from typing import Literal, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import (
    Admission,
    Body,
    Spec,
    has_status,
    read_back,
    to_storage,
    update,
    version_of,
)
from driftcheck.apiserver.apply.ownership import read_managers
from driftcheck.apiserver.apply.request import check_versions
from driftcheck.objects.applying import apply_again, apply_manifest, create, find_foreign_fields
from driftcheck.objects.attempts import Attempt
from driftcheck.versions import KubeVersion

RequestKind = Literal["create", "read", "update", "apply", "status"]


class AdmissionResult(NamedTuple):
    """The server's combined response to the requests of one attempt."""

    step: RequestKind
    """The request that was refused, or else the last one."""
    admission: Admission
    """With all that the requests dropped, forgave or left unchecked."""
    needs_webhook: bool = False
    """Only the conversion webhook knows what the stored object looks like, so it was left out."""


def simulate_attempt(attempt: Attempt, spec: Spec, stored_under: Spec | None, kube: KubeVersion) -> AdmissionResult:
    """Create the attempt's object or, if it is stored, read it back, update it and write its status.

    `stored_under` is the spec under which the stored object was written.
    """
    sent, held = attempt.sent, attempt.held
    first_step: RequestKind = "apply" if attempt.applier else "create"
    if held is None:
        return AdmissionResult(first_step, create(attempt, attempt.subject.body, spec, stored_under, kube))
    held = to_storage(held, stored_under) if stored_under else held
    version = version_of(sent) if sent else _version_to_read(attempt.subject.body, spec)
    if version != version_of(held) and _is_converted_by_webhook(held, spec, stored_under):
        managers = read_managers(held)
        is_applied = attempt.applier if sent else any(manager.applies for manager in managers)
        if is_applied and (refused := check_versions(managers, spec)):
            return AdmissionResult("apply", refused, needs_webhook=True)
        if sent:
            return AdmissionResult(first_step, create(attempt, sent, spec, stored_under, kube), needs_webhook=True)
        return AdmissionResult("read", Admission(200, held, [], []), needs_webhook=True)
    if sent and version_of(held) not in spec["versions"]:
        held = held | {"apiVersion": sent["apiVersion"]}  # Whether that version may go is a question about the CRD.
    read = read_back(held, spec, version)
    if read.stored is None:
        return AdmissionResult("read", read)
    # A field that the manifest no longer has is meant to go, but no manifest speaks for the status or for others.
    foreign = find_foreign_fields(attempt, read.dropped)
    lost = [
        keys for keys in read.dropped if not sent or (keys[0] == "status" and attempt.holds_status) or keys in foreign
    ]
    body = sent or read.stored
    step: RequestKind = "apply" if attempt.applier else "update"
    if attempt.applier:
        written = apply_manifest(attempt, held, spec, stored_under, kube)
    else:
        written = update(body, held, spec, made_for=stored_under, kube=kube)
    updated = _combine_responses(read._replace(dropped=lost), written)
    if not sent and updated.stored and (failed := apply_again(attempt, held, spec, stored_under, kube)):
        return AdmissionResult("apply", _combine_responses(updated, failed))
    if updated.stored is None or not (attempt.writes_status and has_status(spec, version)):
        return AdmissionResult(step, updated)
    with_status = update(body, to_storage(updated.stored, spec), spec, kube=kube, status=True)
    return AdmissionResult("status", _combine_responses(updated, with_status))


def _version_to_read(body: Body, spec: Spec) -> str:
    """Pick a served version in which to read an object. Losing one version does no harm while another serves it."""
    served = nodes.served_versions(spec)
    choices = (version_of(body), nodes.storage_version(spec), *served)
    return next((version for version in choices if version in served), version_of(body))


def _is_converted_by_webhook(held: Body, spec: Spec, stored_under: Spec | None) -> bool:
    """Tell whether reading the stored object in another version would go through a conversion webhook."""
    if version_of(held) in spec["versions"]:
        return nodes.has_webhook(spec)
    # It was given in a version that is gone, and etcd may hold it in one that is not.
    has_webhook = any(nodes.has_webhook(side) for side in (spec, stored_under) if side)
    return has_webhook and nodes.storage_version(stored_under or spec) in spec["versions"]


def _combine_responses(first: Admission, second: Admission) -> Admission:
    """Return the second response, with all that either request dropped, forgave or left unchecked."""
    return second._replace(
        dropped=list(dict.fromkeys(first.dropped + second.dropped)),
        unchecked=tuple(dict.fromkeys(first.unchecked + second.unchecked)),
        forgiven=tuple(dict.fromkeys(first.forgiven + second.forgiven)),
        erased=first.erased + second.erased,
    )
