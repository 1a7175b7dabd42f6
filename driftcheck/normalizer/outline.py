"""Find the line and column of each value in a YAML file, also in a Helm template."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import yaml

from driftcheck import limits
from driftcheck.model import Steps
from driftcheck.normalizer import scalars
from driftcheck.normalizer.documents import Chunk, split_documents
from driftcheck.normalizer.yaml_values import OTHER_LINE_ENDS, YamlError

ACTION = re.compile(
    r"""\{\{(?:-?\s*/\*.{0,5000}?\*/\s*-?|(?>"(?>[^"\\\n]|\\.)*+"|`[^`]*+`|(?!\}\}|\{\{)[^"`])*+)\}\}""", re.S
)
LITERAL_ACTION = re.compile(r"""\{\{\s*(?:"(?:[^"\\\n]|\\.)*"|`[^`]*`)\s*\}\}""")
"""An action that only prints text, which is how a template escapes braces."""

_PLURAL = re.compile(r"""plural["']?:\s*["']?([\w-]+)""")
_MARK = "\ue000"
_ONLY_ACTIONS = re.compile(rf"\n[ \t]*+{_MARK}[ \t{_MARK}]*$", re.M)
_PRINTS_LINES = re.compile(r"\{\{(?:(?!\}\}).)*\bnindent\b(?:(?!\}\}).)*\}\}[ \t]*$", re.M)
_GUARDED_LINE = re.compile(r"\n[ \t]*+\{\{-?\s*(?:if|with)\b.*\bend\s*-?\}\}[ \t]*$", re.M)


@dataclass(slots=True)
class Span:
    """A YAML entry with its exact extent in the file. Lines and columns count from 0."""

    line: int
    column: int
    last_line: int
    end_column: int = 0
    text: str | None = None
    style: str = ""
    """A scalar's quote or block sign."""
    is_block: bool = False
    anchor: str | None = None
    alias: str | None = None
    holds_anchor: bool = False
    repeats: Span | None = None
    """An earlier entry with the same key."""
    children: dict[str | int, Span] = field(default_factory=dict)

    def find(self, keys: Steps) -> Span | None:
        """Return the span at these keys, or None."""
        span: Span | None = self
        for key in keys:
            span = span.children.get(key) if span else None
        return span

    def nearest(self, keys: Steps) -> Span:
        """Return the span at these keys or, where it is missing, that of the closest parent."""
        return self.follow(keys)[0]

    def follow(self, keys: Steps) -> tuple[Span, Steps]:
        """Follow these keys as far as they lead, and return the span there with the keys that are left."""
        child = self.children.get(keys[0]) if keys else None
        return child.follow(keys[1:]) if child else (self, keys)

    @property
    def keeps_blank_lines(self) -> bool:
        """Whether its last value is a block scalar to which the blank lines after it belong."""
        if self.children:
            return next(reversed(self.children.values())).keeps_blank_lines
        return self.style in ("|", ">") and (self.text or "").endswith("\n\n")

    def text_at(self, *keys: str) -> str | None:
        """Return the text of the scalar at these keys, or None."""
        span = self.find(keys)
        return span.text if span else None


@lru_cache(maxsize=16)  # A template is masked to be parsed ahead, and again for its lines.
def mask_actions(text: str) -> str:
    """Turn a Helm template into YAML with the same lines and columns.

    Lines that hold only actions go blank, and other actions become letters.
    """
    if "{{" not in text:
        return text

    def mask(action: re.Match[str]) -> str:
        is_literal = LITERAL_ACTION.fullmatch(action[0]) and "\n" not in action[0]
        return re.sub(r"[^\n]", "x" if is_literal else _MARK, action[0])

    # A pattern that starts with a line end is found many times faster than one that starts with ^.
    inline = _PRINTS_LINES.sub("", _GUARDED_LINE.sub("\n", "\n" + text))
    return _ONLY_ACTIONS.sub("\n", ACTION.sub(mask, inline)).replace(_MARK, "x")[1:]


def find_plurals(text: str) -> set[str]:
    """Return the plural of each CRD that a text may define, without parsing it."""
    return set(_PLURAL.findall(text))


def find_first_plural(text: str) -> str:
    """Return the first of `find_plurals` in the text, without searching the rest, or an empty string."""
    found = _PLURAL.search(text)
    return found[1] if found else ""


def parse_outline(chunk: Chunk) -> Span | None:
    """Parse a document into a tree of spans. Return None if the text is not YAML."""
    text = chunk.text
    for end in OTHER_LINE_ENDS:
        text = text.replace(end, "x")
    try:
        parser = yaml.CBaseLoader(text.encode(errors="replace"))
        parser.get_event()
        if not isinstance(parser.get_event(), yaml.DocumentStartEvent):
            return None
        event = parser.get_event()
        return _read_span(parser, event, event.start_mark, chunk.line, 0)  # type: ignore[union-attr]
    except (yaml.YAMLError, YamlError, UnicodeError):
        return None


class CrdOutlines:
    """The outlines of the CRDs in one file's text, looked up by name."""

    def __init__(self, text: str, *, is_template: bool) -> None:
        text = mask_actions(text) if is_template else text
        try:
            self.chunks = list(split_documents(text))
        except YamlError:
            self.chunks = []
        self._by_plural: dict[str, list[Chunk]] = {}
        for chunk in self.chunks:
            for plural in find_plurals(chunk.text):
                self._by_plural.setdefault(plural, []).append(chunk)
        self._tops: dict[int, Span | None] = {}

    def spans(self, name: str) -> list[Span]:
        """Return the span of each copy of the named CRD."""
        return [span for chunk in self._chunks_with(name) for span in _find_crd_spans(self._outline_chunk(chunk), name)]

    def places(self, name: str) -> Iterator[Span]:
        """Yield the span of each copy. For one that is YAML only once its actions have run, yield its name's line."""
        for chunk in self._chunks_with(name):
            if top := self._outline_chunk(chunk):
                yield from _find_crd_spans(top, name)
            elif found := re.search(rf"""^ *name: *["']?{re.escape(name)}(?![\w.-])""", chunk.text, re.M):
                line = chunk.line + chunk.text.count("\n", 0, found.start())
                yield Span(line, 0, line)

    def _chunks_with(self, name: str) -> list[Chunk]:
        """Return the documents that mention the CRD's plural."""
        return self._by_plural.get(name.partition(".")[0], [])

    def _outline_chunk(self, chunk: Chunk) -> Span | None:
        if chunk.line not in self._tops:
            self._tops[chunk.line] = parse_outline(chunk)
        return self._tops[chunk.line]


def _find_crd_spans(top: Span | None, name: str) -> Iterator[Span]:
    """Yield the document, or the items of a `List`, that are the named CRD."""
    items = top.children.get("items") if top else None
    for place in items.children.values() if items else [top] if top else []:
        by_parts = f"{place.text_at('spec', 'names', 'plural')}.{place.text_at('spec', 'group')}"
        is_crd = place.text_at("kind") in ("CustomResourceDefinition", None)
        if is_crd and name in (place.text_at("metadata", "name"), by_parts):
            yield place


def _read_span(parser: Any, event: Any, start: Any, offset: int, depth: int) -> Span:
    """Build the span of the value that starts at `event`, consuming the parser's events for it."""
    line = start.line + offset
    place = Span(line, start.column, line)
    if isinstance(event, yaml.AliasEvent):
        place.alias = event.anchor
    elif event.anchor:
        place.anchor, place.holds_anchor = event.anchor, True
    if isinstance(event, yaml.ScalarEvent):
        place.text, place.style = event.value, event.style or ""
    elif isinstance(event, yaml.CollectionStartEvent):
        if depth > limits.NESTING:
            raise YamlError("too deep", line)
        place.is_block = not event.flow_style
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        while not isinstance(event := parser.get_event(), yaml.CollectionEndEvent):
            key = _read_key(event, line) if is_mapping else len(place.children)
            child = _read_span(parser, parser.get_event() if is_mapping else event, event.start_mark, offset, depth + 1)
            child.repeats = place.children.pop(key, None)
            place.children[key] = child
            place.last_line = child.last_line
            place.holds_anchor |= child.holds_anchor
        if place.is_block:
            return place
    end = event.end_mark
    # A block scalar ends at the start of the line after it.
    place.last_line, place.end_column = max(line, end.line + offset - (end.column == 0)), end.column
    return place


def _read_key(event: Any, line: int) -> str:
    """Return a mapping key as Kubernetes reads it: the key `y` is `true`."""
    if not isinstance(event, yaml.ScalarEvent):
        raise YamlError("a key that is not text", line)
    return event.value if event.style else _resolve_plain_key(event.value)


@lru_cache(maxsize=4096)
def _resolve_plain_key(text: str) -> str:
    try:
        return scalars.key_text(scalars.resolve(text))
    except ValueError:
        return text
