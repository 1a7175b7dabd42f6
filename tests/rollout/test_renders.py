"""How often helm is run, and what a single render cannot tell."""

import pytest

import driftcheck
from driftcheck.helm import render
from driftcheck.normalizer import yaml_values
from tests.rollout.parts import CRDS, GADGETS, LOOKUP, SECOND, TEMPLATE, guarded, said, with_metadata
from tests.support.build import as_yaml, chart, crd, version, write

SELECTABLE = crd(versions=[version(selectableFields=[{"jsonPath": ".spec.x"}])])
RECENT = 'semverCompare ">=1.31-0" .Capabilities.KubeVersion.Version'
FLOOR = 'kubeVersion: ">=1.25.0-0"\n'


@pytest.fixture
def renders(monkeypatch):
    made, real = [], render.render
    monkeypatch.setattr(render, "render", lambda *arguments: made.append(arguments) or real(*arguments))
    return made


@pytest.mark.parametrize(
    ("files", "expected", "unchecked"),
    [
        ({TEMPLATE: guarded(f"not ({LOOKUP})")}, [], []),
        ({CRDS: crd(), TEMPLATE: guarded(f"not ({LOOKUP})")}, [], ["install"]),
        ({CRDS: crd(), TEMPLATE: crd(), SECOND: guarded(LOOKUP, "")}, ["crd-shipped-twice"], []),
        ({TEMPLATE: guarded(RECENT, SELECTABLE)}, [], ["install"]),
        ({TEMPLATE: SELECTABLE, SECOND: guarded(RECENT, "")}, ["feature-too-new?"], []),
    ],
)
def test_check_renders_once(files, expected, unchecked, renders):
    report = driftcheck.check(write("release.yaml", crd()), chart("c", files, extra=FLOOR))
    found = [each for each in said(report) if not each.startswith("selectable")]
    assert (found, [each.what for each in report.results[0].unchecked], len(renders)) == (expected, unchecked, 1)


def test_a_chart_that_asks_nothing_is_rendered_once_for_each_side(renders):
    driftcheck.diff(chart("old", {CRDS: crd()}), chart("new", {CRDS: crd()}, version="2.0.0", extra=FLOOR))
    assert len(renders) == 2


@pytest.mark.parametrize(
    ("files", "floor", "expected"),
    [
        ({TEMPLATE: guarded(RECENT, SELECTABLE)}, FLOOR, []),
        ({TEMPLATE: guarded(f"or true ({RECENT})", SELECTABLE)}, FLOOR, ["feature-too-new?"]),
        ({CRDS: SELECTABLE}, 'kubeVersion: "^1.31.0-0"\n', []),
        ({CRDS: SELECTABLE}, 'kubeVersion: "~1.30 || >=1.33"\n', ["feature-too-new?"]),
        ({CRDS: SELECTABLE}, 'kubeVersion: "<2"\n', []),
    ],
)
def test_lint_renders_for_the_oldest_kubernetes_that_the_chart_allows(files, floor, expected):
    assert said(driftcheck.lint(chart("c", files, extra=floor))) == expected


def test_a_rule_that_the_oldest_kubernetes_cannot_compile():
    body = crd({"type": "string", "maxLength": 9, "x-kubernetes-validations": [{"rule": "isIP(self)"}]})
    (finding,) = driftcheck.lint(chart("c", {CRDS: body}, extra=FLOOR)).results[0].findings
    assert finding.rule == "feature-too-new" and "isIP" in finding.message


def test_a_document_that_both_sides_have_is_parsed_once(monkeypatch):
    parsed, real = [], yaml_values.parse
    monkeypatch.setattr(yaml_values, "parse", lambda text, *more: parsed.append(text) or real(text, *more))
    driftcheck.diff(write("old.yaml", as_yaml(crd(), GADGETS)), write("new.yaml", as_yaml(SELECTABLE, GADGETS)))
    assert sum("gadgets" in text for text in parsed) == 1


def test_check_only_warns_of_keys_that_the_server_does_not_store():
    source = chart("c", {CRDS: with_metadata(crd(), uid="a", foo=1)})
    assert said(driftcheck.lint(source)) == ["crd-has-server-fields", "key-dropped"]
    assert said(driftcheck.check(write("release.yaml", crd()), source)) == ["crd-has-server-fields?", "key-dropped?"]


def test_a_feature_that_is_too_new_is_told_once():
    gadgets = crd(plural="gadgets", versions=SELECTABLE["spec"]["versions"])
    (finding,) = driftcheck.lint(chart("c", {CRDS: SELECTABLE, TEMPLATE: gadgets}, extra=FLOOR)).results[0].findings
    assert finding.crd == "gadgets.example.test" and finding.message.endswith("It is also in widgets.example.test.")
