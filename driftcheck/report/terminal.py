"""Lines and colours for a terminal."""

import textwrap

from driftcheck.report.style import Style
from driftcheck.report.wording import plain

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
    return (style.paint(word, COLOURS[word]) if word in COLOURS else word) + " " * (width - len(word))


def wrapped(text: str, indent: str) -> list[str]:
    lines = textwrap.wrap(plain(text), WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return [indent + plain(line) for line in lines]
