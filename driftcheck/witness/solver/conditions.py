"""Translate a CEL rule into a formula.

A part of a rule can also fail, as when it reads a missing field. So "it is true" and "it is false" are two formulas,
and neither is the other's negation. What the logic has no word for stays a term, which the CEL library runs.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from driftcheck.apiserver import nodes, patterns
from driftcheck.apiserver.cel.names import unescape
from driftcheck.apiserver.cel.tree import Call, Expr, Has, ListOf, Literal, Macro, Name, Select, children, map_children
from driftcheck.witness import pattern_search
from driftcheck.witness.solver import comparisons, places
from driftcheck.witness.solver.cases import (
    TooManyCasesError,
    chosen_terms,
    combinations,
    expand_cases,
    merge_cases,
    opaque_cases,
)
from driftcheck.witness.solver.comparisons import Extent, Truth, conjunction, select_truth, to_truth
from driftcheck.witness.solver.formulas import (
    FALSE,
    FIRST,
    KEY,
    TRUE,
    WRITTEN,
    Formula,
    all_of,
    any_of,
    both,
    either,
    fact,
    negate,
)
from driftcheck.witness.solver.places import Cases
from driftcheck.witness.solver.scalars import PATTERN
from driftcheck.witness.solver.terms import (
    ConditionList,
    KnownValue,
    ValuePlace,
    literal,
    places_in,
    subject_of,
    to_term,
)

Scope = dict[str, Expr]
NONE = Call("none", (), Name("optional"))

_QUANTIFIERS = ("all", "exists", "exists_one", "existsOne")
_LOGICAL = ("!_", "_&&_", "_||_")
_ANCHORS = {"contains": "{}", "startsWith": "^{}", "endsWith": "{}$"}


class _Filtered(NamedTuple):
    """A list or a map, and a macro's condition on its entries."""

    holder: Expr
    body: Callable[[Expr | None, Expr], Truth]


def wrap_optional(term: Expr) -> Expr:
    """Build the term `optional.of(term)`."""
    return Call("of", (term,), Name("optional"))


def passes(rule: Expr, scope: Scope) -> Formula:
    """Build the formula that the rule is true, with its variables bound as in `scope`."""
    return _RuleTranslator().truth(rule, scope).yes


class _RuleTranslator:
    """The translator of one rule into formulas."""

    def __init__(self) -> None:
        self._filtered: dict[Expr, _Filtered] = {}
        """What the terms made by `filter` are made of, so that their size can be counted."""

    def truth(self, expr: Expr, scope: Scope) -> Truth:
        """Translate a condition. One with too many cases is left for the CEL library to run."""
        try:
            return self._translate(expr, scope)
        except TooManyCasesError:
            return _truth_over_cases(opaque_cases(to_term(expr, scope)), _translate_boolean)

    def _translate(self, expr: Expr, scope: Scope) -> Truth:
        match expr:
            case Call("!_", (operand,)):
                return self.truth(operand, scope).inverse()
            case Call("_&&_", operands):
                return conjunction([self.truth(operand, scope) for operand in operands])
            case Call("_||_", operands):
                return conjunction([self.truth(operand, scope).inverse() for operand in operands]).inverse()
            case Call("_?_:_", operands):
                test, then, otherwise = (self.truth(operand, scope) for operand in operands)
                chosen = select_truth([(test.no, otherwise), (test.yes, then)])
                never_fails = then.is_defined is otherwise.is_defined is TRUE
                return chosen._replace(is_defined=test.is_defined) if never_fails else chosen
            case Has(operand, name):
                return _truth_over_cases(self.cases(operand, scope), lambda term: _translate_has(term, name))
            case Macro(name, target) if name in _QUANTIFIERS:
                ranges = self._range_cases(target, scope)
                return _truth_over_cases(ranges, lambda term: self._translate_quantifier(expr, term, scope))
            case Call(function, (left, right), None) if function in comparisons.OPERATORS:
                if _is_sum(left) or _is_sum(right):
                    (low, is_left), (high, is_right) = self._extent(left, scope), self._extent(right, scope)
                    if (outcome := comparisons.compare_extents(function, low, high)) is not None:
                        return to_truth(outcome, both(is_left, is_right))
                pairs = self._pair_cases(left, right, scope)
                return _truth_over_cases(pairs, lambda pair: self._compare_terms(function, *chosen_terms(pair)))
            case Call("matches", (text, wanted), None):
                return self._translate(Call("matches", (wanted,), text), scope)
            case Call(function, (wanted,), target) if target and function in ("matches", *_ANCHORS):
                texts = self._pair_cases(target, wanted, scope)
                return _truth_over_cases(texts, lambda pair: _translate_text_test(function, *chosen_terms(pair)))
        return _truth_over_cases(self.cases(expr, scope), _translate_boolean)

    def cases(self, expr: Expr, scope: Scope) -> Cases:
        """Return the values that an expression can have, each under its condition."""
        if _is_logical(expr):
            truth = self.truth(expr, scope)
            return merge_cases([(truth.no, literal(False)), (truth.yes, literal(True))])
        match expr:
            case Literal() | Name():
                return [(TRUE, to_term(expr, scope))]
            case Select(operand, name):
                return expand_cases(self.cases(operand, scope), lambda term: _select_cases(term, name))
            case Call("_?._", (operand, Literal(value=str(name)))):
                return expand_cases(self.cases(operand, scope), lambda term: _optional_select_cases(term, name))
            case Call("_?_:_", (test, then, otherwise)):
                truth = self.truth(test, scope)
                branches = ((truth.no, otherwise), (truth.yes, then))
                return expand_cases(list(branches), lambda branch: self.cases(branch, scope))
            case Call("orValue" | "or", (fallback,), target) if target:
                optionals = self.cases(target, scope)
                return expand_cases(optionals, lambda term: self._fallback_cases(expr, term, fallback, scope))
            case Macro():
                holders = self._range_cases(expr.target, scope)
                return expand_cases(holders, lambda term: self._macro_cases(expr, term, scope))
        combined = combinations([self.cases(operand, scope) for operand in children(expr)])
        return expand_cases(combined, lambda terms: _call_cases(_with_parts(expr, chosen_terms(terms))))

    def _range_cases(self, expr: Expr, scope: Scope) -> Cases:
        """Return the cases of what a macro ranges over.

        A list of conditions is one case, and not one for each combination. kubebuilder writes "exactly one of" so.
        """
        if not (isinstance(expr, ListOf) and not expr.optional and all(map(_is_logical, expr.items))):
            return self.cases(expr, scope)
        truths = [self.truth(item, scope) for item in expr.items]
        outcomes = [case for truth in truths for case in ((truth.no, literal(False)), (truth.yes, literal(True)))]
        terms = tuple(to_term(item, scope) for item in expr.items)
        listed = ConditionList(terms, expr.optional, outcomes=tuple(outcomes))
        return [(all_of(truth.is_defined for truth in truths), listed)]

    def _extent(self, expr: Expr, scope: Scope) -> tuple[Extent, Formula]:
        """Return how small and how large a number can be, and when it has a value.

        A long sum has too many cases to list.
        """
        if _is_sum(expr):
            (left, is_left), (right, is_right) = (self._extent(part, scope) for part in children(expr))
            return comparisons.add_extents(left, right), both(is_left, is_right)
        cases = self.cases(expr, scope)
        ends = [end for _, term in cases for end in comparisons.find_extent(term)] or [-math.inf, math.inf]
        return (min(ends), max(ends)), any_of(condition for condition, _ in cases)

    def _pair_cases(self, left: Expr, right: Expr, scope: Scope) -> Cases:
        return combinations([self.cases(left, scope), self.cases(right, scope)])

    def _fallback_cases(self, call: Call, optional: Expr, fallback: Expr, scope: Scope) -> Cases:
        """Return the cases of `or()` or `orValue()` on an optional."""
        if optional == NONE:
            return self.cases(fallback, scope)
        if (inner := _unwrap_optional(optional)) is not None:
            return [(TRUE, optional if call.function == "or" else inner)]
        return opaque_cases(Call(call.function, (to_term(fallback, scope),), optional))

    def _macro_body(self, macro: Macro, holder: Expr, scope: Scope) -> Callable[[Expr | None, Expr], Truth] | None:
        """Return the macro's condition on an entry, or None if the holder's entries cannot be counted."""
        is_map = isinstance(holder, ValuePlace | KnownValue) and holder.reader.get("type") == "object"
        if not places.is_countable(holder) or len(macro.args) != 1 or (len(macro.variables) == 2 and not is_map):
            return None

        @cache
        def body(key: Expr | None, value: Expr) -> Truth:
            bound = zip(macro.variables, (value,) if key is None else (key, value), strict=False)
            return self.truth(macro.args[0], scope | dict(bound))

        return body

    def _translate_quantifier(self, macro: Macro, holder: Expr, scope: Scope) -> Truth:
        """Translate all(), exists() or exists_one()."""
        body = self._macro_body(macro, holder, scope)
        if body is None:
            return _truth_over_cases(opaque_cases(_macro_term(macro, holder, scope)), _translate_boolean)

        def meeting(number: int) -> Formula:
            return places.count(number, holder, lambda *entry: body(*entry).yes)

        has_outcomes = _never_fails(_Filtered(holder, body))
        if macro.name == "all":
            failing = places.count(1, holder, lambda *entry: body(*entry).no)
            return Truth(places.every(holder, lambda *entry: body(*entry).yes), failing, either(has_outcomes, failing))
        if macro.name == "exists":
            none = places.every(holder, lambda *entry: body(*entry).no)
            return Truth(meeting(1), none, either(has_outcomes, meeting(1)))
        return to_truth(both(negate(meeting(2)), meeting(1)), has_outcomes)

    def _macro_cases(self, macro: Macro, holder: Expr, scope: Scope) -> Cases:
        if macro.name in ("optMap", "optFlatMap") and (holder == NONE or _unwrap_optional(holder)):
            if (inner := _unwrap_optional(holder)) is None:
                return [(TRUE, NONE)]
            cases = self.cases(macro.args[0], scope | {macro.variables[0]: inner})
            is_flat = macro.name == "optFlatMap"
            return cases if is_flat else [(condition, wrap_optional(term)) for condition, term in cases]
        if macro.name != "filter" or (body := self._macro_body(macro, holder, scope)) is None:
            return opaque_cases(_macro_term(macro, holder, scope))
        term = _macro_term(macro, holder, scope)
        self._filtered[term] = _Filtered(holder, body)
        return [(_never_fails(self._filtered[term]), term)]

    def _compare_terms(self, operator: str, left: Expr, right: Expr) -> Truth:
        if operator in ("_==_", "_!=_") and all(term == NONE or _unwrap_optional(term) for term in (left, right)):
            inner = _unwrap_optional(left), _unwrap_optional(right)
            if inner[0] and inner[1]:
                return self._compare_terms(operator, inner[0], inner[1])
            return to_truth(TRUE if (left == right) == (operator == "_==_") else FALSE)
        found = comparisons.translate_comparison(operator, left, right, self._size_counter)
        return found or _truth_over_cases(opaque_cases(Call(operator, (left, right))), _translate_boolean)

    def _size_counter(self, term: Expr) -> Callable[[int], Formula] | None:
        """Return a builder of the formula that this size is at least a number, or None if it cannot be counted."""
        match term:
            case Call("size", (ValuePlace() as value,)) if nodes.cel_type(value.reader) in (
                "string",
                "array",
                "object",
                "",
            ):
                return partial(places.size_at_least, value)
            case Call("size", (made,)) if made in self._filtered:
                holder, body = self._filtered[made]
                return lambda number: places.count(number, holder, lambda *entry: body(*entry).yes)
        return None


def _is_sum(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.function == "_+_"


def _is_logical(expr: Expr) -> bool:
    """Tell whether the expression is a condition that is translated directly into a `Truth`."""
    match expr:
        case Call(function, (_,), target) if target and function in ("matches", *_ANCHORS):
            return True
        case Call(function):
            return function in _LOGICAL or function in comparisons.OPERATORS
        case Macro(name):
            return name in _QUANTIFIERS
    return isinstance(expr, Has)


def _never_fails(filtered: _Filtered) -> Formula:
    """Build the formula that a macro's condition ends in no error for any entry."""
    return places.every(filtered.holder, lambda *entry: filtered.body(*entry).is_defined)


def _macro_term(macro: Macro, holder: Expr, scope: Scope) -> Expr:
    """Build the term for a macro that is applied to this holder."""
    term = to_term(macro, scope)
    assert isinstance(term, Macro)
    return Macro(term.name, holder, term.variables, term.args)


def _truth_over_cases(cases: Cases, judge: Callable[[Expr], Truth]) -> Truth:
    """Judge each case's term, and return the truth of whichever case holds."""
    return select_truth([(condition, judge(term)) for condition, term in cases])


def _with_parts(expr: Expr, parts: tuple[Expr, ...]) -> Expr:
    """Return the expression with its children replaced by these parts."""
    remaining = iter(parts)
    return map_children(expr, lambda _: next(remaining))


def _unwrap_optional(optional: Expr) -> Expr | None:
    """Return `x` if the term is `optional.of(x)`, or None."""
    if isinstance(optional, Call) and optional.args and optional == wrap_optional(optional.args[0]):
        return optional.args[0]
    return None


def _property_name(holder: ValuePlace | KnownValue, written: str) -> str:
    """Return the property or map key that a rule means by this field."""
    return written if type(holder.reader.get("additionalProperties")) is dict else unescape(written)


def _translate_has(holder: Expr, name: str) -> Truth:
    if holder == NONE or (inner := _unwrap_optional(holder)) is not None:
        return to_truth(FALSE) if holder == NONE else _translate_has(inner or holder, name)
    if isinstance(holder, ValuePlace | KnownValue):
        return to_truth(places.has(holder, _property_name(holder, name)))
    return _truth_over_cases(opaque_cases(Has(holder, name)), _translate_boolean)


def _select_cases(holder: Expr, name: str) -> Cases:
    """Return the cases of `holder.name`."""
    if holder == NONE or _unwrap_optional(holder):
        return _optional_select_cases(holder, name)
    if isinstance(holder, ValuePlace | KnownValue):
        return places.field_cases(holder, _property_name(holder, name))
    return opaque_cases(Select(holder, name))


def _optional_select_cases(holder: Expr, name: str) -> Cases:
    """Return the cases of `holder.?name`."""
    holder = _unwrap_optional(holder) or holder
    if holder == NONE:
        return [(TRUE, NONE)]
    if not isinstance(holder, ValuePlace | KnownValue):
        return opaque_cases(Call("_?._", (holder, literal(name))))
    found = [(condition, wrap_optional(term)) for condition, term in _select_cases(holder, name)]
    return [(_translate_has(holder, name).no, NONE), *found]


def _call_cases(call: Expr) -> Cases:
    """Return the cases of a call whose operands are terms already."""
    match call:
        case Call("size", (), target) if target:
            return _call_cases(Call("size", (target,)))
        case Call("size", (ListOf(items, optional),)) if not optional:
            return [(TRUE, literal(len(items)))]
        case Call("hasValue", (), target) if target and (target == NONE or _unwrap_optional(target)):
            return [(TRUE, literal(target != NONE))]
        case Call("value", (), target) if target and (target == NONE or _unwrap_optional(target)):
            return [(TRUE, inner)] if (inner := _unwrap_optional(target)) else []
        case Call("_[_]", (ValuePlace() as holder, Literal(value=str(key)))):
            return places.field_cases(holder, key)
        case Call("_[_]", (ValuePlace() as holder, ValuePlace(path=(*entry, last)))) if last == KEY and holder.path == (
            *entry[:-1],
        ):
            if value := places.step_into(holder, entry[-1]):
                return [(TRUE, value)]
        case Call("_[_]", (ValuePlace() as holder, Literal("int", int(index)))) if index >= 0 and places.is_countable(
            holder
        ):
            if item := places.step_into(holder, FIRST - index):
                return [(fact(WRITTEN, item.path), item)]
    if isinstance(call, ListOf) or call == NONE or _unwrap_optional(call):
        return [(TRUE, call)]
    return opaque_cases(call)


def _translate_boolean(term: Expr) -> Truth:
    if isinstance(term, Literal):
        return to_truth(TRUE if term.value is True else FALSE, TRUE if term.kind == "bool" else FALSE)
    is_boolean = places.is_kind(term, "boolean") if isinstance(term, ValuePlace) else TRUE
    return to_truth(places.is_one_of(term, [True]), is_boolean)


def _translate_text_test(function: str, text: Expr, wanted: Expr) -> Truth:
    """Translate matches(), contains(), startsWith() or endsWith(), as a pattern where the argument is constant."""
    if isinstance(wanted, Literal) and isinstance(wanted.value, str) and places_in(text):
        pattern = wanted.value
        if function != "matches":
            pattern = _ANCHORS[function].format(pattern_search.escape_pattern(pattern))
        if not isinstance(patterns.compile_pattern(pattern), str):
            is_text = places.is_kind(text, "string") if isinstance(text, ValuePlace) else TRUE
            return to_truth(fact(PATTERN, subject_of(text), pattern), is_text)
    return _truth_over_cases(opaque_cases(Call(function, (wanted,), text)), _translate_boolean)
