"""Each rule fires on a small pair, and is quiet on a near twin."""

from functools import partial

import pytest

import driftcheck
from driftcheck.apiserver.nodes import EMBEDDED, LIST_KEYS, LIST_TYPE, MAP_TYPE
from driftcheck.apiserver.nodes import RULES as CEL
from driftcheck.catalog import RULES
from tests.support.build import BARE, FREE, PRESERVE, STRING, crd, obj, rules, version, webhook, write

INTEGER = {"type": "integer"}
NULLABLE = STRING | {"nullable": True}
STRINGS = {"type": "array", "items": STRING}
SET = STRINGS | {LIST_TYPE: "set"}
PAIR = obj(a=STRING, b=STRING)
DEFAULTED = STRING | {"default": "d"}
UNUSABLE_DEFAULT = DEFAULTED | {"minLength": 2}
EITHER = [{"required": ["a"]}, {"required": ["b"]}]
REPLICAS = INTEGER | {"minimum": 0, "maximum": 10}
SCALE = {"specReplicasPath": ".spec.x", "statusReplicasPath": ".status.n"}


def keyed(*keys, b=STRING):
    return {"type": "array", "items": obj(["a", "b"], a=STRING, b=b), LIST_TYPE: "map", LIST_KEYS: list(keys)}


def cel(*texts, node=STRING):
    return node | {CEL: [{"rule": text} for text in texts]}


def mapping(values):
    return BARE | {"additionalProperties": values}


def one(**fields):
    return crd(versions=[version(**fields)])


def stored(which, first=STRING, second=STRING, **spec):
    return crd(versions=[version(first, storage=which == "v1"), version(second, "v2", storage=which == "v2")], **spec)


# Each row: the rule, the reference and the candidate. Schemas stand for a CRD with that .spec.x.
FIRING = [
    ("preserve-unknown-fields-lost", FREE, BARE),
    ("field-missing", PAIR, obj(a=STRING)),
    ("map-lost", mapping(STRING), BARE),
    ("map-values-pruned", mapping(PAIR), mapping(True)),
    ("embedded-resource-prunes", PAIR | {EMBEDDED: True}, PAIR),
    ("null-dropped", NULLABLE, STRING),
    ("type-narrowed", STRING, INTEGER),
    ("enum-narrowed", STRING | {"enum": ["a", "b"]}, STRING | {"enum": ["a"]}),
    ("bound-narrowed", INTEGER, INTEGER | {"maximum": 3}),
    ("bound-narrowed", INTEGER, INTEGER | {"maximum": 2**63 - 1}),
    ("bound-narrowed", cel("self < 9", node=INTEGER), cel("self < 5", node=INTEGER)),
    ("pattern-narrowed", STRING | {"pattern": "^[a-z]{1,9}$"}, STRING | {"pattern": "^[a-z]{1,8}$"}),
    ("format-narrowed", STRING, STRING | {"format": "date"}),
    ("junctor-narrowed", PAIR | {"anyOf": EITHER}, PAIR | {"oneOf": EITHER}),
    ("junctor-narrowed", PAIR, PAIR | {"anyOf": [{"properties": {"a": {"maxLength": 3}}}]}),
    ("cel-narrowed", cel("self != 'a'"), cel("self != 'a' && self != 'b'")),
    ("required-added", PAIR, PAIR | {"required": ["a"]}),
    ("required-default-lost", obj(["a"], a=DEFAULTED), obj(["a"], a=STRING)),
    ("default-breaks-constraint", PAIR | {"oneOf": EITHER}, obj(a=DEFAULTED, b=STRING) | {"oneOf": EITHER}),
    ("default-breaks-constraint", mapping(obj(a=INTEGER)), mapping(obj(a=INTEGER | {"default": "d"}))),
    ("required-field-missing", obj(["b"], a=STRING, b=STRING), obj(["b"], a=STRING)),
    ("fields-forbidden", FREE, mapping(False)),
    ("embedded-resource-added", PAIR, PAIR | {EMBEDDED: True}),
    ("null-refused", STRINGS | {"items": NULLABLE}, STRINGS),
    ("list-type-narrowed", STRINGS, SET),
    ("list-keys-narrowed", keyed("a", "b"), keyed("a")),
    ("list-key-default-changed", keyed("b", b=DEFAULTED), keyed("b", b=STRING | {"default": "e"})),
    ("pattern-changed", STRING | {"pattern": r"\ba\b"}, STRING | {"pattern": r"\ba+\b|\ba\b"}),
    ("junctor-changed", INTEGER | {"multipleOf": 6}, INTEGER | {"multipleOf": 6, "not": {"not": {"multipleOf": 3}}}),
    ("cel-changed", STRING, cel("self.trim().size() != 77777")),
    ("keyword-unrecognised", STRING | {"x-kubernetes-future": 1}, STRING | {"x-kubernetes-future": True}),
    ("list-keys-changed", keyed("a"), keyed("a", "b")),
    ("list-type-changed", SET, STRINGS),
    ("map-type-changed", PAIR, PAIR | {MAP_TYPE: "atomic"}),
    ("default-changed", {PRESERVE: True, "default": 1}, {PRESERVE: True, "default": True}),
    ("null-defaulted", DEFAULTED | NULLABLE, DEFAULTED),
    ("field-extra", obj(a=STRING), PAIR),
    ("field-extra", obj(["b"], a=STRING), obj(["b"], a=STRING, b=STRING)),
    ("other-fields-kept", BARE, FREE),
    ("type-widened", INTEGER, {"type": "number"}),
    ("enum-widened", STRING | {"enum": ["a"]}, STRING | {"enum": ["a", "b"]}),
    ("bound-widened", STRING | {"maxLength": 3}, STRING),
    ("pattern-widened", STRING | {"pattern": "^[a-z]+$"}, STRING | {"pattern": "(?i)^[[:alnum:]]+$"}),
    ("format-widened", STRING | {"format": "uuid4"}, STRING | {"format": "uuid"}),
    ("junctor-widened", PAIR | {"oneOf": EITHER}, PAIR | {"anyOf": EITHER}),
    ("cel-widened", cel("self != 'a'", "self != 'b'"), cel('self != "b"')),
    ("required-removed", PAIR | {"required": ["a"]}, PAIR),
    ("embedded-resource-removed", FREE | {EMBEDDED: True}, FREE),
    ("null-accepted", STRING, NULLABLE),
    ("list-duplicates-accepted", STRINGS | {"items": SET}, STRINGS | {"items": STRINGS}),
    ("null-handled-differently", FREE, FREE | {"properties": {"a": {PRESERVE: True}}}),
    ("description-changed", STRING, STRING | {"description": "d"}),
    ("schema-equivalent", STRING | {"pattern": r"^\d+$"}, STRING | {"pattern": "^[0-9][0-9]*$"}),
    ("crd-missing", crd(), crd(plural="gadgets")),
    ("crd-extra", crd(), crd(plural="gadgets")),
    ("version-missing", stored("v1"), crd()),
    ("version-extra", crd(), stored("v1")),
    ("scope-changed", crd(), crd(scope="Cluster")),
    ("names-changed", crd(), crd(names={"kind": "Gadget", "plural": "widgets"})),
    ("scale-subresource-changed", one(subresources={"scale": SCALE}), crd()),
    (
        "scale-selector-changed",
        one(subresources={"scale": SCALE | {"labelSelectorPath": ".status.s"}}),
        one(subresources={"scale": SCALE}),
    ),
    ("scale-subresource-added", crd(REPLICAS), crd(versions=[version(REPLICAS, subresources={"scale": SCALE})])),
    ("scale-subresource-changed", crd(INTEGER), crd(versions=[version(INTEGER, subresources={"scale": SCALE})])),
    ("selectable-field-missing", one(selectableFields=[{"jsonPath": ".spec.x"}]), crd()),
    ("selectable-field-extra", crd(), one(selectableFields=[{"jsonPath": ".spec.x"}])),
    ("status-subresource-changed", one(subresources={"status": {}}), crd()),
    ("conversion-strategy-changed", stored("v1", conversion=webhook(url="https://a.example.test")), stored("v1")),
    ("storage-version-prunes", stored("v1", PAIR, obj(a=STRING)), stored("v2", PAIR, obj(a=STRING))),
    ("storage-version-keeps-more", stored("v2", PAIR, obj(a=STRING)), stored("v1", PAIR, obj(a=STRING))),
    ("storage-version-changed", stored("v1", STRING, DEFAULTED), stored("v2", STRING, DEFAULTED)),
    ("storage-version-equivalent", stored("v1"), stored("v2")),
    ("unserved-version-differs", crd(), crd(versions=[version(), version(name="v2", served=False, storage=False)])),
    ("presentation-changed", one(deprecated=True), crd()),
    ("metadata-changed", crd(annotations={"a": "b"}), crd()),
]
HARMLESS = [
    (mapping(obj(["a"], a=UNUSABLE_DEFAULT)), mapping(obj(["a"], a=STRING | {"minLength": 2}))),
    (crd(conversion=webhook(url="https://a.example.test")), crd()),
    (STRING | {"pattern": "^[a-z]{1,9}$"}, STRING | {"pattern": "^[a-z]{1,9}$", "maxLength": 63, "minLength": 1}),
    (STRING | {"pattern": "^(a|b)$"}, STRING | {"enum": ["a", "b"]}),
    (INTEGER | {"minimum": 1, "maximum": 3}, INTEGER | {"enum": [1, 2, 3]}),
    (INTEGER, INTEGER | {"minimum": -(2**63)}),
    (SET | {"items": STRING | {"enum": ["a", "b"]}}, SET | {"items": STRING | {"enum": ["a", "b"]}, "maxItems": 2}),
    (crd(), one(schema={"openAPIV3Schema": obj(spec=obj(x=STRING), metadata=obj(name=STRING | {"maxLength": 253}))})),
    (INTEGER | {"format": "int64"}, INTEGER | {"format": "int32"}),
    (STRING | {"minLength": 1, "allOf": [{"minLength": 2}]}, STRING | {"minLength": 2}),
    (STRING, STRING | {"oneOf": [{"maxLength": 3}, {"minLength": 4}]}),
    (STRING | {"minLength": 2}, STRING | {"minLength": 2, "not": {"enum": ["a"]}}),
    (
        obj(["a"], a=STRING, b=STRING),
        obj(["a"], a=STRING, b=STRING) | {"anyOf": EITHER, "minProperties": 1, "maxProperties": 2},
    ),
    (cel("self != 'a' && self != 'b'"), cel("self!='b' // why", "self != 'a'")),
    (STRINGS | {"maxItems": 3}, cel("size(self) < 4", node=STRINGS)),
    (
        crd(conversion=webhook(url="https://a.example.test")),
        crd(conversion=webhook(service={"name": "s", "namespace": "ns", "port": 1})),
    ),
]


def check(old, new, **options):
    sides = (body if "apiVersion" in body else crd(body) for body in (old, new))
    return driftcheck.check(*map(write, ("old.yaml", "new.yaml"), sides), **options)


@pytest.mark.parametrize(("rule", "old", "new"), FIRING, ids=[row[0] for row in FIRING])
def test_a_rule_fires_and_is_quiet_against_itself(rule, old, new):
    report = check(old, new)
    assert rule in [finding.rule for finding in report.results[0].findings]
    assert ("schema-equivalent" in [finding.rule for finding in report.results[0].findings]) == (
        rule == "schema-equivalent"
    )
    assert report.exit_code == (RULES[rule].severity == "error") or rule == "crd-extra"
    assert not [finding for finding in check(new, new).results[0].findings if finding.effect != "hazard"]


@pytest.mark.parametrize(("old", "new"), HARMLESS)
def test_a_difference_that_harms_nothing_is_not_shown(old, new):
    assert rules(check(old, new)) == []


def test_a_witness_writes_the_field_whose_default_breaks_its_own_schema(cluster):
    old, new = (crd(mapping(obj(a=UNUSABLE_DEFAULT, b=b) | {"oneOf": EITHER})) for b in (STRING, DEFAULTED))
    (error,) = cluster.proved(write("old.yaml", old), write("new.yaml", new)).active("error")
    assert (error.rule, error.proof) == ("default-breaks-constraint", "confirmed")


def test_a_long_default_says_where_it_differs():
    old, new = (FREE | {"default": {"a": "long" * 30, "z": [{"k": value}]}} for value in (1, True))
    assert check(old, new).results[0].findings[0].message.endswith("They differ at .z[0].k.")


def test_a_long_pattern_shows_the_part_that_differs():
    words = "|".join(f"word{number}" for number in range(40))
    old, new = (STRING | {"pattern": f"^({words})-{middle}-({words})$"} for middle in ("[0-9]+", "[0-8]+"))
    message = check(old, new).results[0].findings[0].message
    assert "-[0-9]+-" in message and "-[0-8]+-" in message and len(message) < 300


def test_int32_is_a_bound_from_kubernetes_1_36():
    assert set(rules(check(INTEGER, INTEGER | {"format": "int32"}, kube_version="1.36.0"))) == {"bound-narrowed"}


def test_a_cause_is_reported_once_at_its_highest_path():
    deep = obj(a=obj(b=DEFAULTED, c=DEFAULTED, d=SET))
    assert [(finding.rule, finding.path) for finding in check(obj(k=deep), BARE).results[0].findings] == [
        ("field-missing", ".spec.x.k")
    ]
    assert rules(check(deep, FREE)) == ["default-changed", "list-type-changed", "other-fields-kept"]
    assert rules(check(FREE, deep)) == ["preserve-unknown-fields-lost"]


def test_v1beta1_equals_its_v1_form_and_keeps_unknown_fields_by_default():
    legacy = crd()
    legacy["apiVersion"] += "beta1"
    only = legacy["spec"].pop("versions")[0]
    legacy["spec"] |= {"version": "v1", "validation": only["schema"]}
    assert rules(check(legacy, crd())) == ["preserve-unknown-fields-lost"]
    legacy["spec"]["preserveUnknownFields"] = False
    assert check(legacy, crd()).results[0].findings == ()


EXAMPLES = {rule: partial(check, old, new) for rule, old, new in FIRING}
