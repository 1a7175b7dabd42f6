"""Rules about how a CRD is shipped: its size, and its webhook's caBundle."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from driftcheck.linter.definition import ANNOTATION_BYTES, annotation_bytes, decode_ca_bundle
from driftcheck.linter.visit import root_schemas
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import ChecklistSection, Rule, Violation
from driftcheck.values import json_equal, map_at
from driftcheck.versions import KubeVersion

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_ETCD_BYTES, _REQUEST_BYTES = 1536 * 1024, 3 * 1024 * 1024
_ESCAPED_BY_GO = {"<": 5, ">": 5, "&": 5, "\u2028": 3, "\u2029": 3}
"""With the bytes that escaping adds to each."""
_CA_BUNDLE = ("spec", "conversion", "webhook", "clientConfig", "caBundle")


TOO_BIG_FOR_APPLY = Rule(
    "too-big-for-apply",
    "hazard",
    "Client-side apply copies the CRD into an annotation, and annotations hold 262,144 bytes. Helm is not affected.",
    "Apply it server-side, or shorten its descriptions.",
    line=ChecklistSection.SIZE,
    is_measurement=True,
)


TOO_BIG_TO_STORE = Rule(
    "too-big-to-store",
    "invalid",
    "The CRD is over the 1.5 MiB that etcd takes by default, or the 3 MiB of a request, however it is applied.",
    "Shorten its descriptions, or drop a version.",
    line=ChecklistSection.SIZE,
    is_measurement=True,
)


def check_apply_size(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report a CRD that is too big for `kubectl apply`, which keeps a copy of it in one of its annotations."""
    size = len(_LAST_APPLIED) + _sent_bytes(crd) + 1 + annotation_bytes(_own_annotations(crd))
    if size > ANNOTATION_BYTES and not any(check_stored_size(crd, kube)):
        message = (
            f"kubectl apply refuses this CRD: its copy in an annotation takes {size:,} of {ANNOTATION_BYTES:,} bytes. "
            "Use kubectl apply --server-side, or ServerSideApply=true in Argo CD."
        )
        yield Violation(TOO_BIG_FOR_APPLY, message, None, ANNOTATION_BYTES, size)


def check_stored_size(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report a CRD that is too big for a request, or for etcd."""
    if (sent := _sent_bytes(crd)) > _REQUEST_BYTES:
        yield _report_too_big(sent, _REQUEST_BYTES, "the API server takes in a request")
    elif sent > _ETCD_BYTES and (stored := _stored_bytes(crd)) > _ETCD_BYTES:
        yield _report_too_big(stored, _ETCD_BYTES, "etcd takes by default")


def _own_annotations(crd: Crd) -> dict[str, str]:
    """Return the annotations without kubectl's copy of the object."""
    return {key: value for key, value in crd.annotations.items() if key != _LAST_APPLIED and isinstance(value, str)}


@lru_cache(maxsize=64)
def _sent_bytes(crd: Crd) -> int:
    """Return the size of the CRD as JSON in a request."""
    metadata = map_at(crd.document.body, "metadata") | {"annotations": _own_annotations(crd)}
    return _json_bytes(crd.document.body | {"metadata": metadata})


def _report_too_big(found: int, limit: int, whose: str) -> Violation:
    message = (
        f"The CRD is refused: as JSON it has {found:,} bytes, and {whose} {limit:,}. Shorten its descriptions, as "
        "controller-gen does with crd:maxDescLen=0."
    )
    return Violation(TOO_BIG_TO_STORE, message, None, limit, found)


def _stored_bytes(crd: Crd) -> int:
    """Return the size of the spec in etcd. A schema that all versions share is stored once."""
    first, *others = root_schemas(crd).values() or [{}]
    is_shared = all(json_equal(first, other) for other in others)
    return _json_bytes(crd.body.get("spec")) - (len(others) * _json_bytes(first) if is_shared else 0)


def _json_bytes(value: Any) -> int:
    """Return the size of a value as Go writes it in JSON, which escapes five more characters than Python."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, check_circular=False)
    return len(text.encode()) + sum(more * text.count(sign) for sign, more in _ESCAPED_BY_GO.items() if sign in text)


CA_BUNDLE_PLACEHOLDER = Rule(
    "ca-bundle-placeholder",
    "hazard",
    "The webhook's `caBundle` holds no certificate.",
    "Remove it, and let an injector fill it in.",
)


CA_BUNDLE_REFUSED = Rule.stopping_upgrade(
    "ca-bundle-refused",
    "From Kubernetes 1.31, an upgrade cannot give a working CRD a `caBundle` that holds no certificate.",
    "Remove it, and let an injector fill it in.",
)


def check_ca_bundle(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report a webhook's caBundle that holds no certificate."""
    if _has_placeholder(crd):
        message = (
            "The webhook's caBundle is a placeholder, so conversion fails, and from Kubernetes 1.31 so does an upgrade "
            "over a real one. Remove it, and let an injector fill it in."
        )
        yield Violation(CA_BUNDLE_PLACEHOLDER, message, None, None, client_config(crd)["caBundle"], keys=_CA_BUNDLE)


def check_ca_bundle_upgrade(crd: Crd, kube: KubeVersion, installed: Crd) -> Iterator[Violation]:
    """Report an upgrade that gives a working CRD a caBundle with no certificate, which is refused from 1.31."""
    if kube >= (1, 31) and _has_placeholder(crd) and not _has_placeholder(installed):
        message = (
            "The upgrade is refused: the webhook's caBundle holds no certificate. Remove it, and let an injector fill "
            "it in."
        )
        yield Violation(CA_BUNDLE_REFUSED, message, None, None, client_config(crd)["caBundle"], keys=_CA_BUNDLE)


def _has_placeholder(crd: Crd) -> bool:
    bundle = decode_ca_bundle(client_config(crd))
    return bool(bundle and b"-----BEGIN CERTIFICATE-----" not in bundle)


def client_config(crd: Crd) -> dict[str, Any]:
    """Return the conversion webhook's clientConfig, which is empty if the CRD has no webhook."""
    conversion = crd.conversion
    return map_at(conversion, "webhook", "clientConfig") if conversion.get("strategy") == "Webhook" else {}
