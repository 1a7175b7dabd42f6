"""Compile one CEL expression at one schema node as the server does, and estimate the cost of a run."""

from __future__ import annotations

from typing import NamedTuple

from driftcheck.apiserver.cel.checker import CompileError, TypeChecker, TypedExpr
from driftcheck.apiserver.cel.cost import CostEstimator
from driftcheck.apiserver.cel.declarations import CelEnvironment
from driftcheck.apiserver.cel.literals import find_literal_error
from driftcheck.apiserver.cel.schema_types import CelNode
from driftcheck.apiserver.cel.syntax import MalformedRuleError, UnreadableRuleError, parse
from driftcheck.apiserver.cel.tree import Literal, free_names
from driftcheck.apiserver.cel.types import CelUndecidedError

_MOST_BOUNDS_TRIED = 8


class Expression(NamedTuple):
    """A rule or a messageExpression, with the schema node at which it stands."""

    text: str
    node: CelNode
    result: str
    """The type that it must have."""
    is_old_optional: bool


class CompiledExpr(NamedTuple):
    """An expression that the server accepts, with its types and the cost of one run."""

    typed: TypedExpr
    cost: int
    uses_old: bool


def compile_expression(expression: Expression, environment: CelEnvironment) -> CompiledExpr:
    """Parse, type-check and cost an expression.

    Raises CompileError if the server refuses it, and CelUndecidedError if that is not sure.
    """
    text, node, result, is_old_optional = expression
    if not node.type:
        raise CompileError("a rule cannot stand on a node that has no type, or whose items have none")
    try:
        tree = parse(text)
        parts = TypeChecker(node, environment, len(text)).check(tree, is_old_optional=is_old_optional)
    except MalformedRuleError as error:
        raise CompileError(str(error)) from None
    except UnreadableRuleError as error:
        raise CelUndecidedError(str(error)) from None
    except RecursionError:
        raise CelUndecidedError("its types are nested too deeply") from None
    whole = parts[0]
    if _has_quoted_field(text, parts):
        raise CompileError("a field cannot be quoted with backticks. Write - as __dash__, . as __dot__, / as __slash__")
    if fault := find_literal_error(whole, environment):
        raise CompileError(fault)
    if whole.type.name != result:
        raise CompileError(f"its result is of type {whole.type}, and must be a {result}")
    return CompiledExpr(whole, CostEstimator(node, environment.kube).cost(whole), "oldSelf" in free_names(tree))


def _has_quoted_field(text: str, parts: list[TypedExpr]) -> bool:
    """Tell whether a field is in backticks, which our parser accepts, the server's refuses and the tree does
    not show.
    """
    if "`" not in text or "//" in text:
        return False
    return not any("`" in str(part.expr.value) for part in parts if isinstance(part.expr, Literal))


def find_costly_nodes(expression: Expression, found: CompiledExpr, environment: CelEnvironment) -> list[CelNode]:
    """Return the nodes without a size bound that drive the expression's cost, the weightiest first."""
    estimator = CostEstimator(expression.node, environment.kube)
    estimator.cost(found.typed)
    unbounded = [node for node in estimator.consulted if node.missing_bound][:_MOST_BOUNDS_TRIED]
    costs = {node: CostEstimator(expression.node, environment.kube, node).cost(found.typed) for node in unbounded}
    return sorted((node for node in unbounded if costs[node] < 0.95 * found.cost), key=costs.__getitem__)
