"""A chart in the repository: each dependency is a pin, and so is the chart itself if it has CRDs."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from driftcheck import versions
from driftcheck.crd.documents import Document
from driftcheck.crd.resource import Resource
from driftcheck.errors import CheckError
from driftcheck.model import Deployer
from driftcheck.sources.local import InMemory
from driftcheck.sources.staging import Problem
from driftcheck.sources.tree import Tree, mapping_in
from driftcheck.targets.pins import addresses, argocd, charts
from driftcheck.targets.pins.applied import Applied
from driftcheck.targets.pins.fields import Fields, as_file, at, map_at, maps_at, merged, nested, text_at, texts_at
from driftcheck.targets.pins.paths import location_in
from driftcheck.targets.pins.texts import has_crds
from driftcheck.targets.pins.units import Applier, Found, Pin, Release, Unit
from driftcheck.targets.target import Values

_ARGO_CD_APPS = "argocd-apps"
_DEEPEST = 8


def read(applied: Applied, unit: Unit) -> Iterator[Found]:
    tree, file = applied.tree, posixpath.join(unit.path, "Chart.yaml")
    try:
        yield from _dependencies(applied, unit, unit.path, unit.release, 0)
        if any(has_crds(tree.read(name)) for name in applied.files(unit) if name.endswith((".yaml", ".yml"))):
            chart = tree.mapping(file, as_text=True)
            source = InMemory(unit.path or ".", files=charts.own_files(tree, unit.path))
            name, version = unit.release.name or text_at(chart, "name"), text_at(chart, "version") or None
            location = location_in(tree, file, ("version",))
            yield Pin(
                name,
                location,
                unit,
                unit.home,
                unit.deployer or Deployer.HELM,
                str(source),
                version,
                source,
                None,
                unit.release,
            )
    except CheckError as error:
        yield Problem(file, str(error))


def _dependencies(applied: Applied, unit: Unit, directory: str, release: Release, depth: int) -> Iterator[Found]:
    tree = applied.tree
    file, dependencies = charts.dependencies_of(tree, directory)
    if not dependencies:
        return
    defaults = posixpath.join(directory, "values.yaml")
    layers = [tree.mapping(defaults)] if tree.is_file(defaults) else []
    layers += (mapping_in(f"the values for {file}", data) for data in release.values.files if isinstance(data, bytes))
    for index, dependency in enumerate(dependencies):
        key = text_at(dependency, "alias") or text_at(dependency, "name")
        # Where the deployer is not known, neither are the values that may switch it on.
        if unit.applier is not Applier.UNKNOWN and not _is_enabled(dependency, layers, release.values.set):
            continue
        own = replace(release, values=_values_for(key, layers, release.values))
        if text_at(dependency, "name") == _ARGO_CD_APPS and tree.is_file(defaults):
            yield from argocd.in_objects(applied, unit, _applications(tree, defaults, key))
        inner = charts.local_dependency(tree, directory, dependency)
        if inner is None:
            location = location_in(tree, file, ("dependencies", index, "version"))
            yield _remote(
                applied,
                Pin(key, location, unit, unit.home, unit.deployer or Deployer.HELM, release=own),
                directory,
                dependency,
            )
        elif depth < _DEEPEST:
            yield from _dependencies(applied, unit, inner, own, depth + 1)


def _applications(tree: Tree, file: str, key: str) -> Iterator[Resource]:
    """That chart makes one of each entry in its values, so it need not be fetched to know them."""
    for kind, field in (("Application", "applications"), ("ApplicationSet", "applicationsets")):
        entries = at(tree.mapping(file), key, field)
        named = map_at(entries) or {text_at(spec, "name"): spec for spec in maps_at(entries)}
        for name, spec in named.items():
            body = {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
            yield Resource(Document(body, file, within=(key, field, name)), text=tree.read(file))


def _remote(applied: Applied, pin: Pin, directory: str, dependency: Fields) -> Pin:
    name, repository, wanted = (text_at(dependency, key) for key in ("name", "repository", "version"))
    lock = posixpath.join(directory, "Chart.lock" if pin.location.file.endswith("Chart.yaml") else "requirements.lock")
    entries = maps_at(applied.tree.mapping(lock, as_text=True), "dependencies") if applied.tree.is_file(lock) else []
    locked = [text_at(entry, "version") for entry in entries if entry.get("name") == name]
    version = wanted if versions.is_exact(wanted) else next(iter(_allowed(locked, wanted)), wanted)
    packed = posixpath.join(directory, "charts", f"{name}-{version}.tgz")
    if applied.tree.is_file(packed):  # helm uses what is there.
        return addresses.to_archive(pin, packed, applied.tree.read(packed), version)
    return addresses.to_chart(pin, repository, name, version)


def _allowed(locked: list[str], wanted: str) -> list[str]:
    try:
        return versions.in_range(locked, wanted or "*")
    except CheckError:
        return []


def _values_for(key: str, layers: list[Fields], values: Values) -> Values:
    """What the dependency sees: the values under its name, and the global ones."""
    files = [merged(map_at(layer, key), {"global": layer["global"]} if layer.get("global") else {}) for layer in layers]
    settings = (text.removeprefix(f"{key}.") for text in values.set if text.startswith((f"{key}.", "global.")))
    return replace(values, files=tuple(as_file(file) for file in files if file), set=tuple(settings))


def _is_enabled(dependency: Fields, layers: list[Fields], settings: tuple[str, ...]) -> bool:
    """The first condition that is set decides, and then the tags."""
    switches = (text.partition("=") for text in settings if text.endswith(("=true", "=false")))
    values: Fields = reduce(merged, [*layers, *(nested(path, text == "true") for path, _, text in switches)], {})
    for path in text_at(dependency, "condition").split(","):
        if isinstance(switch := at(values, *path.strip().split(".")), bool):
            return switch
    tags = [switch for tag in texts_at(dependency, "tags") if isinstance(switch := at(values, "tags", tag), bool)]
    return any(tags) or not tags
