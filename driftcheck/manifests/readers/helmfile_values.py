"""Turn a release, as the real helmfile resolved it, into the settings that helm installs it with."""

import json
import re
from collections.abc import Iterator
from typing import Any

from driftcheck.config.target import ChartValues
from driftcheck.fetcher.tree import parse_mapping
from driftcheck.helm.options import RenderOptions
from driftcheck.helm.post_render import build_post_renderers
from driftcheck.manifests.field_tables import name_unchecked
from driftcheck.manifests.readers.helmfile_state import HelmfileState, describe_unread_values
from driftcheck.manifests.readers.helmfile_templates import ALLOWED_VARIABLES
from driftcheck.manifests.units import HelmfileRelease, InstallSettings
from driftcheck.model import DeployOptions
from driftcheck.values import Fields, decode, list_at, map_at, maps_at, nest_value, text_at, texts_at, to_json_bytes

_SECRET_REFERENCE = re.compile(r"ref\+\w+://")


def read_settings(state: HelmfileState, release: Fields, variables: set[str]) -> InstallSettings:
    """Read how a release is installed. `variables` are the hidden ones that are known to bear on it."""
    files = _ReleaseFiles(state, release, variables)
    defaults = map_at(state.fields, "helmDefaults")

    def is_on(switch: str) -> bool:
        return True in (release.get(switch), defaults.get(switch))

    layers = [parse_mapping(name, data) for name, data in files.read_all(list_at(release, "values"))]
    layers += files.read_string_settings()
    settings = tuple(filter(None, map(_format_setting, maps_at(release, "set"))))
    options = RenderOptions(
        kube_version=text_at(release, "kubeVersion"),
        skips_schema_validation=is_on("skipSchemaValidation"),
        post_renderers=build_post_renderers({"patches": list(files.read_patches())}, reaches_crds_directory=True),
        gathers_crds=_has_patches(release),
    )
    unchecked = [*state.unchecked_fields, *release["unchecked"]]
    if secrets := list_at(release, "secrets"):
        # A new password changes nothing that is checked, but a new key or a flipped switch can.
        encrypted = (parse_mapping(name, data) | {"sops": None} for name, data in files.read_all(secrets))
        unchecked.append(name_unchecked("release secrets", list(map(_keep_keys_and_switches, encrypted))))
    gaps = [*state.gaps, *files.gaps, *map(describe_hidden_variable, sorted(files.variables))]
    if _SECRET_REFERENCE.search(repr([layers, settings])):
        gaps.append("its values refer to a secret, which was not fetched")
    skips_validation = release.get("disableValidation", defaults.get("disableValidation"))
    if skips_validation is None:
        skips_validation = release.get("disableValidationOnInstall")
    rolls_back = release.get("atomic", defaults.get("atomic")) is True
    adopts = is_on("takeOwnership") or None
    return InstallSettings(
        text_at(release, "name"),
        text_at(release, "namespace"),
        ChartValues(tuple(map(to_json_bytes, layers)), settings, skips_crds=is_on("skipCRDs"), options=options),
        api_versions=tuple(texts_at(release, "apiVersions")),
        gaps=tuple(dict.fromkeys(gaps)),
        options=DeployOptions(adopts_on_install=adopts, adopts_on_upgrade=adopts, rolls_back=rolls_back),
        unchecked_fields=tuple(unchecked),
        helmfile=HelmfileRelease(tuple(map(_parse_need, texts_at(release, "needs"))), not skips_validation),
    )


def describe_hidden_variable(name: str) -> str:
    return f"it depends on {name}, which its templates were not shown. Set it, and name it in {ALLOWED_VARIABLES}"


def _keep_keys_and_switches(value: Any) -> Any:
    """Return the keys of a file that SOPS encrypted, with only the values that are booleans."""
    if isinstance(value, dict):
        return {key: _keep_keys_and_switches(item) for key, item in value.items()}
    return value if str(value).endswith("type:bool]") else None


def _has_patches(release: Fields) -> bool:
    """Tell whether helmfile puts the release's chart through kustomize, whatever objects the patches are for."""
    has_transformers = any(field.name == "release transformers" for field in release["unchecked"])
    return bool(has_transformers or release.get("jsonPatches") or release.get("strategicMergePatches"))


class _ReleaseFiles:
    """Reads the files that one release names, and notes what they leave unknown."""

    def __init__(self, state: HelmfileState, release: Fields, variables: set[str]) -> None:
        self._state, self._release = state, release
        self.variables = set(variables)
        self.gaps: list[str] = []

    def read_all(self, entries: list[Any]) -> Iterator[tuple[str, bytes]]:
        """Yield the name and the YAML of each entry, which is a mapping, a file or a template."""
        state, release = self._state, self._release
        handler = text_at(release, "missingFileHandler") or text_at(state.fields, "missingFileHandler")
        for entry in entries:
            if isinstance(entry, dict):
                yield state.file, to_json_bytes(entry)
            elif isinstance(entry, str):
                names = state.find_files(text_at(release, "valuesPathPrefix") + entry)
                self.gaps += [] if names else describe_unread_values(entry, handler)
                yield from ((name, state.read_values(name, self._build_context(), self.variables)) for name in names)

    def read_string_settings(self) -> Iterator[Fields]:
        """Yield as values what helm takes as text: the entries of `setString`, and those of `set` with a file."""
        for entry in maps_at(self._release, "set"):
            if (file := text_at(entry, "file")) and not entry.get("value"):
                names = self._state.find_files(file)
                self.gaps += [] if names else describe_unread_values(file, "Error")
                yield from (nest_value(text_at(entry, "name"), decode(self._state.read(name))) for name in names)
        for entry in maps_at(self._release, "setString"):
            if value := text_at(entry, "value") or texts_at(entry, "values"):
                yield nest_value(text_at(entry, "name"), value)

    def read_patches(self) -> Iterator[Fields]:
        """Yield the release's patches as a kustomization lists them."""
        for name, data in self.read_all(list_at(self._release, "jsonPatches")):
            fields = parse_mapping(name, data)
            if fields.get("path"):
                self.gaps.append("one of its jsonPatches has a path, and was not applied")
            else:
                yield {"target": map_at(fields, "target"), "patch": json.dumps(list_at(fields, "patch"))}
        for _, data in self.read_all(list_at(self._release, "strategicMergePatches")):
            yield {"patch": decode(data)}

    def _build_context(self) -> Fields:
        release, fields = self._release, self._state.fields
        names = {"Name": "name", "Namespace": "namespace", "Chart": "chart", "KubeContext": "kubeContext"}
        seen: Fields = {name: text_at(release, key) for name, key in names.items()}
        seen |= {"ChartVersion": text_at(release, "version"), "Labels": map_at(release, "labels")}
        return self._state.build_context(fields) | {"Release": seen, "KubeContext": text_at(fields, "kubeContext")}


def _format_setting(entry: Fields) -> str | None:
    """Write an entry of `set` as the argument of `--set` that helmfile gives helm."""
    name = _escape(text_at(entry, "name"))
    if value := text_at(entry, "value"):
        return f"{name}={_escape(value)}"
    items = texts_at(entry, "values")
    return f"{name}={{{','.join(map(_escape, items))}}}" if items and not entry.get("file") else None


def _escape(text: str) -> str:
    return re.sub(r"[{},]", r"\\\g<0>", text)


def _parse_need(need: str) -> tuple[str, str]:
    """Return the namespace and name in `[[CONTEXT/]NAMESPACE/]NAME`."""
    *_, namespace, name = f"/{need}".split("/")
    return namespace, name
