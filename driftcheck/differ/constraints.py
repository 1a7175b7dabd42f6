"""Rules about which values a node accepts: type, enum, bounds, pattern, format and junctors."""

from collections.abc import Iterator
from typing import Any

from driftcheck.differ import cel
from driftcheck.differ.narrowing import KEYWORDS, Narrowing, narrowings, part
from driftcheck.differ.site import Site
from driftcheck.errors import listing
from driftcheck.model import Claim, Schema
from driftcheck.schema import nodes
from driftcheck.values import show

_INT32_ENFORCED_FROM = (1, 36)


def accepted_values(site: Site) -> Iterator[Claim]:
    old, new = _effective(site.old, site), _effective(site.new, site)
    if nodes.is_stand_in(site.old) and "type" in new:
        # All else that the candidate asks of a free-form value has the same cause.
        new = part(new, "type")
    reported = set()
    for found in narrowings(old, new):
        subject = KEYWORDS[found.keyword][0]
        reported.add(subject if subject == "junctor" else found.keyword)
        if found.keyword == "enum" and "enum" in old:
            message = f"Values are refused: the enum of {site.sides.new} lacks {_listed(found)}."
            yield _claim("enum-narrowed", message, site, old, new, found)
        elif found.decided:
            message = f"{_which(found)} refused: {_contrast(site, old, new, found.keyword)}."
            yield _claim(f"{subject}-narrowed", message, site, old, new, found)
        else:
            message = f"Values may be refused, but that cannot be decided: {_contrast(site, old, new, found.keyword)}."
            yield _claim(f"{subject}-changed", message, site, old, new, found)
    for found in narrowings(new, old):
        subject = KEYWORDS[found.keyword][0]
        if not reported & {found.keyword, subject, "type"}:
            message = f"More values are accepted: {_contrast(site, old, new, found.keyword)}."
            if found.keyword == "enum" and "enum" in new:
                message = f"More values are accepted: the enum of {site.sides.new} also has {_listed(found)}."
            yield _claim(f"{subject}-widened", message, site, old, new, found._replace(examples=()))
            if subject == "type" and nodes.is_stand_in(site.new):
                return


def _effective(node: Schema, site: Site) -> Schema:
    """The node with the bounds that it states by other means."""
    bounds = list(cel.bounds(node))
    if node.get("format") == "int32" and node.get("type") == "integer" and site.sides.kube >= _INT32_ENFORCED_FROM:
        bounds += [("minimum", -(2**31), False), ("maximum", 2**31 - 1, False)]
    for keyword, value, is_exclusive in bounds:
        sign, flag = 1 if keyword.startswith("min") else -1, f"exclusive{keyword.title()}"
        if keyword not in node or (sign * value, is_exclusive) > (sign * node[keyword], flag in node):
            node = {key: item for key, item in node.items() if key != flag} | {keyword: value}
            node |= {flag: True} if is_exclusive else {}
    return node


def _claim(rule: str, message: str, site: Site, old: Schema, new: Schema, found: Narrowing) -> Claim:
    return Claim(
        rule, message, site.steps, _value(old, found.keyword), _value(new, found.keyword), examples=found.examples
    )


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
    return f"{site.sides.new} has {_describe(new, keyword)} where {site.sides.old} has {_describe(old, keyword)}"


def _describe(node: Schema, keyword: str) -> str:
    written = part(node, keyword)
    if nodes.INT_OR_STRING in written:
        return nodes.INT_OR_STRING
    if not written:
        return f"no {keyword}"
    return f"{keyword} {show(written[keyword], 70)}" + (" (exclusive)" if len(written) > 1 else "")
