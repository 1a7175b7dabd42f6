"""Rules that take more steps than the CEL library allows in one run, such as one for unique names in a long list.

The library stops after 10,000 steps of macros, and has no setting for it. The server goes on to a cost of 1,000,000.
So each outermost macro is run on a few items at a time, and its result is written back into the rule.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from driftcheck.apiserver.cel.program import RuleFailedError, TooManyStepsError
from driftcheck.apiserver.cel.tree import Call, Expr, ListOf, Literal, Macro, Name, map_children
from driftcheck.apiserver.cel.values import CannotRunError

_MOST_RUNS = 400
_WIDEST_SLICE = 2000
_KEY = "driftcheck_key"
_LITERAL_KINDS = {bool: "bool", int: "int", str: "string"}
_TESTS = ("all", "exists", "exists_one", "existsOne", "filter")
_TRANSFORMS = ("map", "transformList")


class LongRule:
    """One evaluation of a rule, in pieces. `run` evaluates an expression on the rule's `self` and `oldSelf`."""

    def __init__(self, rule: Expr, run: Callable[[Expr], Any]) -> None:
        self._rule, self._run_once = rule, run
        self._runs = 0

    def evaluate(self) -> Any:
        """Return the rule's value. Raises RuleFailedError or CannotRunError, as `CelProgram.run` does."""
        return self._run(self._with_macros_done(self._rule))

    def _run(self, expr: Expr) -> Any:
        self._runs += 1
        if self._runs > _MOST_RUNS:
            raise CannotRunError("the value is so large that the rule takes too many steps")
        return self._run_once(expr)

    def _with_macros_done(self, expr: Expr) -> Expr:
        """Return the expression with each macro that can be run in slices replaced by its result."""
        if not isinstance(expr, Macro):
            return map_children(expr, self._with_macros_done)
        if expr.name not in (*_TESTS, *_TRANSFORMS) or len(expr.args) != 1:
            return expr
        try:
            try:
                items = self._run(expr.target)
            except TooManyStepsError:
                expr = replace(expr, target=self._with_macros_done(expr.target))
                items = self._run(expr.target)
        except RuleFailedError:
            return expr  # It fails before its first step, or stands behind a has().
        return self._result_of(_Loop(expr, items)) if isinstance(items, list | dict) else expr

    def _result_of(self, loop: "_Loop") -> Expr:
        """Return an expression without the loop that has its value, or that ends in its error."""
        name = loop.macro.name
        deciding = {"all": False, "exists": True}.get(name)
        values: list[Any] = []
        failing = None
        for index, value in enumerate(self._values(loop)):
            if isinstance(value, RuleFailedError):
                failing = failing or loop.body_at(index)
                if deciding is None:
                    break
            elif deciding is not None and value is deciding:
                return Literal("bool", deciding)
            values.append(value)
        if failing:
            return self._with_macros_done(failing)
        if name in _TRANSFORMS:
            is_plain = all(type(value) in _LITERAL_KINDS for value in values)
            return ListOf(tuple(map(_literal, values))) if is_plain else loop.macro
        if deciding is not None:
            return Literal("bool", not deciding)
        kept = [index for index, value in enumerate(values) if value is True]
        return loop.items_at(kept) if name == "filter" else Literal("bool", len(kept) == 1)

    def _values(self, loop: "_Loop") -> Iterator[Any]:
        """Yield the body's value for each item, or its RuleFailedError, from slices as wide as the library takes."""
        start, width = 0, min(len(loop.keys), _WIDEST_SLICE)
        while start < len(loop.keys):
            stop = min(start + width, len(loop.keys))
            try:
                values = self._slice(loop, start, stop)
            except TooManyStepsError:
                if stop - start > 1:
                    width = (stop - start) * 7 // 8
                    continue
                try:
                    values = [self._run(self._with_macros_done(loop.body_at(start)))]
                except RuleFailedError as error:
                    values = [error]
            yield from values
            start = stop

    def _slice(self, loop: "_Loop", start: int, stop: int) -> list[Any]:
        """Run a macro's body on a range of items. An item on which it fails gets the error as its value."""
        try:
            values: list[Any] = self._run(loop.bodies_between(start, stop))
        except RuleFailedError as error:
            if stop - start == 1:
                return [error]
            middle = (start + stop) // 2
            return self._slice(loop, start, middle) + self._slice(loop, middle, stop)
        return values


class _Loop:
    """A macro and the items that it goes through. Its methods write the expressions for parts of its work."""

    def __init__(self, macro: Macro, items: list[Any] | dict[Any, Any]) -> None:
        self.macro = macro
        self.keys = list(items) if isinstance(items, dict) else list(range(len(items)))
        self._binds_only_items = isinstance(items, list) and len(macro.variables) == 1

    def bodies_between(self, start: int, stop: int) -> Expr:
        """Build an expression that lists the body's value for each item of a range."""
        first, *second = self.macro.variables
        body = self.macro.args[0]
        if self._binds_only_items:
            return Macro("map", Call("slice", (_literal(start), _literal(stop)), self.macro.target), (first,), (body,))
        if second:
            item = ListOf((self._item(Name(first)),))
            body = Call("_[_]", (Macro("map", item, (second[0],), (body,)), _literal(0)))
        return Macro("map", ListOf(tuple(map(_literal, self.keys[start:stop]))), (first,), (body,))

    def body_at(self, index: int) -> Expr:
        key = _literal(self.keys[index])
        values = [self._item(key)] if self._binds_only_items else [key, self._item(key)]
        return _substitute(self.macro.args[0], dict(zip(self.macro.variables, values, strict=False)))

    def items_at(self, indexes: list[int]) -> Expr:
        keys = ListOf(tuple(_literal(self.keys[index]) for index in indexes))
        return Macro("map", keys, (_KEY,), (self._item(Name(_KEY)),)) if self._binds_only_items else keys

    def _item(self, key: Expr) -> Expr:
        return Call("_[_]", (self.macro.target, key))


def _literal(value: bool | int | str) -> Literal:
    return Literal(_LITERAL_KINDS[type(value)], value)


def _substitute(expr: Expr, values: dict[str, Expr]) -> Expr:
    """Replace names in an expression, except where a macro's variable hides them."""
    if isinstance(expr, Name):
        return values.get(expr.name, expr)
    if isinstance(expr, Macro):
        unshadowed = {name: value for name, value in values.items() if name not in expr.variables}
        args = tuple(_substitute(arg, unshadowed) for arg in expr.args)
        return replace(expr, target=_substitute(expr.target, values), args=args)
    return map_children(expr, lambda child: _substitute(child, values))
