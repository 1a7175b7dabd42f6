"""What the server demands of every resource, whatever its schema says: its kind, name, labels and annotations."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from driftcheck.apiserver.formats import DNS_LABEL, DNS_SUBDOMAIN
from driftcheck.apiserver.refusal import Fault, Refusal
from driftcheck.model import Steps

_ANNOTATION_BYTES = 256 * 1024
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_WORD_ADVICE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


def is_dns_label(text: str) -> bool:
    return len(text) <= 63 and bool(re.fullmatch(DNS_LABEL, text))


def is_dns_1035_label(text: str) -> bool:
    return is_dns_label(text) and text[0].isalpha()


def is_dns_subdomain(text: str) -> bool:
    return len(text) <= 253 and bool(re.fullmatch(DNS_SUBDOMAIN, text))


def is_qualified_name(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(re.fullmatch(_WORD, name)) and (not slash or is_dns_subdomain(prefix))


def is_label_value(text: str) -> bool:
    return not text or bool(re.fullmatch(_WORD, text))


def as_prefix(is_valid: Callable[[str], bool]) -> Callable[[str], bool]:
    """The same check for the start of a name. The server replaces a last dash, and the character before it."""
    return lambda text: is_valid(text[:-2] + "a" if len(text) > 1 and text.endswith("-") else text)


def name_refusals(metadata: dict[str, Any]) -> Iterator[Refusal]:
    """The name of a new object. That of an embedded resource is held to less."""
    advice = "at most 253 lower-case letters, digits, '-' or '.', with a letter or digit at each end"
    if not metadata.get("name"):
        yield _refusal(("metadata", "name"), "is required")
    for field, is_valid in (("generateName", as_prefix(is_dns_subdomain)), ("name", is_dns_subdomain)):
        if (name := _text(metadata, field)) and not is_valid(name):
            yield _refusal(("metadata", field), f"is not a valid name: use {advice}")
            return


def resource_refusals(resource: dict[str, Any], keys: Steps) -> Iterator[Refusal]:
    """Fields of the wrong type are left to the schema."""
    for field in ("apiVersion", "kind"):
        if resource.get(field) in (None, ""):
            yield _refusal((*keys, field), "is required")
    if _text(resource, "apiVersion").count("/") > 1:
        yield _refusal((*keys, "apiVersion"), "is not of the form group/version")
    if (kind := _text(resource, "kind")) and not is_dns_1035_label(kind.lower()):
        yield _refusal((*keys, "kind"), "is not a valid kind: use letters, digits and '-', starting with a letter")
    if isinstance(metadata := resource.get("metadata"), dict):
        for check in (_identity, _labels, _annotations, _finalizers, _owners):
            yield from (_refusal((*keys, "metadata", *below), reason) for below, reason in check(metadata))


def _refusal(keys: Steps, reason: str) -> Refusal:
    return Refusal(keys, reason, fault=Fault.UNFORGIVEN)


def _text(mapping: dict[str, Any], field: str) -> str:
    """Empty for a value of another type, and for one that is `Unknown`."""
    value = mapping.get(field)
    return value if type(value) is str else ""


def _typed(metadata: dict[str, Any], field: str, kind: type) -> Any:
    return value if isinstance(value := metadata.get(field), kind) else kind()


def _identity(metadata: dict[str, Any]) -> Iterator[tuple[Steps, str]]:
    for field in ("name", "generateName"):
        name = _text(metadata, field)
        if "/" in name or "%" in name or (field == "name" and name in (".", "..")):
            yield (field,), "is not a valid name: it cannot be part of a URL"
    if (namespace := _text(metadata, "namespace")) and not is_dns_label(namespace):
        yield ("namespace",), "is not a valid namespace"


def _labels(metadata: dict[str, Any]) -> Iterator[tuple[Steps, str]]:
    for key, value in _typed(metadata, "labels", dict).items():
        if not is_qualified_name(key):
            yield ("labels", key), f"is not a valid key: after any prefix/, use {_WORD_ADVICE}"
        elif type(value) is str and not is_label_value(value):
            yield ("labels", key), f"is not a valid label: use {_WORD_ADVICE}"


def _annotations(metadata: dict[str, Any]) -> Iterator[tuple[Steps, str]]:
    size = 0
    for key, value in _typed(metadata, "annotations", dict).items():
        size += len(f"{key}{value}".encode(errors="replace"))
        if not is_qualified_name(key.lower()):
            yield ("annotations", key), f"is not a valid key: after any prefix/, use {_WORD_ADVICE}"
    if size > _ANNOTATION_BYTES:
        yield ("annotations",), f"must have at most {_ANNOTATION_BYTES:,} bytes"


def _finalizers(metadata: dict[str, Any]) -> Iterator[tuple[Steps, str]]:
    finalizers = _typed(metadata, "finalizers", list)
    for index, name in enumerate(finalizers):
        if type(name) is str and not is_qualified_name(name):
            yield ("finalizers", index), "is not a valid finalizer"
    if "orphan" in finalizers and "foregroundDeletion" in finalizers:
        yield ("finalizers",), "cannot have both orphan and foregroundDeletion"


def _owners(metadata: dict[str, Any]) -> Iterator[tuple[Steps, str]]:
    controllers = set()
    for index, owner in enumerate(_typed(metadata, "ownerReferences", list)):
        if isinstance(owner, dict):
            missing = (field for field in ("apiVersion", "kind", "name", "uid") if not owner.get(field))
            yield from ((("ownerReferences", index, field), "is required") for field in missing)
            if owner.get("controller") is True:
                controllers.add(str(owner.get("uid")))
    if len(controllers) > 1:
        yield ("ownerReferences",), "can have only one controller"
