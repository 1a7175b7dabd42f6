"""The real command against a loopback GitHub."""

import json
from pathlib import Path

import pytest

from tests.support.build import BARE, FREE, STRING, crd, obj, run, widget, write
from tests.support.servers import BOT, FORK_TOKEN, PERSONAL_TOKEN, WORKFLOW_TOKEN

# Stored in people's repositories. A later release must go on finding exactly these.
COMMENT_MARKER = "<!-- driftcheck:comment v1 key= -->"
ISSUE_MARKER = "<!-- driftcheck:issue v1 target=my%2Dchart -->"


@pytest.fixture(autouse=True)
def workflow(github, monkeypatch):
    write("release.yaml", crd(FREE))
    write("driftcheck.toml", '[[target]]\nname = "my-chart"\nchart = "chart.yaml"\nrelease = "release.yaml"\n')
    variables = {
        "GITHUB_TOKEN": WORKFLOW_TOKEN,
        "GITHUB_REPOSITORY": "acme/charts",
        "GITHUB_STEP_SUMMARY": "summary.md",
    }
    for name, value in (
        variables | {"GITHUB_EVENT_PATH": write("event.json", json.dumps({"pull_request": {"number": 7}}))}
    ).items():
        monkeypatch.setenv(name, value)


def check(schema, *flags, **options):
    write("chart.yaml", "broken: [" if schema is None else crd(schema))
    return run("check", *flags, **options)


@pytest.mark.parametrize(("token", "login"), [(WORKFLOW_TOKEN, BOT), (PERSONAL_TOKEN, "maintainer")])
def test_one_comment_among_130_others_and_a_pasted_marker(github, monkeypatch, token, login):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    for number in range(128):
        github.add_comment(f"comment {number}")
    pasted = [github.add_comment(COMMENT_MARKER + "\nmine now", author) for author in ("mallory", "another-app[bot]")]
    check(FREE, "--comment", code=0)
    assert github.writes == []
    check(BARE, "--comment", code=1)
    ours = github.comments[-1]
    assert ours["user"]["login"] == login
    assert (
        ours["body"].startswith(COMMENT_MARKER + "\n### driftcheck failed")
        and "silently lose fields of `widgets.example.test`" in ours["body"].partition("<details>")[0]
    )
    assert '"kind": "Widget"' in ours["body"].partition("<details>")[2]
    check(BARE, "--comment", code=1)
    assert github.writes == ["POST"]
    check(None, "--comment", code=2)
    assert "could not check" in ours["body"]
    check(FREE, "--comment", code=0)
    assert "resolved" in ours["body"] and len(github.comments) == 131
    assert all(comment["body"].endswith("mine now") for comment in pasted)


def test_a_forks_token_gives_a_warning_a_summary_and_the_verdict(github):
    said = check(BARE, "--comment", code=1, GITHUB_TOKEN=FORK_TOKEN).stderr
    assert "warning" in said and "pull-requests: write" in said
    assert Path("summary.md").read_text().count("driftcheck failed") == 1 and github.comments == []


def test_so_does_a_secret_that_a_fork_does_not_get():
    assert "step summary" in check(BARE, "--comment", code=1, GITHUB_TOKEN="").stderr


@pytest.mark.huge
def test_1000_findings_fit_in_a_comment_and_an_issue(github):
    def schema(make_field):
        starts = range(0, 1000, 100)
        return obj(**{f"part{start}": obj(**{f"f{n}": make_field(start + n) for n in range(100)}) for start in starts})

    write("release.yaml", json.dumps(crd(schema(lambda number: STRING))))
    write("chart.yaml", json.dumps(crd(schema(lambda number: STRING | {"maxLength": number}))))
    run("check", "--comment", "--issue", code=1)
    for body in (github.comments[0]["body"], github.issues[0]["body"]):
        assert "1000 errors" in body and "994 more causes" in body
        assert body.count("<details>") == body.count("</details>") and body.count("```") % 2 == 0


@pytest.mark.parametrize("flag", ["--comment", "--issue"])
@pytest.mark.parametrize("was_carried_out", [True, False])
def test_a_write_whose_answer_is_lost_is_posted_once(github, flag, was_carried_out):
    def lose(handler, request):
        return None if was_carried_out and github.answer(request) else (502, {}, b"")

    github.fail("POST", lose)
    check(BARE, flag, code=1)
    assert len(github.comments + github.issues) == 1


def test_a_write_follows_a_renamed_repository_with_its_body(github):
    github.renamed["acme/charts"] = "acme/renamed"
    check(BARE, "--comment", code=1)
    assert "driftcheck failed" in github.comments[0]["body"]


def test_an_advisory_run_posts_what_it_found(github):
    check(BARE, "--issue", "--comment", "--fail-on", "never", code=0)
    assert all("### driftcheck failed: 1 error" in post["body"] for post in (github.issues[-1], github.comments[0]))


def test_an_open_issue_with_the_wrong_headline_is_corrected(github):
    check(BARE, "--issue", code=1)
    issue = github.issues[-1]
    issue["body"] = issue["body"].replace("driftcheck failed", "driftcheck passed")
    check(BARE, "--issue", code=1)
    assert "driftcheck failed" in issue["body"] and github.writes == ["POST", "PATCH"]


def test_an_issues_whole_life(github):
    for _ in range(110):
        github.add_issue("another of the bot's", BOT)
    decoys = [github.add_issue(ISSUE_MARKER, "mallory"), github.add_issue(ISSUE_MARKER, BOT, pull_request={})]
    check(FREE, "--issue", code=0)
    check(None, "--issue", code=2)
    assert github.writes == []
    check(BARE, "--issue", "--fail-on", "never", code=0)
    issue = github.issues[-1]
    assert issue["title"] == "CRD drift: my-chart" and issue["body"].startswith(ISSUE_MARKER)
    for _ in range(110):
        github.add_issue("a later one", BOT)
    check(BARE | {"description": "The lines move, the findings do not."}, "--issue", code=1)
    assert github.writes == ["POST"]
    check(STRING, "--issue", code=1)
    assert "type-narrowed" in issue["body"]
    check(None, "--issue", code=2)
    assert issue["state"] == "open"
    check(FREE, "--issue", code=0)
    assert (issue["state"], issue["state_reason"]) == ("closed", "completed")
    check(BARE, "--issue", code=1)
    assert issue["state"] == "open" and github.writes == ["POST", "PATCH", "PATCH", "PATCH"]
    issue.update(state="closed", state_reason="not_planned")
    check(BARE, "--issue", code=1)
    assert issue["state"] == "closed" and all(
        decoy["body"] == ISSUE_MARKER and decoy["state"] == "open" for decoy in decoys
    )


def check_the_faults_of_the_old_issue():
    manifest = write("w.yaml", widget({"b": 1}))
    return check(obj(a=STRING | {"pattern": "("}), "--issue", "--manifests", manifest, code=1)


def add_old_issue(github, **fields):
    """Add an issue with the body that release 0.1 wrote for those faults."""
    return github.add_issue(Path(__file__).with_name("issue-0.1.md").read_text(), BOT, **fields)


@pytest.mark.parametrize("fields", [{"state": "open"}, {"state": "closed", "state_reason": "not_planned"}])
@pytest.mark.parametrize("is_reworded", [False, True])
def test_an_issue_of_the_first_release_is_updated_and_not_announced_again(github, fields, is_reworded):
    issue = add_old_issue(github, **fields)
    if is_reworded:
        issue["body"] = issue["body"].replace("6c8a8f3b29cb7418", "0" * 16)
    assert "Edited #1" in check_the_faults_of_the_old_issue().stderr
    assert "already has" in check_the_faults_of_the_old_issue().stderr
    assert github.writes == ["PATCH"] and issue["state"] == fields["state"]


def test_a_declined_issue_of_the_first_release_is_reopened_for_a_new_finding(github):
    issue = add_old_issue(github, state="closed", state_reason="not_planned")
    check(obj(a=STRING | {"pattern": "("}, c=STRING | {"pattern": "("}), "--issue", code=1)
    assert github.writes == ["PATCH"] and issue["state"] == "open"


def test_rewording_a_finding_does_not_reopen_a_declined_issue(github):
    check_the_faults_of_the_old_issue()
    github.issues[-1].update(state="closed", state_reason="not_planned")
    report = json.loads(run("check", "--manifests", "w.yaml", "--format", "json", code=1).stdout)
    for finding in report["results"][0]["findings"]:
        finding["message"] = finding["explanation"] = "Other words."
    run("report", write("reworded.json", json.dumps(report)), "--issue", code=1)
    assert github.writes == ["POST"]


def test_what_stops_a_post_is_named_and_the_report_is_still_shown(github):
    done = check(BARE, "--issue", code=2, GITHUB_TOKEN=FORK_TOKEN)
    assert "issues: write" in done.stderr and "FAIL" in done.stdout
    assert "GITHUB_REPOSITORY" in check(BARE, "--issue", code=2, GITHUB_REPOSITORY="").stderr
    assert "no pull request" in check(BARE, "--comment", code=1, GITHUB_EVENT_PATH=write("push.json", "{}")).stderr
    github.has_issues = False
    assert "disabled" in check(BARE, "--issue", code=2).stderr
    github.quota = 0
    assert "resets at" in check(BARE, "--comment", code=2).stderr
