"""Charts that hold their CRDs twice: what init writes for them, and what check says."""

import pytest

from driftcheck.config.loading import load_config
from tests.support.build import BARE, FREE, as_yaml, chart, crd, result, results, run, write

GOOD, STALE = as_yaml(crd(FREE)), as_yaml(crd(BARE))
SUBCHART = "dependencies: [{name: crds, version: 1.0.0, condition: crds.plain}]\n"
FILES_GET = b'{{ if .Values.full }}{{ .Files.Get "b.yaml" }}{{ else }}{{ .Files.Get "a.yaml" }}{{ end }}'


def guarded(condition, text):
    return b"{{- if %b }}\n%b{{- end }}\n" % (condition.encode(), text)


@pytest.mark.parametrize(
    ("files", "settings", "stale"),
    [
        (
            {
                "values.yaml": "crds: {plain: false}",
                "templates/c.yaml": guarded("not .Values.crds.plain", b'{{ .Files.Get "c.yaml" }}'),
                "c.yaml": GOOD,
                "charts/crds/Chart.yaml": "apiVersion: v2\nname: crds\nversion: 1.0.0\n",
                "charts/crds/crds/c.yaml": STALE,
            },
            ("crds.plain=true",),
            "charts/crds/crds/c.yaml",
        ),
        ({"templates/c.yaml": FILES_GET, "a.yaml": GOOD, "b.yaml": STALE}, ("full=true",), "b.yaml"),
        (
            {
                "values.yaml": "mode: full",
                "templates/c.yaml": guarded('eq .Values.mode "full"', GOOD)
                + b"---\n"
                + guarded('eq .Values.mode "slim"', STALE),
            },
            ("mode=slim",),
            "templates/c.yaml",
        ),
        (
            {
                "values.yaml": "first: true\nsecond: false",
                "templates/a.yaml": guarded(".Values.first", GOOD),
                "templates/b.yaml": guarded(".Values.second", STALE),
            },
            ("second=true", "first=false"),
            "templates/b.yaml",
        ),
    ],
)
def test_each_copy_is_listed_until_it_has_a_target(files, settings, stale):
    write("config/crd/c.yaml", GOOD)
    chart("chart", files, extra=SUBCHART if "charts/crds/Chart.yaml" in files else "")
    (gap,) = result("check", "--chart", "chart", "--release", "config/crd", code=0)["unchecked"]
    assert gap["what"] == "copy" and stale in gap["detail"]
    run("init", code=0)
    assert [target.values.set for target in load_config("driftcheck.toml").targets] == [(), settings]
    first, second = results("check", code=1)
    assert first["findings"] == first["unchecked"] == second["unchecked"] == []
    assert [finding["location"]["file"] for finding in second["findings"]] == [stale]
    assert result("check", "widget", code=0)["unchecked"] == []


def test_a_copy_that_lacks_a_whole_crd_fails():
    both = as_yaml(crd(), crd(plural="gadgets"))
    write("config/crd/c.yaml", both)
    files = {
        "templates/a.yaml": guarded("not .Values.slim", both),
        "templates/b.yaml": guarded(".Values.slim", as_yaml(crd())),
    }
    chart("chart", files)
    run("init", code=0)
    assert [finding["rule"] for finding in results("check", code=1)[1]["findings"]] == ["crd-missing"]


def test_a_chart_and_its_own_crd_chart_are_one_copy():
    write("config/crd/c.yaml", GOOD)
    chart("charts/apis", {"templates/c.yaml": GOOD}, name="apis")
    dependency = "dependencies: [{name: apis, version: 1.0.0, repository: 'file://../apis', condition: crds.enabled}]\n"
    chart("charts/widget", {"values.yaml": "crds: {enabled: false}"}, extra=dependency)
    run("init", code=0)
    run("check", "--fail-on", "warning", code=0)
    write("charts/apis/templates/c.yaml", STALE)
    run("sync", "--write", code=0)
    run("check", code=0)


@pytest.mark.parametrize(
    "files", [{"crds/c.yaml": STALE}, {"templates/t.yaml": '{{ .Files.Get "files/c.yaml" }}', "files/c.yaml": STALE}]
)
def test_an_aliased_subchart_is_no_second_copy(files):
    chart("chart", {}, extra="dependencies: [{name: apis, version: 1.0.0, alias: other}]\n")
    chart("chart/charts/apis", files, name="apis")
    found = result("check", "--chart", "chart", "--release", write("release.yaml", GOOD), code=1)
    assert found["unchecked"] == [] and found["findings"][0]["location"]["file"] == f"charts/apis/{list(files)[-1]}"
