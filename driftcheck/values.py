"""Helpers for text and JSON values.

Values are compared by type, as the API server compares them. To Python, `True == 1`.
"""

import codecs
import json
from collections.abc import Iterator
from typing import Any


def decode(data: bytes) -> str:
    """Decode a file as kubectl does: UTF-16 if it has that byte order mark, else UTF-8. CRLF becomes LF."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return data.decode(encoding, errors="replace").replace("\r\n", "\n")


def canonical_json(value: Any) -> str:
    """Serialize a value so that the texts are equal exactly where the values are.

    The readers have already turned `1.0` into `1`.
    """
    return _encode(value)


def json_equal(left: Any, right: Any) -> bool:
    """Return whether two JSON values are equal. Unlike `==`, this tells `true` from `1`."""
    return left is right or (left == right and _have_same_types(left, right))


def _have_same_types(left: Any, right: Any) -> bool:
    """Return whether two equal values also have their booleans in the same places."""
    if left is right:
        return True
    if type(left) is dict:
        return all(_have_same_types(value, right[key]) for key, value in left.items() if type(value) is not str)
    if type(left) is list:
        return all(map(_have_same_types, left, right))
    return (type(left) is bool) == (type(right) is bool)


def find_unequal_values(left: Any, right: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield the keys at which two values differ, each with the left value there or, if it has none, the right one.

    A list is compared whole. This is for whole schemas, on which DeepDiff is over a hundred times slower.
    """
    if json_equal(left, right):
        return
    if not (isinstance(left, dict) and isinstance(right, dict)):
        yield keys, right if left is None else left
        return
    for key in left | right:
        yield from find_unequal_values(left.get(key), right.get(key), (*keys, key))


def schema_type_of(value: Any) -> str:
    """Return the schema type of a value. Only a number with a fraction is a `number`."""
    return _KINDS[type(value)]


def quote_value(value: Any, width: int = 80) -> str:
    """Format a value as JSON for a message, cut to `width` characters."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= width else text[: width - 3] + "..."


def pluralize(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 CRD" or "3 CRDs"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode
_KINDS = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "object",
    list: "array",
    type(None): "null",
}
