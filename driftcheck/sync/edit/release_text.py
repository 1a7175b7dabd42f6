"""Take entries from the release's own text of a CRD, and re-indent them for a chart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.normalizer import yaml_values
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import Chunk
from driftcheck.normalizer.outline import CrdOutlines, Span, parse_outline
from driftcheck.sync.edit.emit import to_yaml
from driftcheck.sync.edit.text import indent_of
from driftcheck.values import json_equal

_COUNTS_ITS_INDENT = re.compile(r"[|>][-+]?\d[-+]?\s*(#.*)?$")
_LONG_TEXT = re.compile(r" *+description: [^|>].{100}")


class SourceEntry(NamedTuple):
    """One YAML entry of the release's CRD, with the text that it was written as."""

    lines: list[str]
    """The whole file's."""
    span: Span
    value: Any
    lead: int
    """The first line of the comments just above it."""

    def child(self, key: str | int) -> SourceEntry | None:
        """Return the entry under a key or index, or None if it has no lines of its own."""
        span = self.span.children.get(key) if self.span.is_block else None
        if span is None:
            return None
        earlier = (each.last_line for each in self.span.children.values() if each.line < span.line)
        floor, lead = max(earlier, default=self.span.line), span.line
        while lead - 1 > floor and self.lines[lead - 1].lstrip().startswith("#"):
            lead -= 1
        return SourceEntry(self.lines, span, self.value[key], lead)


def find_source_entry(crd: Crd, text: str) -> SourceEntry:
    """Find a CRD in the text that it was read from. JSON, or YAML with anchors, is written anew as plain YAML."""
    for span in CrdOutlines(text, is_template=False).spans(crd.name):
        if span.is_block and not span.holds_anchor:
            return SourceEntry(text.split("\n"), span, crd.document.body, span.line)
    return dump_entry(crd.document.body)


def dump_entry(value: Any) -> SourceEntry:
    """Write a mapping or list that has no text of its own as YAML, and return it as an entry."""
    text = to_yaml(value)
    span = parse_outline(Chunk(text, 0))
    assert span is not None
    return SourceEntry(text.split("\n"), span, value, 0)


class YamlLayout(NamedTuple):
    """How the chart's copy is indented and wrapped, compared with the release's text where both say the same."""

    steps: dict[tuple[bool, int], int]
    """The chart's indent for the release's, for lists and for mappings."""
    joins_lines: bool
    """It has on one line the texts that the release wraps, as after yq."""

    def format_entry(self, key: str | int, value: Any, original: SourceEntry | None, column: int) -> list[str]:
        """Return an entry's lines in the chart's layout, with its key at `column`.

        A list's item has a blank where its dash goes.
        """
        if original and json_equal(original.value, value):
            lines = self._reindent(original.lines, original.span, column)
            if _parses_to(lines, key, value):
                shift = column - original.span.column
                return [_shift_line(line, shift) for line in original.lines[original.lead : original.span.line]] + lines
        whole = dump_entry([value] if isinstance(key, int) else {key: value})
        (span,) = whole.span.children.values()
        return self._reindent(whole.lines, span, column)

    def _reindent(self, lines: list[str], span: Span, column: int) -> list[str]:
        """Return a span's lines moved to `column`, with each level indented as the chart does it."""
        shift = column - span.column
        if not span.is_block:
            return self._reindent_scalar(lines, span, column)
        moved: list[str] = []
        position = span.line
        for key, child in span.children.items():
            is_item = isinstance(key, int)
            start = _start_column(lines, child, is_item=is_item)
            step = start - span.column
            to = column + self.steps.get((is_item, step), step) if child.line > span.line else column
            if position == span.line < child.line:
                moved.append(" " * column + lines[position][span.column :])
                position += 1
            moved += (_shift_line(line, to - start) for line in lines[position : child.line])
            first, *rest = self._reindent(lines, child, to + child.column - start)
            moved += (with_dash(first, to) if is_item else first), *rest
            position = _last_line(lines, child) + 1
        return moved or [_shift_line(lines[span.line], shift)]

    def _reindent_scalar(self, lines: list[str], span: Span, column: int) -> list[str]:
        """Return a scalar's lines moved to `column`, and joined into one if the chart does not wrap text."""
        first, rest = lines[span.line][span.column :], lines[span.line + 1 : _last_line(lines, span) + 1]
        if self.joins_lines and _is_wrapped(span) and all(map(str.strip, rest)):
            for line in map(str.strip, rest):
                is_escaped = span.style == '"' and re.search(r"(?<!\\)(\\\\)*\\$", first)
                first = first[:-1] + re.sub(r"^\\ ", " ", line) if is_escaped else f"{first.rstrip()} {line}"
            rest = []
        shift = column - span.column
        if rest and not _COUNTS_ITS_INDENT.search(first):
            step = indent_of(next(filter(str.strip, rest))) - span.column
            shift += self.steps.get((False, step), step) - step
        return [" " * column + first, *(_shift_line(line, shift) for line in rest)]


def infer_layout(lines: list[str], span: Span, original: SourceEntry) -> YamlLayout:
    """Infer the chart's layout from what it does most often, over the entries that it shares with the release."""
    steps: Counter[tuple[tuple[bool, int], int]] = Counter()
    joined: Counter[bool] = Counter()
    for ours, theirs in _shared_spans(span, original.span):
        if ours.is_block and theirs.is_block:
            (key, our_first), (_, their_first) = (next(iter(each.children.items())) for each in (ours, theirs))
            if our_first.line > ours.line and their_first.line > theirs.line:
                is_item = isinstance(key, int)
                their_step = _start_column(original.lines, their_first, is_item=is_item) - theirs.column
                steps[(is_item, their_step), _start_column(lines, our_first, is_item=is_item) - ours.column] += 1
        elif _is_wrapped(theirs) and ours.text == theirs.text:
            joined[ours.last_line == ours.line] += 1
    if joined:
        joins = joined[True] > joined[False]
    else:
        joins = _has_long_description(lines) and not _has_long_description(original.lines)
    return YamlLayout(dict(step for step, _ in reversed(steps.most_common())), joins)


def with_dash(line: str, column: int) -> str:
    """Return the line with a list item's dash at `column`."""
    return f"{line[:column]}-{line[column + 1 :]}"


def _has_long_description(lines: list[str]) -> bool:
    return any(_LONG_TEXT.match(line) for line in lines)


def _shared_spans(ours: Span, theirs: Span) -> Iterator[tuple[Span, Span]]:
    """Yield the pairs of spans that have the same path on both sides."""
    pending = [(ours, theirs)]
    while pending:
        yield (pair := pending.pop())
        left, right = (span.children for span in pair)
        pending += ((child, right[key]) for key, child in left.items() if key in right)


def _start_column(lines: list[str], span: Span, *, is_item: bool) -> int:
    """Return the column of an entry's key or dash."""
    return lines[span.line].rfind("-", 0, span.column) if is_item else span.column


def _is_wrapped(span: Span) -> bool:
    """Return whether a plain or quoted scalar runs over several lines."""
    return span.text is not None and span.style not in ("|", ">") and span.last_line > span.line


def _last_line(lines: list[str], span: Span) -> int:
    """Return a span's last line. Blank lines after a block scalar count only where it keeps them."""
    last = span.last_line
    while last > span.line and not lines[last].strip() and not span.keeps_blank_lines:
        last -= 1
    return last


def _shift_line(line: str, by: int) -> str:
    """Indent a line by so many columns, or dedent it if `by` is negative."""
    return line and " " * by + line[min(max(-by, 0), indent_of(line)) :]


def _parses_to(lines: list[str], key: str | int, value: Any) -> bool:
    """Return whether the lines parse to this entry. They do not if moving changed their meaning, as with an alias."""
    try:
        found = yaml_values.parse("".join(line + "\n" for line in lines)).value
    except yaml_values.YamlError:
        return False
    return json_equal(found, value if isinstance(key, int) else {key: value})
