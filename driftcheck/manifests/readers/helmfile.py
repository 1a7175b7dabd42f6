"""Read pins from a helmfile: one for each release in each environment."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from driftcheck import versions
from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem, kustomization_in
from driftcheck.fetcher.tree import FileTree, parse_mapping
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.fields import (
    Fields,
    field_at,
    list_at,
    map_at,
    maps_at,
    merge_values,
    nest_value,
    set_argument,
    text_at,
    texts_at,
    to_json_bytes,
)
from driftcheck.manifests.readers import addresses
from driftcheck.manifests.readers.helmfile_state import HelmfileState
from driftcheck.manifests.readers.paths import chart_unit
from driftcheck.manifests.units import Applier, DeployUnit, Discovery, InstallSettings, Pin, UnitForm
from driftcheck.model import Deployer, Location
from driftcheck.normalizer.outline import ACTION
from driftcheck.runtime.files import is_manifest
from driftcheck.runtime.parallel import map_in_parallel
from driftcheck.runtime.progress import Progress
from driftcheck.values import decode


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield the pins, units and problems in a helmfile, for each of its environments.

    A unit that another helmfile leads to has that one's environment and values as its `extra`.
    """
    given = json.loads(unit.extra)
    names = [given["environment"]] if given else _list_environments(applied.tree, unit.path)
    for environment in names:
        state = HelmfileState(applied.runtime, applied.tree, unit.path, environment, map_at(given, "values"))
        home = unit.home._replace(cluster=environment) if len(names) > 1 else unit.home
        obstacle = None
        try:
            state.load(unit.path)
        except CheckError as error:
            obstacle, state.fields = str(error), _read_without_templates(applied.tree, unit.path)
            if not maps_at(state.fields, "releases"):
                yield FileProblem(unit.path, obstacle)
        pin = Pin("", Location(unit.path), unit, home, Deployer.HELM, obstacle=obstacle)
        releases = map_in_parallel(
            partial(_read_release, applied, state, pin), maps_at(state.fields, "releases"), Progress()
        )
        yield from filter(None, releases)
        for entry in list_at(state.fields, "helmfiles"):
            try:
                values: Fields = {}
                for layer in state.read_layers(list_at(entry, "values")):
                    values = merge_values(values, layer)
                extra = json.dumps({"environment": environment, "values": values})
                paths = state.find_files(entry if isinstance(entry, str) else text_at(entry, "path"))
                yield from (DeployUnit(UnitForm.HELMFILE, path, home, Applier.OTHER, extra=extra) for path in paths)
            except CheckError as error:
                yield FileProblem(unit.path, f"{unit.path}: {error}")


def _read_release(applied: AppliedRepository, state: HelmfileState, pin: Pin, written: Fields) -> Discovery | None:
    """Turn one release into a pin or, for a local chart, a unit. Return None if it is not installed."""
    usual = texts_at(state.fields, "defaultInherit") or [text_at(state.fields, "defaultInherit")]
    inherit = [*({"template": name} for name in usual if name), *maps_at(written, "inherit")]
    written = _apply_inherit(written | {"inherit": inherit}, map_at(state.fields, "templates"))
    release = InstallSettings(text_at(written, "name"), text_at(written, "namespace"))
    try:
        if not pin.obstacle:
            written = _render_release(state, written)
            if not _is_installed(state, written):
                return None
            release = _read_install_settings(state, written)
    except CheckError as error:
        pin = replace(pin, obstacle=str(error))
    name, chart, version = (text_at(written, key) for key in ("name", "chart", "version"))
    pin = replace(pin, name=name, release=release, location=_locate_release(applied.tree, state.file, name))
    if (context := text_at(written, "kubeContext")) and not addresses.find_placeholder(context):
        pin = replace(pin, home=pin.home._replace(cluster=context))
    alias, _, inner = chart.partition("/")
    repository = next((each for each in maps_at(state.fields, "repositories") if each.get("name") == alias), None)
    if repository:
        url = text_at(repository, "url")
        url = f"oci://{url}" if repository.get("oci") and "://" not in url else url
        pin = addresses.resolve_chart(pin, url, inner, _locked_version(applied.tree, state, inner, version))
    elif chart.startswith("oci://") or addresses.find_placeholder(chart):
        pin = addresses.resolve_chart(pin, chart, "", version)
    elif "://" in chart:
        pin = addresses.resolve_url(pin, chart, version)
    elif (directory := _find_local_chart(applied.tree, state, chart)) is not None:
        return _unit_for_directory(applied, pin, directory)
    elif re.fullmatch(r"\w[\w.-]*/[\w.-]+", chart):
        pin = addresses.resolve_chart(pin, f"@{alias}", inner, version)
    else:
        pin = addresses.mark_unresolved(pin, f"its chart {chart} is not in this repository.", chart, version)
    return replace(pin, unresolved=pin.obstacle) if pin.unresolved and pin.obstacle else pin


def _unit_for_directory(applied: AppliedRepository, pin: Pin, directory: str) -> Discovery:
    """Return the unit for a release's local directory. helmfile also takes a kustomization, or plain files, as
    a chart.
    """
    if applied.tree.is_file(posixpath.join(directory, "Chart.yaml")):
        return chart_unit(applied, pin, directory, "")
    names = () if kustomization_in(applied.tree, directory) else applied.tree.files_under(directory)
    extra = json.dumps(
        {"resources": [posixpath.relpath(name, directory or ".") for name in names if is_manifest(name)]}
    )
    return DeployUnit(
        UnitForm.MANIFESTS,
        directory,
        pin.home,
        Applier.OTHER,
        pin.deployer,
        extra,
        release=InstallSettings(namespace=pin.release.namespace),
    )


def _apply_inherit(release: Fields, templates: Fields, depth: int = 0) -> Fields:
    """Merge into a release the templates that it inherits."""
    for entry in maps_at(release, "inherit") if depth < len(templates) else ():
        template = _apply_inherit(map_at(templates, text_at(entry, "template")), templates, depth + 1)
        template = {key: value for key, value in template.items() if key not in texts_at(entry, "except")}
        lists = {key: list_at(template, key) + list_at(release, key) for key in ("values", "valuesTemplate", "set")}
        release = merge_values(template, release) | lists
    return release


def _render_release(state: HelmfileState, release: Fields) -> Fields:
    """Render the templates in a release's own fields, which can refer to the release."""

    def render_text(value: Any) -> Any:
        return state.render_text(state.file, value, release) if isinstance(value, str) else value

    def render_nested(value: Any) -> Any:
        return (
            {key: render_nested(item) for key, item in value.items()} if isinstance(value, dict) else render_text(value)
        )

    # Those of one group take one run of helmfile. The later ones can refer to the earlier.
    for group in (("name", "namespace"), ("chart", "version", "installedTemplate")):
        keys = [key for key in group if "{{" in text_at(release, key)]
        release = release | dict(
            zip(keys, render_text("\0".join(release[key] for key in keys)).split("\0"), strict=False)
        )
    values = [*map(render_nested, list_at(release, "valuesTemplate")), *map(render_text, list_at(release, "values"))]
    return release | {
        "values": values,
        "set": [*map(render_nested, maps_at(release, "setTemplate")), *maps_at(release, "set")],
    }


def _is_installed(state: HelmfileState, release: Fields) -> bool:
    condition = text_at(release, "condition")
    is_enabled = not condition or field_at(state.values, *condition.split(".")) is True
    return is_enabled and release.get("installed") is not False and text_at(release, "installedTemplate") != "false"


def _read_install_settings(state: HelmfileState, release: Fields) -> InstallSettings:
    """Read a release's name, namespace and values, and note what cannot be read or run."""
    files = [to_json_bytes(layer) for layer in state.read_layers(list_at(release, "values"), release)]
    files += (
        to_json_bytes(nest_value(text_at(each, "name"), text_at(each, "value")))
        for each in maps_at(release, "setString")
    )
    settings = tuple(
        set_argument(text_at(each, "name"), text_at(each, "value") or json.dumps(each["value"]))
        for each in maps_at(release, "set")
        if isinstance(each.get("value"), str | int | float)
    )
    gaps = ["its secrets are encrypted"] if release.get("secrets") else []
    missing = (
        []
        if release.get("missingFileHandler")
        else [name for name in texts_at(release, "values") if not state.find_files(name)]
    )
    gaps += (f"its values file {name} is not in this repository" for name in missing)
    gaps += ["its hooks, which can apply CRDs, were not run"] if release.get("hooks") else []
    skips_crds = True in (release.get("skipCRDs"), field_at(state.fields, "helmDefaults", "skipCRDs"))
    values = ChartValues(tuple(files), settings, skips_crds)
    return InstallSettings(
        text_at(release, "name"),
        text_at(release, "namespace"),
        values,
        api_versions=tuple(texts_at(release, "apiVersions")),
        gaps=tuple(gaps),
    )


def _locked_version(tree: FileTree, state: HelmfileState, chart: str, wanted: str) -> str:
    """Return the chart's version in the helmfile's lock, if `wanted` allows it, or else `wanted`."""
    lock = re.sub(r"(\.ya?ml)?(\.gotmpl)?$", "", state.file, count=1) + ".lock"
    try:
        entries = maps_at(tree.read_mapping(lock, as_text=True), "dependencies")
        locked = [text_at(entry, "version") for entry in entries if entry.get("name") == chart]
        return next(iter(versions.in_range(locked, wanted or "*")), wanted)
    except CheckError:
        return wanted


def _find_local_chart(tree: FileTree, state: HelmfileState, chart: str) -> str | None:
    try:
        directory = tree.resolve_path(state.directory, chart)
    except CheckError:
        return None
    return directory if chart and tree.files_under(directory) else None


def _list_environments(tree: FileTree, file: str) -> list[str]:
    """Return the environments that a helmfile or its bases name.

    `default` counts beside others only if it is named too.
    """
    written = [_read_without_templates(tree, file)]
    for base in texts_at(written[0], "bases"):
        try:
            written.append(_read_without_templates(tree, tree.resolve_path(posixpath.dirname(file), base)))
        except CheckError:
            continue
    names = (name for each in written for name in map_at(each, "environments") if "{{" not in name)
    return list(dict.fromkeys(names)) or ["default"]


def _read_without_templates(tree: FileTree, file: str) -> Fields:
    """Read what can be read of a helmfile without running its templates.

    Each action becomes a mark, and a line of actions becomes nothing.
    """
    fields: Fields = {}
    try:
        text = re.sub(r"^[ \t]*\0[ \t\0]*$", "", ACTION.sub("\0", decode(tree.read(file))), flags=re.M)
    except CheckError:
        return fields
    # Each list is read alone, so that what cannot be read in one release stops no other.
    for key, block in re.findall(r"^(\w+):.*\n((?:(?:[ \t#-].*)?\n)*)", text.replace("\n---", "\nend:") + "\n", re.M):
        indent = re.search(r"^( *)[^ #\n]", block, re.M)
        for item in re.split(rf"^(?= {{{len(indent[1]) if indent else 0}}}[^ #\n])", block, flags=re.M):
            if found := _parse_item(file, key, item):
                fields[key] = list_at(fields, key) + found if isinstance(found, list) else map_at(fields, key) | found
    return fields


def _parse_item(file: str, key: str, item: str) -> list[Any] | Fields | None:
    """Parse one item of a block or, failing that, only the lines at its own top level."""
    depth = re.match(r" *-? *", item)
    top = re.findall(rf"^[ -]{{{len(depth[0]) if depth else 0}}}\w+:.*\n", item, re.M)
    for text in (item, "".join(line for line in top if line.count("\0") < 2)):
        try:
            value = parse_mapping(file, f"{key}:\n{text}".replace("\0", "<<a template>>").encode(), as_text=True)[key]
        except (CheckError, KeyError):
            continue
        return value if isinstance(value, list | dict) else None
    return None


def _locate_release(tree: FileTree, file: str, name: str) -> Location:
    """Return the line of the first `version` after the release's name, or else of that name."""
    text = decode(tree.read(file))
    start = max(text.find("releases:"), 0)
    named = re.compile(rf"""^( *-? *)name: *["']?{re.escape(name)}["']? *(#.*)?$""", re.M).search(text, start)
    if named is None:
        return Location(file, text.count("\n", 0, start) + 1)
    rest = re.compile(rf"^( {{{len(named[1])}}}version:| {{0,{max(len(named[1]) - 1, 0)}}}[^ #\n{{])", re.M)
    after = rest.search(text, named.end())
    return Location(file, text.count("\n", 0, after.start() if after and "version" in after[0] else named.start()) + 1)
