"""Where each value of a file stands, also in a Helm template."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import yaml

from driftcheck import limits
from driftcheck.crd.documents import Chunk, split
from driftcheck.crd.places import Place, block
from driftcheck.crd.yaml_values import YamlError

ACTION = re.compile(
    r"""\{\{(?:-?\s*/\*.{0,5000}?\*/\s*-?|(?:"(?:[^"\\\n]|\\.)*+"|`[^`]*+`|(?!\}\}|\{\{)[^"`])*+)\}\}""", re.S
)
LITERAL_ACTION = re.compile(r"""\{\{\s*(?:"(?:[^"\\\n]|\\.)*"|`[^`]*`)\s*\}\}""")
"""An action that only prints text, which is how a template escapes braces."""

P = TypeVar("P", bound=Place)

_PLURAL = re.compile(r"""plural["']?:\s*["']?([\w-]+)""")
_MARK = "\ue000"
_ONLY_ACTIONS = re.compile(rf"^[ \t]*{_MARK}[ \t{_MARK}]*$", re.M)
_GUARDED_LINE = re.compile(r"^[ \t]*\{\{-?\s*(?:if|with)\b.*\bend\s*-?\}\}[ \t]*$", re.M)


@dataclass
class Span(Place):
    """An entry with its exact extent. Columns count from 0."""

    line: int
    column: int
    last_line: int
    text: str | None = None
    is_block: bool = False
    is_shared: bool = False
    """It is, or holds, an anchor or an alias."""
    children: dict[str | int, Span] = field(default_factory=dict)


def mask_actions(text: str) -> str:
    """A template as YAML with the same lines and columns: lines of actions go blank, other actions become letters."""

    def mask(action: re.Match[str]) -> str:
        return re.sub(
            r"[^\n]", "x" if LITERAL_ACTION.fullmatch(action[0]) and "\n" not in action[0] else _MARK, action[0]
        )

    return _ONLY_ACTIONS.sub("", ACTION.sub(mask, _GUARDED_LINE.sub("", text))).replace(_MARK, "x")


def outline(chunk: Chunk) -> Span | None:
    """None where the text is not YAML."""
    try:
        parser = yaml.CBaseLoader(chunk.text.encode(errors="replace"))
        parser.get_event()
        if not isinstance(parser.get_event(), yaml.DocumentStartEvent):
            return None
        event = parser.get_event()
        return _place(parser, event, event.start_mark, chunk.line, 0)  # type: ignore[union-attr]
    except (yaml.YAMLError, YamlError, UnicodeError):
        return None


class Definitions:
    """The CRDs in one file's text, found by name."""

    def __init__(self, text: str, *, is_template: bool) -> None:
        try:
            self.chunks = list(split(mask_actions(text) if is_template and "{{" in text else text))
        except YamlError:
            self.chunks = []
        self._by_plural: dict[str, list[Chunk]] = {}
        for chunk in self.chunks:
            for plural in set(_PLURAL.findall(chunk.text)):
                self._by_plural.setdefault(plural, []).append(chunk)
        self._tops: dict[int, Place | None] = {}

    def places(self, name: str) -> Iterator[Place]:
        for chunk in self._by_plural.get(name.partition(".")[0], ()):
            if chunk.line not in self._tops:
                self._tops[chunk.line] = top_of(chunk)
            yield from _named(self._tops[chunk.line], name)

    def spans(self, name: str) -> list[Span]:
        return [
            span for chunk in self._by_plural.get(name.partition(".")[0], ()) for span in _named(outline(chunk), name)
        ]


def top_of(chunk: Chunk) -> Place | None:
    """By indentation where that will do, which is many times faster."""
    top = block(chunk.text, chunk.line)
    spec = top.children.get("spec") or top.children.get("items")
    return top if spec and spec.children and not chunk.text.lstrip().startswith("{") else outline(chunk)


def _named(top: P | None, name: str) -> Iterator[P]:
    items = top.children.get("items") if top else None
    for place in items.children.values() if items else [top] if top else []:
        by_parts = f"{place.text_at('spec', 'names', 'plural')}.{place.text_at('spec', 'group')}"
        is_crd = place.text_at("kind") in ("CustomResourceDefinition", None)
        if is_crd and name in (place.text_at("metadata", "name"), by_parts):
            yield place


def _place(parser: Any, event: Any, start: Any, offset: int, depth: int) -> Span:
    line = start.line + offset
    place = Span(line, start.column, line, is_shared=bool(event.anchor))
    if isinstance(event, yaml.CollectionStartEvent):
        if depth > limits.NESTING:
            raise YamlError("too deep", line)
        place.is_block = not event.flow_style
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        while not isinstance(event := parser.get_event(), yaml.CollectionEndEvent):
            if is_mapping and not isinstance(event, yaml.ScalarEvent):
                raise YamlError("a key that is not text", line)
            key = event.value if is_mapping else len(place.children)
            child = _place(parser, parser.get_event() if is_mapping else event, event.start_mark, offset, depth + 1)
            place.children[key] = child
            place.last_line = child.last_line
            place.is_shared |= child.is_shared
        if place.is_block:
            return place
    place.text = getattr(event, "value", None)
    end = event.end_mark
    # A block scalar ends at the start of the line after it.
    place.last_line = max(line, end.line + offset - (end.column == 0))
    return place
