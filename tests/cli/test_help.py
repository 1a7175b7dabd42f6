"""What helps someone who types a command: grouped help, suggestions and shell completion."""

import re

import pytest

from driftcheck.cli.app import COMMANDS
from tests.support.build import run


@pytest.fixture(autouse=True)
def wide_plain_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def help_groups(*command):
    """Return the commands or the long options in each titled box of the help."""
    boxes = re.findall(r"^╭─ (.+?) ─+╮\n(.*?)^╰", run(*command, "--help", code=0).stdout, re.M | re.S)
    return {title: re.findall(r"^│ (?:[* ] {2})?([\w-]+)", body, re.M) for title, body in boxes}


def test_commands_are_grouped_by_who_uses_them():
    groups = help_groups()
    assert all(name in groups[title] for name, title in COMMANDS.items())
    assert "check" in groups["If you maintain a chart"] and "gitops" in groups["If you install charts"]


def test_options_are_grouped_by_what_they_bear_on():
    groups = help_groups("check")
    expected = {"Sources": "--release", "Rendering": "--set", "Your objects": "--stored", "Verdict": "--fail-on"}
    assert all(option in groups[title] for title, option in expected.items()), groups


@pytest.mark.parametrize(
    ("words", "meant"),
    [(["chek"], "'check'"), (["gitop"], "'gitops'"), (["check", "--relase", "x"], "--release")],
)
def test_a_misspelt_word_gets_a_suggestion(words, meant):
    assert meant in run(*words, code=2).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ch", ["check", "checklist"]), ("lint --kube-v", ["--kube-version"]), ("lint --format sa", ["sarif"])],
)
def test_bash_completes_commands_options_and_choices(typed, offered):
    asked = {"COMP_WORDS": f"driftcheck {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert run(code=0, _DRIFTCHECK_COMPLETE="complete_bash", **asked).stdout.split() == offered


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_completion_script(shell):
    assert f"_DRIFTCHECK_COMPLETE=complete_{shell}" in run(code=0, _DRIFTCHECK_COMPLETE=f"source_{shell}").stdout
