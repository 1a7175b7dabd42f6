"""The server's limits on what rules cost while they run."""

import pytest

from driftcheck.apiserver.admit import admit
from driftcheck.apiserver.cel.budget import RULE_COST_LIMIT
from driftcheck.apiserver.cel.meter import CostMeter
from driftcheck.apiserver.cel.syntax import parse
from driftcheck.apiserver.nodes import RULES
from tests.support.build import crd, obj, parsed, widget

WIDGETS = "/apis/example.test/v1/namespaces/default/widgets?dryRun=All"
TEXT = {"type": "string", "maxLength": 30}
TEXTS = {"type": "array", "maxItems": 1000, "items": TEXT}
ITEM = obj(name=TEXT, port={"type": "integer"}, tags=TEXTS | {"maxItems": 3})
SPEC = obj(items={"type": "array", "maxItems": 4, "items": ITEM}, left=TEXTS, right=TEXTS, rest=TEXTS)
ITEMS = [
    {"name": "a-name-of-some-length", "port": 1, "tags": ["x", "y"]},
    {"name": "b", "port": 2, "tags": []},
    {"name": "c", "port": 3, "tags": ["y"]},
]
# The first part costs nearly all that a rule may, and each item of `rest` adds one.
BALLAST = "self.left.all(x, !(x in self.right)) && !('' in self.rest)"
RULES_TO_COUNT = [
    "self.items.all(a, self.items.exists_one(b, a.name == b.name))",
    "self.items.exists(a, a.port > 1) && !self.items.all(a, a.port < 2)",
    "self.items.all(a, has(a.tags) && size(a.tags) > 0 ? a.tags[0] != '' : a.port >= 1)",
    "self.items.filter(a, a.port != 2).map(a, a.port + 1).size() == 2",
    "self.items.all(a, a.name.matches('^[a-z-]+$') && !a.name.contains('zz') && !a.name.startsWith('q'))",
    "self.items.all(a, a.name.lowerAscii() in ['b', 'c'] || a.name.split('-').size() == 5)",
    "self.items.all(i, a, self.items.all(j, b, i == j || a.?name.orValue('') != b.name))",
]


def with_rule(rule, node=SPEC):
    return crd(node | {RULES: [{"rule": rule}]})


def texts(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


@pytest.mark.parametrize("rule", RULES_TO_COUNT)
def test_a_rule_costs_exactly_what_it_costs_on_the_server(cluster, rule):
    rule = f"({rule}) && {BALLAST}"
    definition = with_rule(rule)
    (answer,) = cluster.apply(definition)
    assert answer.code < 300, answer.message
    spec = {"items": ITEMS, "left": texts("l", 999), "right": texts("r", 993), "rest": []}
    room = RULE_COST_LIMIT - CostMeter(parse(rule)).measure(spec, None).cost
    for count, code in ((room, 201), (room + 1, 422)):
        body = widget(spec | {"rest": texts("n", count)})
        ours = admit(body, parsed(definition).spec)
        assert (ours.code, ours.unchecked, cluster.call("POST", WIDGETS, body).code) == (code, (), code)


def test_the_rules_of_one_request_share_a_budget(cluster):
    rule = {RULES: [{"rule": "!sets.intersects(self.left, self.right)"}]}
    pair = obj(left=TEXTS, right=TEXTS) | rule
    definition = crd(obj(**dict.fromkeys("abcdefghijklm", pair)))
    cluster.apply(definition)
    for count, code in ((12, 201), (13, 422)):
        body = widget({key: {"left": texts("l", 900), "right": texts("r", 900)} for key in "abcdefghijklm"[:count]})
        assert admit(body, parsed(definition).spec).code == cluster.call("POST", WIDGETS, body).code == code


def test_a_cost_past_the_limit_that_is_not_exact_is_a_doubt_and_no_refusal():
    definition = with_rule("self.left.all(x, x.trim() != '' && !(x in self.right))")
    ours = admit(widget({"left": texts("l", 1000), "right": texts("r", 1000)}), parsed(definition).spec)
    assert ours.code == 201
    assert ["cost" in not_run.why for not_run in ours.unchecked] == [True]
