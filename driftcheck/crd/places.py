"""The line at which a value stands, found by indentation.

A finding needs only the few entries along its path, and this reads only those. `outline` parses everything, and
serves for edits and for flow-style YAML.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Self

from driftcheck.model import Steps

_FIRST_LINE = re.compile(r"\n( *)(?:(-)\s|[^\s#])")
_KEY = re.compile(r"""(?:"([^"\n]*)"|'([^'\n]*)'|([^\s#"'{\[-][^\n]*?)):(?=\s)([^\n]*)""")


class Place:
    """One entry of a mapping or list."""

    line: int
    """From 0."""
    text: str | None
    children: Mapping[str | int, Self]

    def find(self, keys: Steps) -> Self | None:
        place: Self | None = self
        for key in keys:
            place = place.children.get(key) if place else None
        return place

    def nearest(self, keys: Steps) -> Self:
        """The place of these keys or, where it is missing, of the closest parent."""
        child = self.children.get(keys[0]) if keys else None
        return child.nearest(keys[1:]) if child else self

    def text_at(self, *keys: str) -> str | None:
        place = self.find(keys)
        return place.text if place else None


class Block(Place):
    """An entry in block style. What is in it spans `source[start:stop]`, from the line end before its first line."""

    def __init__(
        self, source: str, start: int, stop: int, line: int, text: str = "", column: int | None = None
    ) -> None:
        self._source, self._start, self._stop, self._column = source, start, stop, column
        self.line, self.text = line, text.partition(" #")[0].strip().strip("\"'")

    @cached_property
    def children(self) -> dict[str | int, Block]:  # type: ignore[override]
        source, column, is_list = self._source, self._column, False
        # A list item's mapping starts on the item's own line, and all else on the next.
        line = self.line - (column is not None)
        if column is None:
            first = _FIRST_LINE.search(source, self._start, self._stop)
            column, is_list = (len(first[1]), bool(first[2])) if first else (0, False)
        pattern = rf"\n {{{column}}}(- *)" if is_list else rf"\n[ -]{{{column}}}[^ \n#-]"
        entries = list(re.compile(pattern).finditer(source, self._start, self._stop))
        found: dict[str | int, Block] = {}
        counted = self._start
        for index, entry in enumerate(entries):
            stop = entries[index + 1].start() if index + 1 < len(entries) else self._stop
            line, counted = line + source.count("\n", counted, entry.start() + 1), entry.start() + 1
            if is_list:
                found[index] = Block(source, entry.start(), stop, line, column=column + max(len(entry[1]), 2))
            elif key := _KEY.match(source, entry.end() - 1):
                found[key[1] or key[2] or key[3] or ""] = Block(source, key.end(), stop, line, key[4])
        return found


def block(text: str, first_line: int) -> Block:
    """A whole document."""
    source = f"\n{text}\n"
    first = _FIRST_LINE.search(source)
    start = first.start() if first else 0
    return Block(
        source, start, len(source), first_line + source.count("\n", 0, start), column=len(first[1]) if first else 0
    )
