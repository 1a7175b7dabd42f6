"""Flux: HelmReleases, and the Kustomizations that lead to them."""

import base64
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from driftcheck.crd.resource import Resource
from driftcheck.errors import listing
from driftcheck.helm.given_values import values_in_file
from driftcheck.model import Deployer, Steps
from driftcheck.runtime.files import is_manifest
from driftcheck.sources.staging import Problem, kustomization_in
from driftcheck.targets.pins import addresses
from driftcheck.targets.pins.applied import Applied
from driftcheck.targets.pins.fields import Fields, as_file, at, list_at, map_at, maps_at, setting, text_at, texts_at
from driftcheck.targets.pins.flux_objects import read_flux_object
from driftcheck.targets.pins.paths import chart_unit, directory_for
from driftcheck.targets.pins.substitution import wholly_unknown
from driftcheck.targets.pins.units import Applier, Form, Found, Home, Pin, Release, Unit, Variables
from driftcheck.targets.target import Values

_REFS = {"OCIRepository": ("digest", "semver", "tag"), "GitRepository": ("commit", "name", "semver", "tag", "branch")}


def read(applied: Applied, unit: Unit) -> Iterator[Found]:
    for resource in applied.objects(unit).resources:
        if (resource.group, resource.kind) == ("helm.toolkit.fluxcd.io", "HelmRelease"):
            yield _helm_release(applied, unit, resource)
        elif (resource.group, resource.kind) == ("kustomize.toolkit.fluxcd.io", "Kustomization"):
            yield _kustomization(applied, unit, resource)


def _helm_release(applied: Applied, unit: Unit, resource: Resource) -> Pin | Unit:
    spec = map_at(resource.body, "spec")
    deployer = Deployer.FLUX_REPLACE if at(spec, "upgrade", "crds") == "CreateReplace" else Deployer.FLUX
    release = _release(applied, unit, resource)
    pin = Pin(resource.name, resource.location_of(("spec",)), unit, _home(unit, spec), deployer, release=release)
    pin = _stated_by(replace(pin, flux_object=read_flux_object(resource)), resource, ("spec", "chartRef"))
    if not map_at(spec, "chartRef"):
        return _chart(applied, pin, resource, ("spec", "chart", "spec"))
    source = _referred(applied, unit, resource, map_at(spec, "chartRef"))
    if isinstance(source, str):
        return addresses.unresolved(pin, source)
    if source.kind == "HelmChart":
        return _chart(applied, pin, source, ("spec",))
    if source.kind != "OCIRepository":
        return addresses.unresolved(pin, f"its {source.kind} is made in the cluster.")
    key, version = _ref(source)
    if key == "digest" and (tag := text_at(source.body, "spec", "ref", "tag")):
        version = f"{tag}@{version}"
    pin = _stated_by(pin, source, ("spec", "ref", key))
    return addresses.to_chart(pin, text_at(source.body, "spec", "url"), "", version or "latest")


def _chart(applied: Applied, pin: Pin, holder: Resource, keys: tuple[str, ...]) -> Pin | Unit:
    """A HelmChart's spec, which a HelmRelease can have inline."""
    spec = map_at(holder.body, *keys)
    chart, version = text_at(spec, "chart"), text_at(spec, "version")
    in_chart = tuple(file for file in texts_at(spec, "valuesFiles") if posixpath.basename(file) != "values.yaml")
    release = replace(
        pin.release, chart_values=in_chart, may_lack_chart_values=spec.get("ignoreMissingValuesFiles") is True
    )
    pin = replace(_stated_by(pin, holder, (*keys, "version")), release=release)
    reference = map_at(spec, "sourceRef")
    source = _referred(applied, pin.unit, holder, reference)
    if text_at(reference, "kind") == "GitRepository":
        directory = directory_for(applied, holder.document.file, chart, *_url_and_tag(source))
        if directory is not None:
            return chart_unit(applied, pin, directory, "")
    if isinstance(source, str):
        return addresses.unresolved(pin, source, chart, version)
    if source.kind == "GitRepository":
        return _in_git(pin, source, chart)
    if source.kind != "HelmRepository":
        return addresses.unresolved(pin, f"its {source.kind} can be read only from the cluster.", chart, version)
    return addresses.to_chart(pin, text_at(source.body, "spec", "url"), chart, version or "*")


def _release(applied: Applied, unit: Unit, resource: Resource) -> Release:
    spec = map_at(resource.body, "spec")
    files, settings, gaps = [], [], []
    for entry in maps_at(spec, "valuesFrom"):
        kind, name, path = text_at(entry, "kind"), text_at(entry, "name"), text_at(entry, "targetPath")
        holder = applied.find(kind, name, resource.namespace, unit)
        text = _entry(holder, text_at(entry, "valuesKey") or "values.yaml") if holder else None
        if text is None or "ENC[" in text:
            gaps.append(f"its values from {kind} {name} are {'encrypted' if text else 'not in this repository'}")
            continue
        if path:
            settings.append(setting(path, text))
        else:
            files.append(text.encode())
        if kind == "Secret":
            applied.runtime.secrets.add([(path, text)] if path else values_in_file(text.encode()))
    if "CustomResourceDefinition" in json.dumps(spec.get("postRenderers")):
        gaps.append("its postRenderers patch CRDs")
    policies = (at(spec, "install", "crds"), at(spec, "upgrade", "crds"))
    skips_crds = (policies[0] == "Skip" or at(spec, "install", "skipCRDs") is True) and policies[1] != "CreateReplace"
    inline = map_at(spec, "values")
    if unknown := list(wholly_unknown(inline)):
        gaps.append(f"only the cluster knows its values for {listing(unknown, 3)}")
    values = Values((*files, as_file(inline)), tuple(settings), skips_crds)
    target = text_at(spec, "targetNamespace")
    name = text_at(spec, "releaseName") or (f"{target}-{resource.name}" if target else resource.name)
    return Release(name[:53].rstrip("-"), target or resource.namespace, values, gaps=tuple(gaps))


def _entry(holder: Resource, key: str) -> str | None:
    """One entry of a ConfigMap or Secret."""
    text = at(holder.body, "stringData", key) or at(holder.body, "data", key)
    if not isinstance(text, str):
        return None
    if holder.kind != "Secret" or at(holder.body, "stringData", key) or text.startswith("ENC["):
        return text
    try:
        return base64.b64decode(text).decode()
    except ValueError:
        return None


def _kustomization(applied: Applied, unit: Unit, resource: Resource) -> Found:
    spec = map_at(resource.body, "spec")
    path, reference = text_at(spec, "path"), map_at(spec, "sourceRef")
    source = _referred(applied, unit, resource, reference)
    if text_at(reference, "kind") == "ExternalArtifact":
        path = _before_copying(applied, text_at(reference, "name"), path)
    pin = Pin(resource.name, resource.location_of(("spec", "path")), unit, _home(unit, spec), Deployer.FLUX_REPLACE)
    pin = replace(pin, flux_object=read_flux_object(resource))
    directory = directory_for(applied, resource.document.file, path, *_url_and_tag(source))
    if directory is None:
        url, file = _url_and_tag(source)[0], resource.document.file
        if isinstance(source, str) or not url or applied.is_own(url):
            return Problem(
                file, f"{file}: the path {path} of {resource.label} is not in this repository.", is_fault=False
            )
        if "CustomResourceDefinition" in json.dumps(spec.get("patches")):
            pin = replace(pin, release=Release(gaps=("its patches for CRDs were not applied",)))
        if source.kind == "GitRepository":
            return _in_git(pin, source, path)
        key, version = _ref(source)
        return addresses.to_artifact(_stated_by(pin, source, ("spec", "ref", key)), url, version or "latest", path)
    extra = {key: list_at(spec, key) for key in ("patches", "components", "images")}
    extra["resources"] = [] if kustomization_in(applied.tree, directory) else _everything_in(applied, directory)
    names = {"namespace": "targetNamespace", "namePrefix": "namePrefix", "nameSuffix": "nameSuffix"}
    added = {
        key: value
        for key, value in (extra | {key: text_at(spec, field) for key, field in names.items()}).items()
        if value
    }
    variables = Variables(
        tuple((name, str(value)) for name, value in map_at(spec, "postBuild", "substitute").items()),
        tuple((text_at(each, "kind"), text_at(each, "name")) for each in maps_at(spec, "postBuild", "substituteFrom")),
        resource.namespace,
    )
    given = variables if variables.given or variables.sources else None
    return Unit(
        Form.MANIFESTS,
        directory,
        pin.home,
        Applier.FLUX,
        pin.deployer,
        json.dumps(added),
        given,
        flux_object=pin.flux_object,
    )


def _everything_in(applied: Applied, directory: str) -> list[str]:
    """What Flux lists for a directory that has no kustomization: all manifests, and inner kustomizations whole."""
    entries = []
    for name in applied.tree.names(directory):
        parts = posixpath.relpath(name, directory or ".").split("/")
        folders = ["/".join(parts[:end]) for end in range(1, len(parts))]
        paths = [posixpath.join(directory, folder) for folder in folders]
        if any(applied.tree.is_file(f"{path}/Chart.yaml") for path in paths):
            continue
        inner = (folder for folder, path in zip(folders, paths, strict=True) if kustomization_in(applied.tree, path))
        if is_manifest("/".join(parts)) and name.endswith((".yaml", ".yml")):
            entries.append(next(inner, "/".join(parts)))
    return list(dict.fromkeys(entries))


def _before_copying(applied: Applied, artifact: str, path: str) -> str:
    """Where in the repository an ArtifactGenerator takes the artifact's path from."""
    path = posixpath.normpath(path or ".")
    makers = (unit for unit in applied.units if "ArtifactGenerator" in applied.text(unit))
    for resource in (each for unit in makers for each in applied.objects(unit).resources):
        made = (each for each in maps_at(resource.body, "spec", "artifacts") if each.get("name") == artifact)
        for copy in (copy for each in made for copy in maps_at(each, "copy")):
            start, end = (re.sub(r"^@[^/]*/?|/?\*\*$", "", text_at(copy, key)).strip("/") for key in ("from", "to"))
            if not end or f"{path}/".startswith(f"{end}/"):
                found = posixpath.normpath(posixpath.join(start, path.removeprefix(end).lstrip("/")))
                if directory_for(applied, "", found, "", is_tagged=False) is not None:
                    return found
    return path


def _in_git(pin: Pin, source: Resource, path: str) -> Pin:
    key, ref = _ref(source)
    pin = _stated_by(pin, source, ("spec", "ref", key))
    return addresses.to_git(pin, text_at(source.body, "spec", "url"), re.sub(r"^refs/(tags|heads)/", "", ref), path)


def _referred(applied: Applied, unit: Unit, holder: Resource, reference: Fields) -> Resource | str:
    """The source, or why there is none."""
    kind, name = text_at(reference, "kind"), text_at(reference, "name")
    if not name:
        return "it names no source."
    found = applied.find(kind, name, text_at(reference, "namespace") or holder.namespace, unit)
    return found or f"its {kind} {name} is not in this repository."


def _ref(source: Resource) -> tuple[str, str]:
    """The field of its `ref` that counts, and the value."""
    ref = map_at(source.body, "spec", "ref")
    return next(((key, text_at(ref, key)) for key in _REFS.get(source.kind, ()) if text_at(ref, key)), ("", ""))


def _url_and_tag(source: Resource | str) -> tuple[str, bool]:
    if isinstance(source, str) or source.name == "flux-system":
        return "", False
    key, ref = _ref(source)
    return text_at(source.body, "spec", "url"), key not in ("", "branch") and ref != "latest" and "heads/" not in ref


def _stated_by(pin: Pin, resource: Resource, keys: Steps) -> Pin:
    return replace(pin, location=resource.location_of(keys))


def _home(unit: Unit, spec: Fields) -> Home:
    remote = text_at(spec, "kubeConfig", "secretRef", "name")
    return unit.home._replace(cluster=remote) if remote else unit.home
