"""Go's parsers for addresses, times and URLs, as far as string formats and CEL depend on them.

Python's own parsers accept other strings. There is a module for each Go package, and each parser raises ValueError.
"""

from collections.abc import Callable
from typing import Any


def as_predicate(parse: Callable[..., object]) -> Callable[..., bool]:
    """Turn a parser into a function that tells whether it accepts its arguments."""

    def accepts(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return accepts
