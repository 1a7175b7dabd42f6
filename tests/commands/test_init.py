import os
from pathlib import Path

import pytest

from driftcheck.targets.config import load_config
from tests.support.build import BARE, FREE, as_yaml, chart, commit, crd, result, run, write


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
