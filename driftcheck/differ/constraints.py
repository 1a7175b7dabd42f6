"""Rules about which values a node accepts: type, enum, bounds, pattern, format, and allOf, anyOf, oneOf and not."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.differ import cel_bounds
from driftcheck.differ.free_form import quote_excerpts
from driftcheck.differ.narrowing import KEYWORDS, Narrowing, find_narrowings, isolate_keyword
from driftcheck.differ.node_pair import NodePair
from driftcheck.errors import join_names
from driftcheck.model import Schema
from driftcheck.rules.rule import READ_BOTH_SIDES, Rule, Violation
from driftcheck.values import json_equal, omit_keys, quote_value

_INT32_ENFORCED_FROM = (1, 36)


TYPE_NARROWED = Rule("type-narrowed", "rejected", "The candidate's type excludes values that the reference accepts.")
ENUM_NARROWED = Rule("enum-narrowed", "rejected", "The candidate's `enum` lacks values that the reference accepts.")
BOUND_NARROWED = Rule(
    "bound-narrowed",
    "rejected",
    "A minimum, maximum, length, count or `multipleOf` is tighter. A CEL rule such as `self <= 5` counts as the "
    "bound that it states.",
)
PATTERN_NARROWED = Rule(
    "pattern-narrowed",
    "rejected",
    "There is a string that the reference accepts and the candidate's `pattern` does not match.",
)
FORMAT_NARROWED = Rule(
    "format-narrowed",
    "rejected",
    "The candidate has a stricter string `format`, among those that the server enforces.",
)
JUNCTOR_NARROWED = Rule(
    "junctor-narrowed",
    "rejected",
    "There is a value that the reference accepts and the candidate's `allOf`, `anyOf`, `oneOf` or `not` refuses.",
)
PATTERN_CHANGED = Rule(
    "pattern-changed",
    "unknown",
    "The patterns differ, and use a construct or a size for which no comparison is made.",
    READ_BOTH_SIDES,
)
JUNCTOR_CHANGED = Rule(
    "junctor-changed",
    "unknown",
    "A junctor differs. No value was found that it refuses, nor a proof that there is none.",
    READ_BOTH_SIDES,
)
TYPE_WIDENED = Rule(
    "type-widened", "loosened", "The candidate accepts more types, which the operator may fail to decode."
)
ENUM_WIDENED = Rule("enum-widened", "loosened", "The candidate accepts values outside the reference's `enum`.")
BOUND_WIDENED = Rule(
    "bound-widened", "loosened", "A minimum, maximum, length, count or `multipleOf` is looser or gone."
)
PATTERN_WIDENED = Rule("pattern-widened", "loosened", "The candidate's `pattern` matches more strings, or is gone.")
FORMAT_WIDENED = Rule("format-widened", "loosened", "The candidate's string `format` is looser or gone.")
JUNCTOR_WIDENED = Rule(
    "junctor-widened", "loosened", "The candidate's `allOf`, `anyOf`, `oneOf` or `not` is looser or gone."
)

_NARROWED_AND_WIDENED = {
    "type": (TYPE_NARROWED, TYPE_WIDENED),
    "enum": (ENUM_NARROWED, ENUM_WIDENED),
    "bound": (BOUND_NARROWED, BOUND_WIDENED),
    "pattern": (PATTERN_NARROWED, PATTERN_WIDENED),
    "format": (FORMAT_NARROWED, FORMAT_WIDENED),
    "junctor": (JUNCTOR_NARROWED, JUNCTOR_WIDENED),
}
DECIDED = {PATTERN_CHANGED: PATTERN_NARROWED, JUNCTOR_CHANGED: JUNCTOR_NARROWED}
"""What each rule becomes once there is a witness."""
_UNDECIDED = {"pattern": PATTERN_CHANGED, "junctor": JUNCTOR_CHANGED}


def compare_constraints(place: NodePair) -> Iterator[Violation]:
    """Report each keyword by which the candidate refuses more values than the reference, or accepts more."""
    old, new = _add_implied_bounds(place.old, place), _add_implied_bounds(place.new, place)
    if nodes.is_stand_in(place.old) and "type" in new:
        # All else that the candidate asks of a free-form value has the same cause.
        new = isolate_keyword(new, "type")
    reported = set()
    for found in find_narrowings(place.sampler(), old, new):
        subject = KEYWORDS[found.keyword][0]
        reported.add(subject if subject == "junctor" else found.keyword)
        if found.keyword == "enum" and "enum" in old:
            message = f"Values are refused: the enum of {place.context.new} lacks {_list_examples(found)}."
            yield _build_violation(ENUM_NARROWED, message, place, old, new, found)
        elif found.decided:
            message = f"{_describe_example(found)} refused: {_describe_change(place, old, new, found.keyword)}."
            narrowed, _ = _NARROWED_AND_WIDENED[subject]
            yield _build_violation(narrowed, message, place, old, new, found)
        else:
            contrast = _describe_change(place, old, new, found.keyword)
            message = f"Values may be refused, but that cannot be decided: {contrast}."
            yield _build_violation(_UNDECIDED[subject], message, place, old, new, found)._replace(contrast=contrast)
    for found in find_narrowings(place.sampler(), new, old):
        subject = KEYWORDS[found.keyword][0]
        if not reported & {found.keyword, subject, "type"}:
            message = f"More values are accepted: {_describe_change(place, old, new, found.keyword)}."
            if found.keyword == "enum" and "enum" in new:
                message = f"More values are accepted: the enum of {place.context.new} also has {_list_examples(found)}."
            _, widened = _NARROWED_AND_WIDENED[subject]
            yield _build_violation(widened, message, place, old, new, found._replace(examples=()))
            if subject == "type" and nodes.is_stand_in(place.new):
                return


def _add_implied_bounds(node: Schema, place: NodePair) -> Schema:
    """Return the node with the bounds that it has by other means: CEL rules, `format: int32`, or being a name."""
    bounds = list(cel_bounds.find_bounds(node)) if _has_other_bounds(place) else []
    if node.get("format") == "int32" and node.get("type") == "integer" and place.context.kube >= _INT32_ENFORCED_FROM:
        bounds += [("minimum", -(2**31), False), ("maximum", 2**31 - 1, False)]
    if place.steps == ("metadata", "name"):
        node = {"pattern": nodes.NAME["pattern"]} | node
        bounds += [(keyword, nodes.NAME[keyword], False) for keyword in ("minLength", "maxLength")]
    for keyword, value, is_exclusive in bounds:
        sign, flag = 1 if keyword.startswith("min") else -1, f"exclusive{keyword.title()}"
        if keyword not in node or (sign * value, is_exclusive) > (sign * node[keyword], flag in node):
            node = omit_keys(node, flag) | {keyword: value}
            node |= {flag: True} if is_exclusive else {}
    return node


def _has_other_bounds(place: NodePair) -> bool:
    """Tell whether the two nodes differ in a constraint or a CEL rule. Only then is it worth reading the rules."""
    keywords = (nodes.RULES, *KEYWORDS, "exclusiveMinimum", "exclusiveMaximum")
    return not all(json_equal(place.old.get(keyword), place.new.get(keyword)) for keyword in keywords)


def _build_violation(
    rule: Rule, message: str, place: NodePair, old: Schema, new: Schema, found: Narrowing
) -> Violation:
    values = _keyword_value(old, found.keyword), _keyword_value(new, found.keyword)
    check = isolate_keyword(old if rule.effect == "loosened" else new, found.keyword)
    return Violation(rule, message, place.steps, *values, examples=found.examples, check=check)


def _keyword_value(node: Schema, keyword: str) -> Any:
    """Return a keyword's value for a report, together with its modifier if it has one."""
    written = isolate_keyword(node, keyword)
    return written if written.keys() - {keyword} else node.get(keyword)


def _list_examples(found: Narrowing) -> str:
    return join_names(map(quote_value, found.examples), 5)


def _describe_example(found: Narrowing) -> str:
    if found.examples and len(example := quote_value(found.examples[0])) < 50:
        return f"A value such as {example} is"
    return "Some values are"


def _describe_change(place: NodePair, old: Schema, new: Schema, keyword: str) -> str:
    before, after = quote_excerpts(old.get(keyword), new.get(keyword))
    return place.context.contrast(_describe_keyword(old, keyword, before), _describe_keyword(new, keyword, after))


def _describe_keyword(node: Schema, keyword: str, value: str) -> str:
    written = isolate_keyword(node, keyword)
    if nodes.INT_OR_STRING in written:
        return nodes.INT_OR_STRING
    if not written:
        return f"no {keyword}"
    return f"{keyword} {value}" + (" (exclusive)" if len(written) > 1 else "")
