"""Find the keywords by which one node refuses a value that another accepts.

Each question is asked in one direction. The differ asks twice: reference to candidate for what is rejected, and
candidate to reference for what is loosened.
"""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from driftcheck.apiserver import formats, nodes
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.apiserver.validate import INT64, accepts, cast_bounds_to_int, is_multiple
from driftcheck.differ import junctors
from driftcheck.model import Schema
from driftcheck.values import canonical_json, json_equal, omit_keys, pick_keys, schema_type_of
from driftcheck.witness import samples
from driftcheck.witness.everyday import list_everyday_strings
from driftcheck.witness.pattern_automaton import PatternUndecidedError
from driftcheck.witness.pattern_search import find_string, pattern_for_texts
from driftcheck.witness.samples import Sampler

_MOST_LISTED = 256
_SIZES = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")

# Each keyword that can refuse a value, with its subject and the keyword that modifies it.
KEYWORDS: dict[str, tuple[str, tuple[str, ...]]] = {
    "type": ("type", (nodes.INT_OR_STRING,)),
    "enum": ("enum", ()),
    "minimum": ("bound", ("exclusiveMinimum",)),
    "maximum": ("bound", ("exclusiveMaximum",)),
    **dict.fromkeys((*_SIZES, "multipleOf"), ("bound", ())),
    "pattern": ("pattern", ()),
    "format": ("format", ()),
    **dict.fromkeys(nodes.JUNCTORS, ("junctor", ())),
}


class Narrowing(NamedTuple):
    """A keyword by which one node refuses values that another accepts or, if not `decided`, may refuse them."""

    keyword: str
    examples: tuple[Any, ...] = ()
    """Values that the first node accepts and the second refuses."""
    decided: bool = True


def find_narrowings(sampler: Sampler, wide: Schema, narrow: Schema) -> Iterator[Narrowing]:
    """Yield each keyword of `narrow` that refuses, or may refuse, a value that `wide` accepts."""
    listed = _all_values(wide)
    shared = nodes.kinds(wide) & nodes.kinds(narrow)
    for keyword in KEYWORDS:
        if keyword not in narrow and keyword != "type":
            continue
        check = isolate_keyword(narrow, keyword)
        if not check or json_equal(check, isolate_keyword(wide, keyword)) or (keyword != "type" and not shared):
            continue
        if listed is not None:
            values = [value for value in listed if keyword == "type" or schema_type_of(value) in shared]
            if refused := _filter_refused(values, check):
                yield Narrowing(keyword, refused)
        elif (guesses := _compare_keyword(sampler, keyword, wide, narrow, shared)) is not None:
            others = () if keyword in _SIZES else sampler.samples(wide)
            everyday = list_everyday_strings(wide) if keyword in ("type", "enum", "pattern", "format") else ()
            picks = (_pick_examples(values, wide, check) for values in (everyday, guesses.examples, others))
            examples = next(filter(None, picks), ())
            yield Narrowing(keyword, examples, guesses.decided or bool(examples))


def isolate_keyword(node: Schema, keyword: str) -> Schema:
    """Return a schema that has only this keyword of the node, and its modifier."""
    if keyword == "format" and not formats.enforced_format(node):
        return {}
    return pick_keys(node, keyword, *KEYWORDS[keyword][1])


def _filter_refused(values: list[Any], check: Schema) -> tuple[Any, ...]:
    """Return the values that the check refuses."""
    if "enum" not in check:
        return tuple(value for value in values if not accepts(value, check))
    allowed = set(map(canonical_json, check["enum"]))  # Searching a long enum for each value would be quadratic.
    return tuple(value for value in values if canonical_json(value) not in allowed)


def _pick_examples(values: Iterable[Any], wide: Schema, check: Schema) -> tuple[Any, ...]:
    """Return up to two of the values that `wide` accepts and the check refuses."""
    found = (value for value in values if not accepts(apply_defaults(value, wide), check) and samples.fits(value, wide))
    return tuple(itertools.islice(found, 2))


def _all_values(node: Schema) -> list[Any] | None:
    """Return every value that the node accepts, or None unless they are few."""
    values: Iterable[Any]
    if "enum" in node:
        values = node["enum"]
    elif node.get("type") == "boolean":
        values = (True, False)
    elif (
        node.get("type") == "integer" and node.get("maximum", math.inf) - node.get("minimum", -math.inf) < _MOST_LISTED
    ):
        values = range(math.floor(node["minimum"]), math.ceil(node["maximum"]) + 1)
    else:
        return None
    rest = omit_keys(node, "enum")
    return [value for value in values if value is not None and accepts(value, rest)]


def _compare_keyword(
    sampler: Sampler, keyword: str, wide: Schema, narrow: Schema, shared: frozenset[str]
) -> Narrowing | None:
    """Return a narrowing whose examples are worth trying, or None if the keyword provably refuses nothing more."""
    if keyword == "type":
        lost = nodes.kinds(wide) - nodes.kinds(narrow)
        typed = (omit_keys(wide, nodes.INT_OR_STRING) | {"type": kind} for kind in sorted(lost, reverse=True))
        return Narrowing(keyword, (0.5, *(value for node in typed for value in sampler.best(node)))) if lost else None
    if keyword == "enum":
        listed = [value for value in narrow["enum"] if isinstance(value, str)]
        if shared == {"string"} and listed:
            return _narrow_by_string(sampler, keyword, wide, [pattern_for_texts(listed)])
        return Narrowing(keyword)
    if keyword in nodes.JUNCTORS:
        check, inner = isolate_keyword(narrow, keyword), partial(find_narrowings, sampler)
        if junctors.is_implied(wide, check, inner):
            return None
        return Narrowing(keyword, tuple(junctors.generate_probes(sampler, wide, check, inner)), decided=False)
    if keyword in ("minimum", "maximum", "multipleOf"):
        whole = None
        if "integer" in shared:
            whole = _compare_number_bound(keyword, cast_bounds_to_int(wide), cast_bounds_to_int(narrow), True)
        return whole or (_compare_number_bound(keyword, wide, narrow, False) if "number" in shared else None)
    if keyword in ("pattern", "format"):
        if "string" not in shared:
            return None
        if keyword == "format":
            return _compare_format(wide, narrow)
        return _narrow_by_string(sampler, keyword, wide, [narrow["pattern"]])
    kind = {"Length": "string", "Items": "array", "Properties": "object"}[keyword[3:]]
    return _compare_size(sampler, keyword, wide, narrow[keyword]) if kind in shared else None


def _narrow_by_string(
    sampler: Sampler, keyword: str, wide: Schema, avoiding: list[str], least: int = 0, most: float = math.inf
) -> Narrowing | None:
    """Look for a string within these lengths that `wide` accepts and that matches none of `avoiding`."""
    matching = [wide["pattern"]] if "pattern" in wide else []
    least, most = max(least, wide.get("minLength", 0)), min(most, wide.get("maxLength", math.inf))
    if not matching and not avoiding:
        return Narrowing(keyword, tuple(sampler.strings_of_size({}, least, most)))
    try:
        text = find_string(sampler.budget, matching, avoiding, least, most)
    except PatternUndecidedError:
        return Narrowing(keyword, decided=keyword != "pattern" or not matching)
    if text is None:
        return None
    if not text:
        # An example with something in it reads better.
        with contextlib.suppress(PatternUndecidedError):
            text = find_string(sampler.budget, matching, avoiding, 1, most) or text
    return Narrowing(keyword, (text,), decided=keyword != "pattern" or not formats.enforced_format(wide))


def _compare_format(wide: Schema, narrow: Schema) -> Narrowing | None:
    before, after = formats.enforced_format(wide), formats.enforced_format(narrow)
    return None if before and after in (before, formats.FORMATS[before].within) else Narrowing("format", ("-",))


def _compare_size(sampler: Sampler, keyword: str, wide: Schema, bound: int) -> Narrowing | None:
    unit = keyword[3:]
    least, most = wide.get(f"min{unit}", 0), wide.get(f"max{unit}", math.inf)
    if unit == "Length" and (name := formats.enforced_format(wide)):
        shortest, longest = formats.LENGTHS.get(name, (1, math.inf))
        least, most = max(least, shortest), min(most, longest)
    if unit == "Properties":
        least = max(least, len(nodes.always_present(wide)))
        most = most if nodes.undeclared_schema(wide) is not None else min(most, len(nodes.fields(wide)))
    if unit == "Items":
        most = min(most, _most_distinct_items(wide))
    least, most = (least, min(most, bound - 1)) if keyword.startswith("min") else (max(least, bound + 1), most)
    if least > most:
        return None
    if unit == "Length":
        return _narrow_by_string(sampler, keyword, wide, [], least, most)
    values = [sampler.build_list(wide, least)] if unit == "Items" else sampler.objects_of_size(wide, least)
    return Narrowing(keyword, tuple(values))


def _most_distinct_items(node: Schema) -> float:
    """Return how long a set or a list map can be, which is limited if its items or keys have few possible values."""
    item = nodes.items(node)
    told_apart_by = {"set": [item], "map": [nodes.child(item, key) or {} for key in node.get(nodes.LIST_KEYS, ())]}
    parts = told_apart_by.get(node.get(nodes.LIST_TYPE, ""), [{}])
    choices = [(_all_values(each), "nullable" in each) for each in parts]
    return math.prod(math.inf if values is None else len(values) + is_nullable for values, is_nullable in choices)


def _compare_number_bound(keyword: str, wide: Schema, narrow: Schema, integers_only: bool) -> Narrowing | None:
    factor = Fraction(str(wide["multipleOf"])) if wide.get("multipleOf", 0) > 0 else None
    step = Fraction(factor.numerator if factor else 1) if integers_only else factor
    if keyword == "multipleOf":
        is_implied = step and is_multiple(samples.as_number(step), narrow[keyword])
        return None if is_implied else Narrowing(keyword, (0.25, 0.3))
    # Mirror a maximum, so that there is only a minimum to reason about.
    sign, flag = (1, "exclusiveMinimum") if keyword == "minimum" else (-1, "exclusiveMaximum")
    new = sign * Fraction(str(narrow[keyword]))
    old = sign * Fraction(str(wide[keyword])) if keyword in wide else None
    if step:
        edge = (math.floor(new / step) if flag in narrow else math.ceil(new / step) - 1) * step
        if (integers_only and abs(edge) > INT64) or not accepts(
            samples.as_number(sign * edge), isolate_keyword(wide, keyword)
        ):
            return None
        edges = [Fraction(sign), edge] if abs(edge) > 2**53 else [edge]
    elif old is not None and (old, flag in wide) >= (new, flag in narrow):
        return None
    else:
        edges = [new, new - Fraction(1, 4), *([] if old is None else [old, (old + new) / 2])]
    return Narrowing(keyword, tuple(samples.as_number(sign * edge) for edge in edges))
