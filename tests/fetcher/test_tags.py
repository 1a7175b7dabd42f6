"""Tags with a prefix, placeholders in Chart.yaml, and versions that a chart holds in its values and dependencies."""

import os
from pathlib import Path

import pytest

from driftcheck import versions
from driftcheck.fetcher.tags import find_tag_series
from tests.support.build import STRING, as_yaml, chart, commit, crd, git, obj, packaged, result, results, run, write

A, AB, ABC = (crd(obj(**dict.fromkeys(names, STRING))) for names in ("a", "ab", "abc"))
RELEASE = ("--release", "github:acme/widget")


@pytest.mark.parametrize(
    "parts",
    ["|v1.2.3", "op-|1.0.0", "chart-|v1.2.3", "flux2-|2.18.3", "oauth2-proxy-|7.1.0-rc.1", "helm/k8s/|v1", "|latest"],
)
def test_a_tag_is_split_before_its_version(parts):
    assert versions.split_tag(parts.replace("|", "")) == tuple(parts.split("|"))


@pytest.mark.parametrize(
    ("tags", "written", "name", "expected"),
    [
        ("v5.0.0 op-1.0.0 op-crds-2.0.0 api/v5.0.0", None, "op", "op-1.0.0 v5.0.0"),
        ("v5.0.0 op-1.0.0", None, None, "v5.0.0"),
        ("db-1.0.0 my-op-helm-chart-2.0.0", None, "my-op", "my-op-helm-chart-2.0.0"),
        ("v5.0.0 chart-v1.2.3", None, "op", "chart-v1.2.3 v5.0.0"),
        ("odd-1.0.0", None, "op", "odd-1.0.0"),
        ("odd-1.0.0 even-2.0.0", None, "op", ""),
        ("odd-v1.0.0 op-2.0.0", "odd-v{version}", "op", "odd-v1.0.0"),
        ("odd-1.0.0 op-2.0.0 v3.0.0", "v{chart_version}", "op", "v3.0.0"),
    ],
)
def test_which_tags_are_meant(tags, written, name, expected):
    assert [
        tag for series in find_tag_series(tags.split(), written, name) for tag in series.values()
    ] == expected.split()


def pairs(*arguments, code=0):
    found = results("history", *arguments, code=code)
    return [(each["candidate"]["version"], each["reference"]["version"], each["status"]) for each in found]


def upgrade(*arguments, code=0):
    return result("checklist", *arguments, code=code)["checklist"][4]["detail"]


@pytest.mark.parametrize("prefix", ["widget-", "chart-v"])
def test_history_and_previous_among_the_tags_of_several_charts(github, prefix):
    commit(tag=prefix + "0.0.9")
    for number, app, body in (("0.1.0", "1.0.0", A), ("0.2.0", "2.0.0", A), ("0.10.0", "2.0.0", AB)):
        github.release("acme/widget", f"v{app}", {"crds.yaml": as_yaml(AB if app == "2.0.0" else A)})
        chart("charts/dir", {"templates/c.yaml": body}, version=number, app=app)
        commit(tag=prefix + number)
        git("tag", f"widget-crds-9.{number[2:]}")
    expected = [("0.1.0", "v1.0.0", "pass"), ("0.2.0", "v2.0.0", "fail"), ("0.10.0", "v2.0.0", "pass")]
    assert pairs(*RELEASE, "--chart", "charts/dir", code=1) == expected
    remote = f"git:{Path.cwd().as_uri()}@{prefix}{{chart_version}}#charts/dir"
    assert pairs(*RELEASE, "--chart", remote, "--versions", ">=0.3") == expected[2:]
    for previous in ("git:.#charts/dir", remote):
        assert " 0.2.0" in upgrade(*RELEASE, "--chart", "charts/dir", "--previous", previous)


def test_a_previous_chart_among_github_releases(github):
    github.release("acme/widget", "v1.0.0", {"crds.yaml": as_yaml(A)})
    for number in ("0.1.0", "0.2.0", "0.3.0"):
        archive = packaged({"templates/c.yaml": A}, version=number)
        github.release("acme/charts", f"widget-{number}", {f"widget-{number}.tgz": archive})
        github.release("acme/charts", f"other-{number}", {})
    charts = "github:acme/charts#widget-*.tgz"
    assert "0.2.0" in upgrade(
        *RELEASE, "--chart", chart("c", {"templates/c.yaml": A}, version="0.3.0"), "--previous", charts
    )


def test_the_history_of_a_local_chart_reads_its_own_crds_at_each_tag():
    for number, ours, theirs in (("1.0.0", A, A), ("1.1.0", A, AB), ("1.2.0", ABC, ABC)):
        chart("chart", {"crds/c.yaml": ours}, version=number, app=number)
        write("config/crd/c.yaml", theirs)
        commit(tag=f"v{number}")
    write("driftcheck.toml", '[[target]]\nname = "w"\nchart = "chart"\nrelease = "config/crd"\n')
    os.chdir("config")
    assert pairs("w", code=1) == [("1.0.0", "v1.0.0", "pass"), ("1.1.0", "v1.1.0", "fail"), ("1.2.0", "v1.2.0", "pass")]


@pytest.mark.parametrize("placeholder", ["v0.0.0", "0.0.1"])
def test_the_tag_decides_where_the_versions_are_placeholders(github, placeholder):
    for tag, body in (("v1.0.0", A), ("v1.1.0", AB), ("v2.0.0", ABC)):
        github.release("acme/widget", tag, {"crds.yaml": as_yaml(body)})
        chart("chart", {"templates/c.yaml": body}, version=placeholder, app=placeholder)
        commit(tag=tag)
    assert pairs(*RELEASE, "--chart", "git:.#chart") == [(tag, tag, "pass") for tag in ("v1.0.0", "v1.1.0", "v2.0.0")]
    git("switch", "-qc", "release-1.1", "v1.1.0")
    sides = (*RELEASE, "--chart", "chart")
    assert " v1.0.0" in upgrade(*sides, "--previous", "git:.#chart")
    write("chart/templates/c.yaml", A)
    assert " v1.1.0: pruned" in upgrade(*sides, "--previous", "git:.#chart", code=1)
    commit()
    assert result("check", *sides, code=1)["reference"]["version"] == "v1.1.0"
    result("check", *sides, "--base", "HEAD", code=0)


def test_a_real_first_version_is_no_placeholder_and_one_without_a_tag_is_named(github):
    github.release("acme/widget", "v0.1.0", {"crds.yaml": as_yaml(A)})
    chart("chart", {"crds/c.yaml": A}, version="0.1.0", app="0.1.0")
    assert (
        "placeholder" in run("check", *RELEASE, "--chart", chart("p", {"crds/c.yaml": A}, app="0.0.0"), code=2).stderr
    )
    commit(tag="v0.1.0")
    commit(tag="v0.2.0")
    assert result("check", *RELEASE, "--chart", "chart", code=0)["reference"]["version"] == "v0.1.0"


def test_a_shallow_clone_is_not_taken_for_a_project_without_releases():
    chart("origin/chart", {"crds/c.yaml": A})
    commit("origin", tag="v1.0.0")
    commit("origin")
    git("clone", "-q", "--depth=1", Path("origin").absolute().as_uri(), "clone")
    sides = ("--release", "clone/chart/crds", "--chart", "clone/chart", "--previous", "git:clone#chart")
    assert "fetch-depth: 0" in upgrade(*sides, code=2)


def test_versions_from_the_values_and_the_dependencies(github):
    for tag in ("v1.10", "v2.0.0", "v3.0.0"):
        github.release("acme/widget", tag, {"crds.yaml": as_yaml(A)})
    files = {
        "crds/c.yaml": A,
        "values.yaml": "image: {tag: 1.10, none: ''}\npinned: v2.0.0@sha256:00\n",
        "charts/sub-3.0.0.tgz": packaged({"values.yaml": "tag: v2.0.0\n"}, name="sub", version="3.0.0"),
    }
    chart("c", files, extra="dependencies: [{name: sub, alias: my-sub, version: ^3}]\n")

    def check(placeholder, *more):
        return result("check", "--chart", "c", "--release", f"github:acme/widget@{{{placeholder}}}", *more)

    expected = {"values.image.tag": "v1.10", "values.pinned": "v2.0.0", "values.my-sub.tag": "v2.0.0"}
    for placeholder, tag in (expected | {"dependency.sub": "v3.0.0", "dependency.my-sub": "v3.0.0"}).items():
        assert check(placeholder)["reference"]["version"] == tag
    assert "no such value, or it is empty" in check("values.image.none")["error"]
    assert "no such dependency" in check("dependency.other")["error"]


def test_a_tag_that_has_only_the_template_of_its_chart_yaml():
    chart("chart", {"templates/c.yaml": A}, version="v0.0.0", app="v0.0.0")
    Path("chart/Chart.yaml").rename("chart/Chart.template.yaml")
    commit(tag="v1.2.0")
    assert result("lint", "git:.@v1.2.0#chart", code=0)["candidate"]["version"] == "v1.2.0"
