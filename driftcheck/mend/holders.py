"""Which of a chart's files holds a rendered CRD's text."""

import posixpath
import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from driftcheck.crd.definition import Crd
from driftcheck.crd.outline import Definitions, Span
from driftcheck.mend.text import Text, UnsafeError
from driftcheck.values import decode

ChartFiles = dict[str, bytes]

_OWNER = re.compile(r"(charts/[^/]+/)*")
_EVALUATES = re.compile(rb"\{\{[^}]*\btpl\b")


class Holder(NamedTuple):
    text: Text
    span: Span
    """The CRD's whole document."""


def owner_of(name: str) -> str:
    """The directory of the subchart that a file belongs to, or nothing."""
    return _OWNER.match(name)[0]  # type: ignore[index]


def is_in_templates(name: str) -> bool:
    return name.removeprefix(owner_of(name)).startswith("templates/")


def same_file(names: Collection[str], rendered: str) -> list[str]:
    """An aliased subchart is rendered under another name than its directory has."""
    if rendered in names:
        return [rendered]
    inner = rendered.removeprefix(owner_of(rendered))
    return [name for name in names if owner_of(name) and name == owner_of(name) + inner]


def defining(files: ChartFiles, crd_name: str) -> list[str]:
    """The files in which a CRD of this name is written out, whether or not they are rendered."""
    plural = crd_name.partition(".")[0].encode()
    # In UTF-16, a zero byte stands between the letters.
    likely = (name for name, data in files.items() if plural in data.replace(b"\0", b""))
    return [name for name in likely if any(_definitions(files[name]).places(crd_name))]


def text_of(files: ChartFiles, crd: Crd) -> Text:
    """A template may only pull the CRD in from another file."""
    own = crd.document.file
    found = defining({own: files[own]}, crd.name) if own in files else []
    found = found or _pulled_in(files, own, defining(files, crd.name))
    if len(found) != 1:
        why = "may build it, or take it from several files" if own in files else "lies in a packed subchart"
        raise UnsafeError(f"its text was not found in just one file: {own} {why}. Mend it at its source")
    is_evaluated = is_in_templates(own) and bool(_EVALUATES.search(files.get(own, b"")))
    return _text(found[0], files[found[0]], is_in_templates(found[0]) or is_evaluated)


def holders_in(text: Text, crd: Crd) -> list[Holder]:
    """More than one where the file has it again, as under an `else`. One for another apiVersion is not this CRD."""
    spans = text.definitions.spans(crd.name)
    spans = [span for span in spans if span.text_at("apiVersion") == crd.document.body.get("apiVersion")] or spans
    for span in spans:
        spec = span.children.get("spec")
        if not (span.is_block and spec and spec.is_block):
            raise UnsafeError(f"its spec at {text.at(span.line)} is not block-style YAML. Copy the whole file")
    if not spans:
        lines = [place.line for place in text.definitions.places(crd.name)]
        raise UnsafeError(
            f"the text at {text.at(min(lines, default=0))} is not YAML until its template actions have run. Edit it by "
            "hand"
        )
    return [Holder(text, span) for span in spans]


def _pulled_in(files: ChartFiles, own: str, found: list[str]) -> list[str]:
    if own not in files:
        return same_file(found, own)
    template = decode(files[own])
    paths = {name: name.removeprefix(owner_of(own)) for name in found}
    return (
        [name for name, path in paths.items() if path in template]
        or [name for name, path in paths.items() if f'"{posixpath.dirname(path)}/' in template]
        or found
    )


# One file often holds every CRD, and is asked about each.
@lru_cache(maxsize=4)
def _definitions(data: bytes) -> Definitions:
    return Definitions(decode(data), is_template=True)


@lru_cache(maxsize=4)
def _text(name: str, data: bytes, is_template: bool) -> Text:
    return Text(name, data, is_template=is_template)
