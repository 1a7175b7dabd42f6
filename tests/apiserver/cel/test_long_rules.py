"""Rules on lists and maps that take more steps than the CEL library allows in one run."""

import pytest

from driftcheck.apiserver.admit import admit
from driftcheck.apiserver.nodes import RULES
from tests.support.build import crd, obj, parsed, widget

WIDGETS = "/apis/example.test/v1/namespaces/default/widgets?dryRun=All"
NAME = {"type": "string", "maxLength": 8}
NAMED = {"type": "array", "maxItems": 500, "items": obj(name=NAME)}
NUMBERS = {"type": "array", "maxItems": 30_000, "items": {"type": "integer"}}
BY_KEY = {"type": "object", "maxProperties": 200, "additionalProperties": NAME}
UNIQUE = "self.all(a, self.exists_one(b, a.name == b.name))"


def named(count):
    return [{"name": f"n{number}"} for number in range(count)]


DISTINCT = named(150)
LISTS = [DISTINCT, [*DISTINCT, {"name": "n149"}], [*DISTINCT, {}]]
MAP = {f"k{number}": f"v{number}" for number in range(120)}
CASES = [
    (UNIQUE, NAMED, [*LISTS, named(340)]),
    ("self.all(a, self.filter(b, b.name == a.name).size() == 1)", NAMED, LISTS),
    ("!self.exists(a, self.filter(b, b.name == a.name).size() > 1)", NAMED, LISTS),
    ("self.filter(a, self.exists_one(b, a.name == b.name)).size() == self.size()", NAMED, LISTS),
    ("self.map(a, self.filter(b, a.name == b.name).size()).all(n, n == 1)", NAMED, LISTS),
    ("self.all(i, a, self.all(j, b, i == j || a.name != b.name))", NAMED | {"maxItems": 200}, LISTS),
    ("self.all(a, a.name != '' && self.exists_one(b, has(b.name) && a.name == b.name))", NAMED, LISTS),
    (
        "self.exists(a, self.exists_one(b, has(b.name) && b.name == 'n0') && a.name == 'z')",
        NAMED,
        [[*LISTS[2], {"name": "z"}]],
    ),
    (
        f"!has(self.other) || self.other.all(n, n > 0) ? {UNIQUE.replace('self', 'self.list')} : false",
        obj(list=NAMED, other=NUMBERS),
        [{"list": items} for items in LISTS],
    ),
    ("self.all(k, self.exists_one(l, self[k] == self[l]))", BY_KEY, [MAP, MAP | {"z": "v7"}]),
    ("self.all(k, v, self.exists_one(l, v == self[l]))", BY_KEY, [MAP, MAP | {"z": "v7"}]),
    ("self.all(n, n >= 0)", NUMBERS, [[1] * 12_000, [1] * 12_000 + [-1]]),
    ("[1, 2].all(m, self.exists_one(n, n == m))", NUMBERS, [[0] * 12_000 + [1, 2], [0] * 12_000 + [1]]),
]


def ruled(rule, node):
    return crd(node | {RULES: [{"rule": rule}]})


@pytest.mark.parametrize(("rule", "node", "values"), CASES, ids=[case[0] for case in CASES])
def test_a_long_rule_gets_the_servers_answer(cluster, rule, node, values):
    definition = ruled(rule, node)
    (answer,) = cluster.apply(definition)
    assert answer.code < 300, answer.message
    for value in values:
        ours = admit(widget(value), parsed(definition).spec)
        assert (ours.code, ours.unchecked) == (cluster.call("POST", WIDGETS, widget(value)).code, ())
