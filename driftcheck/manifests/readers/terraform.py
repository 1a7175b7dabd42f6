"""Read pins from the `helm_release` resources of a Terraform or OpenTofu module."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import parse_yaml
from driftcheck.helm.options import RenderOptions
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.field_tables import FieldTable
from driftcheck.manifests.readers import addresses
from driftcheck.manifests.readers.paths import chart_unit, find_version_line
from driftcheck.manifests.terraform.functions import UNKNOWN, has_unknown, to_text
from driftcheck.manifests.terraform.modules import Instance, read_configuration
from driftcheck.manifests.terraform.syntax import source_text
from driftcheck.manifests.units import DeployUnit, Discovery, InstallSettings, Pin
from driftcheck.model import Deployer, DeployOptions, Location
from driftcheck.runtime.cache import digest
from driftcheck.values import (
    Fields,
    canonical_json,
    list_at,
    nest_value,
    set_argument,
    text_at,
    to_json_bytes,
    walk_value,
)

HELM_RELEASE = FieldTable(
    modelled="""name namespace repository chart version values set set_list set_sensitive set_wo skip_crds
        take_ownership disable_webhooks count for_each""",
    irrelevant="""atomic cleanup_on_fail create_namespace dependency_update depends_on description disable_crd_hooks
        disable_openapi_validation keyring lifecycle lint max_history pass_credentials provider provisioner
        recreate_pods render_subchart_notes replace repository_ca_file repository_cert_file repository_key_file
        repository_password repository_username reset_values set_wo_revision timeout timeouts upgrade_install verify
        wait wait_for_jobs""",
    unmodelled="devel force_update postrender reuse_values",
)
_SWITCHES = ("skip_crds", "take_ownership", "disable_webhooks")
_NAMES_A_CHART = ("chart", "chart_version", "helm_chart_version")


@dataclass
class _GivenValues:
    """The values that a `helm_release` gives its chart, as far as they are known."""

    files: list[bytes] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    unknown_keys: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield the pins, the local charts and the problems of a root module."""
    configuration = read_configuration(applied.tree, unit.path)
    yield from (*configuration.problems, *applied.objects(unit).problems)
    for instance in configuration.instances:
        block = instance.block
        if block.type == "module":
            yield from _read_remote_module(unit, instance)
        elif block.labels[0] == "helm_release":
            yield _read_release(applied, unit, instance, sorted(configuration.files))


def _read_remote_module(unit: DeployUnit, instance: Instance) -> Iterator[Pin]:
    """Yield a pin that is unresolved for a module that is not here, if its call shows that it installs charts."""
    block, fields, variant = instance
    source = text_at(fields, "source")
    if re.search("helm|addon", source) or any(each in _NAMES_A_CHART for each in walk_value(fields)):
        pin = Pin(".".join(("module", *block.labels)), Location(block.file, block.line), unit, unit.home, Deployer.HELM)
        # Any of its arguments may be a chart's version or values.
        version = digest(canonical_json(fields).encode(errors="replace"))
        why = "it is a remote Terraform module, whose charts are not read. Use driftcheck diff on them."
        yield addresses.mark_unresolved(replace(pin, variant=variant), why, source, version)


def _read_release(applied: AppliedRepository, unit: DeployUnit, instance: Instance, files: list[str]) -> Discovery:
    block, fields, variant = instance
    release = _read_install_settings(fields)
    location = Location(block.file, block.line)
    pin_name = release.name or block.labels[-1]
    pin = Pin(pin_name, location, unit, unit.home, Deployer.HELM, release=release, variant=variant)
    repository, chart, version = (text_at(fields, key) for key in ("repository", "chart", "version"))
    for key in (key for key in ("repository", "chart", "version") if has_unknown(fields.get(key))):
        why = f"only Terraform knows its {key}. Give the variable a default, or set it in a .tfvars file."
        written = source_text(block.attributes["version"]) if "version" in block.attributes else ""
        address = f"{repository}/{chart}".replace(UNKNOWN, "?")
        return addresses.mark_unresolved(pin, why, address, written if has_unknown(version) else version)
    pin = replace(pin, location=find_version_line(applied, location, files, version))
    if chart.startswith("oci://"):
        return addresses.resolve_chart(pin, chart, "", version)
    if "://" in chart:
        return addresses.resolve_url(pin, chart, version)
    if "://" in repository:
        return addresses.resolve_chart(pin, repository, chart, version)
    return _read_local_chart(applied, pin, posixpath.join(repository, chart), version)


def _read_local_chart(applied: AppliedRepository, pin: Pin, path: str, version: str) -> Discovery:
    """Resolve a chart that is a directory or an archive here, or else `REPOSITORY/NAME` of one that helm knows."""
    try:
        name = applied.tree.resolve_path(pin.unit.path, path)
        if applied.tree.is_file(name):
            return addresses.resolve_archive(pin, name, applied.tree.read(name), version)
    except CheckError as error:
        return addresses.mark_unresolved(pin, str(error), path, version)
    if not applied.tree.files_under(name) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", path):
        alias, chart = path.split("/")
        return addresses.resolve_chart(pin, f"@{alias}", chart, version)
    return chart_unit(applied, pin, name, pin.unit.path)


def _read_install_settings(fields: Fields) -> InstallSettings:
    given = _GivenValues()
    for text in _list_entries(fields, "values", given):
        _add_values_file(given, text)
    for kind in ("set", "set_list", "set_sensitive", "set_wo"):
        for entry in _list_entries(fields, kind, given):
            _add_setting(given, entry, is_secret=kind in ("set_sensitive", "set_wo"))
    given.gaps += (f"only Terraform knows its {key}" for key in _SWITCHES if has_unknown(fields.get(key)))
    skips_crds, takes_ownership, skips_hooks = (to_text(fields.get(key)) == "true" for key in _SWITCHES)
    name, namespace = ("" if has_unknown(fields.get(key)) else text_at(fields, key) for key in ("name", "namespace"))
    values = ChartValues(tuple(given.files), tuple(given.settings), skips_crds, RenderOptions(skips_hooks=skips_hooks))
    return InstallSettings(
        name,
        namespace,
        values,
        gaps=tuple(dict.fromkeys(given.gaps)),
        unknown_keys=tuple((key, f"only Terraform knows its value for {key}") for key in given.unknown_keys),
        options=DeployOptions(adopts_on_install=takes_ownership or None, adopts_on_upgrade=takes_ownership or None),
        unchecked_fields=HELM_RELEASE.find_unchecked(fields, "helm_release "),
    )


def _list_entries(fields: Fields, key: str, given: _GivenValues) -> list[Any]:
    """Return the entries of a list, and record a gap if they cannot be known."""
    entries = fields.get(key) or []
    if not isinstance(entries, list):
        given.gaps.append(f"only Terraform knows its {key}")
    return list_at(entries)


def _add_values_file(given: _GivenValues, text: Any) -> None:
    """Add one entry of `values`. Its unknown values are left out, and their keys are recorded."""
    if isinstance(text, str) and not has_unknown(text):
        given.files.append(text.encode(errors="replace"))
        return
    try:
        values = parse_yaml("values", to_text(text).encode(errors="replace"))
    except CheckError:
        values = None
    if isinstance(values, dict) and not has_unknown(list(values)):
        given.files.append(to_json_bytes(_drop_unknown(values, "", given.unknown_keys)))
    elif text is not None:
        given.gaps.append("only Terraform knows one of its values files")


def _drop_unknown(values: Fields, prefix: str, dropped: list[str]) -> Fields:
    """Return the values that are known in full, and add the keys of the others to `dropped`."""
    known = {}
    for key, value in values.items():
        path = prefix + str(key).replace(".", "\\.")
        if isinstance(value, dict) and not has_unknown(list(value)):
            known[key] = _drop_unknown(value, f"{path}.", dropped)
        elif has_unknown(value):
            dropped.append(path)
        else:
            known[key] = value
    return known


def _add_setting(given: _GivenValues, entry: Any, *, is_secret: bool) -> None:
    """Add one entry of `set` or its like. A sensitive value is never read, so that no report can show it."""
    key = text_at(entry, "name")
    if not key or has_unknown(key):
        given.gaps.append("only Terraform knows which values it sets")
        return
    value = entry.get("value")
    if is_secret or has_unknown(value):
        given.unknown_keys.append(key)
    elif isinstance(value, list):
        given.settings.append(set_argument(key, "{" + ",".join(map(to_text, value)) + "}"))
    elif entry.get("type") in ("string", "literal") and "[" not in key:
        given.files.append(to_json_bytes(nest_value(key, to_text(value))))
    else:
        given.settings.append(set_argument(key, "null" if value is None else to_text(value)))
