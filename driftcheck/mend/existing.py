"""A CRD that the chart has, brought in line with the release's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.crd.definition import Crd
from driftcheck.crd.documents import Reader
from driftcheck.crd.outline import Span
from driftcheck.mend import metadata, wanted
from driftcheck.mend.edits import Editor, Entry
from driftcheck.mend.holders import Holder, holders_in
from driftcheck.mend.original import Original, layout_of
from driftcheck.mend.text import Edit, Text, UnsafeError

KEEP_MARK = "driftcheck: keep"
"""Stored in people's charts, as a comment on a version's `served: false`. A later release must go on finding it."""

_UNSERVED = re.compile(r"served[\"']?: *false(?=\s*(#|$))")


class Upstream(NamedTuple):
    """One of the release's CRDs."""

    crd: Crd
    original: Original


class Mended(NamedTuple):
    data: bytes
    unserved: list[str]
    """The versions that the release lacks, and that the chart no longer serves but keeps."""


def mended(text: Text, rendered: Crd, upstream: Upstream, held: wanted.Held, *, brings_all: bool) -> Mended:
    edits: list[Edit] = []
    unserved: list[str] = []
    holders = holders_in(text, rendered)
    _refuse_unequal(holders)
    for holder in holders:
        current = as_written(holder, rendered)
        spec = wanted.wanted_spec(current, upstream.crd, held, keeps_stripped=not brings_all)
        if kept := wanted.unserved(current, spec, _kept_versions(holder, current, brings_all)):
            was = wanted.by_name(current.document.body["spec"])
            unserved = [version["name"] for version in kept if version != was[version["name"]]]
            spec = spec | {"versions": _in_their_places(list(was), spec["versions"], kept)}
        entries = {"spec": spec}
        if "metadata" in holder.span.children and isinstance(current.document.body.get("metadata"), dict):
            entries["metadata"] = metadata.refreshed(holder, current, upstream.crd, brings_versions=brings_all)
        editor = Editor(text, layout_of(text.lines, holder.span, upstream.original))
        for key, value in entries.items():
            span = holder.span.children[key]
            lines = editor.entry(span, current.document.body[key], Entry(key, value, upstream.original.child(key)))
            edits.append(Edit(span.line, text.stop(span), lines))
    data = text.data(text.edited(edits))
    if unserved:
        data = _marked(Text(text.name, data, is_template=text.is_template), rendered, unserved)
    return Mended(data, unserved)


def as_written(holder: Holder, rendered: Crd) -> Crd:
    """A template that loads a plain file may change what it loaded. The edits are to the file."""
    text, span = holder
    if text.is_template or text.name == rendered.document.file:
        return rendered
    lines = text.lines[span.line : text.stop(span)]
    first = " " * span.column + lines[0][span.column :]
    return Crd(Reader().file(text.name, "\n".join([first, *lines[1:], ""]).encode())[0], rendered.placement)


def _refuse_unequal(holders: list[Holder]) -> None:
    """The render does not say which of a file's copies it came from."""
    text = holders[0].text
    specs = [holder.span.children["spec"] for holder in holders]
    for other in specs[1:]:
        if text.lines[other.line : text.stop(other)] != text.lines[specs[0].line : text.stop(specs[0])]:
            raise UnsafeError(
                f"it is written in two ways, at {text.at(specs[0].line)} and at line {other.line + 1}. Edit it by hand"
            )


def _kept_versions(holder: Holder, current: Crd, brings_all: bool) -> list[str]:
    """An unserved version is no drift, so only --all removes one, and not where it is marked."""
    served = _served_entries(holder)
    return [
        name
        for name, version in wanted.by_name(current.document.body["spec"]).items()
        if not version.get("served")
        and (not brings_all or (name in served and KEEP_MARK in holder.text.lines[served[name].line]))
    ]


def _served_entries(holder: Holder) -> dict[str, Span]:
    versions = holder.span.find(("spec", "versions"))
    items = versions.children.values() if versions else ()
    return {item.text_at("name") or "": item.children["served"] for item in items if "served" in item.children}


def _in_their_places(
    order: list[str], versions: list[dict[str, str]], kept: list[dict[str, str]]
) -> list[dict[str, str]]:
    placed = list(versions)
    for version in kept:
        earlier = order[: order.index(version["name"])]
        after = max((index for index, each in enumerate(placed) if each["name"] in earlier), default=-1)
        placed.insert(after + 1, version)
    return placed


def _marked(text: Text, crd: Crd, names: list[str]) -> bytes:
    def edits() -> Iterator[Edit]:
        for holder in holders_in(text, crd):
            for name, span in _served_entries(holder).items():
                line = text.lines[span.line]
                if name in names and KEEP_MARK not in line:
                    note = rf"\g<0> # {KEEP_MARK} while objects may be stored in {name}"
                    yield Edit(span.line, span.line + 1, [_UNSERVED.sub(note, line)])

    return text.data(text.edited(edits()))
