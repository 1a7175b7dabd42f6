"""Which chart checklist takes for the one that users upgrade from."""

import re
import shutil

import pytest

from tests.support.build import STRING, chart, commit, crd, git, obj, packaged, publish, result, write

A, AB, ABC, OTHER = (crd(obj(**dict.fromkeys(names, STRING))) for names in ("a", "ab", "abc", "abcd"))
PUBLISHED = [("1.0.0", "1.0.0", A), ("1.1.0", "1.1.0", AB), ("2.0.0", "2.0.0", ABC)]
SIDES = ("--release", "crds.yaml", "--chart", "chart")


def make_chart(version, app, body, at="chart"):
    write("crds.yaml", body)
    chart(at, {"templates/crd.yaml": body}, version=version, app=app)


def upgrade(*arguments, code=None):
    return result("checklist", *arguments, code=code)["checklist"][4]["detail"]


def previous_version(source):
    return re.search(r"[ @v-](\d\.\d\.\d)", upgrade(*SIDES, "--previous", source))[1]


@pytest.fixture(params=["helm", "git", "github"])
def source(request, web, github):
    if request.param == "helm":
        return publish(web, PUBLISHED)
    for version, app, body in PUBLISHED:
        if request.param == "git":
            make_chart(version, app, body)
            commit(tag=f"v{version}")
        else:
            archive = packaged({"templates/crd.yaml": body}, version=version, app=app)
            github.release("acme/charts", f"widget-{version}", {f"widget-{version}.tgz": archive})
    return "git:.#chart" if request.param == "git" else "github:acme/charts#widget-*.tgz"


def test_users_upgrade_from_the_newest_chart_unless_this_is_a_patch_of_an_older_line(source):
    expected = {
        "not yet raised": ("2.0.0", "3.0.0", OTHER, "2.0.0"),
        "published as it is": ("2.0.0", "2.0.0", ABC, "1.1.0"),
        "lagging behind": ("1.1.0", "1.1.0", OTHER, "2.0.0"),
        "never raised in git": ("0.3.0", "2.0.0", OTHER, "2.0.0"),
        "a patch of an older line": ("1.0.1", "1.0.0", OTHER, "1.0.0"),
        "an older line with a newer operator": ("1.1.0", "1.1.1", OTHER, "1.1.0"),
    }
    for situation, (version, app, body, previous) in expected.items():
        make_chart(version, app, body)
        assert previous_version(source) == previous, situation


@pytest.mark.parametrize("source", ["git"], indirect=True)
def test_a_maintenance_branch_is_of_its_own_line_before_its_version_is_raised(source):
    git("switch", "-qc", "release-1.1", "v1.1.0")
    make_chart("1.1.0", "1.1.0", A)
    assert "1.1.0: pruned" in upgrade(*SIDES, "--previous", source, code=1)


def test_a_chart_that_moved_is_compared_with_what_it_was():
    make_chart("1.0.0", "1.0.0", AB, at="old/place")
    commit()
    shutil.rmtree("old")
    make_chart("1.1.0", "1.1.0", A)
    assert ".spec.x.b" in upgrade(*SIDES, "--base", "HEAD", code=1)


def test_a_chart_outside_git_is_not_its_own_base(tmp_path_factory):
    make_chart("1.0.0", "1.0.0", A, at=(elsewhere := tmp_path_factory.mktemp("built")))
    commit()
    assert "Give --previous" in upgrade("--release", "crds.yaml", "--chart", str(elsewhere), "--base", "HEAD", code=2)


def test_the_published_chart_stands_in_for_one_that_is_broken_at_the_base(web):
    make_chart("2.1.0", "2.0.0", A)
    write("chart/templates/broken.yaml", "{{ nothing }}")
    previous = publish(web, PUBLISHED)
    write("driftcheck.toml", f'[[target]]\nchart = "chart"\nrelease = "crds.yaml"\nprevious = "{previous}"\n')
    commit()
    write("chart/templates/broken.yaml", "")
    assert "2.0.0, counting what is new since HEAD: pruned" in upgrade("--base", "HEAD", code=1)
