"""Read pins from Flux's HelmReleases, and follow the Kustomizations that lead to them."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.helm.options import RenderOptions
from driftcheck.helm.post_render import build_post_renderers
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.field_tables import UncheckedField, name_unchecked
from driftcheck.manifests.flux_objects import read_flux_object
from driftcheck.manifests.readers import addresses, flux_builds
from driftcheck.manifests.readers.flux_fields import find_unchecked_fields
from driftcheck.manifests.readers.flux_references import mark_unclear_references
from driftcheck.manifests.readers.flux_values import read_install_settings, read_patches
from driftcheck.manifests.readers.paths import chart_unit, find_directory, list_assumed_source
from driftcheck.manifests.units import Applier, ClusterScope, DeployUnit, Discovery, InstallSettings, Pin, UnitForm
from driftcheck.model import Deployer, Steps
from driftcheck.normalizer.resource import Resource
from driftcheck.values import Fields, field_at, map_at, maps_at, text_at, texts_at

_CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
# Of this repository's own GitRepository, `ignore` is modelled, and a submodule that is not checked out is reported.
_ABOUT_THE_CHECKOUT = ("ignore", "recurseSubmodules")
_REFS = {"OCIRepository": ("digest", "semver", "tag"), "GitRepository": ("commit", "name", "semver", "tag", "branch")}


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield the pins, units and problems that a unit's HelmReleases and Kustomizations lead to."""
    for resource in applied.objects(unit).resources:
        try:
            if (resource.group, resource.kind) == ("helm.toolkit.fluxcd.io", "HelmRelease"):
                found: Iterable[Discovery] = [_read_helm_release(applied, unit, resource)]
            elif (resource.group, resource.kind) == ("kustomize.toolkit.fluxcd.io", "Kustomization"):
                found = _read_kustomization(applied, unit, resource)
            else:
                continue
            for each in found:
                yield mark_unclear_references(applied, each, resource) if isinstance(each, Pin) else each
        except CheckError as error:
            yield FileProblem(resource.document.file, f"{resource.document.file}: {resource.label}: {error}")


def _read_helm_release(applied: AppliedRepository, unit: DeployUnit, resource: Resource) -> Pin | DeployUnit:
    """Turn a HelmRelease into a pin or, if its chart is in this repository, a unit."""
    spec = map_at(resource.body, "spec")
    deployer = Deployer.FLUX_REPLACE if field_at(spec, "upgrade", "crds") == "CreateReplace" else Deployer.FLUX
    release = read_install_settings(applied, unit, resource)
    location = resource.location_of(("spec",))
    pin = Pin(resource.name, location, unit, _target_scope(unit, spec), deployer, release=release)
    pin = _located_at(replace(pin, flux_object=read_flux_object(resource)), resource, ("spec", "chartRef"))
    if not map_at(spec, "chartRef"):
        return _read_chart_spec(applied, pin, resource, ("spec", "chart", "spec"))
    source = _find_source(applied, unit, resource, map_at(spec, "chartRef"))
    if isinstance(source, str):
        return addresses.mark_unresolved(pin, source)
    if source.kind == "HelmChart":
        return _read_chart_spec(applied, _add_unchecked_fields(pin, source), source, ("spec",))
    if source.kind != "OCIRepository":
        return addresses.mark_unresolved(pin, f"its {source.kind} is made in the cluster.")
    key, version = _read_ref(source)
    if key == "digest" and (tag := text_at(source.body, "spec", "ref", "tag")):
        version = f"{tag}@{version}"
    pin = _add_oci_settings(pin, source)
    return addresses.resolve_chart(pin, text_at(source.body, "spec", "url"), "", version or "latest")


def _add_oci_settings(pin: Pin, source: Resource) -> Pin:
    """Return the pin at an OCIRepository's version, with its filter for tags and the fields that are not modelled."""
    key, spec = _read_ref(source)[0], map_at(source.body, "spec")
    pin = _add_unchecked_fields(_located_at(pin, source, ("spec", "ref", key)), source)
    if (layer := text_at(spec, "layerSelector", "mediaType")) not in ("", _CHART_LAYER):
        pin = pin.with_unchecked_fields([name_unchecked("OCIRepository spec.layerSelector.mediaType", layer)])
    return replace(pin, tag_filter=text_at(spec, "ref", "semverFilter") if key == "semver" else "")


def _add_unchecked_fields(pin: Pin, source: Resource | str) -> Pin:
    return pin.with_unchecked_fields(find_unchecked_fields(source))


def _read_chart_spec(applied: AppliedRepository, pin: Pin, holder: Resource, keys: tuple[str, ...]) -> Pin | DeployUnit:
    """Resolve a pin from a HelmChart's spec, which a HelmRelease can have inline."""
    spec = map_at(holder.body, *keys)
    chart, version = text_at(spec, "chart"), text_at(spec, "version")
    release = replace(
        pin.release,
        chart_values=tuple(filter(None, (text_at(spec, "valuesFile"), *texts_at(spec, "valuesFiles")))),
        may_lack_chart_values=spec.get("ignoreMissingValuesFiles") is True,
        replaces_default_values=True,
    )
    pin = replace(_located_at(pin, holder, (*keys, "version")), release=release)
    reference = map_at(spec, "sourceRef")
    source = _find_source(applied, pin.unit, holder, reference)
    if text_at(reference, "kind") == "GitRepository":
        directory = find_directory(applied, holder.document.file, chart, *_url_and_tag(source))
        if directory is not None:
            pin = pin.with_unchecked_fields(_list_local_source_fields(applied, source))
            return chart_unit(applied, pin, directory, _find_top(directory, chart))
    if isinstance(source, str):
        return addresses.mark_unresolved(pin, source, chart, version)
    if source.kind == "GitRepository":
        return _resolve_git_source(pin, source, chart)
    if source.kind != "HelmRepository":
        return addresses.mark_unresolved(pin, f"its {source.kind} can be read only from the cluster.", chart, version)
    pin = _add_unchecked_fields(pin, source)
    return addresses.resolve_chart(pin, text_at(source.body, "spec", "url"), chart, version or "*")


def _read_kustomization(applied: AppliedRepository, unit: DeployUnit, resource: Resource) -> list[Discovery]:
    """Turn a Flux Kustomization into a unit and its problems or, if its path is in another repository, a pin."""
    spec, file = map_at(resource.body, "spec"), resource.document.file
    path, reference = text_at(spec, "path"), map_at(spec, "sourceRef")
    source = _find_source(applied, unit, resource, reference)
    if text_at(reference, "kind") == "ExternalArtifact":
        path = _artifact_source_path(applied, text_at(reference, "name"), path)
    url, is_tagged = _url_and_tag(source)
    directory = find_directory(applied, file, path, url, is_tagged)
    if directory is None and (isinstance(source, str) or not url or applied.is_own_url(url)):
        detail = f"{file}: the path {path} of {resource.label} is not in this repository."
        return [FileProblem(file, detail, is_fault=False)]
    if directory is None:
        assert isinstance(source, Resource)
        return [_read_remote_kustomization(unit, resource, source)]
    ignore = "" if isinstance(source, str) else text_at(source.body, "spec", "ignore")
    top = _find_top(directory, path)
    additions = flux_builds.read_additions(applied.tree, spec, top, directory, ignore)
    unchecked = (*find_unchecked_fields(resource), *_list_local_source_fields(applied, source))
    deployed = DeployUnit(
        UnitForm.MANIFESTS,
        directory,
        _target_scope(unit, spec),
        Applier.FLUX,
        Deployer.FLUX_REPLACE,
        json.dumps(additions),
        flux_builds.read_variables(resource),
        release=InstallSettings(unchecked_fields=unchecked),
        flux_object=read_flux_object(resource),
    )
    return [deployed, *flux_builds.find_ignored_files(applied.tree, applied.files(deployed), top, directory, ignore)]


def _list_local_source_fields(applied: AppliedRepository, source: Resource | str) -> list[UncheckedField]:
    """Return what is not checked of a source for which the checkout stands."""
    fields = list(find_unchecked_fields(source, but=_ABOUT_THE_CHECKOUT))
    if isinstance(source, Resource):
        url, is_tagged = _url_and_tag(source)
        fields += list_assumed_source(applied, url, _read_ref(source)[1], is_tagged)
    return fields


def _read_remote_kustomization(unit: DeployUnit, resource: Resource, source: Resource) -> Pin:
    """Turn a Flux Kustomization whose source is another git repository, or an OCI artifact, into a pin."""
    spec = map_at(resource.body, "spec")
    post_renderers = build_post_renderers({"patches": read_patches(spec)}, only_crds=True)
    unchecked = find_unchecked_fields(resource)
    if components := texts_at(spec, "components"):
        unchecked += (name_unchecked("Kustomization spec.components", components),)
    values = ChartValues(options=RenderOptions(post_renderers=post_renderers))
    release = InstallSettings(values=values, unchecked_fields=unchecked)
    pin = Pin(
        resource.name,
        resource.location_of(("spec", "path")),
        unit,
        _target_scope(unit, spec),
        Deployer.FLUX_REPLACE,
        release=release,
        flux_object=read_flux_object(resource),
        variables=flux_builds.read_variables(resource),
        settings_files=flux_builds.IGNORE_FILES,
    )
    if source.kind == "GitRepository":
        return _resolve_git_source(pin, source, text_at(spec, "path"))
    url, version = text_at(source.body, "spec", "url"), _read_ref(source)[1]
    return addresses.resolve_artifact(_add_oci_settings(pin, source), url, version or "latest", text_at(spec, "path"))


def _find_top(directory: str, path: str) -> str:
    """Return the top of the repository in which `path` leads to `directory`. It can be a directory of the checkout."""
    path = posixpath.normpath(f"/{path}").strip("/")
    return directory.removesuffix(path).rstrip("/") if directory.endswith(path) else ""


def _artifact_source_path(applied: AppliedRepository, artifact: str, path: str) -> str:
    """Return the path in the repository that an ArtifactGenerator copies to this path of its artifact."""
    path = posixpath.normpath(path or ".")
    makers = (unit for unit in applied.units if "ArtifactGenerator" in applied.text(unit))
    for resource in (each for unit in makers for each in applied.objects(unit).resources):
        made = (each for each in maps_at(resource.body, "spec", "artifacts") if each.get("name") == artifact)
        for copy in (copy for each in made for copy in maps_at(each, "copy")):
            start, end = (re.sub(r"^@[^/]*/?|/?\*\*$", "", text_at(copy, key)).strip("/") for key in ("from", "to"))
            if not end or f"{path}/".startswith(f"{end}/"):
                found = posixpath.normpath(posixpath.join(start, path.removeprefix(end).lstrip("/")))
                if find_directory(applied, "", found, "", is_tagged=False) is not None:
                    return found
    return path


def _resolve_git_source(pin: Pin, source: Resource, path: str) -> Pin:
    """Point a pin at a path in a GitRepository, at that object's ref."""
    key, ref = _read_ref(source)
    pin = _add_unchecked_fields(_located_at(pin, source, ("spec", "ref", key)), source)
    short_ref = re.sub(r"^refs/(tags|heads)/", "", ref)
    return addresses.resolve_git(pin, text_at(source.body, "spec", "url"), short_ref, path)


def _find_source(applied: AppliedRepository, unit: DeployUnit, holder: Resource, reference: Fields) -> Resource | str:
    """Return the source object that a reference names, or a sentence that says why there is none."""
    kind, name = text_at(reference, "kind"), text_at(reference, "name")
    if not name:
        return "it names no source."
    found = applied.find(kind, name, text_at(reference, "namespace") or holder.namespace, unit)
    return found or f"its {kind} {name} is not in this repository."


def _read_ref(source: Resource) -> tuple[str, str]:
    """Return the field of a source's `ref` that takes precedence, and its value."""
    ref = map_at(source.body, "spec", "ref")
    return next(((key, text_at(ref, key)) for key in _REFS.get(source.kind, ()) if text_at(ref, key)), ("", ""))


def _url_and_tag(source: Resource | str) -> tuple[str, bool]:
    """Return a source's URL, and whether it is fixed to a tag or commit. An unknown one and flux-system have no URL."""
    if isinstance(source, str) or source.name == "flux-system":
        return "", False
    key, ref = _read_ref(source)
    return text_at(source.body, "spec", "url"), key not in ("", "branch") and ref != "latest" and "heads/" not in ref


def _located_at(pin: Pin, resource: Resource, keys: Steps) -> Pin:
    """Return the pin, placed at the field that states its version."""
    return replace(pin, location=resource.location_of(keys))


def _target_scope(unit: DeployUnit, spec: Fields) -> ClusterScope:
    """Return the unit's scope, or that of the remote cluster that the spec's kubeConfig names."""
    config = map_at(spec, "kubeConfig")
    remote = text_at(config, "secretRef", "name") or text_at(config, "configMapRef", "name")
    return unit.home._replace(cluster=remote) if remote else unit.home
