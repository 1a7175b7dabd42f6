"""Generate small values that a schema accepts."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

from driftcheck.apiserver import formats, nodes
from driftcheck.apiserver.coerce import apply_defaults, prune
from driftcheck.apiserver.validate import accepts
from driftcheck.model import Schema
from driftcheck.values import canonical_json
from driftcheck.witness.effort import Effort, SearchBudget
from driftcheck.witness.everyday import list_everyday_strings
from driftcheck.witness.pattern_automaton import PatternUndecidedError
from driftcheck.witness.pattern_search import find_string, pattern_for_texts

LARGEST = 2000
"""No sample has more items or fields than this."""
_LONGEST_TEXT = 40_000
UNUSUAL = {
    "duration": ("2s", "1000ms", "1.5h", "1us", "0", "-1s", "1d", "100000h", "1h1m1s1ms1us"),
    "datetime": ("2031-02-03T04:05:06Z", "2001-02-03T04:05:06.789+01:00"),
    "date": ("2031-02-03",),
    "uri": ("http://example.com", "/a", "ftp://a:1/b?c#d", "a:b"),
    "email": ("b@example.org", "A <a+b@localhost>"),
    "hostname": ("a", "A.Example.org"),
    "ipv4": ("10.0.0.1", "192.0.2.01"),
    "ipv6": ("::", "2001:DB8:0:0:0:0:0:1"),
    "cidr": ("10.0.0.0/8", "2001:db8::/32"),
    "mac": ("00-00-5E-00-53-01", "0000.5e00.5301"),
    "uuid": ("ABCDEF00000010000000000000000000",),
    "byte": ("YWJj", "+/+/"),
}
"""Strings of a format that are not like its example, and that a pattern or a rule may treat differently."""
_SIMPLEST_FIRST = ("string", "integer", "boolean", "number", "object", "array")
_MOST_TRIES = 300
_MOST_FROM_PATTERN = 4
_MOST_NESTED_TEXT = 100_000
_TRY = 40
"""The work of trying one small value."""


def fits(value: Any, node: Schema) -> bool:
    """Tell whether the server keeps all of the value and accepts it."""
    dropped: list[Any] = []
    kept = prune(value, node, dropped)
    return not dropped and accepts(apply_defaults(kept, node), node)


class Sampler:
    """A generator of values that fit a schema, limited to the work allowed for one question."""

    def __init__(self, budget: SearchBudget) -> None:
        self.budget = budget
        self.effort = Effort(budget)

    def samples(self, node: Schema, also: Schema | None = None) -> Iterator[Any]:
        """Yield distinct values that fit `node`, simplest first. They try to meet the demands of `also` as well."""
        seen = set()
        if not self.effort.affords(_TRY):
            return
        for value in itertools.islice(self._guess_values(node, also or {}), _MOST_TRIES):
            key = canonical_json(value)
            if not self.effort.affords(_TRY + len(key) // 4):
                return
            if key not in seen and len(key) < _MOST_NESTED_TEXT and fits(value, node):
                seen.add(key)
                yield value

    def best(self, node: Schema, also: Schema | None = None) -> list[Any]:
        """Return a list of the simplest value that fits both schemas, or else the first.

        It is empty if none was found.
        """
        found = self.samples(node, also)
        first = list(itertools.islice(found, 1))
        if also is None or not first:
            return first
        options = itertools.chain(first, itertools.islice(found, 8))
        return next(([value] for value in options if accepts(apply_defaults(value, also), also)), first)

    def minimal_objects(self, node: Schema, also: Schema, given: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Yield objects that hold `given` and, beside it, as little as the schemas demand."""
        base = dict(given)
        if nodes.EMBEDDED in node or (nodes.EMBEDDED in also and nodes.child(node, "kind") is not None):
            base = {"apiVersion": "v1", "kind": "Example"} | base
        base = self._with_fields(base, sorted(nodes.mandatory_fields(node) | nodes.mandatory_fields(also)), node, also)
        size = min(node.get("minProperties", 0), LARGEST)
        spare = itertools.chain(node.get("properties", ()), (f"key{number}" for number in range(size)))
        while len(base) < size and (name := next(spare, None)) is not None:
            base = self._with_fields(base, [name], node, also)
        yield base
        optional = [name for name in dict.fromkeys(mentioned_fields(node) + mentioned_fields(also)) if name not in base]
        for count in range(1, len(optional) + 1):
            for names in itertools.combinations(optional, count):
                yield self._with_fields(base, names, node, also)

    def objects_of_size(self, node: Schema, size: int) -> Iterator[dict[str, Any]]:
        """Yield objects with at least this many fields."""
        if size <= LARGEST:
            yield from itertools.islice(self.minimal_objects(node | {"minProperties": size}, {}, {}), 20)

    def build_list(self, node: Schema, size: int, given: Iterable[Any] = (), also: Schema | None = None) -> list[Any]:
        """Build a list that starts with `given`, filled up to `size` with items that differ where they must."""
        found, item = list(given), nodes.items(node)
        size = min(size, LARGEST)
        if len(found) >= size:
            return found
        if nodes.LIST_TYPE not in node:
            filler = self.best(item, nodes.items(also) if also else None)
            return found + filler * min(size - len(found), _MOST_NESTED_TEXT // len(canonical_json(filler)))
        fresh = (self.variants(item, key) for key in node.get(nodes.LIST_KEYS, ()))
        for value in itertools.chain(*fresh) if nodes.LIST_KEYS in node else self.samples(item):
            if len(found) < size and fits([*found, value], node | {"minItems": 0, "maxItems": size}):
                found.append(value)
        return found

    def variants(self, node: Schema, name: str) -> Iterator[dict[str, Any]]:
        """Yield objects that differ only in the named field."""
        for value in self.samples(nodes.child(node, name) or nodes.FORBIDDEN):
            fitting = (item for item in self.minimal_objects(node, {}, {name: value}) if fits(item, node))
            yield from itertools.islice(fitting, 1)

    def strings_of_size(self, node: Schema, shortest: int, longest: float) -> Iterator[str]:
        """Yield strings within these lengths: one that matches the node's pattern, if found, and a plain one."""
        if shortest > _LONGEST_TEXT:
            return
        if "pattern" in node:
            with contextlib.suppress(PatternUndecidedError):
                if (text := find_string(self.budget, [node["pattern"]], (), shortest, longest)) is not None:
                    yield text
        yield "a" * shortest

    def _with_fields(self, base: dict[str, Any], names: Iterable[str], node: Schema, also: Schema) -> dict[str, Any]:
        """Return `base` with the simplest value added for each named field that it lacks."""
        filled = dict(base)
        for name in names:
            if name not in filled and (field := nodes.child(node, name)) is not None:
                filled.update((name, value) for value in self.best(field, nodes.child(also, name)))
        return filled

    def _guess_values(self, node: Schema, also: Schema) -> Iterator[Any]:
        """Yield values that may fit the node, of each kind that it admits."""
        if "enum" in node:
            yield from node["enum"]
            return
        shared = nodes.kinds(node) & nodes.kinds(also)
        own = (kind for kind in _SIMPLEST_FIRST if kind in nodes.kinds(node))
        order = sorted(own, key=lambda kind: kind not in shared)
        hints = [node, *branches(node), *([also] if also else ()), *branches(also)]
        streams = [self._guess_of_kind(kind, node, also, hints) for kind in order]
        # A few of each kind come before the many of the first.
        for stream in streams:
            yield from itertools.islice(stream, 12)
        yield from itertools.chain(*streams)

    def _guess_of_kind(self, kind: str, node: Schema, also: Schema, hints: list[Schema]) -> Iterator[Any]:
        if kind == "object":
            yield from self.minimal_objects(node, also, {})
        elif kind == "array":
            least = node.get("minItems", 0)
            sizes = sorted({least, least + 1, also.get("minItems", 0)})
            yield from (self.build_list(node, size, also=also) for size in sizes)
        elif kind == "boolean":
            yield from (True, False)
        else:
            for hint in hints:
                yield from hint.get("enum", ())
                yield from self._guess_strings(node | hint) if kind == "string" else _guess_numbers(node | hint, kind)
            yield from (f"a{number}" if kind == "string" else number for number in range(_MOST_TRIES))

    def _guess_strings(self, node: Schema) -> Iterator[str]:
        if name := formats.enforced_format(node):
            yield from (formats.FORMATS[name].example, *UNUSUAL.get(name, ()))
        yield from itertools.islice(list_everyday_strings(node), 1)
        least, most = node.get("minLength", 0), node.get("maxLength", math.inf)
        yield from self.strings_of_size(node, max(least, 1), most)
        yield "b" * min(max(least, 1), _LONGEST_TEXT)
        yield from self.strings_of_size(node, max(least, 1) + 1, most)
        yield ""
        found: list[str] = []
        with contextlib.suppress(PatternUndecidedError):
            while "pattern" in node and len(found) < _MOST_FROM_PATTERN:
                avoiding = [pattern_for_texts(found)] if found else []
                text = find_string(self.budget, [node["pattern"]], avoiding, max(least, 1), most)
                if text is None:
                    break
                found.append(text)
                yield text


def mentioned_fields(node: Schema) -> list[str]:
    """Return the fields that a node's allOf, anyOf, oneOf and not mention."""
    return [
        name
        for branch in branches(node)
        for name in (*branch.get("required", ()), *branch.get("properties", ()), *mentioned_fields(branch))
    ]


def branches(node: Schema) -> list[Schema]:
    """Return the schemas directly inside a node's allOf, anyOf, oneOf and not."""
    negated = [node["not"]] if "not" in node else []
    return [*node.get("allOf", ()), *node.get("anyOf", ()), *node.get("oneOf", ()), *negated]


def _guess_numbers(node: Schema, kind: str) -> Iterator[float]:
    """Yield numbers near 1 and near the node's bounds."""
    step = Fraction(1, 1 if kind == "integer" else 2)
    if node.get("multipleOf", 0) > 0:
        step = Fraction(str(node["multipleOf"]))
    ends = [Fraction(str(node[bound])) for bound in ("minimum", "maximum") if bound in node]
    for centre in (Fraction(1), *ends):
        for offset in (0, 1, -1, 2):
            yield as_number((math.ceil(centre / step) + offset) * step)
    if len(ends) == 2:
        yield as_number((ends[0] + ends[1]) / 2)


def as_number(fraction: Fraction) -> float:
    """Convert a fraction to an int if it is whole or very large, and otherwise to a float."""
    if fraction.denominator == 1 or abs(fraction) > 2**53:
        return int(fraction)
    return int(fraction) if float(fraction).is_integer() else float(fraction)
