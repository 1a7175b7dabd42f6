"""Hold one of a chart's files as lines, with the template conditions that each line is under."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from driftcheck.normalizer.outline import ACTION, LITERAL_ACTION, CrdOutlines, Span, mask_actions

ACTION_BODY = re.compile(r"\{\{-?\s*(.*?)\s*-?\}\}")
"""A template action. Its group is what stands between the braces and their trim markers."""
_CONTROL = re.compile(r"\{\{-?\s*(if|with|range|define|block|else|end)\b")
_PRINTS_NOTHING = re.compile(r"\{\{-?\s*(/\*|\$\w*\s*:?=)")
_INDENT = re.compile(r"indent\s+(\d+)")


class UnsafeEditError(Exception):
    """An edit cannot be made safely. The message completes "it cannot be edited safely, as ..."."""


class Condition(NamedTuple):
    """An open `if`, `with`, `range` or `define`."""

    line: int
    action: str
    """With the `else` that the line is in, if any, after it."""


class LineEdit(NamedTuple):
    """A replacement of the lines from `start` up to `stop`."""

    start: int
    stop: int
    lines: list[str]


class ChartText:
    """One of a chart's files, as lines to edit. Lines count from 0, and each keeps its carriage return."""

    def __init__(self, name: str, data: bytes, *, is_template: bool) -> None:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            raise UnsafeEditError(f"{name} is not UTF-8. Save it as that") from None
        self.name, self.is_template = name, is_template
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._ending = "\r" if text.count("\r\n") * 2 > text.count("\n") else ""
        self._is_ended = text.endswith("\n") or not text
        text = text.removeprefix("\ufeff") + ("" if self._is_ended else self._ending + "\n")
        self.lines = text.split("\n")[:-1]
        self.plain = text.replace("\r\n", "\n")
        """The whole text, without carriage returns."""

    def to_bytes(self, lines: list[str]) -> bytes:
        """Encode these lines as the file was saved: with its byte order mark, and its last newline or lack of one."""
        text = self._mark + "".join(line + "\n" for line in lines)
        return (text if self._is_ended else text.removesuffix("\n").removesuffix("\r")).encode()

    def apply_edits(self, edits: Iterable[LineEdit], start: int = 0, stop: int | None = None) -> list[str]:
        """Return the lines from `start` to `stop` with the edits made. Insertions at one place keep their order."""
        lines: list[str] = []
        for edit in sorted(edits, key=lambda edit: edit[:2]):
            lines += self.lines[start : edit.start] + edit.lines
            start = edit.stop
        return lines + self.lines[start:stop]

    def with_endings(self, lines: Iterable[str]) -> list[str]:
        """Give new lines the file's line ending."""
        return [line + self._ending for line in lines]

    def as_literal(self, lines: Iterable[str]) -> list[str]:
        """Escape new lines so that helm prints them as they are, and give them the file's line ending."""
        if self.is_template:
            lines = (re.sub(r"\{{2,}", lambda braces: f'{{{{ "{braces[0]}" }}}}', line) for line in lines)
        return self.with_endings(lines)

    def file_line(self, line: int) -> str:
        """Return FILE:LINE for a message."""
        return f"{self.name}:{line + 1}"

    @cached_property
    def definitions(self) -> CrdOutlines:
        """The places in the file where CRDs are written."""
        return CrdOutlines(self.plain, is_template=self.is_template)

    def is_content(self, line: int) -> bool:
        """Return whether a line holds YAML, and not only blanks, a comment or actions."""
        return self._masked[line].strip()[:1] not in ("", "#")

    def is_comment(self, line: int) -> bool:
        """Return whether a line is a YAML comment with no template action in it."""
        return self._masked[line].lstrip().startswith("#") and line not in self._actions

    def conditions(self, line: int) -> tuple[Condition, ...]:
        """Return the template conditions that are open where a line starts, outermost first."""
        return self._conditions[line]

    def first_action(self, start: int, stop: int) -> int | None:
        """Return the first of these lines with an action that does more than escape braces, or None."""
        return min((line for line in self._actions if start <= line < stop), default=None)

    def end_of(self, span: Span) -> int:
        """Return the line after an entry, and after the actions that print into it or close what it opened."""
        stop = span.last_line + 1
        # A block scalar runs on through blank lines, and so through the actions that were blanked.
        while stop - 1 > span.line and not self._masked[stop - 1].strip():
            stop -= 1
        while span.keeps_blank_lines and stop <= span.last_line and not self.lines[stop].strip():
            stop += 1
        depth = len(self.conditions(span.line))
        for line in range(stop, len(self.lines)):
            if self.is_content(line):
                break
            is_open = len(self.conditions(stop)) > depth
            if (is_open and line in self._actions) or self._printing_column(line) > span.column:
                stop = line + 1
        return stop

    def _printing_column(self, line: int) -> int:
        """Return the column at which the line's actions print, or -1 if they print nothing."""
        actions = self._actions.get(line, ())
        if all(_CONTROL.match(action) or _PRINTS_NOTHING.match(action) for action in actions):
            return -1
        indent = _INDENT.search(self.lines[line])
        return int(indent[1]) if indent else indent_of(self.lines[line])

    @cached_property
    def _masked(self) -> list[str]:
        """The lines with their template actions blanked out."""
        return (mask_actions(self.plain) if self.is_template else self.plain).split("\n")

    @cached_property
    def _actions(self) -> dict[int, list[str]]:
        """The template actions, by the line that each starts on."""
        found: dict[int, list[str]] = {}
        line = position = 0
        for action in ACTION.finditer(self.plain) if self.is_template else ():
            line, position = line + self.plain.count("\n", position, action.start()), action.start()
            if not LITERAL_ACTION.fullmatch(action[0]):
                found.setdefault(line, []).append(action[0])
        return found

    @cached_property
    def _conditions(self) -> list[tuple[Condition, ...]]:
        """For each line, the conditions that are open where it starts."""
        found: list[tuple[Condition, ...]] = [()]
        for line, actions in self._actions.items():
            now = found[-1]
            found += [now] * (line + 1 - len(found))
            for action in actions:
                word = control[1] if (control := _CONTROL.match(action)) else None
                if word == "end":
                    now = now[:-1]
                elif word == "else" and now:
                    now = (*now[:-1], Condition(line, now[-1].action + action))
                elif word:
                    now = (*now, Condition(line, action))
            found.append(now)
        return found + found[-1:] * (len(self.lines) + 1 - len(found))


def indent_of(line: str) -> int:
    """Count the spaces that a line starts with."""
    return len(line) - len(line.lstrip(" "))
