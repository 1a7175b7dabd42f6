"""--fail-on affected, and the report for someone who installs a chart."""

import pytest

from tests.support.build import STRING, as_yaml, chart, crd, obj, results, rules, run, widget, write

AFFECTED = ("diff", "old.yaml", "new.yaml", "--fail-on", "affected")


@pytest.fixture(autouse=True)
def sides(workspace):
    write("old.yaml", crd(obj(kept=STRING, a=STRING, b=STRING)))
    write("new.yaml", crd(obj(kept=STRING, one=STRING, two=STRING)))


def test_changes_in_unused_fields_fold_into_one_line():
    write("mine.yaml", as_yaml(*(widget({"kept": "a"}, name) for name in "abc")))
    text = run(*AFFECTED, "--manifests", "mine.yaml", code=0).stdout
    assert text.endswith("SAFE  0 of 3 objects affected; 2 breaking changes in fields you do not use\n")
    assert ".spec.x.a" not in text and ".spec.x.a" in run(*AFFECTED, "--manifests", "mine.yaml", "-v", code=0).stdout
    assert "::error" not in run(*AFFECTED, "--manifests", "mine.yaml", "--format", "github", code=0).stdout


@pytest.mark.parametrize("name", ["text", "markdown"])
def test_objects_with_one_cause_share_an_entry_that_names_each(name):
    write("mine.yaml", as_yaml(widget({"kept": "a"}), *(widget({"a": "a"}, name) for name in ("first", "second"))))
    text = run(*AFFECTED, "--manifests", "mine.yaml", "--format", name, code=1).stdout
    assert "2 of 3 objects affected; 1 breaking change in fields" in text
    assert text.count("object-pruned") == 1 and "Widget first" in text and "Widget second" in text


def test_what_stops_the_upgrade_fails_though_no_object_is_hurt():
    write("new.yaml", crd({}))
    assert "1 fault in installing" in run(*AFFECTED, "--manifests", write("m.yaml", {"kind": "Pod"}), code=1).stdout


def test_without_objects_it_could_not_check():
    assert "--manifests or --stored" in run(*AFFECTED, code=2).stderr
    run(*AFFECTED[:3], "--format", "json", "--output", "saved.json", code=1)
    assert "--manifests or --stored" in run("report", "saved.json", "--fail-on", "affected", code=2).stderr


def test_an_upgrades_new_fields_are_one_line():
    text = run(*AFFECTED[:3], code=1).stdout
    assert "2 new fields: .spec.x.one, .spec.x.two." in text and "field-extra" not in text
    assert "field-extra" in run(*AFFECTED[:3], "--verbose", code=1).stdout


def two_charts(second="crds"):
    chart("operator", {"crds/c.yaml": crd()}, name="operator")
    chart("crds", {"templates/c.yaml": crd()}, name=second)
    write("release.yaml", crd())
    targets = (f'[[target]]\nchart = "{name}"\nrelease = "release.yaml"\n' for name in ("operator", "crds"))
    write("driftcheck.toml", "".join(targets))
    return results("check", code=0)[1]


def test_two_charts_that_ship_one_crd_are_both_named():
    (finding,) = two_charts()["findings"]
    assert finding["severity"] == "warning" and "Both operator and crds" in finding["message"]
    assert rules(two_charts("operator")) == []


EXAMPLES = {"crd-in-two-charts": two_charts}


def test_a_comment_shows_the_affected_objects_unfolded_and_each_gets_an_annotation():
    write("mine.yaml", as_yaml(*(widget({"a": "a"}, name) for name in ("first", "second"))))
    text = run(*AFFECTED, "--manifests", "mine.yaml", "--format", "markdown", code=1).stdout
    assert "<details>" not in text and "`Widget second` (`mine.yaml:15`)" in text
    log = run(*AFFECTED, "--manifests", "mine.yaml", "--format", "github", code=1).stdout
    assert "file=mine.yaml,line=7," in log and "file=mine.yaml,line=15," in log
