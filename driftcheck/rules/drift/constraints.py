"""Rules about which values a node accepts: type, enum, bounds, pattern, format and junctors."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.errors import listing
from driftcheck.model import Schema
from driftcheck.rules.drift import cel_bounds
from driftcheck.rules.drift.free_form import excerpts
from driftcheck.rules.drift.narrowing import KEYWORDS, Narrowing, narrowings, part
from driftcheck.rules.drift.site import Site
from driftcheck.rules.rule import READ_BOTH_SIDES, Claim, Rule
from driftcheck.values import same, show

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

_NARROWED = {
    "type": TYPE_NARROWED,
    "enum": ENUM_NARROWED,
    "bound": BOUND_NARROWED,
    "pattern": PATTERN_NARROWED,
    "format": FORMAT_NARROWED,
    "junctor": JUNCTOR_NARROWED,
}
_WIDENED = {
    "type": TYPE_WIDENED,
    "enum": ENUM_WIDENED,
    "bound": BOUND_WIDENED,
    "pattern": PATTERN_WIDENED,
    "format": FORMAT_WIDENED,
    "junctor": JUNCTOR_WIDENED,
}
DECIDED = {PATTERN_CHANGED: PATTERN_NARROWED, JUNCTOR_CHANGED: JUNCTOR_NARROWED}
"""What each rule becomes once there is a witness."""
UNDECIDED_WORDS = "Values may be refused, but that cannot be decided"
_UNDECIDED = {"pattern": PATTERN_CHANGED, "junctor": JUNCTOR_CHANGED}


def accepted_values(site: Site) -> Iterator[Claim]:
    old, new = _effective(site.old, site), _effective(site.new, site)
    if nodes.is_stand_in(site.old) and "type" in new:
        # All else that the candidate asks of a free-form value has the same cause.
        new = part(new, "type")
    reported = set()
    for found in narrowings(site.sampler(), old, new):
        subject = KEYWORDS[found.keyword][0]
        reported.add(subject if subject == "junctor" else found.keyword)
        if found.keyword == "enum" and "enum" in old:
            message = f"Values are refused: the enum of {site.terms.new} lacks {_listed(found)}."
            yield _claim(ENUM_NARROWED, message, site, old, new, found)
        elif found.decided:
            message = f"{_which(found)} refused: {_contrast(site, old, new, found.keyword)}."
            yield _claim(_NARROWED[subject], message, site, old, new, found)
        else:
            message = f"{UNDECIDED_WORDS}: {_contrast(site, old, new, found.keyword)}."
            yield _claim(_UNDECIDED[subject], message, site, old, new, found)
    for found in narrowings(site.sampler(), new, old):
        subject = KEYWORDS[found.keyword][0]
        if not reported & {found.keyword, subject, "type"}:
            message = f"More values are accepted: {_contrast(site, old, new, found.keyword)}."
            if found.keyword == "enum" and "enum" in new:
                message = f"More values are accepted: the enum of {site.terms.new} also has {_listed(found)}."
            yield _claim(_WIDENED[subject], message, site, old, new, found._replace(examples=()))
            if subject == "type" and nodes.is_stand_in(site.new):
                return


def _effective(node: Schema, site: Site) -> Schema:
    """The node with the bounds that it states by other means."""
    bounds = list(cel_bounds.bounds(node)) if _has_other_bounds(site) else []
    if node.get("format") == "int32" and node.get("type") == "integer" and site.terms.kube >= _INT32_ENFORCED_FROM:
        bounds += [("minimum", -(2**31), False), ("maximum", 2**31 - 1, False)]
    if site.steps == ("metadata", "name"):
        node = {"pattern": nodes.NAME["pattern"]} | node
        bounds += [(keyword, nodes.NAME[keyword], False) for keyword in ("minLength", "maxLength")]
    for keyword, value, is_exclusive in bounds:
        sign, flag = 1 if keyword.startswith("min") else -1, f"exclusive{keyword.title()}"
        if keyword not in node or (sign * value, is_exclusive) > (sign * node[keyword], flag in node):
            node = {key: item for key, item in node.items() if key != flag} | {keyword: value}
            node |= {flag: True} if is_exclusive else {}
    return node


def _has_other_bounds(site: Site) -> bool:
    """Only then is it worth reading the rules."""
    keywords = (nodes.RULES, *KEYWORDS, "exclusiveMinimum", "exclusiveMaximum")
    return not all(same(site.old.get(keyword), site.new.get(keyword)) for keyword in keywords)


def _claim(rule: Rule, message: str, site: Site, old: Schema, new: Schema, found: Narrowing) -> Claim:
    values = _value(old, found.keyword), _value(new, found.keyword)
    check = part(old if rule.effect == "loosened" else new, found.keyword)
    return Claim(rule, message, site.steps, *values, examples=found.examples, check=check)


def _value(node: Schema, keyword: str) -> Any:
    written = part(node, keyword)
    return written if written.keys() - {keyword} else node.get(keyword)


def _listed(found: Narrowing) -> str:
    return listing(map(show, found.examples), 5)


def _which(found: Narrowing) -> str:
    if found.examples and len(example := show(found.examples[0])) < 50:
        return f"A value such as {example} is"
    return "Some values are"


def _contrast(site: Site, old: Schema, new: Schema, keyword: str) -> str:
    before, after = excerpts(old.get(keyword), new.get(keyword))
    before, after = _describe(old, keyword, before), _describe(new, keyword, after)
    return f"{site.terms.new} has {after} where {site.terms.old} has {before}"


def _describe(node: Schema, keyword: str, value: str) -> str:
    written = part(node, keyword)
    if nodes.INT_OR_STRING in written:
        return nodes.INT_OR_STRING
    if not written:
        return f"no {keyword}"
    return f"{keyword} {value}" + (" (exclusive)" if len(written) > 1 else "")
