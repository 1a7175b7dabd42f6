"""Seeded rules, held against the real server: whether they compile, what they cost, and what they answer."""

import os
import random

import pytest

from driftcheck.apiserver.admit import update
from driftcheck.apiserver.nodes import INT_OR_STRING, LIST_KEYS, LIST_TYPE, PRESERVE, RULES
from tests.support.build import crd, obj, parsed, widget
from tests.support.cel_rules import SCHEMA, Generator, array, disagreements, mapping, our_answer, text

FIRST = int(os.environ.get("PROVE_SEED", 1))
SEEDS = range(FIRST, FIRST + int(os.environ.get("CEL_BATCHES", 1)))
KUBE = (1, 34)
WIDGETS = "/apis/example.test/v1/namespaces/default/widgets"
TEXTS = [
    *("", "a", "A", "ax", "1", "-1", " 1", "1.5", "1h", "true", "é中", "a,b", "%d", "10.0.0.1", "::1", "10.0.0.1/8"),
    *("1Gi", "100m", "1e3", "1.2.3", "v1.2", "1.0.0-a", "/a?b=1", "http://a:8/b%20"),
]
FORMATTED = {
    "byte": ["YQ==", "YWJj"],
    "date": ["2020-01-01", "1999-12-31"],
    "date-time": ["2020-01-01T00:00:00Z", "2021-06-30T23:59:59.5+02:00"],
    "duration": ["1h", "90m", "-1.5s", "0"],
}
SCALARS = {"integer": [0, 1, 1, 2, 3, -1, 2**63 - 1], "number": [0, 1, 1.5, -2.25], "boolean": [True, False]}


def value_for(node, rng):
    kind = node.get("type")
    if node.get("nullable") and rng.random() < 0.5:
        return None
    if node.get(INT_OR_STRING):
        return rng.choice([1, "a", "10%"])
    if kind == "string":
        choices = node.get("enum") or FORMATTED.get(node.get("format"), TEXTS)
        return rng.choice([text for text in choices if len(text) <= node.get("maxLength", 99)])
    if kind == "array":
        items = [value_for(node["items"], rng) for _ in range(rng.randint(0, min(3, node.get("maxItems", 3))))]
        if LIST_TYPE in node:
            return list({item["k"] if LIST_KEYS in node else item: item for item in items}.values())
        return items
    if kind != "object":
        return rng.choice(SCALARS[kind])
    if "additionalProperties" in node:  # Go gives the keys of a larger map in a random order.
        return {rng.choice("a1"): value_for(node["additionalProperties"], rng) for _ in range(rng.randint(0, 1))}
    if node.get(PRESERVE):
        return {}
    fields = node["properties"].items()
    return {
        name: value_for(field, rng) for name, field in fields if name in node.get("required", ()) or rng.random() < 0.95
    }


def _optional(rule):
    return {"optionalOldSelf": True} if "oldSelf.hasValue" in rule or "oldSelf.orValue" in rule else {}


def wrong_answers(cluster, rules, rng, schema=SCHEMA, objects=4):
    """Each rule stands on a field of its own, and judges updates of objects that were stored before it came."""
    fields = {
        f"r{at}": schema | {RULES: [{"rule": rule, "message": "false"} | _optional(rule)]}
        for at, rule in enumerate(rules)
    }
    cluster.clear()
    [installed] = cluster.apply(crd(obj(**dict.fromkeys(fields, schema))))
    stored = [
        cluster.call("POST", WIDGETS, widget(dict.fromkeys(fields, value_for(schema, rng)), f"w{at}")).body
        for at in range(objects)
    ]
    [installed] = cluster.apply(body := crd(obj(**fields)))
    assert installed.code < 300, installed.message
    spec, wrong = parsed(body).spec, []
    for old in stored:
        value = value_for(schema, rng)
        sent = old | {"spec": {"x": dict.fromkeys(fields, value)}}
        answer = cluster.call("PUT", f"{WIDGETS}/{old['metadata']['name']}?dryRun=All", sent)
        assert answer.code in (200, 422), answer.message
        causes = answer.body.get("details", {}).get("causes", ())
        theirs = {cause["field"].rpartition(".")[2]: cause["message"] for cause in causes}
        ours = update(sent, old, spec)
        refused = {refusal.keys[2]: refusal.reason for refusal in ours.refusals}
        not_run = {entry.keys[2] for entry in ours.unchecked}
        wrong += [
            (rule, refused.get(name), theirs.get(name), value, old["spec"]["x"][name])
            for name, rule in zip(fields, rules, strict=True)
            if name not in not_run and (name in refused) != (name in theirs)
        ]
    return wrong


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rule_compiles_and_costs_as_on_the_server(cluster, seed):
    generator = Generator(seed, KUBE)
    assert disagreements(cluster, [generator.rule() for _ in range(100)], KUBE) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rule_answers_as_on_the_server(cluster, seed):
    generator = Generator(seed, KUBE)
    made = (generator.rule() for _ in range(40))
    rules = [rule for rule in made if type(cost := our_answer(rule, KUBE)) is int and cost < 500_000]
    assert wrong_answers(cluster, rules + [f"!({rule})" for rule in rules], generator.random) == []


LETTER = text(1, enum=["a", "b"])
SET = array(LETTER, 2) | {LIST_TYPE: "set"}
LIST_MAP = array(obj(["k"], k=LETTER, v=LETTER, s=SET), 2) | {LIST_TYPE: "map", LIST_KEYS: ["k"]}
SPECIAL = obj(
    s=SET,
    t=SET,
    l=array(LETTER, 2),
    m=LIST_MAP,
    o=obj(s=SET, n=text(1, nullable=True)),
    n=text(1, nullable=True),
    ns=array(text(1, nullable=True), 2),
    nm=mapping(text(1, nullable=True), 2),
    times=mapping(text(format="date-time"), 2),
    at=text(format="date-time"),
    wait=text(format="duration"),
    either={INT_OR_STRING: True},
    d={"type": "number"},
    w=text(20),
    **{"a.b": LETTER, "x__y": LETTER, "if": LETTER, "namespace": LETTER},
)
SPECIAL_RULES = """
self.s == self.t
self.s == ['b', 'a']
['b', 'a'] == self.s
self.l == self.s
self.s == self.l
(self.s + self.t).size() == 2
self.s + ['a'] == ['a', 'b']
(self.l + self.s).size() > 2
self.m == oldSelf.m
(self.m + oldSelf.m).size() == 2
(self.m + oldSelf.m).exists(e, has(e.v) && e.v == 'a')
oldSelf.m.all(e, e in self.m)
self.m.map(e, e.k) == ['a', 'b']
self.m.filter(e, true) == oldSelf.m
self.o == oldSelf.o
[self.s] == [self.t]
{'a': self.s} == {'a': self.t}
has(self.n)
self.n == 'a'
self.?n.hasValue()
has(self.o.n)
self.ns.all(x, x == 'a')
self.ns.exists(x, type(x) == null_type)
'a' in self.nm
has(self.nm.a)
self.nm.size() == 1
self.nm.all(k, self.nm[k] == 'a')
self.times.all(k, self.times[k] > timestamp('2020-06-01T00:00:00Z'))
self.times.all(k, v, v.getFullYear() == 2020)
self.times == oldSelf.times
self.at.getHours() > 22
self.at.getHours('Europe/Oslo') > 22
self.at.getDayOfWeek('-08:00') == 2
string(self.at).endsWith('Z')
string(self.wait) == '3600s'
self.wait.getMilliseconds() < -1000
self.at - oldSelf.at > self.wait
type(self.either) == int
type(self.either) == string ? self.either.endsWith('%') : self.either > 0
self.either == 1
self.either > 0
type(self.d) == double
string(self.d) == '1'
self.d == 1.0
'%.1f'.format([self.d]) == '-2.2'
'%s'.format([self.l]) == '["a"]'
'%s'.format([self.d]) == '1'
'%s'.format([self.wait]) == '3600s'
self.a__dot__b == self.x__underscores__y
self.__if__ == self.namespace
oldSelf.hasValue() && oldSelf.value().s == self.s
has(oldSelf.orValue(self).n)
oldSelf.hasValue() && oldSelf.value().at <= self.at
oldSelf.hasValue() && oldSelf.value().d + 1.0 > self.d
oldSelf.hasValue() && oldSelf.value().o == self.o
oldSelf.hasValue() && self.o == oldSelf.value().o
self.w.size() == 2
self.w.upperAscii() == self.w
self.w.split('').size() == 2
self.w.split(',', 1).size() == 1
self.w.replace('', '-', 2).size() > 3
self.w.substring(1, 2) == '中'
self.w.indexOf('中') == 1
self.w.charAt(1) == '中'
self.w.lastIndexOf('') == 2
self.w.trim().size() == 1
int(self.wait) < -1000
(self.wait + self.wait).getMilliseconds() < -1000
(self.at - oldSelf.at).getMilliseconds() > 1000
self.at.getMilliseconds() == 500
self.wait.getSeconds() == -1
self.wait.getMinutes() == 90
self.times[?'a'].orValue(self.at) == self.at
self.times.a == self.at
int(self.d) == -2
self.w < 'é'
int(self.w) == 1
double(self.w) > 1.0
quantity(self.w).asInteger() == 1000
quantity(self.w).add(1).isGreaterThan(quantity('1100m'))
isSemver(self.w, true) && semver(self.w, true).minor() == 2
url(self.w).getPort() == '8' || url(self.w).getQuery()['b'] == ['1']
cidr(self.w).masked() == cidr('10.0.0.0/8')
ip(self.w).isLoopback()
format.dns1123Label().validate(self.w).hasValue()
!format.qualifiedName().validate(self.w).hasValue()
""".strip().splitlines()


@pytest.mark.parametrize("seed", SEEDS)
def test_sets_nulls_times_and_escapes_answer_as_on_the_server(cluster, seed):
    assert wrong_answers(cluster, SPECIAL_RULES, random.Random(seed), SPECIAL, objects=12) == []
