"""Convert an apiextensions.k8s.io/v1beta1 CRD to the layout of v1."""

from typing import Any

V1 = "apiextensions.k8s.io/v1"
V1BETA1 = "apiextensions.k8s.io/v1beta1"

# What v1beta1 may say once for all versions, and its name in a version.
SHARED_KEYS = {
    "validation": "schema",
    "subresources": "subresources",
    "additionalPrinterColumns": "additionalPrinterColumns",
    "selectableFields": "selectableFields",
}


def to_v1(document: dict[str, Any]) -> dict[str, Any]:
    """Return a v1beta1 CRD in v1's layout. Anything of the wrong type passes through, for the decoder to report."""
    old = document.get("spec")
    if document.get("apiVersion") != V1BETA1 or not isinstance(old, dict):
        return document
    spec = {key: value for key, value in old.items() if value is not None}
    shared = {new: spec.pop(key) for key, new in SHARED_KEYS.items() if key in spec}
    only = spec.pop("version", None)
    versions = spec.get("versions") or ([{"name": only, "served": True, "storage": True}] if only else [])
    if isinstance(versions, list):
        spec["versions"] = [_version_to_v1(shared | item) if isinstance(item, dict) else item for item in versions]
    spec.setdefault("scope", "Namespaced")
    spec.setdefault("preserveUnknownFields", True)
    if isinstance(spec.get("conversion"), dict):
        spec["conversion"] = _conversion_to_v1(dict(spec["conversion"]))
    return document | {"spec": spec}


def _version_to_v1(version: dict[str, Any]) -> dict[str, Any]:
    columns = version.get("additionalPrinterColumns")
    if isinstance(columns, list) and all(isinstance(column, dict) for column in columns):
        version["additionalPrinterColumns"] = [
            {"jsonPath" if key == "JSONPath" else key: value for key, value in column.items()} for column in columns
        ]
    return version


def _conversion_to_v1(conversion: dict[str, Any]) -> dict[str, Any]:
    client = conversion.pop("webhookClientConfig", None)
    reviews = conversion.pop("conversionReviewVersions", None)
    if client is not None:
        conversion["webhook"] = {"clientConfig": client, "conversionReviewVersions": reviews or ["v1beta1"]}
    return conversion
