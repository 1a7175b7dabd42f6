"""Account for every field of a deployer's object: it is modelled, it cannot matter, or it is listed as not checked."""

import enum
from collections.abc import Iterator
from typing import Any, NamedTuple

from driftcheck.runtime.cache import digest
from driftcheck.values import Fields, canonical_json

RENDER_ADVICE = "Render it with its deployer's own tool, and give the result to driftcheck diff."


class FieldStatus(enum.Enum):
    """What a table says of a field, and of everything below it."""

    MODELLED = enum.auto()
    IRRELEVANT = enum.auto()
    """It cannot bear on CRDs or on custom objects."""
    UNMODELLED = enum.auto()
    """It can bear on them, but not while it is empty or false."""


class UncheckedField(NamedTuple):
    """A field that is set, and whose effect is not known."""

    name: str
    """As messages call it, such as `HelmRelease spec.upgrade.force`."""
    value_digest: str
    """Shows that the value changed, without holding what may be a secret."""
    advice: str = RENDER_ADVICE


class FieldTable:
    """What is known of the fields of one kind of object.

    Each argument is a list of dotted paths with white space between them. A list's items have the list's own path.
    """

    def __init__(self, *, modelled: str = "", irrelevant: str = "", unmodelled: str = "") -> None:
        self.statuses = {
            **dict.fromkeys(modelled.split(), FieldStatus.MODELLED),
            **dict.fromkeys(irrelevant.split(), FieldStatus.IRRELEVANT),
            **dict.fromkeys(unmodelled.split(), FieldStatus.UNMODELLED),
        }
        self._parents = {path[:end] for path in self.statuses for end, char in enumerate(path) if char == "."}

    def find_unchecked(self, fields: Fields, prefix: str) -> tuple[UncheckedField, ...]:
        """Return the fields that are set and that may matter, but are not modelled. Their names start with `prefix`."""
        values: dict[str, list[Any]] = {}
        for key, value in fields.items():
            for path, found in self._walk(str(key), value):
                values.setdefault(path, []).append(found)
        return tuple(name_unchecked(prefix + path, values[path]) for path in sorted(values))

    def _walk(self, path: str, value: Any) -> Iterator[tuple[str, Any]]:
        """Yield the path and value of each field that is set and is unknown or not modelled."""
        status = self.statuses.get(path)
        if status or value is None:
            if status is FieldStatus.UNMODELLED and value:
                yield path, value
        elif path in self._parents and isinstance(value, list):
            for item in value:
                yield from self._walk(path, item)
        elif path in self._parents and isinstance(value, dict):
            for key, item in value.items():
                yield from self._walk(f"{path}.{key}", item)
        else:
            yield path, value


def name_unchecked(name: str, value: Any) -> UncheckedField:
    """Record that a field has a value whose effect is not known."""
    return UncheckedField(name, digest(canonical_json(value).encode(errors="replace")))
