import json
from functools import partial

import pytest

import driftcheck
from driftcheck.apiserver.nodes import EMBEDDED, LIST_KEYS, LIST_TYPE, RULES
from tests.support.build import BARE, STRING, as_yaml, cases, chart, crd, obj, rules, version, write
from tests.support.corpus import CORPUS, keda_chart

PORT = obj(["containerPort"], containerPort={"type": "integer"}, protocol=STRING | {"allOf": [{"default": "TCP"}] * 2})
REFUSED = {
    "api-version-unsupported": crd() | {"apiVersion": "apiextensions.k8s.io/v2"},
    "value-mistyped": crd({"type": ["string", "null"]}),
    "metadata-invalid": crd(annotations={"a b": "c"}),
    "names-invalid": crd(group="other.test"),
    "versions-invalid": crd(versions=[version(), version(name="v2")]),
    "column-invalid": crd(versions=[version(additionalPrinterColumns=[{"type": "string", "jsonPath": ".a"}])]),
    "scale-invalid": crd(versions=[version(subresources={"scale": {}})]),
    "selectable-field-invalid": crd(versions=[version(BARE, selectableFields=[{"jsonPath": ".spec.x"}])]),
    "conversion-invalid": crd(conversion={"strategy": "webhook"}),
    "type-invalid": crd({"type": "null"}),
    "keyword-forbidden": crd(STRING | {"$ref": "#/definitions/a"}),
    "junctor-not-structural": crd(STRING | {"anyOf": [{"nullable": True}]}),
    "resource-schema-invalid": crd(obj(kind=BARE) | {EMBEDDED: True}),
    "list-type-invalid": crd(STRING | {LIST_TYPE: "set"}),
    "list-key-invalid": crd({"type": "array", "items": obj(a=STRING), LIST_TYPE: "map", LIST_KEYS: ["a"]}),
    "pattern-invalid": crd(STRING | {"pattern": r"(a)\1"}),
    "default-invalid": crd(STRING | {"enum": ["a"], "default": "b"}),
    "cel-rule-invalid": crd(STRING | {RULES: [{"rule": "self != ''", "message": "a\nb"}]}),
    "cel-compile-failed": crd(STRING | {RULES: [{"rule": "self > 1"}]}),
    "cel-too-costly": crd({"type": "array", "items": STRING, RULES: [{"rule": "self.all(a, a in self)"}]}),
}


def invalid(report):
    assert report.exit_code != 2
    return [finding for finding in report.results[0].findings if finding.effect == "invalid"]


@pytest.mark.parametrize("case", cases("lint.jsonl"), ids=lambda case: case["id"])
def test_invalid_exactly_where_the_server_refused(case):
    assert bool(invalid(driftcheck.lint(write("crd.json", json.dumps(case["crd"]))))) != case["accepted"]


@pytest.mark.parametrize("rule", REFUSED)
def test_each_rule_fires_alone_and_check_reports_it_though_the_release_shares_it(rule):
    source = write("crd.yaml", REFUSED[rule])
    assert set(rules(driftcheck.lint(source))) == set(rules(driftcheck.check(source, source))) == {rule}


def test_controller_gens_default_inside_all_of():
    (finding,) = invalid(driftcheck.lint(write("crd.yaml", crd({"type": "array", "items": PORT}))))
    assert (finding.rule, finding.path) == ("junctor-not-structural", ".spec.x[].protocol")


def test_wordpress_operators_list_key(needs_corpus):
    source = CORPUS / "invalid" / "wordpress-operator-0.10.0.yaml.gz"
    found = [(finding.rule, finding.path) for finding in invalid(driftcheck.lint(source, kube_version="1.18.4"))]
    assert found == [
        ("list-key-invalid", ".spec.initContainers[].ports"),
        ("list-key-invalid", ".spec.sidecars[].ports"),
    ]
    assert invalid(driftcheck.lint(source, kube_version="1.17.0")) == []
    assert "api-version-unsupported" in rules(driftcheck.lint(source))


def test_kedas_ports(needs_corpus):
    findings = driftcheck.lint(keda_chart("2.8.1")).results[0].findings
    assert ".spec.jobTargetRef.template.spec.containers[].ports" in [
        item.path for item in findings if item.rule == "ports-list-map"
    ]


def test_copies_may_repeat_but_not_conflict():
    reworded = crd(STRING | {"description": "d"})
    assert rules(driftcheck.lint(write("same.yaml", as_yaml(crd(), crd(), reworded)))) == []
    both = chart("chart", {"crds/a.yaml": crd(), "crds/b.yaml": crd(BARE)})
    assert rules(driftcheck.check("same.yaml", both)) == ["crd-conflict", "type-narrowed"]
    assert "crds/a.yaml:1, crds/b.yaml:1" in driftcheck.check(both, "same.yaml").results[0].error


def linted(content):
    return driftcheck.lint(write("crd.yaml", content))


EXAMPLES = {rule: partial(linted, body) for rule, body in REFUSED.items()} | {
    "crd-conflict": partial(linted, as_yaml(crd(), crd(BARE)))
}
