"""Read pins from a chart in the repository: each dependency is one, and so is the chart itself if it has CRDs."""

import json
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, reduce

from driftcheck import versions
from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.local import InMemorySource
from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import FileTree, parse_mapping
from driftcheck.helm.options import RenderOptions
from driftcheck.manifests import charts
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.environment_files import report_unused_values
from driftcheck.manifests.readers import addresses, argocd
from driftcheck.manifests.readers.paths import locate_field
from driftcheck.manifests.units import Applier, DeployUnit, Discovery, InstallSettings, Pin
from driftcheck.model import Deployer, Location
from driftcheck.normalizer.documents import Document
from driftcheck.normalizer.resource import Resource
from driftcheck.values import (
    Fields,
    field_at,
    map_at,
    maps_at,
    merge_values,
    nest_value,
    text_at,
    texts_at,
    to_json_bytes,
)

_ARGO_CD_APPS = "argocd-apps"
_DEEPEST = 8


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield a pin for each of a local chart's dependencies, and one for the chart if it has CRDs."""
    tree, file = applied.tree, posixpath.join(unit.path, "Chart.yaml")
    try:
        yield from report_unused_values(applied, unit)
        release = charts.with_crds_placed(applied.runtime, tree, unit.path, unit.release)
        yield from _read_dependencies(applied, unit, unit.path, release, 0)
        if any(applied.texts.has_crds(name) for name in applied.files(unit) if name.endswith((".yaml", ".yml"))):
            chart = tree.read_mapping(file, as_text=True)
            source = InMemorySource(unit.path or ".", files=charts.read_own_files(tree, unit.path))
            name, version = unit.release.name or text_at(chart, "name"), text_at(chart, "version") or None
            location = locate_field(tree, file, ("version",))
            pin = _start_pin(name, location, unit, unit.release)
            yield replace(pin, address=str(source), version=version, source=source)
    except CheckError as error:
        yield FileProblem(file, str(error))


def _start_pin(name: str, location: Location, unit: DeployUnit, release: InstallSettings) -> Pin:
    """Make a pin without a source, which is deployed as its unit is."""
    return Pin(name, location, unit, unit.home, unit.deployer or Deployer.HELM, release=release)


def _read_dependencies(
    applied: AppliedRepository, unit: DeployUnit, directory: str, release: InstallSettings, depth: int
) -> Iterator[Discovery]:
    """Yield a pin for each enabled dependency that is fetched, and go on into those that the repository holds."""
    tree = applied.tree
    file, dependencies = charts.read_dependencies(tree, directory)
    if not dependencies:
        return
    defaults = posixpath.join(directory, "values.yaml")
    layers = _read_default_values(tree, defaults, release.values.options)
    layers += (_parse_values(file, data) for data in release.values.files if isinstance(data, bytes))
    switches = _merge_switches(layers, release.values.set)
    for index, dependency in enumerate(dependencies):
        key = text_at(dependency, "alias") or text_at(dependency, "name")
        # Where the deployer is not known, neither are the values that may switch it on.
        if unit.applier is not Applier.UNKNOWN and not _is_enabled(dependency, switches):
            continue
        own = replace(release, values=_values_for(key, layers, release.values))
        if text_at(dependency, "name") == _ARGO_CD_APPS and tree.is_file(defaults):
            yield from argocd.read_applications(applied, unit, _argocd_apps_objects(tree, defaults, key))
        inner = charts.local_dependency(tree, directory, dependency)
        if inner is None:
            location = locate_field(tree, file, ("dependencies", index, "version"))
            yield _resolve_dependency(applied, _start_pin(key, location, unit, own), directory, dependency)
        elif depth < _DEEPEST:
            yield from _read_dependencies(applied, unit, inner, own, depth + 1)


@lru_cache(maxsize=1024)
def _parse_values(chart_file: str, data: bytes) -> Fields:
    """Parse one of a chart's values files, once for both commits. The result is shared, so do not change it."""
    return parse_mapping(f"the values for {chart_file}", data)


def _read_default_values(tree: FileTree, file: str, options: RenderOptions) -> list[Fields]:
    """Return a chart's values.yaml, or what its deployer puts in its place, after what the deployer puts below it."""
    layers = [json.loads(options.fallback_values)] if options.fallback_values else []
    if options.default_values is not None:
        return [*layers, json.loads(options.default_values)]
    return [*layers, tree.read_mapping(file)] if tree.is_file(file) else layers


def _argocd_apps_objects(tree: FileTree, file: str, key: str) -> Iterator[Resource]:
    """Yield the objects that the argocd-apps chart makes: one for each entry in its values, so it need not be
    fetched.
    """
    for kind, field in (("Application", "applications"), ("ApplicationSet", "applicationsets")):
        entries = field_at(tree.read_mapping(file), key, field)
        named = map_at(entries) or {text_at(spec, "name"): spec for spec in maps_at(entries)}
        for name, spec in named.items():
            body = {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
            yield Resource(Document(body, file, within=(key, field, name)), text=tree.read(file))


def _resolve_dependency(applied: AppliedRepository, pin: Pin, directory: str, dependency: Fields) -> Pin:
    """Point a pin at a dependency's locked version: the archive in `charts/` if it is there, or else its repository."""
    name, repository, wanted = (text_at(dependency, key) for key in ("name", "repository", "version"))
    lock = posixpath.join(directory, "Chart.lock" if pin.location.file.endswith("Chart.yaml") else "requirements.lock")
    entries = (
        maps_at(applied.tree.read_mapping(lock, as_text=True), "dependencies") if applied.tree.is_file(lock) else []
    )
    locked = [text_at(entry, "version") for entry in entries if entry.get("name") == name]
    version = wanted if versions.is_exact(wanted) else next(iter(_versions_in_range(locked, wanted)), wanted)
    packed = posixpath.join(directory, "charts", f"{name}-{version}.tgz")
    if applied.tree.is_file(packed):  # helm uses what is there.
        return addresses.resolve_archive(pin, packed, applied.tree.read(packed), version)
    return addresses.resolve_chart(pin, repository, name, version)


def _versions_in_range(locked: list[str], wanted: str) -> list[str]:
    try:
        return versions.in_range(locked, wanted or "*")
    except CheckError:
        return []


def _values_for(key: str, layers: list[Fields], values: ChartValues) -> ChartValues:
    """Return the values that a dependency sees: those under its name, and the global ones."""
    files = [
        merge_values(map_at(layer, key), {"global": layer["global"]} if layer.get("global") else {}) for layer in layers
    ]
    settings = (text.removeprefix(f"{key}.") for text in values.set if text.startswith((f"{key}.", "global.")))
    options = values.options._replace(default_values=None, fallback_values="")
    return replace(
        values, files=tuple(to_json_bytes(file) for file in files if file), set=tuple(settings), options=options
    )


def _merge_switches(layers: list[Fields], settings: tuple[str, ...]) -> Fields:
    """Return a chart's values, with those of its `--set` arguments that are true or false."""
    switches = (text.partition("=") for text in settings if text.endswith(("=true", "=false")))
    return reduce(merge_values, [*layers, *(nest_value(path, text == "true") for path, _, text in switches)], {})


def _is_enabled(dependency: Fields, values: Fields) -> bool:
    """Return whether a dependency is switched on. The first condition that is set decides, and then the tags."""
    for path in text_at(dependency, "condition").split(","):
        if isinstance(switch := field_at(values, *path.strip().split(".")), bool):
            return switch
    tags = [switch for tag in texts_at(dependency, "tags") if isinstance(switch := field_at(values, "tags", tag), bool)]
    return any(tags) or not tags
