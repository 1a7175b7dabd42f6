"""Remembering what was worked out from a schema, which cannot be hashed."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_MOST_KEPT = 4096


def per_object(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Cache by the identity of the first argument, which must not change afterwards, and the value of the others."""
    known: dict[Hashable, tuple[Any, _Result]] = {}

    @wraps(function)
    def cached(subject: Any, *others: Hashable) -> _Result:
        key = (id(subject), *others)
        if (entry := known.get(key)) is None:
            if len(known) >= _MOST_KEPT:
                known.clear()
            # Holding the subject keeps its id from being reused.
            entry = known[key] = subject, function(subject, *others)
        return entry[1]

    return cached
