"""A CEL rule as a formula.

A part of a rule can also fail, as when it reads a missing field. So "it is true" and "it is false" are two formulas,
and neither is the other's negation. What the logic has no word for stays a term, which the CEL library runs.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from driftcheck.apiserver import automata, nodes, patterns
from driftcheck.apiserver.cel.names import unescape
from driftcheck.apiserver.cel.tree import Call, Expr, Has, ListOf, Literal, Macro, Name, Select, children
from driftcheck.apiserver.solver import comparisons, places
from driftcheck.apiserver.solver.cases import TooManyCasesError, chosen_terms, combinations, merged, opaque, then_each
from driftcheck.apiserver.solver.comparisons import Extent, Truth, among, conjunction, decided
from driftcheck.apiserver.solver.formulas import (
    FALSE,
    FIRST,
    KEY,
    TRUE,
    WRITTEN,
    Formula,
    any_of,
    both,
    either,
    fact,
    negated,
)
from driftcheck.apiserver.solver.places import Cases
from driftcheck.apiserver.solver.scalars import PATTERN
from driftcheck.apiserver.solver.terms import (
    Known,
    Place,
    closed,
    literal,
    places_in,
    rebuilt,
    subject_of,
)

Scope = dict[str, Expr]
NONE = Call("none", (), Name("optional"))

_QUANTIFIERS = ("all", "exists", "exists_one", "existsOne")
_LOGICAL = ("!_", "_&&_", "_||_")
_ANCHORS = {"contains": "{}", "startsWith": "^{}", "endsWith": "{}$"}


class _Filtered(NamedTuple):
    holder: Expr
    body: Callable[[Expr | None, Expr], Truth]


def some(term: Expr) -> Expr:
    return Call("of", (term,), Name("optional"))


def passes(rule: Expr, scope: Scope) -> Formula:
    return _Translation().truth(rule, scope).yes


class _Translation:
    def __init__(self) -> None:
        self._filtered: dict[Expr, _Filtered] = {}
        """What the terms made by `filter` are made of, so that their size can be counted."""

    def truth(self, expr: Expr, scope: Scope) -> Truth:
        try:
            return self._truth(expr, scope)
        except TooManyCasesError:
            return _across(opaque(closed(expr, scope)), _is_true)

    def _truth(self, expr: Expr, scope: Scope) -> Truth:
        match expr:
            case Call("!_", (operand,)):
                return self.truth(operand, scope).inverse()
            case Call("_&&_", operands):
                return conjunction([self.truth(operand, scope) for operand in operands])
            case Call("_||_", operands):
                return conjunction([self.truth(operand, scope).inverse() for operand in operands]).inverse()
            case Call("_?_:_", operands):
                test, then, otherwise = (self.truth(operand, scope) for operand in operands)
                chosen = among([(test.no, otherwise), (test.yes, then)])
                never_fails = then.is_defined is otherwise.is_defined is TRUE
                return chosen._replace(is_defined=test.is_defined) if never_fails else chosen
            case Has(operand, name):
                return _across(self.cases(operand, scope), lambda term: _has(term, name))
            case Macro(name, target) if name in _QUANTIFIERS:
                return _across(self.cases(target, scope), lambda term: self._quantified(expr, term, scope))
            case Call(function, (left, right), None) if function in comparisons.OPERATORS:
                if _is_sum(left) or _is_sum(right):
                    (low, is_left), (high, is_right) = self._extent(left, scope), self._extent(right, scope)
                    if (outcome := comparisons.by_extent(function, low, high)) is not None:
                        return decided(outcome, both(is_left, is_right))
                return _across(
                    self._pairs(left, right, scope), lambda pair: self._compared(function, *chosen_terms(pair))
                )
            case Call(function, (wanted,), target) if target and function in ("matches", *_ANCHORS):
                return _across(
                    self._pairs(target, wanted, scope), lambda pair: _text_test(function, *chosen_terms(pair))
                )
        return _across(self.cases(expr, scope), _is_true)

    def cases(self, expr: Expr, scope: Scope) -> Cases:
        if _is_logical(expr):
            truth = self.truth(expr, scope)
            return merged([(truth.no, literal(False)), (truth.yes, literal(True))])
        match expr:
            case Literal() | Name():
                return [(TRUE, closed(expr, scope))]
            case Select(operand, name):
                return then_each(self.cases(operand, scope), lambda term: _selected(term, name))
            case Call("_?._", (operand, Literal(value=str(name)))):
                return then_each(self.cases(operand, scope), lambda term: _maybe(term, name))
            case Call("_?_:_", (test, then, otherwise)):
                truth = self.truth(test, scope)
                branches = ((truth.no, otherwise), (truth.yes, then))
                return then_each(list(branches), lambda branch: self.cases(branch, scope))
            case Call("orValue" | "or", (fallback,), target) if target:
                return then_each(self.cases(target, scope), lambda term: self._or(expr, term, fallback, scope))
            case Macro():
                return then_each(self.cases(expr.target, scope), lambda term: self._macro(expr, term, scope))
        combined = combinations([self.cases(operand, scope) for operand in children(expr)])
        return then_each(combined, lambda terms: _applied(_with_parts(expr, chosen_terms(terms))))

    def _extent(self, expr: Expr, scope: Scope) -> tuple[Extent, Formula]:
        """How small and how large a number can be, and when it has a value. A long sum has too many cases."""
        if _is_sum(expr):
            (left, is_left), (right, is_right) = (self._extent(part, scope) for part in children(expr))
            return comparisons.added(left, right), both(is_left, is_right)
        cases = self.cases(expr, scope)
        ends = [end for _, term in cases for end in comparisons.extent(term)] or [-math.inf, math.inf]
        return (min(ends), max(ends)), any_of(condition for condition, _ in cases)

    def _pairs(self, left: Expr, right: Expr, scope: Scope) -> Cases:
        return combinations([self.cases(left, scope), self.cases(right, scope)])

    def _or(self, call: Call, optional: Expr, fallback: Expr, scope: Scope) -> Cases:
        if optional == NONE:
            return self.cases(fallback, scope)
        if (inner := _inside(optional)) is not None:
            return [(TRUE, optional if call.function == "or" else inner)]
        return opaque(Call(call.function, (closed(fallback, scope),), optional))

    def _body(self, macro: Macro, holder: Expr, scope: Scope) -> Callable[[Expr | None, Expr], Truth] | None:
        """The macro's condition on an entry, if the holder's entries can be counted."""
        is_map = isinstance(holder, Place | Known) and holder.reader.get("type") == "object"
        if not places.is_countable(holder) or len(macro.args) != 1 or (len(macro.variables) == 2 and not is_map):
            return None

        @cache
        def body(key: Expr | None, value: Expr) -> Truth:
            bound = zip(macro.variables, (value,) if key is None else (key, value), strict=False)
            return self.truth(macro.args[0], scope | dict(bound))

        return body

    def _quantified(self, macro: Macro, holder: Expr, scope: Scope) -> Truth:
        body = self._body(macro, holder, scope)
        if body is None:
            return _across(opaque(_macro_term(macro, holder, scope)), _is_true)

        def meeting(number: int) -> Formula:
            return places.count(number, holder, lambda *entry: body(*entry).yes)

        has_outcomes = _never_fails(_Filtered(holder, body))
        if macro.name == "all":
            failing = places.count(1, holder, lambda *entry: body(*entry).no)
            return Truth(places.every(holder, lambda *entry: body(*entry).yes), failing, either(has_outcomes, failing))
        if macro.name == "exists":
            none = places.every(holder, lambda *entry: body(*entry).no)
            return Truth(meeting(1), none, either(has_outcomes, meeting(1)))
        return decided(both(negated(meeting(2)), meeting(1)), has_outcomes)

    def _macro(self, macro: Macro, holder: Expr, scope: Scope) -> Cases:
        if macro.name in ("optMap", "optFlatMap") and (holder == NONE or _inside(holder)):
            if (inner := _inside(holder)) is None:
                return [(TRUE, NONE)]
            cases = self.cases(macro.args[0], scope | {macro.variables[0]: inner})
            return cases if macro.name == "optFlatMap" else [(condition, some(term)) for condition, term in cases]
        if macro.name != "filter" or (body := self._body(macro, holder, scope)) is None:
            return opaque(_macro_term(macro, holder, scope))
        term = _macro_term(macro, holder, scope)
        self._filtered[term] = _Filtered(holder, body)
        return [(_never_fails(self._filtered[term]), term)]

    def _compared(self, operator: str, left: Expr, right: Expr) -> Truth:
        if operator in ("_==_", "_!=_") and all(term == NONE or _inside(term) for term in (left, right)):
            inner = _inside(left), _inside(right)
            if inner[0] and inner[1]:
                return self._compared(operator, inner[0], inner[1])
            return decided(TRUE if (left == right) == (operator == "_==_") else FALSE)
        found = comparisons.compared(operator, left, right, self._counter)
        return found or _across(opaque(Call(operator, (left, right))), _is_true)

    def _counter(self, term: Expr) -> Callable[[int], Formula] | None:
        """For a size that can be counted: that it is at least a number."""
        match term:
            case Call("size", (Place() as value,)) if nodes.cel_type(value.reader) in ("string", "array", "object", ""):
                return partial(places.size_at_least, value)
            case Call("size", (made,)) if made in self._filtered:
                holder, body = self._filtered[made]
                return lambda number: places.count(number, holder, lambda *entry: body(*entry).yes)
        return None


def _is_sum(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.function == "_+_"


def _is_logical(expr: Expr) -> bool:
    match expr:
        case Call(function, (_,), target) if target and function in ("matches", *_ANCHORS):
            return True
        case Call(function):
            return function in _LOGICAL or function in comparisons.OPERATORS
        case Macro(name):
            return name in _QUANTIFIERS
    return isinstance(expr, Has)


def _never_fails(filtered: _Filtered) -> Formula:
    return places.every(filtered.holder, lambda *entry: filtered.body(*entry).is_defined)


def _macro_term(macro: Macro, holder: Expr, scope: Scope) -> Expr:
    term = closed(macro, scope)
    assert isinstance(term, Macro)
    return Macro(term.name, holder, term.variables, term.args)


def _across(cases: Cases, judge: Callable[[Expr], Truth]) -> Truth:
    return among([(condition, judge(term)) for condition, term in cases])


def _with_parts(expr: Expr, parts: tuple[Expr, ...]) -> Expr:
    remaining = iter(parts)
    return rebuilt(expr, lambda _: next(remaining))


def _inside(optional: Expr) -> Expr | None:
    return (
        optional.args[0]
        if isinstance(optional, Call) and optional.args and optional == some(optional.args[0])
        else None
    )


def _name(holder: Place | Known, written: str) -> str:
    return written if type(holder.reader.get("additionalProperties")) is dict else unescape(written)


def _has(holder: Expr, name: str) -> Truth:
    if holder == NONE or (inner := _inside(holder)) is not None:
        return decided(FALSE) if holder == NONE else _has(inner or holder, name)
    if isinstance(holder, Place | Known):
        return decided(places.has(holder, _name(holder, name)))
    return _across(opaque(Has(holder, name)), _is_true)


def _selected(holder: Expr, name: str) -> Cases:
    if holder == NONE or _inside(holder):
        return _maybe(holder, name)
    if isinstance(holder, Place | Known):
        return places.field(holder, _name(holder, name))
    return opaque(Select(holder, name))


def _maybe(holder: Expr, name: str) -> Cases:
    holder = _inside(holder) or holder
    if holder == NONE:
        return [(TRUE, NONE)]
    if not isinstance(holder, Place | Known):
        return opaque(Call("_?._", (holder, literal(name))))
    found = [(condition, some(term)) for condition, term in _selected(holder, name)]
    return [(_has(holder, name).no, NONE), *found]


def _applied(call: Expr) -> Cases:
    """A call whose operands are terms already."""
    match call:
        case Call("size", (), target) if target:
            return _applied(Call("size", (target,)))
        case Call("size", (ListOf(items, optional),)) if not optional:
            return [(TRUE, literal(len(items)))]
        case Call("hasValue", (), target) if target and (target == NONE or _inside(target)):
            return [(TRUE, literal(target != NONE))]
        case Call("value", (), target) if target and (target == NONE or _inside(target)):
            return [(TRUE, inner)] if (inner := _inside(target)) else []
        case Call("_[_]", (Place() as holder, Literal(value=str(key)))):
            return places.field(holder, key)
        case Call("_[_]", (Place() as holder, Place(path=(*entry, last)))) if last == KEY and holder.path == (
            *entry[:-1],
        ):
            if value := places.step_into(holder, entry[-1]):
                return [(TRUE, value)]
        case Call("_[_]", (Place() as holder, Literal("int", int(index)))) if index >= 0 and places.is_countable(
            holder
        ):
            if item := places.step_into(holder, FIRST - index):
                return [(fact(WRITTEN, item.path), item)]
    if isinstance(call, ListOf) or call == NONE or _inside(call):
        return [(TRUE, call)]
    return opaque(call)


def _is_true(term: Expr) -> Truth:
    if isinstance(term, Literal):
        return decided(TRUE if term.value is True else FALSE, TRUE if term.kind == "bool" else FALSE)
    is_boolean = places.is_kind(term, "boolean") if isinstance(term, Place) else TRUE
    return decided(places.is_one_of(term, [True]), is_boolean)


def _text_test(function: str, text: Expr, wanted: Expr) -> Truth:
    if isinstance(wanted, Literal) and isinstance(wanted.value, str) and places_in(text):
        pattern = wanted.value if function == "matches" else _ANCHORS[function].format(automata.exactly(wanted.value))
        if not isinstance(patterns.compiled(pattern), str):
            is_text = places.is_kind(text, "string") if isinstance(text, Place) else TRUE
            return decided(fact(PATTERN, subject_of(text), pattern), is_text)
    return _across(opaque(Call(function, (wanted,), text)), _is_true)
