"""Which chain `plan` finds, and what it says when there is none."""

from pathlib import Path

import pytest

from driftcheck.runtime.transport import free_ports
from tests.plan.charts import THREE_APIS, fields, plan, serve, texts, way, widgets
from tests.support import gitops, programs
from tests.support.build import commit, crd, packaged, result, results, run, widget, write

OLD, BOTH, NEW = widgets("v1alpha1"), widgets("v1alpha1", "v1"), widgets("v1")


def test_a_chain_can_need_two_versions_in_between(web):
    chart = serve(web, THREE_APIS)
    found = plan(f"{chart}@1.0.0", chart)
    assert way(found) == ["2.0.0", "3.1.0", "4.0.0"]
    assert found["hops"][0]["steps"] == []
    assert "from v1alpha1 to v1beta1" in texts(found["hops"][1])
    assert "from v1beta1 to v1." in texts(found["hops"][2])
    assert found["furthest"] == "2.0.0"


def test_few_of_many_versions_are_fetched(web):
    releases = {f"1.{minor}.0": OLD if minor < 20 else BOTH if minor < 23 else NEW for minor in range(64)}
    chart = serve(web, releases)
    assert way(plan(f"{chart}@1.0.0", chart)) == ["1.22.0", "1.63.0"]
    assert len({each.path for each in web.requests if each.path.endswith(".tgz")}) <= 9


@pytest.mark.parametrize(
    "broken",
    [
        None,
        {"templates/crd.yaml": '{{ fail "broken" }}'},
        {"templates/none.yaml": ""},
        widgets("v1alpha1", "v1", scope="Cluster"),
        widgets("v1alpha1", "v1", x={"type": "text"}),
    ],
    ids=["missing", "not rendered", "without its CRD", "another scope", "invalid"],
)
def test_a_broken_release_is_passed_over_and_named(web, broken):
    chart = serve(web, {"1.0.0": OLD, "2.0.0": BOTH, "2.1.0": broken, "3.0.0": NEW})
    found = plan(f"{chart}@1.0.0", chart)
    assert way(found) == ["2.0.0", "3.0.0"]
    assert [each["version"] for each in found["skipped"]] == ["2.1.0"]


def test_a_release_that_drops_a_field_by_mistake_is_avoided(web):
    whole, trimmed = fields("a", "b"), fields("a")
    releases = {"1.0.0": widgets("v1alpha1", x=whole), "2.0.0": widgets("v1alpha1", "v1", x=whole)}
    chart = serve(web, releases | {"2.1.0": widgets("v1alpha1", "v1", x=trimmed), "3.0.0": widgets("v1", x=whole)})
    found = plan(f"{chart}@1.0.0", chart)
    assert (way(found), found["furthest"]) == (["2.0.0", "3.0.0"], "2.0.0")


def test_a_bridge_that_bisection_misses_is_found(web):
    chart = serve(
        web, {"1.0.0": OLD, "1.1.0": OLD, "1.2.0": NEW, "1.3.0": BOTH, "1.4.0": NEW, "1.5.0": NEW, "2.0.0": NEW}
    )
    assert way(plan(f"{chart}@1.0.0", f"{chart}@2.0.0")) == ["1.3.0", "2.0.0"]
    chart = serve(web, {"3.0.0": OLD, "3.1.0": OLD, "3.2.0": NEW, "3.3.0": BOTH, "4.0.0": NEW})
    assert way(plan(f"{chart}@3.0.0", chart)) == ["3.3.0", "4.0.0"]


@pytest.mark.parametrize(
    ("last", "why"), [(NEW, "stored as v1alpha1"), (widgets("v1alpha1", scope="Cluster"), "scope")]
)
def test_there_can_be_no_way(web, last, why):
    chart = serve(web, {"1.0.0": OLD, "1.1.0": OLD, "2.0.0-rc.1": BOTH, "2.0.0": last})
    found = plan(f"{chart}@1.0.0", chart, code=1)
    assert (found["hops"], found["furthest"]) == ([], "1.1.0")
    assert why in found["obstacles"][0]


def test_the_newest_version_needs_no_upgrade_and_a_prerelease_must_be_named(web):
    chart = serve(web, {"0.9.0": OLD, "1.0.0": OLD, "2.0.0-rc.1": BOTH})
    assert "installed already" in run("plan", f"{chart}@1.0.0", chart, code=0).stdout
    assert way(plan(f"{chart}@1.0.0", f"{chart}@2.0.0-rc.1")) == ["2.0.0-rc.1"]
    assert "only forward" in plan(f"{chart}@1.0.0", f"{chart}@0.9.0", code=2)["error"]


def test_a_chart_without_versions_is_refused():
    assert "no list of versions" in run("plan", "old", "new", code=2).stderr


def test_a_dropped_field_matters_only_if_an_object_may_have_it(web):
    chart = serve(web, {"1.0.0": crd(fields("a", "b")), "1.1.0": crd(fields("a", "b")), "2.0.0": crd(fields("a"))})
    unknown = plan(f"{chart}@1.0.0", chart)
    assert (unknown["furthest"], ".spec.x.b" in texts(unknown["hops"][0])) == ("1.1.0", True)
    spared = plan(f"{chart}@1.0.0", chart, "--stored", write("a.yaml", widget({"a": "1"})))
    assert (spared["furthest"], spared["hops"][0]["steps"]) == ("2.0.0", [])
    harmed = plan(f"{chart}@1.0.0", chart, "--stored", write("b.yaml", widget({"b": "1"})))
    assert (harmed["furthest"], "Widget w loses .spec.x.b" in texts(harmed["hops"][0])) == ("1.1.0", True)


def test_a_changed_crds_directory_is_work_by_hand(web):
    chart = serve(web, {"1.0.0": OLD, "1.1.0": OLD, "2.0.0": BOTH}, "crds")
    found = plan(f"{chart}@1.0.0", chart, "--set", "password=hunter2hunter2")
    assert (way(found), found["furthest"]) == (["2.0.0"], "1.1.0")
    assert "hunter2" not in str(found)
    assert "complete each --set" in found["notes"][-1]


def test_diff_points_to_a_plan_that_runs(web):
    chart = serve(web, THREE_APIS)
    (remedy,) = result("diff", f"{chart}@1.0.0", chart, "--namespace", "ops", code=1)["remedies"]
    assert "1.0.0 -> 2.0.0 -> 3.1.0 -> 4.0.0" in run(*remedy["command"][1:], code=0).stdout


def test_the_step_that_moves_manifests_runs_migrate(web):
    chart = serve(web, {"1.0.0": OLD, "2.0.0": BOTH, "3.0.0": NEW})
    path = write("apps/w.yaml", widget("a") | {"apiVersion": "example.test/v1alpha1"})
    (command,) = plan(f"{chart}@1.0.0", chart, "--manifests", "apps")["hops"][1]["steps"][0]["commands"]
    run(*command[1:], code=0)
    assert "example.test/v1\n" in Path(path).read_text()


def test_gitops_points_to_a_plan_in_a_registry():
    (port,) = free_ports(1)
    with programs.serving(["crane", "registry", "serve", f"--address=127.0.0.1:{port}"], port) as host:
        for number, body in {"1.0.0": OLD, "2.0.0+build.1": BOTH, "3.0.0": NEW}.items():
            programs.push(host, write("chart.tgz", packaged({"templates/c.yaml": body}, version=number)))
        Path("chart.tgz").unlink()
        for number in ("1.0.0", "3.0.0"):
            for path, content in gitops.flux_oci(f"oci://{host}/charts", "widget", number).items():
                write(path, content)
            commit()
        (remedy,) = (each for pin in results("gitops", "--base", "HEAD~1", code=1) for each in pin["remedies"])
        text = run(*remedy["command"][1:], code=0).stdout
    assert "1.0.0 -> 2.0.0+build.1 -> 3.0.0" in text
