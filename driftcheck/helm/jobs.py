"""Find the CRDs that a chart's Job applies from a ConfigMap or a Secret."""

import base64
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.helm.objects import RenderedObjects
from driftcheck.normalizer.collect import read_crd_documents
from driftcheck.normalizer.definition import Crd, is_crd
from driftcheck.normalizer.documents import Document, DocumentReader
from driftcheck.normalizer.rendering import ChartObject, Timing
from driftcheck.runtime.archives import unpack
from driftcheck.runtime.files import Files, SizeBudget, is_manifest
from driftcheck.values import field_at, list_at, map_at

_EVENTS = frozenset({"pre-install", "post-install", "pre-upgrade", "post-upgrade"})
# A Job that is no hook starts with the other templates, and nothing waits for it.
_UNHOOKED = Timing(frozenset({"post-install", "post-upgrade"}))
_MOUNTS = (("ConfigMap", "configMap", "name"), ("Secret", "secret", "secretName"), ("Secret", "secret", "name"))
_APPLIES = re.compile(r"\b(apply|create|replace|install|upgrade)\b")
_NAMES_CRDS = re.compile(r"crd|CustomResourceDefinition", re.I)
_DEFINES_CRD = re.compile(rb"""kind["']? *: *["']?CustomResourceDefinition""")


def find_job_crds(objects: RenderedObjects, files: Files, reader: DocumentReader) -> tuple[list[Crd], list[str]]:
    """Return the CRDs that Jobs mount, and the templates of the Jobs that apply CRDs from somewhere else."""
    crds: list[Crd] = []
    blind: list[str] = []
    for job in objects.of_kind("Job"):
        timing = job.timing if job.placement == "hook" else _UNHOOKED
        if not timing.events & _EVENTS:
            continue
        mounted = _mounted_texts(job, objects, files)
        found = [Crd(document, "job", timing) for name, data in mounted for document in _parse_crds(reader, name, data)]
        crds += found
        commands = _command_text(job)
        if not found and _APPLIES.search(commands) and _NAMES_CRDS.search(commands):
            blind.append(job.document.file)
    return crds, blind


def _parse_crds(reader: DocumentReader, name: str, data: bytes) -> list[Document]:
    """Return the CRD documents in a mounted text, or none if it cannot be parsed."""
    try:
        return list(filter(is_crd, read_crd_documents(reader, name, data)))
    except CheckError:
        return []  # A script that speaks of CRDs, say.


def _mounted_texts(job: ChartObject, objects: RenderedObjects, files: Files) -> Iterator[tuple[str, bytes]]:
    """Yield each text with a CRD in it that the Job mounts.

    Each comes with the name of the chart's file that it is a copy of, or else of the template that holds it.
    """
    namespace, budget = objects.namespaced_name(job)[0], SizeBudget()
    for kind, name in dict.fromkeys(_volume_sources(job)):
        for holder in objects.of_kind(kind):
            if objects.namespaced_name(holder) != (namespace, name):
                continue
            for data in _data_entries(holder.document.body):
                bare = data.strip()
                file = next((path for path, own in files.items() if own.strip() == bare), holder.document.file)
                texts = _unpack_manifests(file, files[file] if file != holder.document.file else data, budget)
                yield from ((file, text) for text in texts if _DEFINES_CRD.search(text))


def _volume_sources(job: ChartObject) -> Iterator[tuple[str, str]]:
    """Yield the kind and name of each ConfigMap and Secret among the Job's volumes."""
    for volume in list_at(job.document.body, "spec", "template", "spec", "volumes"):
        for source in (volume, *list_at(volume, "projected", "sources")):
            for kind, *keys in _MOUNTS:
                if isinstance(name := field_at(source, *keys), str):
                    yield kind, name


def _data_entries(holder: dict[str, Any]) -> Iterator[bytes]:
    """Yield the values of a ConfigMap or Secret. Any that is base64 is decoded, as a Job can do that for itself."""
    for key in ("data", "binaryData", "stringData"):
        for text in map_at(holder, key).values():
            try:
                yield base64.b64decode("".join(str(text).split()), validate=True)
            except ValueError:
                yield str(text).encode()


def _unpack_manifests(name: str, data: bytes, budget: SizeBudget) -> list[bytes]:
    """Return the manifests in an archive, or else the data itself, decompressed."""
    inner = unpack(name, _decompress(name, data, budget), budget)
    return [inner] if isinstance(inner, bytes) else [text for path, text in inner.items() if is_manifest(path)]


def _decompress(name: str, data: bytes, budget: SizeBudget) -> bytes:
    """Decompress bzip2 and xz, which only Jobs' files use. Other data is returned as it is."""
    import bz2  # noqa: PLC0415
    import lzma  # noqa: PLC0415

    module = bz2 if re.match(rb"BZh\d", data) else lzma if data.startswith(b"\xfd7zXZ") else None
    if module is None:
        return data
    try:
        with module.open(io.BytesIO(data)) as stream:
            text: bytes = stream.read(budget.bytes_left + 1)
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise CheckError(f"{name} is a damaged archive: {error}. Pack it again.") from None
    return text


def _command_text(job: ChartObject) -> str:
    """Return the images, commands and arguments of the Job's containers as one text to search."""
    pod = map_at(job.document.body, "spec", "template", "spec")
    containers = (*list_at(pod, "initContainers"), *list_at(pod, "containers"))
    words = [field_at(each, key) for each in containers for key in ("image", "command", "args")]
    return json.dumps([each for each in words if isinstance(each, str | list)])
