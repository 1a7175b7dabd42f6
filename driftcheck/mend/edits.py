"""Rewrite only those entries of a CRD's spec that differ, and leave every other byte alone."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.apiserver.nodes import has_one_version
from driftcheck.crd.definition import Crd
from driftcheck.crd.outline import LITERAL_ACTION, Definitions, Span, mask_actions
from driftcheck.mend.emit import to_lines
from driftcheck.values import same


class UnsafeError(Exception):
    """The message completes "it cannot be edited safely, as ..."."""


class _Edit(NamedTuple):
    start: int
    stop: int
    lines: list[str]


def mended(name: str, data: bytes, current: Crd, wanted: Crd, *, is_template: bool) -> bytes:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise UnsafeError(f"{name} is not UTF-8") from None
    clean = text.removeprefix("\ufeff").replace("\r\n", "\n")
    editor = _Editor(name, clean, is_template)
    spec = _wanted_spec(current, wanted)
    places = [place.children.get("spec") for place in Definitions(clean, is_template=is_template).spans(current.name)]
    if len(places) != 1 or places[0] is None or not places[0].is_block:
        raise UnsafeError(f"{name} does not hold its spec once, as block-style YAML")
    lines, ending = text.split("\n"), "\r" * ("\r\n" in text)
    for edit in sorted(editor.entry(places[0], "spec", current.document.body["spec"], spec), key=lambda edit: edit[:2])[
        ::-1
    ]:
        lines[edit.start : edit.stop] = [line + ending for line in edit.lines]
    return "\n".join(lines).removesuffix("\r").encode()


def _wanted_spec(current: Crd, wanted: Crd) -> dict[str, Any]:
    if current.is_legacy != wanted.is_legacy or not isinstance(current.document.body.get("spec"), dict):
        raise UnsafeError("its apiVersion or layout is not the release's. Copy the whole file")
    is_converted_alike = current.spec["conversion"]["strategy"] == wanted.spec["conversion"]["strategy"]
    if not is_converted_alike and not has_one_version(wanted.spec):
        raise UnsafeError(
            "its conversion strategy differs, and a webhook's address is the chart's own. Set that by hand first"
        )
    own, spec = current.document.body["spec"], dict(wanted.document.body["spec"])
    is_pruning_alike = current.spec.get("preserveUnknownFields") == wanted.spec.get("preserveUnknownFields")
    for key in ("conversion", *("preserveUnknownFields",) * is_pruning_alike):
        spec.pop(key, None)
        spec |= {key: own[key]} if key in own else {}
    return spec


class _Editor:
    def __init__(self, name: str, text: str, is_template: bool) -> None:
        self._name, self._is_template = name, is_template
        self._lines = text.split("\n")
        self._masked = mask_actions(text).split("\n") if is_template else self._lines

    def entry(self, place: Span, key: str | int, old: Any, new: Any) -> Iterator[_Edit]:
        """The edits that turn one entry from `old`, as it was rendered, into `new`."""
        if same(old, new):
            return
        if (
            place.is_block
            and isinstance(old, dict)
            and isinstance(new, dict)
            and self._can_edit_within(place, old, new)
        ):
            yield from self._mapping(place, old, new)
        elif (
            place.is_block
            and isinstance(old, list)
            and isinstance(new, list)
            and len(old) == len(new) == len(place.children)
            and all(isinstance(item, dict) for item in new)
        ):
            for index, (before, after) in enumerate(zip(old, new, strict=True)):
                yield from self.entry(place.children[index], index, before, after)
        else:
            yield _Edit(*self._span(place), self._written(place, new if isinstance(key, int) else {key: new}))

    def _can_edit_within(self, place: Span, old: dict[str, Any], new: dict[str, Any]) -> bool:
        changed = [key for key in old if key not in new or not same(old[key], new[key])]
        # Removing the entry that carries a list item's dash would take the dash with it.
        keeps_dash = all(
            key in new or not self._prefix(place.children[key]).strip() for key in changed if key in place.children
        )
        return bool(old.keys() & new.keys()) and keeps_dash and all(key in place.children for key in changed)

    def _mapping(self, place: Span, old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Edit]:
        first = next(iter(place.children.values()))
        # Among template conditions, only the very start of a mapping is sure to be outside them all.
        is_plain = not self._has_actions(place.line + 1, self._last_line(place) + 1)
        at = self._last_line(first) + 1 if self._prefix(first).strip() else first.line if is_plain else place.line + 1
        for key, value in new.items():
            if key not in old:
                yield _Edit(
                    at,
                    at,
                    [
                        line and " " * first.column + line
                        for line in to_lines({key: value}, is_template=self._is_template)
                    ],
                )
            elif key in place.children:
                yield from self.entry(place.children[key], key, old[key], value)
                at = self._last_line(place.children[key]) + 1 if is_plain else at
        yield from (_Edit(*self._span(place.children[key]), []) for key in old if key not in new)

    def _span(self, place: Span) -> tuple[int, int]:
        start, stop = place.line, self._last_line(place) + 1
        if place.is_shared or self._has_actions(start, stop):
            what = "a YAML anchor or alias" if place.is_shared else "a template action"
            raise UnsafeError(f"what must change at {self._name}:{start + 1} holds {what}. Edit that part by hand")
        return start, stop

    def _last_line(self, place: Span) -> int:
        """A block scalar runs on through blank lines, and so through the actions that were blanked."""
        line = place.last_line
        while line > place.line and not self._masked[line].strip():
            line -= 1
        return line

    def _has_actions(self, start: int, stop: int) -> bool:
        return self._is_template and any(
            LITERAL_ACTION.sub("", line).count("{{") or (line.strip() and not masked.strip())
            for line, masked in zip(self._lines[start:stop], self._masked[start:stop], strict=True)
        )

    def _prefix(self, place: Span) -> str:
        return self._lines[place.line][: place.column]

    def _written(self, place: Span, value: Any) -> list[str]:
        head, *rest = to_lines(value, is_template=self._is_template)
        return [self._prefix(place) + head, *(line and " " * place.column + line for line in rest)]
