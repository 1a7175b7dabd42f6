"""Read pins from Argo CD's Applications, and from those that ApplicationSets generate."""

import fnmatch
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.oci_manifests import OciArtifact
from driftcheck.fetcher.staging import FileProblem, kustomization_in
from driftcheck.fetcher.tree import FileTree
from driftcheck.helm.options import RenderOptions
from driftcheck.helm.post_render import build_post_renderers
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.field_tables import UncheckedField, name_unchecked
from driftcheck.manifests.readers import addresses, argocd_fields
from driftcheck.manifests.readers.application_sets import Application, expand_application_set
from driftcheck.manifests.readers.argocd_plugins import is_plain_kustomize
from driftcheck.manifests.readers.argocd_values import HelmSettingsReader, is_tag_or_commit
from driftcheck.manifests.readers.paths import (
    chart_unit,
    drop_missing_components,
    find_directory,
    find_version_line,
    list_assumed_source,
)
from driftcheck.manifests.substitution import map_strings
from driftcheck.manifests.units import Applier, DeployUnit, Discovery, InstallSettings, Pin, UnitForm
from driftcheck.model import Deployer, DeployOptions, Steps
from driftcheck.normalizer.resource import Resource
from driftcheck.runtime.files import is_manifest
from driftcheck.values import Fields, map_at, maps_at, merge_patch, text_at, texts_at

_OWN_CLUSTER = ("", "in-cluster", "https://kubernetes.default.svc", "https://kubernetes.default.svc.cluster.local")
_WAVE = "argocd.argoproj.io/sync-wave"
_SKIP_MARK = "+argocd:skip-file-rendering"
_BUILD_VARIABLE = re.compile(r"\$(?:(ARGOCD_APP_\w+)|\{(ARGOCD_APP_\w+)\})")
_IMAGE = re.compile(r"(?:(?P<name>[^=]+)=)?(?P<newName>[^@]+?)(?::(?P<newTag>[^:/@]+))?(?:@(?P<digest>.+))?")


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield the pins, units and problems that a unit's Applications and ApplicationSets lead to."""
    return read_applications(applied, unit, applied.objects(unit).resources)


def read_applications(
    applied: AppliedRepository, unit: DeployUnit, resources: Iterable[Resource]
) -> Iterator[Discovery]:
    """Yield what the Applications and ApplicationSets among these objects deploy."""
    for resource in resources:
        try:
            if (resource.group, resource.kind) == ("argoproj.io", "Application"):
                yield from _read_application(applied, unit, resource, Application(resource.body), ())
            elif (resource.group, resource.kind) == ("argoproj.io", "ApplicationSet"):
                for application in expand_application_set(applied, resource):
                    yield from _read_application(applied, unit, resource, application, ("spec", "template"))
        except CheckError as error:
            yield FileProblem(resource.document.file, f"{resource.document.file}: {resource.label}: {error}")


def _read_application(
    applied: AppliedRepository, unit: DeployUnit, resource: Resource, application: Application, start: Steps
) -> Iterator[Discovery]:
    """Yield what each source of one Application deploys. `start` is the path in `resource` at which it is written."""
    spec, name = map_at(application.body, "spec"), text_at(application.body, "metadata", "name")
    sources: dict[Steps, Fields] = {("sources", index): each for index, each in enumerate(maps_at(spec, "sources"))}
    sources = sources or {("source",): map_at(spec, "source") or map_at(spec, "sourceHydrator", "drySource")}
    options = {option.lower() for option in texts_at(spec, "syncPolicy", "syncOptions")}
    deployer = Deployer.ARGOCD_SSA if options & {"serversideapply=true", "replace=true"} else Deployer.ARGOCD
    cluster = _if_literal(text_at(spec, "destination", "name") or text_at(spec, "destination", "server")).rstrip("/")
    home = unit.home if cluster in _OWN_CLUSTER else unit.home._replace(cluster=cluster)
    release = InstallSettings(
        namespace=_if_literal(text_at(spec, "destination", "namespace")),
        options=DeployOptions(leaves_crds=True, replaces_crds="replace=true" in options),
        unchecked_fields=(*application.unchecked_fields, *_find_unchecked_fields(spec)),
        replaces_objects="replace=true" in options,
    )
    wave = _read_sync_wave(application.body) or _read_sync_wave(resource.body)
    has_several_charts = sum(bool(source.get("chart")) for source in sources.values()) > 1
    others = [application.file] if application.file else [each for each in applied.files(unit) if _is_values(each)]
    for keys, source in sources.items():
        chart, version = text_at(source, "chart"), text_at(source, "targetRevision")
        if not (chart or source.get("path") or (source and "ref" not in source)):
            continue
        shown = _if_literal(chart).rpartition("/")[2] if has_several_charts or not _if_literal(name) else ""
        template = resource.location_of((*start, "spec", *keys, "targetRevision"))
        location = find_version_line(applied, template, others, version)
        pin = Pin(shown or _if_literal(name) or resource.name, location, unit, home, deployer, release=release)
        pin = replace(pin, variant=application.variant, sync_wave=wave)
        yield from _read_source(applied, pin, name, source, list(sources.values()))


def _is_values(name: str) -> bool:
    return name.endswith("values.yaml")


def _find_unchecked_fields(spec: Fields) -> tuple[UncheckedField, ...]:
    """Return the fields of an Application, outside its sources, that are not modelled."""
    pairs = (option.partition("=") for option in texts_at(spec, "syncPolicy", "syncOptions"))
    sync_options = {name: value != "false" and value for name, _, value in pairs}
    return (
        *argocd_fields.APPLICATION.find_unchecked(spec, "Application spec."),
        *argocd_fields.SYNC_OPTIONS.find_unchecked(sync_options, "Application spec.syncPolicy.syncOptions "),
    )


def _read_sync_wave(body: Fields) -> int:
    wave = text_at(body, "metadata", "annotations", _WAVE).strip()
    return int(wave) if re.fullmatch(r"[-+]?[0-9]{1,9}", wave) else 0


def _read_source(
    applied: AppliedRepository, pin: Pin, name: str, source: Fields, sources: list[Fields]
) -> Iterator[Discovery]:
    """Turn one source of the Application `name` into a pin or, if its path is in this repository, a unit."""
    url, chart, version, path = (text_at(source, key) for key in ("repoURL", "chart", "targetRevision", "path"))
    file, is_in_git = pin.location.file, not (chart or url.startswith("oci://"))
    if is_in_git and (placeholder := addresses.find_placeholder(path)):
        detail = f"{file}: the path of {pin.name} has {placeholder}, whose value is not known here."
        yield FileProblem(file, detail, is_fault=False)
        return
    is_tagged = is_tag_or_commit(version)
    directory = find_directory(applied, file, path, url, is_tagged) if is_in_git else None
    if directory is not None:
        source = _apply_source_files(applied.tree, directory, name, source)
        source = _without_plain_plugin(applied, directory, source)
        pin = pin.with_unchecked_fields(list_assumed_source(applied, url, version, is_tagged))
    pin = _add_source_settings(pin, name, source)
    helm = HelmSettingsReader(applied, pin, _fill_build_variables(source, name, pin), sources, directory)
    if directory is not None:
        yield from _read_directory(applied, pin, source, directory, helm)
    elif is_in_git and (applied.is_own_url(url) or addresses.find_placeholder(url)):
        yield FileProblem(file, f"{file}: the path {path} of {pin.name} does not exist.", is_fault=False)
    elif is_in_git:
        remote = replace(_add_remote_settings(helm.read(), source), settings_files=_name_source_files(name))
        yield addresses.resolve_git(remote, url, "" if version == "HEAD" else version, path)
    elif not chart:
        yield addresses.resolve_artifact(_add_remote_settings(helm.read(), source), url, version, path, OciArtifact)
    else:
        repository = url if "://" in url or not url or addresses.find_placeholder(url) else f"oci://{url}"
        is_whole = url.startswith("oci://") and url.rstrip("/").rpartition("/")[2] == chart
        yield addresses.resolve_chart(helm.read(), repository, "" if is_whole else chart, version)


def _name_source_files(name: str) -> tuple[str, ...]:
    """Return the files that override a source beside them: one for every Application, then one for this one."""
    return tuple(file for file in (".argocd-source.yaml", f".argocd-source-{name}.yaml") if "/" not in file)


def _apply_source_files(tree: FileTree, directory: str, name: str, source: Fields) -> Fields:
    """Merge into a source the files beside it that override it."""
    for file in _name_source_files(name):
        if tree.is_file(path := posixpath.join(directory, file)):
            source = merge_patch(source, tree.read_mapping(path))
    return source


def _without_plain_plugin(applied: AppliedRepository, directory: str, source: Fields) -> Fields:
    """Return a source whose plugin only builds the directory's kustomization as one that has no plugin."""
    if source.keys() & {"helm", "kustomize", "directory"} or not kustomization_in(applied.tree, directory):
        return source
    return source | {"plugin": None} if is_plain_kustomize(applied, text_at(source, "plugin", "name")) else source


def _add_source_settings(pin: Pin, name: str, source: Fields) -> Pin:
    """Return the pin with the release's name and namespace, and the source's fields that are not modelled."""
    unchecked = argocd_fields.SOURCE.find_unchecked(source, "Application source.")
    release = replace(
        pin.release,
        name=_if_literal(text_at(source, "helm", "releaseName") or name)[:53],
        namespace=_if_literal(text_at(source, "helm", "namespace")) or pin.release.namespace,
    )
    return replace(pin, release=release).with_unchecked_fields(unchecked)


def _fill_build_variables(source: Fields, name: str, pin: Pin) -> Fields:
    """Return a source's `helm` settings, with Argo CD's build environment filled into its paths and parameters."""
    known = {
        "ARGOCD_APP_NAME": name,
        "ARGOCD_APP_NAMESPACE": pin.release.namespace,
        "ARGOCD_APP_SOURCE_PATH": text_at(source, "path"),
        "ARGOCD_APP_SOURCE_REPO_URL": text_at(source, "repoURL"),
        "ARGOCD_APP_SOURCE_TARGET_REVISION": text_at(source, "targetRevision"),
    }

    def fill(text: str) -> str:
        return _BUILD_VARIABLE.sub(lambda variable: known.get(variable[1] or variable[2], variable[0]), text)

    helm = map_at(source, "helm")
    return helm | {key: map_strings(helm.get(key), fill) for key in ("valueFiles", "parameters", "fileParameters")}


def _add_remote_settings(pin: Pin, source: Fields) -> Pin:
    """Give a pin in another repository its source's kustomize patches, and list what cannot be applied to it."""
    release, values = pin.release, pin.release.values
    post_renderers = build_post_renderers(_read_kustomize_additions(map_at(source, "kustomize")), only_crds=True)
    unapplied = (
        name_unchecked(f"Application source.{tool}.{key}", value)
        for tool, key in (("kustomize", "components"), ("directory", "include"), ("directory", "exclude"))
        if (value := map_at(source, tool).get(key))
    )
    values = replace(values, options=values.options._replace(post_renderers=post_renderers))
    return replace(pin, release=replace(release, values=values)).with_unchecked_fields(unapplied)


def _read_directory(
    applied: AppliedRepository, pin: Pin, source: Fields, directory: str, helm: HelmSettingsReader
) -> Iterator[Discovery]:
    """Yield the unit that Argo CD makes of a directory: a chart, a kustomization or plain files."""
    tree, kustomize = applied.tree, map_at(source, "kustomize")
    is_plain = any(map_at(source, "directory").values())
    is_kustomized = not is_plain and kustomization_in(tree, directory)
    has_chart = not is_plain and tree.is_file(posixpath.join(directory, "Chart.yaml"))
    if has_chart and ("helm" in source or not is_kustomized):
        yield chart_unit(applied, helm.read(), directory, directory)
        return
    if is_kustomized:
        extra = _read_kustomize_additions(kustomize)
        if kustomize.get("ignoreMissingComponents"):
            extra["components"] = drop_missing_components(tree, directory, texts_at(kustomize, "components"))
    else:
        names = _list_files(tree, directory, map_at(source, "directory"))
        paths = {name: posixpath.join(directory, name) for name in names}
        resources = [name for name in names if is_manifest(name) and _SKIP_MARK not in applied.texts.text(paths[name])]
        extra = {"resources": resources}
        for path in (path for path in paths.values() if path.endswith(".jsonnet")):
            yield FileProblem(path, f"{path}: jsonnet is not run, so what it makes is missing.", is_fault=False)
    values = ChartValues(options=RenderOptions(kube_version=text_at(kustomize, "kubeVersion")))
    release = replace(pin.release, name="", values=values, api_versions=tuple(texts_at(kustomize, "apiVersions")))
    unit = DeployUnit(UnitForm.MANIFESTS, directory, pin.home, Applier.OTHER, pin.deployer, json.dumps(extra))
    yield replace(unit, release=release, sync_wave=pin.sync_wave)


def _read_kustomize_additions(kustomize: Fields) -> Fields:
    """Return what a source's `kustomize` settings add to the kustomization."""
    keys = ("namespace", "namePrefix", "nameSuffix", "commonAnnotations", "components")
    labels = {
        "pairs": map_at(kustomize, "commonLabels"),
        "includeSelectors": not kustomize.get("labelWithoutSelector"),
        "includeTemplates": bool(kustomize.get("labelIncludeTemplates")),
    }
    images = filter(None, map(_IMAGE.fullmatch, texts_at(kustomize, "images")))
    additions = {key: kustomize.get(key) for key in keys} | {
        "patches": maps_at(kustomize, "patches"),
        "labels": [labels] if labels["pairs"] else [],
        "images": [image.groupdict("") | {"name": image["name"] or image["newName"]} for image in images],
    }
    return {key: value for key, value in additions.items() if value}


def _list_files(tree: FileTree, directory: str, options: Fields) -> list[str]:
    """List the files that Argo CD looks at in a plain directory, by its `recurse`, `include` and `exclude`."""

    def matches(name: str, key: str) -> bool:
        return any(fnmatch.fnmatchcase(name, each.strip()) for each in text_at(options, key).strip("{}").split(","))

    names = (posixpath.relpath(name, directory or ".") for name in tree.files_under(directory))
    reached = (name for name in names if options.get("recurse") or "/" not in name)
    included = (name for name in reached if matches(name, "include") or not options.get("include"))
    return [name for name in included if not matches(name, "exclude")]


def _if_literal(text: str) -> str:
    """Return the text, or an empty string if it has a placeholder."""
    return "" if addresses.find_placeholder(text) else text
