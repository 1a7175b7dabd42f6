"""A change is reported with the objects that it reaches, though each of them can still be applied."""

import pytest

import driftcheck
from tests.rollout.parts import IN_V2, TEMPLATE, TWO_VERSIONS
from tests.support.build import STRING, chart, crd, obj, version, webhook, widget, write

PAIR = obj(a=STRING, b=STRING)
PREFERS_LESS = crd(versions=[version(PAIR), version(obj(a=STRING), "v2", storage=False)])
DEPRECATED = crd(versions=[version(deprecated=True), version(name="v2", storage=False)])
CONVERTED = TWO_VERSIONS | {
    "spec": TWO_VERSIONS["spec"] | {"conversion": webhook(service={"name": "hook", "namespace": "fixed"})}
}
SERVICE = {"templates/s.yaml": {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "hook"}}}


def diff(old, new, body, given="manifests", **options):
    objects = {given: [write("w.yaml", body)]}
    return driftcheck.diff(write("old.yaml", old), write("new.yaml", new), fail_on="affected", **objects, **options)


def diff_webhook(body, files=SERVICE, **options):
    old, new = chart("old", {TEMPLATE: TWO_VERSIONS}), chart("new", {TEMPLATE: CONVERTED} | files)
    return driftcheck.diff(old, new, manifests=[write("w.yaml", body)], fail_on="affected", **options)


def about_objects(report):
    return [(each.rule, each.severity, each.path) for each in report.results[0].findings if each.object]


def with_default(default):
    return crd(obj(a=STRING, b=STRING | {"default": default}))


EXAMPLES = {
    "object-harmed-by-kubectl": lambda: diff(crd(PAIR), PREFERS_LESS, widget({"b": "1"})),
    "object-defaulted": lambda: diff(crd(PAIR), with_default("new"), widget({})),
    "object-version-deprecated": lambda: diff(TWO_VERSIONS, DEPRECATED, widget("a")),
    "object-needs-missing-webhook": lambda: diff_webhook(IN_V2),
}


@pytest.mark.parametrize("given", ["manifests", "stored"])
def test_a_preferred_version_harms_only_the_objects_that_use_the_field(given):
    report = diff(crd(PAIR), PREFERS_LESS, widget({"a": "1", "b": "2"}), given)
    assert (about_objects(report), report.exit_code) == ([("object-harmed-by-kubectl", "error", ".spec.x.b")], 1)
    report = diff(crd(PAIR), PREFERS_LESS, widget({"a": "1"}), given)
    assert (about_objects(report), report.exit_code) == ([], 0)


def test_a_real_server_erases_and_defaults_as_reported(cluster):
    cluster.apply(crd(PAIR))
    assert cluster.kubectl("create", "-f", write("w.yaml", widget({"b": "2"}))).returncode == 0
    schema = obj(a=STRING | {"default": "new"}, b=STRING)
    new = crd(versions=[version(schema), version(obj(a=STRING), "v2", storage=False)])
    assert about_objects(driftcheck.diff("kube:", write("new.yaml", new), stored=["kube:"])) == [
        ("object-defaulted", "warning", ".spec.x.a"),
        ("object-harmed-by-kubectl", "error", ".spec.x.b"),
    ]
    cluster.apply(new)
    assert cluster.kubectl("label", "widget", "w", "a=b").returncode == 0
    assert cluster.call("GET", "/apis/example.test/v1/namespaces/default/widgets/w").body["spec"] == {"x": {"a": "new"}}


@pytest.mark.parametrize(
    ("old", "new", "x", "words"),
    [
        (crd(PAIR), with_default("new"), {}, 'gets "new": the new version adds'),
        (with_default("old"), with_default(""), {}, 'gets "" whenever it is created again'),
        (crd(PAIR), with_default("new"), {"b": "mine"}, None),
        (crd(PAIR), with_default(""), {}, None),
    ],
)
def test_a_default_is_shown_with_the_object_that_it_reaches(old, new, x, words):
    report = diff(old, new, widget(x))
    assert [words in each.message for each in report.results[0].findings if each.object] == [True] * bool(words)
    assert report.exit_code == 0


def test_a_deprecation_is_reported_when_it_is_new():
    report = EXAMPLES["object-version-deprecated"]()
    (finding,) = (each for each in report.results[0].findings if each.object)
    assert (finding.message, report.exit_code) == ("Widget w is written as v1, which is deprecated. Move it to v2.", 0)
    assert about_objects(diff(DEPRECATED, DEPRECATED, widget("a"))) == []
    assert about_objects(diff(TWO_VERSIONS, DEPRECATED, IN_V2)) == []


@pytest.mark.parametrize(
    ("body", "files", "namespace", "severity"),
    [
        (IN_V2, SERVICE, "other", "error"),
        (IN_V2, SERVICE, "fixed", None),
        (IN_V2, SERVICE, None, "warning"),
        (IN_V2, {}, "other", "warning"),
        (widget("a"), SERVICE, "other", None),
    ],
)
def test_an_object_that_needs_a_webhook_with_no_service(body, files, namespace, severity):
    expected = [("object-needs-missing-webhook", severity, "")] if severity else []
    assert about_objects(diff_webhook(body, files, namespace=namespace)) == expected
