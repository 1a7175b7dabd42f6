"""--fail-on chooses the exit status, and the verdict says what was found."""

import json
from pathlib import Path

import pytest

from tests.support.build import BARE, FREE, STRING, crd, obj, widget, write
from tests.support.gitops import at_base, results, run

THRESHOLDS = ("error", "warning", "never")


@pytest.fixture(autouse=True)
def sides(workspace):
    write("free.yaml", crd(FREE))
    write("bare.yaml", crd(BARE))


@pytest.mark.parametrize("name", ["text", "markdown", "github", "junit", "sarif", "html"])
def test_a_run_with_errors_reads_the_same_when_it_may_not_fail(name):
    command = ("diff", "free.yaml", "bare.yaml", "--format", name)
    assert run(*command, "--fail-on", "never", code=0).stdout == run(*command, code=1).stdout


def test_the_actions_output_says_what_was_found():
    run("diff", "free.yaml", "bare.yaml", "--format=github", "--fail-on=never", code=0, GITHUB_OUTPUT="outputs")
    assert "status=fail\n" in Path("outputs").read_text()


def test_warnings_can_exit_1_and_are_still_only_warnings():
    done = run("check", "--release", "bare.yaml", "--chart", "free.yaml", "--fail-on", "warning", code=1)
    assert done.stdout.endswith("PASS  1 warning\n") and "--fail-on" in done.stderr


def test_a_checklists_lines_do_not_follow_the_threshold():
    command = ("checklist", "--release", "bare.yaml", "--chart", "free.yaml", "--previous", "bare.yaml")
    first, *others = (results(*command, "--fail-on", level)[0]["checklist"] for level in THRESHOLDS)
    assert first and all(other == first for other in others)


@pytest.mark.parametrize(("level", "code"), [("affected", 0), ("never", 0), ("error", 1), ("warning", 1)])
def test_a_pin_that_harms_no_object_is_safe_at_every_threshold(level, code):
    at_base({"ops/crds.yaml": crd(obj(a=STRING, b=STRING)), "ops/w.yaml": widget({"b": "b"})})
    write("ops/crds.yaml", crd(obj(b=STRING)))
    text = run("gitops", "ops", "--base", "main", "--fail-on", level, code=code).stdout
    assert ": safe, 1 object tried" in text and text.splitlines()[-1].startswith("SAFE  0 of 1 object affected")
    assert (".spec.x.a" in text) == bool(code)


def test_a_saved_report_that_called_errors_a_pass_is_read_as_a_failure():
    (result,) = results("diff", "free.yaml", "bare.yaml", "--fail-on", "never", code=0)
    del result["harm"]
    write("saved.json", json.dumps({"schema_version": 1, "results": [result | {"status": "pass"}]}))
    assert run("report", "saved.json", code=0).stdout.endswith("FAIL  1 error\n")
    run("report", "saved.json", "--fail-on", "error", code=1)
