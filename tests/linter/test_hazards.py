"""Each hazard beside a near twin that is quiet."""

import base64
import json
from functools import partial

import pytest

import driftcheck
from driftcheck.apiserver.nodes import LIST_KEYS, LIST_TYPE, RULES
from tests.support.build import STRING, as_yaml, crd, obj, rules, version, webhook, write

PORTS = {"type": "array", "items": obj(["containerPort"], containerPort={"type": "integer"})}
CERTIFICATE = base64.b64encode(b"-----BEGIN CERTIFICATE-----\n").decode()
TEXT = as_yaml(crd(STRING | {"enum": ["PLACE"]}))


def lint(content, **options):
    return rules(driftcheck.lint(write("crd.yaml", content), **options))


TRAPS = [
    ("ports-list-map", crd(PORTS | {LIST_TYPE: "map", LIST_KEYS: ["containerPort"]}), crd(PORTS)),
    ("key-dropped", crd(STRING | {"maxlength": 1}), crd(obj(maxlength=STRING))),
    ("key-dropped", crd(version="v1"), crd()),
    ("key-duplicated", TEXT.replace(b"  scope:", b"  group: a.b\n  scope:").replace(b"a.b", b"example.test"), TEXT),
    (
        "key-duplicated",
        as_yaml(crd(plural="gadgets")) + b"kind: Service\n---\n" + TEXT,
        as_yaml(crd(plural="gadgets")) + b"---\n" + TEXT,
    ),
    ("enum-boolean", TEXT.replace(b"PLACE", b"On"), TEXT.replace(b"PLACE", b'"On"')),
    ("bound-miscast", crd({"type": "integer", "maximum": 2**63 - 1}), crd({"type": "integer", "maximum": 2**62})),
    ("bound-miscast", crd({"type": "number", "multipleOf": 0.5}), crd({"type": "number", "multipleOf": 2})),
    ("value-not-kept", crd(preserveUnknownFields=False), crd()),
    ("value-not-kept", crd(obj(a=STRING) | {"required": []}), crd(obj(["a"], a=STRING))),
    (
        "value-not-kept",
        crd(versions=[version(additionalPrinterColumns=[])]),
        crd(versions=[version(subresources={"status": {}})]),
    ),
    (
        "ca-bundle-placeholder",
        crd(conversion=webhook(url="https://a.test", caBundle="Cg==")),
        crd(conversion=webhook(url="https://a.test", caBundle=CERTIFICATE)),
    ),
]


@pytest.mark.parametrize(("rule", "trap", "twin"), TRAPS)
def test_a_trap_and_its_twin(rule, trap, twin):
    assert (lint(trap), lint(twin)) == ([rule], [])


@pytest.mark.parametrize(
    ("body", "since"),
    [
        (crd(STRING | {RULES: [{"rule": "true"}]}), 25),
        (crd(STRING | {RULES: [{"rule": "true", "messageExpression": "'m'"}]}), 27),
        (crd(versions=[version(selectableFields=[{"jsonPath": ".spec.x"}])]), 31),
        (crd(STRING | {"format": "k8s-short-name"}), 34),
    ],
)
def test_a_feature_newer_than_the_cluster(body, since):
    assert (lint(body, kube_version=f"1.{since - 1}"), lint(body, kube_version=f"v1.{since}.0")) == (
        ["feature-too-new"],
        [],
    )


def test_the_size_for_client_side_apply_is_exact():
    def sized(padding):
        return crd(STRING | {"description": "<é&" + "a" * padding}, annotations={"own": "note"})

    compact = (
        json.dumps(sized(0), separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c").replace("&", "\\u0026")
    )
    room = 262144 - (48 + len(compact.encode()) + 1 + len("ownnote"))
    assert (lint(sized(room)), lint(sized(room + 1))) == ([], ["too-big-for-apply"])


def test_check_shows_only_the_hazards_that_the_chart_adds():
    trap = write("trap.yaml", crd(preserveUnknownFields=False))
    assert rules(driftcheck.check(trap, trap)) == []
    assert rules(driftcheck.check(write("clean.yaml", crd()), trap)) == ["value-not-kept"]


def test_a_repeated_key_in_json_is_reported_at_its_line():
    text = json.dumps(crd(), indent="\t").replace('\t\t"scope"', '\t\t"scope": "Cluster",\n\t\t"scope"')
    (finding,) = driftcheck.lint(write("c.json", "\n" + text)).results[0].findings
    assert (finding.rule, finding.location.line) == ("key-duplicated", 11)


def linted(content, **options):
    return driftcheck.lint(write("crd.yaml", content), **options)


EXAMPLES = {rule: partial(linted, trap) for rule, trap, _ in TRAPS} | {
    "feature-too-new": partial(linted, crd(STRING | {RULES: [{"rule": "true"}]}), kube_version="1.24"),
    "too-big-for-apply": partial(linted, crd(STRING | {"description": "a" * 300_000})),
}
