"""Small schemas with CEL rules that compile, edits of them, and values from so few that two often coincide."""

import copy

from driftcheck.apiserver.nodes import INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, RULES

TEXTS, NUMBERS, DURATIONS = ["", "x", "y", "xy", "X", "1"], [-1, 0, 1, 2, 3], ["1s", "60s", "1m", "2m"]
ORDER = ["<", "<=", ">", ">=", "==", "!="]
SCALARS = {
    "text": {"type": "string", "maxLength": 8},
    "number": {"type": "integer"},
    "flag": {"type": "boolean"},
    "duration": {"type": "string", "format": "duration", "maxLength": 8},
    "either": {INT_OR_STRING: True, "maxLength": 8},
}


def kind(node):
    if node.get("type") in ("object", "array"):
        return "list" if "items" in node else "map" if "additionalProperties" in node else "record"
    if "format" in node:
        return "duration"
    return {"string": "text", "integer": "number", "boolean": "flag", None: "either"}[node.get("type")]


def schema(random, depth=2):
    shape = random.choice([*SCALARS, "text", "text", "number", *(["record", "list", "list", "map"] if depth else ())])
    if shape == "record":
        return record(random, depth - 1)
    if shape == "list":
        return {"type": "array", "maxItems": 4, "items": random.choice([record, schema])(random, 0)}
    if shape == "map":
        return {"type": "object", "maxProperties": 4, "additionalProperties": schema(random, 0)}
    return dict(SCALARS[shape])


def record(random, depth=2):
    return {"type": "object", "properties": {name: schema(random, depth) for name in "abc"[: random.randint(2, 3)]}}


def value(random, node):
    if node.get("nullable") and random.random() < 0.3:
        return None
    match kind(node):
        case "record":
            needed = node.get("required", ())
            fields = node["properties"].items()
            return {name: value(random, field) for name, field in fields if name in needed or random.random() < 0.6}
        case "list":
            return [value(random, node["items"]) for _ in range(random.choice([0, 1, 1, 2, 2, 3]))]
        case "map":
            return {
                key: value(random, node["additionalProperties"]) for key in random.sample("xyz", random.randrange(3))
            }
    choices = {"text": TEXTS, "number": NUMBERS, "flag": [True, False], "duration": DURATIONS, "either": ["x", 1, 2]}
    return random.choice(node.get("enum") or choices[kind(node)])


def rule(random, name, node, earlier=None, depth=2):
    """A condition on the value of that name. `earlier` names the stored one, where there is one."""
    if depth and random.random() < 0.5:
        a, b, c = (rule(random, name, node, earlier, depth - 1) for _ in range(3))
        forms = [f"{a} && {b}", f"{a} || {b}", f"{a} || {b}", f"!({a})", f"{a} ? {b} : {c}", f"({a}) == ({b})"]
        return f"({random.choice([*forms, f'[{a}, {b}, {c}].filter(t, t).size() {random.choice(ORDER)} 1'])})"
    order, number, text = random.choice(ORDER), random.choice(NUMBERS), repr(random.choice(TEXTS))
    if earlier and random.random() < 0.4:
        return f"{name} {order if kind(node) in ('number', 'duration') else '=='} {earlier}"
    if kind(node) == "record":
        return _on_record(random, name, node, earlier, depth)
    if kind(node) in ("list", "map"):
        return _on_entries(random, name, node, earlier, depth)
    forms = {
        "text": [
            *(f"{name} == {text}", f"{name} != {text}", f"{name} in ['x', {text}]", f"size({name}) {order} {number}"),
            *(f"{name}.startsWith({text})", f"{name}.matches('^[a-x]+$')", f"{name}.lowerAscii() != {text}"),
        ],
        "number": [f"{name} {order} {number}", f"{number} {order} {name}", f"{name} + 1 {order} {number}"],
        "flag": [name, f"!{name}", f"{name} == false"],
        "duration": [f"{name} {order} duration('1m')"],
        "either": [f"type({name}) == int", f"{name} == 1", f"{name} > 1", f"{name}.matches('x')"],
    }
    return random.choice(forms[kind(node)])


def _on_record(random, name, node, earlier, depth):
    first, second = random.sample(sorted(node["properties"]), 2)
    field, other = node["properties"][first], node["properties"][second]
    inner = rule(random, f"{name}.{first}", field, earlier and f"{earlier}.{first}", depth and depth - 1)
    has = f"has({name}.{first})"
    forms = [has, f"!{has}", inner, *[f"(!{has} || {inner})"] * 3, f"{has} != has({name}.{second})"]
    forms += [f"{has} == has({earlier}.{first})"] if earlier else []
    if kind(field) == kind(other) and kind(field) in ("text", "number", "duration"):
        forms += [f"{name}.{first} {random.choice(ORDER)} {name}.{second}"] * 2
    if kind(field) == "text":
        forms.append(f"{name}.?{first}.orValue('x') != {random.choice(TEXTS)!r}")
    return random.choice(forms)


def _on_entries(random, name, node, earlier, depth):
    order, number, entry = random.choice(ORDER), random.randrange(3), f"e{len(name)}"
    if kind(node) == "map":
        inner = rule(random, f"{name}[{entry}]", node["additionalProperties"], None, 0)
        forms = [f"'x' in {name}", f"{name}.all({entry}, {entry} != 'y')"]
        forms.append(f"(!has({name}.x) || {rule(random, f'{name}.x', node['additionalProperties'], None, 0)})")
    else:
        inner = rule(random, entry, node["items"], None, depth and depth - 1)
        forms = [f"{name}.all(p, {name}.exists_one(q, p == q))", rule(random, f"{name}[0]", node["items"], None, 0)]
        forms += [f"{earlier}.all(p, p in {name})"] if earlier else []
    forms += [f"{name}.{macro}({entry}, {inner})" for macro in ("all", "all", "exists", "exists_one")]
    forms += [f"size({name}) {order} {number}", f"{name}.filter({entry}, {inner}).size() {order} {number}"]
    return random.choice(forms)


def places(node, is_matched=True):
    """Each node, and whether an update can match it with a stored value."""
    yield node, is_matched
    for field in node.get("properties", {}).values():
        yield from places(field, is_matched)
    if "items" in node:
        yield from places(node["items"], is_matched and node.get(LIST_TYPE) == "map")
    if "additionalProperties" in node:
        yield from places(node["additionalProperties"], is_matched)


def edit(random, root):
    node, is_matched = random.choice([*places(root), (root, True), (root, True)])
    action = random.choice(["rule", "rule", "rule", "lose", "keyword", "keyword", "default"])
    if action == "rule":
        earlier = "oldSelf" if is_matched and random.random() < 0.3 else None
        written = {"rule": rule(random, "self", node, earlier)}
        if earlier and random.random() < 0.2:
            inner = rule(random, "self", node, "oldSelf.value()", 1)
            written = {"rule": f"oldSelf.hasValue() ? {inner} : {rule(random, 'self', node, None, 0)}"}
            written["optionalOldSelf"] = True
        node.setdefault(RULES, []).append(written)
    elif action == "lose":
        optional = [key for key in (RULES, "default", "required", "enum", "nullable", "oneOf") if key in node]
        node.pop(random.choice(optional or [RULES]), None)
    elif action == "default" and node is not root:
        node["default"] = value(random, node | {"nullable": False})
    else:
        node.update(_keyword(random, node))


def _keyword(random, node):
    if kind(node) == "record":
        first, second = ({"required": [name]} for name in random.sample(sorted(node["properties"]), 2))
        return random.choice([first, first, {"oneOf": [first, second]}, {"not": first}, {"maxProperties": 2}])
    if kind(node) == "list" and kind(node["items"]) == "record" and LIST_TYPE not in node:
        node["items"] |= random.choice([{"required": ["a"]}, {MAP_TYPE: "atomic"}])
        return {LIST_TYPE: "set"} if MAP_TYPE in node["items"] else {LIST_TYPE: "map", LIST_KEYS: ["a"]}
    choices = {
        "text": [{"enum": random.sample(TEXTS, 2)}, {"minLength": 1}, {"pattern": "^x"}, {"nullable": True}],
        "number": [{"minimum": random.choice(NUMBERS)}, {"maximum": random.choice(NUMBERS)}, {"nullable": True}],
        "list": [{"minItems": 1}, {"maxItems": 2}, {LIST_TYPE: node.get(LIST_TYPE, "set")}],
        "map": [{"minProperties": 1}, {"maxProperties": 1}],
    }
    return random.choice(choices.get(kind(node), [{}]))


def pair(random):
    old = record(random)
    for _ in range(random.randrange(7)):
        edit(random, old)
    new = copy.deepcopy(old)
    for _ in range(random.randint(1, 2)):
        edit(random, new)
    if random.random() < 0.2 and not any(name in str(old) for name in (".c", ".?c", "'c']", "'default': {")):
        old["properties"].pop("c", None)
    return old, new


def changed(random, stored, node):
    """A value that is much like the stored one."""
    if not isinstance(stored, dict) or kind(node) != "record":
        return random.choice([stored, stored[::-1] if isinstance(stored, list) else stored, value(random, node)])
    name = random.choice(sorted(node["properties"]))
    rest = {key: item for key, item in stored.items() if key != name}
    field = node["properties"][name]
    inner = changed(random, stored[name], field) if name in stored else value(random, field)
    return rest if random.random() < 0.25 else rest | {name: inner}
