"""The objects in a render, each with when Helm sends it. Only those that are asked for are parsed."""

import re
from collections.abc import Iterator

from driftcheck.apiserver.admit import value_at
from driftcheck.crd.documents import Document, Reader
from driftcheck.crd.rendering import HOOK, ChartObject, Placement, Timing
from driftcheck.helm.render import Piece
from driftcheck.model import Location
from driftcheck.runtime.files import Files


def placed(document: Document, piece: Piece, index: int) -> tuple[Placement, Timing]:
    """`index` is the piece's place in the render."""
    if piece.directory == "crds":
        return "crds", Timing(order=index)
    hook, weight = (value_at(document.body, ("metadata", "annotations", key)) for key in (HOOK, f"{HOOK}-weight"))
    # Helm does not look inside a List.
    if not isinstance(hook, str) or document.within:
        return "templates", Timing()
    events = frozenset(event.strip().lower() for event in hook.split(","))
    return "hook", Timing(events, int(str(weight)) if re.fullmatch(r"[-+]?\d{1,18}", str(weight)) else 0)


class RenderedObjects:
    def __init__(self, files: Files, pieces: list[tuple[int, Piece]], reader: Reader, namespace: str) -> None:
        self._files, self._reader, self.namespace = files, reader, namespace
        self._pieces = pieces
        self._found: dict[tuple[str, str], list[ChartObject]] = {}

    def of_group(self, group: str) -> list[ChartObject]:
        return self._having("apiVersion", re.escape(group) + r"/\w+" if group else "v1")

    def of_kind(self, kind: str) -> list[ChartObject]:
        return self._having("kind", kind)

    def in_file(self, file: str) -> list[ChartObject]:
        return [
            self.with_place(document, piece, index)
            for index, piece in self._pieces
            if piece.file == file
            for document in self._reader.file(piece.file, piece.data)
        ]

    def services(self) -> list[tuple[str, str]]:
        return [self.address(each) for each in self.of_kind("Service")]

    def address(self, found: ChartObject) -> tuple[str, str]:
        namespace, name = (value_at(found.document.body, ("metadata", key)) for key in ("namespace", "name"))
        return namespace if isinstance(namespace, str) and namespace else self.namespace, str(name)

    def _having(self, key: str, pattern: str) -> list[ChartObject]:
        if (key, pattern) not in self._found:
            self._found[key, pattern] = list(self._search(key, pattern))
        return self._found[key, pattern]

    def _search(self, key: str, pattern: str) -> Iterator[ChartObject]:
        written = rf"""{key}["']? *: *["']?(?:{pattern})\b"""
        in_text, in_bytes = re.compile(written), re.compile(written.encode())
        for index, piece in self._pieces:
            if not in_bytes.search(piece.data):
                continue
            for document in self._reader.file(piece.file, piece.data, lambda text: bool(in_text.search(text))):
                if re.fullmatch(pattern, str(document.body.get(key))):
                    yield self.with_place(document, piece, index)

    def with_place(self, document: Document, piece: Piece, index: int) -> ChartObject:
        return ChartObject(document, *placed(document, piece, index), self._location(document))

    def _location(self, document: Document) -> Location:
        """The line of its kind, where the file has only one such."""
        text = self._files.get(document.file, b"")
        kind = re.escape(str(document.body.get("kind")).encode())
        starts = [match.start() for match in re.finditer(rb"^kind: *[\"']?%b\b" % kind, text, re.M)]
        return Location(document.file, text.count(b"\n", 0, starts[0]) + 1 if len(starts) == 1 else None)
