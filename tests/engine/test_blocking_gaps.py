"""A gap that could hide a victim is exit 2."""

import pytest

from driftcheck.report.formats import FORMATS
from tests.support.build import STRING, as_yaml, chart, commit, crd, git, obj, publish, widget, write
from tests.support.gitops import at_base, flux, put, results, review, run

WIDE, NARROW = obj(a=STRING, b=STRING), obj(a=STRING)
HIDING = as_yaml(widget({"a": "1"})) + b"spec: {x: {a: '2'}}\n"


def blocking(result):
    return [gap["what"] for gap in result["unchecked"] if gap["blocking"]]


def diff(old, new, manifests, *more, code):
    files = write("old.yaml", crd(old)), write("new.yaml", crd(new)), "--manifests", write("m.yaml", manifests)
    return results("diff", *files, "--fail-on", "affected", *more, code=code)[0]


def test_a_gap_blocks_beside_a_breaking_change_only():
    found = diff(WIDE, NARROW, HIDING, code=2)
    assert (found["status"], blocking(found)) == ("error", ["file"]) and found["findings"]
    found = diff(NARROW, WIDE, HIDING, code=0)
    assert found["unchecked"] and not blocking(found)


def test_a_victim_outranks_a_gap():
    found = diff(WIDE, NARROW, as_yaml(widget({"b": "1"}, "hurt")) + b"---\n" + HIDING, code=1)
    assert (found["status"], blocking(found)) == ("fail", ["file"])


def test_a_breaking_change_with_no_object_blocks_until_the_printed_entry_accepts_it():
    other = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}
    (gap,) = diff(WIDE, NARROW, other, code=2)["unchecked"]
    write("driftcheck.toml", gap["ignore_entry"])
    (gap,) = diff(WIDE, NARROW, other, code=0)["unchecked"]
    assert gap["what"] == "objects" and gap["ignored"] and not gap["blocking"]


@pytest.mark.parametrize("scope", ['target = "other"', "until = 2020-01-01", 'crd = "gadgets.*"'])
def test_an_entry_for_something_else_accepts_nothing(scope):
    write("driftcheck.toml", f'[[ignore]]\nunchecked = "file"\nreason = "r"\n{scope}\n')
    assert blocking(diff(WIDE, NARROW, HIDING, code=2)) == ["file"]


def test_an_entry_for_a_gap_hides_no_finding():
    write("driftcheck.toml", '[[ignore]]\nunchecked = "file"\nreason = "r"\n')
    diff(WIDE, NARROW, widget({"b": "1"}), code=1)


def test_a_saved_report_keeps_its_verdict():
    diff(WIDE, NARROW, HIDING, code=2)
    run(
        *[
            "diff",
            "old.yaml",
            "new.yaml",
            "--manifests",
            "m.yaml",
            "--fail-on",
            "affected",
            "--format",
            "json",
            "-o",
            "r.json",
        ],
        code=2,
    )
    run("report", "r.json", "--fail-on", "affected", code=2)
    run("report", "r.json", "--fail-on", "error", code=1)


def test_manifests_that_are_unreadable_at_the_base_are_a_gap():
    write("old.yaml", crd(WIDE)), write("new.yaml", crd(WIDE)), write("m.yaml", "kind: [")
    commit()
    git("checkout", "-q", "-b", "change")
    assert blocking(diff(WIDE, NARROW, widget({"a": "1"}), "--base", "main", code=2)) == ["stored"]


def test_a_chart_that_is_unreadable_at_the_base_blocks_the_checklist():
    write("release.yaml", crd())
    chart("chart", {"crds/c.yaml": crd(), "templates/t.yaml": "{{ fail }}"})
    commit()
    write("chart/templates/t.yaml", "")
    (found,) = results("checklist", "--release", "release.yaml", "--chart", "chart", "--base", "HEAD", code=2)
    assert blocking(found) == ["upgrade"]


def test_a_pin_that_is_not_safe_outranks_one_that_could_not_be_checked(web):
    publish(web, [("1.0.0", "1.0.0", crd(WIDE)), ("2.0.0", "2.0.0", crd(NARROW))])
    url = f"{web.url}/charts"
    at_base(flux(url, "widget", "1.0.0"), {"apps/w.yaml": widget({"b": "1"})})
    put(flux(url, "widget", "2.0.0") | flux(url, "absent", "1.0.0"))
    assert sorted(each["status"] for each in review(code=1)) == ["error", "fail"]


@pytest.mark.parametrize(("field", "code"), [("a", 2), ("b", 0)])
def test_an_encrypted_value_blocks_only_where_its_own_field_is_narrowed(field, code):
    def schema(**limits):
        return obj(**{name: STRING | {"maxLength": limits.get(name, 9)} for name in "ab"})

    encrypted = widget({"a": "ENC[AES256_GCM,data:x,type:str]"}) | {"sops": {"mac": "ENC[x]"}}
    assert [gap["what"] for gap in diff(schema(), schema(**{field: 3}), encrypted, code=code)["unchecked"]] == ["value"]


def test_every_format_says_so_and_the_entry_in_markdown_can_be_pasted():
    diff(WIDE, NARROW, HIDING, code=2)
    arguments = ("diff", "old.yaml", "new.yaml", "--manifests", "m.yaml", "--fail-on", "affected")
    texts = {name: run(*arguments, "--format", name, code=2).stdout for name in FORMATS}
    assert all("may hide an object" in text for text in texts.values())
    assert {name for name, text in texts.items() if "could hide harm" not in text} == {"text", "markdown"}
    assert texts["markdown"].startswith("### driftcheck could not check") and 'unchecked = "file"' in texts["text"]
    write("driftcheck.toml", texts["markdown"].split("```toml")[1].split("```")[0])
    assert "may hide an object" in run(*arguments, code=0).stdout
