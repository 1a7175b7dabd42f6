"""Reuses an earlier run's analysis where every input has the same content."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from driftcheck.apiserver.unknown import find_unknown_values
from driftcheck.config.target import names_cluster
from driftcheck.engine.paths import add_disk_path
from driftcheck.inputs.fetch import FetchedSides
from driftcheck.inputs.findings import Analysis
from driftcheck.inputs.request import CheckKind, CheckRequest
from driftcheck.model import Finding, Location, Unchecked
from driftcheck.runtime.cache import Key, digest
from driftcheck.runtime.context import Runtime

if TYPE_CHECKING:
    from driftcheck.normalizer.resource import ResourceSet


def analyze_cached(runtime: Runtime, request: CheckRequest, sides: FetchedSides) -> Analysis:
    """Return the analysis of the fetched sides, from the cache if it is there."""
    manifests, stored = _read_object_files(runtime, request)
    key = None if _is_live(request, sides) else _build_key(request, sides, manifests, stored)
    if key and (cached := runtime.cache.get_json(key)):
        found = _restore(cached)
    else:
        # A cached answer needs none of the steps, and importing them takes a fifth of a render.
        from driftcheck.engine.analyze import analyze

        found = analyze(runtime, request, sides, manifests, stored)
        if key:
            runtime.cache.put_json(key, found)
    return replace(found, findings=tuple(add_disk_path(each, sides.candidate.content.root) for each in found.findings))


def _restore(saved: dict[str, Any]) -> Analysis:
    """Rebuild an analysis from its JSON. msgspec could, but importing it would be a tenth of a cached run."""

    def finding(fields: dict[str, Any]) -> Finding:
        fields["location"] = fields["location"] and Location(**fields["location"])
        fields["commands"] = tuple(map(tuple, fields["commands"]))
        return Finding(**fields)

    fields: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}
    fields["findings"] = tuple(map(finding, saved["findings"]))
    fields["unchecked"] = tuple(Unchecked(**each) for each in saved["unchecked"])
    return Analysis(**fields)


def _read_object_files(runtime: Runtime, request: CheckRequest) -> tuple[ResourceSet | None, ResourceSet | None]:
    """Read the manifests, and those of the stored objects that are not in a cluster."""
    manifests = list(request.target.manifests)
    stored = [entry for entry in request.target.stored if not names_cluster(entry)]
    if not manifests and not stored:
        return None, None
    from driftcheck.inputs.object_files import read_objects

    return read_objects(runtime, request, manifests, "--manifests"), read_objects(runtime, request, stored, "--stored")


def _is_live(request: CheckRequest, sides: FetchedSides) -> bool:
    """Tell whether the check asks a server, whose answer no cache key can stand for."""
    has_cluster = any(side.source.is_cluster for side in (*sides.references, sides.candidate))
    return request.prove or has_cluster or any(map(names_cluster, request.target.stored))


def _build_key(request: CheckRequest, sides: FetchedSides, *objects: ResourceSet | None) -> Key:
    target = request.target
    return [
        "result",
        [request.kind.name, request.kube_version, request.may_lack_crds],
        [target.deployer, target.namespace, target.release_name],
        [
            (side.key, side.side.source, side.side.version, side.content.is_traceable)
            for side in (*sides.references, sides.candidate)
        ],
        [each and _build_objects_key(each) for each in objects],
        _build_advice_key(request, sides) if request.kind is CheckKind.UPGRADE else None,
    ]


def _build_advice_key(request: CheckRequest, sides: FetchedSides) -> object:
    """Return what the commands in an upgrade's advice name, beside the content."""
    paths = [file for file in request.target.values.files if isinstance(file, str)]
    return request.command.value, sides.candidate.content.root, paths


def _build_objects_key(objects: ResourceSet) -> object:
    texts = {each.text: None for resource in objects.resources for each in (resource, *resource.patches)}
    # The same file has other unknown values once its repository uses Flux's variables.
    documents = [
        (resource.document._replace(text=""), resource.origin.name, list(find_unknown_values(resource.body)))
        for resource in objects.resources
    ]
    return documents, list(map(digest, texts)), repr(objects.unchecked), objects.is_complete
