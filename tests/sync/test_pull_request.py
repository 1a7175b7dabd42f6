"""sync --pr, against a real git remote and the loopback GitHub."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from driftcheck.cli.app import dispatch
from driftcheck.runtime import github as github_client
from tests.support.build import STRING, as_yaml, chart, commit, crd, git, obj, run, write
from tests.support.git_host import GitHost
from tests.support.servers import FORK_TOKEN, WORKFLOW_TOKEN
from tests.support.toolbox import need

BRANCH = "driftcheck/sync/widget"
TARGET = '[[target]]\nname = "{}"\nchart = "{}"\nrelease = "github:acme/widget"\n'
LATEST = ("--app-version", "latest")


def with_fields(names):
    return as_yaml(crd(obj(**dict.fromkeys(names, STRING))))


class Project:
    """A chart that lacks the field b. Each run gets a fresh shallow checkout, as a workflow's does."""

    def __init__(self, top, github, host, monkeypatch, capsys):
        self.top, self.github, self.host, self.monkeypatch, self.capsys = top, github, host, monkeypatch, capsys
        self.remote, self.own, self.url = top / "acme/charts.git", top / "own", f"{host.url}/acme/charts.git"
        git("init", "-q", "--bare", str(self.remote))
        git("config", "uploadpack.allowFilter", "true", at=self.remote)
        github.remote = self.remote
        self.release("1.0.0", "ab")
        chart(self.own / "chart", {"templates/c.yaml": with_fields("a")})
        self.push({"driftcheck.toml": TARGET.format("widget", "chart")})

    def release(self, version, fields):
        self.github.release("acme/widget", f"v{version}", {"crds.yaml": with_fields(fields)})

    def push(self, files, branch="main", *options):
        """As a person does."""
        if self.tip(branch):
            git("fetch", "-q", str(self.remote), branch, at=self.own)
            git("checkout", "-q", "--detach", "FETCH_HEAD", at=self.own)
        for name, content in files.items():
            write(self.own / name, content)
        if options:
            git("commit", "-qa", "--no-edit", *options, at=self.own)
        else:
            commit(self.own)
        git("push", "-qf", str(self.remote), f"HEAD:refs/heads/{branch}", at=self.own)

    def check_out(self, *options):
        self.monkeypatch.chdir(self.top)
        shutil.rmtree("checkout", ignore_errors=True)
        git("clone", "-q", *(options or ["--depth=1"]), self.url, "checkout")
        self.monkeypatch.chdir("checkout")

    def sync(self, *flags, code=0, is_fresh=True):
        if is_fresh:
            self.check_out()
        before = snapshot()
        status = dispatch(["sync", "--pr", *flags])
        self.patch, said = self.capsys.readouterr()
        assert status == code and "Traceback" not in said and WORKFLOW_TOKEN not in said, said
        assert snapshot() == before
        return said

    def tip(self, branch=BRANCH):
        return git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}", at=self.remote)

    def branches(self):
        return git("for-each-ref", "--format=%(refname:short)", at=self.remote).split()

    def file(self, name, branch=BRANCH):
        return subprocess.check_output(["git", "-C", self.remote, "show", f"{branch}:{name}"])


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path, github, monkeypatch, capsys):
    host = GitHost(tmp_path)
    variables = {"GITHUB_REPOSITORY": "acme/charts", "GITHUB_TOKEN": WORKFLOW_TOKEN, "GITHUB_SERVER_URL": host.url}
    for name, value in (variables | {"GITHUB_STEP_SUMMARY": write(tmp_path / "summary", "")}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(github_client, "_SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.delenv("DRIFTCHECK_DEBUG")
    yield Project(tmp_path, github, host, monkeypatch, capsys)
    host.close()


def test_first_run_no_news_newer_release_and_fixed_by_hand(project, github):
    base = project.tip("main")
    assert "Opened #1" in project.sync(*LATEST)
    (pull,), first = github.pulls, project.tip()
    assert (pull["title"], pull["base"]["ref"]) == ("Sync the CRDs of widget with v1.0.0", "main")
    assert "**error, pruned** `widgets.example.test v1` at `.spec.x.b`" in pull["body"]
    assert project.file("chart/templates/c.yaml") == with_fields("ab")
    assert (project.branches(), project.tip("main")) == ([BRANCH, "main"], base)

    project.push({"README.md": "Something else.\n"})
    assert "#1 is up to date" in project.sync(*LATEST)
    assert (project.tip(), github.writes) == (first, ["POST"])

    project.release("1.1.0", "bc")
    assert "Updated #1" in project.sync(*LATEST)
    assert github.pulls == [pull] and pull["title"] == "Update widget to 1.1.0"
    assert ".spec.x.a" in pull["body"].partition("#### Upgrade notes")[2].partition("####")[0]
    assert git("rev-parse", f"{BRANCH}^", at=project.remote) == project.tip("main")
    mended = {name: project.file(name) for name in ("chart/Chart.yaml", "chart/templates/c.yaml")}
    assert b"appVersion: 1.1.0" in mended["chart/Chart.yaml"] and with_fields("bc") in mended.values()

    project.push(mended)
    assert "Closed #1" in project.sync(*LATEST)
    assert (pull["state"], project.branches(), len(github.comments)) == ("closed", ["main"], 1)
    writes = github.writes
    assert "nothing to change" in project.sync(*LATEST) and github.writes == writes


def test_our_commit_is_a_persons_once_they_amend_it(project):
    project.sync(*LATEST)
    project.push({"chart/templates/c.yaml": b"# Mine.\n" + with_fields("ab")}, BRANCH, "--amend")
    theirs = project.tip()
    project.release("1.1.0", "abc")
    assert "someone else's commits" in project.sync(*LATEST) and project.tip() == theirs


def test_a_persons_commit_is_never_replaced(project, github):
    project.sync(*LATEST)
    project.push({"chart/templates/c.yaml": b"# Mine.\n" + with_fields("ab")}, BRANCH)
    theirs = project.tip()
    project.sync(*LATEST)
    assert github.comments == []
    project.release("1.1.0", "abc")
    for _ in range(2):
        assert "someone else's commits" in project.sync(*LATEST)
    assert project.tip() == theirs and len(github.comments) == 1 and "1.1.0" in github.comments[0]["body"]

    project.push({"chart/templates/c.yaml": with_fields("ab")})
    assert "Closed #1" in project.sync()
    assert "no open pull request" in project.sync(*LATEST, code=2)
    assert project.tip() == theirs

    github.pulls[0]["merged_at"] = "2030-01-01T00:00:00Z"
    assert "Opened #2" in project.sync(*LATEST)


def test_a_commit_that_arrives_during_the_run_stays(project, github):
    project.sync()
    project.release("1.1.0", "abc")

    def push_first(handler, request):
        project.push({"late": "x"}, BRANCH)
        return github.answer(request)

    github.fail("GET .*/pulls", push_first)
    assert "just now" in project.sync(*LATEST, code=2)
    assert project.file("late") == b"x"


def test_a_repair_that_someone_declined_is_not_proposed_again(project, github):
    project.sync(*LATEST)
    github.pulls[0]["state"] = "closed"
    assert "was closed" in project.sync(*LATEST)
    project.release("1.1.0", "abc")
    assert "Opened #2" in project.sync(*LATEST)


def test_a_read_only_token_leaves_the_patch_in_the_summary(project, github, monkeypatch):
    fenced = as_yaml(crd(obj(a=STRING, b=STRING | {"description": "one\n```\n@two"})))
    github.release("acme/widget", "v1.0.0", {"crds.yaml": fenced})
    monkeypatch.setenv("GITHUB_TOKEN", FORK_TOKEN)
    assert "contents: write" in project.sync(code=1)
    assert (project.branches(), github.pulls) == (["main"], [])
    patch = (project.top / "summary").read_text().partition("````diff\n")[2].removesuffix("````\n")
    assert patch == project.patch
    subprocess.run(["git", "apply"], input=patch.encode(), check=True)
    run("check", code=0)


def test_a_request_that_could_not_be_opened_is_opened_by_the_next_run(project, github):
    github.may_open_pulls = False
    assert "Settings, Actions" in project.sync(code=1)
    pushed, github.may_open_pulls = project.tip(), True
    assert "Opened #1" in project.sync() and project.tip() == pushed


def test_each_target_has_its_own_and_one_that_fails_holds_up_none(project, github):
    chart(project.own / "other", {"templates/c.yaml": with_fields("a")}, name="other")
    targets = {"gone": "nowhere", "widget": "chart", "../main @all": "other"}
    project.push({"driftcheck.toml": "".join(TARGET.format(*pair) for pair in targets.items())})
    base = project.tip("main")
    assert "nowhere" in project.sync(code=2)
    own, other = (pull["head"]["ref"] for pull in github.pulls)
    assert own == BRANCH and other.startswith("driftcheck/sync/main-all-") and project.tip("main") == base
    assert git("diff", "--name-only", "main", other, at=project.remote) == "other/templates/c.yaml"
    assert "@all" not in github.pulls[1]["title"] + github.pulls[1]["body"]


def test_another_base_has_another_branch(project, github):
    project.push({"old": "x"}, "release-1.0")
    project.check_out("--branch=release-1.0")
    git("checkout", "-q", "--detach")
    project.sync(is_fresh=False)
    assert [github.pulls[0][side]["ref"] for side in ("base", "head")] == [
        "release-1.0",
        "driftcheck/sync-release-1.0/widget",
    ]


def test_what_is_not_pushed_yet_is_not_published(project, github):
    project.check_out()
    write("chart/templates/c.yaml", with_fields("ab"))
    assert "chart/templates/c.yaml changed since" in project.sync(code=2, is_fresh=False)
    commit()
    assert "Push it" in project.sync(code=2, is_fresh=False)
    assert (project.branches(), github.writes) == (["main"], [])


def test_a_partial_clone_with_crlf_and_a_token_of_its_own(project):
    project.push({"docs/a.md": "x\n"})
    project.check_out("--filter=blob:none", "--sparse", "--config=core.autocrlf=true")
    git("sparse-checkout", "set", "chart")
    git("config", f"http.{project.host.url}/.extraheader", "Authorization: basic eDpmb3JrLXRva2VuLWZvci10ZXN0cw==")
    assert b"\r\n" in Path("chart/templates/c.yaml").read_bytes()
    project.sync(is_fresh=False)
    assert project.file("chart/templates/c.yaml") == with_fields("ab") and project.file("docs/a.md") == b"x\n"


def test_the_token_goes_to_no_other_host_and_the_branch_to_no_other_repository(project, github, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/other")
    assert "another repository" in project.sync(code=2)
    monkeypatch.setenv("GITHUB_SERVER_URL", github.url)
    project.host.requests.clear()
    project.sync(code=1)
    assert not any("authorization" in request.headers for request in project.host.requests)


def test_a_remote_on_disk(project):
    project.check_out()
    git("remote", "set-url", "origin", "../acme/charts.git")
    project.monkeypatch.chdir("chart")
    assert "Opened #1" in project.sync(is_fresh=False)


ROT13 = "tr a-zA-Z n-za-mN-ZA-M"
SECRET = "hunterTWO"


def under_a_filter(project):
    """The CRD's file holds a secret and is stored as ROT13, by a script that only the checkout has."""
    plain = f"# {SECRET}\n".encode() + with_fields("a").replace(b"type: string", b"type: integer", 1)
    stored = subprocess.check_output(ROT13, shell=True, input=plain)
    project.push({".gitattributes": "c.yaml filter=crypt\n", "chart/templates/c.yaml": stored})
    project.check_out()
    write(".git/crypt", f'if [ -z "$BROKEN" ]; then {ROT13}; else cat >&2; exit 1; fi')
    git("config", "filter.crypt.clean", "sh .git/crypt")
    git("config", "filter.crypt.smudge", ROT13)
    Path("chart/templates/c.yaml").unlink()
    git("checkout", "--", ".")
    # An old file is not read again to see whether it changed.
    os.utime("chart/templates/c.yaml", (1e9, 1e9))
    git("status")


def test_a_filtered_file_is_pushed_through_its_filter_and_quoted_nowhere(project, github):
    under_a_filter(project)
    assert "Opened #1" in project.sync(is_fresh=False)
    pushed = subprocess.check_output(ROT13, shell=True, input=project.file("chart/templates/c.yaml"))
    assert pushed == f"# {SECRET}\n".encode() + with_fields("ab")
    assert SECRET not in str(github.pulls) and ".spec.x" not in str(github.pulls)
    assert "is up to date" in project.sync(is_fresh=False)


def test_a_filter_that_fails_or_is_missing_pushes_nothing_and_shows_no_patch(project, monkeypatch):
    under_a_filter(project)
    monkeypatch.setenv("BROKEN", "1")
    said = project.sync(is_fresh=False, code=2) + project.patch
    git("config", "--remove-section", "filter.crypt")
    said += project.sync(is_fresh=False, code=2) + project.patch + (project.top / "summary").read_text()
    assert said.count("must go through the git filter crypt") == 4 and project.branches() == ["main"]
    said += run("sync", code=1, CI="true").stdout
    assert SECRET not in said and "Not shown, because of a git filter: chart/templates/c.yaml" in said


@pytest.mark.parametrize("place", [".gitattributes", ".git/info/attributes"])
@pytest.mark.parametrize("attributes", ["text eol=crlf", "text=auto", "-text", "working-tree-encoding=ISO-8859-1"])
def test_the_commit_is_what_git_add_makes(project, place, attributes):
    project.push({"chart/templates/c.yaml": "# é\n".encode() + with_fields("a").replace(b"\n", b"\r\n")})
    project.check_out()
    write(place, f"c.yaml {attributes}\n")
    if attributes != "text=auto":  # That leaves alone a file which is committed with CRLF.
        git("add", "--renormalize", ".")
        git("commit", "-qm", "Normalize", "--allow-empty")
        git("push", "-q", str(project.remote), "main")
    project.sync(is_fresh=False)
    run("sync", "--write", code=0)
    git("add", "chart")
    assert git("write-tree") == git("rev-parse", f"{BRANCH}^{{tree}}", at=project.remote)


def test_a_file_in_lfs_is_pushed_as_a_pointer_with_its_object(project):
    need("git-lfs")
    project.check_out()
    git("remote", "set-url", "origin", project.remote.as_uri())
    git("lfs", "install", "--local")
    write(".gitattributes", "c.yaml filter=lfs -text\n")
    git("add", "--renormalize", ".")
    commit()
    git("push", "-q")
    os.utime("chart/templates/c.yaml", (1e9, 1e9))
    git("status")
    project.sync(is_fresh=False)
    oid = hashlib.sha256(with_fields("ab")).hexdigest()
    assert f"oid sha256:{oid}".encode() in project.file("chart/templates/c.yaml")
    assert next(project.remote.rglob(oid)).read_bytes() == with_fields("ab")


@pytest.mark.parametrize("way", ["--skip-worktree", "--assume-unchanged", "ignored"])
def test_a_local_secret_that_git_status_hides_is_not_pushed(project, way):
    project.check_out()
    name = "chart/templates/c.yaml"
    if way == "ignored":
        write(".gitignore", "c.yaml\n")
        git("rm", "-q", "--cached", name)
        commit()
        git("push", "-q", str(project.remote), "main")
    else:
        git("update-index", way, name)
    write(name, f"# {SECRET}\n".encode() + with_fields("a"))
    said = project.sync(is_fresh=False, code=2)
    assert "Nothing was pushed" in said and project.branches() == ["main"] and not project.patch
