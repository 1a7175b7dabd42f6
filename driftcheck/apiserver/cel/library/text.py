"""CEL's functions for regular expressions and conversions from text, and those that can make a text much longer."""

import datetime
import re
from collections.abc import Callable
from typing import Any

from driftcheck.apiserver import patterns
from driftcheck.apiserver.cel.values import CannotRunError, format_duration, format_timestamp
from driftcheck.apiserver.go import times

_LONGEST_MADE = 4_000_000
_TRUTH = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
_TRUTH |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)


def _compile_regex(text: Any, pattern: Any) -> Any:
    if not isinstance(text, str) or not isinstance(pattern, str):
        raise ValueError("no such overload")
    if fault := patterns.find_error(pattern):
        raise ValueError(fault)
    if isinstance(compiled := patterns.compile_pattern(pattern), str):
        raise CannotRunError("its pattern is too large")
    return compiled


def _find_all(text: str, pattern: str, limit: int = -1) -> list[str]:
    found, end = [], -1
    for match in _compile_regex(text, pattern).finditer(text):
        if match[0] or match.start() != end:  # Go skips an empty match that touches the one before.
            found.append(match[0])
        end = match.end()
    return found if limit < 0 else found[:limit]


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    _check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new, count)


def _join(items: list[str], separator: str = "") -> str:
    _check_length(len(items) * len(separator))
    return separator.join(items)


def _substring(text: str, start: int, end: int | None = None) -> str:
    """Return part of a text. The library's own function miscounts a text that is not ASCII."""
    if not 0 <= start <= (len(text) if end is None else end) <= len(text):
        raise ValueError("index out of range")
    return text[start:end]


def _check_printable(values: list[Any]) -> list[Any]:
    """Return the arguments of format(). Raises CannotRunError for a list or a map."""
    if any(isinstance(value, list | dict) for value in values):
        raise CannotRunError("it formats a list or a map, which the CEL library writes otherwise than the server")
    return values


def _to_microseconds(value: datetime.timedelta) -> int:
    return value // datetime.timedelta(microseconds=1)


def _check_length(characters: int) -> None:
    if characters > _LONGEST_MADE:
        raise CannotRunError(f"it makes a text of over {_LONGEST_MADE:,} characters")


def _to_duration(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        return format_duration(_to_microseconds(value) * 1000)
    return format_duration(times.parse_duration(value))


def _to_timestamp(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat()
    return format_timestamp(value * times.SECOND if isinstance(value, int) else times.parse_timestamp(value))


def _to_bool(value: Any) -> bool:
    if value not in _TRUTH and not isinstance(value, bool):
        raise ValueError(f"{value!r} is not a boolean")
    return bool(_TRUTH.get(value, value))


def _check_no_spaces(value: Any) -> Any:
    """Return the value, unless it is a text with spaces, which the library would still read as a number."""
    if isinstance(value, str) and re.search(r"\s", value):
        raise ValueError(f"{value!r} is not a number")
    return value


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "matches": lambda text, pattern: _compile_regex(text, pattern).search(text) is not None,
    "find": lambda text, pattern: match[0] if (match := _compile_regex(text, pattern).search(text)) else "",
    "findAll": _find_all,
    "replace": _replace,
    "join": _join,
    "substring": _substring,
    "charAt": lambda text, index: _substring(text, index)[:1],
    "@printable": _check_printable,
    "@nanoseconds": lambda value: _to_microseconds(value) * 1000,
    "@milliseconds": lambda value: int(_to_microseconds(value) / 1000),
    "bool": _to_bool,
    "@duration": _to_duration,
    "@timestamp": _to_timestamp,
    "@unpadded": _check_no_spaces,
}
