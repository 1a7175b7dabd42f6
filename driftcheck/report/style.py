"""The options that every report format takes."""

from collections.abc import Callable
from typing import NamedTuple


class Style(NamedTuple):
    """How much a format shows, and the function that colours its text."""

    verbose: bool = False
    paint: Callable[[str, str], str] = lambda text, colour: text
    every_cause: bool = False
    """Markdown has an entry for each cause, where a comment has only the first few."""
