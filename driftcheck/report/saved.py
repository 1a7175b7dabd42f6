"""The JSON report, written and read back. docs/report.schema.json describes it."""

import dataclasses
import json
import types
import typing
from functools import cache
from typing import Any, TypeVar

from driftcheck.errors import CheckError
from driftcheck.model import Report
from driftcheck.report import Style
from driftcheck.values import decode

SCHEMA_VERSION = 1
T = TypeVar("T")


def render(report: Report, style: Style) -> str:
    text = json.dumps({"schema_version": SCHEMA_VERSION} | to_plain(report), indent=1, ensure_ascii=False)
    # A workflow's log would read this as a command, anywhere in a line.
    return text.replace("##[", "#\\u0023[") + "\n"


def loads(name: str, data: bytes) -> Report:
    try:
        plain = json.loads(decode(data), parse_constant=_refuse)
        version = plain.get("schema_version") if isinstance(plain, dict) else None
        if type(version) is not int:
            raise ValueError("it has no schema_version")
        if version != SCHEMA_VERSION:
            raise CheckError(
                f"{name} has schema_version {version}, and this driftcheck reads {SCHEMA_VERSION}. Upgrade it."
            )
        json.dumps(plain, ensure_ascii=False).encode()  # Half a surrogate pair could not be printed.
        report = from_plain(Report, plain)
        if not report.results:
            raise ValueError("it has no results")
    except (ValueError, RecursionError) as error:
        raise CheckError(f"{name} is not a driftcheck report: {error}. Write one with --format json.") from None
    return report


def to_plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [to_plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {name: to_plain(item) for name, item in vars(value).items()}
    return value


def from_plain(kind: type[T], plain: Any) -> T:
    """Checks each value against its field's type. Keys that a later release added are passed over."""
    value: T = _convert(kind, plain, kind.__name__.lower())
    return value


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


@cache
def _fields(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _convert(kind: Any, plain: Any, name: str) -> Any:
    if kind is Any or type(plain) is kind:
        return plain
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if plain is None else _convert(arguments[0], plain, name)
    if (origin is typing.Literal and plain in arguments) or (origin is dict and isinstance(plain, dict)):
        return plain
    if origin is tuple and isinstance(plain, list):
        return tuple(_convert(arguments[0], item, name) for item in plain)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(plain, dict):
        given = {key: _convert(field, plain[key], key) for key, field in _fields(kind).items() if key in plain}
        try:
            return kind(**given)
        except TypeError:
            raise ValueError(f"a key is missing in {name}") from None
    raise ValueError(f"{name} has a value of the wrong type")
