"""What users upgrade from, and the ignores that accept a break."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from driftcheck.model import Report
from driftcheck.report import json_report, markdown
from driftcheck.report.style import Style
from tests.support.build import STRING, as_yaml, chart, commit, crd, git, obj, result, run, version, write
from tests.support.servers import WORKFLOW_TOKEN

CONFIG = '[[target]]\nname = "widget"\nchart = "chart"\nrelease = "config/crd"\nprevious = "git:.#chart"\n'


def with_fields(names, **details):
    return crd(obj(**dict.fromkeys(names, STRING)), **details)


def save(body, number="1.0.0", tag=None):
    write("config/crd/c.yaml", body)
    chart("chart", {"templates/c.yaml": body}, version=number)
    commit(tag=tag)


def find_entries(text):
    (entries,) = re.findall(r"```toml\n(.*?)```", text, re.S)
    return entries


def paste(*flags):
    entries = find_entries(run("checklist", "--format", "markdown", *flags, code=1).stdout)
    write("driftcheck.toml", CONFIG + entries)
    return entries


@pytest.fixture(autouse=True)
def config():
    write("driftcheck.toml", CONFIG)


def test_with_a_base_only_a_published_field_must_stay():
    save(with_fields("ab"), tag="v1.0.0")
    save(with_fields("abc"))
    git("switch", "-qc", "change")
    save(with_fields("abd"))
    run("checklist", "--base", "main", code=0)
    save(with_fields("ad"))
    assert [each["path"] for each in result("checklist", "--base", "main", code=1)["findings"]] == [".spec.x.b"]
    run("checklist", "--base", "HEAD", code=0)


def test_a_pasted_entry_accepts_one_break_and_then_retires(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", WORKFLOW_TOKEN)
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/charts")
    monkeypatch.setenv("GITHUB_EVENT_PATH", write("event.json", '{"pull_request": {"number": 1}}'))
    save(with_fields("abc"), tag="v1.0.0")
    git("switch", "-qc", "change")
    save(with_fields("ac"), "1.1.0")
    assert 'from_version = "1.0.0"' in paste("--base", "main", "--comment")
    assert "```toml" in github.comments[0]["body"]
    run("checklist", "--base", "main", "--comment", code=0)
    body = github.comments[0]["body"]
    assert "accepted" in body and "fixed" not in body and ".spec.x.b" in body.partition("Upgrade notes")[2]
    commit(tag="v1.1.0")
    save(with_fields("abc"), "1.2.0")
    assert result("checklist", code=0)["findings"] == []
    git("tag", "v1.2.0")
    save(with_fields("ac"), "1.3.0")
    assert 'from_version = "1.2.0"' in run("checklist", code=1).stdout


def test_a_comment_that_is_cut_keeps_its_entry():
    save(with_fields("ab"), tag="v1.0.0")
    save(with_fields("a"), "1.1.0")
    (found,) = json_report.loads("report", run("checklist", "--format", "json", code=1).stdout.encode()).results
    long = replace(found, upgrade_notes=("A note that takes room.",) * 1000)
    text = markdown.render(Report((long,)), Style(), 4000)
    assert len(text.encode()) <= 4000 and "does not fit" in text and found.ignore_entries[0] in text


def test_a_diff_offers_its_entry_for_a_review_and_only_between_versions():
    old = chart("old", {"templates/c.yaml": with_fields("ab")})
    same = chart("same", {"templates/c.yaml": with_fields("a")})
    new = chart("new", {"templates/c.yaml": with_fields("a")}, version="2.0.0")
    assert result("diff", old, same, code=1)["ignore_entries"] == []
    assert "[[ignore]]" not in run("diff", old, new, code=1).stdout
    write("driftcheck.toml", find_entries(run("diff", old, new, "--format", "markdown", code=1).stdout))
    run("diff", old, new, code=0)


def test_many_breaks_share_an_entry():
    save(as_yaml(*(with_fields("abcde", plural=name) for name in ("widgets", "gadgets"))), tag="v1.0.0")
    save(as_yaml(*(with_fields("a", plural=name) for name in ("widgets", "gadgets"))), "2.0.0")
    assert paste().count('path = ".spec.x"\n') == 2
    run("checklist", code=0)


def test_drift_gets_no_entry_and_no_upgrades_entry_hides_it():
    save(with_fields("ab"), tag="v1.0.0")
    chart("chart", {"templates/c.yaml": with_fields("a")}, version="1.1.0")
    assert result("checklist", code=1)["ignore_entries"] == []
    write("driftcheck.toml", CONFIG + '[[ignore]]\nfrom_version = "v1.0.0"\nreason = "meant"\n')
    outcomes = {item["id"]: item["outcome"] for item in result("checklist", code=1)["checklist"]}
    assert (outcomes["drift"], outcomes["upgrade"]) == ("failed", "passed")


def test_alpha_versions_may_break_and_need_not():
    def both(alpha, stable):
        schemas = [obj(**dict.fromkeys(names, STRING)) for names in (alpha, stable)]
        return crd(versions=[version(schemas[0], "v1alpha1", storage=False), version(schemas[1])])

    write("driftcheck.toml", CONFIG + '[[ignore]]\nversion = "v1alpha*"\nreason = "alpha"\n')
    save(both("ab", "ab"), tag="v1.0.0")
    for alpha, stable, code in (("ab", "ab", 0), ("a", "ab", 0), ("a", "a", 1)):
        save(both(alpha, stable), "1.1.0")
        run("checklist", code=code)


@pytest.mark.parametrize("keys", ['from_version = ""', "from_version = 1.2", 'version = "*"'])
def test_an_entry_that_would_cover_too_much_is_refused(keys):
    Path("driftcheck.toml").write_text(f'{CONFIG}[[ignore]]\n{keys}\nreason = "r"\n')
    assert "driftcheck.toml:6" in run("checklist", code=2).stderr


def test_a_chart_that_is_numbered_at_release_time_reads_only_the_newest_tag():
    chart(
        "chart",
        {},
        version="3.0.0",
        extra="dependencies: [{name: gone, version: 1.0.0, repository: 'file://../gone'}]\n",
    )
    commit(tag="v1.0.0")
    save(with_fields("ab"), "3.1.0", tag="v1.1.0")
    save(with_fields("a"), "0.0.0")
    assert 'from_version = "3.1.0"' in run("checklist", code=1).stdout
