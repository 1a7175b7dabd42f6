"""A pass has looked, or says where it has not."""

import pytest

import driftcheck
from driftcheck.report.formats import FORMATS
from tests.support.build import as_yaml, chart, crd, result, rules, run, widget, write


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_lists_what_was_not_examined(name):
    write("release.yaml", crd())
    chart("chart", {"crds/c.yaml": as_yaml(crd(), crd(plural="strays"))})
    write("mine.yaml", as_yaml(widget("a"), widget("a", "other") | {"kind": "Sprocket"}))
    arguments = ("check", "--release", "release.yaml", "--chart", "chart", "--manifests", "mine.yaml")
    text = run(*arguments, "--format", name, code=0).stdout
    assert "strays.example.test" in text and "No upstream to compare with" in text and "Sprocket other" in text


def test_it_is_empty_where_all_was_seen():
    source = write("c.yaml", crd())
    assert (
        result("check", "--release", source, "--chart", source, "--manifests", write("m.yaml", widget("a")))[
            "unchecked"
        ]
        == []
    )


@pytest.mark.parametrize("kind", ["widget", "Widgte", "Widgets", "Wiget"])
def test_a_misspelt_kind_is_not_skipped(kind):
    manifests = [write("m.yaml", as_yaml(widget("a"), widget("a") | {"kind": kind}))]
    report = driftcheck.lint(write("c.yaml", crd()), manifests=manifests)
    (finding,) = report.results[0].findings
    assert rules(report) == ["object-kind-unknown"] and "'Widget'" in finding.message and finding.location.line == 9


def test_a_checklist_with_no_crd_in_common_could_not_check():
    write("release.yaml", crd(plural="gadgets"))
    chart("chart", {"crds/c.yaml": crd()})
    target = '[[target]]\nchart = "chart"\nrelease = "release.yaml"\n'
    write("driftcheck.toml", target + '[[ignore]]\nreason = "r"\nrule = "crd-missing"\n')
    found = result("checklist", code=2)
    assert "nothing was compared" in found["error"] and found["checklist"][1]["outcome"] == "failed"


EXAMPLES = {
    "object-kind-unknown": lambda: driftcheck.lint(
        write("c.yaml", crd()), manifests=[write("m.yaml", widget("a") | {"kind": "widget"})]
    )
}
