"""checklist --base, --upstream-changes and the upgrade notes."""

import shutil

import pytest

from tests.support.build import STRING, as_yaml, chart, commit, crd, git, obj, publish, result, run, write

BOTH, ONLY_A = crd(obj(a=STRING, b=STRING)), crd(obj(a=STRING))
OWN = ("checklist", "--release", "config/crd", "--chart", "chart")
THEIRS = ("checklist", "--release", "github:acme/widget", "--chart", "chart")
NOTE = ("--upstream-changes", "note")


def line(found, name="upgrade"):
    (item,) = (item for item in found["checklist"] if item["id"] == name)
    return f"{item['outcome']}: {item['detail']}"


def own(body, **details):
    write("config/crd/c.yaml", body)
    chart("chart", {"templates/c.yaml": body}, **details)


def test_with_a_base_a_field_removed_from_both_sides_fails():
    own(BOTH)
    commit()
    git("switch", "-qc", "change")
    assert line(result(*OWN, "--base", "main", code=0)) == "passed: from the chart at main"
    own(ONLY_A)
    commit()
    found = result(*OWN, "--base", "main", code=1)
    assert line(found, "drift").startswith("passed") and line(found).endswith("pruned widgets.example.test .spec.x.b")
    assert found["upgrade_notes"][0].startswith("widgets.example.test v1, at .spec.x.b: ")
    assert result(*OWN, "--base", "main", *NOTE, code=0)["upgrade_notes"] == found["upgrade_notes"]


def test_with_a_base_old_faults_do_not_count_and_an_ignore_is_not_called_unused():
    write("config/crd/c.yaml", BOTH)
    chart("chart", {"templates/c.yaml": as_yaml(ONLY_A, crd({}, plural="untypeds"))})
    write("driftcheck.toml", '[[ignore]]\npath = ".spec.gone"\nreason = "an earlier change"\n')
    commit()
    assert [line(result(*OWN, code=1), name)[:6] for name in ("drift", "install", "ignores")] == ["failed"] * 3
    assert line(result(*OWN, "--base", "HEAD", code=0), "ignores").startswith("skipped")


def test_the_base_is_rendered_with_its_own_values():
    guarded = b"{{ if .Values.%s }}\n" + as_yaml(BOTH) + b"{{ end }}"
    own(BOTH)
    write("chart/templates/c.yaml", guarded % b"old")
    write("v.yaml", "old: true")
    commit()
    write("chart/templates/c.yaml", guarded % b"new")
    write("v.yaml", "new: true")
    found = result(*OWN, "--base", "HEAD", "-f", "v.yaml", "-f", write("added.yaml", "a: 1"), code=0)
    assert line(found).startswith("passed")


def test_a_chart_that_is_new_or_was_broken_at_the_base_can_pass():
    commit(tag="empty")
    own(BOTH)
    write("chart/templates/broken.yaml", "{{ nothing }}")
    commit()
    write("chart/templates/broken.yaml", "")
    assert line(result(*OWN, "--base", "empty", code=0)) == "skipped: the chart is new since empty"
    write("driftcheck.toml", result(*OWN, "--base", "HEAD", code=2)["unchecked"][0]["ignore_entry"])
    found = result(*OWN, "--base", "HEAD", code=0)
    assert line(found).startswith("skipped") and "nothing" in found["unchecked"][0]["detail"]


def test_a_previous_chart_that_is_named_wins_over_the_base():
    own(BOTH)
    shutil.copytree("chart", "old")
    commit()
    own(ONLY_A)
    assert line(result(*OWN, "--base", "HEAD", "--previous", "old", code=1)).startswith("failed: from old")
    commit()
    result(*OWN, "--base", "HEAD", "--previous", "old", code=0)


@pytest.fixture
def releases(github):
    for tag, body in (("v1.0.0", BOTH), ("v2.0.0", ONLY_A)):
        github.release("acme/widget", tag, {"crds.yaml": as_yaml(body)})


def test_a_change_that_the_release_made_is_only_noted(releases, web):
    previous = ("--previous", publish(web, [("1.0.0", "1.0.0", BOTH)]))
    chart("chart", {"templates/c.yaml": as_yaml(ONLY_A, crd(plural="gadgets"))}, version="2.0.0", app="2.0.0")
    result(*THEIRS, *previous, code=1)
    text = run(*THEIRS, *previous, *NOTE, "--format", "markdown", code=0).stdout
    notes = text.partition("#### Upgrade notes")[2]
    assert ".spec.x.b" in notes and "New in this version: gadgets.example.test." in notes
    result("checklist", "--release", "github:acme/widget@v2.0.0", "--chart", "chart", *previous, *NOTE, code=0)


def test_what_the_chart_itself_breaks_still_fails(releases):
    chart("chart", {"templates/c.yaml": ONLY_A}, app="2.0.0")
    chart("extra", {"templates/c.yaml": crd(obj(a=STRING, b=STRING, own=STRING))})
    assert line(result(*THEIRS, "--previous", "extra", *NOTE, code=1)).endswith(
        ": pruned widgets.example.test .spec.x.own"
    )
    chart("moved", {"crds/c.yaml": BOTH})
    assert line(result(*THEIRS, "--previous", "moved", *NOTE, code=1)).endswith(": invalid widgets.example.test")
    chart("unreleased", {"templates/c.yaml": BOTH}, app="0.9.0")
    assert "without the previous release" in run(*THEIRS, "--previous", "unreleased", *NOTE, code=1).stdout


def test_with_one_target_in_the_config_a_release_alone_applies_to_it():
    own(ONLY_A)
    write("driftcheck.toml", '[[target]]\nchart = "chart"\nrelease = "config/crd"\n')
    assert result("check", "--release", write("next.yaml", BOTH), code=1)["reference"]["source"] == "next.yaml"


def test_the_crds_of_one_file_share_their_manual_step():
    for name, schema in (("old", obj(a=STRING)), ("new", obj(a=STRING, b=STRING))):
        chart(name, {"crds/all.yaml": as_yaml(crd(schema), crd(schema, plural="gadgets"))})
    sides = ("--release", "new/crds", "--chart", "new", "--previous", "old")
    (step,) = result("checklist", *sides)["manual_steps"]
    assert "gadgets.example.test" in step and "widgets.example.test" in step and "kubectl apply" in step
