import os
import shlex
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.build import COMMAND, as_yaml, chart, commit, crd, git, publish, run, write


def test_in_a_git_hook_a_remote_base_leaves_the_users_repository_alone():
    write("upstream/base/kustomization.yaml", "resources: [c.yaml]\n")
    write("upstream/base/c.yaml", crd())
    commit("upstream", "v1")
    write("mine/crds/kustomization.yaml", f"resources: ['{Path('upstream').absolute().as_uri()}//base?ref=v1']\n")
    commit("mine")
    os.chmod(write("mine/.git/hooks/pre-commit", f"#!/bin/sh\nexec {shlex.join(COMMAND)} lint crds\n"), 0o755)
    git("worktree", "add", "-q", "../linked", at="mine")
    config = Path("mine/.git/config").read_text()
    write("linked/note", "text")
    git("add", "note", at="linked")
    git("commit", "-qm", "change", at="linked")
    assert Path("mine/.git/config").read_text() == config
    assert git("ls-tree", "-r", "--name-only", "HEAD", at="linked").split() == ["crds/kustomization.yaml", "note"]


@pytest.mark.parametrize("end", ["kill -SEGV $$", "printf '\\ngoroutine 1 [running]:' >&2; exit 2"])
def test_a_crash_is_told_with_its_output_and_not_as_a_timeout(end):
    os.chmod(write("bin/helm", f'#!/bin/sh\n[ "$1" = version ] && exit\necho last words >&2\n{end}\n'), 0o755)
    said = run("lint", chart("chart", {"crds/c.yaml": crd()}), code=2, PATH=f"bin:{os.environ['PATH']}").stderr
    assert "helm crashed" in said and "last words" in said and "TIMEOUT" not in said and "--set" not in said


def test_the_log_has_requests_programs_cache_hits_and_versions_but_no_secret(web, github):
    github.release("acme/widget", "v2.0.0", {"crds.yaml": as_yaml(crd())})
    source = publish(web, [("1.0.0", "2.0.0", crd())]).replace("://", "://user:hunter2@")
    arguments = ("check", "--release", "github:acme/widget", "--chart", source, "--set", "password=hunter2")
    first, second = (run(*arguments, code=0).log for _ in range(2))
    assert "/index.yaml: 200" in first and "helm template" in first and "is v2.0.0, for the app version 2.0.0" in first
    assert "cache hit: result" in second and "hunter2" not in first + second
    assert run(*arguments, code=0, DRIFTCHECK_DEBUG="").log == ""


def test_nothing_that_git_started_outlives_repeated_signals(web, tmp_path):
    asked, released = threading.Event(), threading.Event()
    web.fail("GET", lambda handler, request: (asked.set(), released.wait(60), None)[-1])
    (scratch := tmp_path / "scratch").mkdir()
    source = f"git:{web.url}/stalled"
    with subprocess.Popen([*COMMAND, "lint", source], env=os.environ | {"TMPDIR": str(scratch)}) as process:
        assert asked.wait(60)
        while process.poll() is None:
            process.terminate()
    left = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True, check=True).stdout
    released.set()
    assert (process.returncode, web.url + "/stalled" in left, list(scratch.iterdir())) == (130, False, [])
