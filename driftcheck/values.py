"""Helpers for text and JSON values.

Values are compared by type, as the API server compares them. To Python, `True == 1`.
The functions whose names end in `_at` read a document of any shape: what has the wrong type counts as not set.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

Fields = dict[str, Any]
Item = TypeVar("Item")
Key = TypeVar("Key")


def decode(data: bytes) -> str:
    """Decode a file as kubectl does: UTF-16 if it has that byte order mark, else UTF-8. CRLF becomes LF."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    text = data.decode(encoding, errors="replace")
    return text.replace("\r\n", "\n") if "\r" in text else text  # One character is found many times faster than two.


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


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Gather the items that have the same key. The groups, and the items of each, keep their order."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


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


def walk_value(value: Any) -> Iterator[Any]:
    """Yield a value, and every key and value inside it."""
    yield value
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from walk_value(item)


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """Return a copy of a value with `change` applied to each text in it, keys included."""
    if isinstance(value, dict):
        return {map_texts(key, change): map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def pick_keys(mapping: Mapping[str, Any], *keys: str) -> Fields:
    """Return those of these entries that a mapping has."""
    return {key: mapping[key] for key in keys if key in mapping}


def omit_keys(mapping: Mapping[str, Any], *keys: str) -> Fields:
    """Return a copy of a mapping without these entries."""
    return {key: value for key, value in mapping.items() if key not in keys}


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
