"""Build the formulas that say a schema accepts an object: its keywords for each written value, and its CEL rules."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Call, Expr, children, free_names
from driftcheck.apiserver.validate import accepts
from driftcheck.model import ITEMS, VALUES, Schema, Steps
from driftcheck.witness.effort import SearchBudget
from driftcheck.witness.solver import conditions, keywords, places
from driftcheck.witness.solver.equality import equal
from driftcheck.witness.solver.formulas import (
    FALSE,
    FIRST,
    KEY,
    NULL,
    TRUE,
    WRITTEN,
    Atom,
    Fact,
    Formula,
    LazyFormula,
    ValuePath,
    all_of,
    both,
    count_entries,
    either,
    fact,
    implies,
    is_position,
    negate,
)
from driftcheck.witness.solver.scalars import SIZE, ScalarConstraints
from driftcheck.witness.solver.terms import KnownValue, ValuePlace, to_term

RuleEntry = dict[str, Any]
"""One item of x-kubernetes-validations."""
NodeCondition = Callable[[Schema, Expr, Expr | None], Formula]
"""What is asked at a node, of its value and of the stored one, if there is one that matches."""


class SchemaDomain:
    """What the accepting schemas' keywords imply for each value, as the search asks it. The first is the writer."""

    def __init__(self, roots: list[Schema], storage: Schema, budget: SearchBudget) -> None:
        self._roots, self._storage, self._budget = roots, storage, budget
        self._places: dict[tuple[ValuePath, int], ValuePlace | None] = {}
        self._consequences: dict[Fact, Formula] = {}
        self._left: dict[ScalarConstraints, list[Any] | None] = {}

    def place(self, path: ValuePath, reader: int = 0) -> ValuePlace | None:
        """Return the value at a path as the schema with index `reader` sees it, or None if it is dropped."""
        if (path, reader) not in self._places:
            if len(path) == 1:
                found: ValuePlace | None = places.build_place(path, self._roots[0], self._roots[reader])
            else:
                parent = self.place(path[:-1], reader)
                found = parent and places.step_into(parent, path[-1])
            self._places[path, reader] = found
        return self._places[path, reader]

    def node_at(self, path: ValuePath) -> Schema:
        """Return the writer's schema node at a path."""
        if path[-1] == KEY:
            return {"type": "string"}
        found = self.place(path)
        return found.writer if found else nodes.ANYTHING

    def kinds(self, subject: Any) -> frozenset[str]:
        """Return the kinds of value that a path or a term can have. It is empty where that is not known."""
        if isinstance(subject, tuple):
            return nodes.kinds(self.node_at(subject))
        is_whole = isinstance(subject, Call) and subject.function in ("size", "int")
        return frozenset({"integer"} if is_whole else ())

    def values_left(self, said: ScalarConstraints) -> list[Any] | None:
        """Return all the values that meet the constraints, or None if there may be many."""
        if said not in self._left:
            typed = said if said.kinds else said.with_kinds_implied()
            self._left[said] = typed.list_values() if typed.is_possible(self._budget) else []
        return self._left[said]

    def consequence(self, known: Fact) -> Formula:
        """Return the formula that follows from a fact, such as the keywords of a value that is written."""
        path = known.atom.subject if isinstance(known.atom.subject, tuple) else ()
        ends = [end for end, step in enumerate(path) if is_position(step)]
        if not ends:
            return self._cached_consequence(known)
        item = fact(WRITTEN, path[: ends[-1] + 1])
        if item != Fact(known.atom):
            # Unlike a field, an item cannot be left out just because nothing asks for it.
            return both(either(item, negate(item)), self._cached_consequence(known))
        is_long_enough = Fact(Atom(SIZE, path[:-1], FIRST - int(path[-1]) + 1), known.holds)
        return both(is_long_enough, self._cached_consequence(known))

    def _cached_consequence(self, known: Fact) -> Formula:
        """Return what the schema implies once a value is known to be written, null or of some size."""
        if not known.holds or known.atom.test not in (WRITTEN, NULL, SIZE):
            return TRUE
        if known not in self._consequences:
            test, path, size = known.atom
            follows = self._has_entries(path, size) if test == SIZE else all_of(self._presence_implies(test, path))
            self._consequences[known] = follows
        return self._consequences[known]

    def _has_entries(self, path: ValuePath, size: int) -> Formula:
        """Build the formula that a list or a map has so many entries. Two are enough to stand for any number."""
        holder = self.place(path)
        is_holder = holder is not None and not places.has_fixed_fields(holder) and places.is_countable(holder)
        return count_entries(min(size, 2), path, lambda _: TRUE) if is_holder else TRUE

    def _presence_implies(self, test: str, path: ValuePath) -> Iterator[Formula]:
        """Yield the formulas that hold if the path is written or null: its parent is there, and its keywords pass."""
        if parent := self.place(path[:-1]) if len(path) > 1 else None:
            yield fact(WRITTEN, parent.path)
            if isinstance(path[-1], str):
                yield places.is_kind(parent, "object")
                yield places.size_at_least(parent, 1) if self._has_entries(parent.path, 1) is not TRUE else TRUE
                is_required = path[-1] in parent.writer.get("required", ())
                yield TRUE if is_required or self._is_kept(path) or not self._is_kept(parent.path) else FALSE
        if test == NULL:
            yield negate(fact(WRITTEN, path))
        for value in filter(None, (self.place(path, reader) for reader in range(len(self._roots)))):
            if test == NULL:
                yield TRUE if accepts(None, value.reader) else FALSE
            else:
                yield keywords.own_keywords(value, value.reader)
                is_resource = nodes.EMBEDDED in value.reader
                yield all_of(places.has(value, name) for name in ("apiVersion", "kind") if is_resource)

    def _is_kept(self, path: ValuePath) -> bool:
        """Tell whether the storage version keeps the value at a path."""
        node: Schema | None = self._storage
        for step in path[1:]:
            node = None if node is None else places.node_below(node, step)
        return node is not None


def _try_parse(text: str) -> Expr | None:
    from driftcheck.apiserver.cel.syntax import UnreadableRuleError, parse  # noqa: PLC0415

    try:
        return parse(text)
    except UnreadableRuleError:
        return None


def is_transition(rule: RuleEntry) -> bool:
    """Tell whether a rule reads `oldSelf`. One that names it and cannot be parsed is taken to."""
    if "oldSelf" not in rule.get("rule", ""):
        return False
    tree = _try_parse(rule["rule"])
    return tree is None or "oldSelf" in free_names(tree)


def fields_read(rule: RuleEntry, node: Schema) -> set[str] | None:
    """Return the names of the fields, at any depth, that the rule looks at, or None if it may look at any."""
    from driftcheck.apiserver.cel.program import CelProgram  # noqa: PLC0415
    from driftcheck.apiserver.cel.values import CannotRunError  # noqa: PLC0415

    try:
        reads = CelProgram(rule.get("rule", ""), node, is_old_optional="optionalOldSelf" in rule).reads
    except CannotRunError:
        return None
    return None if reads is None else set(reads)


def applies_on_create(rule: RuleEntry) -> bool:
    """Tell whether the server runs the rule when an object is created."""
    return "optionalOldSelf" in rule or not is_transition(rule)


def split_clauses(rule: RuleEntry) -> list[Expr | None]:
    """Split a rule at its `&&` into clauses, with macro variables renamed alike. An unparsable rule gives [None]."""
    return list(_split_text(rule.get("rule", "")))


@lru_cache(maxsize=4096)
def _split_text(text: str) -> list[Expr | None]:
    def split(expr: Expr) -> list[Expr | None]:
        is_and = isinstance(expr, Call) and expr.function == "_&&_"
        return [clause for part in children(expr) for clause in split(part)] if is_and else [to_term(expr, {})]

    tree = _try_parse(text)
    return split(tree) if tree else [None]


def clauses_covering(rule: RuleEntry, others: Iterable[RuleEntry]) -> set[Expr]:
    """Return the clauses of those other rules that run whenever this one does, and on the same values."""

    def covers(other: RuleEntry) -> bool:
        is_alike = is_transition(rule) and ("optionalOldSelf" in rule) == ("optionalOldSelf" in other)
        return is_alike or not is_transition(other)

    return {clause for other in filter(covers, others) for clause in split_clauses(other) if clause}


def require_clauses(rule: RuleEntry, parts: list[Expr | None]) -> NodeCondition:
    """Build the condition that these clauses of the rule refuse nothing."""

    def condition(_: Schema, value: Expr, earlier: Expr | None) -> Formula:
        if earlier is None and not applies_on_create(rule):
            return TRUE
        if "optionalOldSelf" in rule:
            earlier = conditions.NONE if earlier is None else conditions.wrap_optional(earlier)
        scope = {"self": value} | ({"oldSelf": earlier} if earlier else {})
        unreadable = Call("@rule", tuple(scope.values()))
        clauses = (conditions.passes(part, scope) if part else places.opaque_fact(unreadable, rule) for part in parts)
        return all_of(clauses)

    return condition


def rules_pass(root: ValuePlace, earlier: ValuePlace | None, is_chosen: Callable[[RuleEntry], bool]) -> Formula:
    """Build the formula that each of the reader's chosen rules passes, wherever it applies."""

    def chosen(node: Schema) -> Iterator[RuleEntry]:
        return filter(is_chosen, node.get(nodes.RULES, ()))

    has_rules: dict[int, tuple[Schema, bool]] = {}  # Holding a node keeps its id from being used again.

    def leads_to_rules(node: Schema) -> bool:
        if id(node) not in has_rules:
            inside = (inner for _, inner in nodes.declared_children(node))
            has_rules[id(node)] = node, any(chosen(node)) or any(map(leads_to_rules, inside))
        return has_rules[id(node)][1]

    def within(node: Schema, value: Expr, before: Expr | None) -> Formula:
        own = [require_clauses(rule, split_clauses(rule))(node, value, before) for rule in chosen(node)]
        steps = (step for step, inner in nodes.declared_children(node) if leads_to_rules(inner))
        return both(*own, *(_holds_below(node, value, before, step, within) for step in steps))

    return within(root.reader, root, earlier)


def holds_everywhere(steps: Steps, root: ValuePlace, earlier: ValuePlace | None, condition: NodeCondition) -> Formula:
    """Build the formula that the condition holds of each value at that place in the schema."""

    def along(rest: Steps) -> NodeCondition:
        if not rest:
            return condition
        return lambda node, value, before: _holds_below(node, value, before, rest[0], along(rest[1:]))

    return along(steps)(root.reader, root, earlier)


def _holds_below(node: Schema, value: Expr, earlier: Expr | None, step: str | int, then: NodeCondition) -> Formula:
    """Build the formula that a condition holds one step down, with each value paired with its stored one."""
    inner = nodes.child(node, step)
    if inner is None or not isinstance(value, ValuePlace | KnownValue):
        return TRUE
    if step == VALUES and isinstance(value, ValuePlace) and not places.is_countable(value, with_nulls=False):
        step = nodes.pick_undeclared_key(value.writer, node)
    if isinstance(step, str):
        stored = places.field_cases(earlier, step) if isinstance(earlier, ValuePlace | KnownValue) else []
        is_new = negate(places.has(earlier, step)) if isinstance(earlier, ValuePlace | KnownValue) else TRUE
        return all_of(
            implies(both(is_there, was_there), _defer_condition(then, inner, found, before))
            for is_there, found in places.field_cases(value, step)
            for was_there, before in [*stored, (is_new, None)]
        )
    is_matched = earlier is not None and (step == VALUES or node.get(nodes.LIST_TYPE) == "map")

    def of_entry(key: Expr | None, entry: Expr) -> Formula:
        if earlier is None or not is_matched:
            return _defer_condition(then, inner, entry, None)

        def matches(other_key: Expr | None, other: Expr) -> Formula:
            return equal(key, other_key) if key and other_key else keywords.same_key(entry, other, node)

        def holds_if_matched(name: Expr | None, old: Expr) -> Formula:
            return implies(matches(name, old), _defer_condition(then, inner, entry, old))

        is_new_or_matched = either(_defer_condition(then, inner, entry, None), places.count(1, earlier, matches))
        return both(places.every(earlier, holds_if_matched), is_new_or_matched)

    is_list = places.is_kind(value, "array") if step == ITEMS and isinstance(value, ValuePlace) else TRUE
    return implies(is_list, places.every(value, of_entry))


def _defer_condition(condition: NodeCondition, node: Schema, value: Expr, earlier: Expr | None) -> Formula:
    return LazyFormula(lambda: condition(node, value, earlier))
