"""Seeded CEL rules that fit a schema's types, and the edits that people make to them."""

import re

from driftcheck.apiserver import nodes

_ORDERS = ("<", "<=", ">", ">=", "==", "!=")
_ABOUT_STRINGS = (
    *("{} == 'a'", "{} != ''", "{} != 'b'", "{} in ['a', 'b']", "{} in ['a', 'ab', '7']", "{}.startsWith('a')"),
    *("{}.endsWith('b')", "{}.contains('b')", "{}.matches('^[a-z]+$')", "{0}.lowerAscii() == {0}", "!isIP({})"),
)
_ABOUT_FORMATS = {
    "date": ("{} > timestamp('2000-01-01T00:00:00Z')", "{}.getFullYear() < 2001"),
    "duration": ("{} >= duration('1s')", "{} < duration('1h')"),
}
_SHAPES = ("{} && {}", "{} || {}", "!({}) || {}", "!({})", "({}) ? ({}) : {}", "({}) ? ({}) : true", "({}) == ({})")
_SWAPS = (
    *((" <= ", " < "), (" >= ", " > "), (" == ", " != "), (" && ", " || "), (".all(", ".exists("), ("'a'", "'b'")),
    *((".exists(", ".exists_one("), ("'a', ", "'a', 'abcd', "), ("v1", "w1"), ("!has(", "has("), (" ", "  ")),
)


def rule(random, node):
    """An entry of x-kubernetes-validations. A quarter compare the value with the stored one."""
    if random.random() < 0.75:
        return {"rule": _condition(random, "self", node, 2)}
    now, earlier = (_condition(random, name, node, 1) for name in ("self", "oldSelf"))
    if random.random() < 0.15:
        text = random.choice(
            (f"oldSelf.hasValue() || ({now})", f"oldSelf.hasValue() ? self == oldSelf.value() : {now}")
        )
        return {"rule": text, "optionalOldSelf": True}
    return {
        "rule": random.choice(
            ("self == oldSelf", f"self == oldSelf || ({now})", f"!({earlier}) || ({now})", *_changes(random, node))
        )
    }


def edited(random, entry, node):
    text, other = entry["rule"], _condition(random, "self", node, 1)
    edits = [f"({text}) || ({other})", f"({other}) && ({text})", f"!(!({text}))"]
    edits += (re.sub(r"(?<= )\d\b", lambda digit, by=by: str(int(digit[0]) + by), text, count=1) for by in (1, -1))
    edits += (text.replace(*pair) for swap in _SWAPS for pair in (swap, swap[::-1]))
    return entry | {"rule": random.choice([each for each in edits if each != text])}


def _changes(random, node):
    if node.get("type") in ("integer", "number"):
        return ["self >= oldSelf"]
    if "properties" in node:
        name = random.choice(list(node["properties"]) or ["a"])
        return [f"has(self.{name}) == has(oldSelf.{name})", f"!has(oldSelf.{name}) || has(self.{name})"]
    return (
        ["size(self) >= size(oldSelf)", "oldSelf.all(v1, v1 in self)"]
        if node.get("type") in ("array", "object")
        else []
    )


def _condition(random, value, node, depth):
    if depth > 0 and random.random() < 0.3:
        return (
            "(" + random.choice(_SHAPES).format(*(_condition(random, value, node, depth - 1) for _ in range(3))) + ")"
        )
    return random.choice(list(_about(random, value, node, depth)))


def _about(random, value, node, depth):
    kind, bound = node.get("type"), f"{random.choice(_ORDERS)} {random.randint(0, 4)}"
    item = f"v{value.count('v') + len(value) % 7 + 1}" if value != "self" else "v1"
    if kind == "string" and node.get("format") in _ABOUT_FORMATS:
        yield random.choice(_ABOUT_FORMATS[node["format"]]).format(value)
    elif kind == "string":
        yield f"size({value}) {bound}"
        yield from (text.format(value) for text in random.sample(_ABOUT_STRINGS, 2))
    elif kind == "integer":
        yield from (f"{value} {bound}", f"{value} {bound}", f"{value} % 2 == 0", f"{value} in [1, 2, 6]")
    elif kind == "number":
        yield f"{value} {bound}.0"
    elif kind == "boolean":
        yield from (value, f"!{value}")
    elif nodes.INT_OR_STRING in node:
        yield from (f"type({value}) == int", f"(type({value}) == string ? size({value}) < 2 : {value} {bound})")
    elif kind == "array":
        inner = _condition(random, item, node.get("items", {}), depth - 1)
        yield f"size({value}) {bound}"
        yield f"{value}.{random.choice(('all', 'all', 'exists', 'exists_one'))}({item}, {inner})"
        yield f"{value}.filter({item}, {inner}).size() {bound}"
        yield f"{value}.all({item}, {value}.exists_one(other, other == {item}))"
    elif isinstance(node.get("additionalProperties"), dict):
        inner = _condition(random, f"{value}[{item}]", node["additionalProperties"], depth - 1)
        yield from (f"size({value}) {bound}", f"'a' in {value}", f"{value}.all({item}, {inner})")
    elif node.get("properties"):
        yield from _about_fields(random, value, node["properties"], depth)
    else:
        yield "true"


def _about_fields(random, value, fields, depth):
    first, second = (random.choice(list(fields)) for _ in range(2))
    inner = _condition(random, f"{value}.{first}", fields[first], depth - 1)
    yield from (inner, f"(!has({value}.{first}) || {inner})", f"(has({value}.{first}) ? {inner} : true)")
    yield random.choice(("has({})", "!has({})")).format(f"{value}.{first}")
    yield f"(has({value}.{first}) {random.choice(('||', '!=', '=='))} has({value}.{second}))"
    yield f"!(has({value}.{first}) && has({value}.{second}))"
    if fields[first].get("type") == "integer":
        yield f"{value}.?{first}.orValue(2) {random.choice(_ORDERS)} 2"
        if fields[second].get("type") == "integer":
            yield f"(!has({value}.{first}) || !has({value}.{second}) || {value}.{first} <= {value}.{second})"
