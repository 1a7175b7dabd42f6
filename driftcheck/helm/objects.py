"""Look up the objects in a render, each with when Helm sends it."""

import re
from collections.abc import Iterator

from driftcheck.apiserver.admit import value_at
from driftcheck.helm.render import RenderedPiece
from driftcheck.model import Location
from driftcheck.normalizer.documents import Document, DocumentReader
from driftcheck.normalizer.rendering import HOOK, ChartObject, Placement, Timing
from driftcheck.runtime.files import Files


def find_placement(document: Document, piece: RenderedPiece, index: int) -> tuple[Placement, Timing]:
    """Return whether a document is in `crds/`, a template or a hook, and when Helm sends it.

    `index` is the piece's position in the render.
    """
    if piece.directory == "crds":
        return "crds", Timing(order=index)
    hook, weight = (value_at(document.body, ("metadata", "annotations", key)) for key in (HOOK, f"{HOOK}-weight"))
    # Helm does not look inside a List.
    if not isinstance(hook, str) or document.within:
        return "templates", Timing()
    events = frozenset(event.strip().lower() for event in hook.split(","))
    return "hook", Timing(events, int(str(weight)) if re.fullmatch(r"[-+]?\d{1,18}", str(weight)) else 0)


class RenderedObjects:
    """The objects of a render other than its CRDs. Only those that are asked for are parsed."""

    def __init__(
        self, files: Files, pieces: list[tuple[int, RenderedPiece]], reader: DocumentReader, namespace: str
    ) -> None:
        self._files, self._reader, self.namespace = files, reader, namespace
        self._pieces = pieces
        self._found: dict[tuple[str, str], list[ChartObject]] = {}

    def of_group(self, group: str) -> list[ChartObject]:
        """Return the objects of an API group. The core group is the empty string."""
        return self._find_by_field("apiVersion", re.escape(group) + r"/\w+" if group else "v1")

    def of_kind(self, kind: str) -> list[ChartObject]:
        """Return the objects of a kind."""
        return self._find_by_field("kind", kind)

    def in_file(self, file: str) -> list[ChartObject]:
        """Return the objects that one template rendered."""
        return [
            self.to_chart_object(document, piece, index)
            for index, piece in self._pieces
            if piece.file == file
            for document in self._reader.file(piece.file, piece.data)
        ]

    def services(self) -> list[tuple[str, str]]:
        """Return the namespace and name of each Service."""
        return [self.namespaced_name(each) for each in self.of_kind("Service")]

    def namespaced_name(self, found: ChartObject) -> tuple[str, str]:
        """Return an object's namespace and name. The namespace is the release's by default."""
        namespace, name = (value_at(found.document.body, ("metadata", key)) for key in ("namespace", "name"))
        return namespace if isinstance(namespace, str) and namespace else self.namespace, str(name)

    def _find_by_field(self, key: str, pattern: str) -> list[ChartObject]:
        """Return the objects whose top-level `key` matches a pattern. The answer is remembered."""
        if (key, pattern) not in self._found:
            self._found[key, pattern] = list(self._search(key, pattern))
        return self._found[key, pattern]

    def _search(self, key: str, pattern: str) -> Iterator[ChartObject]:
        """Yield the objects whose `key` matches a pattern, parsing only the documents whose text can match."""
        written = rf"""{key}["']? *: *["']?(?:{pattern})\b"""
        in_text, in_bytes = re.compile(written), re.compile(written.encode())
        for index, piece in self._pieces:
            if not in_bytes.search(piece.data):
                continue
            for document in self._reader.file(piece.file, piece.data, lambda text: bool(in_text.search(text))):
                if re.fullmatch(pattern, str(document.body.get(key))):
                    yield self.to_chart_object(document, piece, index)

    def to_chart_object(self, document: Document, piece: RenderedPiece, index: int) -> ChartObject:
        """Wrap a document with its placement, its timing and its location in the chart."""
        return ChartObject(document, *find_placement(document, piece, index), self._locate(document))

    def _locate(self, document: Document) -> Location:
        """Return a document's file, with the line of its `kind` if the file has only one such line."""
        text = self._files.get(document.file, b"")
        kind = re.escape(str(document.body.get("kind")).encode())
        starts = [match.start() for match in re.finditer(rb"^kind: *[\"']?%b\b" % kind, text, re.M)]
        return Location(document.file, text.count(b"\n", 0, starts[0]) + 1 if len(starts) == 1 else None)
