"""Traps in how a CRD is shipped."""

import json
from collections.abc import Iterator
from typing import Any

from driftcheck.linter.definition import ANNOTATION_BYTES, annotation_bytes, ca_bundle_bytes
from driftcheck.model import Claim
from driftcheck.normalize.crd import Bundle, Crd, Rendering
from driftcheck.values import show
from driftcheck.versions import KubeVersion

SECRET_BYTES = 1_048_576
_NEAR = 0.9
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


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
        yield Claim("too-big-for-apply", message, None, ANNOTATION_BYTES, size)


def ca_bundle(crd: Crd, kube: KubeVersion) -> Iterator[Claim]:
    client = _client_config(crd)
    if (bundle := ca_bundle_bytes(client)) and b"-----BEGIN CERTIFICATE-----" not in bundle:
        message = (
            "The webhook's caBundle is a placeholder, so conversion fails, and from Kubernetes 1.31 so does an upgrade "
            "over a real one. Remove it, and let an injector fill it in."
        )
        keys = ("spec", "conversion", "webhook", "clientConfig", "caBundle")
        yield Claim("ca-bundle-placeholder", message, None, None, client["caBundle"], keys=keys)


def webhook_service(crd: Crd, rendering: Rendering | None) -> Iterator[Claim]:
    service = _client_config(crd).get("service")
    if rendering and service and (service.get("namespace"), service.get("name")) not in rendering.services:
        address = f"{service.get('namespace')}/{service.get('name')}"
        message = (
            f"Conversion fails unless something else creates the Service {show(address)}: the chart does not. "
            + ("Move the CRD from crds/ to the templates, and template" if crd.placement == "crds" else "Template")
            + " the webhook's service name and namespace."
        )
        keys = ("spec", "conversion", "webhook", "clientConfig", "service")
        yield Claim("webhook-service-missing", message, None, None, address, keys=keys)


def bundle_claims(bundle: Bundle) -> Iterator[Claim]:
    """Claims about no one CRD."""
    size = bundle.rendering.secret_bytes() if bundle.rendering else 0
    if size > SECRET_BYTES * _NEAR:
        is_over = size > SECRET_BYTES
        message = (
            f"helm install {'fails' if is_over else 'is close to failing'}: the release takes about {size:,} of the "
            f"{SECRET_BYTES:,} bytes that its Secret can hold. Move the CRDs to a subchart's crds/, or shorten "
            "descriptions."
        )
        yield Claim("release-too-big" if is_over else "release-nearly-too-big", message, None, SECRET_BYTES, size)
    for document in bundle.swallowed:
        message = f"A CRD is lost: {document.file} has two objects with no --- between them, and only the last counts."
        yield Claim("key-duplicated", message, None, None, "kind")


def _client_config(crd: Crd) -> dict[str, Any]:
    conversion = crd.body.get("spec", {}).get("conversion", {})
    client: dict[str, Any] = conversion.get("webhook", {}).get("clientConfig", {})
    return client if conversion.get("strategy") == "Webhook" else {}
