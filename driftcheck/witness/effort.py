"""Limit the work of all searches. Work is counted, not timed, so the answers are the same on every machine."""

from collections.abc import Hashable
from typing import Any

# A unit of work takes about a microsecond.
_FREE = 30_000
"""What every question may spend, so that hard ones cannot starve easy ones."""
_MOST = 1_000_000
_RESERVE = 5_000_000
_SPARE = 300_000
_OWN = 200_000
"""The spare work that each CRD has however many share the run's. It has twice that in reserve."""
_TRIED_VALUES = 100_000
"""The most that a real CRD has needed is about 3,000."""


class SearchBudget:
    """The work that is left for the questions about one CRD, and the answers that it has paid for."""

    def __init__(self, reserve: int = _RESERVE, spare: int = _SPARE) -> None:
        self.reserve = reserve
        """What hard questions may spend between them. One that runs out is undecided, which is an error."""
        self.spare = spare
        """What the solver may yet spend in vain. After that, optional questions go unasked and their errors stand."""
        self.values_left = _TRIED_VALUES
        """How many more values the objects that are tried as witnesses may hold. After that, a finding gets none."""
        self.answers: dict[Hashable, Any] = {}


def share_budget(changed_crds: int) -> SearchBudget:
    """Return the budget of one CRD in a run where so many differ: a little of its own, and an equal part of the run's.

    Whatever order the CRDs are taken in, and however hard the others are, it gets the same.
    """
    parts = max(changed_crds, 1)
    return SearchBudget(2 * _OWN + _RESERVE // parts, _OWN + _SPARE // parts)


class ExhaustedError(Exception):
    """A search has used up its effort."""


class Effort:
    """The work allowed for one question. Nested searches share one, so that they give up together."""

    def __init__(self, budget: SearchBudget, most: int = _MOST, free: int = _FREE) -> None:
        self._budget = budget
        self._most = most
        self._free = free
        self.spent = 0

    def affords(self, work: int) -> bool:
        """Count the work and return True, or return False if there is no room for it."""
        if self.spent + work > self._free:
            if self.spent + work > self._most or work > self._budget.reserve:
                return False
            self._budget.reserve -= work
        self.spent += work
        return True

    def spend(self, work: int) -> None:
        """Count the work. Raises ExhaustedError if there is no room for it."""
        if not self.affords(work):
            raise ExhaustedError
