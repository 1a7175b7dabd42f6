"""Search for a string that some patterns match and others do not.

This decides whether a changed pattern is narrower, wider or the same, and gives witnesses their strings. Only a
pattern's structure is read here. RE2 itself says which characters each class or escape matches.
"""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from driftcheck.apiserver import patterns

_MOST_STATES = 20_000
_MOST_WORK = 1_000_000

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


def find_string(
    matching: Sequence[str], avoiding: Sequence[str] = (), shortest: int = 0, longest: float = float("inf")
) -> str | None:
    """The shortest such string. None is a proof that there is none."""
    if shortest > longest:
        return None
    if shortest > _MOST_STATES:
        raise UndecidedError
    texts = (*matching, *avoiding)
    machines = [_machine(text) for text in texts]
    wanted = [True] * len(matching) + [False] * len(avoiding)
    letters = _letters(machines, texts)
    start = tuple(machine.closure({0}, at_start=True) for machine in machines)
    queue, seen, work = deque([(start, "")]), {(start, 0)}, 0
    while queue:
        states, text = queue.popleft()
        pairs = list(zip(machines, states, strict=True))
        if len(text) >= shortest and [machine.accepts(state, not text) for machine, state in pairs] == wanted:
            if [patterns.matches(pattern, text) for pattern in texts] != wanted:
                raise UndecidedError
            return text
        for letter in letters if len(text) < longest else ():
            following = tuple(machine.step(state, letter) for machine, state in pairs)
            work += 1 + sum(map(len, following))
            if work > _MOST_WORK:
                raise UndecidedError
            if (mark := (following, min(len(text) + 1, shortest))) not in seen:
                seen.add(mark)
                queue.append((following, text + letter))
    if any(_NAMES_OTHER_CHARACTERS.search(text) for text in texts):
        raise UndecidedError  # The alphabet was only a sample.
    return None


def any_of(texts: Iterable[str]) -> str:
    """A pattern that matches exactly these."""
    return "^(?:" + "|".join(re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text) for text in texts) + ")$"


def _letters(machines: list["_Machine"], texts: Sequence[str]) -> list[str]:
    """One character for each set of characters that the patterns cannot tell apart."""
    atoms = sorted({atom for machine in machines for atom, _ in machine.moves.values()})
    classes: dict[tuple[bool, ...], str] = {}
    for letter in dict.fromkeys(_ASCII + _BEYOND_ASCII + "".join(texts)):
        classes.setdefault(tuple(_atom_matches(atom, letter) for atom in atoms), letter)
    return list(classes.values())


@lru_cache(maxsize=65536)
def _atom_matches(atom: str, letter: str) -> bool:
    return patterns.matches(atom, letter)


@lru_cache(maxsize=256)
def _machine(pattern: str) -> "_Machine":
    if patterns.fault(pattern) or pattern.count("(") > 200:
        raise UndecidedError
    return _Machine(_alternatives(deque(_TOKEN.findall(pattern)), ""))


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


class _Machine:
    """A Thompson automaton that looks for the pattern anywhere in the text. State 0 starts and state 1 has matched."""

    def __init__(self, tree: Any) -> None:
        self.jumps: list[list[tuple[str, int]]] = [[], []]
        self.moves: dict[int, tuple[str, int]] = {}
        self._jump(self._build(tree, 0), 1)

    def closure(self, states: set[int], *, at_start: bool = False, at_end: bool = False) -> frozenset[int]:
        allowed = ("", "^" * at_start, "$" * at_end)
        pending = list(states)
        while pending:
            for anchor, target in self.jumps[pending.pop()]:
                if anchor in allowed and target not in states:
                    states.add(target)
                    pending.append(target)
        return frozenset({1} if 1 in states else states)

    def step(self, states: frozenset[int], letter: str) -> frozenset[int]:
        if 1 in states:
            return states
        moves = (self.moves[state] for state in states if state in self.moves)
        return self.closure({0, *(target for atom, target in moves if _atom_matches(atom, letter))})

    def accepts(self, states: frozenset[int], is_empty: bool) -> bool:
        return 1 in self.closure(set(states), at_start=is_empty, at_end=True)

    def _state(self) -> int:
        if len(self.jumps) > _MOST_STATES:
            raise UndecidedError
        self.jumps.append([])
        return len(self.jumps) - 1

    def _jump(self, source: int, target: int, anchor: str = "") -> int:
        self.jumps[source].append((anchor, target))
        return target

    def _build(self, tree: Any, start: int) -> int:
        end = self._state()
        if tree[0] == "atom":
            self.moves[self._jump(start, self._state())] = (tree[1], end)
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
