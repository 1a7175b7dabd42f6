"""An error, or a gap that blocks the verdict, is stated once."""

import subprocess

from driftcheck.model import Command, Report, Result, Side, Unchecked
from driftcheck.report.formats import FORMATS, render
from driftcheck.report.style import Style
from tests.support.build import STRING, crd, obj, run, write
from tests.support.warm import COMMAND


def test_an_error_is_in_a_log_of_both_streams_once():
    done = subprocess.run([*COMMAND, "check"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120)
    assert (done.returncode, done.stdout.count("There is no driftcheck.toml")) == (2, 1)


def test_an_error_before_any_target_has_no_headline_and_reaches_both_streams():
    write("driftcheck.toml", "# [[target]]\n")
    done = run("check", code=2)
    assert done.stdout.startswith("driftcheck.toml has no [[target]]. Add or uncomment one")
    assert done.stderr.startswith("error: driftcheck.toml has no [[target]]")


def test_a_lack_of_objects_is_stated_once():
    sides = write("old.yaml", crd(obj(a=STRING))), write("new.yaml", crd(obj(b=STRING)))
    arguments = ("diff", *sides, "--manifests", write("m.yaml", {"kind": "Pod"}), "--fail-on", "affected")
    _headline, gap, _entry, _verdict = run(*arguments, code=2).stdout.split("\n\n")
    assert gap.startswith("Could not check: widgets.example.test has breaking changes")


def test_pins_with_the_same_error_share_it():
    def pin(name, error):
        return Result(target=name, status="error", error=error, command=Command.GITOPS, candidate=Side("c", "1.0.0"))

    text = render(Report((pin("a", "Gone."), pin("b", "Locked."), pin("c", "Gone."))), "text", Style())
    assert text.split("\n\n")[1:3] == [
        "a 1.0.0: could not be checked\nc 1.0.0: could not be checked\n  Gone.",
        "b 1.0.0: could not be checked\n  Locked.",
    ]


def test_every_format_states_a_gap_of_the_whole_repository():
    gap = Unchecked("repository", "", "A file was unreadable.")
    pin = Result(target="a", status="pass", command=Command.GITOPS, candidate=Side("c", "1.0.0"), unchecked=(gap,))
    assert [name for name in FORMATS if gap.detail not in render(Report((pin,)), name, Style())] == []
