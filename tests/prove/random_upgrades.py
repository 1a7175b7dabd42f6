"""Seeded pairs of CRDs with CEL rules, defaults, a status and second versions, and the requests to try on them."""

import copy

from driftcheck.apiserver import nodes
from tests.prove import random_rules
from tests.support import generate
from tests.support.build import crd, obj

_BOUNDS = {"array": ("maxItems", 4), "string": ("maxLength", 12)}
_TEXTS = {"duration": ("0s", "5m", "2h"), "date": ("2001-02-03", "1999-12-31"), "ipv4": ("192.0.2.1",)}


def upgrade(random, plural):
    """Two CRDs that are one or two edits apart. The server may refuse either."""
    versions = [_version(random)]
    if random.random() < 0.25:
        _add_version(random, versions)
    edited = copy.deepcopy(versions)
    while edited == versions:
        for _ in range(random.choice((1, 1, 2))):
            _edit(random, edited)
    pair = crd(plural=plural, versions=versions), crd(plural=plural, versions=edited)
    return pair if random.random() < 0.65 else pair[::-1]


def upgrade_of_merging(random, plural):
    """Two CRDs with more sets and list maps than usual. Often the way in which one is merged is what changes."""
    old, new = upgrade(random, plural)
    lists = {"type": "array", "maxItems": 6, "items": _mergeable_items(random)}
    field = random.choice(
        (lists, lists, obj(a=lists, b={"type": "string"}), obj(a={"type": "integer"}, b=obj(a=lists)))
    )
    _set_merging(random, field)
    changed = copy.deepcopy(field)
    if random.random() < 0.5:
        _set_merging(random, changed)
    for body, node in ((old, field), (new, changed)):
        for version in body["spec"]["versions"]:
            version["schema"]["openAPIV3Schema"]["properties"]["spec"].setdefault("properties", {})["m"] = node
    return old, new


def _mergeable_items(random):
    name = {"type": "string", "enum": ["a", "b", "ab", "7"]} | ({"default": "a"} if random.random() < 0.2 else {})
    return name if random.random() < 0.3 else obj(a=name, b=generate.schema(random, 1)) | {"required": ["a"]}


def _set_merging(random, field):
    for node in generate.nodes_of(field):
        for keyword in (nodes.LIST_TYPE, nodes.LIST_KEYS, nodes.MAP_TYPE):
            node.pop(keyword, None)
        if node.get("type") == "array" and random.random() < 0.65:
            is_keyed = "a" in node["items"].get("required", ())
            node |= {nodes.LIST_TYPE: "map", nodes.LIST_KEYS: ["a"]} if is_keyed else {nodes.LIST_TYPE: "set"}
        elif node.get("type") == "object" and random.random() < 0.2:
            node[nodes.MAP_TYPE] = "atomic"


def comparable_parts(crd):
    """A status that is only a default reads like one that etcd holds, so no model can tell what becomes of it."""
    is_defaulted = any("status" in nodes.defaults(version["schema"]) for version in crd.spec["versions"].values())
    return ("spec",) if is_defaulted else ("spec", "status")


def part_of(random, body):
    """What a second writer sends: some of an object's fields."""
    return body | {
        "spec": {name: value for name, value in body["spec"].items() if name == "m" or random.random() < 0.5}
    }


def with_slip(random, body):
    """An object with a null, an emptied value or an unknown key somewhere."""
    body = copy.deepcopy(body)
    holder = body.get("spec")
    if isinstance(holder, dict):
        while (inner := [value for value in holder.values() if isinstance(value, dict)]) and random.random() < 0.5:
            holder = random.choice(inner)
        name = random.choice([*holder, "z"])
        holder[name] = random.choice((None, type(holder.get(name, ""))()))
    return body


def _version(random):
    root = obj(spec=_fields(random, 2))
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": root}}
    if random.random() < 0.25:
        root["properties"]["status"] = _fields(random, 1)
        version |= {"subresources": {"status": {}}} if random.random() < 0.8 else {}
    for _ in range(random.randint(0, 2)):
        _add_rule(random, root)
    for _ in range(random.randint(0, 1)):
        _set_default(random, root)
    return version


def _fields(random, depth):
    names = random.sample(generate.NAMES, random.randint(1, 3))
    node = obj(**{name: generate.schema(random, random.randint(0, depth)) for name in names})
    for each in generate.nodes_of(node):
        # A rule about a value without a bound is often over the server's budget.
        if each.get("type") in _BOUNDS and random.random() < 0.8:
            each.setdefault(*_BOUNDS[each["type"]])
    return node | ({"required": names[:1]} if random.random() < 0.3 else {})


def _below(random, root):
    return random.choice([node for part in root["properties"].values() for node in generate.nodes_of(part)])


def _add_rule(random, root):
    chance = random.random()
    node = root if chance < 0.1 else root["properties"]["spec"] if chance < 0.45 else _below(random, root)
    entry = random_rules.rule(random, node)
    # At the root, the server finds no object equal to an optional oldSelf. The model does not copy that.
    if node is not root or "oldSelf.value()" not in entry["rule"]:
        node.setdefault(nodes.RULES, []).append(entry)


def _edit_rule(random, root):
    if not (ruled := [node for node in generate.nodes_of(root) if node.get(nodes.RULES)]):
        return _add_rule(random, root)
    node = random.choice(ruled)
    node[nodes.RULES].append(random_rules.edited(random, node[nodes.RULES].pop(0), node))
    return None


def _set_default(random, root):
    node = _below(random, root)
    if node.pop("default", None) is None and (default := _value(random, node)) is not None:
        node["default"] = default


def _set_format(random, root):
    if texts := [node for node in generate.nodes_of(root) if node.get("type") == "string"]:
        random.choice(texts)["format"] = random.choice(list(_TEXTS))


def _add_guarded_field(random, root):
    """What most releases do: a new field, and a rule that is about it."""
    spec, field = root["properties"]["spec"], generate.schema(random, 0)
    spec.setdefault("properties", {})["d"] = field
    spec.setdefault(nodes.RULES, []).append(random_rules.rule(random, random.choice((obj(d=field), spec))))


def _edit_keyword(random, root):
    name = random.choice(list(root["properties"]))
    root["properties"][name] = generate.mutated(random, root["properties"][name])


def _edit_schema(random, version):
    edits = (_edit_keyword, _edit_rule, _add_rule, _set_default, _add_guarded_field, _set_format)
    random.choices(edits, (8, 5, 4, 3, 2, 1))[0](random, version["schema"]["openAPIV3Schema"])


def _add_version(random, versions):
    name = random.choice([name for name in ("v2", "v1beta1", "v3") if all(each["name"] != name for each in versions)])
    versions.append(copy.deepcopy(versions[0]) | {"name": name, "storage": False})
    if random.random() < 0.6:
        _edit_schema(random, versions[-1])
    if random.random() < 0.3:
        _store_in(versions[-1], versions)


def _store_in(version, versions):
    for each in versions:
        each["storage"] = each is version


def _edit(random, versions):
    chance, version = random.random(), random.choice(versions)
    if chance < 0.1 and len(versions) < 3:
        _add_version(random, versions)
    elif chance < 0.13:
        version["subresources"] = {} if version.get("subresources") else {"status": {}}
    elif chance < 0.25 and len(versions) > 1:
        _store_in(version, versions)
    elif chance < 0.32 and len(versions) > 1:
        version["served"] = not version["served"]
    elif chance < 0.37 and not version["storage"]:
        versions.remove(version)
    else:
        _edit_schema(random, version)


def _value(random, node):
    if node.get("format") in _TEXTS and random.random() < 0.9:
        return random.choice(_TEXTS[node["format"]])
    return generate.value(random, node)


def _object(random, node):
    """Only declared fields, so that it is often stored whole."""
    if "nullable" in node and random.random() < 0.1:
        return None
    if node.get("type") == "array" and "items" in node:
        items = [_object(random, node["items"]) for _ in range(random.randint(0, 3))]
        return items + items[:1] * (random.random() < 0.2)
    if isinstance(rest := node.get("additionalProperties"), dict):
        return {name: _object(random, rest) for name in random.sample(generate.NAMES, random.randint(0, 3))}
    if "properties" in node and nodes.PRESERVE not in node:
        fields = node["properties"].items()
        return {
            name: _object(random, field)
            for name, field in fields
            if name in node.get("required", ()) or random.random() < 0.65
        }
    return _value(random, node)


def resource(random, body, version):
    """An object for this version of a CRD, which may yet refuse it."""
    (schema,) = (each["schema"]["openAPIV3Schema"] for each in body["spec"]["versions"] if each["name"] == version)
    head = {"apiVersion": f"example.test/{version}", "kind": body["spec"]["names"]["kind"], "metadata": {"name": "w"}}
    chances = {"spec": 0.95, "status": 0.6}
    parts = schema["properties"].items()
    return head | {name: _object(random, node) for name, node in parts if random.random() < chances[name]}


def blend(random, first, second):
    """An edit of the first, with parts from the second."""
    if isinstance(first, dict) and isinstance(second, dict):
        edit = dict(first)
        for name in dict.fromkeys((*first, *second)):
            if name in first and name in second:
                edit[name] = blend(random, first[name], second[name])
            elif random.random() < 0.4:
                edit.pop(name) if name in first else edit.update({name: second[name]})
        return edit
    if isinstance(first, list) and isinstance(second, list):
        return random.choice((first, first, second, first + second[:1], first[1:], first[::-1]))
    return first if random.random() < 0.6 else second
