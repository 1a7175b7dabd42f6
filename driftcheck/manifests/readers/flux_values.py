"""Read how a HelmRelease installs its chart: the release's name, its values, its policies and its post-renderers."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field

from driftcheck.config.target import ChartValues
from driftcheck.helm.given_values import values_in_file
from driftcheck.helm.options import PostRenderer, RenderOptions
from driftcheck.helm.post_render import build_post_renderers
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.readers.flux_fields import find_unchecked_fields
from driftcheck.manifests.substitution import find_unknown_keys
from driftcheck.manifests.units import DeployUnit, InstallSettings
from driftcheck.model import DeployOptions
from driftcheck.normalizer.resource import Resource
from driftcheck.values import (
    Fields,
    field_at,
    list_at,
    map_at,
    maps_at,
    nest_value,
    set_argument,
    text_at,
    to_json_bytes,
)

_LONGEST_RELEASE_NAME = 53
_QUOTED = re.compile(r"'.*'|\".*\"", re.S)


@dataclass
class _ReferencedValues:
    """What a HelmRelease's `valuesFrom` gives."""

    files: list[bytes] = field(default_factory=list)
    strings: list[bytes] = field(default_factory=list)
    """Entries with a `targetPath` whose value is text, each as a file. They win over the inline values."""
    settings: list[str] = field(default_factory=list)
    """The other entries with a `targetPath`, as for `--set`."""
    gaps: list[str] = field(default_factory=list)
    unknown_keys: list[tuple[str, str]] = field(default_factory=list)


def read_install_settings(applied: AppliedRepository, unit: DeployUnit, resource: Resource) -> InstallSettings:
    """Read how a HelmRelease installs its chart, and note the values that cannot be read."""
    spec = map_at(resource.body, "spec")
    install, upgrade, inline = map_at(spec, "install"), map_at(spec, "upgrade"), map_at(spec, "values")
    referenced = _read_values_from(applied, unit, resource)
    unknown = find_unknown_keys(inline)
    referenced.unknown_keys += ((key, f"only the cluster knows its value for {key}") for key in unknown)
    # Flux's manual gives Skip as the upgrade's default policy for CRDs, but its code gives Create.
    options = DeployOptions(
        adopts_on_install=install.get("disableTakeOwnership") is not True,
        adopts_on_upgrade=upgrade.get("disableTakeOwnership") is not True,
        validates_on_install=install.get("disableSchemaValidation") is not True,
        validates_on_upgrade=upgrade.get("disableSchemaValidation") is not True,
        upgrade_creates_crds=upgrade.get("crds") != "Skip",
        rolls_back=_remediates(upgrade),
    )
    install_policy = text_at(install, "crds") or ("Skip" if install.get("skipCRDs") is True else "Create")
    values = ChartValues(
        (*referenced.files, to_json_bytes(inline), *referenced.strings),
        tuple(referenced.settings),
        skips_crds=install_policy == "Skip" and upgrade.get("crds") != "CreateReplace",
        options=RenderOptions(
            skips_schema_validation=not (options.validates_on_install and options.validates_on_upgrade),
            post_renderers=_read_post_renderers(spec),
        ),
    )
    return InstallSettings(
        _name_release(resource),
        text_at(spec, "targetNamespace") or resource.namespace,
        values,
        gaps=tuple(referenced.gaps),
        unknown_keys=tuple(referenced.unknown_keys),
        options=options,
        unchecked_fields=find_unchecked_fields(resource),
    )


def _remediates(upgrade: Fields) -> bool:
    """Tell whether Flux rolls back or uninstalls after a failed upgrade. `RetryOnFailure` only tries again."""
    remediation = map_at(upgrade, "remediation")
    is_wanted = bool(remediation.get("retries")) or remediation.get("remediateLastFailure") is True
    return is_wanted and text_at(upgrade, "strategy", "name") != "RetryOnFailure"


def _name_release(resource: Resource) -> str:
    """Return the name of a HelmRelease's Helm release. Flux ends one that is too long with a hash."""
    target = text_at(resource.body, "spec", "targetNamespace")
    name = text_at(resource.body, "spec", "releaseName") or (f"{target}-{resource.name}" if target else resource.name)
    if len(name) <= _LONGEST_RELEASE_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}"


def _read_values_from(applied: AppliedRepository, unit: DeployUnit, resource: Resource) -> _ReferencedValues:
    found = _ReferencedValues()
    for entry in maps_at(resource.body, "spec", "valuesFrom"):
        kind, name, path = text_at(entry, "kind"), text_at(entry, "name"), text_at(entry, "targetPath")
        holder = applied.find(kind, name, resource.namespace, unit)
        text = read_data_key(holder, text_at(entry, "valuesKey") or "values.yaml") if holder else None
        if text is None and holder and entry.get("optional") is True:
            continue
        if text is None or "ENC[" in text:
            gap = f"its values from {kind} {name} are {'encrypted' if text else 'not in this repository'}"
            if path:
                found.unknown_keys.append((path, gap))
            else:
                found.gaps.append(gap)
            continue
        is_literal = entry.get("literal") is True
        if not path:
            found.files.append(text.encode())
        elif (is_literal or _QUOTED.fullmatch(text)) and "[" not in path:
            found.strings.append(to_json_bytes(nest_value(path, text if is_literal else text.strip("'\""))))
        else:
            found.settings.append(set_argument(path, text))
        if kind == "Secret":
            secrets = [(path, text), (path, text.strip("'\""))] if path else values_in_file(text.encode())
            applied.runtime.secrets.add(secrets)
    return found


def read_data_key(holder: Resource, key: str) -> str | None:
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


def _read_post_renderers(spec: Fields) -> tuple[PostRenderer, ...]:
    """Return a HelmRelease's post-renderers, and then one for its `commonMetadata`, whose labels cannot matter."""
    post_renderers = maps_at(spec, "postRenderers")
    layers: list[Fields] = [{"patches": read_patches(map_at(each, "kustomize"))} for each in post_renderers]
    layers.append({"commonAnnotations": map_at(spec, "commonMetadata", "annotations")})
    return tuple(post_renderer for layer in layers for post_renderer in build_post_renderers(layer))


def read_patches(holder: Fields) -> list[Fields]:
    """Return the patches of a Kustomization or a post-renderer as kustomize takes them, older spellings included."""
    patches = [{"patch": text_at(each, "patch"), "target": each.get("target")} for each in maps_at(holder, "patches")]
    merges = [{"patch": json.dumps(each)} for each in maps_at(holder, "patchesStrategicMerge")]
    written = maps_at(holder, "patchesJson6902")
    operations = [{"patch": json.dumps(list_at(each, "patch")), "target": each.get("target")} for each in written]
    return [*merges, *patches, *operations]
