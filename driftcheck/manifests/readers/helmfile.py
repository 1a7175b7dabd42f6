"""Read pins from a helmfile: one for each release in each environment."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem, kustomization_in
from driftcheck.fetcher.tree import FileTree
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.field_tables import name_unchecked
from driftcheck.manifests.readers import addresses
from driftcheck.manifests.readers.helmfile_outline import (
    find_marked_variables,
    list_environments,
    locate_release,
    read_outline,
)
from driftcheck.manifests.readers.helmfile_state import HelmfileState, StateRequest, describe_unread_values
from driftcheck.manifests.readers.helmfile_values import describe_hidden_variable, read_settings
from driftcheck.manifests.readers.paths import chart_unit
from driftcheck.manifests.units import Applier, ClusterScope, DeployUnit, Discovery, InstallSettings, Pin, UnitForm
from driftcheck.model import Deployer, Location
from driftcheck.runtime.access import redact
from driftcheck.runtime.files import is_manifest
from driftcheck.runtime.parallel import map_in_parallel
from driftcheck.runtime.progress import Progress
from driftcheck.values import Fields, decode, field_at, list_at, maps_at, text_at, texts_at, to_json_bytes


class LoadedHelmfile(NamedTuple):
    """What a helmfile holds, over all its environments."""

    found: list[Discovery]
    files: set[str]
    """Those that it is made from, such as its bases, values and lock."""
    uninstalled: set[tuple[str, str, str]]
    """The cluster, namespace and name of each release with `installed: false`."""


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield the pins, units and problems in a helmfile, for each of its environments."""
    yield from load_helmfile(applied, unit).found


def load_helmfile(applied: AppliedRepository, unit: DeployUnit) -> LoadedHelmfile:
    """Load a helmfile, once. One that another lists has as its `extra` the `StateRequest` that it is given."""

    def load() -> LoadedHelmfile:
        if given := json.loads(unit.extra):
            requests = [StateRequest(given[0], *map(tuple, given[1:]))]
        else:
            requests = list(map(StateRequest, list_environments(applied.tree, unit.path)))
        loaded = LoadedHelmfile([], set(), set())
        for request in requests:
            home = unit.home._replace(cluster=request.environment) if len(requests) > 1 else unit.home
            state = HelmfileState(applied.runtime, applied.tree, unit.path, request)
            reader = _EnvironmentReader(applied, state, Pin("", Location(unit.path), unit, home, Deployer.HELM))
            loaded.found.extend(reader.read())
            loaded.files.update(state.files_read)
            loaded.uninstalled.update(reader.uninstalled)
        return loaded

    return applied.runtime.memo.once(("helmfile", applied.tree, unit), load)


class _EnvironmentReader:
    """Reads the releases and the nested helmfiles of one environment."""

    def __init__(self, applied: AppliedRepository, state: HelmfileState, blank: Pin) -> None:
        self._applied, self._state, self._blank = applied, state, blank
        self._outline = read_outline(applied.tree, state.file)
        self._written = {text_at(each, "name"): each for each in maps_at(self._outline, "releases")}
        self.uninstalled: set[tuple[str, str, str]] = set()

    def read(self) -> Iterator[Discovery]:
        """Yield the pins of a helmfile's releases in one environment, its nested helmfiles, and what cannot be read."""
        state = self._state
        try:
            state.load()
        except CheckError as error:
            yield from (self._read_unloaded(each, str(error)) for each in maps_at(self._outline, "releases"))
            if not self._written or self._outline.keys() & {"helmfiles", "bases"}:
                yield FileProblem(state.file, str(error))
            return
        yield from filter(None, map_in_parallel(self._read_release, state.releases, Progress()))
        if state.steering_variables:
            yield from self._read_switched_off(describe_hidden_variable(min(state.steering_variables)) + ".")
        for entry in state.nested:
            try:
                yield from self._read_nested(entry)
            except CheckError as error:
                yield FileProblem(state.file, f"{state.file}: {error}")

    def _read_release(self, release: Fields) -> Discovery | None:
        """Turn one release into a pin or, for a local chart, a unit. Return None if it is not installed."""
        name, namespace = text_at(release, "name"), text_at(release, "namespace")
        pin = replace(self._blank, home=self._find_home(release), release=InstallSettings(name, namespace))
        variables = self._find_variables(name)
        condition = text_at(release, "condition")
        is_enabled = not condition or field_at(self._state.fields, "renderedvalues", *condition.split(".")) is True
        # A release that a hidden variable can switch on is checked as if it did.
        if not (is_enabled or self._find_shared_variables()):
            return None
        if release["installed"] is False and not (
            variables and self._written.get(name, {}).get("installed") != "false"
        ):
            self.uninstalled.add((pin.home.cluster, namespace, name))
            return None
        try:
            pin = replace(pin, release=read_settings(self._state, release, variables))
        except CheckError as error:
            pin = replace(pin, obstacle=str(error))
        return self._resolve_chart(pin, release, self._state.fields)

    def _read_unloaded(self, written: Fields, obstacle: str) -> Discovery:
        """Make a pin that cannot be rendered from a release as it is written, so that a bump of it is still seen."""
        release = InstallSettings(
            text_at(written, "name"),
            text_at(written, "namespace"),
            unchecked_fields=(name_unchecked("the release", written),),  # So that any edit of it is a change.
        )
        pin = replace(self._blank, home=self._find_home(written), release=release, obstacle=obstacle)
        return self._resolve_chart(pin, written, self._outline)

    def _read_switched_off(self, obstacle: str) -> Iterator[Discovery]:
        """Yield the releases that are written in the helmfile, and that a hidden variable may have taken out."""
        loaded = {text_at(each, "name") for each in self._state.releases}
        for name, written in self._written.items():
            if name not in loaded and not addresses.find_placeholder(name):
                yield self._read_unloaded(written, obstacle)
        if self._outline.keys() & {"helmfiles", "bases"} or not self._state.releases:
            yield FileProblem(self._state.file, f"{self._state.file}: {obstacle}", is_fault=False)

    def _find_home(self, release: Fields) -> ClusterScope:
        context = text_at(release, "kubeContext")
        is_named = context and not addresses.find_placeholder(context)
        # One context for the whole file does not tell its environments apart.
        is_own = not self._blank.home.cluster or context != text_at(self._state.fields, "helmDefaults", "kubeContext")
        return self._blank.home._replace(cluster=context) if is_named and is_own else self._blank.home

    def _find_variables(self, name: str) -> set[str]:
        """Return the hidden environment variables that can bear on a release."""
        return self._find_shared_variables() | find_marked_variables(self._written.get(name))

    def _find_shared_variables(self) -> set[str]:
        """Return the hidden variables that are not written into one release, or into a repository's credentials."""
        state = self._state
        named = [each for name, each in self._written.items() if not addresses.find_placeholder(name)]
        repositories = maps_at(self._outline, "repositories")
        credentials = [each.get(key) for each in repositories for key in ("username", "password")]
        others = [value for key, value in self._outline.items() if key not in ("releases", "repositories")]
        placed = find_marked_variables([named, credentials]) - find_marked_variables(others)
        elsewhere = (names for file, names in state.variables.items() if file != state.file)
        return (state.variables.get(state.file, set()) - placed).union(state.steering_variables, *elsewhere)

    def _resolve_chart(self, pin: Pin, release: Fields, fields: Fields) -> Discovery:
        """Point a pin at a release's chart, through the repositories in `fields`."""
        tree = self._applied.tree
        name, chart, version = (text_at(release, key) for key in ("name", "chart", "version"))
        pin = replace(pin, name=name, location=locate_release(tree, self._state.file, name))
        alias, _, inner = chart.partition("/")
        repository = next((each for each in maps_at(fields, "repositories") if each.get("name") == alias), None)
        if repository:
            url = text_at(repository, "url")
            url = f"oci://{url}" if repository.get("oci") in (True, "true") and "://" not in url else url
            pin = addresses.resolve_chart(pin, url, inner, version)
        elif chart.startswith("oci://") or addresses.find_placeholder(chart):
            pin = addresses.resolve_chart(pin, chart, "", version)
        elif "://" in chart:
            pin = addresses.resolve_url(pin, chart, version)
        elif (directory := _find_local_chart(tree, self._state, chart)) is not None:
            if pin.obstacle:
                return addresses.mark_unresolved(pin, pin.obstacle, directory)
            return _unit_for_directory(self._applied, pin, directory)
        elif re.fullmatch(r"\w[\w.-]*/[\w.-]+", chart):
            pin = addresses.resolve_chart(pin, f"@{alias}", inner, version)
        else:
            pin = addresses.mark_unresolved(pin, f"its chart {chart} is not in this repository.", chart, version)
        return replace(pin, unresolved=pin.obstacle) if pin.unresolved and pin.obstacle else pin

    def _read_nested(self, entry: Any) -> Iterator[Discovery]:
        """Yield a unit for each file that an entry of `helmfiles` names."""
        state = self._state
        path = entry if isinstance(entry, str) else text_at(entry, "path")
        if not (names := state.find_files(path)):
            detail = f"{state.file}: the helmfile {redact(path)} is not in this repository, and was not read."
            yield FileProblem(state.file, detail, is_fault=False)
        values, gaps, variables = [], list(state.gaps), self._find_shared_variables()
        for layer in list_at(entry, "values"):
            files = state.find_files(layer) if isinstance(layer, str) else []
            values += [state.read_values(file, state.build_context({}), variables) for file in files]
            if isinstance(layer, dict):
                values.append(to_json_bytes(layer))
            elif not files:
                gaps += describe_unread_values(str(layer), "Error")
        gaps += map(describe_hidden_variable, sorted(variables))
        has_selectors = field_at(entry, "selectors") is not None
        selectors = tuple(texts_at(entry, "selectors")) if has_selectors else state.request.selectors
        request = StateRequest(state.request.environment, tuple(map(decode, values)), selectors, tuple(gaps))
        for name in names:
            yield DeployUnit(UnitForm.HELMFILE, name, self._blank.home, Applier.OTHER, extra=json.dumps(request))


def _unit_for_directory(applied: AppliedRepository, pin: Pin, directory: str) -> Discovery:
    """Return the unit for a release's local directory. helmfile also takes a kustomization, or plain files, as
    a chart.
    """
    if applied.tree.is_file(posixpath.join(directory, "Chart.yaml")):
        return chart_unit(applied, pin, directory, "")
    names = () if kustomization_in(applied.tree, directory) else applied.tree.files_under(directory)
    resources = [posixpath.relpath(name, directory or ".") for name in names if is_manifest(name)]
    extra = json.dumps({"resources": resources})
    release = InstallSettings(namespace=pin.release.namespace)
    return DeployUnit(UnitForm.MANIFESTS, directory, pin.home, Applier.OTHER, pin.deployer, extra, release=release)


def _find_local_chart(tree: FileTree, state: HelmfileState, chart: str) -> str | None:
    try:
        directory = tree.resolve_path(state.directory, chart)
    except CheckError:
        return None
    return directory if chart and tree.files_under(directory) else None
