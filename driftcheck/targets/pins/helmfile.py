"""helmfile: each release in each environment."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from driftcheck import versions
from driftcheck.crd.outline import ACTION
from driftcheck.errors import CheckError
from driftcheck.model import Deployer, Location
from driftcheck.runtime.files import is_manifest
from driftcheck.runtime.parallel import in_parallel
from driftcheck.runtime.progress import Progress
from driftcheck.sources.staging import Problem, kustomization_in
from driftcheck.sources.tree import Tree, mapping_in
from driftcheck.targets.pins import addresses
from driftcheck.targets.pins.applied import Applied
from driftcheck.targets.pins.fields import (
    Fields,
    as_file,
    at,
    list_at,
    map_at,
    maps_at,
    merged,
    nested,
    setting,
    text_at,
    texts_at,
)
from driftcheck.targets.pins.helmfile_state import State
from driftcheck.targets.pins.paths import chart_unit
from driftcheck.targets.pins.units import Applier, Form, Found, Pin, Release, Unit
from driftcheck.targets.target import Values
from driftcheck.values import decode


def read(applied: Applied, unit: Unit) -> Iterator[Found]:
    """A unit that another helmfile leads to has that one's environment and values as its `extra`."""
    given = json.loads(unit.extra)
    names = [given["environment"]] if given else _environments(applied.tree, unit.path)
    for environment in names:
        state = State(applied.runtime, applied.tree, unit.path, environment, map_at(given, "values"))
        home = unit.home._replace(cluster=environment) if len(names) > 1 else unit.home
        obstacle = None
        try:
            state.load(unit.path)
        except CheckError as error:
            obstacle, state.fields = str(error), _as_written(applied.tree, unit.path)
            if not maps_at(state.fields, "releases"):
                yield Problem(unit.path, obstacle)
        pin = Pin("", Location(unit.path), unit, home, Deployer.HELM, obstacle=obstacle)
        releases = in_parallel(partial(_release, applied, state, pin), maps_at(state.fields, "releases"), Progress())
        yield from filter(None, releases)
        for entry in list_at(state.fields, "helmfiles"):
            try:
                values: Fields = {}
                for layer in state.layers(list_at(entry, "values")):
                    values = merged(values, layer)
                extra = json.dumps({"environment": environment, "values": values})
                paths = state.files(entry if isinstance(entry, str) else text_at(entry, "path"))
                yield from (Unit(Form.HELMFILE, path, home, Applier.OTHER, extra=extra) for path in paths)
            except CheckError as error:
                yield Problem(unit.path, f"{unit.path}: {error}")


def _release(applied: Applied, state: State, pin: Pin, written: Fields) -> Found | None:
    usual = texts_at(state.fields, "defaultInherit") or [text_at(state.fields, "defaultInherit")]
    inherit = [*({"template": name} for name in usual if name), *maps_at(written, "inherit")]
    written = _inherited(written | {"inherit": inherit}, map_at(state.fields, "templates"))
    release = Release(text_at(written, "name"), text_at(written, "namespace"))
    try:
        if not pin.obstacle:
            written = _filled(state, written)
            if not _is_installed(state, written):
                return None
            release = _installed_as(state, written)
    except CheckError as error:
        pin = replace(pin, obstacle=str(error))
    name, chart, version = (text_at(written, key) for key in ("name", "chart", "version"))
    pin = replace(pin, name=name, release=release, location=_location(applied.tree, state.file, name))
    if (context := text_at(written, "kubeContext")) and not addresses.placeholder_in(context):
        pin = replace(pin, home=pin.home._replace(cluster=context))
    alias, _, inner = chart.partition("/")
    repository = next((each for each in maps_at(state.fields, "repositories") if each.get("name") == alias), None)
    if repository:
        url = text_at(repository, "url")
        url = f"oci://{url}" if repository.get("oci") and "://" not in url else url
        pin = addresses.to_chart(pin, url, inner, _locked(applied.tree, state, inner, version))
    elif chart.startswith("oci://") or addresses.placeholder_in(chart):
        pin = addresses.to_chart(pin, chart, "", version)
    elif "://" in chart:
        pin = addresses.to_url(pin, chart, version)
    elif (directory := _local(applied.tree, state, chart)) is not None:
        return _in_directory(applied, pin, directory)
    elif re.fullmatch(r"\w[\w.-]*/[\w.-]+", chart):
        pin = addresses.to_chart(pin, f"@{alias}", inner, version)
    else:
        pin = addresses.unresolved(pin, f"its chart {chart} is not in this repository.", chart, version)
    return replace(pin, unresolved=pin.obstacle) if pin.unresolved and pin.obstacle else pin


def _in_directory(applied: Applied, pin: Pin, directory: str) -> Found:
    """helmfile makes a chart of a kustomization, or of plain files."""
    if applied.tree.is_file(posixpath.join(directory, "Chart.yaml")):
        return chart_unit(applied, pin, directory, "")
    names = () if kustomization_in(applied.tree, directory) else applied.tree.names(directory)
    extra = json.dumps(
        {"resources": [posixpath.relpath(name, directory or ".") for name in names if is_manifest(name)]}
    )
    return Unit(
        Form.MANIFESTS,
        directory,
        pin.home,
        Applier.OTHER,
        pin.deployer,
        extra,
        release=Release(namespace=pin.release.namespace),
    )


def _inherited(release: Fields, templates: Fields, depth: int = 0) -> Fields:
    for entry in maps_at(release, "inherit") if depth < len(templates) else ():
        template = _inherited(map_at(templates, text_at(entry, "template")), templates, depth + 1)
        template = {key: value for key, value in template.items() if key not in texts_at(entry, "except")}
        lists = {key: list_at(template, key) + list_at(release, key) for key in ("values", "valuesTemplate", "set")}
        release = merged(template, release) | lists
    return release


def _filled(state: State, release: Fields) -> Fields:
    """A release's fields can hold templates of their own, which refer to the release."""

    def filled(value: Any) -> Any:
        return state.filled(state.file, value, release) if isinstance(value, str) else value

    def deeply(value: Any) -> Any:
        return {key: deeply(item) for key, item in value.items()} if isinstance(value, dict) else filled(value)

    # Those of one group take one run of helmfile. The later ones can refer to the earlier.
    for group in (("name", "namespace"), ("chart", "version", "installedTemplate")):
        keys = [key for key in group if "{{" in text_at(release, key)]
        release = release | dict(zip(keys, filled("\0".join(release[key] for key in keys)).split("\0"), strict=False))
    values = [*map(deeply, list_at(release, "valuesTemplate")), *map(filled, list_at(release, "values"))]
    return release | {
        "values": values,
        "set": [*map(deeply, maps_at(release, "setTemplate")), *maps_at(release, "set")],
    }


def _is_installed(state: State, release: Fields) -> bool:
    condition = text_at(release, "condition")
    is_enabled = not condition or at(state.values, *condition.split(".")) is True
    return is_enabled and release.get("installed") is not False and text_at(release, "installedTemplate") != "false"


def _installed_as(state: State, release: Fields) -> Release:
    files = [as_file(layer) for layer in state.layers(list_at(release, "values"), release)]
    files += (as_file(nested(text_at(each, "name"), text_at(each, "value"))) for each in maps_at(release, "setString"))
    settings = tuple(
        setting(text_at(each, "name"), text_at(each, "value") or json.dumps(each["value"]))
        for each in maps_at(release, "set")
        if isinstance(each.get("value"), str | int | float)
    )
    gaps = ["its secrets are encrypted"] if release.get("secrets") else []
    missing = (
        []
        if release.get("missingFileHandler")
        else [name for name in texts_at(release, "values") if not state.files(name)]
    )
    gaps += (f"its values file {name} is not in this repository" for name in missing)
    gaps += ["its hooks, which can apply CRDs, were not run"] if release.get("hooks") else []
    skips_crds = True in (release.get("skipCRDs"), at(state.fields, "helmDefaults", "skipCRDs"))
    values = Values(tuple(files), settings, skips_crds)
    return Release(
        text_at(release, "name"),
        text_at(release, "namespace"),
        values,
        api_versions=tuple(texts_at(release, "apiVersions")),
        gaps=tuple(gaps),
    )


def _locked(tree: Tree, state: State, chart: str, wanted: str) -> str:
    lock = re.sub(r"(\.ya?ml)?(\.gotmpl)?$", "", state.file, count=1) + ".lock"
    try:
        entries = maps_at(tree.mapping(lock, as_text=True), "dependencies")
        locked = [text_at(entry, "version") for entry in entries if entry.get("name") == chart]
        return next(iter(versions.in_range(locked, wanted or "*")), wanted)
    except CheckError:
        return wanted


def _local(tree: Tree, state: State, chart: str) -> str | None:
    try:
        directory = tree.joined(state.directory, chart)
    except CheckError:
        return None
    return directory if chart and tree.names(directory) else None


def _environments(tree: Tree, file: str) -> list[str]:
    """Those that it or its bases name. `default` counts beside others only where it is named too."""
    written = [_as_written(tree, file)]
    for base in texts_at(written[0], "bases"):
        try:
            written.append(_as_written(tree, tree.joined(posixpath.dirname(file), base)))
        except CheckError:
            continue
    names = (name for each in written for name in map_at(each, "environments") if "{{" not in name)
    return list(dict.fromkeys(names)) or ["default"]


def _as_written(tree: Tree, file: str) -> Fields:
    """What can be read without running its templates. Each action becomes a mark, and a line of actions nothing."""
    fields: Fields = {}
    try:
        text = re.sub(r"^[ \t]*\0[ \t\0]*$", "", ACTION.sub("\0", decode(tree.read(file))), flags=re.M)
    except CheckError:
        return fields
    # Each list is read alone, so that what cannot be read in one release stops no other.
    for key, block in re.findall(r"^(\w+):.*\n((?:(?:[ \t#-].*)?\n)*)", text.replace("\n---", "\nend:") + "\n", re.M):
        indent = re.search(r"^( *)[^ #\n]", block, re.M)
        for item in re.split(rf"^(?= {{{len(indent[1]) if indent else 0}}}[^ #\n])", block, flags=re.M):
            if found := _readable(file, key, item):
                fields[key] = list_at(fields, key) + found if isinstance(found, list) else map_at(fields, key) | found
    return fields


def _readable(file: str, key: str, item: str) -> list[Any] | Fields | None:
    """An item, or failing that the lines at its own top level."""
    depth = re.match(r" *-? *", item)
    top = re.findall(rf"^[ -]{{{len(depth[0]) if depth else 0}}}\w+:.*\n", item, re.M)
    for text in (item, "".join(line for line in top if line.count("\0") < 2)):
        try:
            value = mapping_in(file, f"{key}:\n{text}".replace("\0", "<<a template>>").encode(), as_text=True)[key]
        except (CheckError, KeyError):
            continue
        return value if isinstance(value, list | dict) else None
    return None


def _location(tree: Tree, file: str, name: str) -> Location:
    """The first `version` after the release's name, or else that name."""
    text = decode(tree.read(file))
    start = max(text.find("releases:"), 0)
    named = re.compile(rf"""^( *-? *)name: *["']?{re.escape(name)}["']? *(#.*)?$""", re.M).search(text, start)
    if named is None:
        return Location(file, text.count("\n", 0, start) + 1)
    rest = re.compile(rf"^( {{{len(named[1])}}}version:| {{0,{max(len(named[1]) - 1, 0)}}}[^ #\n{{])", re.M)
    after = rest.search(text, named.end())
    return Location(file, text.count("\n", 0, after.start() if after and "version" in after[0] else named.start()) + 1)
