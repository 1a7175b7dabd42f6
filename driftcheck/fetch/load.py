"""From content to its CRDs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from driftcheck.errors import CheckError, listing
from driftcheck.fetch import archives, render
from driftcheck.fetch.content import Content
from driftcheck.fetch.files import Budget, Files, is_manifest
from driftcheck.fetch.release_size import secret_bytes
from driftcheck.fetch.sources import naming
from driftcheck.net.session import Once, Session
from driftcheck.normalize.crd import Bundle, Crd, Placement, Rendering, is_crd
from driftcheck.normalize.documents import Document, Reader, Specs, kinds_in, may_define_crds
from driftcheck.schema.admit import value_at
from driftcheck.values import decode

_SERVICE = re.compile(r"""kind"?: *["']?Service\b""")


def load(session: Session, content: Content, output: Callable[[], bytes] | None, specs: Specs) -> Bundle:
    """`output` gives a chart's render. Other content is parsed once for all runs."""
    with naming(content.source):
        if output is not None:
            return _from_chart(spread(content), output(), Reader(specs))
        saved = session.cache.derived(
            ["documents", content.key], lambda: _crd_documents(spread(content), Reader(specs))
        )
        return _bundle([(_restored(*fields), None) for fields in saved], None)


def spread(content: Content) -> Files:
    """The content's files, with the archives among them unpacked."""
    budget = Budget()
    if content.chart:
        return archives.with_subcharts(content.files(), budget)
    return dict(unpacked(content.files(), budget))


def unpacked(files: Files, budget: Budget) -> Iterator[tuple[str, bytes]]:
    for name, data in files.items():
        inner = archives.unpack(name, data, budget)
        if isinstance(inner, bytes):
            yield name, inner
        else:
            yield from ((f"{name}/{path}", text) for path, text in inner.items() if is_manifest(path))


def no_crds(content: Content) -> CheckError:
    with naming(content.source):
        files = spread(content)
        if content.chart:
            return CheckError(f"{content.source}: the chart renders no CRDs. {_chart_hint(files)}")
        # Broken YAML in what was passed over is the better explanation.
        reader = Reader()
        kinds = {
            str(document.body.get("kind", "")) for name, data in files.items() for document in reader.file(name, data)
        }
    kinds -= {"", "CustomResourceDefinition"}
    found = f" It holds: {listing(sorted(kinds))}." if kinds else ""
    return CheckError(
        f"{content.source}: it has no CRDs.{found} {content.hint or 'Point at the files that define them.'}"
    )


def _chart_hint(files: Files) -> str:
    from driftcheck.fetch.switches import crd_switches

    if switches := crd_switches(files)[:3]:
        return f"Try {' or '.join(f'--set {switch}' for switch in switches)}."
    if any(b"crd-install" in data for data in files.values()):
        return "Helm 3 and 4 drop CRDs that have Helm 2's crd-install hook."
    return "Switch them on with --set or --values. CRDs that a Job or the operator installs cannot be seen."


def _crd_documents(files: Files, reader: Reader) -> list[Document]:
    return [document for name, data in files.items() for document in _relevant(reader, name, data)]


def _relevant(reader: Reader, name: str, data: bytes) -> list[Document]:
    documents = reader.file(name, data, may_define_crds)
    return [document for document in documents if is_crd(document) or _swallowed_crd(document, data)]


def _swallowed_crd(document: Document, data: bytes) -> bool:
    if all(keys != ("kind",) for keys, _ in document.duplicate_keys):
        return False
    last = max(line for keys, line in document.duplicate_keys if keys == ("kind",))
    return "CustomResourceDefinition" in kinds_in("\n".join(decode(data).split("\n")[document.line : last]))


def _restored(body: dict[str, Any], file: str, line: int, within: Any, duplicates: Any) -> Document:
    return Document(body, file, line, tuple(within), tuple((tuple(keys), at) for keys, at in duplicates))


def _bundle(documents: list[tuple[Document, Placement | None]], rendering: Rendering | None) -> Bundle:
    crds = [Crd(document, placement) for document, placement in documents if is_crd(document)]
    return Bundle(crds, rendering, [document for document, _ in documents if not is_crd(document)])


def _from_chart(files: Files, output: bytes, reader: Reader) -> Bundle:
    pieces = list(render.pieces(output, files))
    documents: list[tuple[Document, Placement | None]] = []
    services: list[tuple[str, str]] = []
    size = Once(partial(secret_bytes, files, pieces))
    size.start()  # zlib can run beside the comparison.
    for piece in pieces:
        # helm installs a file of crds/ as it is, but trims it in print, which would garble UTF-16.
        data = files.get(piece.file, piece.data) if piece.directory == "crds" else piece.data
        for document in _relevant(reader, piece.file, data):
            is_hook = isinstance(value_at(document.body, ("metadata", "annotations", "helm.sh/hook")), str)
            documents.append((document, "hook" if is_hook and piece.directory == "templates" else piece.directory))
        if _SERVICE.search(data.decode(errors="replace")):
            services += _services(reader.file(piece.file, data, lambda chunk: bool(_SERVICE.search(chunk))))
    return _bundle(documents, Rendering(services, size))


def _services(documents: list[Document]) -> Iterator[tuple[str, str]]:
    for document in documents:
        namespace, name = (value_at(document.body, ("metadata", key)) for key in ("namespace", "name"))
        if document.body.get("kind") == "Service" and isinstance(name, str):
            yield namespace if isinstance(namespace, str) and namespace else "default", name
