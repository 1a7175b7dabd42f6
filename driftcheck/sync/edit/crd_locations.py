"""Find which of a chart's files holds the text of a rendered CRD."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple

from driftcheck.helm.included_files import match_rendered_name, subchart_prefix
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.outline import CrdOutlines, Span, find_plurals
from driftcheck.sync.edit.text import ChartText, UnsafeEditError
from driftcheck.values import decode

ChartFiles = dict[str, bytes]

_EVALUATES = re.compile(rb"\{\{[^}]*\btpl\b")


class WrittenCrd(NamedTuple):
    """The place where a CRD is written: a chart's file, and the span of the document in it."""

    text: ChartText
    span: Span
    """The CRD's whole document."""


def is_in_templates(name: str) -> bool:
    """Return whether a file is in the `templates/` of the chart or subchart that owns it."""
    return name.removeprefix(subchart_prefix(name)).startswith("templates/")


def find_defining_files(files: ChartFiles, crd_name: str) -> list[str]:
    """Return the files in which a CRD of this name is written out, whether or not they are rendered."""
    plural = crd_name.partition(".")[0]
    likely = (name for name, data in files.items() if plural in _cached_plurals(data))
    return [name for name in likely if any(_cached_definitions(files[name]).places(crd_name))]


def find_crd_file(files: ChartFiles, crd: Crd) -> ChartText:
    """Return the one file in which a CRD is written. The template that renders it may only include that file."""
    own = crd.document.file
    found = find_defining_files({own: files[own]}, crd.name) if own in files else []
    found = found or _find_included(files, own, find_defining_files(files, crd.name))
    if len(found) != 1:
        why = "may build it, or take it from several files" if own in files else "lies in a packed subchart"
        raise UnsafeEditError(f"its text was not found in just one file: {own} {why}. Mend it at its source")
    is_evaluated = is_in_templates(own) and bool(_EVALUATES.search(files.get(own, b"")))
    return _cached_text(found[0], files[found[0]], is_in_templates(found[0]) or is_evaluated)


def find_copies(text: ChartText, crd: Crd) -> list[WrittenCrd]:
    """Return each place in a file where the CRD is written. There can be several, as under an `else`.

    A copy for another apiVersion is not this CRD.
    """
    spans = text.definitions.spans(crd.name)
    spans = [span for span in spans if span.text_at("apiVersion") == crd.document.body.get("apiVersion")] or spans
    for span in spans:
        spec = span.children.get("spec")
        if not (span.is_block and spec and spec.is_block):
            raise UnsafeEditError(
                f"its spec at {text.file_line(span.line)} is not block-style YAML. Copy the whole file"
            )
    if not spans:
        lines = [place.line for place in text.definitions.places(crd.name)]
        raise UnsafeEditError(
            f"the text at {text.file_line(min(lines, default=0))} is not YAML until its template actions have run. "
            "Edit it by hand"
        )
    return [WrittenCrd(text, span) for span in spans]


def _find_included(files: ChartFiles, own: str, found: list[str]) -> list[str]:
    """Narrow `found` to the files that the template `own` most likely includes."""
    if own not in files:
        return match_rendered_name(found, own)
    template = decode(files[own])
    paths = {name: name.removeprefix(subchart_prefix(own)) for name in found}
    named = [name for name, path in paths.items() if path in template]
    return named or [name for name, path in paths.items() if f'"{posixpath.dirname(path)}/' in template] or found


# One file often holds every CRD, and is asked about each.
@lru_cache(maxsize=4)
def _cached_definitions(data: bytes) -> CrdOutlines:
    return CrdOutlines(decode(data), is_template=True)


@lru_cache(maxsize=4)
def _cached_text(name: str, data: bytes, is_template: bool) -> ChartText:
    return ChartText(name, data, is_template=is_template)


@lru_cache(maxsize=8192)
def _cached_plurals(data: bytes) -> set[str]:
    return find_plurals(decode(data))
