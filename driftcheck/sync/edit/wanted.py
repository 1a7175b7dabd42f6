"""Work out what a chart's CRD should say: the release's spec, except for what is the chart's own."""

from collections.abc import Collection, Iterator
from typing import Any

from driftcheck.apiserver.admit import value_at
from driftcheck.apiserver.nodes import has_one_version, storage_version
from driftcheck.model import ITEMS, VALUES, Schema, Steps, format_path
from driftcheck.normalizer.definition import Crd
from driftcheck.sync.edit.free_form import find_free_form_places, is_meant_free_form, keep_free_form
from driftcheck.sync.edit.text import UnsafeEditError
from driftcheck.values import maps_at

AllowedDrift = Collection[tuple[str | None, str]]
"""The versions and paths at which the chart is known to differ, and may."""

_SCHEMA = ("schema", "openAPIV3Schema")
_FEWEST_STRIPPED = 10


def wanted_spec(current: Crd, release: Crd, held: AllowedDrift, *, keeps_stripped: bool) -> dict[str, Any]:
    """Return the release's spec, with the chart's own webhook address and what the chart has at the places in `held`.

    With `keeps_stripped`, a chart that strips all descriptions does not get them back.
    """
    own, theirs = current.document.body.get("spec"), release.document.body["spec"]
    if current.is_legacy != release.is_legacy or not isinstance(own, dict):
        raise UnsafeEditError(
            f"its apiVersion or layout in {current.document.file} is not the release's. Copy the file"
        )
    spec = dict(own if (None, "") in held else theirs)
    spec = _set_key(spec, "conversion", _wanted_conversion(current, release, held))
    if current.spec.get("preserveUnknownFields") == release.spec.get("preserveUnknownFields"):
        spec = _set_key(spec, "preserveUnknownFields", own.get("preserveUnknownFields"))
    if "versions" not in theirs:
        return spec
    is_stripped = keeps_stripped and _count_descriptions(own) == 0 and _count_descriptions(theirs) >= _FEWEST_STRIPPED
    merged = list(_merge_versions(versions_by_name(own), versions_by_name(theirs), held, is_stripped))
    return spec | {"versions": merged}


def retired_versions(current: Crd, spec: dict[str, Any], keeps: Collection[str]) -> list[dict[str, Any]]:
    """Return, as unserved, the versions that the release dropped and that must stay: objects may be stored in them."""
    return [
        version | {"served": False, "storage": False}
        for name, version in versions_by_name(current.document.body["spec"]).items()
        if name not in versions_by_name(spec) and (name == storage_version(current.spec) or name in keeps)
    ]


def versions_by_name(spec: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the versions of a CRD's spec as written, by name."""
    return {str(version.get("name")): version for version in maps_at(spec, "versions")}


def has_webhook(crd: Crd) -> bool:
    """Return whether the CRD's conversion strategy is Webhook."""
    return bool(crd.spec["conversion"]["strategy"] == "Webhook")


def merge_conversion(own: Crd, release: Crd) -> Any:
    """Return the chart's `conversion`, with the release's conversionReviewVersions.

    A webhook's address is the chart's. The versions of the protocol are the operator's.
    """
    conversion = own.document.body["spec"].get("conversion")
    reviews = value_at(release.document.body, ("spec", "conversion", "webhook", "conversionReviewVersions"))
    if isinstance(reviews, list) and isinstance(value_at(conversion, ("webhook",)), dict):
        return conversion | {"webhook": conversion["webhook"] | {"conversionReviewVersions": reviews}}
    return conversion


def _wanted_conversion(current: Crd, release: Crd, held: AllowedDrift) -> Any:
    """Return the `conversion` to write, or raise UnsafeEditError if the strategy would have to change."""
    if has_webhook(current) != has_webhook(release) and not has_one_version(release.spec) and (None, "") not in held:
        raise UnsafeEditError(
            f"its conversion strategy in {current.document.file} differs, and a webhook's address is the chart's own. "
            "Set that by hand first"
        )
    return merge_conversion(current, release)


def _set_key(mapping: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    """Return a copy of the mapping with the key set, or without the key if the value is None."""
    return {name: each for name, each in (mapping | {key: value}).items() if name != key or value is not None}


def _merge_versions(
    own: dict[str, dict[str, Any]], theirs: dict[str, dict[str, Any]], held: AllowedDrift, is_stripped: bool
) -> Iterator[dict[str, Any]]:
    """Yield the release's versions, keeping the chart's wherever it is allowed to differ."""
    for name in theirs | own:
        is_held = (name, "") in held
        if name in own and name in theirs:
            version = own[name] if is_held else theirs[name]
            paths = {path for each, path in held if each in (name, None)}
            schemas = value_at(own[name], _SCHEMA), value_at(theirs[name], _SCHEMA)
            keeps_own = paths or is_stripped or find_free_form_places(*schemas)
            if keeps_own and all(isinstance(schema, dict) for schema in schemas):
                version = version | {"schema": {"openAPIV3Schema": _merge_schema(*schemas, (), paths, is_stripped)}}
            yield version
        elif is_held == (name in own):
            yield (theirs | own)[name]


def _merge_schema(own: Any, theirs: Any, steps: Steps, held: Collection[str], is_stripped: bool) -> Any:
    """Return the release's schema, keeping the chart's nodes at the paths in `held`, and its free-form ones."""
    if not isinstance(own, dict) or not isinstance(theirs, dict):
        return theirs
    if is_meant_free_form(own, theirs, steps):
        return own if format_path(steps) in held else keep_free_form(own, theirs)
    node: Schema = dict(own if format_path(steps) in held else theirs)
    if is_stripped:
        node.pop("description", None)
    for key, step in (("items", ITEMS), ("additionalProperties", VALUES)):
        if key in node and key in own and key in theirs:
            node[key] = _merge_schema(own[key], theirs[key], (*steps, step), held, is_stripped)
    ours, others = own.get("properties"), theirs.get("properties")
    if not isinstance(ours, dict) or not isinstance(others, dict):
        return node
    kept = {name for name in others | ours if format_path((*steps, name)) in held}
    node["properties"] = {
        name: _merge_schema(ours.get(name), others.get(name, ours.get(name)), (*steps, name), held, is_stripped)
        for name in others | ours
        if name in (ours if name in kept else others)
    }
    if kept:
        required = [name for name in node.get("required") or [] if name not in kept]
        still_required = [name for name in own.get("required") or [] if name in kept]
        node = _set_key(node, "required", required + still_required or None)
    return node


def _count_descriptions(value: Any) -> int:
    """Count the descriptions in schemas. A printer column's do not count: charts that strip the others keep them."""
    if isinstance(value, list):
        return sum(map(_count_descriptions, value))
    if not isinstance(value, dict) or "jsonPath" in value:
        return 0
    return isinstance(value.get("description"), str) + sum(map(_count_descriptions, value.values()))
