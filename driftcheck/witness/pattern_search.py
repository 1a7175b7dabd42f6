"""Search for a string that some patterns match and others do not.

This decides whether a changed pattern is narrower, wider or the same, and supplies the strings of example objects.
"""

import contextlib
import itertools
import math
import operator
import re
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from driftcheck.apiserver import patterns
from driftcheck.witness.effort import Effort, SearchBudget
from driftcheck.witness.pattern_automaton import (
    MATCHED,
    MOST_STATES,
    START,
    Automaton,
    PatternUndecidedError,
    build_automaton,
    find_leaves,
    parse_pattern,
    pick_alphabet,
)

_SHORTCUT_WORK = 400_000
"""The work for a short cut."""
_COMPARED = 8


def find_string(
    budget: SearchBudget,
    matching: Sequence[str],
    avoiding: Sequence[str] = (),
    shortest: int = 0,
    longest: float = math.inf,
) -> str | None:
    """Find a string that matches all of `matching` and none of `avoiding`: the shortest, unless that is hard to find.

    None is a proof that there is none.

    Raises PatternUndecidedError if the search gives up.
    """
    question = ("string", tuple(matching), tuple(avoiding), shortest, longest)
    if question not in budget.answers:
        try:
            budget.answers[question] = _search_string(budget, matching, avoiding, shortest, longest)
        except PatternUndecidedError:
            budget.answers[question] = PatternUndecidedError
    if budget.answers[question] is PatternUndecidedError:
        raise PatternUndecidedError
    text: str | None = budget.answers[question]
    return text


def _search_string(
    budget: SearchBudget, matching: Sequence[str], avoiding: Sequence[str], shortest: int, longest: float
) -> str | None:
    """Do the work of `find_string`, without its cache, and check the result with RE2."""
    if shortest > longest:
        return None
    if shortest > MOST_STATES or any(map(patterns.find_error, (*matching, *avoiding))):
        raise PatternUndecidedError
    letters = pick_alphabet((*matching, *avoiding))
    for narrow, wide in itertools.product(matching, avoiding):
        if _is_within(Effort(budget, _SHORTCUT_WORK), parse_pattern(narrow), parse_pattern(wide), letters):
            return None
    automata = list(map(build_automaton, matching)), list(map(build_automaton, avoiding))
    search = _StringSearch(*automata, letters, shortest, longest)
    text = search.run_in_stages(budget)
    if text is not None and (
        not all(patterns.matches(pattern, text) for pattern in matching)
        or any(patterns.matches(pattern, text) for pattern in avoiding)
    ):
        raise PatternUndecidedError
    return text


def _is_within(effort: Effort, tree: Any, other: Any, letters: str) -> bool:
    """Try to prove, part by part, that the other tree matches all that this one does. Most edits change one part."""
    if tree[0] == other[0] == "or":
        pairs = zip(tree[1], other[1], strict=False)
        return len(tree[1]) <= len(other[1]) and all(
            first in other[1] or _is_sequence_within(effort, first, second, letters) for first, second in pairs
        )
    if tree[0] == other[0] == "repeat":
        most, others_most = (math.inf if each[3] is None else each[3] for each in (tree, other))
        is_count_within = other[2] <= tree[2] and most <= others_most
        return is_count_within and _is_sequence_within(effort, [tree[1]], [other[1]], letters)
    return False


def _is_sequence_within(effort: Effort, first: list[Any], second: list[Any], letters: str) -> bool:
    """Try to prove that the second sequence of parts matches all that the first does."""
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while first and second and first[end] == second[end]:
            first, second = first[rest], second[rest]
    if len(first) == len(second) == 1 and _is_within(effort, first[0], second[0], letters):
        return True
    if len(first) == len(second) != 1 and all(
        _is_sequence_within(effort, [part], [other], letters) for part, other in zip(first, second, strict=True)
    ):
        return True
    if any(find_leaves(("or", [first, second]), "anchor")):
        return False
    with contextlib.suppress(PatternUndecidedError):
        wanted, unwanted = (Automaton(("or", [[("anchor", "^"), *each, ("anchor", "$")]])) for each in (first, second))
        return _StringSearch([wanted], [unwanted], letters).run(effort) is None
    return False


class _StringSearch(NamedTuple):
    """A search for a string that the wanted automata accept and the unwanted ones do not."""

    wanted: list[Automaton]
    unwanted: list[Automaton]
    letters: str
    shortest: int = 0
    longest: float = math.inf

    def run_in_stages(self, budget: SearchBudget) -> str | None:
        """Search briefly among short texts, then along a few long ones, then in full.

        Where long repeats overlap there are too many short texts to try.
        """
        with contextlib.suppress(PatternUndecidedError):
            return self.run(Effort(budget, _SHORTCUT_WORK // 20))
        with contextlib.suppress(PatternUndecidedError):
            if (text := self.run(Effort(budget, _SHORTCUT_WORK), is_deep=True)) is not None:
                return text
        return self.run(Effort(budget))

    def run(self, effort: Effort, *, is_deep: bool = False) -> str | None:
        """Return such a string, or None, by following one run of each wanted automaton and all runs of the others.

        A text is dropped if an earlier one reached the same wanted states with only some of its unwanted runs alive.
        """
        wanted, unwanted = self.wanted, self.unwanted
        queue = deque([("", (START,) * len(wanted), (frozenset({START}),) * len(unwanted))])
        seen: dict[tuple[tuple[int, ...], int], dict[tuple[frozenset[int], ...], None]] = {}
        while queue:
            text, states, runs = queue.popleft()
            is_unwanted = (any(map(machine.accepts, alive)) for machine, alive in zip(unwanted, runs, strict=True))
            if len(text) >= self.shortest and all(map(Automaton.accepts, wanted, states)) and not any(is_unwanted):
                return text
            longer = []
            for letter in self.letters if len(text) < self.longest else ():
                options = [machine.step(state, letter) for machine, state in zip(wanted, states, strict=True)]
                if not all(options):
                    continue
                following = tuple(machine.steps(alive, letter) for machine, alive in zip(unwanted, runs, strict=True))
                if any(MATCHED in alive for alive in following):
                    continue
                for reached in itertools.product(*map(sorted, options)):
                    earlier = seen.setdefault((reached, min(len(text) + 1, self.shortest)), {})
                    if not effort.affords(10 + min(len(earlier), _COMPARED) + sum(map(len, following))):
                        raise PatternUndecidedError
                    first = itertools.islice(earlier, _COMPARED)
                    if following not in earlier and not any(all(map(operator.le, fewer, following)) for fewer in first):
                        earlier[following] = None
                        longer.append((text + letter, reached, following))
            if is_deep:
                queue.extendleft(reversed(longer))
            else:
                queue.extend(longer)
        return None


def pattern_for_texts(texts: Iterable[str]) -> str:
    """Build a pattern that matches exactly these texts."""
    return "^(?:" + "|".join(map(escape_pattern, texts)) + ")$"


def escape_pattern(text: str) -> str:
    """Escape a text, to make a pattern that matches it wherever it stands."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
