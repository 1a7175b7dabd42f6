"""Build values from the facts of a branch that has no clash. What only the CEL library can judge is met by trying."""

import datetime
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import MISSING
from driftcheck.apiserver.cel.tree import Call, Expr, Literal, walk
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.model import Schema
from driftcheck.values import canonical_json
from driftcheck.witness.effort import Effort, SearchBudget
from driftcheck.witness.samples import LARGEST, Sampler
from driftcheck.witness.solver import scalars
from driftcheck.witness.solver.equality import as_text
from driftcheck.witness.solver.formulas import (
    BELOW,
    DEFINED,
    FIRST,
    KEY,
    NULL,
    SAME,
    STORED,
    WRITTEN,
    Atom,
    ValuePath,
    is_position,
)
from driftcheck.witness.solver.scalars import ScalarConstraints
from driftcheck.witness.solver.search import ClashError, NotBuiltError, SearchBranch
from driftcheck.witness.solver.terms import ERROR, NOT_KNOWN, KnownValue, ValuePlace, build_runner, places_in

# What CEL's functions tell apart: numbers, durations, quantities, addresses, names and times.
_TEXTS = (
    *("1", "0", "-1", "2", "100", "1s", "0s", "1ms", "1m", "1h", "24h", "9999h", "1Gi", "1.5"),
    *("192.0.2.1", "192.0.2.0/24"),
    *("2001:db8::1", "2001:db8::/32", "https://example.com/a", "http://example.com", "example.com", "a/b", "A", "*"),
    *("a b", "1.0.0", "2001-02-03T04:05:06Z", "2031-02-03T04:05:06Z"),
)
_MOST_OPTIONS = 48
_MOST_VARIABLES = 8
_PAIRED_OPTIONS = 4
_RUN = 150
"""The work of running a term once."""


class ValueBuilder:
    """A builder of the objects that one branch of the search describes."""

    def __init__(
        self, branch: SearchBranch, node_at: Callable[[ValuePath], Schema], budget: SearchBudget, effort: Effort
    ) -> None:
        self._branch, self._node_at, self._budget, self._effort = branch, node_at, budget, effort
        self._aliases: dict[ValuePath, ValuePath] = {}
        self._parts: dict[ValuePath, dict[str | int, bool]] = {}
        """What is written in each value, and whether it is more than a null."""
        self._tests: dict[ValuePath, set[tuple[str, Any, bool]]] = {}
        self._to_run: list[Atom] = []
        self._options: dict[ValuePath, _LazyList] = {}
        self._variations: dict[tuple[ValuePath, str], _LazyList] = {}
        self._chosen: dict[ValuePath, int] = {}
        self._runners: dict[Expr, Callable[..., Any]] = {}
        self.varies = True
        """Whether the entries that fill up a list differ from each other."""
        self._sort_facts()

    def value(self, path: ValuePath, variation: int = 0) -> Any:
        """Build the value at a path. Raises NotBuiltError if none is found."""
        self._effort.spend(10)
        own = self._resolve_alias(path)
        kinds = self._constraints_at(own).kinds_left()
        if own not in self._parts and not {"object", "array"}.issuperset(kinds):
            return self._build_scalar(own, variation)
        is_map = "object" in kinds and ("array" not in kinds or not self._entries(own))
        size, is_reversed = self._option(own)
        if is_map:
            return self._build_object(path, own, size, variation)
        items = self._build_entries(path, own, size, variation)
        return items[::-1] if is_reversed and path[0] == STORED else items

    def satisfy_terms(self) -> None:
        """Choose values for which the CEL terms come out as the branch says. Raises ClashError if one does not."""
        met: list[Atom] = []
        for atom in self._to_run:
            variables = self._variables(atom)
            related = self._atoms_sharing(variables, met)
            before = self._chosen
            for change in self._changes(variables):
                self._chosen = before | change
                if all(map(self._is_met, (atom, *(related if change else ())))):
                    break
            else:
                is_certain = self._tries_all(variables) and self._never_holds(atom, variables)
                error = ClashError if is_certain else NotBuiltError
                atoms = [atom, *self._atoms_sharing(variables, self._to_run)]
                raise error(self._blame([*variables, *self._paths_read(atom)], atoms))
            met.append(atom)

    def _atoms_sharing(self, variables: list[ValuePath], atoms: list[Atom]) -> list[Atom]:
        """Return the atoms that depend on any of these variables."""
        return [atom for atom in atoms if not set(self._variables(atom)).isdisjoint(variables)]

    def _tries_all(self, variables: list[ValuePath]) -> bool:
        """Tell whether every value can be tried: there is one scalar, and the branch leaves it few values."""
        if len(variables) != 1 or nodes.kinds(self._node_at(variables[0])) & {"object", "array"} or self._aliases:
            return False
        values = self._constraints_at(variables[0]).list_values()
        return values is not None and len(values) <= _MOST_OPTIONS

    def _never_holds(self, atom: Atom, variables: list[ValuePath]) -> bool:
        """Tell whether the atom fails for every choice of these variables, which must be all that it reads."""
        if set(self._paths_read(atom)) != set(variables):
            return False
        before = self._chosen
        for change in self._changes(variables):
            self._chosen = before | change
            if self._is_met(atom):
                return False
        return True

    def _is_written(self, path: ValuePath) -> bool:
        return self._branch.facts.get(Atom(WRITTEN, path[:-1] if path[-1] == KEY else path), (False,))[0]

    def _paths_read(self, atom: Atom) -> list[ValuePath]:
        if isinstance(atom.subject, tuple):
            return [atom.subject]
        return [place.path for term in _terms_of(atom) for place in places_in(term)]

    def _sort_facts(self) -> None:
        """Sort the branch's facts into equal values, written parts, tests on values, and terms to run."""
        # What is said of a value that is not there has no bearing.
        facts = {
            atom: holds
            for atom, (holds, _) in self._branch.facts.items()
            if (holds if atom.test in (WRITTEN, NULL) else all(map(self._is_written, self._paths_read(atom))))
        }
        # Two durations can be the same to CEL and differ as texts.
        unlike = [set(self._paths_read(atom)) for atom, holds in facts.items() if not holds and _compares_as_text(atom)]
        for atom in (atom for atom, holds in facts.items() if atom.test == SAME and holds):
            if isinstance(atom.subject, ValuePlace) and isinstance(atom.operand, ValuePlace):
                if set(self._paths_read(atom)) in unlike:
                    continue
                paths = (self._resolve_alias(atom.subject.path), self._resolve_alias(atom.operand.path))
                first, second = sorted(paths, key=repr)
                if first != second[: len(first)] and second != first[: len(second)]:
                    self._aliases[second] = first
        for atom, holds in facts.items():
            if atom.test in (WRITTEN, NULL):
                holder = self._resolve_alias(atom.subject[:-1])
                self._parts.setdefault(holder, {})[atom.subject[-1]] = atom.test == WRITTEN
            elif isinstance(atom.subject, tuple):
                self._tests.setdefault(self._resolve_alias(atom.subject), set()).add((atom.test, atom.operand, holds))
            else:
                self._to_run.append(atom)

    def _resolve_alias(self, path: ValuePath) -> ValuePath:
        """Return the path whose value this one has. Equal values are built once."""
        for length in range(1, len(path) + 1) if self._aliases else ():
            if path[:length] in self._aliases:
                return self._resolve_alias(self._aliases[path[:length]] + path[length:])
        return path

    def _constraints_at(self, own: ValuePath) -> ScalarConstraints:
        return ScalarConstraints(nodes.kinds(self._node_at(own)), frozenset(self._tests.get(own, ())))

    def _entries(self, own: ValuePath) -> list[int]:
        """Return the entries of a list or a map, in the order in which they stand."""
        steps = [step for step in self._parts.get(own, ()) if isinstance(step, int)]
        return sorted(steps, key=lambda step: (not is_position(step), abs(step)))

    def _option(self, own: ValuePath, index: int | None = None) -> Any:
        """Return the chosen or indexed option for a path: a scalar, or a size and whether the stored list is
        reversed.
        """
        if own not in self._options:
            self._options[own] = _LazyList(self._all_options(own))
        found = self._options[own].at(self._chosen.get(own, 0) if index is None else index)
        if found is MISSING and index is None:
            raise NotBuiltError(self._blame([own], []))
        return found

    def _all_options(self, own: ValuePath) -> Iterator[Any]:
        """Yield the options to try for a path, simplest first."""
        said = self._constraints_at(own)
        if own in self._parts or {"object", "array"}.issuperset(said.kinds_left()):
            least, most = said.sizes()
            hinted = (hint + more for hint in self._literals_for(own, int) for more in (0, 1))
            sizes = (least, least + 1, least + 2, *hinted)
            fitting = [size for size in dict.fromkeys(sizes) if least <= size <= min(most, LARGEST)]
            yield from ((size, is_reversed) for is_reversed in (False, True) for size in fitting)
            return
        if own[1:] == ("metadata", "name") and said.allows("witness"):
            yield "witness"
        yield from said.values(self._budget, self._near_literals(own))

    def _atoms_reading(self, own: ValuePath) -> list[Atom]:
        """Return the atoms whose terms read this value, or one that holds it."""
        return [
            atom
            for atom in self._to_run
            if any(own[: len(path)] == path for path in map(self._resolve_alias, self._paths_read(atom)))
        ]

    def _literals_for(self, own: ValuePath, kind: type) -> list[Any]:
        """Return the literals of this type in the terms that read this value."""
        return [value for atom in self._atoms_reading(own) for value in _find_literals(atom) if type(value) is kind]

    def _near_literals(self, own: ValuePath) -> Iterator[Any]:
        """Yield values to try that are equal or close to the literals of the terms that read this value."""
        texts, numbers = self._literals_for(own, str), self._literals_for(own, int)
        if self._atoms_reading(own):
            yield from (*texts, *numbers, *self._literals_for(own, float), *_TEXTS)
            yield from (changed for text in texts for changed in (f"a{text}", f"{text}a", f"a{text}a", text.upper()))
            yield from (str(number + more) for number in numbers for more in (0, 1, -1))
            yield from ("a" * (number + more) for number in numbers for more in (0, 1) if number < LARGEST)

    def _build_scalar(self, own: ValuePath, variation: int) -> Any:
        value = self._option(own)
        if not variation or not self.varies:
            return value
        key = own, canonical_json(value)
        if key not in self._variations:
            self._variations[key] = _LazyList(self._constraints_at(own).variations(value))
        found = self._variations[key].at(variation)
        return value if found is MISSING else found

    def _build_object(self, path: ValuePath, own: ValuePath, size: int, variation: int) -> dict[str, Any]:
        parts = self._parts.get(own, {})
        built = {
            name: self.value((*path, name), variation) if is_value else None
            for name, is_value in parts.items()
            if isinstance(name, str)
        }
        if nodes.undeclared_schema(self._node_at(own)) is None:
            return built
        entries = self._entries(own)
        values = self._build_entries(path, own, size - len(built), variation)
        for at, value in enumerate(values):
            key = self._resolve_alias((*own, entries[min(at, len(entries) - 1)] if entries else 0, KEY))
            names = self._constraints_at(key).variations(self._option(key))
            if len(built) < self._constraints_at(own).sizes()[1]:
                built[next((name for name in names if name not in built), "a")] = value
        return built

    def _build_entries(self, path: ValuePath, own: ValuePath, size: int, variation: int) -> list[Any]:
        """Build the entries, and as many more like the last as the size asks for."""
        entries = self._entries(own)
        if entries and is_position(entries[0]):
            entries = _order_entries(entries, self._constraints_at(own).sizes()[1])
        values = [self.value((*path, entry), variation) for entry in entries]
        if size > len(values) and not entries:
            return Sampler(self._budget).best(self._node_at((*own, 0))) * size
        return values + [self.value((*path, entries[-1]), variation + more) for more in range(len(values), size)]

    def _variables(self, atom: Atom) -> list[ValuePath]:
        """Return the paths whose options can change the atom's outcome."""

        def within(path: ValuePath) -> Iterator[ValuePath]:
            own = self._resolve_alias(path)
            own_node = self._node_at(own)
            is_record = own_node.get("type") == "object" and nodes.undeclared_schema(own_node) is None
            yield from () if is_record else (own,)
            for step, is_value in self._parts.get(own, {}).items():
                yield from within((*own, step)) if is_value else ()
                yield from [(*own, step, KEY)] if isinstance(step, int) and "items" not in self._node_at(own) else ()

        return list(dict.fromkeys(own for path in self._paths_read(atom) for own in within(path)))

    def _changes(self, variables: list[ValuePath]) -> Iterator[dict[ValuePath, int]]:
        """Yield the changes of options to try: none, then one variable at a time, then two."""
        yield {}
        variables = variables[::-1][:_MOST_VARIABLES]
        for index, own in itertools.product(range(_MOST_OPTIONS), variables):
            if index != self._chosen.get(own, 0) and self._option(own, index) is not MISSING:
                yield {own: index}
        for pair in itertools.combinations(variables, 2):
            for indexes in itertools.product(range(_PAIRED_OPTIONS), repeat=2):
                if all(self._option(*choice) is not MISSING for choice in zip(pair, indexes, strict=True)):
                    yield dict(zip(pair, indexes, strict=True))

    def _is_met(self, atom: Atom) -> bool:
        """Tell whether the chosen values give the atom the branch's outcome.

        What cannot be run here is taken as met.
        """
        holds = self._branch.facts[atom][0]
        operator = {SAME: "_==_", BELOW: "_<_"}.get(atom.test)
        outcome = self._run_term(Call(operator, (atom.subject, atom.operand)) if operator else atom.subject)
        if outcome is NOT_KNOWN:
            return True
        if atom.test == DEFINED:
            return (outcome is not ERROR) == holds
        if outcome is ERROR:
            return not any(self._branch.facts.get(Atom(DEFINED, term), (False,))[0] for term in _terms_of(atom))
        if isinstance(outcome, datetime.timedelta):
            outcome = outcome // datetime.timedelta(microseconds=1) * 1000
        if isinstance(outcome, float) and outcome.is_integer():
            outcome = int(outcome)
        if operator or type(outcome) not in (str, bool, int, float):
            return outcome == holds or not operator
        return scalars.passes(outcome, atom.test, atom.operand) in (holds, None)

    def _run_term(self, term: Expr) -> Any:
        self._effort.spend(_RUN)
        if term not in self._runners:
            self._runners[term] = build_runner(term)
        return self._runners[term](self._as_read)

    def _as_read(self, place: ValuePlace) -> Any:
        """Build a place's value, with the defaults that its reader finds in it."""
        value = self.value(place.path)
        return apply_defaults(apply_defaults(value, place.writer) if place.path[0] == STORED else value, place.reader)

    def _blame(self, paths: list[ValuePath], atoms: list[Atom]) -> int:
        """Return the search's choices behind these atoms, and behind all that is known of these values."""
        why = 0
        for atom, (_, reason) in self._branch.facts.items():
            is_near = isinstance(atom.subject, tuple) and self._resolve_alias(atom.subject) in paths
            why |= reason if is_near or atom in atoms else 0
        return why


class _LazyList:
    """The items of an iterator, as far as they were asked for."""

    def __init__(self, items: Iterator[Any]) -> None:
        self._items = items
        self._seen: list[Any] = []

    def at(self, index: int) -> Any:
        """Return the item at this index, or `MISSING`."""
        self._seen += itertools.islice(self._items, max(0, index + 1 - len(self._seen)))
        return self._seen[index] if index < len(self._seen) else MISSING


def _order_entries(entries: list[int], longest: float) -> list[int]:
    """Order a list's entries. Those without a position fill the gaps, and then follow as far as there is room."""
    positions, others = ([step for step in entries if is_position(step) == side] for side in (True, False))
    placed = [
        step if step in positions else others.pop(0) if others else positions[0]
        for step in range(FIRST, positions[-1] - 1, -1)
    ]
    return (placed + others)[: int(min(longest, LARGEST))]


def _compares_as_text(atom: Atom) -> bool:
    return atom.test == SAME and isinstance(atom.subject, ValuePlace) and atom.subject == as_text(atom.subject)


def _terms_of(atom: Atom) -> tuple[Expr, ...]:
    return (atom.subject, atom.operand) if atom.test in (SAME, BELOW) else (atom.subject,)


def _find_literals(atom: Atom) -> Iterator[Any]:
    for term in _terms_of(atom):
        yield from (part.value for part in walk(term) if isinstance(part, Literal | KnownValue))
    if atom.test == scalars.ENUM:
        yield from ScalarConstraints(nodes.ALL_KINDS, frozenset({(atom.test, atom.operand, True)})).list_values() or ()
    elif atom.test in (scalars.MINIMUM, scalars.ABOVE):
        yield atom.operand
