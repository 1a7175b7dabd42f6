"""CRDs that lint once judged otherwise than the server, each held against it."""

import json

import pytest

import driftcheck
from driftcheck.apiserver.nodes import EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, RULES
from tests.support.build import BARE, FREE, STRING, crd, obj, version, webhook, write

NUMBER = {"type": "integer"}
RESOURCE = FREE | {EMBEDDED: True}
POD = {"apiVersion": "v1", "kind": "Pod"}
LABELS = {"type": "object", "additionalProperties": STRING}
PLACEHOLDER = webhook(url="https://127.0.0.1:1/", caBundle="Cg==")


def ruled(node, rule, **more):
    return node | {RULES: [{"rule": rule} | more]}


def resource(**properties):
    return obj(**properties) | {EMBEDDED: True}


SCHEMAS = {
    "default meets its rule": ruled(NUMBER, "self > 0") | {"default": 1},
    "default fails its rule": ruled(NUMBER, "self > 0") | {"default": 0},
    "default fails a rule below": obj(a=ruled(NUMBER, "self > 0")) | {"default": {"a": 0}},
    "default fails a rule above": ruled(obj(a=NUMBER | {"default": 0}), "self.a > 0"),
    "default lacks an inner default": ruled(obj(a=NUMBER | {"default": 1}), "self.a > 0") | {"default": {}},
    "default is its own old value": ruled(NUMBER, "self > oldSelf") | {"default": 1},
    "default has no old value": ruled(NUMBER, "oldSelf.hasValue()", optionalOldSelf=True) | {"default": 1},
    "default in a map": {"type": "object", "additionalProperties": ruled(NUMBER, "self > 0") | {"default": 0}},
    "default of an item": {"type": "array", "maxItems": 2, "items": ruled(NUMBER, "self > 0") | {"default": 0}},
    "int-or-string": {INT_OR_STRING: True, "default": False},
    "int-or-string below": {"type": "object", "additionalProperties": {INT_OR_STRING: True}, "default": {"b": []}},
    "int-or-string spelled out": {INT_OR_STRING: True, "anyOf": [NUMBER, STRING], "default": False},
    "resource": RESOURCE | {"default": POD},
    "resource without a kind": RESOURCE | {"default": {"apiVersion": "v1"}},
    "resource with a bad kind": RESOURCE | {"default": POD | {"kind": "a b"}},
    "resource with a bad label": RESOURCE | {"default": POD | {"metadata": {"labels": {"a b": "c"}}}},
    "resource with a mistyped name": RESOURCE | {"default": POD | {"metadata": {"name": 1}}},
    "resource with unknown metadata": RESOURCE | {"default": POD | {"metadata": {"colour": "red"}}},
    "resource below": obj(a=RESOURCE) | {"default": {"a": {}}},
    "kind": resource(kind=STRING | {"default": "Pod"}),
    "bad kind": resource(kind=STRING | {"default": "a b"}),
    "empty kind": resource(kind=STRING | {"default": ""}),
    "bad apiVersion": resource(apiVersion=STRING | {"default": "a/b/c"}),
    "bad name": resource(metadata=obj(name=STRING | {"default": "a/b"})),
    "mistyped name": resource(metadata=obj(name=NUMBER | {"default": 1})),
    "labels": resource(metadata=obj(labels=LABELS | {"default": {"a": "b"}})),
    "bad labels": resource(metadata=obj(labels=LABELS | {"default": {"a": "b c"}})),
    "bad finalizer": resource(metadata=obj(finalizers={"type": "array", "items": STRING | {"default": "a b"}})),
    "unknown metadata": resource(metadata=BARE | {"default": {"colour": "red"}}),
    "closed branch": obj(a=STRING) | {"anyOf": [{"additionalProperties": False}]},
    "open branch": obj(a=STRING) | {"anyOf": [{"additionalProperties": True}]},
    "closed field of a branch": obj(a=BARE) | {"not": {"properties": {"a": {"additionalProperties": False}}}},
    "long class name": STRING | {"pattern": r"^\p{Letter}+$"},
    "message of the wrong type": ruled(NUMBER, "self > 0", messageExpression="self"),
    "costly message": ruled({"type": "array", "items": STRING}, "true", messageExpression="self.join(self.join())"),
    "escaped names": ruled(obj(**{"a-b": STRING, "if": STRING}), "self.a__dash__b == self.__if__"),
    "field under preserve": ruled(FREE, "has(self.a)"),
    "labels of a resource": ruled(RESOURCE, "has(self.metadata.labels)"),
    "name of a resource": ruled(RESOURCE, "self.metadata.name != self.kind"),
    "oldSelf in a list": {"type": "array", "maxItems": 2, "items": ruled(NUMBER, "self == oldSelf")},
    "oldSelf in a list map": {"type": "array", "maxItems": 2, LIST_TYPE: "map", LIST_KEYS: ["a"]}
    | {"items": ruled(obj(["a"], a=NUMBER), "self == oldSelf")},
    "library that the server lacks": ruled(NUMBER, "math.abs(self) > 0"),
    "bind": ruled(NUMBER, "cel.bind(a, self, a > 0)"),
    "duration of a number": ruled(NUMBER, "duration(3) > duration('1s')"),
}


def is_refused(report):
    assert report.exit_code != 2
    return any(finding.effect == "invalid" for finding in report.results[0].findings)


def saved(body, name="crd.json"):
    return write(name, json.dumps(body))


def test_lint_refuses_what_the_server_refuses(cluster):
    theirs = {name: cluster.refusal(crd(schema)) for name, schema in SCHEMAS.items()}
    ours = {name: is_refused(driftcheck.lint(saved(crd(schema)))) for name, schema in SCHEMAS.items()}
    assert {name: words for name, words in theirs.items() if bool(words) != ours[name]} == {}


def sized(*kibibytes):
    described = (STRING | {"description": "d" * size * 1024} for size in kibibytes)
    return crd(versions=[version(x, f"v{at + 1}", storage=not at) for at, x in enumerate(described)])


@pytest.mark.parametrize(
    ("kibibytes", "is_stored"),
    [((1530,), True), ((1537,), False), ((1000, 1000), True), ((1000, 999), False), ((1100,) * 3, False)],
)
def test_a_crd_too_big_to_store(cluster, kibibytes, is_stored):
    body = sized(*kibibytes)
    assert is_refused(driftcheck.check(saved(body), saved(body))) != is_stored
    assert (
        cluster.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body).code == 201
    ) == is_stored


@pytest.mark.parametrize("old", [crd(), crd(conversion=webhook(url="https://127.0.0.1:1/"))])
def test_a_placeholder_for_the_ca_in_an_upgrade(cluster, old):
    new = crd(conversion=PLACEHOLDER)
    cluster.apply(old)
    assert "caBundle" in cluster.apply(new)[0].message
    found = driftcheck.diff(saved(old, "old.json"), saved(new)).results[0].findings
    assert [finding.rule for finding in found if "caBundle" in finding.message] == ["ca-bundle-refused"]
    assert not is_refused(driftcheck.diff("old.json", "crd.json", kube_version="1.30.0"))
    assert not is_refused(driftcheck.diff("crd.json", "crd.json"))


EXAMPLES = {
    "too-big-to-store": lambda: driftcheck.lint(saved(sized(1600))),
    "ca-bundle-refused": lambda: driftcheck.diff(saved(crd(), "old.json"), saved(crd(conversion=PLACEHOLDER))),
}
