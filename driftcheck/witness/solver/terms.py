"""Terms: CEL expressions whose variables are replaced by the places and values that they stand for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Call, Expr, ListOf, Literal, Macro, Name, Select, map_children, walk
from driftcheck.model import Schema
from driftcheck.values import canonical_json
from driftcheck.witness.solver.formulas import Formula, ValuePath

ERROR: Any = object()
"""The outcome of a term that fails on the server."""
NOT_KNOWN: Any = object()
"""The outcome of a term that cannot be run here."""
_LITERAL_KINDS = {str: "string", bool: "bool", int: "int", float: "double"}


@dataclass(frozen=True, slots=True)
class ValuePlace(Name):
    """A term for a value in the object. Its name is empty, unless the reader reads it differently than the writer."""

    path: ValuePath
    writer: Schema = field(compare=False, repr=False)
    """Its node in the schema that accepts the object."""
    reader: Schema = field(compare=False, repr=False)
    """Its node in the schema whose checks look at it."""
    below: dict[str | int, ValuePlace | None] = field(default_factory=dict, init=False, compare=False, repr=False)
    """The places one step down, as far as they were asked for."""


@dataclass(frozen=True, slots=True)
class KnownValue(Name):
    """A term for a default or an enum's value that no literal can express. Its name tells it from any other."""

    value: Any = field(compare=False, repr=False)
    reader: Schema = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class ConditionList(ListOf):
    """A term for a list of conditions, such as `[has(self.a), has(self.b)]`."""

    outcomes: tuple[tuple[Formula, Expr], ...] = field(compare=False, repr=False, kw_only=True)
    """What each item comes to, and when. The outcomes of one item exclude each other, so they can be counted."""


def build_constant(value: Any, node: Schema) -> Expr:
    """Build the term for a constant of this schema: a literal where possible, and otherwise a `KnownValue`."""
    if type(value) in _LITERAL_KINDS and nodes.cel_type(node) not in nodes.CONVERTED:
        return literal(float(value) if node.get("type") == "number" else value)
    return KnownValue(canonical_json([value, nodes.cel_type(node), node.get(nodes.LIST_TYPE)]), value, node)


def literal(value: str | float) -> Literal:
    """Build the literal for a Python string, boolean or number."""
    return Literal(_LITERAL_KINDS[type(value)], value)


def is_plain(term: Expr) -> bool:
    """Tell whether the term is a place with a scalar, which CEL compares as it was written."""
    return isinstance(term, ValuePlace) and nodes.cel_type(term.reader) not in (*nodes.CONVERTED, "array", "object")


def subject_of(term: Expr) -> ValuePath | Expr:
    """Return what a test of the term is about: a plain scalar's path, so that keywords and rules agree, or the term."""
    return term.path if isinstance(term, ValuePlace) and is_plain(term) else term


def places_in(term: Expr) -> list[ValuePlace]:
    """Return the distinct places that a term reads."""
    return list(dict.fromkeys(part for part in walk(term) if isinstance(part, ValuePlace)))


def to_term(expr: Expr, scope: dict[str, Expr], depth: int = 0) -> Expr:
    """Replace an expression's variables from `scope`. A macro's are named by depth, so their own names do not count."""
    if type(expr) is Name:
        return scope.get(expr.name, expr)
    if not isinstance(expr, Macro):
        return map_children(expr, lambda part: to_term(part, scope, depth))
    names = tuple(f"v{depth + at}" for at in range(len(expr.variables)))
    inner = scope | dict(zip(expr.variables, map(Name, names), strict=True))
    body = tuple(to_term(arg, inner, depth + len(names)) for arg in expr.args)
    return Macro(expr.name, to_term(expr.target, scope, depth), names, body)


def build_runner(term: Expr) -> Callable[[Callable[[ValuePlace], Any]], Any]:
    """Build a function from the values of the term's places to its outcome. The CEL library does the work."""
    from driftcheck.apiserver.cel.program import CelProgram, RuleFailedError, bind_variables  # noqa: PLC0415
    from driftcheck.apiserver.cel.values import CannotRunError  # noqa: PLC0415

    leaves = dict.fromkeys(part for part in walk(term) if isinstance(part, ValuePlace | KnownValue))
    fields = {leaf: f"f{number}" for number, leaf in enumerate(leaves)}
    node = {"type": "object", "properties": {name: leaf.reader for leaf, name in fields.items()}}

    def as_rule(part: Expr) -> Expr:
        if isinstance(part, ValuePlace | KnownValue):
            return Select(Name("self"), fields[part])
        return map_children(part, as_rule)

    try:
        program = CelProgram(as_rule(term), node)
    except CannotRunError:
        return lambda _: NOT_KNOWN

    def run(value_at: Callable[[ValuePlace], Any]) -> Any:
        values = {name: leaf.value if isinstance(leaf, KnownValue) else value_at(leaf) for leaf, name in fields.items()}
        try:
            return program.run(bind_variables(values, None, node, program.reads))
        except RuleFailedError:
            return ERROR
        except CannotRunError:
            return NOT_KNOWN

    return run


@lru_cache(maxsize=4096)
def fold_constant(term: Expr) -> Expr | None:
    """Evaluate a term with no place in it, to a literal where it comes to one. Return None if it fails."""
    outcome = build_runner(term)(lambda _: None)
    if outcome is ERROR:
        return None
    # The library's own types, such as a URL, come back as text.
    is_literal = type(outcome) in (bool, int, float) or (type(outcome) is str and not _makes_a_type(term))
    return literal(outcome) if is_literal else term


def _makes_a_type(term: Expr) -> bool:
    """Tell whether the term gives one of Kubernetes' own types, such as a URL, which comes back as text."""
    return isinstance(term, Call) and term.function in ("url", "ip", "cidr", "semver", "masked")
