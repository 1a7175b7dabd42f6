"""The Terraform functions that need no file, and the mark of a value that cannot be known here."""

import json
from collections.abc import Callable
from typing import Any

from driftcheck.fetcher.tree import parse_yaml
from driftcheck.values import walk_value

UNKNOWN = "driftcheck-unknown"
"""A value that only Terraform knows. It is text, so that it can stand inside a string or a values file too."""


def has_unknown(value: Any) -> bool:
    """Tell whether any part of a value is unknown."""
    return any(isinstance(each, str) and UNKNOWN in each for each in walk_value(value))


def to_text(value: Any) -> str:
    """Convert a string, number or boolean to text, as Terraform does. Anything else is unknown."""
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    return value if isinstance(value, str) else UNKNOWN


def to_bool(value: Any) -> bool:
    """Convert a boolean, or the text of one. Raise ValueError for anything else."""
    if to_text(value) not in ("true", "false"):
        raise ValueError("not a boolean")
    return to_text(value) == "true"


def _require_list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError("not a list")
    return value


def _flatten(items: Any) -> list[Any]:
    return [each for item in _require_list(items) for each in (_flatten(item) if isinstance(item, list) else [item])]


def _encode(value: Any) -> str:
    # JSON is YAML too, and the text is only read again.
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


STRUCTURAL: dict[str, Callable[..., Any]] = {
    "yamlencode": _encode,
    "jsonencode": _encode,
    "yamldecode": lambda text: parse_yaml("yamldecode", text.encode()),
    "jsondecode": json.loads,
    "merge": lambda *maps: {key: value for each in maps if each is not None for key, value in each.items()},
    "concat": lambda *lists: [item for each in lists for item in _require_list(each)],
    "flatten": _flatten,
    "compact": lambda items: [item for item in _require_list(items) if item not in ("", None)],
    "coalesce": lambda *values: next(value for value in values if value not in ("", None)),
    "lookup": lambda mapping, key, default=None: UNKNOWN if has_unknown(key) else mapping.get(key, default),
    "keys": lambda mapping: sorted(mapping.keys()),
    "values": lambda mapping: [value for _, value in sorted(mapping.items())],
    "join": lambda separator, items: separator.join(map(to_text, _require_list(items))),
    "tostring": to_text,
    "sensitive": lambda value: UNKNOWN,
    **dict.fromkeys(("tolist", "tomap", "nonsensitive", "abspath"), lambda value: value),
}
"""These pass unknown parts of their arguments on."""

EXACT: dict[str, Callable[..., Any]] = {
    "toset": lambda items: {to_text(item): item for item in _require_list(items)},
    "tobool": to_bool,
    "length": len,
    "contains": lambda items, item: item in items,
    "lower": str.lower,
    "upper": str.upper,
    "trimspace": str.strip,
    "trimprefix": str.removeprefix,
    "trimsuffix": str.removesuffix,
    "chomp": lambda text: text.rstrip("\r\n"),
    "split": lambda separator, text: text.split(separator),
}
"""Their result is unknown if any part of an argument is."""
