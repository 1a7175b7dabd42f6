"""Estimate the cost of one call, apart from its arguments, and the size of its result, as the server does."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from driftcheck.apiserver.cel.declarations import Overload
from driftcheck.apiserver.cel.sizes import LARGEST, Estimate, SizeRange, scale_up
from driftcheck.apiserver.cel.tree import Literal
from driftcheck.versions import KubeVersion

NEW_LIST, NEW_MAP = 10, 30
_COMPARISONS = ("_<_", "_<=_", "_>_", "_>=_")
_PARSERS = ("cidr", "isIP", "isCIDR", "ip", "quantity", "isQuantity", "semver", "isSemver")


class Operands(NamedTuple):
    """A call's target, if it has one, and its arguments."""

    values: list[Estimate]
    size: Callable[[int], SizeRange]
    item_size: Callable[[int], SizeRange]
    """Of the items of the list at that place."""

    def most(self, index: int) -> int:
        """Return the largest size that the operand at this index can have."""
        return self.size(index).most

    def constant(self, index: int, otherwise: int) -> int:
        """Return the operand at this index if it is an integer literal, or else `otherwise`."""
        expr = self.values[index].typed.expr if index < len(self.values) else None
        return expr.value if isinstance(expr, Literal) and type(expr.value) is int else otherwise


class CallCost(NamedTuple):
    """The cost of a call, and the size of its result if the server estimates that."""

    cost: int
    size: SizeRange | None = None


def estimate_call(function: str, overload: Overload, operands: Operands, kube: KubeVersion) -> CallCost:
    """Estimate the cost of a call. A function with no formula of its own costs 1."""
    return (
        _estimate_operator(function, overload, operands, kube)
        or _estimate_string_call(function, overload, operands)
        or _estimate_list_call(function, overload, operands)
        or _estimate_parser_call(function, overload, operands, kube)
        or CallCost(1)
    )


def _scan_cost(characters: int) -> int:
    """Return the cost of reading so many characters."""
    return scale_up(characters, 0.1)


def _estimate_operator(function: str, overload: Overload, operands: Operands, kube: KubeVersion) -> CallCost | None:
    kind = overload.params[-1].name if overload.params else ""
    is_text = kind in ("string", "bytes")
    if function == "_==_" and kube >= (1, 32) and (special := _estimate_equality(operands)):
        return special
    if function in ("_==_", "_!=_") or (function in _COMPARISONS and is_text):
        return CallCost(_scan_cost(min(operands.most(0), operands.most(1))))
    if function == "_+_" and (is_text or kind == "list"):
        size = operands.size(0).plus(operands.size(1))
        return CallCost(_scan_cost(size.most) if is_text else 1, size)
    if function == "@in" and kind == "list":
        return CallCost(scale_up(operands.most(1), 1))
    return None


def _estimate_equality(operands: Operands) -> CallCost | None:
    """Estimate `==` on one of Kubernetes' own types, such as an IP address or a URL."""
    left, right = operands.values
    match left.typed.type.name if left.typed.type == right.typed.type else "":
        case "IP" | "CIDR" | "Quantity" | "Semver":
            return CallCost(1)
        case "Format":
            return CallCost(_scan_cost(64))
        case "URL":
            return CallCost(_scan_cost(right.size.most if right.size else 1))
    return None


def _estimate_string_call(function: str, overload: Overload, operands: Operands) -> CallCost | None:
    match function:
        case "startsWith" | "endsWith":
            return CallCost(_scan_cost(operands.most(1)))
        case "contains":
            return CallCost(_scan_cost(operands.most(0)) * _scan_cost(operands.most(1)))
        case "matches" | "find" | "findAll" if overload.is_method:
            cost = _scan_cost(operands.most(0) + 1) * scale_up(operands.most(1), 0.25)
            return CallCost(cost, None if function == "matches" else SizeRange(0, operands.most(0)))
        case "lowerAscii" | "upperAscii" | "substring" | "trim":
            return CallCost(_scan_cost(operands.most(0)), operands.size(0))
        case "replace":
            return CallCost(scale_up(operands.most(0), 0.2), _size_after_replace(*map(operands.size, range(3))))
        case "split":
            result = SizeRange(0, operands.constant(2, operands.most(0)) % 2**64)
            return CallCost(scale_up(operands.most(0), 0.2), result)
        case "format":
            return CallCost(_scan_cost(operands.most(0)))
        case "strings.quote":
            size = operands.size(0)
            return CallCost(_scan_cost(size.most), SizeRange(size.least + 2, (size.most * 2 + 2) % 2**64))
        case "bytes" if overload.params[0].name == "string":
            size = operands.size(0)
            return CallCost(_scan_cost(size.most), SizeRange(size.least, size.most * 4 % 2**64))
        case "string" if overload.params[0].name == "bytes":
            size = operands.size(0)
            return CallCost(_scan_cost(size.most), SizeRange(size.least // 4, size.most))
    return None


def _size_after_replace(text: SizeRange, old: SizeRange, new: SizeRange) -> SizeRange:
    if not old.least:
        most = (text.most + 1) * new.most + text.most
    else:
        most = text.most if new.most <= old.least else -(-text.most // old.least) * new.most
    if not old.most:
        least = (text.least + 1) * new.least + text.least
    else:
        least = text.least if old.most <= new.least else -(-text.least // old.most) * new.least
    return SizeRange(min(least, LARGEST), min(most, LARGEST))


def _estimate_list_call(function: str, overload: Overload, operands: Operands) -> CallCost | None:
    match function:
        case "isSorted" | "sum" | "max" | "min" | "indexOf" | "lastIndexOf":
            inside = operands.values[0].typed.type.params
            if not inside:
                return CallCost(_scan_cost(operands.most(0)))
            is_text = inside[0].name in ("string", "bytes")
            return CallCost(operands.most(0) * (1 + _scan_cost(operands.item_size(0).most) if is_text else 1))
        case "join":
            count = operands.most(0)
            most = count * operands.item_size(0).most if operands.values[0].typed.type.params else 0
            most += max(0, count - 1) * operands.most(1) if len(operands.values) == 2 else 0
            return CallCost(_scan_cost(most), SizeRange(0, min(most, LARGEST)))
        case "sets.contains" | "sets.intersects" | "sets.equivalent":
            factor = 2 if function == "sets.equivalent" else 1
            return CallCost(1 + scale_up(operands.most(0) * operands.most(1), factor))
        case "slice":
            length = max(0, operands.constant(2, operands.most(0))) - max(0, operands.constant(1, 0))
            return estimate_new_list(length % 2**64)
        case "lists.range":
            return estimate_new_list(max(0, operands.constant(0, LARGEST)))
        case "reverse":
            return estimate_new_list(operands.most(0))
        case "flatten":
            depth = max(0, operands.constant(1, LARGEST)) if overload.params[1:] else 1
            return estimate_new_list(operands.most(0), depth)
        case "distinct":
            return estimate_new_list(operands.most(0) ** 2, 2)
        case "sort":
            return estimate_sort(operands.most(0), overload.result.params[0].name)
    return None


def estimate_new_list(items: int, factor: float = 1) -> CallCost:
    """Estimate a call that builds a list of so many items, at `factor` for each."""
    return CallCost(scale_up(items, factor) + 1 + NEW_LIST, SizeRange(0, min(items, LARGEST)))


def estimate_sort(items: int, key_type: str) -> CallCost:
    """Estimate the sorting of so many items, which the server takes to be quadratic."""
    return estimate_new_list(items**2, 2.1 if key_type in ("string", "bytes", "dyn") else 2)


def _estimate_parser_call(function: str, overload: Overload, operands: Operands, kube: KubeVersion) -> CallCost | None:
    """Estimate a call that parses a text, as a URL, an address, a quantity or a named format."""
    match function:
        case "url":
            return CallCost(_scan_cost(operands.most(0)), operands.size(0) if kube >= (1, 32) else None)
        case _ if function in _PARSERS and not overload.is_method and kube >= (1, 30):
            return CallCost(_scan_cost(operands.most(0)))
        case "ip.isCanonical":
            return CallCost(scale_up(operands.most(0), 0.2))
        case "containsIP" | "containsCIDR":
            parsing = _scan_cost(operands.most(1)) if overload.params[1].name == "string" else 0
            return CallCost((4 if function == "containsIP" else 7) + parsing)
        case "validate":
            return CallCost(scale_up(_scan_cost(operands.most(1)), 32))
    return None
