"""Read pins from Argo CD's Applications, and from those that ApplicationSets generate."""

import fnmatch
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem, kustomization_in
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.fields import (
    Fields,
    field_at,
    map_at,
    maps_at,
    nest_value,
    set_argument,
    text_at,
    texts_at,
    to_json_bytes,
)
from driftcheck.manifests.readers import addresses
from driftcheck.manifests.readers.application_sets import GeneratedApplication, expand_application_set
from driftcheck.manifests.readers.paths import chart_unit, find_directory, find_top, find_version_line
from driftcheck.manifests.units import Applier, DeployUnit, Discovery, InstallSettings, Pin, UnitForm
from driftcheck.model import Deployer, Steps
from driftcheck.normalizer.resource import Resource
from driftcheck.runtime.files import is_manifest

_OWN_CLUSTER = ("", "in-cluster", "https://kubernetes.default.svc", "https://kubernetes.default.svc.cluster.local")
_TAG_OR_COMMIT = re.compile(r".*\d+\.\d+.*|[0-9a-f]{7,}")


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield the pins, units and problems that a unit's Applications and ApplicationSets lead to."""
    return read_applications(applied, unit, applied.objects(unit).resources)


def read_applications(
    applied: AppliedRepository, unit: DeployUnit, resources: Iterable[Resource]
) -> Iterator[Discovery]:
    """Yield what the Applications and ApplicationSets among these objects deploy."""
    for resource in resources:
        if (resource.group, resource.kind) == ("argoproj.io", "Application"):
            yield from _read_application(applied, unit, resource, GeneratedApplication(resource.body, "", ""), ())
        elif (resource.group, resource.kind) == ("argoproj.io", "ApplicationSet"):
            for made in expand_application_set(applied, resource):
                yield from _read_application(applied, unit, resource, made, ("spec", "template"))


def _read_application(
    applied: AppliedRepository, unit: DeployUnit, resource: Resource, made: GeneratedApplication, start: Steps
) -> Iterator[Discovery]:
    """Yield what each source of one Application deploys. `start` is the path in `resource` at which it is written."""
    spec, name = map_at(made.body, "spec"), text_at(made.body, "metadata", "name")
    sources: dict[Steps, Fields] = {("sources", index): each for index, each in enumerate(maps_at(spec, "sources"))}
    sources = sources or {("source",): map_at(spec, "source") or map_at(spec, "sourceHydrator", "drySource")}
    options = {option.lower() for option in texts_at(spec, "syncPolicy", "syncOptions")}
    deployer = Deployer.ARGOCD_SSA if options & {"serversideapply=true", "replace=true"} else Deployer.ARGOCD
    cluster = _if_literal(text_at(spec, "destination", "name") or text_at(spec, "destination", "server")).rstrip("/")
    home = unit.home if cluster in _OWN_CLUSTER else unit.home._replace(cluster=cluster)
    charts = [source for source in sources.values() if source.get("chart")]
    for keys, source in sources.items():
        chart, version = text_at(source, "chart"), text_at(source, "targetRevision")
        if not (chart or source.get("path") or (source and "ref" not in source)):
            continue
        release = InstallSettings(
            _if_literal(text_at(source, "helm", "releaseName") or name)[:53],
            _if_literal(text_at(source, "helm", "namespace") or text_at(spec, "destination", "namespace")),
            api_versions=tuple(texts_at(source, "helm", "apiVersions")),
        )
        shown = _if_literal(chart).rpartition("/")[2] if len(charts) > 1 or not _if_literal(name) else ""
        template = resource.location_of((*start, "spec", *keys, "targetRevision"))
        others = [made.file] if made.file else [each for each in applied.files(unit) if each.endswith("values.yaml")]
        location = find_version_line(applied, template, others, version)
        pin = Pin(shown or _if_literal(name) or resource.name, location, unit, home, deployer, variant=made.variant)
        yield _read_source(applied, replace(pin, release=release), source, list(sources.values()))


def _read_source(applied: AppliedRepository, pin: Pin, source: Fields, sources: list[Fields]) -> Discovery:
    """Turn one source of an Application into a pin or, if its path is in this repository, a unit."""
    url, chart, version, path = (text_at(source, key) for key in ("repoURL", "chart", "targetRevision", "path"))
    if chart or url.startswith("oci://"):
        repository = url if "://" in url or not url or addresses.find_placeholder(url) else f"oci://{url}"
        is_whole = url.startswith("oci://") and url.rstrip("/").rpartition("/")[2] == chart
        pin = _with_values(applied, pin, source, sources, None)
        return addresses.resolve_chart(pin, repository, "" if is_whole else chart, version)
    if placeholder := addresses.find_placeholder(path):
        return FileProblem(
            pin.location.file,
            f"{pin.location.file}: the path of {pin.name} has {placeholder}, whose value is not known here.",
            is_fault=False,
        )
    directory = find_directory(applied, pin.location.file, path, url, bool(_TAG_OR_COMMIT.fullmatch(version)))
    if directory is None and (applied.is_own_url(url) or addresses.find_placeholder(url)):
        return FileProblem(
            pin.location.file, f"{pin.location.file}: the path {path} of {pin.name} does not exist.", is_fault=False
        )
    if directory is None:
        pin = _with_values(applied, pin, source, sources, None)
        return addresses.resolve_git(pin, url, "" if version == "HEAD" else version, path)
    has_kustomization = kustomization_in(applied.tree, directory)
    if applied.tree.is_file(posixpath.join(directory, "Chart.yaml")) and ("helm" in source or not has_kustomization):
        return chart_unit(applied, _with_values(applied, pin, source, sources, directory), directory, directory)
    if has_kustomization:
        keys = ("namespace", "namePrefix", "nameSuffix", "commonLabels", "commonAnnotations", "patches", "components")
        extra = {key: value for key, value in map_at(source, "kustomize").items() if key in keys}
    else:
        extra = {"resources": _list_manifests(applied, directory, map_at(source, "directory"))}
    release = InstallSettings(namespace=pin.release.namespace)
    return DeployUnit(
        UnitForm.MANIFESTS, directory, pin.home, Applier.OTHER, pin.deployer, json.dumps(extra), release=release
    )


def _with_values(
    applied: AppliedRepository, pin: Pin, source: Fields, sources: list[Fields], directory: str | None
) -> Pin:
    """Return the pin with the source's Helm values. `directory` is the chart's, if it is in this repository."""
    helm = map_at(source, "helm")
    files: list[bytes] = []
    in_chart, gaps = [], []
    for reference in texts_at(helm, "valueFiles"):
        ref, _, path = reference.partition("/")
        is_referred = ref.startswith("$")
        if not is_referred and directory is None and "://" not in reference:
            in_chart.append(reference)
            continue
        try:
            inner = path if is_referred else reference.lstrip("/")
            is_from_top = is_referred or reference.startswith("/")
            name = applied.tree.resolve_path(
                find_top(applied.tree, pin.location.file, inner) if is_from_top else directory or "", inner
            )
            files += map(applied.tree.read, applied.tree.glob(name) if "*" in name else [name])
        except CheckError:
            url = next((text_at(each, "repoURL") for each in sources if f"${each.get('ref')}" == ref), "")
            is_here = not url or applied.is_own_url(url) or not applied.knows_own_address
            if not (helm.get("ignoreMissingValueFiles") and is_here) or addresses.find_placeholder(reference):
                gaps.append(f"its values file {reference} is not in this repository")
    inline = (
        to_json_bytes(map_at(helm, "valuesObject")) if helm.get("valuesObject") else text_at(helm, "values").encode()
    )
    files += [inline] if inline else []
    settings = []
    for parameter in maps_at(helm, "parameters"):
        name, value = text_at(parameter, "name"), field_at(parameter, "value")
        text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
        if parameter.get("forceString") and "[" not in name:
            files.append(to_json_bytes(nest_value(name, text)))
        else:
            settings.append(set_argument(name, text))
    values = ChartValues(tuple(files), tuple(settings), helm.get("skipCrds") is True)
    return replace(
        pin,
        release=replace(
            pin.release,
            values=values,
            chart_values=tuple(in_chart),
            may_lack_chart_values=bool(helm.get("ignoreMissingValueFiles")),
            gaps=tuple(gaps),
        ),
    )


def _list_manifests(applied: AppliedRepository, directory: str, options: Fields) -> list[str]:
    """List the files that Argo CD applies from a plain directory, by its `recurse`, `include` and `exclude`."""

    def matches(name: str, key: str) -> bool:
        return any(fnmatch.fnmatchcase(name, each.strip()) for each in text_at(options, key).strip("{}").split(","))

    names = (posixpath.relpath(name, directory or ".") for name in applied.tree.files_under(directory))
    return [
        name
        for name in names
        if is_manifest(name) and (options.get("recurse") or "/" not in name)
        if not matches(name, "exclude") and (matches(name, "include") or not options.get("include"))
    ]


def _if_literal(text: str) -> str:
    """Return the text, or an empty string if it has a placeholder."""
    return "" if addresses.find_placeholder(text) else text
