"""Traps in how a CRD is shipped."""

import json
from collections.abc import Iterator
from typing import Any

from driftcheck.crd.definition import Crd
from driftcheck.rules.lint.definition import ANNOTATION_BYTES, annotation_bytes, ca_bundle_bytes
from driftcheck.rules.rule import Claim, Line, Rule
from driftcheck.versions import KubeVersion

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


TOO_BIG_FOR_APPLY = Rule(
    "too-big-for-apply",
    "hazard",
    "Client-side apply copies the CRD into an annotation, and annotations hold 262,144 bytes. Helm is not affected.",
    "Apply it server-side, or shorten its descriptions.",
    line=Line.SIZE,
    is_measurement=True,
)


def apply_size(crd: Crd, kube: KubeVersion) -> Iterator[Claim]:
    """kubectl apply keeps a copy of the object, as Go's compact JSON, in one of its annotations."""
    own = {key: value for key, value in crd.annotations.items() if key != _LAST_APPLIED and isinstance(value, str)}
    metadata = crd.document.body.get("metadata")
    applied = crd.document.body | {"metadata": (metadata if isinstance(metadata, dict) else {}) | {"annotations": own}}
    text = json.dumps(applied, separators=(",", ":"), ensure_ascii=False)
    escapes = 5 * sum(map(text.count, "<>&")) + 3 * sum(map(text.count, "\u2028\u2029"))
    size = len(_LAST_APPLIED) + len(text.encode()) + escapes + 1 + annotation_bytes(own)
    if size > ANNOTATION_BYTES:
        message = (
            f"kubectl apply refuses this CRD: its copy in an annotation takes {size:,} of {ANNOTATION_BYTES:,} bytes. "
            "Use kubectl apply --server-side, or ServerSideApply=true in Argo CD."
        )
        yield Claim(TOO_BIG_FOR_APPLY, message, None, ANNOTATION_BYTES, size)


CA_BUNDLE_PLACEHOLDER = Rule(
    "ca-bundle-placeholder",
    "hazard",
    "The webhook's `caBundle` holds no certificate.",
    "Remove it, and let an injector fill it in.",
)


def ca_bundle(crd: Crd, kube: KubeVersion) -> Iterator[Claim]:
    client = client_config(crd)
    if (bundle := ca_bundle_bytes(client)) and b"-----BEGIN CERTIFICATE-----" not in bundle:
        message = (
            "The webhook's caBundle is a placeholder, so conversion fails, and from Kubernetes 1.31 so does an upgrade "
            "over a real one. Remove it, and let an injector fill it in."
        )
        keys = ("spec", "conversion", "webhook", "clientConfig", "caBundle")
        yield Claim(CA_BUNDLE_PLACEHOLDER, message, None, None, client["caBundle"], keys=keys)


def client_config(crd: Crd) -> dict[str, Any]:
    conversion = crd.body.get("spec", {}).get("conversion", {})
    client: dict[str, Any] = conversion.get("webhook", {}).get("clientConfig", {})
    return client if conversion.get("strategy") == "Webhook" else {}
