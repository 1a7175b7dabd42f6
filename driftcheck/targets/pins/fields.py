"""Reading the fields of a document that may have any shape. What has the wrong type counts as not set."""

import json
import re
from typing import Any

Fields = dict[str, Any]


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *keys: str) -> str:
    found = at(value, *keys)
    return str(found) if isinstance(found, str | int | float) and not isinstance(found, bool) else ""


def map_at(value: Any, *keys: str) -> Fields:
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}


def list_at(value: Any, *keys: str) -> list[Any]:
    found = at(value, *keys)
    return found if isinstance(found, list) else []


def maps_at(value: Any, *keys: str) -> list[Fields]:
    return [item for item in list_at(value, *keys) if isinstance(item, dict)]


def texts_at(value: Any, *keys: str) -> list[str]:
    return [item for item in list_at(value, *keys) if isinstance(item, str)]


def merged(lower: Fields, higher: Fields) -> Fields:
    """As Helm merges values: mappings key by key, and all else replaced."""
    both = {
        key: merged(lower[key], value)
        for key, value in higher.items()
        if isinstance(value, dict) and isinstance(lower.get(key), dict)
    }
    return lower | higher | both


def as_file(values: Fields) -> bytes:
    return json.dumps(values, sort_keys=True, ensure_ascii=False).encode(errors="replace")


def nested(path: str, value: Any) -> Fields:
    """`a.b` and 1 as `{a: {b: 1}}`. As in `--set`, a backslash keeps a dot in its key."""
    first, *rest = (key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", path))
    for key in reversed(rest):
        value = {key: value}
    return {first: value}


def setting(path: str, text: str) -> str:
    """For `--set`, to which a comma outside a list starts another value."""
    return f"{path}=" + (text if text.startswith("{") else re.sub(r"(?<!\\),", r"\\,", text))
