"""Check what the server demands of every resource, whatever its schema says: its kind, name, labels and annotations."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from driftcheck.apiserver.formats import DNS_LABEL, DNS_SUBDOMAIN
from driftcheck.apiserver.refusal import Refusal, RefusalKind
from driftcheck.model import Steps

_ANNOTATION_BYTES = 256 * 1024
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_WORD_ADVICE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


def is_dns_label(text: str) -> bool:
    """Tell whether the text is an RFC 1123 label."""
    return len(text) <= 63 and bool(re.fullmatch(DNS_LABEL, text))


def is_dns_1035_label(text: str) -> bool:
    """Tell whether the text is an RFC 1035 label, which must start with a letter."""
    return is_dns_label(text) and text[0].isalpha()


def is_dns_subdomain(text: str) -> bool:
    """Tell whether the text is an RFC 1123 subdomain."""
    return len(text) <= 253 and bool(re.fullmatch(DNS_SUBDOMAIN, text))


def is_qualified_name(text: str) -> bool:
    """Tell whether the text is a name with an optional domain prefix, as a label's key must be."""
    prefix, slash, name = text.rpartition("/")
    return bool(re.fullmatch(_WORD, name)) and (not slash or is_dns_subdomain(prefix))


def is_label_value(text: str) -> bool:
    """Tell whether the text is valid as a label's value."""
    return not text or bool(re.fullmatch(_WORD, text))


def as_prefix(is_valid: Callable[[str], bool]) -> Callable[[str], bool]:
    """Adapt a check of names to the start of a name. The server replaces a last dash, and the character before it."""
    return lambda text: is_valid(text[:-2] + "a" if len(text) > 1 and text.endswith("-") else text)


def check_name(metadata: dict[str, Any]) -> Iterator[Refusal]:
    """Yield the refusal of a new object's name, if any. That of an embedded resource is held to less."""
    advice = "at most 253 lower-case letters, digits, '-' or '.', with a letter or digit at each end"
    if not metadata.get("name"):
        yield _build_refusal(("metadata", "name"), "is required")
    for field, is_valid in (("generateName", as_prefix(is_dns_subdomain)), ("name", is_dns_subdomain)):
        if (name := _get_text(metadata, field)) and not is_valid(name):
            yield _build_refusal(("metadata", field), f"is not a valid name: use {advice}")
            return


def check_resource(resource: dict[str, Any], keys: Steps) -> Iterator[Refusal]:
    """Yield the refusals of a resource's apiVersion, kind and metadata. Wrong types are left to the schema."""
    for field in ("apiVersion", "kind"):
        if resource.get(field) in (None, ""):
            yield _build_refusal((*keys, field), "is required")
    if _get_text(resource, "apiVersion").count("/") > 1:
        yield _build_refusal((*keys, "apiVersion"), "is not of the form group/version")
    if (kind := _get_text(resource, "kind")) and not is_dns_1035_label(kind.lower()):
        why = "is not a valid kind: use letters, digits and '-', starting with a letter"
        yield _build_refusal((*keys, "kind"), why)
    if isinstance(metadata := resource.get("metadata"), dict):
        for check in (_check_name_and_namespace, _check_labels, _check_annotations, _check_finalizers, _check_owners):
            yield from (_build_refusal((*keys, "metadata", *below), reason) for below, reason in check(metadata))


def _build_refusal(keys: Steps, reason: str) -> Refusal:
    return Refusal(keys, reason, fault=RefusalKind.UNFORGIVEN)


def _get_text(mapping: dict[str, Any], field: str) -> str:
    """Return a field's text. It is empty for a value of another type, and for an `UnknownValue`."""
    value = mapping.get(field)
    return value if type(value) is str else ""


def _get_typed(metadata: dict[str, Any], field: str, kind: type) -> Any:
    """Return a field if it has this type, and otherwise an empty value of the type."""
    return value if isinstance(value := metadata.get(field), kind) else kind()


def _check_name_and_namespace(metadata: dict[str, Any]) -> Iterator[tuple[Steps, str]]:
    for field in ("name", "generateName"):
        name = _get_text(metadata, field)
        if "/" in name or "%" in name or (field == "name" and name in (".", "..")):
            yield (field,), "is not a valid name: it cannot be part of a URL"
    if (namespace := _get_text(metadata, "namespace")) and not is_dns_label(namespace):
        yield ("namespace",), "is not a valid namespace"


def _check_labels(metadata: dict[str, Any]) -> Iterator[tuple[Steps, str]]:
    for key, value in _get_typed(metadata, "labels", dict).items():
        if not is_qualified_name(key):
            yield ("labels", key), f"is not a valid key: after any prefix/, use {_WORD_ADVICE}"
        elif type(value) is str and not is_label_value(value):
            yield ("labels", key), f"is not a valid label: use {_WORD_ADVICE}"


def _check_annotations(metadata: dict[str, Any]) -> Iterator[tuple[Steps, str]]:
    size = 0
    for key, value in _get_typed(metadata, "annotations", dict).items():
        size += len(f"{key}{value}".encode(errors="replace"))
        if not is_qualified_name(key.lower()):
            yield ("annotations", key), f"is not a valid key: after any prefix/, use {_WORD_ADVICE}"
    if size > _ANNOTATION_BYTES:
        yield ("annotations",), f"must have at most {_ANNOTATION_BYTES:,} bytes"


def _check_finalizers(metadata: dict[str, Any]) -> Iterator[tuple[Steps, str]]:
    finalizers = _get_typed(metadata, "finalizers", list)
    for index, name in enumerate(finalizers):
        if type(name) is str and not is_qualified_name(name):
            yield ("finalizers", index), "is not a valid finalizer"
    if "orphan" in finalizers and "foregroundDeletion" in finalizers:
        yield ("finalizers",), "cannot have both orphan and foregroundDeletion"


def _check_owners(metadata: dict[str, Any]) -> Iterator[tuple[Steps, str]]:
    controllers = set()
    for index, owner in enumerate(_get_typed(metadata, "ownerReferences", list)):
        if isinstance(owner, dict):
            missing = (field for field in ("apiVersion", "kind", "name", "uid") if not owner.get(field))
            yield from ((("ownerReferences", index, field), "is required") for field in missing)
            if owner.get("controller") is True:
                controllers.add(str(owner.get("uid")))
    if len(controllers) > 1:
        yield ("ownerReferences",), "can have only one controller"
