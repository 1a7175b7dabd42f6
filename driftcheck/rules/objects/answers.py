"""What the server answers to one attempt, under one CRD."""

from typing import Literal, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import (
    Admission,
    Body,
    Spec,
    admit,
    has_status,
    persisted,
    read_back,
    update,
    version_of,
)
from driftcheck.rules.objects.attempts import Attempt
from driftcheck.versions import KubeVersion

Step = Literal["create", "read", "update", "status"]


class Answer(NamedTuple):
    step: Step
    """The request that was refused, or else the last one."""
    admission: Admission
    """With all that the requests dropped, forgave or left unchecked."""
    needs_webhook: bool = False
    """Only the conversion webhook knows what the stored object looks like, so it was left out."""


def answer(attempt: Attempt, spec: Spec, stored_under: Spec | None, kube: KubeVersion) -> Answer:
    sent, held = attempt.sent, attempt.held
    if held is None:
        return Answer("create", admit(attempt.subject.body, spec, made_for=stored_under))
    held = persisted(held, stored_under) if stored_under else held
    version = version_of(sent) if sent else _version_to_read(attempt.subject.body, spec)
    if version != version_of(held) and _is_converted_by_webhook(held, spec, stored_under):
        if sent:
            return Answer("create", admit(sent, spec, made_for=stored_under), needs_webhook=True)
        return Answer("read", Admission(200, held, [], []), needs_webhook=True)
    if sent and version_of(held) not in spec["versions"]:
        held = held | {"apiVersion": sent["apiVersion"]}  # Whether that version may go is a question about the CRD.
    read = read_back(held, spec, version)
    if read.stored is None:
        return Answer("read", read)
    # A field that the manifest no longer has is meant to go, but no manifest speaks for the status.
    lost = [keys for keys in read.dropped if not sent or (keys[0] == "status" and attempt.holds_status)]
    body = sent or read.stored
    updated = _after(read._replace(dropped=lost), update(body, held, spec, made_for=stored_under, kube=kube))
    if updated.stored is None or not (attempt.writes_status and has_status(spec, version)):
        return Answer("update", updated)
    return Answer(
        "status", _after(updated, update(body, persisted(updated.stored, spec), spec, kube=kube, status=True))
    )


def _version_to_read(body: Body, spec: Spec) -> str:
    """A stored object is not harmed by the loss of one version, so long as another serves it."""
    served = nodes.served_versions(spec)
    choices = (version_of(body), nodes.storage_version(spec), *served)
    return next((version for version in choices if version in served), version_of(body))


def _is_converted_by_webhook(held: Body, spec: Spec, stored_under: Spec | None) -> bool:
    if version_of(held) in spec["versions"]:
        return nodes.has_webhook(spec)
    # It was given in a version that is gone, and etcd may hold it in one that is not.
    return any(nodes.has_webhook(side) for side in (spec, stored_under) if side) and (
        nodes.storage_version(stored_under or spec) in spec["versions"]
    )


def _after(first: Admission, second: Admission) -> Admission:
    return second._replace(
        dropped=list(dict.fromkeys(first.dropped + second.dropped)),
        unchecked=tuple(dict.fromkeys(first.unchecked + second.unchecked)),
        forgiven=tuple(dict.fromkeys(first.forgiven + second.forgiven)),
    )
