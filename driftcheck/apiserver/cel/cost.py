"""Estimate the most that one run of a rule can cost, as the server does. Its quirks decide, so they are kept."""

from __future__ import annotations

from functools import reduce

from driftcheck.apiserver.cel.call_costs import NEW_LIST, NEW_MAP, Operands, estimate_call, estimate_sort
from driftcheck.apiserver.cel.checker import TypedExpr
from driftcheck.apiserver.cel.schema_types import CelNode
from driftcheck.apiserver.cel.sizes import (
    EMPTY,
    LARGEST,
    NO_PATH,
    ONE,
    UNKNOWN,
    EntrySizes,
    Estimate,
    SizeRange,
    merge_entry_sizes,
)
from driftcheck.apiserver.cel.tree import Has, ListOf, Literal, Macro, MapOf, Name, Select
from driftcheck.apiserver.cel.types import DYN, Type
from driftcheck.versions import KubeVersion

_SCALARS = frozenset({"bool", "int", "uint", "double", "duration", "timestamp"})
_WITHOUT_FIELDS = frozenset({"dyn", "optional"})
# What a macro's own loop costs: once, and for each item.
_LOOPS = {
    "all": (1, 3),
    "exists": (1, 4),
    **dict.fromkeys(("exists_one", "existsOne"), (2, 2)),
    **dict.fromkeys(("map", "transformList", "sortBy"), (NEW_LIST + 1, NEW_LIST + 2)),
    "filter": (NEW_LIST + 1, NEW_LIST + 3),
    "transformMap": (NEW_MAP + 1, 3),
    "transformMapEntry": (NEW_MAP + 1, 2),
}

Scope = dict[str, Estimate]
"""Each macro variable, with what is known about it."""


class CostEstimator:
    """The cost estimator for expressions at one node. It takes the node `as_if_small` to have a size of 1."""

    def __init__(self, node: CelNode, kube: KubeVersion, as_if_small: CelNode | None = None) -> None:
        self._node, self._kube, self._small = node, kube, as_if_small
        self._follows_sizes = kube >= (1, 33)
        """From 1.33 a size is looked up at once, and is followed through the lists that a rule makes."""
        self.consulted: dict[CelNode, None] = {}
        """The nodes whose size was looked up."""

    def cost(self, typed: TypedExpr) -> int:
        """Return the most that one run of the expression can cost."""
        return min(self._estimate(typed, {}).cost, LARGEST)

    def _estimate(self, typed: TypedExpr, scope: Scope) -> Estimate:
        """Estimate the cost and size of one part of an expression."""
        match typed.expr:
            case Literal(value=constant):
                length = len(constant) if isinstance(constant, str | bytes) else 1
                return Estimate(typed, 0, size=SizeRange(length, length))
            case Name(name) if name in scope:
                return self._estimate_variable(typed, scope[name])
            case Name(name):
                return Estimate(typed, 1, NO_PATH.then(name))
            case Has():
                return Estimate(typed, self._estimate(typed.parts[0], scope).cost)
            case Select(field=field):
                operand = self._estimate(typed.parts[0], scope)
                cost = operand.cost + (operand.typed.type.name not in _WITHOUT_FIELDS)
                return Estimate(typed, cost, operand.path.then(field))
            case ListOf() | MapOf():
                return self._estimate_literal(typed, scope)
            case Macro(name="optMap" | "optFlatMap") as macro:
                return self._estimate_opt_map(typed, macro, scope)
            case Macro() as macro:
                return self._estimate_loop(typed, macro, scope)
        return self._estimate_call(typed, scope)

    def _estimate_variable(self, typed: TypedExpr, bound: Estimate) -> Estimate:
        if self._follows_sizes:
            return Estimate(typed, 1, bound.path, size_as_item=bound.size_as_item)
        # Before 1.33 the scope holds the list or map itself.
        step = {"list": "@items", "map": "@keys"}.get(bound.typed.type.name)
        return Estimate(typed, 1, bound.path.then(step) if step else NO_PATH)

    def _estimate_literal(self, typed: TypedExpr, scope: Scope) -> Estimate:
        """Estimate a list or map literal."""
        values = [self._estimate_operand(part, scope) for part in typed.parts]
        sizes, cost = [self._size(value) for value in values], sum(value.cost for value in values)
        count = len(values) if isinstance(typed.expr, ListOf) else len(values) // 2
        keys, items = (reduce(SizeRange.union, side) if side else EMPTY for side in (sizes[:count], sizes[-count:]))
        entries = EntrySizes(ONE if isinstance(typed.expr, ListOf) else keys, items) if self._follows_sizes else None
        cost += NEW_LIST if isinstance(typed.expr, ListOf) else NEW_MAP
        return Estimate(typed, cost, size=SizeRange(count, count), entries=entries)

    def _estimate_operand(self, typed: TypedExpr, scope: Scope) -> Estimate:
        """Estimate an operand and, from Kubernetes 1.33, look up its size at once."""
        value = self._estimate(typed, scope)
        if self._follows_sizes:
            value.size = self._known_size(value)
        return value

    def _estimate_call(self, typed: TypedExpr, scope: Scope) -> Estimate:
        has_target = bool(typed.overloads) and typed.overloads[0].is_method
        values = [self._estimate_operand(part, scope) for part in typed.parts[has_target:]]
        if has_target:
            values.insert(0, self._estimate_operand(typed.parts[0], scope))
        costs = [value.cost for value in values]
        match typed.function:
            case "_&&_" | "_||_":
                return Estimate(typed, sum(costs))
            case "_?_:_":
                size = self._size(values[1]).union(self._size(values[2]))
                entries = merge_entry_sizes(values[1].entries, values[2].entries)
                return Estimate(typed, costs[0] + max(costs[1:]), size=size, entries=entries)
            case "dyn" if self._follows_sizes:
                return Estimate(typed, 1 + costs[0], size=values[0].size, entries=values[0].entries)
        return self._add_call_cost(Estimate(typed, sum(costs)), values)

    def _add_call_cost(self, result: Estimate, values: list[Estimate]) -> Estimate:
        """Add the cost of the dearest overload to a call's estimate, and work out the size of its result."""
        function = result.typed.function
        operands = Operands(values, lambda at: self._size(values[at]), lambda at: self._item_size(values[at]))
        costs = []
        for overload in result.typed.overloads:
            cost, size = estimate_call(function, overload, operands, self._kube)
            costs.append(cost)
            if size:
                result.size = size.union(result.size or size)
            container = overload.params[0].name if overload.params else ""
            if function == "_[_]" and container != "optional":
                result.size = values[0].entries.values if values[0].entries else None
                result.path = values[0].path.then("@items" if container == "list" else "@values")
            if function == "_+_":
                result.entries = merge_entry_sizes(values[0].entries, values[1].entries)
            if self._follows_sizes:
                result.size = self._known_size(result)
        result.cost = min(result.cost + max(costs, default=1), LARGEST)
        return result

    def _estimate_loop(self, typed: TypedExpr, macro: Macro, scope: Scope) -> Estimate:
        """Estimate a macro that loops over a list or a map."""
        sorts = macro.name == "sortBy"
        target = (self._estimate_operand if sorts else self._estimate)(typed.parts[0], scope)
        inner = scope | self._loop_variables(macro, target)
        args = [self._estimate_operand(part, inner) for part in typed.parts[1:]]
        if macro.name == "filter":
            args.append(self._estimate_operand(TypedExpr(Name(macro.variables[0]), typed.type.params[0]), inner))
        once, each = _LOOPS[macro.name]
        count = self._size(target)
        each += sum(arg.cost for arg in args[: len(macro.args)])
        cost = min(target.cost + once + count.most * each, LARGEST)
        if sorts:
            extra, size = estimate_sort(count.most, args[0].typed.type.name)
            return Estimate(typed, cost + NEW_LIST + 2 + extra, size=size)
        if not self._follows_sizes:
            return Estimate(typed, cost, size=count if self._kube >= (1, 30) else None)
        entries = EntrySizes(ONE, EMPTY.union(self._size(args[-1]))) if typed.type.name == "list" else None
        return Estimate(typed, cost, size=count if typed.type.params else ONE, entries=entries)

    def _loop_variables(self, macro: Macro, target: Estimate) -> Scope:
        """Return what is known about each variable of a macro."""
        if not self._follows_sizes:
            return dict.fromkeys(macro.variables, target)
        keys, values = target.entries or (None, None)
        if target.typed.type.name == "list":
            places = [("@indices", keys), ("@items", values)][-len(macro.variables) :]
        else:
            places = [("@keys", keys), ("@values", values)][: len(macro.variables)]
        return {
            name: Estimate(target.typed, 0, target.path.then(step), size_as_item=size)
            for name, (step, size) in zip(macro.variables, places, strict=True)
        }

    def _estimate_opt_map(self, typed: TypedExpr, macro: Macro, scope: Scope) -> Estimate:
        """Estimate optMap or optFlatMap. The server writes the target out twice: to ask for a value, and to take it."""
        target, [name] = self._estimate(typed.parts[0], scope), macro.variables
        inner = scope | {name: Estimate(TypedExpr(Name(name), DYN), 0)} if self._follows_sizes else scope
        cost = 2 * (target.cost + 1) + NEW_LIST + self._estimate(typed.parts[1], inner).cost + (macro.name == "optMap")
        return Estimate(typed, cost)

    def _size(self, value: Estimate) -> SizeRange:
        """Return the value's size, which is unbounded if nothing is known of it."""
        return self._known_size(value) or UNKNOWN

    def _known_size(self, value: Estimate) -> SizeRange | None:
        if size := value.size or self._size_at(value.path.names):
            return size
        return ONE if self._is_scalar(value.typed.type) else value.size_as_item

    def _item_size(self, value: Estimate) -> SizeRange:
        return (self._size_at([*value.path.names, "@items"]) if value.path.length else None) or UNKNOWN

    def _is_scalar(self, kind: Type) -> bool:
        is_optional = kind.name == "optional" and self._follows_sizes
        return self._is_scalar(kind.params[0]) if is_optional else kind.name in _SCALARS

    def _size_at(self, names: list[str]) -> SizeRange | None:
        """Look up the size of the schema node at a path. The first name is taken for `self`, whatever it is."""
        node = self._node if names else None
        for index, name in enumerate(names[1:], 2):
            if node and name == "@keys":  # The server takes a map's keys to be empty.
                return EMPTY if index == len(names) and node.type and node.type.name == "map" else None
            node = node and (node.element if name in ("@items", "@values") else node.field(name))
        if not node:
            return None
        self.consulted[node] = None
        return SizeRange(0, 1 if node is self._small else node.most_elements)
