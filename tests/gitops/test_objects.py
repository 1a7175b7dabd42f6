"""gitops --base: which of the repository's objects are tried, and how they are built first."""

import pytest

from tests.support import gitops
from tests.support.build import as_yaml, chart, git, widget
from tests.support.gitops import (
    at_base,
    errors,
    flux,
    flux_kustomization,
    manifest,
    put,
    review,
)
from tests.support.widget_charts import CHARTS, PRUNED, REFUSED, USES_A


@pytest.fixture
def url(web):
    return gitops.serve_charts(web, CHARTS)


def test_a_changed_object_is_tried_on_the_pin_that_defines_it(url, web):
    at_base(flux(url, "widget", "2.0.0"), flux(url, "plain", "1.0.0"), {"objects/w.yaml": widget({"b": "b"})})
    put(USES_A)
    (result,) = review(code=1)
    assert (result["target"], errors(result)) == ("widget", [REFUSED])
    put({"objects/w.yaml": [widget({"b": "b"}), manifest("other.test/v1", "Thing", "t")]})
    assert "Thing t: no pin here defines" in review(code=0)[0]["unchecked"][0]["detail"]


def test_objects_are_built_rendered_and_substituted_first(url):
    patch = widget({"a": "${WORD}", "m": "${NUMBER}"})
    files = {
        "cluster/objects.yaml": flux_kustomization(
            "o", "./objects", postBuild={"substitute": {"NUMBER": "3", "WORD": "w"}}
        ),
        "objects/kustomization.yaml": {
            "resources": ["w.yaml"],
            "patches": [{"path": "patch.yaml"}],
            "namespace": "own",
        },
        "objects/w.yaml": widget({"b": "b"}),
        "objects/patch.yaml": patch,
        "own/Chart.yaml": {"apiVersion": "v2", "name": "own", "version": "1.0.0"},
        "own/templates/w.yaml": as_yaml(widget({"a": "{{ .Chart.Name }}"}, "rendered")),
    }
    at_base(flux(url, "widget", "1.0.0"), files)
    put(flux(url, "widget", "2.0.0"))
    (result,) = review(code=1)
    assert sorted(errors(result)) == [
        ("object-pruned", "Widget own/w", "objects/patch.yaml:7"),
        ("object-pruned", "Widget rendered", "own/templates/w.yaml:7"),
    ]
    assert (result["objects_tried"], result["unchecked"]) == (2, [])


@pytest.mark.parametrize(
    "body", [widget({"m": "${ELSEWHERE}"}), widget({"m": "ENC[AES256_GCM,data:x]"}) | {"sops": {}}]
)
def test_what_only_the_cluster_knows_is_unchecked(url, body):
    at_base(flux(url, "widget", "1.0.0"))
    put(flux(url, "widget", "2.0.0") | {"w.yaml": body})
    assert ".spec.x.m was not checked" in review(code=0)[0]["unchecked"][0]["detail"]


@pytest.mark.parametrize("way", [flux, gitops.argocd, gitops.umbrella])
def test_an_object_in_another_pins_values_is_tried(url, way):
    def raw(body):
        return way(url, "plain", "1.0.0", {"extraObjects": [body]})

    at_base(way(url, "widget", "1.0.0"), raw(widget({"a": "a"})))
    put(way(url, "widget", "2.0.0"))
    assert [each[0] for each in errors(review(code=1)[0])] == ["object-pruned"]
    git("checkout", ".")
    put(raw(widget({"c": "c"})))
    assert [(each["target"], each["status"]) for each in review(code=1)] == [("plain", "pass"), ("widget", "fail")]


def test_a_variable_in_a_pins_values_is_plain_text_where_there_is_no_flux(url):
    at_base(gitops.argocd(url, "widget", "1.0.0"), gitops.argocd(url, "plain", "1.0.0"))
    put(gitops.argocd(url, "plain", "1.0.0", {"extraObjects": [widget({"m": "${HOME}"})]}))
    assert [each[0] for result in review(code=1) for each in errors(result)] == ["object-rejected"]


@pytest.mark.parametrize(
    "template",
    [
        '{{ if .Capabilities.APIVersions.Has "example.test/v1" }}\nOBJECT{{ end }}',
        '{{ if .Capabilities.APIVersions.Has "example.test/v1/Widget" }}\nOBJECT{{ end }}',
        "apiVersion: {{ .Values.group }}/v1\nREST",
    ],
)
def test_an_object_of_the_repositorys_own_chart_that_depends_on_the_cluster_or_a_value(url, template):
    text = as_yaml(widget({"a": "a"})).decode()
    filled = template.replace("OBJECT", text).replace("REST", text.partition("\n")[2])
    chart("mine", {"templates/w.yaml": filled, "values.yaml": "group: example.test\n"}, name="mine")
    at_base(flux(url, "widget", "1.0.0"))
    put(flux(url, "widget", "2.0.0"))
    assert [found[:2] for each in review(code=1) for found in errors(each)] == [PRUNED[:2]]
