import io
import os
import zipfile

import pytest

import driftcheck
from driftcheck.fetcher.kinds import load_source_class, parse_source
from driftcheck.fetcher.local import LocalPath
from tests.support.build import BARE, FREE, as_yaml, chart, commit, crd, error, git, result, rules, tgz, write

GOOD = as_yaml(crd(FREE))
PATCH = (
    "- op: add\n  path: "
    "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/x/x-kubernetes-preserve-unknown-fields\n  "
    "value: true\n"
)
KUSTOMIZED = {
    "config/base/kustomization.yaml": "resources: [crd.yaml]\n",
    "config/base/crd.yaml": crd(BARE),
    "config/crd/kustomization.yaml": {
        "resources": ["../base"],
        "patches": [{"path": "patch.yaml", "target": {"kind": "CustomResourceDefinition"}}],
    },
    "config/crd/patch.yaml": PATCH,
}


def against_good(source):
    return driftcheck.diff(write("good.yaml", GOOD), source)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("github:kedacore/keda@v2.14.0#keda-*-crds.yaml", ("github", "kedacore/keda", "v2.14.0", "keda-*-crds.yaml")),
        ("github:ghe.example.test/o/r", ("github", "ghe.example.test/o/r")),
        ("helm:https://me:pw@h.test/charts/keda/@2.14.0", ("helm", "https://me:pw@h.test/charts/keda", "2.14.0")),
        ("oci://127.0.0.1:5000/charts/name:1.2.3", ("oci", "oci://127.0.0.1:5000/charts/name", "1.2.3")),
        ("git:git@h.test:org/repo@release/1.2#config/crd", ("git", "git@h.test:org/repo", "release/1.2", "config/crd")),
        ("git:.@main#charts/x", ("git", ".", "main", "charts/x")),
        ("https://h.test/pkg@1/crds.yaml", ("url", "https://h.test/pkg@1/crds.yaml")),
        ("kube:admin@prod", ("kube", "admin@prod")),
        (" C:\\charts\\x ", ("local", "C:\\charts\\x")),
    ],
)
def test_source_text(text, expected):
    kind = LocalPath if expected[0] == "local" else load_source_class(expected[0].replace("url", "https"))
    assert parse_source(text) == kind(*expected[1:])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("gihtub:o/r", "Did you mean 'github'"),
        ("github:keda", "github:OWNER/REPO"),
        ("github:o/r@", "no version"),
        ("helm:https://h.test", "CHART"),
        ("missing.yaml", "does not exist"),
        ("git:--upload-pack=touch owned", "not a valid source"),
        ("git:ext::sh -c touch% owned", "not a valid source"),
        ("git:.@--output=owned", "not a valid source"),
        ("kube:--kubeconfig=x", "not a valid source"),
        ("crds-{version}.yaml", "{version}"),
    ],
)
def test_a_bad_source_says_what_to_write(text, words):
    assert words in error(against_good(text))
    assert not os.path.exists("owned")


def test_directories_archives_urls_and_standard_input(web):
    files = {"top/a/crd.YML": GOOD, "top/a/README.md": "# [", "top/a/.hidden.yaml": "[", "top/b/crd.yaml": crd(BARE)}
    for name, content in files.items():
        write(name, content)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("top/a/crd.yaml", GOOD)
    web.files["/v1/crds.tgz"] = tgz(files)
    write("x.zip", zipped.getvalue())
    for source in (
        "top/a",
        "top#a",
        "top#a/*.YML",
        write("x.tgz", tgz(files)) + "#a",
        "x.tgz#top/a/crd.YML",
        "x.zip",
        f"{web.url}/v1/crds.tgz#a",
    ):
        assert rules(against_good(source)) == []
    assert (
        rules(driftcheck.check(web.url + "/v{version}/crds.tgz#a", chart("chart", {"crds/c.yaml": GOOD}, app="v1")))
        == []
    )
    assert rules(result("diff", "good.yaml", "-", stdin=as_yaml(crd(BARE)), code=1)) == ["preserve-unknown-fields-lost"]


def test_a_side_with_nothing_in_it_is_an_error():
    os.mkdir("empty")
    chart("charts/one", {"crds/c.yaml": GOOD})
    assert "no CRDs" in error(against_good("empty"))
    assert "no CRDs" in error(against_good(write("blank.yaml", "")))
    assert "holds a chart in one" in error(against_good("charts"))
    assert "damaged" in error(against_good(write("cut.tgz", tgz({"a.yaml": GOOD})[:-20])))


def test_kustomize_applies_the_patches_on_disk_in_an_archive_and_in_git():
    for name, content in KUSTOMIZED.items():
        write(f"repo/{name}", content)
    commit("repo", tag="v1.0.0")
    write("repo.tgz", tgz({f"repo-1.0.0/{name}": content for name, content in KUSTOMIZED.items()}))
    for source in ("repo/config/crd", "repo.tgz#config/crd", "git:repo@v1.0.0#config/crd"):
        assert rules(against_good(source)) == []
    assert rules(against_good("repo/config/base")) == ["preserve-unknown-fields-lost"]
    write("repo/config/crd/patch.yaml", "- op: nonsense\n")
    assert "kustomize could not build" in error(against_good("repo/config/crd"))


def test_a_fetched_kustomization_cannot_reach_outside_or_connect_offline(web):
    write("outside/kustomization.yaml", "resources: []\n")
    assert "leaves" in error(
        against_good(write("k.tgz", tgz({"kustomization.yaml": f"resources: ['{os.path.abspath('outside')}']\n"})))
    )
    write("remote/kustomization.yaml", f"resources: ['{web.url}/crd.yaml']\n")
    assert "--offline" in error(driftcheck.lint("remote", offline=True))
    assert web.requests == []


@pytest.mark.parametrize("prefix", ["git:", "git:file://"])
def test_git_at_a_tag_branch_or_commit(prefix):
    write("repo/crds/c.yaml", GOOD)
    chart("repo/charts/w", {"crds/c.yaml": GOOD})
    commit("repo", tag="v1.0.0")
    first = git("rev-parse", "HEAD", at="repo")
    write("repo/crds/c.yaml", crd(BARE))
    commit("repo")
    url = prefix + os.path.abspath("repo")
    report = driftcheck.check(url + "#crds", url + "@main#charts/w")
    assert (rules(report), report.results[0].reference.version) == ([], "v1.0.0")
    assert rules(against_good(f"{url}@{first}#crds/*.yaml")) == []
    assert rules(against_good(url + "#crds/c.yaml")) == ["preserve-unknown-fields-lost"]
    assert rules(driftcheck.check(url + "#crds", "repo/charts/w", offline=True)) == []
    assert "v1.0.0" in error(against_good(url + "@v9#crds"))
    assert "no nowhere" in error(against_good(url + "#nowhere"))
    assert "leaves" in error(against_good(url + "#../.."))
    assert git("status", "--porcelain", at="repo") == ""


def test_inside_a_git_hook_the_users_index_is_left_alone(monkeypatch):
    write("crds/c.yaml", GOOD)
    commit(tag="v1")
    write("staged", "")
    git("add", "staged")
    monkeypatch.setenv("GIT_INDEX_FILE", os.path.abspath(".git/index"))
    monkeypatch.setenv("GIT_DIR", os.path.abspath(".git"))
    assert rules(driftcheck.diff("git:.@v1#crds", "crds")) == []
    assert git("status", "--porcelain") == "A  staged"


def test_links_may_cross_a_checkout_but_not_leave_it():
    write("repo/config/c.yaml", GOOD)
    write("secret.yaml", GOOD)
    chart("repo/chart", {".helmignore": "ignored/\n", "ignored/keep": ""})
    os.symlink("../config", "repo/chart/crds")
    os.symlink(os.path.abspath("secret.yaml"), "repo/chart/ignored/link")
    assert "leaves" in error(against_good("repo/chart"))
    commit("repo")
    assert rules(against_good("repo/chart")) == rules(against_good("git:repo#chart")) == []
    os.symlink(os.path.abspath("secret.yaml"), "repo/config/link.yaml")
    commit("repo")
    for source in ("repo/chart", "git:repo#chart", "git:repo#config", "git:repo#config/link.yaml"):
        assert "leaves" in error(against_good(source))
