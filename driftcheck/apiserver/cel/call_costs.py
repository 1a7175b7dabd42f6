"""What the server charges for one call, apart from its arguments, and how large it takes the result to be."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from driftcheck.apiserver.cel.declarations import Overload
from driftcheck.apiserver.cel.sizes import LARGEST, Size, Value, scaled
from driftcheck.apiserver.cel.tree import Literal
from driftcheck.versions import KubeVersion

NEW_LIST, NEW_MAP = 10, 30
_COMPARISONS = ("_<_", "_<=_", "_>_", "_>=_")
_PARSERS = ("cidr", "isIP", "isCIDR", "ip", "quantity", "isQuantity", "semver", "isSemver")


class Operands(NamedTuple):
    """A call's target, if it has one, and its arguments."""

    values: list[Value]
    size: Callable[[int], Size]
    item_size: Callable[[int], Size]
    """Of the items of the list at that place."""

    def most(self, index: int) -> int:
        return self.size(index).most

    def constant(self, index: int, otherwise: int) -> int:
        expr = self.values[index].typed.expr if index < len(self.values) else None
        return expr.value if isinstance(expr, Literal) and type(expr.value) is int else otherwise


class Charge(NamedTuple):
    cost: int
    size: Size | None = None


def charge(function: str, overload: Overload, operands: Operands, kube: KubeVersion) -> Charge:
    return (
        _operator(function, overload, operands, kube)
        or _on_text(function, overload, operands)
        or _on_list(function, overload, operands)
        or _parsing(function, overload, operands, kube)
        or Charge(1)
    )


def _reading(characters: int) -> int:
    return scaled(characters, 0.1)


def _operator(function: str, overload: Overload, operands: Operands, kube: KubeVersion) -> Charge | None:
    kind = overload.params[-1].name if overload.params else ""
    is_text = kind in ("string", "bytes")
    if function == "_==_" and kube >= (1, 32) and (special := _library_equality(operands)):
        return special
    if function in ("_==_", "_!=_") or (function in _COMPARISONS and is_text):
        return Charge(_reading(min(operands.most(0), operands.most(1))))
    if function == "_+_" and (is_text or kind == "list"):
        size = operands.size(0).plus(operands.size(1))
        return Charge(_reading(size.most) if is_text else 1, size)
    if function == "@in" and kind == "list":
        return Charge(scaled(operands.most(1), 1))
    return None


def _library_equality(operands: Operands) -> Charge | None:
    left, right = operands.values
    match left.typed.type.name if left.typed.type == right.typed.type else "":
        case "IP" | "CIDR" | "Quantity" | "Semver":
            return Charge(1)
        case "Format":
            return Charge(_reading(64))
        case "URL":
            return Charge(_reading(right.size.most if right.size else 1))
    return None


def _on_text(function: str, overload: Overload, operands: Operands) -> Charge | None:
    match function:
        case "startsWith" | "endsWith":
            return Charge(_reading(operands.most(1)))
        case "contains":
            return Charge(_reading(operands.most(0)) * _reading(operands.most(1)))
        case "matches" | "find" | "findAll" if overload.is_method:
            cost = _reading(operands.most(0) + 1) * scaled(operands.most(1), 0.25)
            return Charge(cost, None if function == "matches" else Size(0, operands.most(0)))
        case "lowerAscii" | "upperAscii" | "substring" | "trim":
            return Charge(_reading(operands.most(0)), operands.size(0))
        case "replace":
            return Charge(scaled(operands.most(0), 0.2), _replaced(*map(operands.size, range(3))))
        case "split":
            return Charge(scaled(operands.most(0), 0.2), Size(0, operands.constant(2, operands.most(0)) % 2**64))
        case "format":
            return Charge(_reading(operands.most(0)))
        case "strings.quote":
            size = operands.size(0)
            return Charge(_reading(size.most), Size(size.least + 2, (size.most * 2 + 2) % 2**64))
        case "bytes" if overload.params[0].name == "string":
            size = operands.size(0)
            return Charge(_reading(size.most), Size(size.least, size.most * 4 % 2**64))
        case "string" if overload.params[0].name == "bytes":
            size = operands.size(0)
            return Charge(_reading(size.most), Size(size.least // 4, size.most))
    return None


def _replaced(text: Size, old: Size, new: Size) -> Size:
    if not old.least:
        most = (text.most + 1) * new.most + text.most
    else:
        most = text.most if new.most <= old.least else -(-text.most // old.least) * new.most
    if not old.most:
        least = (text.least + 1) * new.least + text.least
    else:
        least = text.least if old.most <= new.least else -(-text.least // old.most) * new.least
    return Size(min(least, LARGEST), min(most, LARGEST))


def _on_list(function: str, overload: Overload, operands: Operands) -> Charge | None:
    match function:
        case "isSorted" | "sum" | "max" | "min" | "indexOf" | "lastIndexOf":
            inside = operands.values[0].typed.type.params
            if not inside:
                return Charge(_reading(operands.most(0)))
            is_text = inside[0].name in ("string", "bytes")
            return Charge(operands.most(0) * (1 + _reading(operands.item_size(0).most) if is_text else 1))
        case "join":
            count = operands.most(0)
            most = count * operands.item_size(0).most if operands.values[0].typed.type.params else 0
            most += max(0, count - 1) * operands.most(1) if len(operands.values) == 2 else 0
            return Charge(_reading(most), Size(0, min(most, LARGEST)))
        case "sets.contains" | "sets.intersects" | "sets.equivalent":
            return Charge(1 + scaled(operands.most(0) * operands.most(1), 2 if function == "sets.equivalent" else 1))
        case "slice":
            return made_list((max(0, operands.constant(2, operands.most(0))) - max(0, operands.constant(1, 0))) % 2**64)
        case "lists.range":
            return made_list(max(0, operands.constant(0, LARGEST)))
        case "reverse":
            return made_list(operands.most(0))
        case "flatten":
            return made_list(operands.most(0), max(0, operands.constant(1, LARGEST)) if overload.params[1:] else 1)
        case "distinct":
            return made_list(operands.most(0) ** 2, 2)
        case "sort":
            return sorting(operands.most(0), overload.result.params[0].name)
    return None


def made_list(items: int, factor: float = 1) -> Charge:
    return Charge(scaled(items, factor) + 1 + NEW_LIST, Size(0, min(items, LARGEST)))


def sorting(items: int, key_type: str) -> Charge:
    return made_list(items**2, 2.1 if key_type in ("string", "bytes", "dyn") else 2)


def _parsing(function: str, overload: Overload, operands: Operands, kube: KubeVersion) -> Charge | None:
    match function:
        case "url":
            return Charge(_reading(operands.most(0)), operands.size(0) if kube >= (1, 32) else None)
        case _ if function in _PARSERS and not overload.is_method and kube >= (1, 30):
            return Charge(_reading(operands.most(0)))
        case "ip.isCanonical":
            return Charge(scaled(operands.most(0), 0.2))
        case "containsIP" | "containsCIDR":
            parsing = _reading(operands.most(1)) if overload.params[1].name == "string" else 0
            return Charge((4 if function == "containsIP" else 7) + parsing)
        case "validate":
            return Charge(scaled(_reading(operands.most(1)), 32))
    return None
