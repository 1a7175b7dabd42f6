"""How much a format shows, and in which colours."""

from collections.abc import Callable
from typing import NamedTuple


class Style(NamedTuple):
    verbose: bool = False
    paint: Callable[[str, str], str] = lambda text, colour: text
