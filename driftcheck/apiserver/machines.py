"""A pattern as a tree and as an automaton.

Only its structure is read here. RE2 itself says which characters each class or escape matches.
"""

import re
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

from driftcheck.apiserver import patterns

MOST_STATES = 20_000
START, _LOOKING, MATCHED = range(3)

_ASCII = "".join(
    dict.fromkeys("abcdefghijklmnopqrstuvwxyz0123456789-" + "".join(map(chr, [*range(33, 128), *range(33)])))
)
# Case folding maps two of these onto ASCII letters.
_BEYOND_ASCII = "\u00e9\u00c9\u4e2d\u0663\u00a0\u212a\u017f"
_TOKEN = re.compile(
    r"""\(\?P?<\w+>|\(\?[is]*[:)]|\(\?|[*+?]\??|\{\d+(?:,\d*)?\}\??
    |\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]
    |\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\[0-7]{1,3}|\\.|.""",
    re.S | re.X,
)
_NAMES_OTHER_CHARACTERS = re.compile(r"[^\x00-\x7f]|\\[pP]|\\x[{89a-fA-F]|\\[2-7][0-7]{2}")


class UndecidedError(Exception):
    """The pattern uses a construct that is not modelled, or the search is too large."""


def letters_of(texts: Sequence[str]) -> str:
    """One character for each set of characters that the patterns cannot tell apart."""
    atoms = sorted({atom for text in texts for atom in leaves(tree_of(text), "atom")})
    edges = "".join(_edges(atom) for atom in atoms if _NAMES_OTHER_CHARACTERS.search(atom))
    classes: dict[tuple[bool, ...], str] = {}
    for letter in dict.fromkeys(_ASCII + _BEYOND_ASCII + edges):
        classes.setdefault(tuple(_atom_matches(atom, letter) for atom in atoms), letter)
    return "".join(classes.values())


@lru_cache(maxsize=256)
def _edges(atom: str) -> str:
    """The first character of each range of Unicode that the atom matches, and the first after it."""
    import re2

    every = _all_characters()
    places = (place for run in re2.finditer(f"{atom}+".encode(), every) for place in run.span())
    return "".join(every[place : place + 4].decode(errors="ignore")[:1] for place in places)


@cache
def _all_characters() -> bytes:
    return "".join(map(chr, range(sys.maxunicode + 1))).encode(errors="ignore")


@lru_cache(maxsize=65536)
def _atom_matches(atom: str, letter: str) -> bool:
    return patterns.matches(atom, letter)


def leaves(tree: Any, kind: str) -> Iterator[str]:
    """The tree's atoms, or its anchors."""
    if tree[0] == kind:
        yield tree[1]
    elif tree[0] == "repeat":
        yield from leaves(tree[1], kind)
    elif tree[0] == "or":
        yield from (leaf for sequence in tree[1] for part in sequence for leaf in leaves(part, kind))


@lru_cache(maxsize=256)
def machine_of(pattern: str) -> "Machine":
    return Machine(tree_of(pattern))


@lru_cache(maxsize=256)
def tree_of(pattern: str) -> Any:
    if pattern.count("(") > 200:
        raise UndecidedError
    return _alternatives(deque(_TOKEN.findall(pattern)), "")


def _alternatives(tokens: deque[str], flags: str) -> Any:
    """A tree of ("or", sequences), ("repeat", tree, low, high), ("anchor", sign) and ("atom", pattern)."""
    branches: list[list[Any]] = [[]]
    while tokens and (token := tokens.popleft()) != ")":
        sequence = branches[-1]
        if token in ("(?", r"\b", r"\B", r"\Q"):
            raise UndecidedError
        if token == "|":
            branches.append([])
        elif token.startswith("(?") and token.endswith(")"):
            flags += token[2:-1]
        elif token.startswith("("):
            sequence.append(_alternatives(tokens, flags + (token[2:-1] if token.endswith(":") else "")))
        elif token[0] in "*+?" or (token[0] == "{" and len(token) > 1):
            if not sequence:
                raise UndecidedError
            low, comma, high = {"*": "0,", "+": "1,", "?": "0,1"}.get(token[0], token.strip("{}?")).partition(",")
            sequence.append(("repeat", sequence.pop(), int(low), int(high) if high else None if comma else int(low)))
        elif token in ("^", "$", r"\A", r"\z"):
            sequence.append(("anchor", "^" if token in ("^", r"\A") else "$"))
        else:
            sequence.append(("atom", f"(?{flags}:{token})"))
    return ("or", branches)


class Machine:
    """A Thompson automaton that looks for the pattern anywhere in the text."""

    def __init__(self, tree: Any) -> None:
        self._jumps: list[list[tuple[str, int]]] = [[("", _LOOKING)], [], []]
        self._moves: dict[int, tuple[str, int]] = {}
        self._jump(self._build(tree, _LOOKING), MATCHED)
        self._can_start_late = self.accepts(_LOOKING) or not self._moves.keys().isdisjoint(self._closure(_LOOKING))
        self.step = cache(self._step)

    def steps(self, states: frozenset[int], letter: str) -> frozenset[int]:
        return frozenset[int]().union(*(self.step(state, letter) for state in states))

    def accepts(self, state: int) -> bool:
        return MATCHED in self._closure(state, at_end=True)

    def _step(self, state: int, letter: str) -> frozenset[int]:
        reached = self._closure(state)
        if MATCHED in reached:
            return frozenset({MATCHED})
        moves = (self._moves[each] for each in reached if each in self._moves)
        targets = frozenset(target for atom, target in moves if _atom_matches(atom, letter))
        return targets | {_LOOKING} if _LOOKING in reached and self._can_start_late else targets

    def _closure(self, state: int, *, at_end: bool = False) -> set[int]:
        allowed = ("", "^" if state == START else "", "$" if at_end else "")
        reached, pending = {state}, [state]
        while pending:
            for anchor, target in self._jumps[pending.pop()]:
                if anchor in allowed and target not in reached:
                    reached.add(target)
                    pending.append(target)
        return reached

    def _state(self) -> int:
        if len(self._jumps) > MOST_STATES:
            raise UndecidedError
        self._jumps.append([])
        return len(self._jumps) - 1

    def _jump(self, source: int, target: int, anchor: str = "") -> int:
        self._jumps[source].append((anchor, target))
        return target

    def _build(self, tree: Any, start: int) -> int:
        end = self._state()
        if tree[0] == "atom":
            self._moves[self._jump(start, self._state())] = (tree[1], end)
        elif tree[0] == "anchor":
            self._jump(start, end, tree[1])
        elif tree[0] == "or":
            for sequence in tree[1]:
                state = start
                for part in sequence:
                    state = self._build(part, state)
                self._jump(state, end)
        else:
            _, part, low, high = tree
            for _ in range(low):
                start = self._build(part, start)
            if high is None:
                start = self._jump(start, self._state())
                self._jump(self._build(part, start), start)
            for _ in range(low, high or 0):
                self._jump(start, end)
                start = self._build(part, start)
            self._jump(start, end)
        return end
