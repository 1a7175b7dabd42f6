"""That a schema accepts an object, as formulas: its keywords for each value that is written, and its rules."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.cel.tree import Call, Expr, children, free_names
from driftcheck.apiserver.effort import Budget
from driftcheck.apiserver.solver import conditions, keywords, places
from driftcheck.apiserver.solver.equality import equal
from driftcheck.apiserver.solver.formulas import (
    FALSE,
    FIRST,
    KEY,
    NULL,
    TRUE,
    WRITTEN,
    Atom,
    Fact,
    Formula,
    Path,
    all_of,
    both,
    either,
    entries,
    fact,
    implies,
    is_position,
    later,
    negated,
)
from driftcheck.apiserver.solver.scalars import SIZE, Said
from driftcheck.apiserver.solver.terms import Known, Place, closed
from driftcheck.apiserver.validate import accepts
from driftcheck.model import ITEMS, VALUES, Schema, Steps

Written = dict[str, Any]
"""One item of x-kubernetes-validations."""
Condition = Callable[[Schema, Expr, Expr | None], Formula]
"""What is asked at a node, of its value and of the stored one, if there is one that matches."""


class Schemas:
    """The keywords of the schemas that accept the objects. The first is their writer."""

    def __init__(self, roots: list[Schema], storage: Schema, budget: Budget) -> None:
        self._roots, self._storage, self._budget = roots, storage, budget
        self._places: dict[tuple[Path, int], Place | None] = {}
        self._consequences: dict[Fact, Formula] = {}
        self._left: dict[Said, list[Any] | None] = {}

    def place(self, path: Path, reader: int = 0) -> Place | None:
        if (path, reader) not in self._places:
            if len(path) == 1:
                found: Place | None = places.place(path, self._roots[0], self._roots[reader])
            else:
                parent = self.place(path[:-1], reader)
                found = parent and places.step_into(parent, path[-1])
            self._places[path, reader] = found
        return self._places[path, reader]

    def node_at(self, path: Path) -> Schema:
        if path[-1] == KEY:
            return {"type": "string"}
        found = self.place(path)
        return found.writer if found else nodes.ANYTHING

    def kinds(self, subject: Any) -> frozenset[str]:
        if isinstance(subject, tuple):
            return nodes.kinds(self.node_at(subject))
        is_whole = isinstance(subject, Call) and subject.function in ("size", "int")
        return frozenset({"integer"} if is_whole else ())

    def values_left(self, said: Said) -> list[Any] | None:
        if said not in self._left:
            typed = said if said.kinds else said.with_kinds_implied()
            self._left[said] = typed.listed() if typed.is_possible(self._budget) else []
        return self._left[said]

    def consequence(self, known: Fact) -> Formula:
        path = known.atom.subject if isinstance(known.atom.subject, tuple) else ()
        ends = [end for end, step in enumerate(path) if is_position(step)]
        if not ends:
            return self._consequence(known)
        item = fact(WRITTEN, path[: ends[-1] + 1])
        if item != Fact(known.atom):
            # Unlike a field, an item cannot be left out just because nothing asks for it.
            return both(either(item, negated(item)), self._consequence(known))
        is_long_enough = Fact(Atom(SIZE, path[:-1], FIRST - int(path[-1]) + 1), known.holds)
        return both(is_long_enough, self._consequence(known))

    def _consequence(self, known: Fact) -> Formula:
        if not known.holds or known.atom.test not in (WRITTEN, NULL, SIZE):
            return TRUE
        if known not in self._consequences:
            test, path, size = known.atom
            self._consequences[known] = self._has_entries(path, size) if test == SIZE else all_of(self._of(test, path))
        return self._consequences[known]

    def _has_entries(self, path: Path, size: int) -> Formula:
        """Two are enough to stand for any number."""
        holder = self.place(path)
        is_holder = holder is not None and not places.has_fixed_fields(holder) and places.is_countable(holder)
        return entries(min(size, 2), path, lambda _: TRUE) if is_holder else TRUE

    def _of(self, test: str, path: Path) -> Iterator[Formula]:
        if parent := self.place(path[:-1]) if len(path) > 1 else None:
            yield fact(WRITTEN, parent.path)
            if isinstance(path[-1], str):
                yield places.is_kind(parent, "object")
                yield places.size_at_least(parent, 1) if self._has_entries(parent.path, 1) is not TRUE else TRUE
                is_required = path[-1] in parent.writer.get("required", ())
                yield TRUE if is_required or self._is_kept(path) or not self._is_kept(parent.path) else FALSE
        if test == NULL:
            yield negated(fact(WRITTEN, path))
        for value in filter(None, (self.place(path, reader) for reader in range(len(self._roots)))):
            if test == NULL:
                yield TRUE if accepts(None, value.reader) else FALSE
            else:
                yield keywords.own_keywords(value, value.reader)
                is_resource = nodes.EMBEDDED in value.reader
                yield all_of(places.has(value, name) for name in ("apiVersion", "kind") if is_resource)

    def _is_kept(self, path: Path) -> bool:
        node: Schema | None = self._storage
        for step in path[1:]:
            node = None if node is None else places.below(node, step)
        return node is not None


def _parsed(rule: Written) -> Expr | None:
    from driftcheck.apiserver.cel.syntax import UnreadableError, parse

    try:
        return parse(rule.get("rule", ""))
    except UnreadableError:
        return None


def is_transition(rule: Written) -> bool:
    if "oldSelf" not in rule.get("rule", ""):
        return False
    tree = _parsed(rule)
    return tree is None or "oldSelf" in free_names(tree)


def fields_read(rule: Written, node: Schema) -> set[str] | None:
    """The names of the fields, at any depth, that the rule looks at. None if it may look at any."""
    from driftcheck.apiserver.cel.program import Program
    from driftcheck.apiserver.cel.values import CannotRunError

    try:
        reads = Program(rule.get("rule", ""), node, is_old_optional="optionalOldSelf" in rule).reads
    except CannotRunError:
        return None
    return None if reads is None else set(reads)


def applies_on_create(rule: Written) -> bool:
    return "optionalOldSelf" in rule or not is_transition(rule)


def clauses(rule: Written) -> list[Expr | None]:
    """All that must be true for the rule to pass, whatever its variables are called. None if it cannot be read."""

    def split(expr: Expr) -> list[Expr | None]:
        is_and = isinstance(expr, Call) and expr.function == "_&&_"
        return [clause for part in children(expr) for clause in split(part)] if is_and else [closed(expr, {})]

    tree = _parsed(rule)
    return split(tree) if tree else [None]


def clauses_covering(rule: Written, others: Iterable[Written]) -> set[Expr]:
    """The clauses of those other rules that run whenever this one does, and on the same values."""

    def covers(other: Written) -> bool:
        is_alike = is_transition(rule) and ("optionalOldSelf" in rule) == ("optionalOldSelf" in other)
        return is_alike or not is_transition(other)

    return {clause for other in filter(covers, others) for clause in clauses(other) if clause}


def passing(rule: Written, parts: list[Expr | None]) -> Condition:
    """That these clauses of the rule refuse nothing."""

    def condition(_: Schema, value: Expr, earlier: Expr | None) -> Formula:
        if earlier is None and not applies_on_create(rule):
            return TRUE
        if "optionalOldSelf" in rule:
            earlier = conditions.NONE if earlier is None else conditions.some(earlier)
        scope = {"self": value} | ({"oldSelf": earlier} if earlier else {})
        unreadable = Call("@rule", tuple(scope.values()))
        return all_of(conditions.passes(part, scope) if part else places.unknown(unreadable, rule) for part in parts)

    return condition


def rules_pass(root: Place, earlier: Place | None, is_chosen: Callable[[Written], bool]) -> Formula:
    """That each of the reader's chosen rules passes, wherever it applies."""

    def chosen(node: Schema) -> Iterator[Written]:
        return filter(is_chosen, node.get(nodes.RULES, ()))

    def leads_to_rules(node: Schema) -> bool:
        return any(chosen(node)) or any(leads_to_rules(inner) for _, inner in nodes.declared(node))

    def within(node: Schema, value: Expr, before: Expr | None) -> Formula:
        own = [passing(rule, clauses(rule))(node, value, before) for rule in chosen(node)]
        steps = (step for step, inner in nodes.declared(node) if leads_to_rules(inner))
        return both(*own, *(_down(node, value, before, step, within) for step in steps))

    return within(root.reader, root, earlier)


def everywhere(steps: Steps, root: Place, earlier: Place | None, condition: Condition) -> Formula:
    """That the condition holds of each value at that place in the schema."""

    def along(rest: Steps) -> Condition:
        if not rest:
            return condition
        return lambda node, value, before: _down(node, value, before, rest[0], along(rest[1:]))

    return along(steps)(root.reader, root, earlier)


def _down(node: Schema, value: Expr, earlier: Expr | None, step: str | int, then: Condition) -> Formula:
    inner = nodes.child(node, step)
    if inner is None or not isinstance(value, Place | Known):
        return TRUE
    if step == VALUES and isinstance(value, Place) and not places.is_countable(value, with_nulls=False):
        step = nodes.other_key(value.writer, node)
    if isinstance(step, str):
        stored = places.field(earlier, step) if isinstance(earlier, Place | Known) else []
        is_new = negated(places.has(earlier, step)) if isinstance(earlier, Place | Known) else TRUE
        return all_of(
            implies(both(is_there, was_there), _later(then, inner, found, before))
            for is_there, found in places.field(value, step)
            for was_there, before in [*stored, (is_new, None)]
        )
    is_matched = earlier is not None and (step == VALUES or node.get(nodes.LIST_TYPE) == "map")

    def of_entry(key: Expr | None, entry: Expr) -> Formula:
        if earlier is None or not is_matched:
            return _later(then, inner, entry, None)

        def matches(other_key: Expr | None, other: Expr) -> Formula:
            return equal(key, other_key) if key and other_key else keywords.same_key(entry, other, node)

        return both(
            places.every(earlier, lambda name, old: implies(matches(name, old), _later(then, inner, entry, old))),
            either(_later(then, inner, entry, None), places.count(1, earlier, matches)),
        )

    is_list = places.is_kind(value, "array") if step == ITEMS and isinstance(value, Place) else TRUE
    return implies(is_list, places.every(value, of_entry))


def _later(condition: Condition, node: Schema, value: Expr, earlier: Expr | None) -> Formula:
    return later(lambda: condition(node, value, earlier))
