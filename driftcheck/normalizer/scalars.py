"""Resolve plain YAML scalars as Kubernetes does, which follows neither YAML 1.1 nor 1.2."""

import base64
import binascii
import math
import re
from typing import Any

_WORDS: dict[str, Any] = {
    spelling: value
    for words, value in (("y yes on true", True), ("n no off false", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}

_NUMBER_STARTS = frozenset("0123456789+-.")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INT64 = 2**63
_TIMESTAMP = re.compile(
    r"\d{4}-\d\d?-\d\d?( \d\d?:\d\d?:\d\d?(\.\d+)?|[Tt]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d))?"
)


def resolve(text: str) -> Any:
    """Return the boolean, null, number or text that a plain scalar means. Raises ValueError if JSON cannot hold it."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a number that Kubernetes accepts")
    digits = text.replace("_", "")
    if len(digits) < 70 and _INTEGER.fullmatch(digits):
        is_octal = re.fullmatch(r"[-+]?0[0-7]+", digits)
        return round_beyond_int64(int(digits, 8 if is_octal else 0))
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return parse_float(digits)
    return text


def resolve_tagged(tag: str, text: str) -> Any:
    """Return the value of a scalar with a standard tag, such as `int` for `!!int`. Raises ValueError for a misfit."""
    if tag == "binary":
        try:
            return base64.b64decode(re.sub("[\r\n]", "", text), validate=True).decode(errors="replace")
        except binascii.Error:
            raise ValueError("a value with the tag !!binary is not base64") from None
    if tag == "timestamp" and not _TIMESTAMP.fullmatch(text):
        raise ValueError("a value with the tag !!timestamp is not a time")
    if tag not in ("int", "float", "bool", "null"):
        return text
    value = resolve(text)
    is_number = type(value) in (int, float)
    fits = {
        "int": is_number and _INTEGER.fullmatch(text.replace("_", "")),
        "float": is_number,
        "bool": type(value) is bool,
        "null": value is None,
    }
    if not fits[tag]:
        raise ValueError(f"a value with the tag !!{tag} is not of that type")
    return value


def round_beyond_int64(number: int) -> int:
    """Return an integer as the server keeps it: beyond int64, it has a float's precision."""
    return number if -_INT64 <= number < _INT64 else int(float(number))


def parse_float(text: str) -> int | float:
    """Parse a decimal number. `1.0` becomes `1`, so that later stages can compare by type."""
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text[:40]} is not a number that Kubernetes accepts")
    return int(number) if number.is_integer() else number


def key_text(value: Any) -> str:
    """Return a mapping key as text. JSON has only text keys, so `on: 1` has the key `true`."""
    if value is None or isinstance(value, dict | list):
        raise ValueError("a key must be text, a number or a boolean (is this an unrendered template?)")
    return str(value).lower() if isinstance(value, bool) else str(value)
