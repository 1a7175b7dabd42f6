"""The search for facts that make formulas true: a tableau, which jumps back over choices that had no part in a clash.

To the condition "some entry is such", it tries the entries that it has, and then a new one. So it finds small objects,
and where every branch ends in a clash there is no object of any size.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from driftcheck.apiserver.effort import Effort
from driftcheck.apiserver.solver import scalars
from driftcheck.apiserver.solver.formulas import (
    BELOW,
    DEFINED,
    FALSE,
    NULL,
    SAME,
    TRUE,
    WRITTEN,
    AtLeast,
    Atom,
    Entries,
    Fact,
    Formula,
    Later,
    Path,
    at_least,
    both,
    fact,
    is_position,
    negated,
)
from driftcheck.apiserver.solver.scalars import SIZE, Said
from driftcheck.apiserver.solver.terms import subject_of

Why = int
"""The choices that something rests on, a bit for each."""
_MOST_ENTRIES = 4
_MOST_CHOICES = 250
_STEP = 3


class Domain(Protocol):
    """What the schemas say, whichever formulas are asked about."""

    def consequence(self, known: Fact) -> Formula: ...

    def kinds(self, subject: Any) -> frozenset[str]: ...

    def values_left(self, said: Said) -> list[Any] | None:
        """All of them, or None if there may be many."""


class ClashError(Exception):
    def __init__(self, why: Why) -> None:
        self.why = why


class NotBuiltError(ClashError):
    """No values were found for a branch, though there may be some."""


class ExhaustedError(Exception):
    """The search has used up its effort."""


@dataclass
class Branch:
    facts: dict[Atom, tuple[bool, Why]] = field(default_factory=dict)
    about: dict[Any, tuple[Atom, ...]] = field(default_factory=dict)
    """The tests and equalities of each subject."""
    entries: dict[Path, tuple[Why, ...]] = field(default_factory=dict)
    positions: dict[Path, tuple[tuple[int, Why], ...]] = field(default_factory=dict)
    limits: dict[Path, tuple[tuple[Entries, Why], ...]] = field(default_factory=dict)
    """What every new entry must be held to."""
    undecided: list[tuple[Formula, Why]] = field(default_factory=list)

    def copy(self) -> Branch:
        parts = self.facts, self.about, self.entries, self.positions, self.limits, self.undecided
        return Branch(*map(copy.copy, parts))  # type: ignore[arg-type]

    def said(self, subject: Any, kinds: frozenset[str]) -> tuple[Said, set[Any], Why]:
        """What is known of the subject and of all that equal it, and those."""
        equals, waiting, tests, why = {subject}, [subject], set(), 0
        while waiting:
            for atom in self.about.get(waiting.pop(), ()):
                holds, reason = self.facts[atom]
                if atom.test != SAME:
                    tests.add((atom.test, atom.operand, holds))
                elif holds:
                    waiting += set(sides(atom)) - equals
                    equals.update(sides(atom))
                why |= reason if holds or atom.test != SAME else 0
        return Said(kinds, frozenset(tests)), equals, why


def sides(atom: Atom) -> tuple[Any, Any]:
    return subject_of(atom.subject), subject_of(atom.operand)


class Search:
    def __init__(self, domain: Domain, effort: Effort, take: Callable[[Branch], bool]) -> None:
        """`take` is offered each open branch. It may raise ClashError, to say which choices it could not use."""
        self._domain, self._effort, self._take = domain, effort, take
        self.is_complete = True
        """No branch was left for any reason but a clash."""

    def run(self, formulas: list[Formula]) -> bool:
        """Whether a branch was taken. Of the formulas, the first are decided first."""
        try:
            self._explore(Branch(), [(formula, 0) for formula in formulas], 0)
        except ClashError:
            return False
        except ExhaustedError:
            self.is_complete = False
            return False
        return True

    def _spend(self, work: int) -> None:
        if not self._effort.affords(work):
            raise ExhaustedError

    def _explore(self, branch: Branch, given: list[tuple[Formula, Why]], depth: int) -> None:
        """Returns once a branch is taken."""
        if depth > _MOST_CHOICES:
            raise ExhaustedError
        self._settle(branch, given)
        at = next((at for at, (formula, _) in enumerate(branch.undecided) if self._cost(branch, formula)), None)
        choice = 1 << depth
        if at is None:
            return self._offer(branch, choice - 1)
        formula, why = branch.undecided.pop(at)
        if isinstance(formula, Entries):
            for reason in branch.entries.get(formula.holder, ()):
                why |= reason
        clashes = why
        for option in self._options(branch, formula):
            self._spend(len(branch.facts) // 8)
            try:
                return self._explore(branch.copy(), [(option, why | choice)], depth + 1)
            except ClashError as clash:
                if not clash.why & choice:
                    raise
                clashes |= clash.why
        raise ClashError(clashes & ~choice)

    def _offer(self, branch: Branch, choices: Why) -> None:
        try:
            if not self._take(branch):
                raise NotBuiltError(choices)
        except NotBuiltError:
            self.is_complete = False
            raise

    def _options(self, branch: Branch, formula: Formula) -> Iterator[Formula]:
        if isinstance(formula, Entries):
            made = len(branch.entries.get(formula.holder, ()))
            steps = [*(step for step, _ in branch.positions.get(formula.holder, ())), *range(made + 1)]
            for entry in (step for step in steps if step not in formula.counted):
                if entry == _MOST_ENTRIES:
                    self.is_complete = False
                    return
                rest = replace(formula, number=formula.number - 1, counted=formula.counted | {entry})
                yield both(
                    fact(WRITTEN, (*formula.holder, entry)), formula.condition(entry), rest if rest.number else TRUE
                )
            return
        assert isinstance(formula, AtLeast)
        first, *others = sorted(formula.parts, key=lambda part: self._cost(branch, part))
        yield both(first, at_least(formula.number - 1, others))
        yield both(negated(first) if isinstance(first, Fact) else TRUE, at_least(formula.number, others))

    def _cost(self, branch: Branch, formula: Formula) -> int:
        """How much it would add to the object. Nothing, if it holds as long as no more is written."""
        self._spend(1)
        if isinstance(formula, Fact):
            if formula.atom.test in (WRITTEN, NULL) and not is_position(formula.atom.subject[-1]):
                return formula.holds * (3 if formula.atom.test == WRITTEN else 9)
            return 1
        if isinstance(formula, AtLeast):
            return sum(sorted(self._cost(branch, part) for part in formula.parts)[: formula.number])
        return 4 * formula.number if isinstance(formula, Entries) and formula.holds else 2

    def _settle(self, branch: Branch, given: list[tuple[Formula, Why]]) -> None:
        """Assume the formulas, and all that then follows without a choice."""
        while given:
            earlier, branch.undecided = branch.undecided, []
            for formula, why in given:
                self._assume(branch, formula, why)
            waiting, branch.undecided, given = branch.undecided + earlier, [], []
            for formula, why in waiting:
                rest, reason = self._simplified(branch, formula)
                is_choice = rest is formula or (isinstance(rest, AtLeast) and 0 < rest.number < len(rest.parts))
                if rest is FALSE:
                    raise ClashError(why | reason)
                if rest is not TRUE:
                    (branch.undecided if is_choice else given).append((rest, why | reason))

    def _simplified(self, branch: Branch, formula: Formula) -> tuple[Formula, Why]:
        self._spend(_STEP)
        if isinstance(formula, Fact):
            holds, why = branch.facts.get(formula.atom) or self._implied(branch, formula.atom)
            return (formula, 0) if holds is None else (TRUE if holds == formula.holds else FALSE, why)
        if not isinstance(formula, AtLeast):
            return formula, 0
        parts = [self._simplified(branch, part) for part in formula.parts]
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

    def _implied(self, branch: Branch, atom: Atom) -> tuple[bool | None, Why]:
        """An enum test's outcome, where all the values that are left agree on it."""
        if atom.test != scalars.ENUM or atom.subject not in branch.about:
            return None, 0
        self._spend(3 * _STEP)
        said, _, why = branch.said(atom.subject, self._domain.kinds(atom.subject))
        outcomes = {scalars.passes(value, atom.test, atom.operand) for value in self._domain.values_left(said) or ()}
        return (outcomes.pop(), why) if len(outcomes) == 1 else (None, 0)

    def _assume(self, branch: Branch, formula: Formula, why: Why) -> None:
        self._spend(_STEP)
        if isinstance(formula, Fact):
            self._record(branch, formula, why)
        elif isinstance(formula, Later):
            self._assume(branch, formula.formula(), why)
        elif isinstance(formula, Entries) and not formula.holds:
            branch.limits[formula.holder] = (*branch.limits.get(formula.holder, ()), (formula, why))
            self._limit(branch, formula, why)
            for step, reason in branch.positions.get(formula.holder, ()) if formula.number == 1 else ():
                self._assume(branch, negated(formula.condition(step)), why | reason)
        elif formula is FALSE:
            raise ClashError(why)
        elif isinstance(formula, AtLeast) and formula.number == len(formula.parts):
            for part in formula.parts:
                self._assume(branch, part, why)
        else:
            branch.undecided.append((formula, why))

    def _limit(self, branch: Branch, limit: Entries, why: Why, start: int = 0) -> None:
        """Fewer than so many entries meet the condition. Those before `start` were held to that already."""
        reasons = branch.entries.get(limit.holder, ())
        if limit.number == 1:
            for entry in range(start, len(reasons)):
                self._assume(branch, negated(limit.condition(entry)), why | reasons[entry])
        elif len(reasons) >= limit.number:
            for reason in reasons:
                why |= reason
            self._assume(branch, negated(at_least(limit.number, map(limit.condition, range(len(reasons))))), why)

    def _record(self, branch: Branch, known: Fact, why: Why) -> None:
        atom = known.atom
        if atom in branch.facts:
            holds, reason = branch.facts[atom]
            if holds != known.holds:
                raise ClashError(why | reason)
            return
        branch.facts[atom] = known.holds, why
        if atom.test not in (WRITTEN, NULL, DEFINED, BELOW):
            for subject in sides(atom) if atom.test == SAME else (atom.subject,):
                branch.about[subject] = (*branch.about.get(subject, ()), atom)
            self._check(branch, subject)
        self._assume(branch, self._domain.consequence(known), why)
        if atom.test == WRITTEN and known.holds and isinstance(step := atom.subject[-1], int):
            (self._positioned if is_position(step) else self._entered)(branch, atom.subject[:-1], step, why)

    def _positioned(self, branch: Branch, holder: Path, step: int, why: Why) -> None:
        """It is not counted, since an entry may be the same item. But what holds of all holds of it."""
        branch.positions[holder] = (*branch.positions.get(holder, ()), (step, why))
        for limit, reason in branch.limits.get(holder, ()):
            if limit.number == 1:
                self._assume(branch, negated(limit.condition(step)), why | reason)

    def _entered(self, branch: Branch, holder: Path, entry: int, why: Why) -> None:
        earlier = branch.entries.get(holder, ())
        branch.entries[holder] = (*earlier, why)
        together = why
        for reason in earlier:
            together |= reason
        self._assume(branch, fact(SIZE, holder, entry + 1), together)
        for limit, reason in branch.limits.get(holder, ()):
            self._limit(branch, limit, reason, entry)

    def _check(self, branch: Branch, subject: Any) -> None:
        """Raise if no value is left for the subject, or none that differs from what it must differ from."""
        self._spend(10 * _STEP)
        said, equals, why = branch.said(subject, self._domain.kinds(subject))
        left = self._domain.values_left(said)
        if left == []:
            raise ClashError(why)
        for atom in (atom for member in equals for atom in branch.about[member] if atom.test == SAME):
            holds, reason = branch.facts[atom]
            others = set(sides(atom)) - equals
            if not holds and not others:
                raise ClashError(why | reason)
            for other in others if left and len(left) == 1 else ():
                of_other, _, because = branch.said(other, self._domain.kinds(other))
                if self._domain.values_left(of_other) == left:
                    raise ClashError(why | reason | because)
