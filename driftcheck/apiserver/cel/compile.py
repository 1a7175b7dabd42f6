"""Whether the server takes one expression at one node, and what it estimates a run to cost."""

from __future__ import annotations

from typing import NamedTuple

from driftcheck.apiserver.cel.checker import Checker, CompileError, Typed
from driftcheck.apiserver.cel.cost import Estimator
from driftcheck.apiserver.cel.declarations import Environment
from driftcheck.apiserver.cel.literals import literal_fault
from driftcheck.apiserver.cel.schema_types import Declared
from driftcheck.apiserver.cel.syntax import MalformedError, UnreadableError, parse
from driftcheck.apiserver.cel.tree import Literal, free_names
from driftcheck.apiserver.cel.types import UndecidedError

_MOST_BOUNDS_TRIED = 8


class Expression(NamedTuple):
    """A rule or a messageExpression, where it stands."""

    text: str
    node: Declared
    result: str
    """The type that it must have."""
    is_old_optional: bool


class Compiled(NamedTuple):
    typed: Typed
    cost: int
    uses_old: bool


def compiled(expression: Expression, environment: Environment) -> Compiled:
    """Raises CompileError if the server refuses it, and UndecidedError if that is not sure."""
    text, node, result, is_old_optional = expression
    if not node.type:
        raise CompileError("a rule cannot stand on a node that has no type, or whose items have none")
    try:
        tree = parse(text)
        parts = Checker(node, environment, len(text)).check(tree, is_old_optional=is_old_optional)
    except MalformedError as error:
        raise CompileError(str(error)) from None
    except UnreadableError as error:
        raise UndecidedError(str(error)) from None
    except RecursionError:
        raise UndecidedError("its types are nested too deeply") from None
    whole = parts[0]
    if _has_quoted_field(text, parts):
        raise CompileError("a field cannot be quoted with backticks. Write - as __dash__, . as __dot__, / as __slash__")
    if fault := literal_fault(whole, environment):
        raise CompileError(fault)
    if whole.type.name != result:
        raise CompileError(f"its result is of type {whole.type}, and must be a {result}")
    return Compiled(whole, Estimator(node, environment.kube).cost(whole), "oldSelf" in free_names(tree))


def _has_quoted_field(text: str, parts: list[Typed]) -> bool:
    """Our parser takes these and the server's does not. The tree does not show them."""
    if "`" not in text or "//" in text:
        return False
    return not any("`" in str(part.expr.value) for part in parts if isinstance(part.expr, Literal))


def bounds_that_help(expression: Expression, found: Compiled, environment: Environment) -> list[Declared]:
    """The nodes without a bound whose size drives the cost, the weightiest first."""
    estimator = Estimator(expression.node, environment.kube)
    estimator.cost(found.typed)
    unbounded = [node for node in estimator.consulted if node.missing_bound][:_MOST_BOUNDS_TRIED]
    costs = {node: Estimator(expression.node, environment.kube, node).cost(found.typed) for node in unbounded}
    return sorted((node for node in unbounded if costs[node] < 0.95 * found.cost), key=costs.__getitem__)
