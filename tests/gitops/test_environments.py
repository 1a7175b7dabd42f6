"""Environments: those that an app-of-apps chart's values files suggest, and those that the config declares."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.support.build import STRING, as_yaml, chart, crd, obj, packaged, publish, widget, write
from tests.support.gitops import application, at_base, errors, helmfile, pins, put, review, run, umbrella

WIDE, NARROW = crd(obj(a=STRING, b=STRING)), crd(obj(b=STRING))
OPTIONAL_WIDGET = b"{{ if .Values.widget }}\n%b{{ end }}" % as_yaml(widget({"a": "a"}))
URL = "https://charts.example.test"


@pytest.fixture
def url(web):
    publish(web, [("1.0.0", "1.0.0", WIDE), ("2.0.0", "2.0.0", NARROW)])
    return f"{web.url}/charts"


def app_of_apps(url, **files):
    """Writes the chart `root`, which pins the operator and deploys the chart `shop`."""
    operator = application("operator", source={"repoURL": url, "chart": "widget", "targetRevision": "VERSION"})
    shop = application("shop", source={"path": "shop", "helm": {"valueFiles": ["values-ENV.yaml"]}})
    text = as_yaml(operator, shop).decode().replace("VERSION", "{{ .Values.version }}")
    chart("root", {"templates/apps.yaml": text.replace("ENV", "{{ .Values.env }}")} | files, name="root")
    chart("shop", {"templates/w.yaml": OPTIONAL_WIDGET, "values-prod.yaml": {"widget": True}}, name="shop")


def environment(name, version="1.0.0"):
    return {f"values-{name}.yaml": {"env": name, "version": version}}


def listed(*arguments):
    return json.loads(run("gitops", *arguments, "--list", "--format", "json", code=0).stdout)


@pytest.mark.parametrize(("name", "code"), [("prod", 1), ("test", 0)])
def test_an_app_of_apps_chart_is_read_once_for_each_values_file(url, name, code):
    app_of_apps(url, **environment("prod"), **environment("test"))
    write("shop/values-test.yaml", {"widget": False})
    at_base({"other.yaml": widget({"b": "b"})})
    put({f"root/{file}": values for file, values in environment(name, "2.0.0").items()})
    (result,) = review(code=code)
    assert [rule for rule, _, _ in errors(result)] == ["object-pruned"] * code


def test_default_values_count_as_an_environment_only_if_they_are_complete():
    app_of_apps(URL, **environment("test", "2.0.0"))
    assert [(pin["cluster"], pin["version"]) for pin in pins()] == [("test", "2.0.0")]
    write("root/values.yaml", {"env": "prod", "version": "1.0.0"})
    assert {(pin["cluster"], pin["version"]) for pin in pins()} == {(None, "1.0.0"), ("test", "2.0.0")}


def test_a_file_that_the_charts_own_templates_read_is_no_environment():
    note = '{{/* {{ .Files.Get "operator-values.yaml" }} */}}'
    app_of_apps(URL, **environment("prod"), **{"operator-values.yaml": {"a": 1}, "templates/_own.tpl": note})
    assert [pin["cluster"] for pin in pins()] == ["prod"] and listed()["unread"] == []


def test_a_chart_whose_values_file_is_chosen_outside_is_a_root():
    app_of_apps(URL, **environment("prod"))
    first = application("root", source={"path": "root", "helm": {"valueFiles": ["values-{{ .Values.env }}.yaml"]}})
    chart("bootstrap", {"templates/root.yaml": first}, name="bootstrap")
    assert [(pin["cluster"], pin["version"]) for pin in pins()] == [("prod", "1.0.0")]


def test_values_that_nothing_uses_are_a_gap_until_an_environment_names_them(url):
    chart("shop", {"templates/w.yaml": OPTIONAL_WIDGET, "values-prod.yaml": {"widget": True}}, name="shop")
    at_base(umbrella(url, "widget", "1.0.0"), {"other.yaml": widget({"b": "b"})})
    put(umbrella(url, "widget", "2.0.0"))
    assert "shop/values-prod.yaml: nothing in the repository uses" in json.dumps(review(code=2))
    write("driftcheck.toml", '[[environment]]\nname = "prod"\nvalues = ["values-prod.yaml"]\ndeployer = "argocd"\n')
    (result,) = review(code=1)
    assert [rule for rule, _, _ in errors(result)] == ["object-pruned"]
    assert [(pin["cluster"], pin["deployer"]) for pin in pins()] == [("prod", "argocd")]


def test_values_by_path_are_layered_on_the_root():
    app_of_apps(URL)
    put({"config/common.yaml": {"env": "prod", "version": "1.0.0"}, "config/eu.yaml": {"version": "3.0.0"}})
    table = '[[environment]]\nname = "eu"\nroot = "root"\nvalues = ["config/common.yaml", "config/eu.yaml"]\n'
    write(".github/driftcheck.toml", table)
    found = listed()
    assert [(pin["cluster"], pin["version"]) for pin in found["pins"]] == [("eu", "3.0.0")] and not found["unread"]


def test_declaring_one_of_a_helmfiles_environments_hides_no_other():
    state = helmfile(URL, "widget", "{{ .Values.v }}")["helmfile.yaml"]
    environments = {"environments": {name: {"values": [{"v": "1.0.0"}]} for name in ("prod", "test")}}
    put({"helmfile.yaml": [environments, state], "newer.yaml": {"v": "2.0.0"}})
    write("driftcheck.toml", '[[environment]]\nname = "prod"\nvalues = ["./newer.yaml"]\n')
    assert {(pin["cluster"], pin["version"]) for pin in pins()} == {("prod", "2.0.0"), ("test", "1.0.0")}


@pytest.mark.parametrize(("settings", "code"), [("", 1), ("helm = 4", 0), ('kube_version = "1.25.0"', 0)])
def test_the_versions_of_helm_and_kubernetes_decide_the_verdict(web, settings, code):
    twice = b'{{ if semverCompare ">=1.28-0" .Capabilities.KubeVersion.Version }}\n%b{{ end }}' % as_yaml(WIDE)
    web.files["/w.tgz"] = packaged({"templates/a.yaml": WIDE, "templates/b.yaml": twice})
    web.files["/index.yaml"] = as_yaml({"entries": {"widget": [{"version": "1.0.0", "urls": ["w.tgz"]}]}})
    put(umbrella(web.url, "widget", "1.0.0") | {"driftcheck.toml": f'[[environment]]\nname = "prod"\n{settings}\n'})
    run("gitops", code=code)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('root = "root"', "needs a name"),
        ('name = "a"\nroot = "gone"', "has the root gone, which does not exist"),
        ('name = "a"\nroot = "root"\nvalues = ["./gone.yaml"]', "which do not exist"),
        ('name = "a"\nroot = "/"', "outside the checkout"),
        ('name = "a"\nhelm = 2', "Use one of 3, 4"),
        ('name = "a"\n[[environment]]\nname = "a"', "two environments named 'a'"),
    ],
)
def test_a_faulty_environment_is_an_error(keys, words):
    app_of_apps(URL)
    write("driftcheck.toml", f"[[environment]]\n{keys}\n")
    assert words in run("gitops", "--list", code=2).stderr


def test_init_proposes_environments_that_leave_no_values_unused():
    app_of_apps(URL, **environment("prod"))
    chart("apps/widget", {"templates/w.yaml": OPTIONAL_WIDGET, "values-edge.yaml": {"widget": True}})
    assert "Wrote 2 environments" in run("init", code=0).stderr
    assert tomllib.loads(Path("driftcheck.toml").read_text())["environment"] == [
        {"name": "edge", "root": "apps/widget", "values": ["values-edge.yaml"]},
        {"name": "prod", "root": "root", "values": ["values-prod.yaml"]},
    ]
    assert listed()["unread"] == []
