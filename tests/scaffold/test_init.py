import os
from pathlib import Path

import pytest
import yaml

from driftcheck.config.loading import load_config
from tests.rollout.test_operator_setup import role, rule
from tests.support.build import BARE, FREE, as_yaml, chart, commit, crd, git, packaged, result, run, write

WORKFLOW = Path(".github/workflows/driftcheck.yml")


def jobs():
    return list(yaml.safe_load(WORKFLOW.read_text())["jobs"])


@pytest.fixture
def hosted(tmp_path_factory, monkeypatch):
    """A directory that git takes for github.com."""
    top = tmp_path_factory.mktemp("hosted")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{top.as_uri()}/.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/")
    return top


def test_init_finds_the_upstream_the_asset_and_the_switch(github):
    github.release(
        "acme/widget",
        "v1.0.0",
        {"a-crds-1.0.0.yaml": as_yaml(crd(BARE, plural="others"), crd()), "b-crds.yaml": as_yaml(crd(FREE))},
    )
    files = {
        "values.yaml": "installDefinitions: false\n",
        "templates/c.yaml": b"{{- if .Values.installDefinitions }}\n" + as_yaml(crd()) + b"{{- end }}",
    }
    chart(
        "charts/widget",
        files,
        extra="home: https://github.com/acme/helm-charts\nsources: [https://github.com/acme/widget.git]\n",
    )
    chart("charts/plain", {}, name="plain")
    chart("charts/orphan", {"crds/c.yaml": crd()}, name="orphan")
    words = run("init", "--action", "acme/driftcheck@v1", code=0).stderr
    (target,) = load_config("driftcheck.toml").targets
    assert (target.release[0].text, target.values.set) == (
        "github:acme/widget#a-crds-{version}.yaml",
        ("installDefinitions=true",),
    )
    assert (
        "no target: charts/plain" in words
        and "orphan: its release is not confirmed" in words.partition("Wrote .git")[2]
    )
    assert Path("driftcheck.toml").read_text().count("# guessed") == 3
    assert "uses: acme/driftcheck@v1" in WORKFLOW.read_text()


def test_init_in_an_operators_own_repository_takes_its_kustomization():
    chart("deploy/widget", {"crds/c.yaml": crd()})
    write("config/crd/bases/c.yaml", crd())
    write("config/crd/kustomization.yaml", "resources: [bases/c.yaml]\n")
    write("api/crds/other.yaml", crd(plural="others"))
    write("a/testdata/crds/c.yaml", crd())
    run("init", "--config", "ci/driftcheck.toml", code=0)
    assert 'release = "../config/crd"  # guessed' in Path("ci/driftcheck.toml").read_text()
    assert result("check", "--config", "ci/driftcheck.toml", code=0)["crds_compared"] == 1


def test_init_takes_config_crd_from_git_where_the_release_has_no_asset(github, hosted):
    github.release("acme/widget", "v1.0.0", {})
    write(hosted / "acme/widget/config/crd/c.yaml", crd())
    commit(hosted / "acme/widget", tag="v1.0.0")
    chart("chart", {"crds/c.yaml": crd()}, extra="home: https://github.com/acme/widget\n")
    run("init", code=0)
    assert str(load_config("driftcheck.toml").targets[0].release[0]) == "git:https://github.com/acme/widget#config/crd"


def test_init_never_overwrites():
    write("driftcheck.toml", "# mine\n")
    write(".github/workflows/driftcheck-release.yml", "# mine\n")
    assert "never overwrites" in run("init", code=2).stderr
    run("init", "--workflows", code=0)
    assert jobs() == ["pull-request", "schedule"]
    assert (
        Path("driftcheck.toml").read_text()
        == Path(".github/workflows/driftcheck-release.yml").read_text()
        == "# mine\n"
    )


def guessed(*arguments):
    """The releases of the one target that init writes, which must then pass unedited."""
    run("init", *arguments, code=0)
    assert result("check", code=0)["uncompared"] == []
    return [source.text for source in load_config("driftcheck.toml").targets[0].release]


@pytest.mark.parametrize(
    ("values", "extra", "expected"),
    [
        ("image: {repository: quay.io/acme/engine}\n", "", "github:acme/engine"),
        ("a: {image: ghcr.io/acme/engine, tag: v2.0.0}\n", "", "github:acme/engine@{values.a.tag}"),
        ("", "home: https://github.com/acme/engine-helm-charts\n", "github:acme/engine"),
        ("", "sources: [https://github.com/acme/docs, https://github.com/acme/engine]\n", "github:acme/engine"),
    ],
)
def test_what_a_chart_says_about_itself_leads_to_its_upstream(github, values, extra, expected):
    github.release("acme/docs", "v1.0.0", {"crds.yaml": as_yaml(crd(plural="others"))})
    for tag in ("v1.0.0", "v2.0.0"):
        github.release("acme/engine", tag, {"crds.yaml": as_yaml(crd())})
    chart("chart", {"crds/c.yaml": crd(), "values.yaml": values}, extra=extra)
    assert guessed() == [expected]
    assert load_config("driftcheck.toml").targets[0].upstream_changes == "note"


@pytest.mark.parametrize(("number", "expected"), [("3.0.0", "part"), ("0.7.0", "part.app_version")])
def test_a_dependencys_crds_get_its_own_upstream(github, number, expected):
    github.release("other/part", "v3.0.0", {"crds.yaml": as_yaml(crd(plural="parts"))})
    home = "home: https://github.com/other/part\n"
    part = packaged({"crds/c.yaml": crd(plural="parts")}, name="part", version=number, app="3.0.0", extra=home)
    dependency = f"dependencies: [{{name: part, version: {number}, repository: 'https://charts.example.test'}}]\n"
    chart("chart", {"crds/c.yaml": crd(), f"charts/part-{number}.tgz": part}, extra=dependency)
    write("config/crd/c.yaml", crd())
    assert guessed() == ["config/crd", f"github:other/part@{{dependency.{expected}}}"]


@pytest.mark.parametrize(("tag", "is_found"), [("v1.0.0", True), ("v7.0.0", False)])
def test_a_comment_says_where_the_crds_of_this_version_are_from(github, tag, is_found):
    github.release("acme/engine", "v1.0.0", {"crds.yaml": as_yaml(crd())})
    comment = f"# https://raw.githubusercontent.com/acme/engine/{tag}/crds/c.yaml\n"
    chart("chart", {"crds/c.yaml": comment.encode() + as_yaml(crd())})
    assert ("github:acme/engine has" in run("init", code=0).stderr) == is_found


def test_a_single_file_is_preferred_to_the_examples_around_it():
    chart("chart", {"crds/c.yaml": as_yaml(crd(), crd(plural="parts"))})
    write("deploy/examples/crds.yaml", crd())
    write("deploy/examples/part.yaml", crd(plural="parts"))
    write("deploy/examples/kustomization.yaml", "resources: [crds.yaml]\n")
    assert guessed() == ["deploy/examples/crds.yaml", "deploy/examples/part.yaml"]


def test_a_release_that_is_given_is_tried_too(github):
    github.release("acme/engine", "v1.0.0", {"crds.yaml": as_yaml(crd())})
    chart("chart", {"crds/c.yaml": crd()})
    assert "Nothing was written" in run("init", "--release", "github:acme/gone", code=2).stderr
    assert guessed("--release", "github:acme/engine") == ["github:acme/engine"]


def test_a_guess_that_failed_is_said_and_commented_out():
    chart("chart", {"crds/c.yaml": crd()}, extra="home: https://github.com/acme/gone\n")
    assert "not confirmed" in run("init", code=0).stderr
    assert '# release = "github:acme/gone"  # not confirmed' in Path("driftcheck.toml").read_text()
    run("check", code=2)


def test_what_init_writes_stops_a_field_that_leaves_both_sides():
    chart("chart", {"templates/c.yaml": crd(FREE)})
    write("config/crd/c.yaml", crd(FREE))
    commit(tag="v1.0.0")
    run("init", "--workflows", code=0)
    assert "app-version" not in WORKFLOW.read_text() and "sync" in jobs()
    commit()
    git("switch", "-qc", "change")
    chart("chart", {"templates/c.yaml": crd(BARE)}, version="1.1.0")
    write("config/crd/c.yaml", crd(BARE))
    run("check", code=0)
    for flags in ((), ("--base", "main")):
        assert result("checklist", *flags, code=1)["checklist"][4]["outcome"] == "failed"


def test_a_repository_of_pins_is_offered_gitops():
    source = {"repoURL": "https://charts.example.test", "chart": "keda", "targetRevision": "2.14.0"}
    application = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "keda"}}
    write("apps/keda.yaml", application | {"spec": {"source": source}})
    commit()
    assert "driftcheck gitops --base" in run("init", "--workflows", code=0).stderr
    assert jobs() == ["gitops"] and "cron" not in WORKFLOW.read_text() and not os.path.exists("driftcheck.toml")


def test_values_are_taken_or_stood_in_for_and_a_chart_that_fails_is_said_last():
    write("config/crd/c.yaml", crd())
    chart("a", {"crds/c.yaml": crd(), "templates/n.yaml": '# {{ required "Name it!" .Values.cluster.name }}'}, name="a")
    chart("b", {"crds/c.yaml": crd(), "templates/n.yaml": '{{ if not .Values.on }}{{ fail "no" }}{{ end }}'}, name="b")
    write("a/values.yaml", "cluster: {}")
    last = run("init", "--workflows", code=0).stderr.splitlines()[-1]
    assert load_config("driftcheck.toml").targets[0].values.set == ("cluster.name=any-value",)
    assert last.startswith("Left out b") and "driftcheck init b --config more.toml" in last
    run("init", "b", "--config", "more.toml", "--set", "on=true", code=0)
    run("init", "b", "--config", "ci/more.toml", "--values", write("v.yaml", '"on": true'), code=0)
    for config in ("more.toml", "ci/more.toml"):
        run("check", "--config", config, code=0)


@pytest.mark.parametrize(
    ("values", "expected"),
    [("image: {repository: quay.io/else/op, tag: v2.0.0}", "{values.image.tag}"), ("", "{chart_version}")],
)
def test_a_chart_without_an_app_version(github, values, expected):
    for tag in ("v1.0.0", "v2.0.0"):
        github.release("acme/engine", tag, {"crds.yaml": as_yaml(crd())})
    chart("chart", {"crds/c.yaml": crd(), "values.yaml": values})
    write("chart/Chart.yaml", "apiVersion: v2\nname: widget\nversion: 1.0.0\nhome: https://github.com/acme/engine\n")
    assert guessed() == [f"github:acme/engine@{expected}"]


def test_a_released_chart_is_held_to_its_tag_and_its_next_release_to_the_working_tree():
    chart("chart", {"crds/c.yaml": crd(BARE)})
    write("config/crd/c.yaml", crd(BARE))
    commit(tag="v1.0.0")
    write("config/crd/c.yaml", crd(FREE))
    assert guessed() == ["git:.@{app_version}#config/crd"]
    for app, schema, code in (("1.1.0", BARE, 1), ("1.1.0", FREE, 0), ("0.9.0", FREE, 2)):
        chart("chart", {"crds/c.yaml": crd(schema)}, app=app)
        run("check", code=code)


@pytest.mark.parametrize(("moves_too", "expected"), [(True, "config/crd"), (False, "git:.@{app_version}#config/crd")])
def test_just_after_a_release_the_history_says_what_the_chart_follows(moves_too, expected):
    for number in range(4):
        text = as_yaml(crd()) + b"# %d" % number
        write("config/crd/c.yaml", text)
        chart("chart", {"crds/c.yaml": text if moves_too else crd()})
        commit()
    dependency = "dependencies: [{name: widget, version: 1.0.0, repository: 'file://../chart'}]\n"
    chart("operator", {}, name="operator", extra=dependency)
    commit(tag="v1.0.0")
    run("init", code=0)
    assert [target.release[0].text for target in load_config("driftcheck.toml").targets] == [expected] * 2


@pytest.mark.parametrize(
    "files",
    [
        {"deploy/crds.yaml": b"# Source: widget/crds/c.yaml\n" + as_yaml(crd())},
        {
            "deploy/crds.yaml": crd(),
            "Makefile": "OUT ?= deploy\nall:\n\thelm template x chart \\\n> $(OUT)/crds.yaml\n",
        },
        {"deploy/crds.yaml": crd(), "hack/gen.sh": 'TOP=$(git rev-parse x)\ncp "$TOP"/chart/crds/* "$TOP/deploy/"\n'},
    ],
)
def test_a_file_that_is_made_from_the_chart_is_no_reference(files):
    chart("chart", {"crds/c.yaml": crd()})
    for name, content in files.items():
        write(name, content)
    commit()
    assert guessed() == []
    assert [item["outcome"] for item in result("checklist", code=0)["checklist"][:3]] == ["skipped"] * 2 + ["passed"]
    run("sync", code=0)
    os.remove("driftcheck.toml")
    write("api/manifests/c.yaml", crd())
    write("hack/copy.sh", "cp api/manifests/* chart/crds/\n")
    assert guessed() == ["api/manifests/c.yaml"]


def test_a_chart_whose_copies_are_generated_may_still_have_an_upstream(github):
    github.release("acme/engine", "v1.0.0", {"crds.yaml": as_yaml(crd())})
    chart("chart", {"crds/c.yaml": crd()}, extra="home: https://github.com/acme/engine\n")
    write("deploy/crds.yaml", b"# Source: widget/crds/c.yaml\n" + as_yaml(crd()))
    assert guessed() == ["github:acme/engine"]


def test_charts_that_share_out_a_projects_crds_need_only_their_own():
    other_group = crd(plural="tools", group="other.test") | {"metadata": {"name": "tools.other.test"}}
    write("config/crd/c.yaml", as_yaml(crd(), crd(plural="parts"), other_group))
    write("config/rbac/role.yaml", role(rule("widgets parts")))
    chart("a", {"crds/c.yaml": crd(), "templates/r.yaml": role(rule())}, name="a")
    chart("b", {"crds/c.yaml": as_yaml(crd(plural="parts"), other_group)}, name="b")
    assert "check finds" not in run("init", code=0).stderr
    ignored = [(each.target, each.crd) for each in load_config("driftcheck.toml").ignores if each.rule == "crd-missing"]
    assert ignored == [("a", "*.other.test"), ("a", "parts.example.test"), ("b", "widgets.example.test")]
    run("checklist", "--fail-on", "warning", code=0)
    assert run("sync", code=0).stdout == ""


def test_a_crd_that_has_just_moved_to_another_chart_still_fails_the_upgrade():
    write("config/crd/c.yaml", both := as_yaml(crd(), crd(plural="parts")))
    chart("a", {"templates/c.yaml": both}, name="a")
    commit(tag="v1.0.0")
    chart("a", {"templates/c.yaml": crd()}, name="a", version="2.0.0", app="2.0.0")
    chart("b", {"templates/c.yaml": crd(plural="parts")}, name="b")
    run("init", code=0)
    findings = result("checklist", "a", code=1)["findings"]
    assert [each["rule"] for each in findings if not each["ignored"]] == ["crd-deleted-on-upgrade"]


def test_a_chart_with_the_same_crds_lends_its_upstream_and_excuses_no_missing_one(github):
    both = as_yaml(crd(), crd(plural="parts"))
    github.release("acme/engine", "v1.0.0", {"crds.yaml": both})
    chart("a", {"crds/c.yaml": crd()}, name="widget-crds")
    chart("b", {"crds/c.yaml": both}, extra="home: https://github.com/acme/engine\n")
    assert "widget-crds: check finds 1 error" in run("init", code=0).stderr
    config = load_config("driftcheck.toml")
    assert [target.release[0].text for target in config.targets] == ["github:acme/engine"] * 2 and not config.ignores


def test_a_released_chart_and_the_next_each_get_the_crds_beside_them():
    for top in (".", "packaging"):
        chart(f"{top}/helm/widget", {"crds/c.yaml": crd()})
        write(f"{top}/install/c.yaml", crd())
    commit()
    run("init", code=0)
    releases = [target.release[0].text for target in load_config("driftcheck.toml").targets]
    assert releases == ["install/c.yaml", "packaging/install/c.yaml"]


def test_a_chart_that_is_released_under_another_name_is_upgraded_from_those_tags():
    write("config/crd/c.yaml", crd())
    for number, tag in (("0.1.0", "v5.0.0"), ("0.2.0", "suite-0.2.0"), ("0.3.0", "other-9.0.0")):
        chart("chart", {"crds/c.yaml": crd()}, version=number)
        commit(tag=tag)
    run("init", code=0)
    assert load_config("driftcheck.toml").targets[0].previous.text == "git:.@suite-{chart_version}#chart"
    assert result("checklist", code=0)["checklist"][4]["detail"].endswith(" 0.2.0")


def test_a_pin_in_a_charts_documents_brings_no_gitops_job():
    source = {"repoURL": "https://charts.example.test", "chart": "widget", "targetRevision": "1.0.0"}
    application = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "widget"}}
    write("docs/argo.yaml", application | {"spec": {"source": source}})
    write("config/crd/c.yaml", crd())
    chart("chart", {"crds/c.yaml": crd()})
    commit()
    assert "pinned" not in run("init", "--workflows", code=0).stderr and "gitops" not in jobs()
