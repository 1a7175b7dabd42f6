"""What one call in a running rule costs on the server, and its result where that is plain to work out."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from driftcheck.apiserver.cel.library.table import FUNCTIONS
from driftcheck.apiserver.cel.values import CannotRunError


class Unsure(NamedTuple):
    """A value that is not worked out, with a guess at its length."""

    size: int = 1

    @classmethod
    def made_from(cls, values: list[Any]) -> Unsure:
        """Return the result of an operation on these values, taken to be as long as the longest of them."""
        return cls(max(map(_size, values), default=1))


UNSURE = Unsure()


def _size(value: Any) -> int:
    return value.size if type(value) is Unsure else len(value) if isinstance(value, str | bytes | list | dict) else 1


def _scan(size: float) -> int:
    """Return the cost of reading so many characters or items."""
    return math.ceil(size * 0.1)


def _walk_cost(value: Any) -> int:
    """Return the cost of reading all that is in a value."""
    if isinstance(value, list | dict):
        return sum(map(_walk_cost, value if isinstance(value, list) else (*value, *value.values())))
    return int(len(value) * 0.1) if isinstance(value, str | bytes) else _size(value)


_COMPARISONS = ("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_")
_SCANS = ("startsWith", "endsWith", "lowerAscii", "upperAscii", "substring", "trim", "url", "format", "strings.quote")
_PARSERS = ("ip", "isIP", "cidr", "isCIDR", "quantity", "isQuantity", "semver", "isSemver", "bytes")
_COSTS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(_COMPARISONS, lambda left, right: _scan(min(_size(left), _size(right)))),
    **dict.fromkeys((*_SCANS, *_PARSERS), lambda text, *_: _scan(_size(text))),
    **dict.fromkeys(("replace", "split"), lambda text, *_: _scan(2 * _size(text))),
    **dict.fromkeys(
        ("matches", "find", "findAll"), lambda text, regex, *_: _scan(_size(text) + 1) * math.ceil(_size(regex) / 4)
    ),
    **dict.fromkeys(("isSorted", "sum", "min", "max", "indexOf", "lastIndexOf"), lambda items, *_: _walk_cost(items)),
    **dict.fromkeys(("sets.contains", "sets.intersects"), lambda left, right: 1 + _size(left) * _size(right)),
    "sets.equivalent": lambda left, right: 1 + 2 * _size(left) * _size(right),
    "@in": lambda _, items: 1 if type(items) is dict else _size(items),
    "_+_": lambda left, right: _scan(len(left) + _size(right)) if isinstance(left, str | bytes) else 1,
    **dict.fromkeys(("or", "orValue"), lambda *_: 0),
    "contains": lambda text, part: _scan(_size(text)) * _scan(_size(part)),
}
_ROUGH_COSTS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("distinct", "sort"), lambda items: 11 + 3 * _size(items) ** 2),
    **dict.fromkeys(("slice", "reverse", "flatten", "join"), lambda items, *_: 11 + 2 * _walk_cost(items)),
    **dict.fromkeys(("containsIP", "containsCIDR", "ip.isCanonical"), lambda *values: 7 + sum(map(_size, values))),
    "validate": lambda _, text: 32 * _scan(_size(text)),
    "lists.range": lambda size: 11 + (max(size, 0) if type(size) is int else 0),
}
"""These depend on the version of Kubernetes, or on more than is followed here."""

_RESULTS: dict[str, Callable[..., Any]] = {
    **dict(
        zip(_COMPARISONS, (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge), strict=True)
    ),
    **{name: FUNCTIONS[name] for name in ("matches", "find", "findAll", "substring", "replace")},
    **dict.fromkeys(("dyn", "value", "optional.of"), lambda value: value),
    "orValue": lambda value, _: value,
    "!_": operator.not_,
    "_+_": operator.add,
    "_-_": operator.sub,
    "@in": lambda item, items: item in items,
    "size": len,
    "contains": operator.contains,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "lowerAscii": lambda text: text.encode().lower().decode(),
    "upperAscii": lambda text: text.encode().upper().decode(),
    "split": lambda text, separator: text.split(separator),
}
_LONGEST_FOLLOWED = 4_000_000


def call_cost(function: str, values: list[Any]) -> tuple[int, bool]:
    """Return the cost of a call apart from its arguments, and whether that is exact. Most functions cost 1."""
    formula = _COSTS.get(function) or _ROUGH_COSTS.get(function)
    if formula is None:
        return 1, True
    try:
        return formula(*values), function in _COSTS and Unsure not in map(type, values)
    except TypeError:  # The rule has the wrong number of arguments, which the linter reports.
        return 1, False


def call_result(function: str, values: list[Any]) -> Any:
    """Return the result of a call, or an `Unsure` if it is not worked out here or is an error."""
    if function in _RESULTS and Unsure not in map(type, values):
        try:
            if function != "_+_" or _size(values[0]) < _LONGEST_FOLLOWED:
                return _RESULTS[function](*values)
        except (TypeError, ValueError, AttributeError, CannotRunError):
            pass
    if function == "lists.range" and list(map(type, values)) == [int]:
        return Unsure(max(0, min(values[0], _LONGEST_FOLLOWED)))
    return Unsure.made_from(values)
