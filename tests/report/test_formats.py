import json
import re
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from tests.support.build import BARE, FREE, STRING, as_yaml, chart, crd, obj, publish, result, run, widget, write
from tests.support.toolbox import ROOT

SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())
HOSTILE = (
    "x%0A\n::error::owned ##[error]owned @octocat #1 <img src=x onerror=alert(1)> ``` [a](http://evil.test) | \x1b[31m "
    "%0A --> </details>"
)


@pytest.fixture
def saved():
    """A report in which a CRD's and a config's text reach every field that can hold any."""
    write(
        "release.json", json.dumps(crd(obj(**{HOSTILE: STRING, "b": STRING | {"enum": [HOSTILE, "a"]}, "c": STRING})))
    )
    chart("chart", {"crds/a,b:c.json": json.dumps(crd(obj(b=STRING | {"enum": ["a"]})))})
    config = (
        '[[target]]\nname = "::error:: <b>@octocat"\nchart = "chart"\nrelease = "release.json"\n'
        '[[target]]\nchart = "<i>@octocat"\nrelease = "release.json"\n'
    )
    write("driftcheck.toml", config + f'[[ignore]]\npath = ".spec.x.c"\nreason = {json.dumps(HOSTILE)}\n')
    run("check", "--format", "json", "--output", "report.json", code=2)
    return "report.json"


def rendered(saved, name, *flags):
    return run("report", saved, "--format", name, *flags, code=2).stdout


def test_json_fits_its_schema_and_survives_report(saved):
    jsonschema.validate(json.loads(Path(saved).read_text()), SCHEMA)
    jsonschema.validate(json.loads(run("checklist", "--why", "--format", "json", code=2).stdout), SCHEMA)
    assert rendered(saved, "json") == Path(saved).read_text()
    assert rendered(saved, "text") == run("check", code=2).stdout


def test_a_report_of_schema_version_1_still_opens_whole():
    stored = ROOT / "tests/report/version-1.json"
    again = json.loads(run("report", stored, "--format", "json", code=1).stdout)

    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old

    assert holds(again, json.loads(stored.read_text()))
    run("report", stored, "--fail-on", "never", code=0)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"schema_version": 2, "results": []}',
        '{"schema_version": 1, "results": []}',
        '{"schema_version": 1, "results": [{"target": 1}]}',
    ],
)
def test_what_is_not_a_report_is_an_error(text):
    assert "r.json" in run("report", write("r.json", text), code=2).stderr


@pytest.mark.parametrize("name", ["text", "json", "markdown", "sarif", "junit", "github", "html"])
def test_no_format_lets_a_workflow_command_or_an_escape_through(saved, name):
    done = run("report", saved, "--format", name, "--verbose", code=2)
    text = done.stdout + done.stderr
    assert "##[" not in text and "\x1b" not in text
    commands = [line for line in text.splitlines() if line.lstrip().startswith("::")]
    assert len(commands) == (3 if name == "github" else 0)


def test_annotations_escape_their_properties(saved):
    assert re.search(
        r"^::error file=chart/crds/a%2Cb%3Ac.json,line=1,title=.?%3A%3Aerror.*::widgets.*%250A",
        rendered(saved, "github"),
        re.M,
    )


def test_markdown_has_only_our_own_markup(saved):
    html = MarkdownIt("commonmark").enable("table").render(rendered(saved, "markdown", "--verbose"))
    assert set(re.findall(r"<(\w+)", html)) <= {
        "h3",
        "h4",
        "p",
        "strong",
        "ul",
        "li",
        "code",
        "pre",
        "br",
        "details",
        "summary",
        "blockquote",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert html.count("</details>") == 1
    assert not re.search(r"@octocat|#1|http://", re.sub(r"(?s)<pre>.*?</pre>", "", html))


def test_sarif_has_rules_and_regions_and_no_ignored_finding(saved):
    (log,) = json.loads(rendered(saved, "sarif"))["runs"]
    assert {rule["id"] for rule in log["tool"]["driver"]["rules"]} == {result["ruleId"] for result in log["results"]}
    assert all(
        rule["help"]["text"] and len(rule["fullDescription"]["text"]) <= 1024 for rule in log["tool"]["driver"]["rules"]
    )
    assert log["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "chart/crds/a%2Cb%3Ac.json"},
        "region": {"startLine": 1},
    }
    assert len(log["results"]) == 2 and ".spec.x.c" not in json.dumps(log["results"])
    assert log["invocations"][0]["executionSuccessful"] is False


def test_a_remote_charts_finding_is_anchored_at_its_config_entry(web):
    write("release.yaml", crd(FREE))
    write(
        "driftcheck.toml",
        f'\n[[target]]\nchart = "{publish(web, [("1.0.0", "1", crd(BARE))])}"\nrelease = "release.yaml"\n',
    )
    (found,) = json.loads(run("check", "--format", "sarif", code=1).stdout)["runs"][0]["results"]
    assert found["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "driftcheck.toml"},
        "region": {"startLine": 2},
    }


def test_junit_counts_failures_and_errors(saved):
    suites = ElementTree.fromstring(rendered(saved, "junit"))
    assert [suites.get(name) for name in ("tests", "failures", "errors")] == ["2", "1", "1"]
    assert "<img src=x" in suites.find(".//failure").text
    checklist = ElementTree.fromstring(run("checklist", "--format", "junit", code=2).stdout)
    assert all(element.text for tag in ("failure", "error") for element in checklist.iter(tag))


def test_the_page_in_a_browser(saved, system_program, web):
    source = publish(
        web,
        [
            ("1.0.0", "1", crd(FREE)),
            ("1.1.0", "1", crd(BARE)),
            ("1.2.0", "1", as_yaml(crd(FREE), crd(plural="gadgets"))),
        ],
    )
    run(
        "history",
        "--release",
        write("release.yaml", crd(FREE)),
        "--chart",
        source,
        "--format",
        "html",
        "--output",
        "history.html",
        code=1,
    )
    write("hostile.html", rendered(saved, "html"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=system_program("chromium", "google-chrome"), args=["--disable-quic"]
        ).new_page()
        loaded = []
        page.on("request", lambda request: loaded.append(request.url))
        page.goto(Path("history.html").absolute().as_uri())
        assert page.locator("td.cell").all_inner_texts() == ["no upstream", "clean", "", "pruned", "", "clean"]
        colours = {
            page.locator(f"td.{state}").first.evaluate("cell => getComputedStyle(cell).backgroundColor")
            for state in ("pruned", "clean")
        }
        assert len(colours) == 2 and not page.get_by_text("is dropped").is_visible()
        page.locator("td.pruned a").click()
        assert page.get_by_text("is dropped").is_visible()
        page.get_by_text("Close").click()
        assert not page.get_by_text("is dropped").is_visible()
        page.goto(Path("hostile.html").absolute().as_uri())
        assert page.locator("img, script, i").count() == 0 and "<img src=x" in page.text_content("body")
        assert len(loaded) == 2
        plurals = ("clustertriggerauthentications", "triggerauthentications", "clustercloudeventsources")
        many = write("many.yaml", as_yaml(*(crd(plural=start + plural) for plural in plurals for start in ("", "x"))))
        run("check", "--release", many, "--chart", many, "--format", "html", "--output", "many.html", code=0)
        page.set_viewport_size({"width": 1200, "height": 800})
        page.goto(Path("many.html").absolute().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 1200


@pytest.mark.parametrize("name", ["text", "markdown"])
def test_many_missing_crds_fold_into_one_entry_that_names_each(name):
    plurals = ("apples", "pears", "plums")
    write("release.yaml", as_yaml(crd(), *(crd(plural=plural) for plural in plurals)))
    arguments = ("check", "--release", "release.yaml", "--chart", write("chart.yaml", crd()), "--format", name)
    folded, unfolded = (run(*arguments, *flags, code=1).stdout for flags in ((), ("--verbose",)))
    assert (folded.count("crd-missing"), unfolded.count("crd-missing")) == (1, 3)
    assert "3 CRDs" in folded and all(f"{plural}.example.test" in folded for plural in plurals)


def test_a_saved_report_without_the_parts_of_its_messages_reads_the_same():
    old, new = (chart(name, {"crds/crd.yaml": crd(schema)}) for name, schema in (("old", BARE), ("new", obj(a=BARE))))
    objects = [word for name in "ab" for word in ("--manifests", write(f"{name}.yaml", widget({"k": 1}, name)))]
    release = write("release.yaml", crd(FREE))
    found = result("checklist", "--release", release, "--chart", new, "--previous", old, *objects)

    def show():
        saved = write("saved.json", json.dumps({"schema_version": 1, "results": [found]}))
        return run("report", saved, "--format", "markdown", code=1).stdout

    whole = show()
    assert "Each loses .spec.x.k" in whole and "```sh" in whole.partition("Upgrade notes")[2]
    del found["steps"]
    for finding in found["findings"]:
        del finding["explanation"], finding["key"]
    assert show() == whole
