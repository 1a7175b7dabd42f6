"""Seeded random schemas that the API server accepts, mutations of them, and objects to send."""

import copy

from driftcheck.apiserver import nodes
from driftcheck.linter.crds import lint
from tests.support.build import PRESERVE, crd, parsed

NAMES = ("a", "b", "c")
SCALARS = ("", "a", "b", "ab", "A1", "abcd", "7", "2001-02-03", -2, 0, 1, 2, 3, 4, 6, 10, 0.5, 2.5, True, False)
_KEYWORDS = {
    "string": {
        "enum": (["a", "b"], ["a"], ["ab", "b", "7"]),
        "pattern": ("^[a-z]+$", "^[a-z0-9]*$", "^a", r"\d", "^(a|b)$"),
        "minLength": (1, 2),
        "maxLength": (1, 3),
        "format": ("date", "flavour"),
        "default": ("a", "b"),
        "not": ({"enum": ["a"]}, {"enum": ["a", "b"]}),
        "allOf": ([{"minLength": 2}],),
    },
    "integer": {
        "minimum": (0, 1, 3),
        "maximum": (3, 6),
        "exclusiveMinimum": (True,),
        "multipleOf": (2, 3),
        "enum": ([1, 2], [2, 4, 6]),
        "default": (2, 6),
    },
    "number": {
        "minimum": (0, 0.5),
        "maximum": (2.5, 4),
        "exclusiveMaximum": (True,),
        "multipleOf": (0.5, 2.5),
        "default": (2,),
    },
    "boolean": {"default": (True, False), "enum": ([True],)},
    "array": {"minItems": (1, 2), "maxItems": (1, 3), nodes.LIST_TYPE: ("set", "atomic", "map"), PRESERVE: (True,)},
    "object": {
        "required": (["a"], ["b"], ["a", "b"]),
        PRESERVE: (True,),
        "minProperties": (1,),
        "maxProperties": (1, 2),
        "additionalProperties": (True,),
        nodes.MAP_TYPE: ("atomic",),
        "default": ({},),
        "anyOf": ([{"required": ["a"]}, {"required": ["b"]}], [{"required": ["a"]}]),
        "oneOf": ([{"required": ["a"]}, {"required": ["b"]}],),
    },
}


def schema(random, depth=3):
    kind = random.choice(
        ("string", "integer", "number", "boolean", "mixed", "any", *("object", "object", "array", "map") * depth)
    )
    node = {"mixed": {nodes.INT_OR_STRING: True}, "any": {PRESERVE: True}}.get(kind, {"type": kind})
    if kind == "object":
        node["properties"] = {name: schema(random, depth - 1) for name in random.sample(NAMES, random.randint(1, 3))}
    elif kind == "array":
        node["items"] = schema(random, depth - 1)
    elif kind == "map":
        node = {"type": "object", "additionalProperties": schema(random, depth - 1)}
    for _ in range(random.randint(0, 2)):
        _set_keyword(random, node)
    return node


def _set_keyword(random, node):
    keyword, values = random.choice([*_KEYWORDS.get(node.get("type"), {}).items(), ("nullable", (True,))])
    node[keyword] = copy.deepcopy(random.choice(values))
    if keyword == nodes.LIST_TYPE:
        node.pop(nodes.LIST_KEYS, None)
    if node.get(nodes.LIST_TYPE) == "map" and "properties" in node["items"]:
        node[nodes.LIST_KEYS] = node["items"]["required"] = list(node["items"]["properties"])[: random.randint(1, 2)]


def nodes_of(node):
    yield node
    for child in (*node.get("properties", {}).values(), node.get("items"), node.get("additionalProperties")):
        if isinstance(child, dict):
            yield from nodes_of(child)


def mutated(random, original):
    changed = copy.deepcopy(original)
    node = random.choice(list(nodes_of(changed)))
    move = random.random()
    if move < 0.4:
        _set_keyword(random, node)
    elif move < 0.65:
        node.pop(random.choice(list(node)))
    elif move < 0.85 and "properties" in node:
        if node["properties"].pop(name := random.choice(NAMES), None) is None:
            node["properties"][name] = schema(random, 1)
    else:
        node.clear()
        node.update(schema(random, 1))
    return changed


def is_valid(body):
    return all(violation.effect != "invalid" for violation in lint(parsed(body), (1, 34)))


def pair(random):
    """Two CRDs that differ by one mutation, and that the linter passes."""
    while True:
        old = schema(random)
        new = mutated(random, old)
        if old != new and is_valid(crd(old)) and is_valid(crd(new)):
            return (old, new) if random.random() < 0.5 else (new, old)


def value(random, node, depth=4):
    """Mostly of the node's shape, so that many are accepted."""
    kind = node.get("type")
    if kind is None or random.random() < 0.04:
        kind = random.choice(("string", "integer", "number", "boolean", *("object", "array") * bool(depth > 0)))
    if "nullable" in node and random.random() < 0.2:
        return None
    if kind == "array":
        items = [value(random, node.get("items", {}), depth - 1) for _ in range(random.randint(0, 3))]
        return items + items[:1] * (random.random() < 0.2)
    if kind == "object":
        rest = node["additionalProperties"] if isinstance(node.get("additionalProperties"), dict) else {}
        names = [name for name in (*NAMES, "z") if name in node.get("required", ()) or random.random() < 0.45]
        return {name: value(random, node.get("properties", {}).get(name, rest), depth - 1) for name in names}
    wanted = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}[kind]
    return random.choice(node.get("enum") or [item for item in SCALARS if type(item) in wanted])


def cel(random, depth=2):
    """A rule about the integer .a and the string .b, either of which may be missing."""
    if not depth or random.random() < 0.25:
        number, operator = random.randint(1, 3), random.choice(("<", "<=", ">", ">=", "==", "!="))
        comparisons = (f"self.a {operator} {number}", f"{number} {operator} self.a", f"self.?a.orValue(2) > {number}")
        return random.choice((*comparisons, "has(self.a)", "!has(self.b)", "self.b == 'x'", "self.b in ['x', 'y']"))
    shape = random.choice(("{} && {}", "{} || {}", "({}) && ({})", "!({})", "({}) ? ({}) : {}", "({}) ? ({}) : true"))
    return shape.format(*(cel(random, depth - 1) for _ in range(3)))
