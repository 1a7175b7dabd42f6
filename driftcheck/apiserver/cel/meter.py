"""Count what one run of a rule costs on a value, as the server does while it runs the rule.

The CEL library does not count, so the rule is followed here, far enough to know which branches and items it visits.
A result that is not worked out here is `UNSURE`. The count then goes on by the dearer way, and is no longer exact.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from driftcheck.apiserver.cel.budget import RULE_COST_LIMIT, RunCost
from driftcheck.apiserver.cel.call_costs import NEW_LIST, NEW_MAP
from driftcheck.apiserver.cel.metered_calls import UNSURE, Unsure, call_cost, call_result
from driftcheck.apiserver.cel.names import unescape
from driftcheck.apiserver.cel.tree import Call, Expr, Has, ListOf, Literal, Macro, MapOf, Name, Select, children

_Scope = dict[str, Any]
"""The variables by name. The count is among them, under the empty name."""
_Step = Callable[[_Scope], Any]
_QUALIFIED = ("sets.", "optional.", "format.", "lists.range", "strings.quote", "ip.isCanonical")
_LOOKUPS = ("_[_]", "_[?_]", "_?._")
# What a macro's own loop costs for each item, and once at its end.
_LOOP_COSTS = {"all": (3, 1), "exists": (4, 1), "exists_one": (0, 2), "existsOne": (0, 2)}
_APPEND_COST = 2 + NEW_LIST


class _OverLimitError(Exception):
    pass


class _Count:
    """The cost so far of one run."""

    def __init__(self) -> None:
        self.cost, self.is_exact = 0, True


class CostMeter:
    """A rule, prepared once to have its cost counted on many values."""

    def __init__(self, rule: Expr) -> None:
        self._run = _prepare(rule)

    def measure(self, value: Any, old: Any) -> RunCost:
        """Count the cost of the rule with these values for `self` and `oldSelf`."""
        count = _Count()
        with suppress(_OverLimitError):
            self._run({"self": value, "oldSelf": UNSURE if old is None else old, "": count})
        return RunCost(count.cost, count.is_exact)


def _prepare(expr: Expr, *, is_branch: bool = False) -> _Step:
    """Turn an expression into a function that counts its cost and returns its value.

    A variable that starts a branch of `?:` is read for free.
    """
    match expr:
        case Literal(value=value):
            return lambda _: value
        case Name(name):
            return _prepare_name(name, 0 if is_branch else 1)
        case Select(operand, field):
            return _prepare_lookup(operand, Literal("string", field), is_branch=is_branch)
        case Has(operand, field):
            return _prepare_lookup(operand, Literal("string", field), is_test=True)
        case Call(function, (operand, key)) if function in _LOOKUPS:
            return _prepare_lookup(operand, key, is_branch=is_branch)
        case Call("_&&_" | "_||_" as operator, operands):
            return _prepare_logic(map(_prepare, operands), deciding=operator == "_||_")
        case Call("_?_:_", (test, then, otherwise)):
            return _prepare_choice(_prepare(test), _prepare(then, is_branch=True), _prepare(otherwise, is_branch=True))
        case Call(function, args, Name(prefix)) if f"{prefix}.{function}".startswith(_QUALIFIED):
            return _prepare_call(f"{prefix}.{function}", args)
        case Call(function, args, target):
            return _prepare_call(function, (target, *args) if target else args)
        case Macro():
            return _prepare_macro(expr)
    return _prepare_collection(expr)


def _prepare_name(name: str, cost: int) -> _Step:
    def read(scope: _Scope) -> Any:
        scope[""].cost += cost
        return scope.get(name, UNSURE)

    return read


def _prepare_lookup(operand: Expr, key: Expr, *, is_branch: bool = False, is_test: bool = False) -> _Step:
    """Prepare `a.b`, `a[b]` or `has(a.b)`. An optional stands for its value, or is `UNSURE` where it has none."""
    is_path = isinstance(operand, Name | Select) or (isinstance(operand, Call) and operand.function in _LOOKUPS)
    cost = (not is_test) + (not is_path and not is_branch)
    get_holder, get_key = _prepare(operand, is_branch=is_branch and is_path), _prepare(key, is_branch=True)

    def look_up(scope: _Scope) -> Any:
        holder, name = get_holder(scope), get_key(scope)
        scope[""].cost += cost
        if type(holder) is dict and type(name) is str:
            found = holder[name] if name in holder else holder.get(unescape(name))
            return found is not None if is_test else UNSURE if found is None else found
        if type(holder) is list and type(name) is int and 0 <= name < len(holder):
            return holder[name]
        return holder if type(holder) is Unsure else UNSURE

    return look_up


def _prepare_logic(operands: Iterable[_Step], *, deciding: bool) -> _Step:
    left, right = operands

    def decide(scope: _Scope) -> Any:
        if (first := left(scope)) is deciding:
            return deciding
        if type(first) is bool:
            return right(scope)
        scope[""].is_exact = False
        return deciding if right(scope) is deciding else UNSURE

    return decide


def _prepare_choice(test: _Step, then: _Step, otherwise: _Step) -> _Step:
    def choose(scope: _Scope) -> Any:
        if type(holds := test(scope)) is bool:
            return then(scope) if holds else otherwise(scope)
        scope[""].is_exact = False
        return Unsure.made_from([then(scope), otherwise(scope)])

    return choose


def _prepare_call(function: str, operands: tuple[Expr, ...]) -> _Step:
    steps = [_prepare(operand) for operand in operands]
    # The server turns a list of constants into a set, in which a look-up is free.
    is_free = function == "@in" and _is_constant(operands[1])

    def call(scope: _Scope) -> Any:
        values = [step(scope) for step in steps]
        if not is_free:
            cost, is_exact = call_cost(function, values)
            count = scope[""]
            count.cost += cost
            count.is_exact &= is_exact
        return call_result(function, values)

    return call


def _is_constant(expr: Expr) -> bool:
    return all(map(_is_constant, children(expr))) if isinstance(expr, ListOf | MapOf) else isinstance(expr, Literal)


def _prepare_collection(expr: ListOf | MapOf) -> _Step:
    is_list = isinstance(expr, ListOf)
    steps = [_prepare(part) for part in children(expr)]
    cost = 0 if _is_constant(expr) else NEW_LIST if is_list else NEW_MAP

    def build(scope: _Scope) -> Any:
        scope[""].cost += cost
        values = [step(scope) for step in steps]
        return values if is_list and not expr.optional else Unsure.made_from([values])

    return build


def _prepare_macro(macro: Macro) -> _Step:
    get_target, (*tests, body) = _prepare(macro.target), map(_prepare, macro.args)
    name, variables = macro.name, macro.variables
    deciding = {"all": False, "exists": True}.get(name)
    item_cost, end_cost = _LOOP_COSTS.get(name, (0, 1))
    is_known = name in (*_LOOP_COSTS, "filter", "map", "transformList")

    def loop(outer: _Scope) -> Any:
        target, scope, count = get_target(outer), dict(outer), outer[""]
        count.is_exact &= is_known and type(target) is not Unsure
        entries = [(0, target)] if name in ("optMap", "optFlatMap") else _list_entries(target)
        kept, is_sure = [], is_known and type(target) is not Unsure
        count.cost += end_cost
        for number, (key, item) in enumerate(entries, 1):
            if count.cost > RULE_COST_LIMIT:
                raise _OverLimitError
            scope[variables[-1]] = key if type(target) is dict and len(variables) == 1 else item
            if len(variables) == 2:
                scope[variables[0]] = key
            count.cost += item_cost
            verdict = tests[0](scope) if tests else True
            result = body(scope) if verdict is not False else None
            if name in _LOOP_COSTS or name == "filter":
                verdict, result = result, scope[variables[0]]
            if verdict is deciding:
                # The loop looks at its condition once more. In a map, Go chooses the order of the items.
                count.cost += (item_cost - 1) * (number < len(entries))
                count.is_exact &= type(target) is not dict
                return deciding
            if type(verdict) is not bool:
                is_sure = count.is_exact = False
            if deciding is None and verdict is not False:
                count.cost += 2 if name in _LOOP_COSTS else _APPEND_COST + (name == "filter")
                kept.append(result)
        if not is_sure:
            return UNSURE if name in _LOOP_COSTS else Unsure.made_from([kept])
        return not deciding if deciding is not None else len(kept) == 1 if name in _LOOP_COSTS else kept

    return loop


def _list_entries(target: Any) -> list[tuple[Any, Any]]:
    """Return the keys or indexes of what a macro goes through, each with its value."""
    if type(target) is Unsure:
        return [(UNSURE, UNSURE)] * target.size
    return list(target.items() if isinstance(target, dict) else enumerate(target) if isinstance(target, list) else ())
