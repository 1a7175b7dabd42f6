"""Read pins from Flux's HelmReleases, and follow the Kustomizations that lead to them."""

import base64
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from driftcheck.config.target import ChartValues
from driftcheck.errors import join_names
from driftcheck.fetcher.staging import FileProblem, kustomization_in
from driftcheck.helm.given_values import values_in_file
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.fields import (
    Fields,
    field_at,
    list_at,
    map_at,
    maps_at,
    set_argument,
    text_at,
    texts_at,
    to_json_bytes,
)
from driftcheck.manifests.flux_objects import read_flux_object
from driftcheck.manifests.readers import addresses
from driftcheck.manifests.readers.paths import chart_unit, find_directory
from driftcheck.manifests.substitution import find_unknown_keys
from driftcheck.manifests.units import (
    Applier,
    ClusterScope,
    DeployUnit,
    Discovery,
    FluxVariables,
    InstallSettings,
    Pin,
    UnitForm,
)
from driftcheck.model import Deployer, Steps
from driftcheck.normalizer.resource import Resource
from driftcheck.runtime.files import is_manifest

_REFS = {"OCIRepository": ("digest", "semver", "tag"), "GitRepository": ("commit", "name", "semver", "tag", "branch")}


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield the pins, units and problems that a unit's HelmReleases and Kustomizations lead to."""
    for resource in applied.objects(unit).resources:
        if (resource.group, resource.kind) == ("helm.toolkit.fluxcd.io", "HelmRelease"):
            yield _read_helm_release(applied, unit, resource)
        elif (resource.group, resource.kind) == ("kustomize.toolkit.fluxcd.io", "Kustomization"):
            yield _read_kustomization(applied, unit, resource)


def _read_helm_release(applied: AppliedRepository, unit: DeployUnit, resource: Resource) -> Pin | DeployUnit:
    """Turn a HelmRelease into a pin or, if its chart is in this repository, a unit."""
    spec = map_at(resource.body, "spec")
    deployer = Deployer.FLUX_REPLACE if field_at(spec, "upgrade", "crds") == "CreateReplace" else Deployer.FLUX
    release = _read_install_settings(applied, unit, resource)
    pin = Pin(
        resource.name, resource.location_of(("spec",)), unit, _target_scope(unit, spec), deployer, release=release
    )
    pin = _located_at(replace(pin, flux_object=read_flux_object(resource)), resource, ("spec", "chartRef"))
    if not map_at(spec, "chartRef"):
        return _read_chart_spec(applied, pin, resource, ("spec", "chart", "spec"))
    source = _find_source(applied, unit, resource, map_at(spec, "chartRef"))
    if isinstance(source, str):
        return addresses.mark_unresolved(pin, source)
    if source.kind == "HelmChart":
        return _read_chart_spec(applied, pin, source, ("spec",))
    if source.kind != "OCIRepository":
        return addresses.mark_unresolved(pin, f"its {source.kind} is made in the cluster.")
    key, version = _read_ref(source)
    if key == "digest" and (tag := text_at(source.body, "spec", "ref", "tag")):
        version = f"{tag}@{version}"
    pin = _located_at(pin, source, ("spec", "ref", key))
    return addresses.resolve_chart(pin, text_at(source.body, "spec", "url"), "", version or "latest")


def _read_chart_spec(applied: AppliedRepository, pin: Pin, holder: Resource, keys: tuple[str, ...]) -> Pin | DeployUnit:
    """Resolve a pin from a HelmChart's spec, which a HelmRelease can have inline."""
    spec = map_at(holder.body, *keys)
    chart, version = text_at(spec, "chart"), text_at(spec, "version")
    in_chart = tuple(file for file in texts_at(spec, "valuesFiles") if posixpath.basename(file) != "values.yaml")
    release = replace(
        pin.release, chart_values=in_chart, may_lack_chart_values=spec.get("ignoreMissingValuesFiles") is True
    )
    pin = replace(_located_at(pin, holder, (*keys, "version")), release=release)
    reference = map_at(spec, "sourceRef")
    source = _find_source(applied, pin.unit, holder, reference)
    if text_at(reference, "kind") == "GitRepository":
        directory = find_directory(applied, holder.document.file, chart, *_url_and_tag(source))
        if directory is not None:
            return chart_unit(applied, pin, directory, "")
    if isinstance(source, str):
        return addresses.mark_unresolved(pin, source, chart, version)
    if source.kind == "GitRepository":
        return _resolve_git_source(pin, source, chart)
    if source.kind != "HelmRepository":
        return addresses.mark_unresolved(pin, f"its {source.kind} can be read only from the cluster.", chart, version)
    return addresses.resolve_chart(pin, text_at(source.body, "spec", "url"), chart, version or "*")


def _read_install_settings(applied: AppliedRepository, unit: DeployUnit, resource: Resource) -> InstallSettings:
    """Read a HelmRelease's name, namespace and values, and note the values that cannot be read."""
    spec = map_at(resource.body, "spec")
    files, settings, gaps = [], [], []
    for entry in maps_at(spec, "valuesFrom"):
        kind, name, path = text_at(entry, "kind"), text_at(entry, "name"), text_at(entry, "targetPath")
        holder = applied.find(kind, name, resource.namespace, unit)
        text = _read_data_key(holder, text_at(entry, "valuesKey") or "values.yaml") if holder else None
        if text is None or "ENC[" in text:
            gaps.append(f"its values from {kind} {name} are {'encrypted' if text else 'not in this repository'}")
            continue
        if path:
            settings.append(set_argument(path, text))
        else:
            files.append(text.encode())
        if kind == "Secret":
            applied.runtime.secrets.add([(path, text)] if path else values_in_file(text.encode()))
    if "CustomResourceDefinition" in json.dumps(spec.get("postRenderers")):
        gaps.append("its postRenderers patch CRDs")
    policies = (field_at(spec, "install", "crds"), field_at(spec, "upgrade", "crds"))
    skips_crds = (policies[0] == "Skip" or field_at(spec, "install", "skipCRDs") is True) and policies[
        1
    ] != "CreateReplace"
    inline = map_at(spec, "values")
    if unknown := list(find_unknown_keys(inline)):
        gaps.append(f"only the cluster knows its values for {join_names(unknown, 3)}")
    values = ChartValues((*files, to_json_bytes(inline)), tuple(settings), skips_crds)
    target = text_at(spec, "targetNamespace")
    name = text_at(spec, "releaseName") or (f"{target}-{resource.name}" if target else resource.name)
    return InstallSettings(name[:53].rstrip("-"), target or resource.namespace, values, gaps=tuple(gaps))


def _read_data_key(holder: Resource, key: str) -> str | None:
    """Return one entry of a ConfigMap or Secret, decoded, or None."""
    text = field_at(holder.body, "stringData", key) or field_at(holder.body, "data", key)
    if not isinstance(text, str):
        return None
    if holder.kind != "Secret" or field_at(holder.body, "stringData", key) or text.startswith("ENC["):
        return text
    try:
        return base64.b64decode(text).decode()
    except ValueError:
        return None


def _read_kustomization(applied: AppliedRepository, unit: DeployUnit, resource: Resource) -> Discovery:
    """Turn a Flux Kustomization into a unit or, if its path is in another repository, a pin."""
    spec = map_at(resource.body, "spec")
    path, reference = text_at(spec, "path"), map_at(spec, "sourceRef")
    source = _find_source(applied, unit, resource, reference)
    if text_at(reference, "kind") == "ExternalArtifact":
        path = _artifact_source_path(applied, text_at(reference, "name"), path)
    pin = Pin(
        resource.name, resource.location_of(("spec", "path")), unit, _target_scope(unit, spec), Deployer.FLUX_REPLACE
    )
    pin = replace(pin, flux_object=read_flux_object(resource))
    directory = find_directory(applied, resource.document.file, path, *_url_and_tag(source))
    if directory is None:
        url, file = _url_and_tag(source)[0], resource.document.file
        if isinstance(source, str) or not url or applied.is_own_url(url):
            return FileProblem(
                file, f"{file}: the path {path} of {resource.label} is not in this repository.", is_fault=False
            )
        if "CustomResourceDefinition" in json.dumps(spec.get("patches")):
            pin = replace(pin, release=InstallSettings(gaps=("its patches for CRDs were not applied",)))
        if source.kind == "GitRepository":
            return _resolve_git_source(pin, source, path)
        key, version = _read_ref(source)
        return addresses.resolve_artifact(
            _located_at(pin, source, ("spec", "ref", key)), url, version or "latest", path
        )
    extra = {key: list_at(spec, key) for key in ("patches", "components", "images")}
    extra["resources"] = [] if kustomization_in(applied.tree, directory) else _default_resources(applied, directory)
    names = {"namespace": "targetNamespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"}
    added = {
        key: value
        for key, value in (extra | {key: text_at(spec, field) for key, field in names.items()}).items()
        if value
    }
    variables = FluxVariables(
        tuple((name, str(value)) for name, value in map_at(spec, "postBuild", "substitute").items()),
        tuple((text_at(each, "kind"), text_at(each, "name")) for each in maps_at(spec, "postBuild", "substituteFrom")),
        resource.namespace,
    )
    given = variables if variables.given or variables.sources else None
    return DeployUnit(
        UnitForm.MANIFESTS,
        directory,
        pin.home,
        Applier.FLUX,
        pin.deployer,
        json.dumps(added),
        given,
        flux_object=pin.flux_object,
    )


def _default_resources(applied: AppliedRepository, directory: str) -> list[str]:
    """List what Flux applies from a directory that has no kustomization: all manifests, and inner
    kustomizations whole.
    """
    entries = []
    for name in applied.tree.files_under(directory):
        parts = posixpath.relpath(name, directory or ".").split("/")
        folders = ["/".join(parts[:end]) for end in range(1, len(parts))]
        paths = [posixpath.join(directory, folder) for folder in folders]
        if any(applied.tree.is_file(f"{path}/Chart.yaml") for path in paths):
            continue
        inner = (folder for folder, path in zip(folders, paths, strict=True) if kustomization_in(applied.tree, path))
        if is_manifest("/".join(parts)) and name.endswith((".yaml", ".yml")):
            entries.append(next(inner, "/".join(parts)))
    return list(dict.fromkeys(entries))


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
    pin = _located_at(pin, source, ("spec", "ref", key))
    return addresses.resolve_git(
        pin, text_at(source.body, "spec", "url"), re.sub(r"^refs/(tags|heads)/", "", ref), path
    )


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
    remote = text_at(spec, "kubeConfig", "secretRef", "name")
    return unit.home._replace(cluster=remote) if remote else unit.home
