"""Search for facts that make formulas true: a tableau, which jumps back over choices that had no part in a clash.

For the condition "some entry is such", it tries the entries that it has, and then a new one.

So it finds small objects, and where every branch ends in a clash there is no object of any size.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from driftcheck.witness.effort import Effort, ExhaustedError
from driftcheck.witness.solver import scalars
from driftcheck.witness.solver.formulas import (
    BELOW,
    DEFINED,
    FALSE,
    NULL,
    SAME,
    TRUE,
    WRITTEN,
    AtLeast,
    Atom,
    EntryCount,
    Fact,
    Formula,
    LazyFormula,
    ValuePath,
    at_least,
    both,
    fact,
    is_position,
    negate,
)
from driftcheck.witness.solver.scalars import SIZE, ScalarConstraints
from driftcheck.witness.solver.terms import subject_of

ChoiceSet = int
"""The choices that something rests on, a bit for each."""
_MOST_ENTRIES = 4
_MOST_CHOICES = 250
_STEP = 3


class Domain(Protocol):
    """What the schemas say, whichever formulas are asked about."""

    def consequence(self, known: Fact) -> Formula:
        """Return the formula that follows from a fact."""

    def kinds(self, subject: Any) -> frozenset[str]:
        """Return the kinds of value that a path or a term can have."""

    def values_left(self, said: ScalarConstraints) -> list[Any] | None:
        """Return all the values that meet the constraints, or None if there may be many."""


class ClashError(Exception):
    """The facts of a branch contradict each other. `why` has the choices that led to it."""

    def __init__(self, why: ChoiceSet) -> None:
        self.why = why


class NotBuiltError(ClashError):
    """No values were found for a branch, though there may be some."""


@dataclass
class SearchBranch:
    """One state of the search: the facts assumed so far, and the formulas that still need a choice."""

    facts: dict[Atom, tuple[bool, ChoiceSet]] = field(default_factory=dict)
    about: dict[Any, tuple[Atom, ...]] = field(default_factory=dict)
    """The tests and equalities of each subject."""
    entries: dict[ValuePath, tuple[ChoiceSet, ...]] = field(default_factory=dict)
    positions: dict[ValuePath, tuple[tuple[int, ChoiceSet], ...]] = field(default_factory=dict)
    limits: dict[ValuePath, tuple[tuple[EntryCount, ChoiceSet], ...]] = field(default_factory=dict)
    """What every new entry must be held to."""
    undecided: list[tuple[Formula, ChoiceSet]] = field(default_factory=list)

    def copy(self) -> SearchBranch:
        """Return a copy that can grow without changing this branch."""
        parts = self.facts, self.about, self.entries, self.positions, self.limits, self.undecided
        return SearchBranch(*map(copy.copy, parts))  # type: ignore[arg-type]

    def constraints_on(self, subject: Any, kinds: frozenset[str]) -> tuple[ScalarConstraints, set[Any], ChoiceSet]:
        """Return the constraints on a subject and all that equal it, those subjects, and the choices behind them."""
        equals, waiting, tests, why = {subject}, [subject], set(), 0
        while waiting:
            for atom in self.about.get(waiting.pop(), ()):
                holds, reason = self.facts[atom]
                if atom.test != SAME:
                    tests.add((atom.test, atom.operand, holds))
                elif holds:
                    waiting += set(equality_sides(atom)) - equals
                    equals.update(equality_sides(atom))
                why |= reason if holds or atom.test != SAME else 0
        return ScalarConstraints(kinds, frozenset(tests)), equals, why


def equality_sides(atom: Atom) -> tuple[Any, Any]:
    """Return the two subjects of an equality."""
    return subject_of(atom.subject), subject_of(atom.operand)


class _Mentions(NamedTuple):
    """The atoms in a formula, the subjects of its enum tests, and its number of parts, all at any depth."""

    atoms: set[Atom]
    enum_subjects: set[Any]
    size: int


class TableauSearch:
    """A depth-first search for a set of facts that makes formulas true."""

    def __init__(self, domain: Domain, effort: Effort, take: Callable[[SearchBranch], bool]) -> None:
        """Set up a search.

        `take` is offered each open branch, and may raise ClashError to name choices it cannot use.
        """
        self._domain, self._effort, self._take = domain, effort, take
        self._mentions: dict[AtLeast, _Mentions] = {}
        self.is_complete = True
        """No branch was left for any reason but a clash."""

    def run(self, formulas: list[Formula]) -> bool:
        """Search, and tell whether a branch was taken. Of the formulas, the first are decided first."""
        try:
            self._explore(SearchBranch(), [(formula, 0) for formula in formulas], 0)
        except ClashError:
            return False
        except ExhaustedError:
            self.is_complete = False
            return False
        return True

    def _explore(self, branch: SearchBranch, given: list[tuple[Formula, ChoiceSet]], depth: int) -> None:
        """Assume the formulas, and try each option of the next choice.

        Return once a branch is taken, or raise ClashError.
        """
        if depth > _MOST_CHOICES:
            raise ExhaustedError
        self._settle(branch, given)
        at = next((at for at, (formula, _) in enumerate(branch.undecided) if self._cost(branch, formula)), None)
        choice = 1 << depth
        if at is None:
            return self._offer(branch, choice - 1)
        formula, why = branch.undecided.pop(at)
        if isinstance(formula, EntryCount):
            for reason in branch.entries.get(formula.holder, ()):
                why |= reason
        clashes = why
        for option in self._options(branch, formula):
            self._effort.spend(len(branch.facts) // 8)
            try:
                return self._explore(branch.copy(), [(option, why | choice)], depth + 1)
            except ClashError as clash:
                if not clash.why & choice:
                    raise
                clashes |= clash.why
        raise ClashError(clashes & ~choice)

    def _offer(self, branch: SearchBranch, choices: ChoiceSet) -> None:
        """Offer a finished branch to `take`. Raises NotBuiltError if it is turned down."""
        try:
            if not self._take(branch):
                raise NotBuiltError(choices)
        except NotBuiltError:
            self.is_complete = False
            raise

    def _options(self, branch: SearchBranch, formula: Formula) -> Iterator[Formula]:
        """Yield the ways in which an undecided formula can be made true, cheapest first."""
        if isinstance(formula, EntryCount):
            made = len(branch.entries.get(formula.holder, ()))
            steps = [*(step for step, _ in branch.positions.get(formula.holder, ())), *range(made + 1)]
            for entry in (step for step in steps if step not in formula.counted):
                if entry == _MOST_ENTRIES:
                    self.is_complete = False
                    return
                rest = replace(formula, number=formula.number - 1, counted=formula.counted | {entry})
                is_written = fact(WRITTEN, (*formula.holder, entry))
                yield both(is_written, formula.condition(entry), rest if rest.number else TRUE)
            return
        assert isinstance(formula, AtLeast)
        first, *others = sorted(formula.parts, key=lambda part: self._cost(branch, part))
        yield both(first, at_least(formula.number - 1, others))
        yield both(negate(first) if isinstance(first, Fact) else TRUE, at_least(formula.number, others))

    def _cost(self, branch: SearchBranch, formula: Formula) -> int:
        """Estimate how much a formula would add to the object. It is 0 if it holds as long as no more is written."""
        self._effort.spend(1)
        if isinstance(formula, Fact):
            if formula.atom.test in (WRITTEN, NULL) and not is_position(formula.atom.subject[-1]):
                return formula.holds * (3 if formula.atom.test == WRITTEN else 9)
            return 1
        if isinstance(formula, AtLeast):
            return sum(sorted(self._cost(branch, part) for part in formula.parts)[: formula.number])
        return 4 * formula.number if isinstance(formula, EntryCount) and formula.holds else 2

    def _settle(self, branch: SearchBranch, given: list[tuple[Formula, ChoiceSet]]) -> None:
        """Assume the formulas, and all that then follows without a choice."""
        while given:
            earlier, branch.undecided = branch.undecided, []
            for formula, why in given:
                self._assume(branch, formula, why)
            waiting, branch.undecided, given = branch.undecided + earlier, [], []
            self._effort.spend(_STEP * len(waiting))
            for formula, why in waiting:
                rest, reason = self._simplify(branch, formula)
                is_choice = rest is formula or (isinstance(rest, AtLeast) and 0 < rest.number < len(rest.parts))
                if rest is FALSE:
                    raise ClashError(why | reason)
                if rest is not TRUE:
                    (branch.undecided if is_choice else given).append((rest, why | reason))

    def _simplify(self, branch: SearchBranch, formula: Formula) -> tuple[Formula, ChoiceSet]:
        """Simplify a formula by the branch's facts, and return it with the choices that this rests on."""
        if isinstance(formula, Fact):
            holds, why = branch.facts.get(formula.atom) or self._infer_enum_test(branch, formula.atom)
            return (formula, 0) if holds is None else (TRUE if holds == formula.holds else FALSE, why)
        if not isinstance(formula, AtLeast):
            return formula, 0
        atoms, enum_subjects, size = self._list_mentions(formula)
        if branch.facts.keys().isdisjoint(atoms) and branch.about.keys().isdisjoint(enum_subjects):
            self._effort.spend(_STEP * size)
            return formula, 0
        self._effort.spend(_STEP * len(formula.parts))
        parts = [self._simplify(branch, part) for part in formula.parts]
        if all(rest is part for (rest, _), part in zip(parts, formula.parts, strict=True)):
            return formula, 0
        rest, why = at_least(formula.number, (part for part, _ in parts)), 0
        deciding = [reason for part, reason in parts if part is rest]
        if rest is TRUE or rest is FALSE:
            deciding = sorted(deciding)[: formula.number if rest is TRUE else len(parts) - formula.number + 1]
        else:
            deciding = [reason for _, reason in parts]
        for reason in deciding:
            why |= reason
        return rest, why

    def _list_mentions(self, formula: AtLeast) -> _Mentions:
        """Return what a formula mentions. Most are simplified again and again, and no new fact touches them."""
        if formula not in self._mentions:
            atoms = {part.atom for part in formula.parts if isinstance(part, Fact)}
            subjects, size = {atom.subject for atom in atoms if atom.test == scalars.ENUM}, len(formula.parts)
            for inner in (self._list_mentions(part) for part in formula.parts if isinstance(part, AtLeast)):
                atoms |= inner.atoms
                subjects |= inner.enum_subjects
                size += inner.size
            self._mentions[formula] = _Mentions(atoms, subjects, size)
        return self._mentions[formula]

    def _infer_enum_test(self, branch: SearchBranch, atom: Atom) -> tuple[bool | None, ChoiceSet]:
        """Return an enum test's outcome if all the values that are left agree on it, with the choices behind that."""
        if atom.test != scalars.ENUM or atom.subject not in branch.about:
            return None, 0
        self._effort.spend(3 * _STEP)
        said, _, why = branch.constraints_on(atom.subject, self._domain.kinds(atom.subject))
        outcomes = {scalars.passes(value, atom.test, atom.operand) for value in self._domain.values_left(said) or ()}
        return (outcomes.pop(), why) if len(outcomes) == 1 else (None, 0)

    def _assume(self, branch: SearchBranch, formula: Formula, why: ChoiceSet) -> None:
        """Add a formula to the branch: record its facts, and put off what needs a choice."""
        self._effort.spend(_STEP)
        if isinstance(formula, Fact):
            self._record(branch, formula, why)
        elif isinstance(formula, LazyFormula):
            self._assume(branch, formula.formula(), why)
        elif isinstance(formula, EntryCount) and not formula.holds:
            branch.limits[formula.holder] = (*branch.limits.get(formula.holder, ()), (formula, why))
            self._apply_limit(branch, formula, why)
            for step, reason in branch.positions.get(formula.holder, ()) if formula.number == 1 else ():
                self._assume(branch, negate(formula.condition(step)), why | reason)
        elif formula is FALSE:
            raise ClashError(why)
        elif isinstance(formula, AtLeast) and formula.number == len(formula.parts):
            for part in formula.parts:
                self._assume(branch, part, why)
        else:
            branch.undecided.append((formula, why))

    def _apply_limit(self, branch: SearchBranch, limit: EntryCount, why: ChoiceSet, start: int = 0) -> None:
        """Assume that fewer than so many entries meet the condition. Those before `start` were held to that already."""
        reasons = branch.entries.get(limit.holder, ())
        if limit.number == 1:
            for entry in range(start, len(reasons)):
                self._assume(branch, negate(limit.condition(entry)), why | reasons[entry])
        elif len(reasons) >= limit.number:
            for reason in reasons:
                why |= reason
            self._assume(branch, negate(at_least(limit.number, map(limit.condition, range(len(reasons))))), why)

    def _record(self, branch: SearchBranch, known: Fact, why: ChoiceSet) -> None:
        """Add a fact and its consequences to the branch. Raises ClashError if it contradicts another."""
        atom = known.atom
        if atom in branch.facts:
            holds, reason = branch.facts[atom]
            if holds != known.holds:
                raise ClashError(why | reason)
            return
        branch.facts[atom] = known.holds, why
        if atom.test not in (WRITTEN, NULL, DEFINED, BELOW):
            for subject in equality_sides(atom) if atom.test == SAME else (atom.subject,):
                branch.about[subject] = (*branch.about.get(subject, ()), atom)
            self._check_subject(branch, subject)
        self._assume(branch, self._domain.consequence(known), why)
        if atom.test == WRITTEN and known.holds and isinstance(step := atom.subject[-1], int):
            (self._add_position if is_position(step) else self._add_entry)(branch, atom.subject[:-1], step, why)

    def _add_position(self, branch: SearchBranch, holder: ValuePath, step: int, why: ChoiceSet) -> None:
        """Add a list item with a fixed index.

        It is not counted, as an entry may be the same, but what holds of all applies.
        """
        branch.positions[holder] = (*branch.positions.get(holder, ()), (step, why))
        for limit, reason in branch.limits.get(holder, ()):
            if limit.number == 1:
                self._assume(branch, negate(limit.condition(step)), why | reason)

    def _add_entry(self, branch: SearchBranch, holder: ValuePath, entry: int, why: ChoiceSet) -> None:
        """Add an entry to a list or a map, and hold it to the limits on its entries."""
        earlier = branch.entries.get(holder, ())
        branch.entries[holder] = (*earlier, why)
        together = why
        for reason in earlier:
            together |= reason
        self._assume(branch, fact(SIZE, holder, entry + 1), together)
        for limit, reason in branch.limits.get(holder, ()):
            self._apply_limit(branch, limit, reason, entry)

    def _check_subject(self, branch: SearchBranch, subject: Any) -> None:
        """Raise ClashError if no value is left for the subject, or none that differs from what it must differ from."""
        self._effort.spend(10 * _STEP)
        said, equals, why = branch.constraints_on(subject, self._domain.kinds(subject))
        left = self._domain.values_left(said)
        if left == []:
            raise ClashError(why)
        for atom in (atom for member in equals for atom in branch.about[member] if atom.test == SAME):
            holds, reason = branch.facts[atom]
            others = set(equality_sides(atom)) - equals
            if not holds and not others:
                raise ClashError(why | reason)
            for other in others if left and len(left) == 1 else ():
                of_other, _, because = branch.constraints_on(other, self._domain.kinds(other))
                if self._domain.values_left(of_other) == left:
                    raise ClashError(why | reason | because)
