"""Finding a value in a text, however a program has quoted, escaped, encoded or shortened it.

Escaping changes a value's punctuation and leaves its letters and digits alone, so texts are compared word by word.
"""

import base64
import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import quote, quote_plus

# An escape such as \n or \u00e9 is no part of the word that follows it.
_ESCAPE_OR_WORD = re.compile(r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[\\nrt])|([^\W_]+)")
_ORDINARY_WORD = re.compile(r"[A-Za-z][a-z]{0,11}|[A-Z]{1,4}|v?\d{1,3}")
_FRAGMENT_LENGTH = 6
_SHORTEST_PHRASE = 3
_WITHIN_ONE_VALUE = re.compile(r"""[^\s'"]{0,12}|(?:\s|\\[nrt])+""")


class Replacement(NamedTuple):
    """A part of a text that shows a value."""

    start: int
    end: int
    key: str
    """The key of the value, or nothing where that is not known."""


def find_words(text: str) -> list[re.Match[str]]:
    """Find the runs of letters and digits in a text."""
    return [match for match in _ESCAPE_OR_WORD.finditer(text) if match[1]]


def lowercase_words(text: str) -> list[str]:
    return [match[0].lower() for match in find_words(text)]


def is_ordinary(word: str) -> bool:
    """Say whether a word could well stand in a sentence by chance, as `stored` and `3` do."""
    return _ORDINARY_WORD.fullmatch(word) is not None


def has_word(text: str, word: str) -> bool:
    """Say whether a text has the word by itself, and not only as part of a longer one."""
    escaped = re.escape(word)
    # The literal comes first, because that lets the search skip ahead.
    return re.search(rf"{escaped}(?![^\W_])(?<![^\W_]{escaped})", text) is not None


class ValueIndex:
    """A set of values, each with its key, prepared for searching."""

    def __init__(self, values: Iterable[tuple[str, str]]) -> None:
        self._words: dict[str, str] = {}
        self._fragments: dict[str, str] = {}
        self._neighbours: set[tuple[str, str]] = set()
        self._phrases: dict[str, str] = {}
        for key, value in values:
            for spelling in _spellings(value):
                self._add(key, spelling)

    def _add(self, key: str, spelling: str) -> None:
        words = lowercase_words(spelling)
        self._neighbours.update(pairwise(words))
        if len(spelling) >= _SHORTEST_PHRASE and not spelling.isalnum():
            self._phrases.setdefault(spelling, key)
        for word in words:
            self._words.setdefault(word, key)
            for fragment in _fragments(word):
                self._fragments.setdefault(fragment, key)

    def key_of(self, word: str) -> str | None:
        """Give the key of the value that a word comes from. An unusual word need only share a fragment with it."""
        lowercase = word.lower()
        if lowercase in self._words or is_ordinary(word):
            return self._words.get(lowercase)
        return next((self._fragments[each] for each in _fragments(lowercase) if each in self._fragments), None)

    def find_phrases(self, text: str, is_public: Callable[[str], bool]) -> Iterator[Replacement]:
        """Find the values that stand whole in a text and have spaces or punctuation in them."""
        for phrase, key in self._phrases.items():
            if phrase in text and not is_public(phrase):
                for match in re.finditer(re.escape(phrase), text):
                    if not _splits_word(text, match.start()) and not _splits_word(text, match.end()):
                        yield Replacement(*match.span(), key)

    def widen(self, words: list[re.Match[str]], keys: list[str | None]) -> Iterator[Replacement]:
        """Give a span for each word that has a key, with the words around it that continue the same value."""
        start = 0
        for end in range(1, len(words) + 1):
            if end < len(words) and (words[end - 1][0].lower(), words[end][0].lower()) in self._neighbours:
                continue
            key = next((each for each in keys[start:end] if each is not None), None)
            if key is not None:
                yield Replacement(words[start].start(), words[end - 1].end(), key)
            start = end


def replace_spans(text: str, spans: Iterable[Replacement]) -> str:
    """Put the name of its key in place of each span. Spans that are parts of one value become one."""
    merged: list[Replacement] = []
    for span in sorted(spans):
        last = merged[-1] if merged else None
        if last and (span.start <= last.end or _continues(text, last, span)):
            merged[-1] = Replacement(last.start, max(last.end, span.end), last.key or span.key)
        else:
            merged.append(span)
    parts, position = [], 0
    for span in merged:
        parts += [text[position : span.start], f"<value of {span.key}>" if span.key else "<secret value>"]
        position = span.end
    return "".join(parts) + text[position:]


def _continues(text: str, first: Replacement, second: Replacement) -> bool:
    return first.key == second.key and _WITHIN_ONE_VALUE.fullmatch(text, first.end, second.start) is not None


def _splits_word(text: str, position: int) -> bool:
    return 0 < position < len(text) and text[position - 1 : position + 1].isalnum()


def _fragments(word: str) -> Iterator[str]:
    return (word[start : start + _FRAGMENT_LENGTH] for start in range(len(word) - _FRAGMENT_LENGTH + 1))


def _spellings(value: str) -> list[str]:
    """List the ways in which templates, JSON, YAML and Go commonly write a value."""
    data = value.encode(errors="replace")
    in_json = json.dumps(value, ensure_ascii=False)[1:-1]
    spellings = [value, " ".join(value.split()), in_json, json.dumps(value)[1:-1], value.replace("'", "''")]
    spellings += [base64.b64encode(data).decode(), quote(data, safe=""), quote_plus(data)]
    if value.isdecimal() and len(value) > _FRAGMENT_LENGTH:
        with contextlib.suppress(OverflowError):
            # helm reads the numbers of a values file as floats, and Go prints a large one as 1.2345678e+07.
            spellings.append(re.sub(r"\.?0*e", "e", f"{float(value):.14e}"))
    return list(dict.fromkeys(spellings))
