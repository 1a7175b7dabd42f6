"""A chart's render as its CRDs, and what else in it bears on them."""

import re
from collections.abc import Iterator
from functools import cache, partial

from driftcheck.apiserver.admit import value_at
from driftcheck.crd.collect import bundle_of, crd_documents
from driftcheck.crd.definition import Bundle, Placement, Rendering
from driftcheck.crd.documents import Document, Reader
from driftcheck.helm import render
from driftcheck.helm.release_size import secret_bytes
from driftcheck.runtime.files import Files

_SERVICE = re.compile(r"""kind"?: *["']?Service\b""")


def from_render(files: Files, output: bytes, reader: Reader, namespace: str) -> Bundle:
    pieces = list(render.pieces(output, files))
    documents: list[tuple[Document, Placement | None]] = []
    services: list[tuple[str, str]] = []
    size = cache(partial(secret_bytes, files, pieces))
    for piece in pieces:
        # helm installs a file of crds/ as it is, but trims it in print, which would garble UTF-16.
        data = files.get(piece.file, piece.data) if piece.directory == "crds" else piece.data
        for document in crd_documents(reader, piece.file, data):
            is_hook = isinstance(value_at(document.body, ("metadata", "annotations", "helm.sh/hook")), str)
            documents.append((document, "hook" if is_hook and piece.directory == "templates" else piece.directory))
        if _SERVICE.search(data.decode(errors="replace")):
            services += _services(reader.file(piece.file, data, lambda chunk: bool(_SERVICE.search(chunk))), namespace)
    return bundle_of(documents, Rendering(services, size))


def _services(documents: list[Document], default: str) -> Iterator[tuple[str, str]]:
    for document in documents:
        namespace, name = (value_at(document.body, ("metadata", key)) for key in ("namespace", "name"))
        if document.body.get("kind") == "Service" and isinstance(name, str):
            yield namespace if isinstance(namespace, str) and namespace else default, name
