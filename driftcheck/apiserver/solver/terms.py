"""A term is a CEL expression whose variables have given way to the values that they stand for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Call, Expr, Has, ListOf, Literal, Macro, MapOf, Name, Select, walk
from driftcheck.apiserver.solver.formulas import Path
from driftcheck.model import Schema
from driftcheck.values import identity

ERROR: Any = object()
"""The outcome of a term that fails on the server."""
NOT_KNOWN: Any = object()
"""The outcome of a term that cannot be run here."""
_LITERAL_KINDS = {str: "string", bool: "bool", int: "int", float: "double"}


@dataclass(frozen=True, slots=True)
class Place(Name):
    """A value in the object. Its name is empty, unless its reader sees something else in it than the writer does."""

    path: Path
    writer: Schema = field(compare=False, repr=False)
    """Its node in the schema that accepts the object."""
    reader: Schema = field(compare=False, repr=False)
    """Its node in the schema whose checks look at it."""


@dataclass(frozen=True, slots=True)
class Known(Name):
    """A default, or a value from an enum, that is more than a literal. Its name tells it from any other."""

    value: Any = field(compare=False, repr=False)
    reader: Schema = field(compare=False, repr=False)


def known(value: Any, node: Schema) -> Expr:
    if type(value) in _LITERAL_KINDS and nodes.cel_type(node) not in nodes.CONVERTED:
        return literal(float(value) if node.get("type") == "number" else value)
    return Known(identity([value, nodes.cel_type(node), node.get(nodes.LIST_TYPE)]), value, node)


def literal(value: str | float) -> Literal:
    return Literal(_LITERAL_KINDS[type(value)], value)


def is_plain(term: Expr) -> bool:
    """It is a place with a scalar, which CEL compares as it was written."""
    return isinstance(term, Place) and nodes.cel_type(term.reader) not in (*nodes.CONVERTED, "array", "object")


def subject_of(term: Expr) -> Path | Expr:
    """What a test of the term is about, so that keywords and rules speak of the same thing."""
    return term.path if isinstance(term, Place) and is_plain(term) else term


def places_in(term: Expr) -> list[Place]:
    return list(dict.fromkeys(part for part in walk(term) if isinstance(part, Place)))


def rebuilt(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The expression with each of its children changed, in their order."""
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


def closed(expr: Expr, scope: dict[str, Expr], depth: int = 0) -> Expr:
    """The expression as one term. A macro's variables are named by their depth, so their own names do not count."""
    if type(expr) is Name:
        return scope.get(expr.name, expr)
    if not isinstance(expr, Macro):
        return rebuilt(expr, lambda part: closed(part, scope, depth))
    names = tuple(f"v{depth + at}" for at in range(len(expr.variables)))
    inner = scope | dict(zip(expr.variables, map(Name, names), strict=True))
    body = tuple(closed(arg, inner, depth + len(names)) for arg in expr.args)
    return Macro(expr.name, closed(expr.target, scope, depth), names, body)


def runner(term: Expr) -> Callable[[Callable[[Place], Any]], Any]:
    """A function from the values of the term's places to its outcome. The CEL library does the work."""
    from driftcheck.apiserver.cel.program import FailedError, Program, bind
    from driftcheck.apiserver.cel.values import CannotRunError

    leaves = dict.fromkeys(part for part in walk(term) if isinstance(part, Place | Known))
    fields = {leaf: f"f{number}" for number, leaf in enumerate(leaves)}
    node = {"type": "object", "properties": {name: leaf.reader for leaf, name in fields.items()}}

    def as_rule(part: Expr) -> Expr:
        return Select(Name("self"), fields[part]) if isinstance(part, Place | Known) else rebuilt(part, as_rule)

    try:
        program = Program(as_rule(term), node)
    except CannotRunError:
        return lambda _: NOT_KNOWN

    def run(value_at: Callable[[Place], Any]) -> Any:
        values = {name: leaf.value if isinstance(leaf, Known) else value_at(leaf) for leaf, name in fields.items()}
        try:
            return program.run(bind(values, None, node, program.reads))
        except FailedError:
            return ERROR
        except CannotRunError:
            return NOT_KNOWN

    return run


@lru_cache(maxsize=4096)
def folded(term: Expr) -> Expr | None:
    """A term with no place in it, as a literal where it comes to one. None where it fails."""
    outcome = runner(term)(lambda _: None)
    if outcome is ERROR:
        return None
    # The library's own types, such as a URL, come back as text.
    is_literal = type(outcome) in (bool, int, float) or (type(outcome) is str and not _makes_a_type(term))
    return literal(outcome) if is_literal else term


def _makes_a_type(term: Expr) -> bool:
    return isinstance(term, Call) and term.function in ("url", "ip", "cidr", "semver", "masked")
