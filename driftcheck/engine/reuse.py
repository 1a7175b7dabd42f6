"""Reuses an earlier run's analysis where every input has the same content."""

from __future__ import annotations

from typing import TYPE_CHECKING

from driftcheck.apiserver.unknown import find_unknown_values
from driftcheck.inputs.fetch import FetchedSides
from driftcheck.inputs.findings import Analysis
from driftcheck.inputs.request import CheckRequest, UpgradeRequest
from driftcheck.runtime.cache import Cache, Key, digest

if TYPE_CHECKING:
    from driftcheck.normalizer.resource import ResourceSet


def load_analysis(cache: Cache, key: Key) -> Analysis | None:
    """Return the analysis that an earlier run saved under this key, if any."""
    saved = cache.get_json(key)
    if not saved:
        return None
    import msgspec  # noqa: PLC0415

    return msgspec.convert(saved, Analysis)


def build_key(request: CheckRequest, sides: FetchedSides, objects: tuple[ResourceSet, ...] | None) -> Key | None:
    """Return the cache key of a check's analysis. A check that asks a server has none, since its answer can change."""
    target = request.target
    has_cluster = any(side.source.is_cluster for side in (*sides.references, sides.candidate))
    if request.prove or has_cluster or target.stored.contexts:
        return None
    return [
        "result",
        [type(request).__name__, request.kube_version, request.may_lack_crds],
        [target.deployer, target.deploy_options, target.namespace, target.release_name],
        [
            (side.key, side.side.source, side.side.version, side.content.is_traceable)
            for side in (*sides.references, sides.candidate)
        ],
        list(map(_build_objects_key, objects or ())),
        _build_advice_key(request, sides) if isinstance(request, UpgradeRequest) else None,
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
    deployers = [(resource.release, repr(resource.applier)) for resource in objects.resources]
    return documents, deployers, list(map(digest, texts)), repr(objects.unchecked), objects.is_complete
