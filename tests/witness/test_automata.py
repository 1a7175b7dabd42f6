import itertools
from random import Random

import pytest

from driftcheck.apiserver import formats, patterns
from driftcheck.witness.effort import SearchBudget
from driftcheck.witness.pattern_automaton import PatternUndecidedError
from driftcheck.witness.pattern_search import find_string
from tests.support import quick

STRINGS = ["".join(letters) for size in range(6) for letters in itertools.product("ab1", repeat=size)]


def pattern(random, depth=2):
    parts = []
    for _ in range(random.randint(1, 3)):
        atom = (
            f"({pattern(random, depth - 1)})"
            if depth and random.random() < 0.3
            else random.choice(["a", "b", ".", r"\d", "[ab]", "[^a]", "(?i:A)"])
        )
        parts.append(atom + random.choice(["", "", "*", "+", "?", "{2}", "{0,2}", "{1,}?"]))
    return random.choice(["", "^"]) + "".join(parts) + random.choice(["", "$", "|b$"])


@pytest.mark.parametrize("seed", quick.pick_seeds(3))
def test_the_search_agrees_with_re2(seed):
    random = Random(seed)
    for first, second in ((pattern(random), pattern(random)) for _ in range(60)):
        found = find_string(SearchBudget(), [first], [second])
        brute = [text for text in STRINGS if patterns.matches(first, text) and not patterns.matches(second, text)]
        if found is None:
            assert brute == []
        else:
            assert patterns.matches(first, found) and not patterns.matches(second, found)
            assert not brute or len(found) <= len(brute[0])


ARN = "^arn:aws[a-z-]*:[a-z0-9-]{1,63}:.{0,63}:.{0,63}:.{1,1000}$"
HARD = "^(?:[ab]*a[ab]{%d}|[ab]*b[ab]{%d}|[ab]{0,%d})$"


@pytest.mark.parametrize(("first", "second"), [(r"\ba", "a"), ("^[ab]*$", HARD % (30, 30, 30))])
def test_what_cannot_be_proved_is_not_claimed(first, second):
    with pytest.raises(PatternUndecidedError):
        find_string(SearchBudget(100_000), [first], [second])


def test_patterns_that_are_only_spelt_differently_need_no_budget():
    assert find_string(SearchBudget(0), [ARN], [ARN.replace("[a-z-]", "[-a-z]").replace("0-9", r"\d")]) is None


@pytest.mark.parametrize(("part", "wider"), [("{1,1000}", "+"), ("[a-z-]", "[a-z0-9-]"), (".{0,63}", ".{0,64}")])
@pytest.mark.huge
def test_long_repeats_are_decided_both_ways(part, wider):
    assert find_string(SearchBudget(), [ARN], [ARN.replace(part, wider)]) is None
    assert find_string(SearchBudget(), [ARN.replace(part, wider)], [ARN]).startswith("arn:aws")


def test_classes_of_unicode_are_decided():
    assert find_string(SearchBudget(), ["^[a-z]{1,64}$"], [r"^[\p{L}]{1,64}$"]) is None
    assert find_string(SearchBudget(), [r"^\p{Lu}+$"], [r"^\pL+$"]) is None
    assert patterns.matches(r"\p{Greek}", find_string(SearchBudget(), [r"^\p{Greek}$"], [r"^\p{Han}$"]))
    assert find_string(SearchBudget(), [r"^[\x{100}-\x{200}]$"], [r"^[\x{100}-\x{14f}\x{151}-\x{200}]$"]) == "\u0150"


@pytest.mark.huge
def test_an_answer_is_paid_for_once_and_easy_questions_outlive_the_budget():
    budget = SearchBudget(500_000)
    text = find_string(budget, [ARN.replace("{1,1000}", "+")], [ARN])
    left = budget.reserve
    assert find_string(budget, [ARN.replace("{1,1000}", "+")], [ARN]) == text
    assert budget.reserve == left < 500_000
    with pytest.raises(PatternUndecidedError):
        find_string(budget, ["^[ab]*$"], [HARD % (30, 30, 30)])
    assert budget.reserve < 1000
    assert find_string(budget, ["^[a-z]+$"], ["^[a-y]+$"]) == "z"


@pytest.mark.parametrize("name", formats.FORMATS)
def test_a_format_accepts_its_example_and_not_nonsense(name):
    assert formats.FORMATS[name].accepts(formats.FORMATS[name].example)
    assert not formats.FORMATS[name].accepts("- -")
