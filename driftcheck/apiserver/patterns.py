"""Patterns, as Go's regexp package reads them."""

import re
from functools import lru_cache
from typing import Any


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> Any:
    """The compiled pattern, or RE2's complaint."""
    import re2

    if re.search(r"(?<!\\)(\\\\)*\\C", pattern) and r"\Q" not in pattern:
        return r"invalid escape sequence: \C"  # The one construct of RE2 that Go lacks.
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 64 << 20
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0]
        return reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)


def fault(pattern: str) -> str | None:
    """Why the server refuses the pattern, if it does. Go has more room for large ones than RE2 has here."""
    regex = compiled(pattern)
    return regex if isinstance(regex, str) and "too large" not in regex else None


def matches(pattern: str, text: str) -> bool:
    """A pattern that does not compile refuses nothing here: the linter reports it."""
    regex = compiled(pattern)
    return isinstance(regex, str) or regex.search(text) is not None
