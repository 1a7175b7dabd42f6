import os
from pathlib import Path

import pytest

from driftcheck.config.loading import load_config
from tests.support.build import BARE, FREE, as_yaml, chart, commit, crd, git, packaged, result, run, write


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
    assert "Left out charts/plain" in words and "orphan: its release is not confirmed" in words
    assert Path("driftcheck.toml").read_text().count("# guessed") == 2
    assert "uses: acme/driftcheck@v1" in Path(".github/workflows/driftcheck-schedule.yml").read_text()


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
    assert len(os.listdir(".github/workflows")) == 3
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


def test_a_dependencys_crds_get_its_own_upstream(github):
    github.release("other/part", "v3.0.0", {"crds.yaml": as_yaml(crd(plural="parts"))})
    home = "home: https://github.com/other/part\n"
    part = packaged({"crds/c.yaml": crd(plural="parts")}, name="part", version="3.0.0", app="3.0.0", extra=home)
    dependency = "dependencies: [{name: part, version: 3.0.0, repository: 'https://charts.example.test'}]\n"
    chart("chart", {"crds/c.yaml": crd(), "charts/part-3.0.0.tgz": part}, extra=dependency)
    write("config/crd/c.yaml", crd())
    assert guessed() == ["config/crd", "github:other/part@{dependency.part}"]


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
    assert "app-version" not in Path(".github/workflows/driftcheck-sync.yml").read_text()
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
    assert os.listdir(".github/workflows") == ["driftcheck-gitops.yml"] and not os.path.exists("driftcheck.toml")
