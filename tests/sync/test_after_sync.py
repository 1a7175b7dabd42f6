"""bump, after_sync and [pull_request]: what makes a sync's pull request ready to merge."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.build import chart, commit, git, run, write
from tests.support.servers import WORKFLOW_TOKEN
from tests.sync.test_pull_request import BRANCH, LATEST, TARGET, project, with_fields  # noqa: F401

LOCAL = '[[target]]\nname = "{}"\nchart = "chart"\nrelease = "release.yaml"\n'


def script(text):
    return f"after_sync = {json.dumps([[sys.executable, '-c', text]])}\n"


def drifted(config, **details):
    write("release.yaml", with_fields("ab"))
    chart("chart", {"crds/c.yaml": with_fields("a")}, **details)
    write("driftcheck.toml", config)


@pytest.mark.parametrize(
    ("bump", "before", "app", "after"),
    [
        ("patch", "0.3.4", "1.1.0", "0.3.5"),
        ("minor", '"v0.3.4" # ours', "1.0.1", '"v0.4.0" # ours'),
        ("follow", "0.3.4", "1.0.0", "0.3.5"),
        ("follow", "0.3.4", "1.1.0", "0.4.0"),
        ("follow", "0.3.4", "2.0.0", "1.0.0"),
        ("patch", "0.0.0", "1.0.0", "0.0.0"),
    ],
)
def test_bump(bump, before, app, after):
    drifted(LOCAL.format("w") + f'bump = "{bump}"\n', version=before)
    run("sync", "--write", "--app-version", app, code=0)
    assert f"\nversion: {after}\n" in Path("chart/Chart.yaml").read_text()


def test_the_version_is_raised_once_for_two_targets_and_two_runs():
    drifted("".join(LOCAL.format(name) + 'bump = "patch"\n' for name in "ab"))
    commit()
    run("sync", "--write", code=0)
    write("release.yaml", with_fields("abc"))
    run("sync", "--write", code=0)
    assert "\nversion: 1.0.1\n" in Path("chart/Chart.yaml").read_text()
    commit()
    assert run("sync", code=0).stdout == ""


def test_commands_run_only_after_a_write_that_changed_the_chart():
    drifted(LOCAL.format("w") + script("open('ran', 'a').write('x')"))
    run("check", code=1)
    run("sync", code=1)
    assert not Path("ran").exists()
    run("sync", "--write", code=0)
    run("sync", "--write", code=0)
    assert Path("ran").read_text() == "x"


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ('after_sync = ["helm-docs"]', "each a list of words"),
        ("after_sync = [[]]", "each a list of words"),
        ('bump = "major"', "Use one of patch, minor, follow"),
        ('[pull_request]\ntitle = "{tag}"', "cannot hold {tag}"),
        ('[pull_request]\nsignoff = "yes"', "true or false"),
        ("[[pull_request]]", "single brackets"),
    ],
)
def test_bad_config(keys, complaint):
    drifted(LOCAL.format("w") + keys)
    assert complaint in run("sync", code=2).stderr


GENERATE = """
import os, pathlib, shutil, time
pathlib.Path('README.md').write_text(open('chart/Chart.yaml').read() + str(time.time()))
pathlib.Path('seen').write_text(str(os.environ) + open('.git/config').read())
pathlib.Path('ignored.log').write_text('x')
pathlib.Path('kept.log').write_text('x')
os.remove('old')
os.symlink('README.md', 'link')
os.chmod('tool', 0o755)
"""


def test_the_pull_request_has_what_the_commands_changed(project, github, monkeypatch):  # noqa: F811
    settings = (
        '[pull_request]\ntitle = "chore({target}): {version} in {chart_version}"\nlabels = ["crds"]\nsignoff = true\n'
    )
    config = TARGET.format("widget", "chart") + 'bump = "follow"\n' + script(GENERATE) + settings
    project.push({"driftcheck.toml": config, ".gitignore": "*.log\n!kept.log\n", "old": "x", "tool": "x"})
    project.release("1.1.0", "abc")
    project.check_out()
    git("config", "http.https://example.test/.extraheader", f"Authorization: Bearer {WORKFLOW_TOKEN}")
    monkeypatch.setenv("OTHER_NAME", f"token {WORKFLOW_TOKEN}")
    project.sync(*LATEST, is_fresh=False)

    (pull,) = github.pulls
    assert (pull["title"], pull["labels"]) == ("chore(widget): 1.1.0 in 1.1.0", [{"name": "crds"}])
    assert b"\nversion: 1.1.0\n" in project.file("README.md")
    assert b"PATH" in project.file("seen") and WORKFLOW_TOKEN.encode() not in project.file("seen")
    listed = git("ls-tree", "--format=%(path) %(objectmode)", BRANCH, at=project.remote).splitlines()
    assert {"link 120000", "tool 100755", "kept.log 100644"} <= set(listed)
    assert not {"old 100644", "ignored.log 100644"} & set(listed)
    author, signer = git(
        "log", "-1", "--format=%cn <%ce>%n%(trailers:key=Signed-off-by,valueonly)", BRANCH, at=project.remote
    ).splitlines()
    assert author == signer
    assert "#1 is up to date" in project.sync(*LATEST)


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("raise SystemExit('no template')", "exited with status 1, and said: no template"),
        (f"open('chart/templates/c.yaml', 'wb').write({with_fields('a')!r})", "the chart does not pass"),
    ],
    ids=["fails", "undoes the repair"],
)
def test_a_bad_command_pushes_nothing(project, github, command, complaint):  # noqa: F811
    project.push({"driftcheck.toml": TARGET.format("widget", "chart") + script(command)})
    assert complaint in project.sync(code=2)
    assert (project.branches(), github.pulls) == (["main"], [])
