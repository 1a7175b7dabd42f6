"""The release's own text of a CRD, and its entries re-indented for a chart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.crd import yaml_values
from driftcheck.crd.definition import Crd
from driftcheck.crd.documents import Chunk
from driftcheck.crd.outline import Definitions, Span, outline
from driftcheck.mend.emit import to_yaml
from driftcheck.mend.text import indent_of
from driftcheck.values import same

_COUNTS_ITS_INDENT = re.compile(r"[|>][-+]?\d[-+]?\s*(#.*)?$")
_LONG_TEXT = re.compile(r" *+description: [^|>].{100}")


class Original(NamedTuple):
    """One entry of the release's CRD."""

    lines: list[str]
    """The whole file's."""
    span: Span
    value: Any
    lead: int
    """The first line of the comments just above it."""

    def child(self, key: str | int) -> Original | None:
        span = self.span.children.get(key) if self.span.is_block else None
        if span is None:
            return None
        earlier = (each.last_line for each in self.span.children.values() if each.line < span.line)
        floor, lead = max(earlier, default=self.span.line), span.line
        while lead - 1 > floor and self.lines[lead - 1].lstrip().startswith("#"):
            lead -= 1
        return Original(self.lines, span, self.value[key], lead)


def original_of(crd: Crd, text: str) -> Original:
    """From the text that the CRD was read from. JSON is turned into YAML."""
    for span in Definitions(text, is_template=False).spans(crd.name):
        if span.is_block and not span.holds_anchor:
            return Original(text.split("\n"), span, crd.document.body, span.line)
    return written(crd.document.body)


def written(value: Any) -> Original:
    """A mapping or list that has no text of its own."""
    text = to_yaml(value)
    span = outline(Chunk(text, 0))
    assert span is not None
    return Original(text.split("\n"), span, value, 0)


class Layout(NamedTuple):
    """How the chart's copy departs from the release's text, where both say the same."""

    steps: dict[tuple[bool, int], int]
    """The chart's indent for the release's, for lists and for mappings."""
    joins_lines: bool
    """It has on one line the texts that the release wraps, as after yq."""

    def lines(self, key: str | int, value: Any, original: Original | None, column: int) -> list[str]:
        """An entry with its key at the column. A list's item has a blank where its dash goes."""
        if original and same(original.value, value):
            lines = self._moved(original.lines, original.span, column)
            if _reads_as(lines, key, value):
                shift = column - original.span.column
                return [_shifted(line, shift) for line in original.lines[original.lead : original.span.line]] + lines
        whole = written([value] if isinstance(key, int) else {key: value})
        (span,) = whole.span.children.values()
        return self._moved(whole.lines, span, column)

    def _moved(self, lines: list[str], span: Span, column: int) -> list[str]:
        shift = column - span.column
        if not span.is_block:
            return self._scalar(lines, span, column)
        moved: list[str] = []
        position = span.line
        for key, child in span.children.items():
            is_item = isinstance(key, int)
            start = _start(lines, child, is_item=is_item)
            step = start - span.column
            to = column + self.steps.get((is_item, step), step) if child.line > span.line else column
            if position == span.line < child.line:
                moved.append(" " * column + lines[position][span.column :])
                position += 1
            moved += (_shifted(line, to - start) for line in lines[position : child.line])
            first, *rest = self._moved(lines, child, to + child.column - start)
            moved += (with_dash(first, to) if is_item else first), *rest
            position = _last_line(lines, child) + 1
        return moved or [_shifted(lines[span.line], shift)]

    def _scalar(self, lines: list[str], span: Span, column: int) -> list[str]:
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
        return [" " * column + first, *(_shifted(line, shift) for line in rest)]


def layout_of(lines: list[str], span: Span, original: Original) -> Layout:
    """By what the chart does most, over the entries that both have."""
    steps: Counter[tuple[tuple[bool, int], int]] = Counter()
    joined: Counter[bool] = Counter()
    for ours, theirs in _pairs(span, original.span):
        if ours.is_block and theirs.is_block:
            (key, our_first), (_, their_first) = (next(iter(each.children.items())) for each in (ours, theirs))
            if our_first.line > ours.line and their_first.line > theirs.line:
                is_item = isinstance(key, int)
                their_step = _start(original.lines, their_first, is_item=is_item) - theirs.column
                steps[(is_item, their_step), _start(lines, our_first, is_item=is_item) - ours.column] += 1
        elif _is_wrapped(theirs) and ours.text == theirs.text:
            joined[ours.last_line == ours.line] += 1
    joins = joined[True] > joined[False] if joined else _has_long_text(lines) and not _has_long_text(original.lines)
    return Layout(dict(step for step, _ in reversed(steps.most_common())), joins)


def with_dash(line: str, column: int) -> str:
    return f"{line[:column]}-{line[column + 1 :]}"


def _has_long_text(lines: list[str]) -> bool:
    return any(_LONG_TEXT.match(line) for line in lines)


def _pairs(ours: Span, theirs: Span) -> Iterator[tuple[Span, Span]]:
    pending = [(ours, theirs)]
    while pending:
        yield (pair := pending.pop())
        left, right = (span.children for span in pair)
        pending += ((child, right[key]) for key, child in left.items() if key in right)


def _start(lines: list[str], span: Span, *, is_item: bool) -> int:
    """The column of an entry's key or dash."""
    return lines[span.line].rfind("-", 0, span.column) if is_item else span.column


def _is_wrapped(span: Span) -> bool:
    return span.text is not None and span.style not in ("|", ">") and span.last_line > span.line


def _last_line(lines: list[str], span: Span) -> int:
    """Blank lines after a block scalar count only where it keeps them."""
    last = span.last_line
    while last > span.line and not lines[last].strip() and not span.keeps_blank_lines:
        last -= 1
    return last


def _shifted(line: str, by: int) -> str:
    return line and " " * by + line[min(max(-by, 0), indent_of(line)) :]


def _reads_as(lines: list[str], key: str | int, value: Any) -> bool:
    """False for text that means something else when moved, such as an alias."""
    try:
        found = yaml_values.parse("".join(line + "\n" for line in lines)).value
    except yaml_values.YamlError:
        return False
    return same(found, value if isinstance(key, int) else {key: value})
