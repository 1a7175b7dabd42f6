"""Wrap and colour text for a terminal."""

import textwrap

from driftcheck.report.scripts import is_long
from driftcheck.report.style import Style
from driftcheck.report.wording import printable

WIDTH = 100
COLOURS = {
    "error": "red",
    "warning": "yellow",
    "PASS": "green",
    "SAFE": "green",
    "FAIL": "red",
    "ERROR": "magenta",
    "passed": "green",
    "failed": "red",
}


def paint(style: Style, word: str, width: int = 0) -> str:
    """Colour a severity or verdict, and pad it to `width`."""
    return (style.paint(word, COLOURS[word]) if word in COLOURS else word) + " " * (width - len(word))


def wrap_text(text: str, indent: str) -> list[str]:
    """Wrap text to the report's width with an indent, and with control characters escaped."""
    lines = textwrap.wrap(printable(text), WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return [indent + printable(line) for line in lines]


def indent_script(commands: list[str], indent: str, style: Style) -> list[str]:
    """Indent a script's lines. A short report only mentions a long script."""
    if is_long(commands) and not style.verbose:
        return [f"{indent}(A script of {len(commands)} commands, which --verbose prints.)"]
    return [indent + printable(command) for command in commands]
