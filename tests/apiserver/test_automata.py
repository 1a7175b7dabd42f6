import itertools
from random import Random

import pytest

from driftcheck.apiserver import formats, patterns
from driftcheck.apiserver.automata import UndecidedError, find_string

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


@pytest.mark.parametrize("seed", range(3))
def test_the_search_agrees_with_re2(seed):
    random = Random(seed)
    for first, second in ((pattern(random), pattern(random)) for _ in range(60)):
        found = find_string([first], [second])
        brute = [text for text in STRINGS if patterns.matches(first, text) and not patterns.matches(second, text)]
        if found is None:
            assert brute == []
        else:
            assert patterns.matches(first, found) and not patterns.matches(second, found)
            assert not brute or len(found) <= len(brute[0])


@pytest.mark.parametrize(
    ("first", "second"), [(r"^\p{Greek}$", r"^\p{Han}$"), (r"\ba", "a"), ("^[ab]*a[ab]{30}$", "^[ab]*a[ab]{30}$|c")]
)
def test_what_cannot_be_proved_is_not_claimed(first, second):
    with pytest.raises(UndecidedError):
        find_string([first], [second])


@pytest.mark.parametrize("name", formats.FORMATS)
def test_a_format_accepts_its_example_and_not_nonsense(name):
    assert formats.FORMATS[name].accepts(formats.FORMATS[name].example)
    assert not formats.FORMATS[name].accepts("- -")
