"""A rule as a tree. Trees are immutable and hashable, and equal if they differ only in spacing, quotes or comments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Literal:
    """A constant."""

    kind: str
    """null_type, bool, int, uint, double, string or bytes. It keeps 1, 1u, 1.0 and true apart."""
    value: bool | int | float | str | bytes | None


@dataclass(frozen=True, slots=True)
class Name:
    """A variable, or the name of a type or a namespace."""

    name: str


@dataclass(frozen=True, slots=True)
class Select:
    """`operand.field`, with the field as written, so still escaped."""

    operand: Expr
    field: str


@dataclass(frozen=True, slots=True)
class Has:
    """`has(operand.field)`."""

    operand: Expr
    field: str


@dataclass(frozen=True, slots=True)
class Call:
    """`function(args)` or `target.function(args)`. In `sets.contains(a, b)` the target is `Name("sets")`.

    Operators have CEL's names: `_&&_`, `_==_`, `!_`, `-_`, `@in`, `_?_:_`, `_[_]`, `_[?_]`, and `_?._` for `a.?b`.
    """

    function: str
    args: tuple[Expr, ...]
    target: Expr | None = None


@dataclass(frozen=True, slots=True)
class Macro:
    """`target.name(variables, args)`: all, exists, exists_one, map, filter, optMap and the like."""

    name: str
    target: Expr
    variables: tuple[str, ...]
    args: tuple[Expr, ...]
    """The body, after the filter if there is one."""


@dataclass(frozen=True, slots=True)
class ListOf:
    """A list literal: `[a, b]`."""

    items: tuple[Expr, ...]
    optional: frozenset[int] = frozenset()
    """The places of the items written `?item`."""


@dataclass(frozen=True, slots=True)
class MapOf:
    """A map literal: `{key: value}`."""

    keys: tuple[Expr, ...]
    values: tuple[Expr, ...]
    optional: frozenset[int] = frozenset()
    """The places of the entries written `?key: value`."""


Expr = Literal | Name | Select | Has | Call | Macro | ListOf | MapOf


def children(expr: Expr) -> tuple[Expr, ...]:
    """Return the expressions directly inside this one, a target before its arguments."""
    match expr:
        case Select() | Has():
            return (expr.operand,)
        case Call() | Macro():
            return expr.args if expr.target is None else (expr.target, *expr.args)
        case ListOf():
            return expr.items
        case MapOf():
            return (*expr.keys, *expr.values)
    return ()


def map_children(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Return the expression with each of its children changed, in their order."""
    match expr:
        case Select() | Has():
            return replace(expr, operand=change(expr.operand))
        case Call():
            return replace(expr, target=expr.target and change(expr.target), args=tuple(map(change, expr.args)))
        case Macro():
            return replace(expr, target=change(expr.target), args=tuple(map(change, expr.args)))
        case ListOf():
            return replace(expr, items=tuple(map(change, expr.items)))
        case MapOf():
            return replace(expr, keys=tuple(map(change, expr.keys)), values=tuple(map(change, expr.values)))
    return expr


def walk(expr: Expr) -> Iterator[Expr]:
    """Yield the expression and all that is in it."""
    yield expr
    for child in children(expr):
        yield from walk(child)


def free_names(expr: Expr) -> frozenset[str]:
    """Return the names that no macro binds. A rule is a transition rule if `oldSelf` is among them."""
    if isinstance(expr, Name):
        return frozenset({expr.name})
    if isinstance(expr, Macro):
        inside = frozenset[str]().union(*map(free_names, expr.args))
        return free_names(expr.target) | (inside - set(expr.variables))
    return frozenset[str]().union(*map(free_names, children(expr)))
