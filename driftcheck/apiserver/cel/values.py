"""Convert an object's values to those that a CEL rule sees."""

import base64
import datetime
from collections.abc import Callable, Mapping
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.go import times
from driftcheck.apiserver.unknown import READS_UNKNOWN, UnknownValue
from driftcheck.model import Schema
from driftcheck.values import schema_type_of


class CannotRunError(Exception):
    """driftcheck cannot run the rule, so the server's answer is not known. The message says why, in a phrase."""


Reads = Mapping[str, bool] | None
"""The fields that a rule names, each with whether it reads more than its presence. None if it may read any."""

PLAIN_JSON: Schema = {}
"""Under it every object is a map, at any depth."""
PLAIN_JSON.update(additionalProperties=PLAIN_JSON, items=PLAIN_JSON)


def to_cel_value(value: Any, node: Schema, reads: Reads) -> Any:
    """Type a value by its schema, and cut it down to what is read. Times stay text: the library takes no others."""
    kind = type(value)
    if kind is str:
        return _FORMATS[node["format"]](value) if node.get("format") in _FORMATS and "type" in node else value
    if kind is dict:
        if type(entry := node.get("additionalProperties")) is dict:
            return {str(key): to_cel_value(item, entry, reads) for key, item in value.items()}
        declared = nodes.fields(node)
        # To has() a null is absent, but it makes two objects unequal.
        nulls = {f"null {name}": True for name, item in value.items() if item is None} if reads is None else {}
        return nulls | {
            name: to_cel_value(item, declared.get(name, nodes.ANYTHING), reads)
            if reads is None or reads[name]
            else True
            for name, item in value.items()
            if item is not None and (reads is None or name in reads)
        }
    if kind is list:
        entry = node.get("items", nodes.ANYTHING)
        return [to_cel_value(item, entry, reads) for item in value]
    if kind is UnknownValue:
        raise CannotRunError(READS_UNKNOWN)
    if kind is int and (node.get("type") == "number" or not -(2**63) <= value < 2**63):
        return float(value)
    return value


def is_mistyped(value: Any, node: Schema) -> bool:
    """Tell whether a value is not of its node's type. Ratcheting lets a stored one stay so, and no rule can read it."""
    if value is None or type(value) is UnknownValue:
        return False
    return schema_type_of(int(value) if type(value) is float and value.is_integer() else value) not in nodes.kinds(node)


def holds_mistyped(value: Any, node: Schema, reads: Reads) -> bool:
    """Tell whether the value, or a part of it that a rule reads, is not of its schema's type."""
    if is_mistyped(value, node):
        return True
    if type(value) is list:
        return any(holds_mistyped(item, nodes.items(node), reads) for item in value)
    if type(value) is not dict:
        return False
    is_map = type(node.get("additionalProperties")) is dict
    names = (name for name in value if is_map or reads is None or name in reads)
    return any(holds_mistyped(value[name], nodes.child(node, name) or nodes.ANYTHING, reads) for name in names)


def format_duration(nanoseconds: int) -> str:
    """Write a duration as the CEL library reads it."""
    return f"{nanoseconds}ns"


def format_timestamp(nanoseconds: int) -> str:
    """Write nanoseconds since 1970 as an RFC 3339 timestamp. Raises CannotRunError outside the years 1 to 9999."""
    seconds, fraction = divmod(nanoseconds, times.SECOND)
    try:
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)
    except OverflowError:
        raise CannotRunError("it reads a time outside the years 1 to 9999") from None
    return f"{moment.isoformat()}.{fraction:09}Z"


def _build_time_converter(parse: Callable[[str], int], spell: Callable[[int], str]) -> Callable[[str], str]:
    """Build a function that gives each time one spelling, so that equal ones are equal inside an object too."""

    def convert(text: str) -> str:
        try:
            return spell(parse(text))
        except ValueError:
            return f"invalid: {text}"  # As on the server, it fails only a rule that comes to it.

    return convert


def _decode_bytes(text: str) -> bytes:
    """Decode URL-safe base64. The server checks one alphabet, and then decodes the other."""
    try:
        return base64.b64decode(text.replace("+", "!").replace("/", "!"), altchars=b"-_", validate=True)
    except ValueError:
        raise CannotRunError("it reads bytes that are not URL-safe base64, which the server cannot decode") from None


_FORMATS: dict[str, Callable[[str], Any]] = {
    "byte": _decode_bytes,
    "date": _build_time_converter(times.parse_date, format_timestamp),
    "date-time": _build_time_converter(times.parse_timestamp, format_timestamp),
    "duration": _build_time_converter(times.parse_loose_duration, format_duration),
}
