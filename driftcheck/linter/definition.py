"""The API server's checks on the parts of a CRD outside its schemas."""

import base64
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from driftcheck.apiserver.metadata import is_dns_1035_label, is_dns_subdomain, is_label_value, is_qualified_name
from driftcheck.linter.cel_entries import schema_at
from driftcheck.linter.structure import KEYWORD_FORBIDDEN
from driftcheck.linter.visit import schema_nodes
from driftcheck.normalizer import legacy
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import field_at, map_at, quote_value, text_at
from driftcheck.versions import KubeVersion

ANNOTATION_BYTES = 262_144
_LABEL_ADVICE = "Use up to 63 lower-case letters, digits and hyphens, starting with a letter"
_COLUMN_TYPES = ("boolean", "date", "integer", "number", "string")
_COLUMN_FORMATS = ("byte", "date", "date-time", "double", "float", "int32", "int64", "password")
_SCALE_PATHS = {
    "specReplicasPath": (".spec.",),
    "statusReplicasPath": (".status.",),
    "labelSelectorPath": (".spec.", ".status."),
}
_APPROVAL = "api-approved.kubernetes.io"


def _report_refusal(rule: Rule, fault: str, advice: str, *keys: str | int) -> Violation:
    return Violation(rule, f"The CRD is refused: {fault}. {advice}.", keys=keys)


API_VERSION_UNSUPPORTED = Rule.stopping_install(
    "api-version-unsupported",
    "The target Kubernetes does not serve the CRD's `apiVersion`. v1beta1 was removed in 1.22.",
    "Use `apiextensions.k8s.io/v1`, or pass the right `--kube-version`.",
)


def check_api_version(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report an apiVersion that this Kubernetes does not serve, or a `preserveUnknownFields` that it does not allow."""
    written, refuse = crd.body.get("apiVersion"), partial(_report_refusal, API_VERSION_UNSUPPORTED)
    if crd.is_legacy and kube >= (1, 22):
        yield refuse(f"Kubernetes 1.22 and later do not serve {written}", f"Convert it to {legacy.V1}", "apiVersion")
    elif written == legacy.V1 and kube < (1, 16):
        yield refuse(f"Kubernetes before 1.16 does not serve {written}", "Require a newer Kubernetes", "apiVersion")
    elif written not in (legacy.V1, legacy.V1BETA1):
        yield refuse(f"{quote_value(written)} is not the apiVersion of a CRD", f"Use {legacy.V1}", "apiVersion")
    if not field_at(crd.body, "spec", "preserveUnknownFields"):
        return
    if not crd.is_legacy:
        fault = "preserveUnknownFields cannot be true in v1"
        advice = "Remove it, and set x-kubernetes-preserve-unknown-fields in the schema"
    elif crd.spec["conversion"]["strategy"] == "Webhook" or any(
        "default" in node.schema for _, node in schema_nodes(crd)
    ):
        fault = "defaults and conversion webhooks need pruning, which v1beta1 leaves off"
        advice = "Set preserveUnknownFields: false"
    else:
        return
    yield _report_refusal(KEYWORD_FORBIDDEN, fault, advice, "spec", "preserveUnknownFields")


METADATA_INVALID = Rule.stopping_install(
    "metadata-invalid",
    "A label or annotation is not valid, or a Kubernetes-owned group lacks its approval.",
    "Correct the label or annotation that the message names.",
)


def check_metadata(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report invalid labels and annotations, and a Kubernetes-owned group that lacks its approval."""
    refuse = partial(_report_refusal, METADATA_INVALID)
    labels, annotations = map_at(crd.body, "metadata", "labels"), map_at(crd.body, "metadata", "annotations")
    for section, key in [*(("labels", key) for key in labels), *(("annotations", key) for key in annotations)]:
        if not is_qualified_name(key if section == "labels" else key.lower()):
            advice = "Use an optional domain and a slash, then up to 63 letters, digits, '-', '_' and '.'"
            yield refuse(f"{quote_value(key)} is not a valid key of {section}", advice, "metadata", section, key)
    for key, value in labels.items():
        if not is_label_value(value):
            advice = "Use up to 63 letters, digits, '-', '_' and '.'; in a chart's version, replace '+' with '_'"
            yield refuse(f"the label value {quote_value(value)} is not valid", advice, "metadata", "labels", key)
    if annotation_bytes(annotations) > ANNOTATION_BYTES:
        yield refuse(f"its annotations exceed {ANNOTATION_BYTES:,} bytes", "Shorten them", "metadata", "annotations")
    is_protected = re.search(r"(^|\.)(k8s|kubernetes)\.io$", text_at(crd.body, "spec", "group"))
    is_approved = re.match(r"unapproved|\w[\w+.-]*://[^/\s]", annotations.get(_APPROVAL, ""))
    if is_protected and not crd.is_legacy and not is_approved:
        advice = f"Annotate it {_APPROVAL} with the approval's URL, or a reason that starts with 'unapproved'"
        yield refuse("its group belongs to the Kubernetes project", advice, "metadata", "annotations")


def annotation_bytes(annotations: dict[str, str]) -> int:
    """Return the size of the annotations, as the server counts it for its limit."""
    return sum(len((key + value).encode()) for key, value in annotations.items())


NAMES_INVALID = Rule.stopping_install(
    "names-invalid",
    "The name, group, scope or one of `names` is not valid.",
    "Use DNS labels, and name the CRD `PLURAL.GROUP`.",
)


def check_names(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report an invalid name, group, scope or entry of `spec.names`."""
    spec, refuse = crd.body.get("spec", {}), partial(_report_refusal, NAMES_INVALID)
    given, group = spec.get("names", {}), spec.get("group", "")
    if not is_dns_subdomain(group) or "." not in group:
        fault = f"the group {quote_value(group)} is not valid"
        yield refuse(fault, "Use a lower-case domain with a dot", "spec", "group")
    expected = f"{given.get('plural', '')}.{group}"
    if field_at(crd.body, "metadata", "name") != expected or len(expected) > 253:
        advice = f"Name it {quote_value(expected)}"
        yield refuse("its name must be its plural, a dot and its group", advice, "metadata", "name")
    if spec.get("scope") not in ("Namespaced", "Cluster"):
        yield refuse(f"{quote_value(spec.get('scope'))} is not a scope", "Use Namespaced or Cluster", "spec", "scope")
    kind = given.get("kind", "")
    checked = [("plural", given.get("plural", "")), ("kind", kind)]
    checked += [(key, given[key]) for key in ("singular", "listKind") if given.get(key)]
    checked += [("listKind", kind + "List")] if len(kind) > 59 and not given.get("listKind") else []
    checked += [(key, name) for key in ("shortNames", "categories") for name in given.get(key, ())]
    for key, name in checked:
        is_kind = key in ("kind", "listKind")
        if not is_dns_1035_label(name.lower() if is_kind else name):
            advice = _LABEL_ADVICE.replace("lower-case ", "") if is_kind else _LABEL_ADVICE
            yield refuse(f"{quote_value(name)} is not valid as names.{key}", advice, "spec", "names", key)
    if kind and given.get("listKind") == kind:
        yield refuse("kind and listKind are the same", "Remove listKind", "spec", "names", "listKind")


VERSIONS_INVALID = Rule.stopping_install(
    "versions-invalid",
    "The versions lack a schema, a valid name, or a single storage version.",
    "Give each version a name and a schema, and one of them `storage: true`.",
)


def check_versions(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report faults in the list of versions, and in each one's columns, scale paths and selectable fields."""
    spec, refuse = crd.body.get("spec", {}), partial(_report_refusal, VERSIONS_INVALID)
    listed = spec.get("versions", [])
    if (stored := sum(bool(version.get("storage")) for version in listed)) != 1:
        yield refuse(f"{stored} versions have storage: true", "Set it on exactly one", "spec", "versions")
    if len({version.get("name") for version in listed}) < len(listed):
        yield refuse("two versions have the same name", "Remove one", "spec", "versions")
    first = field_at(crd.document.body, "spec", "version")
    if crd.is_legacy and listed and first and first != listed[0].get("name"):
        yield refuse("spec.version is not the first of spec.versions", "Remove spec.version", "spec", "version")
    needs_schema = not (crd.is_legacy and spec.get("preserveUnknownFields"))
    for version in listed:
        violations = [*_check_version(version, needs_schema), *_check_columns(version), *_check_scale(version)]
        violations += _check_selectable_fields(version) if kube >= (1, 31) else ()
        yield from (violation._replace(version=version.get("name", "")) for violation in violations)


def _check_version(version: dict[str, Any], needs_schema: bool) -> Iterator[Violation]:
    refuse, warning = partial(_report_refusal, VERSIONS_INVALID), version.get("deprecationWarning")
    if not is_dns_1035_label(version.get("name", "")):
        yield refuse(f"{quote_value(version.get('name'))} is not valid as a version's name", _LABEL_ADVICE, "name")
    if needs_schema and "openAPIV3Schema" not in version.get("schema", {}):
        yield refuse("this version has no schema", "Add schema.openAPIV3Schema", "schema")
    if warning is not None and not (
        version.get("deprecated") and 0 < len(warning.encode()) <= 256 and warning.isprintable()
    ):
        advice = "Set deprecated: true, and write one line of up to 256 bytes"
        yield refuse("its deprecationWarning is not valid", advice, "deprecationWarning")


COLUMN_INVALID = Rule.stopping_install(
    "column-invalid",
    "A printer column lacks a name, a known type or a path.",
    "Correct the column that the message names.",
)


def _check_columns(version: dict[str, Any]) -> Iterator[Violation]:
    for index, column in enumerate(version.get("additionalPrinterColumns", [])):
        if not column.get("name"):
            advice = "Give it a name"
        elif column.get("type") not in _COLUMN_TYPES:
            advice = f"Give it one of the types {', '.join(_COLUMN_TYPES)}"
        elif column.get("format") and column["format"] not in _COLUMN_FORMATS:
            advice = f"Give it no format, or one of {', '.join(_COLUMN_FORMATS)}"
        elif not column.get("jsonPath", "").startswith("."):
            advice = "Give it a jsonPath that starts with a dot"
        else:
            continue
        fault = f"the printer column {quote_value(column.get('name'))} is not valid"
        yield _report_refusal(COLUMN_INVALID, fault, advice, "additionalPrinterColumns", index)


SCALE_INVALID = Rule.stopping_install(
    "scale-invalid",
    "A path of the scale subresource is missing, or outside `.spec` or `.status`.",
    "Correct the path.",
)


def _check_scale(version: dict[str, Any]) -> Iterator[Violation]:
    scale = field_at(version, "subresources", "scale")
    for key, starts in _SCALE_PATHS.items() if scale is not None else ():
        path = scale.get(key, "")
        if not path.startswith(starts) and (path or key != "labelSelectorPath"):
            advice = f"Give a path under {' or '.join(starts)}".rstrip(".")
            yield _report_refusal(SCALE_INVALID, f"{key} is {quote_value(path)}", advice, "subresources", "scale", key)


SELECTABLE_FIELD_INVALID = Rule.stopping_install(
    "selectable-field-invalid",
    "A selectable field is not a declared scalar, is repeated, or is one too many.",
    "List up to 8 strings, integers or booleans.",
)


def _check_selectable_fields(version: dict[str, Any]) -> Iterator[Violation]:
    rule, paths = SELECTABLE_FIELD_INVALID, [item.get("jsonPath", "") for item in version.get("selectableFields", [])]
    if len(paths) > 8 or len(set(paths)) < len(paths):
        yield _report_refusal(rule, "selectableFields are repeated, or more than 8", "Remove some", "selectableFields")
    for index, path in enumerate(paths):
        field = schema_at(map_at(version, "schema", "openAPIV3Schema"), path) or {}
        if field.get("type") not in ("string", "integer", "boolean") or "[" in path or path.startswith(".metadata."):
            advice = "Name a declared string, integer or boolean outside metadata and lists"
            yield _report_refusal(rule, f"{quote_value(path)} cannot be selected by", advice, "selectableFields", index)


CONVERSION_INVALID = Rule.stopping_install(
    "conversion-invalid",
    "The conversion strategy and its webhook do not fit together.",
    "Give `Webhook` one HTTPS address or Service, and `conversionReviewVersions: [v1]`.",
)


def check_conversion(crd: Crd, kube: KubeVersion) -> Iterator[Violation]:
    """Report an invalid conversion strategy or webhook."""
    written = field_at(crd.body, "spec", "conversion")
    for fault, advice in _find_conversion_faults(written) if written is not None else ():
        yield _report_refusal(CONVERSION_INVALID, fault, advice, "spec", "conversion")


def _find_conversion_faults(written: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each fault of `spec.conversion`, with its advice."""
    strategy, webhook = written.get("strategy"), written.get("webhook", {})
    client, reviews = webhook.get("clientConfig", {}), webhook.get("conversionReviewVersions", [])
    if strategy not in ("None", "Webhook"):
        yield f"{quote_value(strategy)} is not a conversion strategy", "Use None or Webhook"
    if strategy != "Webhook":
        if "clientConfig" in webhook or reviews:
            yield "it has a conversion webhook but not that strategy", "Set strategy: Webhook, or remove webhook"
        return
    is_repeated = len(set(reviews)) < len(reviews)
    if not {"v1", "v1beta1"} & set(reviews) or is_repeated or not all(map(is_dns_1035_label, reviews)):
        yield "conversionReviewVersions is not valid", "List v1, and nothing twice"
    if ("url" in client) == ("service" in client):
        yield "the webhook's clientConfig needs exactly one of url and service", "Give one"
    elif "url" in client and not re.fullmatch(r"(?i)https://[^/?#@\s]+(/[^?#]*)?\??#?", client["url"]):
        yield "the webhook's url is not valid", "Use https://host/path, with no user, query or fragment"
    elif (service := client.get("service")) is not None:
        path = service.get("path") or "/"
        segments = path[1:].removesuffix("/").split("/") if path != "/" else []
        if not service.get("name") or not service.get("namespace") or not 0 < service.get("port", 443) < 65536:
            yield "the webhook's service is not valid", "Give its name, its namespace and a port from 1 to 65535"
        if not path.startswith("/") or not all(map(is_dns_subdomain, segments)):
            fault = f"the webhook's path {quote_value(path)} is not valid"
            yield fault, "Start it with a slash, and use lower-case segments"
    if decode_ca_bundle(client) is None:
        yield "the webhook's caBundle is not base64", "Encode the certificate, or leave it for an injector to fill in"


def decode_ca_bundle(client: dict[str, Any]) -> bytes | None:
    """Decode a webhook's caBundle, or return None if it is not base64."""
    try:
        return base64.b64decode(re.sub(r"[\r\n]", "", client.get("caBundle", "")), validate=True)
    except ValueError:
        return None
