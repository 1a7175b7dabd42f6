"""Text and JSON values. Values are compared by type, as the API server does: to Python, `True == 1`."""

import codecs
import json
from typing import Any


def decode(data: bytes) -> str:
    """The encodings that kubectl reads: UTF-16 by its mark, else UTF-8."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return data.decode(encoding, errors="replace").replace("\r\n", "\n")


def identity(value: Any) -> str:
    """Text that is equal exactly where the values are. The readers have already turned `1.0` into `1`."""
    return _encode(value)


def same(left: Any, right: Any) -> bool:
    return left is right or (left == right and _same_types(left, right))


def _same_types(left: Any, right: Any) -> bool:
    if left is right:
        return True
    if type(left) is dict:
        return all(_same_types(value, right[key]) for key, value in left.items() if type(value) is not str)
    if type(left) is list:
        return all(map(_same_types, left, right))
    return (type(left) is bool) == (type(right) is bool)


def kind_of(value: Any) -> str:
    """The schema type of a value. Only a number with a fraction is a `number`."""
    return _KINDS[type(value)]


def show(value: Any, width: int = 80) -> str:
    """A value as it is quoted in a message."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= width else text[: width - 3] + "..."


def count(number: int, noun: str) -> str:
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
