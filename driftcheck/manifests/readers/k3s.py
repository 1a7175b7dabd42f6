"""Read pins from the HelmCharts of k3s and RKE2, with the HelmChartConfigs that add to their values."""

import base64
import json
from collections.abc import Iterator
from dataclasses import replace

from driftcheck.config.target import ChartValues
from driftcheck.helm.given_values import values_in_file
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.field_tables import FieldTable
from driftcheck.manifests.readers import addresses
from driftcheck.manifests.readers.flux_values import read_data_key
from driftcheck.manifests.units import DeployUnit, Discovery, InstallSettings, Pin
from driftcheck.model import Deployer, DeployOptions
from driftcheck.normalizer.resource import Resource
from driftcheck.runtime.cache import digest
from driftcheck.values import map_at, maps_at, nest_value, set_argument, text_at, texts_at, to_json_bytes

GROUP = "helm.cattle.io"
SPEC = FieldTable(
    modelled="chart chartContent repo version targetNamespace set values valuesContent valuesSecrets takeOwnership",
    irrelevant="""authPassCredentials authSecret backOffLimit bootstrap createNamespace dockerRegistrySecret driver
        failurePolicy forceConflicts helmVersion insecureSkipTLSVerify jobImage plainHTTP podSecurityContext repoCA
        repoCAConfigMap securityContext serverSide timeout""",
)
_SERVED_BY_K3S = "%{KUBERNETES_API}%"
_PACKAGED = "its chart comes with k3s or RKE2, and is not in this repository."


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield a pin for each of a unit's HelmCharts, and for each HelmChartConfig whose HelmChart is not here."""
    for resource in (each for each in applied.objects(unit).resources if each.group == GROUP):
        if resource.kind == "HelmChart":
            config = applied.find("HelmChartConfig", resource.name, resource.namespace, unit)
            yield _resolve_chart(_build_pin(applied, unit, [resource, *filter(None, [config])]), resource)
        elif resource.kind == "HelmChartConfig" and not applied.find(
            "HelmChart", resource.name, resource.namespace, unit
        ):
            yield addresses.mark_unresolved(_build_pin(applied, unit, [resource]), _PACKAGED, resource.name)


def _build_pin(applied: AppliedRepository, unit: DeployUnit, layers: list[Resource]) -> Pin:
    """Make a pin without a source. The values of a later layer win, and `set` wins over all."""
    first = layers[0]
    spec = map_at(first.body, "spec")
    gaps: list[str] = []
    files = [file for layer in layers for file in _read_values(applied, unit, layer, gaps)]
    settings = []
    for key, value in map_at(spec, "set").items():
        # The controller passes any other text with --set-string.
        if isinstance(value, str) and value.lower() not in ("true", "false", "null") and "[" not in key:
            files.append(to_json_bytes(nest_value(key, value)))
        else:
            settings.append(set_argument(key, value if isinstance(value, str) else json.dumps(value)))
    adopts = spec.get("takeOwnership") is True or None
    unchecked = (SPEC.find_unchecked(map_at(layer.body, "spec"), f"{layer.kind} spec.") for layer in layers)
    release = InstallSettings(
        first.name,
        text_at(spec, "targetNamespace") or first.namespace,
        ChartValues(tuple(files), tuple(settings)),
        gaps=tuple(gaps),
        options=DeployOptions(adopts_on_install=adopts, adopts_on_upgrade=adopts),
        unchecked_fields=tuple(field for fields in unchecked for field in fields),
    )
    return Pin(first.name, first.location_of(("spec", "version")), unit, unit.home, Deployer.HELM, release=release)


def _read_values(applied: AppliedRepository, unit: DeployUnit, layer: Resource, gaps: list[str]) -> Iterator[bytes]:
    """Yield the values files of one object, lowest first, and add those that cannot be read to `gaps`."""
    spec = map_at(layer.body, "spec")
    content = text_at(spec, "valuesContent")
    if content.startswith("ENC["):
        gaps.append(f"the valuesContent of its {layer.kind} is encrypted")
    elif content:
        yield content.encode(errors="replace")
    if values := map_at(spec, "values"):
        yield to_json_bytes(values)
    for entry in maps_at(spec, "valuesSecrets"):
        name = text_at(entry, "name")
        secret = applied.find("Secret", name, layer.namespace, unit)
        for key in texts_at(entry, "keys"):
            text = read_data_key(secret, key) if secret else None
            if text is None or "ENC[" in text:
                gaps.append(f"its values from Secret {name} are {'encrypted' if text else 'not in this repository'}")
            else:
                applied.runtime.secrets.add(values_in_file(text.encode()))
                yield text.encode()


def _resolve_chart(pin: Pin, resource: Resource) -> Pin:
    repository, chart, version = (text_at(resource.body, "spec", key) for key in ("repo", "chart", "version"))
    if content := text_at(resource.body, "spec", "chartContent"):
        pin = replace(pin, location=resource.location_of(("spec", "chartContent")))
        try:
            data = base64.b64decode(content)
        except ValueError:
            return addresses.mark_unresolved(pin, "its chartContent is not base64.", resource.name)
        return addresses.resolve_archive(pin, f"{resource.name}.tgz", data, digest(data))
    if _SERVED_BY_K3S in chart:
        return addresses.mark_unresolved(pin, _PACKAGED, chart, version)
    if chart.startswith("oci://"):
        return addresses.resolve_chart(pin, chart, "", version)
    if "://" in chart:
        return addresses.resolve_url(replace(pin, location=resource.location_of(("spec", "chart"))), chart, version)
    return addresses.resolve_chart(pin, repository, chart.rpartition("/")[2], version)
