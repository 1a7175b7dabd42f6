"""The logic of a CEL rule: its and, or, not and ?:, around comparisons and parts that are known only by their text.

A part can also fail, as when it reads a missing field. So "is true" and "is false" are kept as separate facts, and
neither is ever derived from the other's absence.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(
    r"""[rR]?(?:"{3}.*?"{3}|'{3}.*?'{3})|[rR](?:"[^"]*"|'[^']*')|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
    r"|//[^\n]*|&&|\|\||[<>=!]=|(?:\.\?|[\w.])+|\S",
    re.S,
)
_NUMBER = re.compile(r"(- )?\d{1,15}(\.\d{1,15})?")
_CONSTANT = re.compile(rf"'[^'\\]*'|{_NUMBER.pattern}")
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
_MOST_TOKENS = 2000
_DEEPEST = 12

Tokens = Sequence[str]


class Fact(NamedTuple):
    """That a comparison holds. Any other part is a comparison with true or false."""

    left: str
    operator: str
    right: str

    @property
    def number(self) -> Fraction | None:
        return Fraction(self.right.replace(" ", "")) if _NUMBER.fullmatch(self.right) else None


class Junction(NamedTuple):
    needs_all: bool
    parts: frozenset[Condition]


Condition = Fact | Junction
ALWAYS = Junction(True, frozenset())
_NEVER = Junction(False, frozenset())


def tokens_of(text: str) -> list[str]:
    return [_one_quote(token) for token in _TOKEN.findall(text) if not token.startswith("//")]


def clauses_of(tokens: Tokens) -> frozenset[Condition]:
    """All that must hold for the rule to pass."""
    condition = _condition(tokens, True, _DEEPEST if len(tokens) <= _MOST_TOKENS else 0)
    return condition.parts if isinstance(condition, Junction) and condition.needs_all else frozenset({condition})


def follows(conclusion: Condition, premises: frozenset[Condition]) -> bool:
    """True is a proof. False says only that none was found."""

    @cache
    def implies(given: Condition, wanted: Condition) -> bool:
        if given == wanted:
            return True
        if isinstance(wanted, Junction) and wanted.needs_all:
            return all(implies(given, part) for part in wanted.parts)
        if isinstance(given, Junction) and not given.needs_all:
            return all(implies(part, wanted) for part in given.parts)
        if isinstance(given, Fact) and isinstance(wanted, Fact):
            return _is_within(given, wanted)
        return (isinstance(given, Junction) and any(implies(part, wanted) for part in given.parts)) or (
            isinstance(wanted, Junction) and any(implies(given, part) for part in wanted.parts)
        )

    return conclusion in premises or implies(Junction(True, premises), conclusion)


def _is_within(given: Fact, wanted: Fact) -> bool:
    """Both compare one thing with a number, and the first leaves it less room."""
    known, asked = given.number, wanted.number
    if given.left != wanted.left or known is None or asked is None or wanted.operator[0] not in "<>":
        return False
    if given.operator[0] != wanted.operator[0]:
        return False
    if known == asked:
        return "=" in wanted.operator or "=" not in given.operator
    return (known < asked) == (wanted.operator[0] == "<")


def _condition(tokens: Tokens, value: bool, depth: int) -> Condition:
    """When the expression has this value. The operators are tried from the one that binds least."""

    def inner(part: Tokens, wanted: bool = value) -> Condition:
        return _condition(part, wanted, depth - 1)

    if not depth:
        return Fact(" ".join(tokens), "is", str(value))
    top = list(_top_level(tokens))
    marks = [tokens[index] for index in top]
    if "?" in marks and ":" in marks[marks.index("?") :]:
        question, colon = top[marks.index("?")], top[marks.index(":", marks.index("?"))]
        test, branches = tokens[:question], {True: tokens[question + 1 : colon], False: tokens[colon + 1 :]}
        return _joined(False, [_joined(True, [inner(test, taken), inner(rest)]) for taken, rest in branches.items()])
    for operator in ("||", "&&"):
        if operator in marks:
            return _joined((operator == "&&") == value, [inner(part) for part in _split(tokens, top, operator)])
    relations = [index for index in top if tokens[index] in _OPPOSITES or tokens[index] == "in"]
    if len(relations) == 1:
        return _relation(tokens[: relations[0]], tokens[relations[0]], tokens[relations[0] + 1 :], value)
    if marks == ["(", ")"]:
        return inner(tokens[1:-1])
    if marks[:1] == ["!"] and not relations:
        return inner(tokens[1:], not value)
    if marks in (["true"], ["false"]):
        return ALWAYS if (marks == ["true"]) == value else _NEVER
    return _condition(tokens, value, 0)


def _relation(left: Tokens, operator: str, right: Tokens, value: bool) -> Condition:
    if operator == "in":
        inside = right[1:-1]
        listed = _split(inside, list(_top_level(inside)), ",")
        is_list = [right[index] for index in _top_level(right)] == ["[", "]"]
        if is_list and all(_CONSTANT.fullmatch(" ".join(item)) for item in listed):
            return _joined(not value, [_relation(left, "==", item, value) for item in listed])
        return Fact(" ".join((*left, operator, *right)), "is", str(value))
    operator = operator if value else _OPPOSITES[operator]
    first, second = (re.sub(r"^([\w.]+)\.size \( \)$", r"size ( \1 )", " ".join(side)) for side in (left, right))
    if (bool(_CONSTANT.fullmatch(first)), first) > (bool(_CONSTANT.fullmatch(second)), second):
        return Fact(second, _MIRRORED[operator], first)
    return Fact(first, operator, second)


def _joined(needs_all: bool, conditions: list[Condition]) -> Condition:
    parts: set[Condition] = set()
    for each in conditions:
        parts |= each.parts if isinstance(each, Junction) and each.needs_all == needs_all else {each}
    return parts.pop() if len(parts) == 1 else Junction(needs_all, frozenset(parts))


def _top_level(tokens: Tokens) -> Iterator[int]:
    """The places of the tokens that no bracket encloses."""
    depth = 0
    for index, token in enumerate(tokens):
        depth -= token in (")", "]", "}")
        if depth == 0:
            yield index
        depth += token in ("(", "[", "{")


def _split(tokens: Tokens, top: list[int], separator: str) -> list[Tokens]:
    cuts = [-1, *(index for index in top if tokens[index] == separator), len(tokens)]
    return [tokens[start + 1 : stop] for start, stop in pairwise(cuts)]


def _one_quote(token: str) -> str:
    return f"'{token[1:-1]}'" if re.fullmatch(r""""[^"'\\]*\"""", token) else token
