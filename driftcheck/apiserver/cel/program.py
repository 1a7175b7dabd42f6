"""Run one CEL rule with the CEL library."""

from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel

from driftcheck.apiserver.cel.library.table import FUNCTIONS
from driftcheck.apiserver.cel.lowering import BRIDGE, OLD, PLAIN_OLD, lower_rule
from driftcheck.apiserver.cel.syntax import UnreadableRuleError, parse
from driftcheck.apiserver.cel.tree import Expr, Macro, Name, children, free_names
from driftcheck.apiserver.cel.values import PLAIN_JSON, CannotRunError, Reads, to_cel_value
from driftcheck.apiserver.nodes import RULES
from driftcheck.model import Schema

_EXTENSIONS = ("strings", "optional", "sets", "lists", "two-var-comprehensions")
MOST_STEPS = 10_000
"""The library's limit on the steps of all macros in one run."""
_MOST_COPIES = 100_000
_NOT_KNOWN = "not known: "
"""Starts an error that the server would not have. Like any error, it is lost where `||` or `&&` can do without."""
_LIBRARY_LACKS = (
    "Invalid map key type",
    "No matching overloads found : int(duration)",
    "No matching overloads found : @in",
)
"""Errors for what the server's CEL can do."""


class RuleFailedError(Exception):
    """The rule ends in an error on the server too, as when it reads a field that is not set."""


class TooManyStepsError(CannotRunError):
    """The library stopped at its own limit, which the server does not have."""


class CelProgram:
    """A rule, ready for the values of one schema node. Raises CannotRunError."""

    def __init__(self, rule: str | Expr, node: Schema, *, is_old_optional: bool = False) -> None:
        try:
            tree = parse(rule) if isinstance(rule, str) else rule
        except UnreadableRuleError as error:
            raise CannotRunError(str(error)) from None
        _check_growth(tree, {})
        names = free_names(tree)
        self.uses_self, self.uses_old = "self" in names, "oldSelf" in names
        text, self.reads = lower_rule(tree, node, is_old_optional=is_old_optional)
        self._expression = _compile_text(text)

    def run(self, variables: cel.Activation) -> Any:
        """Evaluate the rule and return its value. Raises RuleFailedError or CannotRunError."""
        try:
            result = self._expression.eval(variables)
            value = result.plain_value()
        except RuntimeError as error:
            if "Iteration budget" in str(error):
                raise TooManyStepsError(f"it takes over {MOST_STEPS:,} steps that cannot be run in parts") from None
            raise CannotRunError(_describe_error(error)) from None
        if type(value) is not str or result.type() != cel.Type.ERROR:
            return value
        status, _, reason = value.partition(": ")
        if status == "ABORTED":  # The library turns every exception in our functions into a value.
            raise KeyboardInterrupt
        if reason.startswith(_NOT_KNOWN):
            raise CannotRunError(reason.removeprefix(_NOT_KNOWN))
        if reason.startswith(_LIBRARY_LACKS):
            raise CannotRunError(_describe_error(reason))
        raise RuleFailedError(reason.replace("Key not found in map :", "no such key:"))


def bind_variables(value: Any, old: Any, node: Schema, reads: Reads) -> cel.Activation:
    """Bind `self` and `oldSelf`, which is absent if `old` is None. Raises CannotRunError."""
    earlier = [] if old is None else [to_cel_value(old, node, reads)]
    is_plain_read = old is not None and any("optionalOldSelf" in rule for rule in node.get(RULES, ()))
    plain = [to_cel_value(old, PLAIN_JSON, None)] if is_plain_read else []
    return _build_environment().Activation({"self": to_cel_value(value, node, reads), OLD: earlier, PLAIN_OLD: plain})


def _check_growth(expr: Expr, bound: dict[str, int]) -> int:
    """Count how many copies of its inputs a value can hold, and raise if many: the library has no limit on memory."""
    if isinstance(expr, Name):
        return bound.get(expr.name, 1)
    if not isinstance(expr, Macro):
        return sum(_check_growth(part, bound) for part in children(expr)) or 1
    item = _check_growth(expr.target, bound)
    copies = max(item, *(_check_growth(arg, bound | dict.fromkeys(expr.variables, item)) for arg in expr.args))
    if copies > _MOST_COPIES:
        raise CannotRunError("its values could grow too large")
    return 1 if expr.name in ("all", "exists", "exists_one", "existsOne") else copies


@lru_cache(maxsize=20_000)
def _compile_text(text: str) -> cel.Expression:
    try:
        return _build_environment().compile(text, disable_check=True)
    except RuntimeError as error:
        is_deep = "recursion limit" in str(error)
        raise CannotRunError("it is nested too deeply" if is_deep else _describe_error(error)) from None


def _describe_error(error: Exception | str) -> str:
    return "the CEL library says " + str(error).partition("\n")[0][:200]


def _call_function(name: str, arguments: list[Any]) -> Any:
    """Call one of the functions that are implemented in Python, on behalf of the CEL library."""
    try:
        return FUNCTIONS[name](*arguments)
    except CannotRunError as error:
        raise ValueError(f"{_NOT_KNOWN}{error}") from None
    except (TypeError, AttributeError):
        raise ValueError(f"no such overload of {name.lstrip('@')}") from None


@cache
def _build_environment() -> cel.Env:
    config = cel.NewEnvConfigFromYaml(f"extensions: {[{'name': name} for name in _EXTENSIONS]}")
    ours = cel.Overload(BRIDGE, cel.Type.DYN, [cel.Type.STRING, cel.Type.LIST], impl=_call_function)
    variables = dict.fromkeys(("self", OLD, PLAIN_OLD), cel.Type.DYN)
    return cel.NewEnv(config=config, variables=variables, functions=[cel.FunctionDecl(BRIDGE, [ours])])
