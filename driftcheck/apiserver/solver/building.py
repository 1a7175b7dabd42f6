"""From the facts of an open branch to values. What only the CEL library can judge is met by trying."""

import datetime
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import MISSING
from driftcheck.apiserver.cel.tree import Call, Expr, Literal, walk
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.apiserver.effort import Budget, Effort
from driftcheck.apiserver.samples import LARGEST, Sampler
from driftcheck.apiserver.solver import scalars
from driftcheck.apiserver.solver.equality import as_text
from driftcheck.apiserver.solver.formulas import (
    BELOW,
    DEFINED,
    FIRST,
    KEY,
    NULL,
    SAME,
    STORED,
    WRITTEN,
    Atom,
    Path,
    is_position,
)
from driftcheck.apiserver.solver.scalars import Said
from driftcheck.apiserver.solver.search import Branch, ClashError, ExhaustedError, NotBuiltError
from driftcheck.apiserver.solver.terms import ERROR, NOT_KNOWN, Known, Place, places_in, runner
from driftcheck.model import Schema
from driftcheck.values import identity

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


class Builder:
    def __init__(self, branch: Branch, node_at: Callable[[Path], Schema], budget: Budget, effort: Effort) -> None:
        self._branch, self._node_at, self._budget, self._effort = branch, node_at, budget, effort
        self._aliases: dict[Path, Path] = {}
        self._parts: dict[Path, dict[str | int, bool]] = {}
        """What is written in each value, and whether it is more than a null."""
        self._tests: dict[Path, set[tuple[str, Any, bool]]] = {}
        self._to_run: list[Atom] = []
        self._options: dict[Path, _Memo] = {}
        self._variations: dict[tuple[Path, str], _Memo] = {}
        self._chosen: dict[Path, int] = {}
        self._runners: dict[Expr, Callable[..., Any]] = {}
        self.varies = True
        """Whether the entries that fill up a list differ from each other."""
        self._sort_facts()

    def value(self, path: Path, variation: int = 0) -> Any:
        """Raises NotBuiltError where none is found."""
        self._spend(10)
        own = self._own(path)
        kinds = self._said(own).kinds_left()
        if own not in self._parts and not {"object", "array"}.issuperset(kinds):
            return self._scalar(own, variation)
        is_map = "object" in kinds and ("array" not in kinds or not self._entries(own))
        size, is_reversed = self._option(own)
        if is_map:
            return self._object(path, own, size, variation)
        items = self._filled(path, own, size, variation)
        return items[::-1] if is_reversed and path[0] == STORED else items

    def meet_the_rest(self) -> None:
        """Choose values for which the terms come out as the branch says. Raises ClashError where one does not."""
        met: list[Atom] = []
        for atom in self._to_run:
            variables = self._variables(atom)
            related = self._sharing(variables, met)
            before = self._chosen
            for change in self._changes(variables):
                self._chosen = before | change
                if all(map(self._is_met, (atom, *(related if change else ())))):
                    break
            else:
                error = (
                    ClashError if self._tries_all(variables) and self._never_holds(atom, variables) else NotBuiltError
                )
                atoms = [atom, *self._sharing(variables, self._to_run)]
                raise error(self._blame([*variables, *self._paths(atom)], atoms))
            met.append(atom)

    def _sharing(self, variables: list[Path], atoms: list[Atom]) -> list[Atom]:
        return [atom for atom in atoms if not set(self._variables(atom)).isdisjoint(variables)]

    def _tries_all(self, variables: list[Path]) -> bool:
        """There is one scalar, and the branch leaves it few values."""
        if len(variables) != 1 or nodes.kinds(self._node_at(variables[0])) & {"object", "array"} or self._aliases:
            return False
        values = self._said(variables[0]).listed()
        return values is not None and len(values) <= _MOST_OPTIONS

    def _never_holds(self, atom: Atom, variables: list[Path]) -> bool:
        if set(self._paths(atom)) != set(variables):
            return False
        before = self._chosen
        for change in self._changes(variables):
            self._chosen = before | change
            if self._is_met(atom):
                return False
        return True

    def _spend(self, work: int) -> None:
        if not self._effort.affords(work):
            raise ExhaustedError

    def _is_written(self, path: Path) -> bool:
        return self._branch.facts.get(Atom(WRITTEN, path[:-1] if path[-1] == KEY else path), (False,))[0]

    def _paths(self, atom: Atom) -> list[Path]:
        if isinstance(atom.subject, tuple):
            return [atom.subject]
        return [place.path for term in _terms(atom) for place in places_in(term)]

    def _sort_facts(self) -> None:
        # What is said of a value that is not there has no bearing.
        facts = {
            atom: holds
            for atom, (holds, _) in self._branch.facts.items()
            if (holds if atom.test in (WRITTEN, NULL) else all(map(self._is_written, self._paths(atom))))
        }
        # Two durations can be the same to CEL and differ as texts.
        unlike = [set(self._paths(atom)) for atom, holds in facts.items() if not holds and _is_of_texts(atom)]
        for atom in (atom for atom, holds in facts.items() if atom.test == SAME and holds):
            if isinstance(atom.subject, Place) and isinstance(atom.operand, Place):
                if set(self._paths(atom)) in unlike:
                    continue
                first, second = sorted((self._own(atom.subject.path), self._own(atom.operand.path)), key=repr)
                if first != second[: len(first)] and second != first[: len(second)]:
                    self._aliases[second] = first
        for atom, holds in facts.items():
            if atom.test in (WRITTEN, NULL):
                self._parts.setdefault(self._own(atom.subject[:-1]), {})[atom.subject[-1]] = atom.test == WRITTEN
            elif isinstance(atom.subject, tuple):
                self._tests.setdefault(self._own(atom.subject), set()).add((atom.test, atom.operand, holds))
            else:
                self._to_run.append(atom)

    def _own(self, path: Path) -> Path:
        """The path whose value this one has, where equal values are built once."""
        for length in range(1, len(path) + 1) if self._aliases else ():
            if path[:length] in self._aliases:
                return self._own(self._aliases[path[:length]] + path[length:])
        return path

    def _said(self, own: Path) -> Said:
        return Said(nodes.kinds(self._node_at(own)), frozenset(self._tests.get(own, ())))

    def _entries(self, own: Path) -> list[int]:
        """In the order in which they stand."""
        steps = [step for step in self._parts.get(own, ()) if isinstance(step, int)]
        return sorted(steps, key=lambda step: (not is_position(step), abs(step)))

    def _option(self, own: Path, index: int | None = None) -> Any:
        """A scalar, or a size and whether the stored list is in reverse order."""
        if own not in self._options:
            self._options[own] = _Memo(self._all_options(own))
        found = self._options[own].at(self._chosen.get(own, 0) if index is None else index)
        if found is MISSING and index is None:
            raise NotBuiltError(self._blame([own], []))
        return found

    def _all_options(self, own: Path) -> Iterator[Any]:
        said = self._said(own)
        if own in self._parts or {"object", "array"}.issuperset(said.kinds_left()):
            least, most = said.sizes()
            sizes = (least, least + 1, least + 2, *(hint + more for hint in self._hinted(own, int) for more in (0, 1)))
            fitting = [size for size in dict.fromkeys(sizes) if least <= size <= min(most, LARGEST)]
            yield from ((size, is_reversed) for is_reversed in (False, True) for size in fitting)
            return
        if own[1:] == ("metadata", "name") and said.allows("witness"):
            yield "witness"
        yield from said.values(self._budget, self._near_literals(own))

    def _hinted(self, own: Path, kind: type) -> list[Any]:
        """The literals of the terms that read this value."""
        atoms = (
            atom for atom in self._to_run if any(own[: len(path)] == path for path in map(self._own, self._paths(atom)))
        )
        return [value for atom in atoms for value in _literals(atom) if type(value) is kind]

    def _near_literals(self, own: Path) -> Iterator[Any]:
        texts, numbers = self._hinted(own, str), self._hinted(own, int)
        if any(own[: len(path)] == path for atom in self._to_run for path in map(self._own, self._paths(atom))):
            yield from (*texts, *numbers, *self._hinted(own, float), *_TEXTS)
            yield from (changed for text in texts for changed in (f"a{text}", f"{text}a", f"a{text}a", text.upper()))
            yield from (str(number + more) for number in numbers for more in (0, 1, -1))
            yield from ("a" * (number + more) for number in numbers for more in (0, 1) if number < LARGEST)

    def _scalar(self, own: Path, variation: int) -> Any:
        value = self._option(own)
        if not variation or not self.varies:
            return value
        key = own, identity(value)
        if key not in self._variations:
            self._variations[key] = _Memo(self._said(own).variations(value))
        found = self._variations[key].at(variation)
        return value if found is MISSING else found

    def _object(self, path: Path, own: Path, size: int, variation: int) -> dict[str, Any]:
        parts = self._parts.get(own, {})
        built = {
            name: self.value((*path, name), variation) if is_value else None
            for name, is_value in parts.items()
            if isinstance(name, str)
        }
        if nodes.others(self._node_at(own)) is None:
            return built
        entries = self._entries(own)
        values = self._filled(path, own, size - len(built), variation)
        for at, value in enumerate(values):
            key = self._own((*own, entries[min(at, len(entries) - 1)] if entries else 0, KEY))
            names = self._said(key).variations(self._option(key))
            if len(built) < self._said(own).sizes()[1]:
                built[next((name for name in names if name not in built), "a")] = value
        return built

    def _filled(self, path: Path, own: Path, size: int, variation: int) -> list[Any]:
        """The entries, and as many more like the last as the size asks for."""
        entries = self._entries(own)
        if entries and is_position(entries[0]):
            entries = _in_position(entries, self._said(own).sizes()[1])
        values = [self.value((*path, entry), variation) for entry in entries]
        if size > len(values) and not entries:
            return Sampler(self._budget).best(self._node_at((*own, 0))) * size
        return values + [self.value((*path, entries[-1]), variation + more) for more in range(len(values), size)]

    def _variables(self, atom: Atom) -> list[Path]:
        def within(path: Path) -> Iterator[Path]:
            own = self._own(path)
            is_record = self._node_at(own).get("type") == "object" and nodes.others(self._node_at(own)) is None
            yield from () if is_record else (own,)
            for step, is_value in self._parts.get(own, {}).items():
                yield from within((*own, step)) if is_value else ()
                yield from [(*own, step, KEY)] if isinstance(step, int) and "items" not in self._node_at(own) else ()

        return list(dict.fromkeys(own for path in self._paths(atom) for own in within(path)))

    def _changes(self, variables: list[Path]) -> Iterator[dict[Path, int]]:
        """None, then one variable at a time, then two."""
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
        """What cannot be run here is taken as met."""
        holds = self._branch.facts[atom][0]
        operator = {SAME: "_==_", BELOW: "_<_"}.get(atom.test)
        outcome = self._outcome(Call(operator, (atom.subject, atom.operand)) if operator else atom.subject)
        if outcome is NOT_KNOWN:
            return True
        if atom.test == DEFINED:
            return (outcome is not ERROR) == holds
        if outcome is ERROR:
            return not any(self._branch.facts.get(Atom(DEFINED, term), (False,))[0] for term in _terms(atom))
        if isinstance(outcome, datetime.timedelta):
            outcome = outcome // datetime.timedelta(microseconds=1) * 1000
        if isinstance(outcome, float) and outcome.is_integer():
            outcome = int(outcome)
        if operator or type(outcome) not in (str, bool, int, float):
            return outcome == holds or not operator
        return scalars.passes(outcome, atom.test, atom.operand) in (holds, None)

    def _outcome(self, term: Expr) -> Any:
        self._spend(_RUN)
        if term not in self._runners:
            self._runners[term] = runner(term)
        return self._runners[term](self._as_read)

    def _as_read(self, place: Place) -> Any:
        value = self.value(place.path)
        return apply_defaults(apply_defaults(value, place.writer) if place.path[0] == STORED else value, place.reader)

    def _blame(self, paths: list[Path], atoms: list[Atom]) -> int:
        """The choices behind these atoms, and behind all that is said of these values."""
        why = 0
        for atom, (_, reason) in self._branch.facts.items():
            is_near = isinstance(atom.subject, tuple) and self._own(atom.subject) in paths
            why |= reason if is_near or atom in atoms else 0
        return why


class _Memo:
    """The items of an iterator, as far as they were asked for."""

    def __init__(self, items: Iterator[Any]) -> None:
        self._items = items
        self._seen: list[Any] = []

    def at(self, index: int) -> Any:
        self._seen += itertools.islice(self._items, max(0, index + 1 - len(self._seen)))
        return self._seen[index] if index < len(self._seen) else MISSING


def _in_position(entries: list[int], longest: float) -> list[int]:
    """The other entries fill the gaps between the positions, and then follow as far as there is room."""
    positions, others = ([step for step in entries if is_position(step) == side] for side in (True, False))
    placed = [
        step if step in positions else others.pop(0) if others else positions[0]
        for step in range(FIRST, positions[-1] - 1, -1)
    ]
    return (placed + others)[: int(min(longest, LARGEST))]


def _is_of_texts(atom: Atom) -> bool:
    return atom.test == SAME and isinstance(atom.subject, Place) and atom.subject == as_text(atom.subject)


def _terms(atom: Atom) -> tuple[Expr, ...]:
    return (atom.subject, atom.operand) if atom.test in (SAME, BELOW) else (atom.subject,)


def _literals(atom: Atom) -> Iterator[Any]:
    for term in _terms(atom):
        yield from (part.value for part in walk(term) if isinstance(part, Literal | Known))
    if atom.test == scalars.ENUM:
        yield from Said(nodes.ALL_KINDS, frozenset({(atom.test, atom.operand, True)})).listed() or ()
    elif atom.test in (scalars.MINIMUM, scalars.ABOVE):
        yield atom.operand
