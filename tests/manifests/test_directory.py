"""--manifests as they will be applied, and a kustomization with helmCharts as a source."""

import os

import pytest

from tests.support.build import STRING, as_yaml, chart, commit, crd, obj, publish, widget, write
from tests.support.gitops import errors, flux_kustomization, put, results, run

CRD = crd(obj(["a"], a=STRING, m={"type": "integer"}))
FLUX_SOURCE = {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmRepository", "metadata": {"name": "r"}}


def lint(path, code):
    return results("lint", write("crd.yaml", CRD), "--manifests", path, code=code)[0]


@pytest.mark.parametrize("path", ["apps", "apps/prod", "apps/prod/kustomization.yaml"])
def test_a_patch_is_no_object_of_its_own(path):
    put(
        {
            "apps/base/kustomization.yaml": {"resources": ["w.yaml"]},
            "apps/base/w.yaml": widget({"a": "a"}),
            "apps/prod/kustomization.yaml": {"resources": ["../base"], "patches": [{"path": "patch.yaml"}]},
            "apps/prod/patch.yaml": widget({"m": 1}),
        }
    )
    assert lint(path, 0)["objects_tried"] == 1
    write("apps/prod/patch.yaml", widget({"m": "many"}))
    assert errors(lint(path, 1)) == [("object-rejected", "Widget w", "apps/prod/patch.yaml:7")]
    write("apps/prod/patch.yaml", "- op: nonsense\n")
    assert "cannot be built" in lint(path, 2)["error"]


def test_a_charts_directory_is_rendered():
    chart("mine", {"templates/w.yaml": as_yaml(widget({"a": "a", "b": "{{ .Chart.Name }}"})) + b"{{/* a comment */}}"})
    assert errors(lint("mine", 1)) == [("object-pruned", "Widget w", "mine/templates/w.yaml:8")]


def test_fluxs_variables_are_filled_in_or_unchecked():
    write("ops/objects/w.yaml", widget({"a": "a", "m": "${NUMBER}"}))
    write("ops/source.yaml", FLUX_SOURCE)
    assert lint("ops", 0)["unchecked"][0]["what"] == "value"
    for number, code in (("3", 0), ("three", 1)):
        write("ops/all.yaml", flux_kustomization("all", "./objects", postBuild={"substitute": {"NUMBER": number}}))
        assert lint("ops", code)["unchecked"] == []


@pytest.mark.parametrize("path", ["ops/objects/w.yaml", "ops/objects", "ops/built"])
def test_a_variable_is_plain_text_unless_the_repository_has_flux_fill_it_in(path):
    manifest = widget({"a": "a", "m": "${HOME}"})
    put({"ops/objects/w.yaml": manifest, "ops/built/w.yaml": manifest})
    write("ops/built/kustomization.yaml", {"resources": ["w.yaml"]})
    commit("ops")
    assert errors(lint(path, 1))[0][:2] == ("object-rejected", "Widget w")
    write("ops/clusters/all.yaml", flux_kustomization("all", "./"))
    assert errors(lint(path, 1))[0][:2] == ("object-rejected", "Widget w")
    write("ops/clusters/all.yaml", flux_kustomization("all", "./", postBuild={"substitute": {"HOME": "1"}}))
    assert [gap["what"] for gap in lint(path, 0)["unchecked"]] == ["value"]


def test_appended_objects_in_a_kustomization_are_all_tried():
    write("app/kustomization.yaml", {"resources": ["w.yaml"]})
    write("app/w.yaml", as_yaml(widget({}, "first")) + as_yaml(widget({"a": "a"})))
    assert errors(lint("app", 1)) == [("object-rejected", "Widget first", "app/w.yaml:6")]
    write("app/w.yaml", "apiVersion: v1\nkind: List\nitems: [{kind: Widget}]\nitems: []\n")
    assert "w.yaml:4 may hide an object" in lint("app", 2)["error"]


def test_a_kustomization_with_helm_charts_is_a_source(web):
    repository = publish(web, [("1.10.0", "1", CRD)]).removeprefix("helm:").removesuffix("/widget")
    chart("base/charts/local", {"crds/c.yaml": crd(plural="gadgets")})
    charts = [{"name": "widget", "repo": repository, "version": "1.10.0"}, {"name": "local", "includeCRDs": True}]
    patch = '[{"op": "add", "path": "/spec/scope", "value": "Nowhere"}]'
    put({"base/kustomization.yaml": {"helmCharts": charts}, "overlay/kustomization.yaml": {"resources": ["../base"]}})
    assert results("lint", "overlay", code=0)[0]["crds"] == ["gadgets.example.test", "widgets.example.test"]
    put(
        {
            "overlay/kustomization.yaml": {
                "resources": ["../base"],
                "patches": [{"patch": patch, "target": {"name": "w.*"}}],
            }
        }
    )
    assert "Nowhere" in run("lint", "overlay", "--offline", code=1).stdout
    assert os.listdir("base/charts") == ["local"]


@pytest.mark.parametrize("more", [{}, {"app/kustomization.yaml": {"resources": ["w.yaml", "listed"]}}])
def test_objects_in_hidden_and_oddly_named_files_are_listed(more):
    put({f"app/{name}": widget({"a": "a"}, name[-3:]) for name in ("w.yaml", "listed", ".old/a.yml", "w.txt")} | more)
    (gap,) = lint("app", 0)["unchecked"]
    assert "app/.old/a.yml" in gap["detail"] and "app/w.txt" in gap["detail"]
    assert ("app/listed" in gap["detail"]) == (not more)
