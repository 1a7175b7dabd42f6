"""Helm's own files, read without running helm."""

import json

import pytest
import yaml

from driftcheck.errors import CheckError, NotFoundError
from driftcheck.helm.chart_values import effective_values
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.helm.crds_directory import read_crds_file
from driftcheck.helm.given_values import hide_values, values_in_setting
from driftcheck.helm.index import read_entries
from driftcheck.helm.switches import find_crd_switches
from driftcheck.normalizer.documents import DocumentReader
from tests.support.build import as_yaml, crd

INDEX = {
    "apiVersion": "v1",
    "entries": {
        "widget-extra": [{"version": "9.0.0", "urls": ["extra.tgz"]}],
        "widget": [{"version": "1.0.0", "appVersion": "1.10", "urls": ["a.tgz", "b.tgz"]}, {"version": "0.9.0"}],
        "zebra": [{"version": "8.0.0", "urls": ["zebra.tgz"]}],
    },
}


def test_an_unquoted_version_keeps_its_trailing_zero():
    assert read_chart_yaml({"Chart.yaml": b"name: w\nversion: 1.0.0\nappVersion: 1.10\n"})[:3] == ("w", "1.0.0", "1.10")


def test_a_broken_chart_yaml_is_named_with_its_line():
    with pytest.raises(CheckError, match=r"Chart\.yaml:2 cannot be read"):
        read_chart_yaml({"Chart.yaml": b"name: w\nversion: a: b\n"})


@pytest.mark.parametrize(
    "text",
    [
        yaml.safe_dump(INDEX),
        yaml.safe_dump(INDEX, line_break="\r\n"),
        yaml.safe_dump(INDEX, indent=4),
        yaml.safe_dump(INDEX, default_flow_style=True),
        json.dumps(INDEX),
    ],
    ids=["helm", "crlf", "indented", "flow", "json"],
)
def test_every_layout_of_an_index_gives_the_same_entries(text):
    assert read_entries(text.encode(), "widget") == [{"version": "1.0.0", "appVersion": "1.10", "url": "a.tgz"}]
    with pytest.raises(NotFoundError, match="Did you mean 'widget'"):
        read_entries(text.encode(), "widgit")


def test_a_web_page_is_no_index():
    with pytest.raises(CheckError, match="has no entries"):
        read_entries(b"<html>Sign in</html>", "widget")


def test_later_values_win_and_null_unsets():
    files = {
        "Chart.yaml": b"name: top\ndependencies: [{name: inner, alias: db}]\n",
        "values.yaml": b"db: {a: top, b: top, c: top, d: top}\n",
        "charts/inner/Chart.yaml": b"name: inner\n",
        "charts/inner/values.yaml": b"a: inner\ne: inner\n",
    }
    values = effective_values(files, [b"db: {b: file, c: file, d: null}\n"], ["db.c=set"])
    assert [values.get(f"db.{key}") for key in "abcde"] == ["top", "file", "set", None, "inner"]


def test_the_value_that_guards_a_crd_is_the_likeliest_switch():
    files = {
        "values.yaml": b"installCRDs: false\nsetup: false\ndebug: false\ncrds: {keep: true}\n",
        "templates/c.yaml": b"{{- if .Values.setup }}\n" + as_yaml(crd()) + b"{{- end }}\n",
    }
    assert find_crd_switches(files) == ["setup=true", "installCRDs=true"]


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (b"# Nothing yet.\n", "holds no object"),
        (b"a: b\n{{- if .Values.x }}\nc: d\n", "holds a template action"),
        (b"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "which no cluster serves"),
        (b"apiVersion: v1\nkind: ConfigMap\n", "with no name"),
    ],
)
def test_a_file_in_crds_that_would_stop_helm_says_why(data, fault):
    assert fault in read_crds_file(DocumentReader(), "crds/c.yaml", data)[1].reason


def test_a_crd_in_crds_has_no_fault():
    documents, fault = read_crds_file(DocumentReader(), "crds/c.yaml", as_yaml(crd()))
    assert ([document.body for document in documents], fault) == ([crd()], None)


@pytest.mark.parametrize(
    ("setting", "pairs"),
    [("a=1,b.c=2", [("a", "1"), ("b.c", "2")]), (r"a=1\,b=2", [("a", "1,b=2")]), ("a={x,y}", [("a", "{x,y}")])],
)
def test_one_set_flag_is_split_into_its_values(setting, pairs):
    assert values_in_setting(setting) == pairs


def test_an_error_names_the_key_and_not_the_value():
    error = hide_values("execution error: cannot use hunter2-xyzzy", {}, ["db.password=hunter2-xyzzy"], [])
    assert "hunter2" not in error and "db.password" in error
