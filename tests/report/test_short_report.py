"""The default text and comment: one entry for each cause, worst first, on one screen."""

import json
import re
import shlex

import pytest
from markdown_it import MarkdownIt

import driftcheck
from driftcheck.model import Finding, Report, Result
from driftcheck.report import formats, markdown
from driftcheck.report.scripts import merge_scripts
from driftcheck.report.style import Style
from tests.support.build import STRING, as_yaml, chart, crd, obj, result, run, version, write

BOTH = pytest.mark.parametrize("name", ["text", "markdown"])
PLURALS = ("apples", "pears", "plums", "quinces")
APPLY = ("kubectl", "apply", "--server-side", "--force-conflicts")


def finding(explanation, rule="field-missing", effect="pruned", severity="error", **parts):
    parts = {"crd": "widgets.example.test", "version": "v1", "path": ".spec.a"} | parts
    return Finding(rule=rule, effect=effect, severity=severity, message=explanation, explanation=explanation, **parts)


def show(name, *findings, **style):
    report = Report((Result(target="t", status="fail", command="diff", findings=findings),))
    return formats.render(report, name, Style(**style))


def in_crds(name, schemas):
    return chart(name, {f"crds/{plural}.yaml": crd(schema, plural=plural) for plural, schema in schemas.items()})


def many_causes():
    return [finding(f"Cause {number}.", "enum-narrowed", "rejected", path=f".spec.f{number}") for number in range(60)]


@BOTH
def test_a_cause_that_crds_and_versions_share_has_one_entry(name):
    def crds(x):
        versions = [version(x), version(x, name="v2", storage=False)]
        return as_yaml(*(crd(plural=plural, versions=versions) for plural in PLURALS))

    sides = write("old.yaml", crds(obj(a=STRING, b=STRING))), write("new.yaml", crds(obj(a=STRING)))
    text = run("diff", *sides, "--format", name, code=1).stdout
    assert text.count("field-missing") == text.count(".spec.x.b") == 1
    assert "4 CRDs: apples, pears, plums, quinces" in text and "8 errors" in text


@BOTH
def test_the_worst_comes_first(name):
    text = show(
        name,
        finding("Fifth.", "default-changed", "altered", "warning"),
        finding("Fourth.", "enum-narrowed", "rejected"),
        finding("Third.", "release-too-big", "invalid"),
        finding("Second."),
        finding("First.", "required-added", "rejected", harmed_examples=("a.yaml:1",)),
        every_cause=True,
    )
    assert re.findall(r"First|Second|Third|Fourth|Fifth", text) == ["First", "Second", "Third", "Fourth", "Fifth"]
    assert "1 of the project's examples is refused: a.yaml:1." in text


@BOTH
def test_a_field_that_examples_use_stands_apart(name):
    used = [
        finding("Dropped.", path=".spec.used", version=each, harmed_examples=("a.yaml:1", "b.yaml:1"))
        for each in ("v1", "v2")
    ]
    first, second = show(name, finding("Dropped."), *used).split("Dropped.")[:2]
    assert ".spec.used" in first and "2 of the project's examples use this field" in second and ".spec.a" in second


@BOTH
def test_many_causes_are_counted_and_a_step_is_still_shown(name):
    step = finding("Do not apply it yet.", "crds-not-upgraded", "hazard", "warning", path="")
    text = show(name, *many_causes(), step)
    shown = text.count("Cause ")
    assert len(text.splitlines()) <= 50 and shown >= 3 and "Do not apply it yet." in text
    assert f"Not shown: {60 - shown} more causes of errors" in text and "--verbose" in text
    assert show(name, *many_causes(), verbose=True).count("Cause ") == 60


def test_a_step_summary_has_every_cause():
    assert show("markdown", *many_causes(), every_cause=True).count("Cause ") == 60


def test_markdown_over_its_limit_keeps_the_verdict_and_closes_its_elements():
    report = Report((Result(target="t", status="fail", findings=tuple(many_causes())),))
    text = markdown.render(report, Style(verbose=True), most_bytes=1000)
    assert len(text.encode()) <= 1000 and "60 errors" in text and "does not fit" in text
    assert text.count("<details>") == text.count("</details>") == 1


def test_a_long_script_is_given_whole_or_not_at_all():
    commands = tuple(("kubectl", "get", f"step{number}", "x" * 400) for number in range(12))
    long = finding("Run:", "stored-version-dropped", "invalid", commands=commands)
    for name in ("text", "github"):
        assert "kubectl" not in show(name, long)
    assert "12 commands, which --verbose prints" in show("text", long)
    assert show("text", long, verbose=True).count("kubectl") == 12
    (block,) = (token for token in MarkdownIt().parse(show("markdown", long)) if token.type == "fence")
    assert block.content == " &&\n".join(map(shlex.join, commands)) + "\n"


def test_merged_scripts_keep_what_comes_before_and_after_the_apply():
    render, wait, patch = ("helm", "template"), ("kubectl", "wait"), ("kubectl", "patch")
    scripts = [(render, (*APPLY, "-f", "a"), patch), (render, wait, (*APPLY, "-f", "b"))]
    assert merge_scripts([*scripts, scripts[0]]) == (render, wait, (*APPLY, "-f", "a", "-f", "b"), patch)
    assert merge_scripts([(wait, patch, wait), (render,)]) == (wait, patch, wait, render)


def test_one_command_applies_the_safe_files_on_a_real_server(cluster):
    wide, narrow = obj(a=STRING, b=STRING), obj(a=STRING)
    old = in_crds("old", {"apples": narrow, "plums": wide, "quinces": wide})
    new = in_crds("new", {"apples": wide, "pears": wide, "plums": narrow, "quinces": narrow})
    assert cluster.helm("install", "r", old).returncode == 0
    text = run("diff", old, new, code=1).stdout
    (command,) = re.findall(r"kubectl .*", text)
    assert text.count("Do not apply") == 1
    assert cluster.run("sh", "-c", command).returncode == 0
    assert all('"b"' in json.dumps(cluster.crds()[f"{plural}.example.test"]["spec"]) for plural in PLURALS)


def test_the_command_leaves_out_a_crd_that_is_ignored():
    old = in_crds("old", dict.fromkeys(PLURALS, obj(a=STRING)))
    new = in_crds("new", dict.fromkeys(PLURALS, obj(a=STRING, b=STRING)))
    write("driftcheck.toml", '[[ignore]]\ncrd = "pears.example.test"\nreason = "Another chart has it."\n')
    command = re.search(r"kubectl .*", run("diff", old, new, "--config", "driftcheck.toml", code=0).stdout)[0]
    assert command.count(" -f ") == 3 and "pears" not in command


def test_upgrade_notes_have_one_note_for_a_change_and_one_step():
    before, after = (dict.fromkeys(PLURALS, obj(a=STRING | {"maxLength": most})) for most in (20, 10))
    old, new = in_crds("old", before), in_crds("new", after)
    found = result("checklist", "--release", new, "--chart", new, "--previous", old)
    (note,), (step,) = found["upgrade_notes"], found["steps"]
    assert all(f"{plural}.example.test v1" in note for plural in PLURALS) and note.count(".spec.x.a") == 1
    assert step["commands"] == [[*APPLY, *(word for plural in PLURALS for word in ("-f", f"crds/{plural}.yaml"))]]


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [
        (STRING, STRING | {"enum": ["on-demand"]}, "example"),
        (STRING | {"pattern": r"^(\d+[smh])+$"}, STRING | {"pattern": r"^\d+[smh]$"}, "1h30m"),
        (STRING, STRING | {"pattern": "^[a-z]+$"}, "my-app"),
    ],
)
def test_a_witness_has_a_value_that_people_write(old, new, value):
    (found,) = driftcheck.diff(write("old.yaml", crd(old)), write("new.yaml", crd(new))).results[0].active("error")
    assert found.witness["spec"]["x"] == value and f'"{value}" is refused' in found.message
