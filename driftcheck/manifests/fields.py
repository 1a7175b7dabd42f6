"""Read the fields of a document that may have any shape. What has the wrong type counts as not set."""

import json
import re
from typing import Any

Fields = dict[str, Any]


def field_at(value: Any, *keys: str) -> Any:
    """Return the value at a path of keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *keys: str) -> str:
    """Return the string or number at a path as text, or an empty string."""
    found = field_at(value, *keys)
    return str(found) if isinstance(found, str | int | float) and not isinstance(found, bool) else ""


def map_at(value: Any, *keys: str) -> Fields:
    """Return the mapping at a path, or an empty one."""
    found = field_at(value, *keys)
    return found if isinstance(found, dict) else {}


def list_at(value: Any, *keys: str) -> list[Any]:
    """Return the list at a path, or an empty one."""
    found = field_at(value, *keys)
    return found if isinstance(found, list) else []


def maps_at(value: Any, *keys: str) -> list[Fields]:
    """Return the mappings in the list at a path."""
    return [item for item in list_at(value, *keys) if isinstance(item, dict)]


def texts_at(value: Any, *keys: str) -> list[str]:
    """Return the strings in the list at a path."""
    return [item for item in list_at(value, *keys) if isinstance(item, str)]


def merge_values(lower: Fields, higher: Fields) -> Fields:
    """Merge two mappings as Helm merges values: mappings key by key, and all else replaced by `higher`."""
    both = {
        key: merge_values(lower[key], value)
        for key, value in higher.items()
        if isinstance(value, dict) and isinstance(lower.get(key), dict)
    }
    return lower | higher | both


def merge_patch(target: Fields, patch: Fields) -> Fields:
    """Apply a JSON merge patch: as `merge_values`, but a null removes its key."""
    merged = {
        key: merge_patch(map_at(target, key), value) if isinstance(value, dict) else value
        for key, value in patch.items()
    }
    return {key: value for key, value in (target | merged).items() if value is not None or key not in patch}


def to_json_bytes(values: Fields) -> bytes:
    """Serialize a mapping as JSON, which helm and kustomize read as YAML."""
    return json.dumps(values, sort_keys=True, ensure_ascii=False).encode(errors="replace")


def nest_value(path: str, value: Any) -> Fields:
    """Turn `a.b` and 1 into `{a: {b: 1}}`. As in `--set`, a backslash keeps a dot in its key."""
    first, *rest = (key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", path))
    for key in reversed(rest):
        value = {key: value}
    return {first: value}


def set_argument(path: str, text: str) -> str:
    """Format PATH=TEXT for `--set`, escaping commas, which outside a list would start another value."""
    return f"{path}=" + (text if text.startswith("{") else re.sub(r"(?<!\\),", r"\\,", text))
