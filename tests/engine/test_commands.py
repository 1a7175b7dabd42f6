"""--base, the checklist and --why on small charts."""

from tests.support.build import (
    BARE,
    FREE,
    STRING,
    as_yaml,
    chart,
    commit,
    crd,
    git,
    obj,
    packaged,
    publish,
    result,
    rules,
    run,
    write,
)

SIDES = ("--release", "release.yaml", "--chart", "chart")
RELEASE = ("--release", "github:acme/widget")


def test_base_counts_only_what_the_change_introduces():
    write("release.yaml", crd(obj(a=STRING, b=STRING, c=STRING)))
    commit(tag="before-the-chart")
    chart("chart", {"crds/c.yaml": crd(obj(b=STRING, c=STRING))})
    commit()
    git("switch", "-qc", "change")
    write("chart/crds/c.yaml", b"# Every line moves.\n" + as_yaml(crd(obj(b=STRING, c=STRING))))
    assert "Not counted: 1 finding" in run("check", *SIDES, "--base", "main", code=0).stdout
    write("chart/crds/c.yaml", crd(obj(c=STRING)))
    assert [finding["path"] for finding in result("check", *SIDES, "--base", "main", code=1)["findings"]] == [
        ".spec.x.b"
    ]
    assert len(result("check", *SIDES, "--base", "before-the-chart", code=1)["findings"]) == 2
    assert "fetch-depth" in run("check", *SIDES, "--base", "nowhere", code=2).stderr
    assert git("status", "--porcelain") == "M chart/crds/c.yaml"


def test_base_sees_a_bumped_app_version_with_a_forgotten_copy(github):
    github.release("acme/widget", "v1.0.0", {"crds.yaml": as_yaml(crd(BARE))})
    github.release("acme/widget", "v2.0.0", {"crds.yaml": as_yaml(crd(FREE))})
    chart("chart", {"crds/c.yaml": crd(BARE)})
    commit()
    chart("chart", {}, app="2.0.0")
    assert rules(result("check", *RELEASE, "--chart", "chart", "--base", "HEAD", code=1)) == [
        "preserve-unknown-fields-lost"
    ]


def test_the_checklist_as_a_task_list_with_manual_steps(github):
    github.release("acme/widget", "v1.0.0", {"crds.yaml": as_yaml(crd(FREE))})
    arguments = ("checklist", *RELEASE, "--chart", chart("chart", {"crds/c.yaml": crd(FREE)}), "--format", "markdown")
    text = run(*arguments, "--previous", chart("previous", {"crds/c.yaml": crd(BARE)}), code=0).stdout
    assert (
        text.count("- [x] ") == 6 and "```sh\nkubectl apply --server-side --force-conflicts -f crds/c.yaml\n```" in text
    )
    assert "- [ ] The upgrade is safe (**skipped**): no previous chart" in run(*arguments, code=0).stdout
    assert (
        "- [ ] The upgrade is safe (**failed**)"
        in run(*arguments, "--previous", chart("older", {"templates/c.yaml": crd(FREE)}), code=1).stdout
    )


def test_the_checklist_does_what_it_can_without_a_release(github):
    found = result("checklist", *RELEASE, "--chart", chart("chart", {"crds/c.yaml": crd({})}), code=2)
    assert [item["outcome"] for item in found["checklist"]] == [
        "failed",
        "skipped",
        "failed",
        "passed",
        "skipped",
        "passed",
    ]


def test_why_names_the_nearest_earlier_release_also_behind_a_url(github, web):
    schemas = {
        "1.0.0": obj(a=STRING),
        "1.1.0": obj(a=STRING, b=STRING),
        "1.2.0": obj(a=STRING, b=STRING, c=STRING, d=STRING, e=STRING),
    }
    for version, schema in schemas.items():
        github.release("acme/widget", f"operator-v{version}", {"crds.yaml": as_yaml(crd(schema))})
        web.files[f"/{version}.yaml"] = as_yaml(crd(schema))
    source = publish(web, [(version, version, crd(obj(a=STRING, b=STRING, z=STRING))) for version in schemas])
    text = run(
        "check", "--release", "github:acme/widget@operator-v{version}", "--chart", source, "--why", code=1
    ).stdout
    assert "this is nearest to operator-v1.1.0's file" in text
    (cause,) = result("check", "--release", web.url + "/{version}.yaml", "--chart", source, "--why")["causes"]
    assert (cause["matches"]["source"], cause["exact"]) == (web.url + "/1.1.0.yaml", False)


def test_a_side_without_crds_gets_a_hint_that_fits():
    values = "crds: {job: {privileged: false}, gateway: {enabled: false}}\n"
    assert "Try --set crds.gateway.enabled=true.\n" in run("lint", chart("c", {"values.yaml": values}), code=2).stderr
    write("k/kustomization.yaml", "resources: [map.yaml]\n")
    write("k/map.yaml", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m"}})
    write("k/unlisted.yaml", crd())
    assert "Only what its kustomization lists was read" in run("lint", "k", code=2).stderr


def test_the_advice_names_the_charts_directory_where_there_is_one():
    write("release.yaml", as_yaml(crd(), crd(plural="gadgets")))
    files = {"crds/c.yaml": crd()}
    sources = {chart("c", files): "c", write("c.tgz", packaged(files)): "CHART_DIR", "c/crds/c.yaml": "CHART_DIR"}
    for source, named in sources.items():
        said = run("check", "--release", "release.yaml", "--chart", source, code=1).stdout
        assert f"driftcheck sync --release release.yaml --chart {named}\n" in said


def test_a_git_source_as_previous_is_the_newest_earlier_tag():
    sides = ("--release", write("release.yaml", crd(BARE)), "--chart", "chart", "--previous", "git:.#chart")
    commit(tag="v9.0.0")
    for tag, number, schema in (("v5.0.0", "0.1.0", BARE), ("v6.0.0", "0.2.0", FREE), ("v7.0.0", "0.3.0", BARE)):
        chart("chart", {"templates/c.yaml": crd(schema)}, version=number)
        commit(tag=tag)
    upgrade = result("checklist", *sides, code=1)["checklist"][4]
    assert upgrade["outcome"] == "failed" and "0.2.0" in upgrade["detail"]
    git("tag", "-d", "v5.0.0", "v6.0.0")
    assert result("checklist", *sides, code=0)["checklist"][4]["outcome"] == "skipped"
