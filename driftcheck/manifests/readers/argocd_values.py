"""Read the `helm` settings of an Application's source: its values, from files and parameters, and its switches."""

import json
import re
from dataclasses import dataclass, field, replace

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError, join_names
from driftcheck.helm.options import RenderOptions
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.go_templates import parse_partly_known
from driftcheck.manifests.readers import addresses
from driftcheck.manifests.readers.paths import find_top, list_assumed_source
from driftcheck.manifests.substitution import find_unknown_keys
from driftcheck.manifests.units import Pin
from driftcheck.runtime.access import redact
from driftcheck.values import (
    Fields,
    decode,
    field_at,
    map_at,
    maps_at,
    nest_value,
    set_argument,
    text_at,
    texts_at,
    to_json_bytes,
)

_TAG_OR_COMMIT = re.compile(r".*\d+\.\d+.*|[0-9a-f]{7,}")


def is_tag_or_commit(revision: str) -> bool:
    """Tell whether a source's `targetRevision` looks fixed, and not like a branch."""
    return _TAG_OR_COMMIT.fullmatch(revision) is not None


@dataclass
class HelmSettingsReader:
    """Reads the `helm` settings of one source."""

    applied: AppliedRepository
    pin: Pin
    helm: Fields
    sources: list[Fields]
    """All of the Application's. `$NAME/` in a path stands for the top of the one with that `ref`."""
    directory: str | None = None
    """The chart's, if it is in this repository."""
    _files: list[bytes] = field(default_factory=list)
    _settings: list[str] = field(default_factory=list)
    _gaps: list[str] = field(default_factory=list)

    def read(self) -> Pin:
        """Return the pin with its values, in Argo CD's order: files, inline values, parameters, file parameters."""
        helm, may_lack_files = self.helm, bool(self.helm.get("ignoreMissingValueFiles"))
        references = texts_at(helm, "valueFiles")
        for reference in references:
            if not self._is_in_fetched_chart(reference):
                self._files += self._read_files(reference, may_be_missing=may_lack_files)
        self._add_inline_values()
        self._add_parameters()
        skips_validation = helm.get("skipSchemaValidation") is True
        options = RenderOptions(kube_version=text_at(helm, "kubeVersion"), skips_schema_validation=skips_validation)
        release = replace(
            self.pin.release,
            values=ChartValues(tuple(self._files), tuple(self._settings), helm.get("skipCrds") is True, options),
            chart_values=tuple(filter(self._is_in_fetched_chart, references)),
            may_lack_chart_values=may_lack_files,
            api_versions=tuple(texts_at(helm, "apiVersions")),
            gaps=tuple(self._gaps),
        )
        return replace(self.pin, release=release)

    def _is_in_fetched_chart(self, reference: str) -> bool:
        return self.directory is None and not reference.startswith("$") and "://" not in reference

    def _read_files(self, reference: str, *, may_be_missing: bool = False) -> list[bytes]:
        """Read the files of this repository that a path or a glob names, or note the gap."""
        tree = self.applied.tree
        ref, _, rest = reference.partition("/")
        path = rest if ref.startswith("$") else reference.lstrip("/")
        source = next((each for each in self.sources if f"${each.get('ref')}" == ref), {})
        url, revision = text_at(source, "repoURL"), text_at(source, "targetRevision")
        try:
            is_from_top = reference.startswith(("$", "/"))
            start = find_top(tree, self.pin.location.file, path) if is_from_top else self.directory or ""
            name = tree.resolve_path(start, path)
            files = list(map(tree.read, tree.glob(name) if "*" in name else [name]))
        except CheckError:
            is_here = not url or self.applied.is_own_url(url) or not self.applied.knows_own_address
            if not (may_be_missing and is_here) or "://" in reference or addresses.find_placeholder(reference):
                self._gaps.append(f"its values file {redact(reference)} is not in this repository")
            return []
        assumed = list_assumed_source(self.applied, url, revision, is_tag_or_commit(revision))
        self.pin = self.pin.with_unchecked_fields(assumed)
        return files

    def _add_inline_values(self) -> None:
        values: Fields | None = map_at(self.helm, "valuesObject")
        text = self.helm.get("values")
        if not values and isinstance(text, UnknownValue):
            values = parse_partly_known(text)
            self._note_unknown(["helm.values"] if values is None else [])
        elif not values and isinstance(text, str) and text:
            self._files.append(text.encode())
        if values:
            self._files.append(to_json_bytes(values))
            self._note_unknown(list(find_unknown_keys(values)))

    def _add_parameters(self) -> None:
        parameters = maps_at(self.helm, "parameters")
        self._note_unknown(list(find_unknown_keys({text_at(each, "name"): each.get("value") for each in parameters})))
        for parameter in parameters:
            value = field_at(parameter, "value")
            text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
            self._set(text_at(parameter, "name"), text, is_string=bool(parameter.get("forceString")))
        for parameter in maps_at(self.helm, "fileParameters"):
            name, path = text_at(parameter, "name"), text_at(parameter, "path")
            if self._is_in_fetched_chart(path):
                self._gaps.append(f"its value {name} comes from the chart's file {path}, which was not read")
                continue
            for data in self._read_files(path):
                self._set(name, decode(data), is_string=True)

    def _set(self, path: str, text: str, *, is_string: bool) -> None:
        # A values file cannot set one item of a list.
        if is_string and "[" not in path:
            self._files.append(to_json_bytes(nest_value(path, text)))
        else:
            self._settings.append(set_argument(path, text))

    def _note_unknown(self, keys: list[str]) -> None:
        if keys:
            self._gaps.append(f"only the cluster knows its values for {join_names(keys, 3)}")
