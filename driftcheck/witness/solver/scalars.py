"""The tests on one value, and the values that a set of tests leaves. A list or a map stands for its size."""

import contextlib
import itertools
import json
import math
import string
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from driftcheck.apiserver import formats, patterns
from driftcheck.apiserver.validate import is_multiple
from driftcheck.values import canonical_json, schema_type_of
from driftcheck.witness import pattern_search
from driftcheck.witness.effort import SearchBudget
from driftcheck.witness.pattern_automaton import PatternUndecidedError
from driftcheck.witness.samples import LARGEST, UNUSUAL, as_number

# The tests. An enum's operand is a frozenset of `canonical_json` texts, and a size's is the least one.
TYPE, ENUM, SIZE, PATTERN, FORMAT = "type", "enum", "size", "pattern", "format"
MINIMUM, ABOVE, MULTIPLE = "minimum", "above", "multiple"

_ON_TEXT: dict[str, Callable[[Any, Any], object]] = {
    SIZE: lambda text, least: len(text) >= least,
    PATTERN: lambda text, pattern: patterns.matches(pattern, text),
    FORMAT: lambda text, name: formats.FORMATS[name].accepts(text),
}
_ON_NUMBERS: dict[str, Callable[[Any, Any], object]] = {
    MINIMUM: lambda number, bound: number >= bound,
    ABOVE: lambda number, bound: number > bound,
    MULTIPLE: is_multiple,
}
_ON_KIND = {"string": _ON_TEXT, "integer": _ON_NUMBERS, "number": _ON_NUMBERS}
_SIMPLEST_FIRST = ("string", "integer", "boolean", "number", "object", "array")
_MOST_FROM_PATTERNS = 3
_MOST_MISSES = 120


def passes(value: Any, test: str, operand: Any) -> bool | None:
    """Tell whether a value passes a test, or return None if the test is not about such a value."""
    if test == ENUM:
        return canonical_json(value) in operand
    if test == TYPE:
        return bool(schema_type_of(value) == operand)
    if test == SIZE and isinstance(value, list | dict):
        return bool(len(value) >= operand)
    function = _ON_KIND.get(schema_type_of(value), {}).get(test)
    return None if function is None else bool(function(value, operand))


class ScalarConstraints(NamedTuple):
    """All that is known of one value: its possible kinds, and the tests that it must pass or fail."""

    kinds: frozenset[str]
    tests: frozenset[tuple[str, Any, bool]]

    def operands(self, test: str, holds: bool) -> list[Any]:
        """Return the operands of the tests of this name that must hold, or that must not."""
        found = [operand for name, operand, outcome in self.tests if name == test and outcome == holds]
        return sorted(found, key=sorted if test == ENUM else None)

    def allows(self, value: Any) -> bool:
        """Tell whether a value meets all the constraints."""
        outcomes = (passes(value, test, operand) in (holds, None) for test, operand, holds in self.tests)
        return schema_type_of(value) in self.kinds and all(outcomes)

    def with_kinds_implied(self) -> "ScalarConstraints":
        """Infer a term's kinds from its tests. A rule that compiles puts it only to the tests that are for its type."""
        tests = {test for test, _, _ in self.tests}
        unless_number = {"string"} if PATTERN in tests else _SIMPLEST_FIRST
        kinds = {"integer", "number"} if tests & _ON_NUMBERS.keys() else unless_number
        return self._replace(kinds=frozenset(kinds))

    def kinds_left(self) -> list[str]:
        """Return the kinds that the type tests leave, simplest first."""
        left = self.kinds.intersection(*({kind} for kind in self.operands(TYPE, True)))
        return [kind for kind in _SIMPLEST_FIRST if kind in left and kind not in self.operands(TYPE, False)]

    def sizes(self) -> tuple[int, float]:
        """Return the least and the most size that the tests leave."""
        return max(self.operands(SIZE, True), default=0), min(self.operands(SIZE, False), default=math.inf) - 1

    def list_values(self) -> list[Any] | None:
        """Return every value that is left, or None if they cannot be listed."""
        if enums := self.operands(ENUM, True):
            return list(filter(self.allows, map(json.loads, sorted(frozenset.intersection(*enums)))))
        return list(filter(self.allows, (True, False))) if self.kinds == {"boolean"} else None

    def is_possible(self, budget: SearchBudget) -> bool:
        """Tell whether some value may meet the constraints. False is a proof that none does."""
        if (values := self.list_values()) is not None:
            return bool(values)
        return any(self._is_possible_as(kind, budget) for kind in self.kinds_left())

    def values(self, budget: SearchBudget, hints: Iterable[Any] = ()) -> Iterator[Any]:
        """Yield some scalars that meet the constraints, simplest first, with any of the hints that do."""
        found: Iterable[Any] | None = self.list_values()
        if found is None:
            hinted = list(hints)
            guesses = (value for kind in self.kinds_left() for value in self._guess_values(kind, budget, hinted))
            found = filter(self.allows, guesses)
        return _without_repeats(found)

    def variations(self, value: Any) -> Iterator[Any]:
        """Yield the value, and many others like it that meet the constraints."""
        others = self.list_values() or self._allowed_among(_similar_values(value))
        return _without_repeats(itertools.chain([value], others))

    def _allowed_among(self, values: Iterator[Any]) -> Iterator[Any]:
        """Yield the values that meet the constraints, until so many in a row do not that no more are likely to."""
        misses = 0
        for value in itertools.islice(values, 20 * LARGEST):
            if self.allows(value):
                misses = 0
                yield value
            elif (misses := misses + 1) > _MOST_MISSES:
                return

    def _is_possible_as(self, kind: str, budget: SearchBudget) -> bool:
        if kind in ("integer", "number"):
            sure = self._replace(tests=frozenset(test for test in self.tests if test[0] != MULTIPLE))
            return any(map(sure.allows, self._guess_numbers(kind, ())))
        least, most = self.sizes()
        if kind == "string" and least <= min(most, LARGEST) and not self.allows("a" * max(least, 1)):
            with contextlib.suppress(PatternUndecidedError):
                return self._find_text(budget, least) is not None
        return kind == "boolean" or least <= most

    def _guess_values(self, kind: str, budget: SearchBudget, hints: list[Any]) -> Iterable[Any]:
        if kind == "string":
            return self._guess_texts(budget, [hint for hint in hints if isinstance(hint, str)])
        if kind in ("integer", "number"):
            return self._guess_numbers(kind, [hint for hint in hints if type(hint) in (int, float)])
        return (True, False) if kind == "boolean" else ()

    def _excluded_values(self, *kinds: type) -> list[Any]:
        values = (json.loads(text) for enum in self.operands(ENUM, False) for text in sorted(enum))
        return [value for value in values if type(value) in kinds]

    def _guess_numbers(self, kind: str, hints: Iterable[float]) -> Iterator[float]:
        """Yield a number from every stretch between those that the tests name, so that if none fits there is none."""
        bounds = [operand for test, operand, _ in self.tests if test in (MINIMUM, ABOVE)]
        marks = [Fraction(str(mark)) for mark in (1, *sorted(bounds), *self._excluded_values(int, float), *hints)]
        steps = [Fraction(str(factor)) for factor in self.operands(MULTIPLE, True) if factor > 0]
        for mark, step, offset in itertools.product(marks, (*steps, Fraction(1)), (0, 1, -1, 2, -2)):
            yield as_number((mark // step + offset) * step)
        if kind == "number":
            ends = sorted({*marks, *(Fraction(mark // 1 + side) for mark in marks for side in (-1, 0, 1, 2))})
            yield from map(as_number, (*ends, *((low + high) / 2 for low, high in itertools.pairwise(ends))))

    def _find_text(self, budget: SearchBudget, least: int, found: Iterable[str] = ()) -> str | None:
        """Find a string that meets the patterns and sizes and is not among `found`, or return None."""
        excluded = [*self._excluded_values(str), *found]
        avoiding = self.operands(PATTERN, False) + ([pattern_search.pattern_for_texts(excluded)] if excluded else [])
        return pattern_search.find_string(budget, self.operands(PATTERN, True), avoiding, least, self.sizes()[1])

    def _guess_texts(self, budget: SearchBudget, hints: list[str]) -> Iterator[str]:
        least = max(self.sizes()[0], 1)
        for name in self.operands(FORMAT, True):
            yield from (formats.FORMATS[name].example, *UNUSUAL.get(name, ()))
        yield from (letter * min(least, LARGEST) for letter in "ab")
        yield from hints
        found: list[str] = []
        with contextlib.suppress(PatternUndecidedError):
            while len(found) < _MOST_FROM_PATTERNS and (text := self._find_text(budget, least, found)) is not None:
                found.append(text)
                yield text
        yield from ("", "-", *(f"{text}A" for text in found[:1]))


def _similar_values(value: Any) -> Iterator[Any]:
    """Yield numbers or strings that are close to the value, without end."""
    for number in itertools.count(1):
        if type(value) in (int, float):
            yield from (value + number, value - number)
        elif isinstance(value, str):
            word = "".join(string.ascii_lowercase[int(digit)] for digit in str(number))
            for part in (word, str(number), word.upper()):
                yield from (value[: -len(part)] + part, value + part, part + value, part + value[len(part) :])
        else:
            return


def _without_repeats(values: Iterable[Any]) -> Iterator[Any]:
    seen = set()
    for value in values:
        if (key := canonical_json(value)) not in seen:
            seen.add(key)
            yield value
