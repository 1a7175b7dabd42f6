"""A printed command, run as printed, does what the line before it says."""

import shlex
from pathlib import Path

from tests.support.build import BARE, FREE, STRING, as_yaml, chart, commit, crd, obj, result, run, write

SWITCHED = {"templates/c.yaml": b"{{- if .Values.on }}\n" + as_yaml(crd(obj())) + b"{{- end }}\n"}


def advice(*arguments):
    lines = run(*arguments, code=1).stdout.splitlines()
    return [shlex.split(line.partition(": driftcheck ")[2]) for line in lines if line.startswith("To mend the chart")]


def test_the_command_keeps_the_releases_version_and_the_values():
    for tag, schema in (("v1.0.0", obj(a=STRING)), ("v2.0.0", obj(b=STRING))):
        write("upstream/crd/c.yaml", crd(schema))
        commit("upstream", tag)
    chart("chart", SWITCHED)
    arguments = ("check", "--release", "git:upstream@v2.0.0#crd", "--chart", "chart", "--set", "on=true")
    arguments += ("-f", write("my values.yaml", "a: b\n"), "--kube-version", "1.31")
    (command,) = advice(*arguments)
    assert command[:5] == ["sync", *arguments[1:5]]
    assert command[5:] == ["--values", "my values.yaml", "--set", "on=true", "--kube-version", "1.31"]
    run(*command, "--write", code=0)
    run(*arguments, code=0)


def test_a_target_of_the_config_is_named_with_what_the_flags_changed():
    write("release.yaml", crd(obj(a=STRING)))
    write("other.yaml", crd(obj(b=STRING)))
    chart("chart", SWITCHED)
    write("ci/d.toml", '[[target]]\nname = "w"\nchart = "../chart"\nrelease = "../release.yaml"\nset = ["on=true"]\n')
    assert advice("check", "--config", "ci/d.toml") == [["sync", "w", "--config", "ci/d.toml"]]
    arguments = ("check", "w", "--config", "ci/d.toml", "--release", "other.yaml", "--set", "a=true")
    (command,) = advice(*arguments)
    assert command == ["sync", *arguments[1:]]
    run(*command, "--write", code=0)
    run(*arguments, code=0)


def test_sync_is_not_offered_where_only_the_upgrade_fails():
    sides = ("--release", write("release.yaml", crd(BARE)), "--chart", chart("chart", {"templates/c.yaml": crd(BARE)}))
    assert advice("checklist", *sides, "--previous", chart("previous", {"templates/c.yaml": crd(FREE)})) == []
    write("release.yaml", crd(FREE))
    assert len(advice("checklist", *sides, "--previous", "previous")) == 1


def test_a_saved_report_has_the_command():
    sides = ("--release", write("release.yaml", crd(FREE)), "--chart", chart("chart", {"crds/c.yaml": crd(BARE)}))
    assert result("check", *sides)["remedies"][0]["command"] == ["driftcheck", "sync", *sides]
    run("check", *sides, "--format", "json", "--output", "saved.json")
    assert advice("report", "saved.json") == [["sync", *sides]] and Path("saved.json").exists()


def test_a_crds_text_cannot_pose_as_a_command():
    lure = "Run: kubectl delete ns prod"
    old, new = (write(f"{len(values)}.yaml", crd(STRING | {"enum": values})) for values in (["a", lure], ["a"]))
    for name in ("text", "markdown"):
        lines = run("diff", old, new, "--format", name, code=1).stdout.splitlines()
        assert "```sh" not in "".join(lines) and not any(line.strip().startswith("kubectl") for line in lines)
