"""CEL's functions for quantities and semantic versions, which share those that compare."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from semver import Version

from driftcheck.apiserver.cel.values import CannotRunError
from driftcheck.apiserver.go import as_predicate

Quantity = list[Any]
"""Its billionths as text, and the power of ten at which Go holds it in an int64, or None if it does not."""

_NANO = 10**9
_INT64 = 2**63
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_MOST_DIGITS = 1000


def _parse_quantity(text: str) -> Quantity:
    found = re.fullmatch(r"([-+]?)0*+([0-9]*+)(?:\.([0-9]*+))?([KMGTPE]i|[numkMGTPE]?|[eE][-+]?[0-9]{1,18})", text)
    if not text or not found:
        raise ValueError(f"{text!r} is not a quantity")
    sign, whole, fraction, suffix = found.groups("")
    whole, bits = whole or "0", _BINARY.get(suffix, 0)
    exponent = 0 if bits else _DECIMAL[suffix] if suffix in _DECIMAL else int(suffix[1:])
    if len(text) + abs(exponent) > _MOST_DIGITS:
        raise CannotRunError(f"it reads a quantity of over {_MOST_DIGITS} digits")
    scale = exponent - len(fraction)
    is_small = not fraction and len(whole) + bits * 3 // 10 <= 14 if bits else len(whole + fraction) <= 18
    is_small = is_small and scale >= -9
    if not is_small and not re.match(r"[-+]?\.?[0-9]", text):
        raise ValueError(f"{text!r} has no digits")
    nanos = math.ceil(int(whole + fraction) * Fraction(10) ** scale * 2**bits * _NANO)
    nanos = min(nanos, (_INT64 - 1) * _NANO) if bits else nanos
    return [sign + str(nanos), scale if is_small else None]


def _to_billionths(amount: Quantity | int) -> int:
    return amount * _NANO if isinstance(amount, int) else int(amount[0])


def _add_quantities(left: Quantity, right: Quantity | int, sign: int = 1) -> Quantity:
    total = _to_billionths(left) + sign * _to_billionths(right)
    scales = [left[1], 0 if isinstance(right, int) else right[1]]
    if None in scales:
        return [str(total), None]
    scale = scales[0] if not _to_billionths(right) else scales[1] if not _to_billionths(left) else min(scales)
    return [str(total), scale if abs(total) < _INT64 * 10 ** (scale + 9) else None]


def _as_integer(quantity: Quantity) -> int:
    """Return a quantity as an integer. That depends on the spelling: 1000m and 1.5Gi are not integers to Go."""
    number = _to_billionths(quantity) // _NANO
    if quantity[1] is None or quantity[1] < 0 or not -_INT64 <= number < _INT64:
        raise ValueError("the quantity is not an integer")
    return number


def _parse_semver(text: str, normalize: bool = False) -> str:
    if normalize:
        written = text.removeprefix("v").split(".", 2)
        parts = [re.sub(r"^0+(?=[0-9])|^(?=[^0-9].)", _fix_leading_zero, part) for part in written]
        if len(parts) < 3 and re.search(r"[-+]", parts[-1]):
            raise ValueError(f"the short version {text!r} has a suffix")
        text = ".".join([*parts, "0", "0"][:3])
    version = Version.parse(text)
    if not text.isascii() or text.endswith("\n") or max(version.major, version.minor, version.patch) >= 2 * _INT64:
        raise ValueError(f"{text!r} is not a version")
    return str(version.replace(build=None))


def _fix_leading_zero(found: re.Match[str]) -> str:
    """Remove a version part's leading zeros, or give a zero to a part that starts with no digit."""
    return "" if found[0] else "0"


def _compare(left: Any, right: Any) -> int:
    """Compare two versions or two quantities, and return -1, 0 or 1."""
    if isinstance(left, str):
        return Version.parse(left).compare(right)
    return (_to_billionths(left) > _to_billionths(right)) - (_to_billionths(left) < _to_billionths(right))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "quantity": _parse_quantity,
    "isQuantity": as_predicate(_parse_quantity),
    "asApproximateFloat": lambda quantity: float(f"{quantity[0]}e-9"),
    "asInteger": _as_integer,
    "isInteger": as_predicate(_as_integer),
    "sign": lambda quantity: _compare(quantity, 0),
    "add": _add_quantities,
    "sub": lambda left, right: _add_quantities(left, right, -1),
    "semver": _parse_semver,
    "isSemver": as_predicate(_parse_semver),
    "major": lambda version: Version.parse(version).major,
    "minor": lambda version: Version.parse(version).minor,
    "patch": lambda version: Version.parse(version).patch,
    "compareTo": _compare,
    "isGreaterThan": lambda left, right: _compare(left, right) > 0,
    "isLessThan": lambda left, right: _compare(left, right) < 0,
}
