"""Limit the work of all searches. Work is counted, not timed, so the answers are the same on every machine."""

from collections.abc import Hashable
from typing import Any

# A unit of work takes about a microsecond.
_FREE = 30_000
"""What every question may spend, so that hard ones cannot starve easy ones."""
_MOST = 1_000_000
_RESERVE = 5_000_000
_HUNTS = 300


class SearchBudget:
    """The work that is left for the hard questions of one comparison, and the answers that it has paid for."""

    def __init__(self, reserve: int = _RESERVE) -> None:
        self.reserve = reserve
        self.hunts_left = _HUNTS
        """How often the solver may still be asked for a witness. Each time it reads the whole schema."""
        self.answers: dict[Hashable, Any] = {}


class Effort:
    """The work allowed for one question. Nested searches share one, so that they give up together."""

    def __init__(self, budget: SearchBudget, most: int = _MOST, free: int = _FREE) -> None:
        self._budget = budget
        self._most = most
        self._free = free
        self._spent = 0

    def affords(self, work: int) -> bool:
        """Count the work and return True, or return False if there is no room for it."""
        if self._spent + work > self._free:
            if self._spent + work > self._most or work > self._budget.reserve:
                return False
            self._budget.reserve -= work
        self._spent += work
        return True
