"""What a chart's CRD is to say: the release's spec, but for what is the chart's own."""

from collections.abc import Collection, Iterator
from typing import Any

from driftcheck.apiserver.admit import value_at
from driftcheck.apiserver.nodes import has_one_version, storage_version
from driftcheck.crd.definition import Crd
from driftcheck.mend.text import UnsafeError
from driftcheck.model import ITEMS, VALUES, Schema, Steps, path_text

Held = Collection[tuple[str | None, str]]
"""The versions and paths at which the chart is known to differ, and may."""

_SCHEMA = ("schema", "openAPIV3Schema")
_FEWEST_STRIPPED = 10


def wanted_spec(current: Crd, release: Crd, held: Held, *, keeps_stripped: bool) -> dict[str, Any]:
    own, theirs = current.document.body.get("spec"), release.document.body["spec"]
    if current.is_legacy != release.is_legacy or not isinstance(own, dict):
        raise UnsafeError(f"its apiVersion or layout in {current.document.file} is not the release's. Copy the file")
    spec = dict(own if (None, "") in held else theirs)
    spec = _with(spec, "conversion", _conversion(current, release, held))
    if current.spec.get("preserveUnknownFields") == release.spec.get("preserveUnknownFields"):
        spec = _with(spec, "preserveUnknownFields", own.get("preserveUnknownFields"))
    if "versions" not in theirs:
        return spec
    is_stripped = keeps_stripped and _descriptions(own) == 0 and _descriptions(theirs) >= _FEWEST_STRIPPED
    return spec | {"versions": list(_versions(by_name(own), by_name(theirs), held, is_stripped))}


def unserved(current: Crd, spec: dict[str, Any], keeps: Collection[str]) -> list[dict[str, Any]]:
    """The versions that the release dropped and that must stay, since objects may be stored in them."""
    return [
        version | {"served": False, "storage": False}
        for name, version in by_name(current.document.body["spec"]).items()
        if name not in by_name(spec) and (name == storage_version(current.spec) or name in keeps)
    ]


def by_name(spec: dict[str, Any]) -> dict[str, dict[str, Any]]:
    versions = spec.get("versions")
    listed = versions if isinstance(versions, list) else []
    return {str(version.get("name")): version for version in listed if isinstance(version, dict)}


def has_webhook(crd: Crd) -> bool:
    return bool(crd.spec["conversion"]["strategy"] == "Webhook")


def own_conversion(own: Crd, release: Crd) -> Any:
    """A webhook's address is the chart's. The versions of the protocol are the operator's."""
    conversion = own.document.body["spec"].get("conversion")
    reviews = value_at(release.document.body, ("spec", "conversion", "webhook", "conversionReviewVersions"))
    if isinstance(reviews, list) and isinstance(value_at(conversion, ("webhook",)), dict):
        return conversion | {"webhook": conversion["webhook"] | {"conversionReviewVersions": reviews}}
    return conversion


def _conversion(current: Crd, release: Crd, held: Held) -> Any:
    if has_webhook(current) != has_webhook(release) and not has_one_version(release.spec) and (None, "") not in held:
        raise UnsafeError(
            f"its conversion strategy in {current.document.file} differs, and a webhook's address is the chart's own. "
            "Set that by hand first"
        )
    return own_conversion(current, release)


def _with(mapping: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    """Without the key where the value is None."""
    return {name: each for name, each in (mapping | {key: value}).items() if name != key or value is not None}


def _versions(
    own: dict[str, dict[str, Any]], theirs: dict[str, dict[str, Any]], held: Held, is_stripped: bool
) -> Iterator[dict[str, Any]]:
    for name in theirs | own:
        is_held = (name, "") in held
        if name in own and name in theirs:
            version = own[name] if is_held else theirs[name]
            paths = {path for each, path in held if each in (name, None)}
            schemas = value_at(own[name], _SCHEMA), value_at(theirs[name], _SCHEMA)
            if (paths or is_stripped) and all(isinstance(schema, dict) for schema in schemas):
                version = version | {"schema": {"openAPIV3Schema": _schema(*schemas, (), paths, is_stripped)}}
            yield version
        elif is_held == (name in own):
            yield (theirs | own)[name]


def _schema(own: Any, theirs: Any, steps: Steps, held: Collection[str], is_stripped: bool) -> Any:
    if not isinstance(own, dict) or not isinstance(theirs, dict):
        return theirs
    node: Schema = dict(own if path_text(steps) in held else theirs)
    if is_stripped:
        node.pop("description", None)
    for key, step in (("items", ITEMS), ("additionalProperties", VALUES)):
        if key in node and key in own and key in theirs:
            node[key] = _schema(own[key], theirs[key], (*steps, step), held, is_stripped)
    ours, others = own.get("properties"), theirs.get("properties")
    if not isinstance(ours, dict) or not isinstance(others, dict):
        return node
    kept = {name for name in others | ours if path_text((*steps, name)) in held}
    node["properties"] = {
        name: _schema(ours.get(name), others.get(name, ours.get(name)), (*steps, name), held, is_stripped)
        for name in others | ours
        if name in (ours if name in kept else others)
    }
    if kept:
        required = [name for name in node.get("required") or [] if name not in kept]
        node = _with(node, "required", required + [name for name in own.get("required") or [] if name in kept] or None)
    return node


def _descriptions(value: Any) -> int:
    """Those of schemas. A printer column's stay even in charts that strip these."""
    if isinstance(value, list):
        return sum(map(_descriptions, value))
    if not isinstance(value, dict) or "jsonPath" in value:
        return 0
    return isinstance(value.get("description"), str) + sum(map(_descriptions, value.values()))
