"""Decode the Secret or ConfigMap in which Helm 3 or Helm 4 records one revision of a release."""

import base64
import json
from dataclasses import dataclass, field
from typing import Any

import msgspec

from driftcheck.errors import CheckError
from driftcheck.helm.render import split_render
from driftcheck.normalizer.definition import HelmReleaseId
from driftcheck.normalizer.documents import Document, DocumentReader
from driftcheck.runtime.archives import unpack
from driftcheck.runtime.files import Files, SizeBudget


class CorruptRecordError(CheckError):
    """A release's record cannot be read. The message never quotes the record."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ReleaseRecord:
    """One revision of a Helm release: its chart, its values and what it sent to the cluster."""

    release: HelmReleaseId
    chart_metadata: dict[str, Any]
    """What Chart.yaml says, with the `dependencies`."""
    files: Files = field(repr=False)
    """The chart's own files, with `crds/` and the templates. Helm records none of a subchart's."""
    values: dict[str, Any] = field(repr=False)
    """The values that the user gave. They are secret."""
    manifest: bytes = field(repr=False)
    """The rendered templates, without hooks, as `helm template` prints them. It is as secret as the values."""
    hooks: bytes = field(repr=False)
    """The rendered hooks, in the same form."""

    def find_objects(self, group: str) -> list[Document]:
        """Return the objects of an API group in the manifest. Only documents that name the group are parsed."""
        reader = DocumentReader()
        try:
            pieces = self._split_manifest()
            documents = [
                document for file, data in pieces for document in reader.file(file, data, lambda text: group in text)
            ]
        except CheckError:
            raise CorruptRecordError("its manifest is not YAML") from None
        return [each for each in documents if str(each.body.get("apiVersion")).rpartition("/")[0] == group]

    def _split_manifest(self) -> list[tuple[str, bytes]]:
        # A post-renderer can drop the comments that name each template, or put objects before the first of them.
        unnamed = self.manifest.partition(b"---\n# Source: ")[0]
        return [("manifest", unnamed), *((each.file, each.data) for each in split_render(self.manifest, self.files))]


class _File(msgspec.Struct):
    name: str
    data: bytes | None = None


class _Chart(msgspec.Struct):
    metadata: dict[str, Any]
    templates: list[_File] | None = None
    files: list[_File] | None = None
    values: dict[str, Any] | None = None
    schema: bytes | None = None
    lock: dict[str, Any] | None = None


class _Hook(msgspec.Struct):
    path: str = ""
    manifest: str = ""


class _Release(msgspec.Struct):
    """The parts of Helm's JSON that are read."""

    name: str
    namespace: str
    chart: _Chart
    config: dict[str, Any] | None = None
    manifest: str = ""
    hooks: list[_Hook] | None = None


def decode_record(holder: dict[str, Any]) -> ReleaseRecord:
    """Decode a release's Secret or ConfigMap. Its `release` key holds JSON, gzipped, in base64."""
    try:
        text = holder["data"]["release"]
        if holder.get("kind") != "ConfigMap":
            text = base64.b64decode(text, validate=True)  # Kubernetes encodes a Secret's data once more.
        data = unpack("the record", base64.b64decode(text, validate=True), SizeBudget())
        found = msgspec.json.decode(data if isinstance(data, bytes) else b"", type=_Release)
    except (CheckError, KeyError, TypeError, ValueError, RecursionError, msgspec.MsgspecError):
        raise CorruptRecordError("it is damaged, too large, or not in Helm's format") from None
    return ReleaseRecord(
        release=HelmReleaseId(found.namespace, found.name),
        chart_metadata=found.chart.metadata,
        files=_restore_files(found.chart),
        values=found.config or {},
        manifest=found.manifest.encode(),
        hooks="".join(f"---\n# Source: {hook.path}\n{hook.manifest}\n" for hook in found.hooks or ()).encode(),
    )


def _restore_files(chart: _Chart) -> Files:
    """Return the chart's files. Helm records Chart.yaml, its lock and values.yaml parsed, so they come back as JSON."""
    files = {file.name: file.data or b"" for file in (*(chart.files or ()), *(chart.templates or ()))}
    files["Chart.yaml"] = json.dumps(chart.metadata).encode()
    files["values.yaml"] = json.dumps(chart.values or {}).encode()
    if chart.lock:
        files["Chart.lock"] = json.dumps(chart.lock).encode()
    if chart.schema:
        files["values.schema.json"] = chart.schema
    return files
