import contextlib
import inspect
import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import driftcheck
from driftcheck.cli.app import COMMANDS
from tests.support.build import BARE, COMMAND, DEMO, FREE, commit, crd, result, run, write
from tests.support.toolbox import ROOT

SIDES = ("--release", str(DEMO / "release.yaml"), "--chart", str(DEMO / "chart"))


@pytest.mark.parametrize(("fail_on", "codes"), [("error", [1, 0]), ("warning", [1, 1]), ("never", [0, 0])])
def test_exit_codes(fail_on, codes):
    free, bare = write("free.yaml", crd(FREE)), write("bare.yaml", crd(BARE))
    defaulted = write("defaulted.yaml", crd(FREE | {"default": {"a": 1}}))
    pairs = ((free, bare), (free, defaulted), (free, "gone"))
    assert [run("diff", *pair, "--fail-on", fail_on).returncode for pair in pairs] == [*codes, 2]


@pytest.mark.parametrize(
    "arguments",
    [
        ("check",),
        ("check", "--chart", "c"),
        ("lint", "gone.yaml"),
        ("lint", "x", "--kube-version", "new"),
        ("check", "--config", "gone.toml"),
        ("history", *SIDES),
    ],
)
def test_whatever_goes_wrong_json_is_a_report_and_the_error_is_on_standard_error(arguments):
    done = run(*arguments, "--format", "json", code=2)
    (found,) = json.loads(done.stdout)["results"]
    assert found["status"] == "error" and found["error"] in done.stderr


def test_a_report_that_cannot_be_saved_is_not_lost():
    done = run("check", *SIDES, "--output", write("a-file", "") + "/report", code=2)
    assert "FAIL" in done.stdout and "cannot be written" in done.stderr


def test_lint_has_no_reference():
    assert result("lint", DEMO / "chart", code=0)["reference"] is None


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_progress_and_colour_and_a_pipe_neither(no_color):
    leader, follower = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "check", *SIDES],
        stdout=follower,
        stderr=follower,
        env=os.environ | {"TERM": "xterm", "NO_COLOR": no_color},
    ):
        os.close(follower)
        screen = b""
        with contextlib.suppress(OSError):
            while part := os.read(leader, 4096):
                screen += part
    assert b"fetching" in screen and (b"\x1b[31m" in screen) != bool(no_color)
    piped = run("check", *SIDES, code=1)
    assert piped.stderr == "" and "\x1b" not in piped.stdout


def test_help_and_explain():
    assert all(name in run("--help", code=0).stdout and run(name, "-h", code=0).stdout for name in COMMANDS)
    assert "--release" in run("check", "--help", code=0, NO_COLOR="1").stdout
    assert run("--version", code=0).stdout == f"driftcheck {driftcheck.__version__}\n"
    assert "pruned" in run("explain", "field-missing", code=0).stdout
    assert (
        "Did you mean 'field-missing'"
        in run("explain", "missing-field", code=2).stderr + run("explain", "field-mising", code=2).stderr
    )


def test_flags_and_arguments_mix_and_a_value_may_start_with_a_dash():
    write("-old.yaml", crd(FREE))
    run("diff", write("new.yaml", crd(BARE)), "--comment-key", "-x", "-vo", "-out", "--", "-old.yaml", code=0)
    assert "PASS" in Path("-out").read_text()
    for words in (("chek",), ("check", "--rel", "x"), ("lint",), ("lint", "x", "--format", "pdf"), ()):
        run(*words, code=2)


def test_the_public_api():
    assert sorted(driftcheck.__all__) == [
        "Cause",
        "ChecklistItem",
        "Finding",
        "Location",
        "Remedy",
        "Report",
        "Result",
        "Side",
        "Unchecked",
        "check",
        "diff",
        "lint",
    ]
    report = driftcheck.check(release=DEMO / "release.yaml", chart=DEMO / "chart", fail_on="never")
    assert (report.exit_code, len(report.results[0].findings) > 0) == (0, True)
    assert all(inspect.isfunction(function) for function in (driftcheck.check, driftcheck.diff, driftcheck.lint))
    with pytest.raises(TypeError):
        driftcheck.lint("x", sets=[])


def test_installed_from_a_wheel_or_from_git_with_no_helm_it_checks_a_chart():
    for name in ("pyproject.toml", "README.md", "driftcheck"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
            ROOT / name, Path(write("source/.gitignore", "__pycache__")).parent / name
        )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", "venv/bin/python"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", "dist", "./source"], check=True)
    commit("source")
    subprocess.run([*pip, "install", "--no-compile", "git+" + Path("source").absolute().as_uri()], check=True)
    shutil.rmtree("source")

    def installed(*arguments):
        return subprocess.run(
            ["venv/bin/driftcheck", *arguments],
            env=os.environ | {"PATH": "venv/bin", "DRIFTCHECK_DEBUG": ""},
            capture_output=True,
            text=True,
        )

    assert "--offline forbids" in installed("check", *SIDES, "--offline").stderr
    first = installed("check", *SIDES)
    assert (
        first.returncode == 1
        and "fetching kubernetes-helm" in first.stderr
        and "preserve-unknown-fields-lost" in first.stdout
    )

    def use_packaged_templates():
        page = installed("check", *SIDES, "--set", "a=b", "--offline", "--format", "html")
        assert (page.returncode, page.stderr) == (1, "")
        write("driftcheck.toml", "")
        assert installed("init", "--workflows").returncode == 0
        shutil.rmtree(".github")

    use_packaged_templates()
    # The wheel takes the place of the copy from git, so that the dependencies and helm are fetched only once.
    subprocess.run([*pip, "uninstall", "--yes", "driftcheck"], check=True)
    subprocess.run([*pip, "install", "--no-compile", *Path("dist").iterdir()], check=True)
    use_packaged_templates()
