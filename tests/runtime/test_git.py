"""--base and git: sources on the checkouts that CI systems make."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from driftcheck.config.target import Target
from driftcheck.engine.baseline import drop_known_findings
from driftcheck.engine.check_run import CheckRun
from driftcheck.fetcher.local import LocalPath
from driftcheck.inputs.request import DriftRequest
from driftcheck.model import Command, Finding
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.git import Repository
from tests.support.build import STRING, chart, commit, crd, git, obj, result, run, write

CHECK = ("check", "--release", "release.yaml", "--chart", "crds")


def history(at=".", *options):
    """main lacks the field a, and the branch then loses b."""
    git("init", "-q", *options, at)
    write(f"{at}/release.yaml", crd(obj(a=STRING, b=STRING, c=STRING)))
    write(f"{at}/crds/c.yaml", crd(obj(b=STRING, c=STRING)))
    commit(at, tag="v1.0.0")
    git("config", "uploadpack.allowFilter", "true", at=at)
    git("switch", "-qc", "change", at=at)
    write(f"{at}/crds/c.yaml", crd(obj(c=STRING)))
    commit(at)


def lost(*arguments, **environment):
    return [finding["path"] for finding in result(*arguments, code=1, **environment)["findings"]]


def only_b_is_new():
    assert lost(*CHECK, "--base", "main") == lost("diff", "git:.@main#crds", "crds") == [".spec.x.b"]
    assert "v1.0.0" in run("lint", "git:.@v9#crds", code=2).stderr


@pytest.mark.parametrize("option", ["--no-local", "--filter=blob:none", "--filter=tree:0"])
def test_a_clone_that_has_only_origins_main(option, monkeypatch):
    history("origin")
    git("clone", "-q", option, Path("origin").absolute().as_uri(), "clone")
    monkeypatch.chdir("clone")
    objects = sorted(Path(".git/objects").rglob("*"))
    only_b_is_new()
    assert sorted(Path(".git/objects").rglob("*")) == objects


def test_a_partial_clone_fetches_with_its_own_credentials_and_never_offline(web, monkeypatch):
    history("origin")
    git("clone", "-q", "--filter=blob:none", Path("origin").absolute().as_uri(), "clone")
    monkeypatch.chdir("clone")
    git("remote", "set-url", "origin", web.url + "/repo")
    git("config", f"http.{web.url}/.extraheader", "Authorization: basic s3cret")
    assert "--offline forbids" in run(*CHECK, "--base", "main", "--offline", code=2).stderr
    assert web.requests == []
    done = run(*CHECK, "--base", "main", code=2)
    assert "partial clone lacks" in done.stderr and "s3cret" not in done.stderr + done.log
    assert web.requests[0].headers["authorization"] == "basic s3cret"


def test_a_sha_256_repository():
    history(".", "--object-format=sha256")
    only_b_is_new()
    assert lost("diff", f"git:{Path.cwd().as_uri()}@v1.0.0#crds", "crds") == [".spec.x.b"]


@pytest.mark.parametrize(
    "variable, path", [("GIT_WORK_TREE", "."), ("GIT_COMMON_DIR", ".git"), ("GIT_OBJECT_DIRECTORY", ".git/objects")]
)
def test_a_hooks_variables_do_not_lead_into_the_users_repository(variable, path):
    history()
    files = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    assert lost(*CHECK, "--base", "main", **{variable: os.path.abspath(path)}) == [".spec.x.b"]
    assert {file: file.read_bytes() for file in files} == files
    assert not Path(".git/objects/info/alternates").exists()


def test_a_machine_without_git_is_told_to_install_it():
    history()
    command = [sys.executable, "-m", "driftcheck", "lint", "git:.#crds"]
    done = subprocess.run(command, env=os.environ | {"PATH": "nowhere"}, capture_output=True, text=True)
    assert done.returncode == 2 and "git is not on PATH. Install it." in done.stderr


def test_a_git_that_never_answers_is_stopped_at_the_time_limit():
    history()
    write("bin/git", "#!/bin/sh\nexec sleep 60\n")
    os.chmod("bin/git", 0o755)
    variables = {"PATH": f"{os.path.abspath('bin')}:{os.environ['PATH']}", "DRIFTCHECK_TIMEOUT": "1"}
    command = [sys.executable, "-m", "driftcheck", "lint", "git:.#crds"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=50)
    assert done.returncode == 2 and "git was stopped before it finished" in done.stderr


def test_a_scratch_clone_has_the_checkouts_remote_settings_exactly():
    history()
    settings = {
        "core.sshcommand": 'ssh -i "C:\\my keys\\" # ; \\',
        "credential.helper": ' !f() { echo "password=%s"; };\tf ',
        "http.http://[::1]:8080/a.b.extraheader": "",
        'url.git@example.test:é"/.insteadof': "gh:",
        "remote.origin.url": "https://example.test/a?b=c",
    }
    for key, value in {**settings, "credential.username": "two\nlines"}.items():
        git("config", key, value)
    with Runtime() as runtime:
        copy = Repository(runtime.programs, ".").scratch_clone(git("rev-parse", "HEAD"))
        assert {key: copy.setting(key) for key in settings} == settings


def test_a_git_setting_without_a_value_stays_true_in_a_scratch_clone():
    history()
    with open(".git/config", "a") as config:
        config.write("[http]\n\tsslVerify\n")
    with Runtime() as runtime:
        copy = Repository(runtime.programs, ".").scratch_clone(git("rev-parse", "HEAD"))
        assert git("config", "--type=bool", "http.sslVerify", at=copy.directory) == "true"


def test_a_linked_worktree_of_a_shallow_clone(monkeypatch):
    history("origin")
    git("clone", "-q", "--depth=1", "--no-single-branch", Path("origin").absolute().as_uri(), "clone")
    git("worktree", "add", "-q", "--detach", "../linked", at="clone")
    monkeypatch.chdir("linked")
    only_b_is_new()
    assert result("diff", "git:.@change#crds", "crds", code=0)["findings"] == []


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give files away")
def test_another_users_checkout_is_read_but_not_a_strangers_repository_above_ours():
    history()
    subprocess.run(["chown", "-R", "12345", "."], check=True)
    only_b_is_new()
    os.chown(".", 0, 0)
    assert "safe.directory" in run(*CHECK, "--base", "main", code=2).stderr


def test_a_merge_queue_names_its_base_in_the_event(tmp_path_factory):
    history()
    group = {"base_sha": git("rev-parse", "main"), "base_ref": "refs/heads/main"}
    event = write(tmp_path_factory.mktemp("event") / "event.json", json.dumps({"merge_group": group}))
    for base in ("origin/", *group.values()):
        assert lost(*CHECK, "--base", base, GITHUB_EVENT_PATH=event) == [".spec.x.b"]


def with_main_moved_on():
    """After the branch has left it, main loses b too. Its tip would hide what the branch did."""
    history("origin")
    git("switch", "-q", "main", at="origin")
    write("origin/crds/c.yaml", crd(obj(c=STRING, later=STRING)))
    commit("origin")
    git("switch", "-q", "change", at="origin")


@pytest.mark.parametrize("branches", ["--single-branch", "--no-single-branch"])
def test_a_shallow_clone_finds_the_merge_base_and_is_left_as_it_was(branches, monkeypatch):
    with_main_moved_on()
    git("clone", "-q", "--depth=1", branches, Path("origin").absolute().as_uri(), "clone")
    monkeypatch.chdir("clone")
    files = sorted(Path(".git").rglob("*"))
    assert lost(*CHECK, "--base", "origin/main") == [".spec.x.b"]
    assert ".spec.x.b" in run("gitops", "--base", "main", "--fail-on", "error", code=1).stdout
    assert "later" not in run("gitops", "--base", "main", "--verbose").stdout
    assert sorted(Path(".git").rglob("*")) == files


def test_a_shallow_clone_asks_with_the_workflows_token_or_says_how_to_fetch(web, github, monkeypatch):
    with_main_moved_on()
    git("clone", "-q", "--depth=1", "--no-single-branch", Path("origin").absolute().as_uri(), "clone")
    monkeypatch.chdir("clone")
    git("remote", "set-url", "origin", web.url + "/repo")
    assert "git fetch --unshallow" in run(*CHECK, "--base", "main", "--offline", code=2).stderr
    assert web.requests == []
    for site, is_sent in ((github.url, False), (web.url, True)):
        done = run(*CHECK, "--base", "main", code=2, GITHUB_TOKEN="s3cret", GITHUB_SERVER_URL=site)
        assert "fetch-depth: 0" in done.stderr and ("authorization" in web.requests[-1].headers) == is_sent


def test_a_pull_requests_merge_commit_needs_no_history(monkeypatch):
    history("origin")
    git("switch", "-qc", "merged", "main", at="origin")
    git("merge", "-q", "--no-ff", "-m", "merge", "change", at="origin")
    git("clone", "-q", "--depth=1", "--no-single-branch", Path("origin").absolute().as_uri(), "clone")
    monkeypatch.chdir("clone")
    git("remote", "set-url", "origin", "gone")
    assert lost(*CHECK, "--base", "origin/main") == [".spec.x.b"]


def test_an_unrelated_branch_is_no_base():
    history()
    git("checkout", "-q", "--orphan", "other")
    commit()
    assert "no history in common" in run(*CHECK, "--base", "main", code=2).stderr


def test_each_path_is_looked_up_in_its_own_checkout():
    write(".gitignore", "charts/\n")
    write("release.yaml", crd(obj(b=STRING, c=STRING)))
    commit()
    history("charts")
    assert lost("check", "--release", "charts/release.yaml", "--chart", "charts/crds", "--base", "main") == [
        ".spec.x.b"
    ]
    write("release.yaml", crd(obj(b=STRING, c=STRING, d=STRING)))
    git("switch", "-q", "main", at="charts")
    assert lost("check", "--release", "release.yaml", "--chart", "charts/crds", "--base", "main") == [".spec.x.d"]


def test_the_base_of_a_submodule_is_the_commit_that_its_parent_had(tmp_path_factory):
    history(origin := tmp_path_factory.mktemp("origin"))
    git("switch", "-q", "main", at=origin)
    git("init", "-q")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(origin), "sub")
    commit()
    git("merge", "-q", "origin/change", at="sub")
    assert lost("check", "--release", "sub/release.yaml", "--chart", "sub/crds", "--base", "main") == [".spec.x.b"]


def test_the_base_is_read_through_the_checkouts_filter():
    git("init", "-q")
    for way in ("clean", "smudge"):
        git("config", f"filter.crypt.{way}", "tr a-z n-za-m")
    write(".gitattributes", "c.yaml filter=crypt\n")
    history()
    assert lost(*CHECK, "--base", "main") == [".spec.x.b"]
    assert ".spec.x.b" in run("gitops", "--base", "main", "--fail-on", "error", code=1).stdout


def test_a_submodule_inside_a_chart_is_part_of_the_base_and_never_left_out_in_silence(tmp_path_factory):
    history(origin := tmp_path_factory.mktemp("origin"))
    git("switch", "-q", "main", at=origin)
    git("rm", "-q", "release.yaml", at=origin)
    commit(origin)
    chart("chart", {})
    git("init", "-q")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(origin), "chart/templates")
    commit()
    write("chart/templates/crds/c.yaml", crd(obj(c=STRING)))
    assert lost("diff", "git:.@main#chart", "chart") == [".spec.x.b"]
    assert "is a submodule" in run("diff", f"git:{Path.cwd().as_uri()}#chart", "chart", code=2).stderr


def test_a_release_that_the_branch_changed_in_the_config_brings_new_findings():
    config = '[[target]]\nchart = "crds"\nrelease = "{}"\n'
    write("crds/c.yaml", crd(obj(a=STRING)))
    write("v1.yaml", crd(obj(a=STRING, b=STRING)))
    write("v2.yaml", crd(obj(a=STRING, b=STRING, c=STRING)))
    write("driftcheck.toml", config.format("v1.yaml"))
    commit()
    write("driftcheck.toml", config.format("v2.yaml"))
    assert lost("check", "--base", "HEAD") == [".spec.x.c"]
    result("check", "--base", "HEAD", "--release", "v2.yaml", "--chart", "crds", code=0)


def test_a_further_fault_of_one_rule_in_one_place_is_new():
    def write_crd(**names):
        write("crds/crd.yaml", crd(names={"kind": "Widget", "plural": "widgets"} | names))

    write("release.yaml", crd())
    write_crd(shortNames=["A"])
    commit()
    for names in ({"shortNames": ["A", "B"]}, {"categories": ["A"]}):
        write_crd(**names)
        found = result("check", "--base", "HEAD", "--release", "release.yaml", "--chart", "crds", code=1)
        assert "names-invalid" in [finding["rule"] for finding in found["findings"]]


def test_a_warning_at_the_base_does_not_excuse_the_same_finding_as_an_error():
    def examined(severity):
        finding = Finding(
            rule="crd-missing", severity=severity, effect="missing", crd="a.test", version=None, path="", message=""
        )
        return CheckRun(DriftRequest(Target(LocalPath(".")), Command.CHECK), findings=(finding,))

    assert drop_known_findings(examined("error"), examined("warning"), "main").active("error")
    assert not drop_known_findings(examined("warning"), examined("error"), "main").findings
