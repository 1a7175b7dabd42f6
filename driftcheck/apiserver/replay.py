"""A witness, and the requests that it stands for."""

from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import (
    MISSING,
    Admission,
    Body,
    Spec,
    admit,
    persisted,
    read_back,
    update,
    value_at,
    version_of,
)
from driftcheck.apiserver.refusal import Refusal
from driftcheck.values import same
from driftcheck.versions import DEFAULT_KUBE_VERSION, KubeVersion, kube_minor

_NEWEST = kube_minor(DEFAULT_KUBE_VERSION)


class Witness(NamedTuple):
    """A create if nothing is stored, a read-back if nothing is sent, and otherwise an update."""

    stored: Body | None
    sent: Body | None


def created(sent: Body, spec: Spec, made_for: Spec | None = None) -> Admission:
    """Create the object, and then write its status if that is a subresource."""
    return _with_status(admit(sent, spec, made_for=made_for), sent, None, spec, _NEWEST)


def held(body: Body, spec: Spec) -> Body | None:
    """The object as etcd holds it, if the server is known to store it whole."""
    answer = created(body, spec)
    return persisted(answer.stored, spec) if answer.stored and is_whole(answer, body) else None


def replaced(stored: Body, in_etcd: Body, sent: Body, spec: Spec, kube: KubeVersion) -> Admission:
    """Replace an object that was written as `stored`, and then its status if that differs."""
    return _with_status(update(sent, in_etcd, spec, kube=kube), sent, stored.get("status"), spec, kube)


class Labelling(NamedTuple):
    sent: Body
    answer: Admission


def labelled(in_etcd: Body, spec: Spec, kube: KubeVersion = _NEWEST) -> Labelling | None:
    """Add a label through the preferred version, as kubectl does. None where the object cannot be read."""
    if (seen := read_back(in_etcd, spec, nodes.preferred_version(spec)).stored) is None:
        return None
    sent = seen | {"metadata": seen["metadata"] | {"labels": {"example": "a"}}}
    return Labelling(sent, update(sent, in_etcd, spec, kube=kube))


def refusals_of(witness: Witness, old: Spec, new: Spec, kube: KubeVersion = _NEWEST) -> list[Refusal]:
    """What the new spec has against a create or an update. Nothing, unless the old one serves it in full."""
    stored, sent = witness
    assert sent is not None
    if (in_etcd := held(stored or sent, old)) is None:
        return []
    if stored is None:
        return created(sent, new, made_for=old).refusals
    before, after = (replaced(stored, in_etcd, sent, spec, kube) for spec in (old, new))
    return after.refusals if is_whole(before, sent) else []


def is_whole(answer: Admission, sent: Body) -> bool:
    """A default that the storage version drops was not sent, and does not count."""
    is_kept = all(value_at(sent, keys) is MISSING for keys in answer.dropped)
    return answer.stored is not None and is_kept and not answer.unchecked


def _with_status(first: Admission, sent: Body, status: object, spec: Spec, kube: KubeVersion) -> Admission:
    if first.stored is None or same(sent.get("status"), status):
        return first
    if "status" not in spec["versions"][version_of(sent)].get("subresources", {}):
        return first
    rest = {name: value for name, value in first.stored.items() if name != "status"}
    body = rest | {name: value for name, value in sent.items() if name == "status"}
    second = update(body, persisted(first.stored, spec), spec, kube=kube, status=True)
    return second._replace(dropped=first.dropped + second.dropped, unchecked=first.unchecked + second.unchecked)
