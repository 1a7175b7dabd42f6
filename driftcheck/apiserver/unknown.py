"""A value that is only known in the cluster: it is encrypted, or a variable that is filled in there."""

from collections.abc import Iterator
from typing import Any

from driftcheck.model import Steps

READS_UNKNOWN = "it reads a value that is only known in the cluster"


class UnknownValue(str):
    """The text that stands for a value only the cluster knows, whatever its type will be. No check fails on it."""

    __slots__ = ()


def find_unknown_values(value: Any, keys: Steps = ()) -> Iterator[Steps]:
    """Yield the place of each `UnknownValue` in a value."""
    if type(value) is UnknownValue:
        yield keys
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from find_unknown_values(item, (*keys, key))


def is_known(value: Any) -> bool:
    """Tell whether the value holds no `UnknownValue`."""
    return next(find_unknown_values(value), None) is None
