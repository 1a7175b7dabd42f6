"""Rewrite one YAML entry of a chart's text to a new value. Only what differs changes, using the release's own text."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from driftcheck.normalizer.outline import Span
from driftcheck.sync.edit.release_text import SourceEntry, YamlLayout, with_dash
from driftcheck.sync.edit.text import ChartText, LineEdit, UnsafeEditError
from driftcheck.values import canonical_json, json_equal

_COMMENT = re.compile(r"\s+#.*?(?=\r?$)")
_AFTER_KEY = re.compile(r":(\s+#.*?)\r?$")
_BY_HAND = "Edit that part by hand"


class WantedEntry(NamedTuple):
    """What a YAML entry is to become: its key, its value, and the release's text for it."""

    key: str | int
    value: Any
    original: SourceEntry | None


class _Children(NamedTuple):
    """A mapping's entries or a list's items, each under a label that it has on every side."""

    spans: dict[Hashable, Span]
    old: dict[Hashable, Any]
    new: dict[Hashable, WantedEntry]


class EntryEditor:
    """A rewriter of the YAML entries in one file, which keeps their comments and template actions."""

    def __init__(self, text: ChartText, layout: YamlLayout) -> None:
        self._text, self._layout = text, layout
        self._anchored: dict[str, Any] = {}

    def rewrite(self, span: Span, old: Any, new: WantedEntry) -> list[str]:
        """Return the lines that replace an entry, from the span's first line to `ChartText.end_of`.

        `old` is the value that the present lines rendered as.
        """
        if span.anchor:
            self._anchored[span.anchor] = new.value
        if span.alias in self._anchored:
            old = self._anchored[span.alias]
        if json_equal(old, new.value) or _is_only_trimmed(span, old, new):
            return self._text.lines[span.line : self._text.end_of(span)]
        self._refuse_repeated(span)
        if span.is_block and new.value and isinstance(old, dict) and isinstance(new.value, dict):
            return self._rewrite_children(span, _match_entries(span, old, new))
        if span.is_block and new.value and isinstance(old, list) and isinstance(new.value, list):
            return self._rewrite_children(span, self._match_items(span, old, new))
        return self._replace_whole(span, new)

    def _replace_whole(self, span: Span, new: WantedEntry) -> list[str]:
        """Return new lines for a whole entry, keeping the comment on its first line."""
        text, stop = self._text, self._text.end_of(span)
        if new.key == "description" and text.first_action(span.line, stop) is not None:
            # Either the chart words this itself, or it forgot to escape the release's braces.
            if "{{" not in str(new.value) or text.conditions(span.line) != text.conditions(stop):
                return text.lines[span.line : stop]
        else:
            self._refuse_unless_plain(span)
        first, *rest = self._layout.format_entry(new.key, new.value, _without_comments(new.original), span.column)
        first = text.lines[span.line][: span.column] + first[span.column :]
        comment = _trailing_comment(text.lines[span.line], span)
        if not comment or first.endswith(comment):
            return text.as_literal([first, *rest])
        if not rest or re.search(r":( [|>][-+\d]*)?$", first):
            first, *rest = text.as_literal([first, *rest])
            return [*text.with_endings([first.removesuffix("\r") + comment]), *rest]
        return text.with_endings([" " * span.column + comment.lstrip()]) + text.as_literal([first, *rest])

    def _rewrite_children(self, span: Span, children: _Children) -> list[str]:
        """Return the lines of a mapping or list, with its children edited one by one."""
        text = self._text
        first_key, first = next(iter(span.children.items()))
        is_list = isinstance(first_key, int)
        dash = text.lines[first.line].rfind("-", 0, first.column) if is_list else None
        if dash == -1:
            raise UnsafeEditError(
                f"the item at {text.file_line(first.line)} is not on the line of its dash. {_BY_HAND}"
            )
        edits = []
        for start, stop, lines in self._child_edits(span, children, first.column):
            edits.append(LineEdit(start, stop, lines if dash is None or not lines else _as_list_item(lines, dash)))
        lines = text.apply_edits(edits, span.line, text.end_of(span))
        prefix = text.lines[span.line][: span.column]
        if not prefix.strip():
            return lines
        # The dash before an item's first entry moves to whichever is first now.
        index = _first_content_line(lines)
        if lines[index].lstrip().startswith("{{"):
            raise UnsafeEditError(
                f"the item at {text.file_line(span.line)} would start with a template action. {_BY_HAND}"
            )
        return [*lines[:index], prefix + lines[index][span.column :], *lines[index + 1 :]]

    def _child_edits(self, span: Span, children: _Children, column: int) -> Iterator[LineEdit]:
        """Yield the edits that remove, rewrite, reorder and add the children of a mapping or list."""
        text, (spans, old, new) = self._text, children
        self._refuse_hidden(span, children)
        for label in old.keys() - new.keys():
            self._refuse_unless_plain(spans[label])
            yield LineEdit(spans[label].line, text.end_of(spans[label]), [])
        kept = [label for label in new if label in old and label in spans]
        places = [spans[label] for label in kept]
        is_list = any(isinstance(key, int) for key in span.children)
        if is_list and text.first_action(span.line, text.end_of(span)) is None:
            places.sort(key=lambda place: place.line)
        place_of = dict(zip(kept, places, strict=True))
        # In the order of the text, since an anchor comes before its aliases.
        for label in sorted(kept, key=lambda label: spans[label].line):
            own, place = spans[label], place_of[label]
            lines = self.rewrite(own, old[label], new[label])
            if own.line == span.line:
                index = _first_content_line(lines)
                lines[index] = " " * span.column + lines[index][span.column :]
            comments = text.lines[self._comments_start(span, own) : own.line]
            yield LineEdit(self._comments_start(span, place), text.end_of(place), comments + lines)
        at = span.line + all(child.line > span.line for child in span.children.values())
        for label, entry in new.items():
            if label in place_of:
                at = self._insertion_line(span, place_of[label]) or at
            elif label not in old:
                yield LineEdit(at, at, text.as_literal(self._layout.format_entry(*entry, column)))

    def _comments_start(self, parent: Span, child: Span) -> int:
        """Return the first line of the comments just above a list's item, which move with it."""
        start = child.line
        if 0 in parent.children:
            earlier = (self._text.end_of(each) for each in parent.children.values() if each.line < child.line)
            floor = max(earlier, default=parent.line + 1) if self._text.is_comment(start - 1) else start
            while start > floor and self._text.is_comment(start - 1):
                start -= 1
        return start

    def _insertion_line(self, parent: Span, child: Span) -> int | None:
        """Return the first line after the child that is under no condition but the parent's, or None."""
        text = self._text
        for line in range(text.end_of(child), text.end_of(parent) + 1):
            if text.conditions(line) == text.conditions(parent.line):
                return line
            if text.is_content(line):
                break
        return None

    def _match_items(self, span: Span, old: list[Any], new: WantedEntry) -> _Children:
        """Pair up a list's items in the text, in the render and in the wanted value."""
        old_labels, new_labels = _pair_labels(old, new.value)
        places = list(span.children.values())
        if len(places) == len(old):
            spans = dict(zip(old_labels, places, strict=True))
        else:
            # A condition hides some items, or an action prints more.
            spans = {(place.text_at("name") or canonical_json(place.text), 0): place for place in places}
        originals = _release_items(new)
        entries = (WantedEntry(index, value, next(originals)) for index, value in enumerate(new.value))
        return _Children(spans, dict(zip(old_labels, old, strict=True)), dict(zip(new_labels, entries, strict=True)))

    def _refuse_hidden(self, span: Span, children: _Children) -> None:
        """Raise UnsafeEditError unless all that must change is both in the text and in the render."""
        text, (spans, old, new) = self._text, children
        for label, value in old.items():
            if label not in spans and not (label in new and json_equal(value, new[label].value)):
                line = text.first_action(span.line, text.end_of(span))
                how = "a YAML merge key" if line is None else "a template action"
                raise UnsafeEditError(
                    f"what must change comes from {how} at {text.file_line(line or span.line)}. {_BY_HAND}"
                )
        for label in (label for label in new if label in spans and label not in old):
            conditions = text.conditions(spans[label].line)[len(text.conditions(span.line)) :]
            why = f"is under {conditions[-1].action}, which is off" if conditions else "is not rendered"
            raise UnsafeEditError(
                f"{text.file_line(spans[label].line)} has what is missing, but {why}. Switch it on with --set, or "
                "take the condition away"
            )

    def _refuse_repeated(self, span: Span) -> None:
        """Raise UnsafeEditError if the entry's key is written twice."""
        if span.repeats:
            conditions = self._text.conditions(span.line)
            under = f", under {conditions[-1].action}" if conditions != self._text.conditions(span.repeats.line) else ""
            raise UnsafeEditError(
                f"what must change is written twice, at {self._text.file_line(span.repeats.line)} and at line "
                f"{span.line + 1}{under}. {_BY_HAND}"
            )

    def _refuse_unless_plain(self, span: Span) -> None:
        """Raise UnsafeEditError if the entry is written twice, or holds a template action or a YAML anchor."""
        self._refuse_repeated(span)
        action = self._text.first_action(span.line, self._text.end_of(span))
        if action is not None or span.holds_anchor:
            what, line = ("a YAML anchor", span.line) if action is None else ("a template action", action)
            raise UnsafeEditError(f"what must change at {self._text.file_line(line)} holds {what}. {_BY_HAND}")


def _is_only_trimmed(span: Span, old: Any, new: WantedEntry) -> bool:
    """Return whether a description differs only by its last blank lines, which helm trims from a document's end."""
    if new.key != "description" or not span.keeps_blank_lines or not str(new.value).endswith("\n\n"):
        return False
    return str(old).rstrip("\n") == str(new.value).rstrip("\n")


def _match_entries(span: Span, old: dict[str, Any], new: WantedEntry) -> _Children:
    """Pair up a mapping's entries in the text, in the render and in the wanted value."""
    original = new.original if new.original and isinstance(new.original.value, dict) else None
    entries = {key: WantedEntry(key, value, original and original.child(key)) for key, value in new.value.items()}
    return _Children(dict(span.children.items()), dict(old.items()), dict(entries.items()))


def _pair_labels(old: list[Any], new: list[Any]) -> tuple[list[Hashable], list[Hashable]]:
    """Label the items of two lists so that matching items get the same label.

    Items match if they have the same name, or are equal, or else are mappings that have a key in common.
    """
    old_labels, new_labels = _label_items(old), _label_items(new)
    gone = {
        label: item
        for label, item in zip(old_labels, old, strict=True)
        if label not in new_labels and isinstance(item, dict) and not _item_name(item)
    }
    for index, item in enumerate(new):
        if new_labels[index] not in old_labels and isinstance(item, dict):
            alike = (label for label, other in gone.items() if any(key in item for key in other))
            if label := next(alike, None):
                new_labels[index] = label
                del gone[label]
    return old_labels, new_labels


def _label_items(items: list[Any]) -> list[Hashable]:
    """Label each item by its name, or else by its value. A counter tells repeats apart."""
    seen: Counter[str] = Counter()
    labels: list[Hashable] = []
    for label in (_item_name(item) or canonical_json(item) for item in items):
        labels.append((label, seen[label]))
        seen[label] += 1
    return labels


def _item_name(item: Any) -> str | None:
    name = item.get("name") if isinstance(item, dict) else None
    return name if isinstance(name, str) else None


def _release_items(new: WantedEntry) -> Iterator[SourceEntry | None]:
    """Yield the release's text for each of a list's items, or None for an item that the release lacks."""
    original = new.original if new.original and isinstance(new.original.value, list) else None
    indexes = {label: index for index, label in enumerate(_label_items(original.value if original else []))}
    for label in _label_items(new.value):
        yield original.child(indexes[label]) if original and label in indexes else None


def _without_comments(original: SourceEntry | None) -> SourceEntry | None:
    """Return the release's entry without the comments just above it."""
    return original and original._replace(lead=original.span.line)


def _trailing_comment(line: str, span: Span) -> str:
    """Return the comment that ends an entry's first line, or an empty string."""
    if span.last_line == span.line and not span.is_block:
        found = _COMMENT.match(line, span.end_column)
        return found[0] if found else ""
    found = _AFTER_KEY.search(line) or (_COMMENT.search(line) if span.style in ("|", ">") else None)
    return found[found.lastindex or 0] if found else ""


def _first_content_line(lines: list[str]) -> int:
    """Return the index of the first line that is neither blank nor a comment."""
    return next(index for index, line in enumerate(lines) if line.strip()[:1] not in ("", "#"))


def _as_list_item(lines: list[str], column: int) -> list[str]:
    """Put a list item's dash on the first of these lines that has content."""
    index = _first_content_line(lines)
    return [*lines[:index], with_dash(lines[index], column), *lines[index + 1 :]]
