"""Bring a CRD that the chart already has in line with the release's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.normalizer.outline import Span
from driftcheck.sync.edit import metadata, wanted
from driftcheck.sync.edit.crd_locations import WrittenCrd, find_copies
from driftcheck.sync.edit.edits import EntryEditor, WantedEntry
from driftcheck.sync.edit.release_text import SourceEntry, infer_layout
from driftcheck.sync.edit.text import ChartText, LineEdit, UnsafeEditError

KEEP_MARK = "driftcheck: keep"
"""Stored in people's charts, as a comment on a version's `served: false`. A later release must go on finding it."""

_UNSERVED = re.compile(r"served[\"']?: *false(?=\s*(#|$))")


class UpstreamCrd(NamedTuple):
    """One of the release's CRDs, with its text."""

    crd: Crd
    original: SourceEntry


class UpdatedFile(NamedTuple):
    """A chart file's new content, after one of its CRDs was updated."""

    data: bytes
    unserved: list[str]
    """The versions that the release lacks, and that the chart no longer serves but keeps."""


def update_crd(
    text: ChartText, rendered: Crd, upstream: UpstreamCrd, held: wanted.AllowedDrift, *, brings_all: bool
) -> UpdatedFile:
    """Edit a CRD in a chart's file to match the release's, except at the places in `held`.

    `brings_all` is --all, which also brings version labels and stripped descriptions, and removes unserved versions.
    """
    edits: list[LineEdit] = []
    unserved: list[str] = []
    holders = find_copies(text, rendered)
    _refuse_unequal(holders)
    for holder in holders:
        current = crd_as_written(holder, rendered)
        spec = wanted.wanted_spec(current, upstream.crd, held, keeps_stripped=not brings_all)
        if kept := wanted.retired_versions(current, spec, _versions_to_keep(holder, current, brings_all)):
            was = wanted.versions_by_name(current.document.body["spec"])
            unserved = [version["name"] for version in kept if version != was[version["name"]]]
            spec = spec | {"versions": _reinsert_versions(list(was), spec["versions"], kept)}
        entries = {"spec": spec}
        if "metadata" in holder.span.children and isinstance(current.document.body.get("metadata"), dict):
            entries["metadata"] = metadata.refresh_metadata(holder, current, upstream.crd, brings_versions=brings_all)
        editor = EntryEditor(text, infer_layout(text.lines, holder.span, upstream.original))
        for key, value in entries.items():
            span = holder.span.children[key]
            entry = WantedEntry(key, value, upstream.original.child(key))
            lines = editor.rewrite(span, current.document.body[key], entry)
            edits.append(LineEdit(span.line, text.end_of(span), lines))
    data = text.to_bytes(text.apply_edits(edits))
    if unserved:
        data = _add_keep_markers(ChartText(text.name, data, is_template=text.is_template), rendered, unserved)
    return UpdatedFile(data, unserved)


def crd_as_written(holder: WrittenCrd, rendered: Crd) -> Crd:
    """Return the CRD as its file has it.

    A template that loads a plain file may change what it loaded, and the edits are made to the file.
    """
    text, span = holder
    if text.is_template or text.name == rendered.document.file:
        return rendered
    lines = text.lines[span.line : text.end_of(span)]
    first = " " * span.column + lines[0][span.column :]
    return Crd(DocumentReader().file(text.name, "\n".join([first, *lines[1:], ""]).encode())[0], rendered.placement)


def _refuse_unequal(holders: list[WrittenCrd]) -> None:
    """Raise UnsafeEditError if a file's copies of a CRD differ. The render does not say which one it came from."""
    text = holders[0].text
    specs = [holder.span.children["spec"] for holder in holders]
    for other in specs[1:]:
        if text.lines[other.line : text.end_of(other)] != text.lines[specs[0].line : text.end_of(specs[0])]:
            raise UnsafeEditError(
                f"it is written in two ways, at {text.file_line(specs[0].line)} and at line {other.line + 1}. Edit it "
                "by hand"
            )


def _versions_to_keep(holder: WrittenCrd, current: Crd, brings_all: bool) -> list[str]:
    """Return the names of the unserved versions that must stay.

    An unserved version is no drift, so only --all removes one, and not where it has the keep marker.
    """
    served = _served_spans(holder)
    return [
        name
        for name, version in wanted.versions_by_name(current.document.body["spec"]).items()
        if not version.get("served")
        and (not brings_all or (name in served and KEEP_MARK in holder.text.lines[served[name].line]))
    ]


def _served_spans(holder: WrittenCrd) -> dict[str, Span]:
    """Return the span of each version's `served` entry, by the version's name."""
    versions = holder.span.find(("spec", "versions"))
    items = versions.children.values() if versions else ()
    return {item.text_at("name") or "": item.children["served"] for item in items if "served" in item.children}


def _reinsert_versions(
    order: list[str], versions: list[dict[str, str]], kept: list[dict[str, str]]
) -> list[dict[str, str]]:
    """Put the kept versions back among the release's, at their old places in `order`."""
    placed = list(versions)
    for version in kept:
        earlier = order[: order.index(version["name"])]
        after = max((index for index, each in enumerate(placed) if each["name"] in earlier), default=-1)
        placed.insert(after + 1, version)
    return placed


def _add_keep_markers(text: ChartText, crd: Crd, names: list[str]) -> bytes:
    """Return the file with a keep marker on the `served: false` of each of these versions."""

    def edits() -> Iterator[LineEdit]:
        for holder in find_copies(text, crd):
            for name, span in _served_spans(holder).items():
                line = text.lines[span.line]
                if name in names and KEEP_MARK not in line:
                    note = rf"\g<0> # {KEEP_MARK} while objects may be stored in {name}"
                    yield LineEdit(span.line, span.line + 1, [_UNSERVED.sub(note, line)])

    return text.to_bytes(text.apply_edits(edits()))
