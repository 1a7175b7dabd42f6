"""Turn one entry of a chart's text into another. Only what differs is rewritten, with the release's own text."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from driftcheck.crd.outline import Span
from driftcheck.mend.original import Layout, Original, with_dash
from driftcheck.mend.text import Edit, Text, UnsafeError
from driftcheck.values import identity, same

_COMMENT = re.compile(r"\s+#.*?(?=\r?$)")
_AFTER_KEY = re.compile(r":(\s+#.*?)\r?$")
_BY_HAND = "Edit that part by hand"


class Entry(NamedTuple):
    """What an entry is to become."""

    key: str | int
    value: Any
    original: Original | None


class _Children(NamedTuple):
    """A mapping's entries or a list's items, each under a label that it has on every side."""

    spans: dict[Hashable, Span]
    old: dict[Hashable, Any]
    new: dict[Hashable, Entry]


class Editor:
    def __init__(self, text: Text, layout: Layout) -> None:
        self._text, self._layout = text, layout
        self._anchored: dict[str, Any] = {}

    def entry(self, span: Span, old: Any, new: Entry) -> list[str]:
        """The lines that replace those from the span's first to `Text.stop`. `old` is what these rendered as."""
        if span.anchor:
            self._anchored[span.anchor] = new.value
        if span.alias in self._anchored:
            old = self._anchored[span.alias]
        if same(old, new.value) or _is_only_trimmed(span, old, new):
            return self._text.lines[span.line : self._text.stop(span)]
        self._refuse_repeated(span)
        if span.is_block and new.value and isinstance(old, dict) and isinstance(new.value, dict):
            return self._within(span, _entries(span, old, new))
        if span.is_block and new.value and isinstance(old, list) and isinstance(new.value, list):
            return self._within(span, self._items(span, old, new))
        return self._replaced(span, new)

    def _replaced(self, span: Span, new: Entry) -> list[str]:
        text, stop = self._text, self._text.stop(span)
        if new.key == "description" and text.first_action(span.line, stop) is not None:
            # Either the chart words this itself, or it forgot to escape the release's braces.
            if "{{" not in str(new.value) or text.conditions(span.line) != text.conditions(stop):
                return text.lines[span.line : stop]
        else:
            self._refuse_unless_plain(span)
        first, *rest = self._layout.lines(new.key, new.value, _without_lead(new.original), span.column)
        first = text.lines[span.line][: span.column] + first[span.column :]
        comment = _own_comment(text.lines[span.line], span)
        if not comment or first.endswith(comment):
            return text.copied([first, *rest])
        if not rest or re.search(r":( [|>][-+\d]*)?$", first):
            first, *rest = text.copied([first, *rest])
            return [*text.ended([first.removesuffix("\r") + comment]), *rest]
        return text.ended([" " * span.column + comment.lstrip()]) + text.copied([first, *rest])

    def _within(self, span: Span, children: _Children) -> list[str]:
        text = self._text
        first_key, first = next(iter(span.children.items()))
        is_list = isinstance(first_key, int)
        dash = text.lines[first.line].rfind("-", 0, first.column) if is_list else None
        if dash == -1:
            raise UnsafeError(f"the item at {text.at(first.line)} is not on the line of its dash. {_BY_HAND}")
        edits = []
        for start, stop, lines in self._edits(span, children, first.column):
            edits.append(Edit(start, stop, lines if dash is None or not lines else _dashed(lines, dash)))
        lines = text.edited(edits, span.line, text.stop(span))
        prefix = text.lines[span.line][: span.column]
        if not prefix.strip():
            return lines
        # The dash before an item's first entry moves to whichever is first now.
        index = _first_content(lines)
        if lines[index].lstrip().startswith("{{"):
            raise UnsafeError(f"the item at {text.at(span.line)} would start with a template action. {_BY_HAND}")
        return [*lines[:index], prefix + lines[index][span.column :], *lines[index + 1 :]]

    def _edits(self, span: Span, children: _Children, column: int) -> Iterator[Edit]:
        text, (spans, old, new) = self._text, children
        self._refuse_hidden(span, children)
        for label in old.keys() - new.keys():
            self._refuse_unless_plain(spans[label])
            yield Edit(spans[label].line, text.stop(spans[label]), [])
        kept = [label for label in new if label in old and label in spans]
        places = [spans[label] for label in kept]
        is_list = any(isinstance(key, int) for key in span.children)
        if is_list and text.first_action(span.line, text.stop(span)) is None:
            places.sort(key=lambda place: place.line)
        place_of = dict(zip(kept, places, strict=True))
        # In the order of the text, since an anchor comes before its aliases.
        for label in sorted(kept, key=lambda label: spans[label].line):
            own, place = spans[label], place_of[label]
            lines = self.entry(own, old[label], new[label])
            if own.line == span.line:
                index = _first_content(lines)
                lines[index] = " " * span.column + lines[index][span.column :]
            comments = text.lines[self._lead(span, own) : own.line]
            yield Edit(self._lead(span, place), text.stop(place), comments + lines)
        at = span.line + all(child.line > span.line for child in span.children.values())
        for label, entry in new.items():
            if label in place_of:
                at = self._slot_after(span, place_of[label]) or at
            elif label not in old:
                yield Edit(at, at, text.copied(self._layout.lines(*entry, column)))

    def _lead(self, parent: Span, child: Span) -> int:
        """The first line of the comments just above a list's item, which move with it."""
        start = child.line
        if 0 in parent.children:
            earlier = (self._text.stop(each) for each in parent.children.values() if each.line < child.line)
            floor = max(earlier, default=parent.line + 1) if self._text.is_comment(start - 1) else start
            while start > floor and self._text.is_comment(start - 1):
                start -= 1
        return start

    def _slot_after(self, parent: Span, child: Span) -> int | None:
        """The first line after the child that is under no condition but the parent's."""
        text = self._text
        for line in range(text.stop(child), text.stop(parent) + 1):
            if text.conditions(line) == text.conditions(parent.line):
                return line
            if text.is_content(line):
                break
        return None

    def _items(self, span: Span, old: list[Any], new: Entry) -> _Children:
        old_labels, new_labels = _labels(old, new.value)
        places = list(span.children.values())
        if len(places) == len(old):
            spans = dict(zip(old_labels, places, strict=True))
        else:
            # A condition hides some items, or an action prints more.
            spans = {(place.text_at("name") or identity(place.text), 0): place for place in places}
        originals = _originals(new)
        entries = (Entry(index, value, next(originals)) for index, value in enumerate(new.value))
        return _Children(spans, dict(zip(old_labels, old, strict=True)), dict(zip(new_labels, entries, strict=True)))

    def _refuse_hidden(self, span: Span, children: _Children) -> None:
        """What must change has to be both in the text and in the render."""
        text, (spans, old, new) = self._text, children
        for label, value in old.items():
            if label not in spans and not (label in new and same(value, new[label].value)):
                line = text.first_action(span.line, text.stop(span))
                how = "a YAML merge key" if line is None else "a template action"
                raise UnsafeError(f"what must change comes from {how} at {text.at(line or span.line)}. {_BY_HAND}")
        for label in (label for label in new if label in spans and label not in old):
            conditions = text.conditions(spans[label].line)[len(text.conditions(span.line)) :]
            why = f"is under {conditions[-1].action}, which is off" if conditions else "is not rendered"
            raise UnsafeError(
                f"{text.at(spans[label].line)} has what is missing, but {why}. Switch it on with --set, or take the "
                "condition away"
            )

    def _refuse_repeated(self, span: Span) -> None:
        if span.repeats:
            conditions = self._text.conditions(span.line)
            under = f", under {conditions[-1].action}" if conditions != self._text.conditions(span.repeats.line) else ""
            raise UnsafeError(
                f"what must change is written twice, at {self._text.at(span.repeats.line)} and at line "
                f"{span.line + 1}{under}. {_BY_HAND}"
            )

    def _refuse_unless_plain(self, span: Span) -> None:
        self._refuse_repeated(span)
        action = self._text.first_action(span.line, self._text.stop(span))
        if action is not None or span.holds_anchor:
            what, line = ("a YAML anchor", span.line) if action is None else ("a template action", action)
            raise UnsafeError(f"what must change at {self._text.at(line)} holds {what}. {_BY_HAND}")


def _is_only_trimmed(span: Span, old: Any, new: Entry) -> bool:
    """The text has a description's last blank lines, and helm takes them off the end of a document."""
    if new.key != "description" or not span.keeps_blank_lines or not str(new.value).endswith("\n\n"):
        return False
    return str(old).rstrip("\n") == str(new.value).rstrip("\n")


def _entries(span: Span, old: dict[str, Any], new: Entry) -> _Children:
    original = new.original if new.original and isinstance(new.original.value, dict) else None
    entries = {key: Entry(key, value, original and original.child(key)) for key, value in new.value.items()}
    return _Children(dict(span.children.items()), dict(old.items()), dict(entries.items()))


def _labels(old: list[Any], new: list[Any]) -> tuple[list[Hashable], list[Hashable]]:
    """Items are the same if they have one name, or are equal, or else are mappings that have a value in common."""
    old_labels, new_labels = _own_labels(old), _own_labels(new)
    gone = {
        label: item
        for label, item in zip(old_labels, old, strict=True)
        if label not in new_labels and isinstance(item, dict) and not _name(item)
    }
    for index, item in enumerate(new):
        if new_labels[index] not in old_labels and isinstance(item, dict):
            alike = (label for label, other in gone.items() if any(key in item for key in other))
            if label := next(alike, None):
                new_labels[index] = label
                del gone[label]
    return old_labels, new_labels


def _own_labels(items: list[Any]) -> list[Hashable]:
    seen: Counter[str] = Counter()
    labels: list[Hashable] = []
    for label in (_name(item) or identity(item) for item in items):
        labels.append((label, seen[label]))
        seen[label] += 1
    return labels


def _name(item: Any) -> str | None:
    name = item.get("name") if isinstance(item, dict) else None
    return name if isinstance(name, str) else None


def _originals(new: Entry) -> Iterator[Original | None]:
    """The release's text for each of a list's items. The list may hold some that the release lacks."""
    original = new.original if new.original and isinstance(new.original.value, list) else None
    indexes = {label: index for index, label in enumerate(_own_labels(original.value if original else []))}
    for label in _own_labels(new.value):
        yield original.child(indexes[label]) if original and label in indexes else None


def _without_lead(original: Original | None) -> Original | None:
    return original and original._replace(lead=original.span.line)


def _own_comment(line: str, span: Span) -> str:
    """The comment that ends an entry's first line."""
    if span.last_line == span.line and not span.is_block:
        found = _COMMENT.match(line, span.end_column)
        return found[0] if found else ""
    found = _AFTER_KEY.search(line) or (_COMMENT.search(line) if span.style in ("|", ">") else None)
    return found[found.lastindex or 0] if found else ""


def _first_content(lines: list[str]) -> int:
    return next(index for index, line in enumerate(lines) if line.strip()[:1] not in ("", "#"))


def _dashed(lines: list[str], column: int) -> list[str]:
    index = _first_content(lines)
    return [*lines[:index], with_dash(lines[index], column), *lines[index + 1 :]]
