"""Go's parsers, as far as formats and CEL depend on them. Python's accept other strings. Each raises ValueError."""

from collections.abc import Callable
from typing import Any


def parses(parse: Callable[..., object]) -> Callable[..., bool]:
    """The function that says whether `parse` takes its arguments."""

    def accepts(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return accepts
