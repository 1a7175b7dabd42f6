"""A value that is only known in the cluster: it is encrypted, or a variable that is filled in there."""

from collections.abc import Iterator
from typing import Any

from driftcheck.model import Steps

READS_UNKNOWN = "it reads a value that is only known in the cluster"


class Unknown(str):
    """The text that stands for the value, whatever its type will be. No check fails on it."""

    __slots__ = ()


def unknown_places(value: Any, keys: Steps = ()) -> Iterator[Steps]:
    if type(value) is Unknown:
        yield keys
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from unknown_places(item, (*keys, key))


def is_known(value: Any) -> bool:
    return next(unknown_places(value), None) is None
