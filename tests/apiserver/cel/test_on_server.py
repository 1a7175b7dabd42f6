"""Seeded rules, held against the real server: whether they compile, what they cost, and what they answer."""

import os

import pytest

from driftcheck.apiserver.admit import update
from driftcheck.apiserver.nodes import INT_OR_STRING, PRESERVE, RULES
from tests.support.build import crd, obj, parsed, widget
from tests.support.cel_rules import SCHEMA, Generator, disagreements, our_answer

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
    if node.get(INT_OR_STRING):
        return rng.choice([1, "a", "10%"])
    if kind == "string":
        choices = node.get("enum") or FORMATTED.get(node.get("format"), TEXTS)
        return rng.choice([text for text in choices if len(text) <= node.get("maxLength", 99)])
    if kind == "array":
        return [value_for(node["items"], rng) for _ in range(rng.randint(0, min(3, node.get("maxItems", 3))))]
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


def wrong_answers(cluster, rules, rng, schema=SCHEMA, objects=4):
    """Each rule stands on a field of its own, and judges updates of objects that were stored before it came."""
    fields = {f"r{at}": schema | {RULES: [{"rule": rule, "message": "false"}]} for at, rule in enumerate(rules)}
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
            (rule, refused.get(name), theirs.get(name), value)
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
