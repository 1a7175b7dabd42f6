"""Replay a witness on the model of the server. A witness is an example object that shows the harm of a difference."""

from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import (
    MISSING,
    Admission,
    Body,
    Spec,
    admit,
    read_back,
    to_storage,
    update,
    value_at,
    version_of,
)
from driftcheck.apiserver.refusal import Refusal
from driftcheck.values import json_equal, omit_keys
from driftcheck.versions import DEFAULT_KUBE_VERSION, KubeVersion, parse_kube_version

_NEWEST = parse_kube_version(DEFAULT_KUBE_VERSION)


class Witness(NamedTuple):
    """The objects that show a harm: a create if nothing is stored, a read if nothing is sent, otherwise an update."""

    stored: Body | None
    sent: Body | None


def simulate_create(sent: Body, spec: Spec, made_for: Spec | None = None) -> Admission:
    """Create the object, and then write its status if that is a subresource."""
    return _write_status(admit(sent, spec, made_for=made_for), sent, None, spec, _NEWEST)


def store_whole(body: Body, spec: Spec) -> Body | None:
    """Create the object and return it as etcd holds it, or None unless the server is known to store it whole."""
    answer = simulate_create(body, spec)
    return to_storage(answer.stored, spec) if answer.stored and is_whole(answer, body) else None


def simulate_replace(stored: Body, in_etcd: Body, sent: Body, spec: Spec, kube: KubeVersion) -> Admission:
    """Replace an object that was written as `stored`, and then its status if that differs."""
    return _write_status(update(sent, in_etcd, spec, kube=kube), sent, stored.get("status"), spec, kube)


class LabelUpdate(NamedTuple):
    """The update that `kubectl label` sends, and the server's response."""

    sent: Body
    answer: Admission


def simulate_label(in_etcd: Body, spec: Spec, kube: KubeVersion = _NEWEST) -> LabelUpdate | None:
    """Add a label through the preferred version, as kubectl does. Return None if the object cannot be read."""
    if (seen := read_back(in_etcd, spec, nodes.preferred_version(spec)).stored) is None:
        return None
    sent = seen | {"metadata": seen["metadata"] | {"labels": {"example": "a"}}}
    return LabelUpdate(sent, update(sent, in_etcd, spec, kube=kube))


def find_new_refusals(witness: Witness, old: Spec, new: Spec, kube: KubeVersion = _NEWEST) -> list[Refusal]:
    """Return the new spec's refusals of a create or an update, or none unless the old spec serves it in full."""
    stored, sent = witness
    assert sent is not None
    if (in_etcd := store_whole(stored or sent, old)) is None:
        return []
    if stored is None:
        return simulate_create(sent, new, made_for=old).refusals
    before, after = (simulate_replace(stored, in_etcd, sent, spec, kube) for spec in (old, new))
    return after.refusals if is_whole(before, sent) else []


def is_whole(answer: Admission, sent: Body) -> bool:
    """Tell whether the server is known to have accepted and kept all that was sent.

    A default that the storage version drops was not sent, and does not count.
    """
    is_kept = all(value_at(sent, keys) is MISSING for keys in answer.dropped)
    return answer.stored is not None and is_kept and not answer.unchecked


def _write_status(first: Admission, sent: Body, status: object, spec: Spec, kube: KubeVersion) -> Admission:
    """Follow a successful write with one to the status subresource, if the status is to change."""
    if first.stored is None or json_equal(sent.get("status"), status):
        return first
    if "status" not in spec["versions"][version_of(sent)].get("subresources", {}):
        return first
    rest = omit_keys(first.stored, "status")
    body = rest | {name: value for name, value in sent.items() if name == "status"}
    second = update(body, to_storage(first.stored, spec), spec, kube=kube, status=True)
    return second._replace(dropped=first.dropped + second.dropped, unchecked=first.unchecked + second.unchecked)
