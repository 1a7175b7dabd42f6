"""Parse a regular expression into a tree, and build an automaton from that.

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


class PatternUndecidedError(Exception):
    """The pattern uses a construct that is not modelled, or the search is too large."""


def pick_alphabet(texts: Sequence[str]) -> str:
    """Pick one character from each set of characters that the patterns cannot tell apart."""
    atoms = sorted({atom for text in texts for atom in find_leaves(parse_pattern(text), "atom")})
    edges = "".join(_find_range_edges(atom) for atom in atoms if _NAMES_OTHER_CHARACTERS.search(atom))
    classes: dict[tuple[bool, ...], str] = {}
    for letter in dict.fromkeys(_ASCII + _BEYOND_ASCII + edges):
        classes.setdefault(tuple(_atom_matches(atom, letter) for atom in atoms), letter)
    return "".join(classes.values())


@lru_cache(maxsize=256)
def _find_range_edges(atom: str) -> str:
    """Return the first character of each Unicode range that the atom matches, and the first after it."""
    import re2  # noqa: PLC0415

    every = _all_characters()
    places = (place for run in re2.finditer(f"{atom}+".encode(), every) for place in run.span())
    return "".join(every[place : place + 4].decode(errors="ignore")[:1] for place in places)


@cache
def _all_characters() -> bytes:
    return "".join(map(chr, range(sys.maxunicode + 1))).encode(errors="ignore")


@lru_cache(maxsize=65536)
def _atom_matches(atom: str, letter: str) -> bool:
    return patterns.matches(atom, letter)


def find_leaves(tree: Any, kind: str) -> Iterator[str]:
    """Yield the tree's atoms, or its anchors."""
    if tree[0] == kind:
        yield tree[1]
    elif tree[0] == "repeat":
        yield from find_leaves(tree[1], kind)
    elif tree[0] == "or":
        yield from (leaf for sequence in tree[1] for part in sequence for leaf in find_leaves(part, kind))


@lru_cache(maxsize=256)
def build_automaton(pattern: str) -> "Automaton":
    """Build the automaton for a pattern."""
    return Automaton(parse_pattern(pattern))


@lru_cache(maxsize=256)
def parse_pattern(pattern: str) -> Any:
    """Parse a pattern into a tree. Raises PatternUndecidedError for a construct that is not modelled."""
    if pattern.count("(") > 200:
        raise PatternUndecidedError
    return _parse_group(deque(_TOKEN.findall(pattern)), "")


def _parse_group(tokens: deque[str], flags: str) -> Any:
    """Parse the tokens up to the end of a group into a tree.

    Its nodes are ("or", sequences), ("repeat", tree, low, high), ("anchor", sign) and ("atom", pattern).
    """
    branches: list[list[Any]] = [[]]
    while tokens and (token := tokens.popleft()) != ")":
        sequence = branches[-1]
        if token in ("(?", r"\b", r"\B", r"\Q"):
            raise PatternUndecidedError
        if token == "|":
            branches.append([])
        elif token.startswith("(?") and token.endswith(")"):
            flags += token[2:-1]
        elif token.startswith("("):
            sequence.append(_parse_group(tokens, flags + (token[2:-1] if token.endswith(":") else "")))
        elif token[0] in "*+?" or (token[0] == "{" and len(token) > 1):
            if not sequence:
                raise PatternUndecidedError
            low, comma, high = {"*": "0,", "+": "1,", "?": "0,1"}.get(token[0], token.strip("{}?")).partition(",")
            sequence.append(("repeat", sequence.pop(), int(low), int(high) if high else None if comma else int(low)))
        elif token in ("^", "$", r"\A", r"\z"):
            sequence.append(("anchor", "^" if token in ("^", r"\A") else "$"))
        else:
            sequence.append(("atom", f"(?{flags}:{token})"))
    return ("or", branches)


class Automaton:
    """A Thompson automaton that looks for the pattern anywhere in the text."""

    def __init__(self, tree: Any) -> None:
        self._jumps: list[list[tuple[str, int]]] = [[("", _LOOKING)], [], []]
        self._moves: dict[int, tuple[str, int]] = {}
        self._add_jump(self._build(tree, _LOOKING), MATCHED)
        self._can_start_late = self.accepts(_LOOKING) or not self._moves.keys().isdisjoint(self._closure(_LOOKING))
        self.step = cache(self._step)

    def steps(self, states: frozenset[int], letter: str) -> frozenset[int]:
        """Return the states that any of these states reaches on a character."""
        return frozenset[int]().union(*(self.step(state, letter) for state in states))

    def accepts(self, state: int) -> bool:
        """Tell whether the pattern has matched, if the text ends in this state."""
        return MATCHED in self._closure(state, at_end=True)

    def _step(self, state: int, letter: str) -> frozenset[int]:
        """Return the states that one state reaches on a character."""
        reached = self._closure(state)
        if MATCHED in reached:
            return frozenset({MATCHED})
        moves = (self._moves[each] for each in reached if each in self._moves)
        targets = frozenset(target for atom, target in moves if _atom_matches(atom, letter))
        return targets | {_LOOKING} if _LOOKING in reached and self._can_start_late else targets

    def _closure(self, state: int, *, at_end: bool = False) -> set[int]:
        """Return the states that can be reached without reading a character."""
        allowed = ("", "^" if state == START else "", "$" if at_end else "")
        reached, pending = {state}, [state]
        while pending:
            for anchor, target in self._jumps[pending.pop()]:
                if anchor in allowed and target not in reached:
                    reached.add(target)
                    pending.append(target)
        return reached

    def _add_state(self) -> int:
        if len(self._jumps) > MOST_STATES:
            raise PatternUndecidedError
        self._jumps.append([])
        return len(self._jumps) - 1

    def _add_jump(self, source: int, target: int, anchor: str = "") -> int:
        """Add a transition that reads no character, and return its target."""
        self._jumps[source].append((anchor, target))
        return target

    def _build(self, tree: Any, start: int) -> int:
        """Add the states for a tree, from `start`, and return the one in which it ends."""
        end = self._add_state()
        if tree[0] == "atom":
            self._moves[self._add_jump(start, self._add_state())] = (tree[1], end)
        elif tree[0] == "anchor":
            self._add_jump(start, end, tree[1])
        elif tree[0] == "or":
            for sequence in tree[1]:
                state = start
                for part in sequence:
                    state = self._build(part, state)
                self._add_jump(state, end)
        else:
            _, part, low, high = tree
            for _ in range(low):
                start = self._build(part, start)
            if high is None:
                start = self._add_jump(start, self._add_state())
                self._add_jump(self._build(part, start), start)
            for _ in range(low, high or 0):
                self._add_jump(start, end)
                start = self._build(part, start)
            self._add_jump(start, end)
        return end
