"""Keep one tracking issue for each target, for --issue."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from driftcheck.catalog import signature
from driftcheck.errors import CheckError
from driftcheck.model import Finding, Report, Result
from driftcheck.publish import posts
from driftcheck.report import markdown
from driftcheck.report.folding import visible_findings
from driftcheck.report.style import Style
from driftcheck.report.wording import printable, where
from driftcheck.runtime.github import GitHub
from driftcheck.runtime.http import Http
from driftcheck.values import canonical_json

_PERMISSION = "issues: write"
_STAMP = "<!-- driftcheck:findings v2"


def _format_marker(target: str) -> str:
    return posts.format_marker("issue", "target", target)


def publish_issues(http: Http, report: Report) -> Iterator[str]:
    """Open, edit or close each target's issue, and yield a sentence for each thing done."""
    names = [result.target for result in report.results]
    if len(set(names)) < len(names):
        raise CheckError("--issue needs one result for each target, and this report has several.")
    client, repository = posts.connect_to_repository(http, "--issue")
    issues = _list_issues(client, repository)
    for result in report.results:
        if result.status == "error":
            yield f"{result.target} could not be checked, so its issue is left as it is."
        else:
            own = posts.find_own(client, issues, _format_marker(result.target))
            yield from _update_issue(client, repository, result, own)


def _list_issues(client: GitHub, repository: str) -> list[posts.Post]:
    """List the issues that our author opened, whether open or closed."""
    path = f"{repository}/issues?state=all&creator={quote(posts.find_author(client), safe='')}"
    listed = client.pages(path, permission=_PERMISSION, is_cached=False)
    return [issue for issue in listed if "pull_request" not in issue]


def _update_issue(client: GitHub, repository: str, result: Result, found: list[posts.Post]) -> Iterator[str]:
    """Open, edit, reopen or close one target's issue to match its result, and yield what was done."""
    issue = max(found, key=lambda issue: (issue.get("state") == "open", issue["number"]), default=None)
    is_open = issue is not None and issue.get("state") == "open"
    address = f"{repository}/issues/{int(issue['number']) if issue else 0}"
    edit = partial(client.write, "PATCH", address, permission=_PERMISSION)
    if not posts.needs_attention(result):
        if issue and is_open:
            edit({"state": "closed", "state_reason": "completed"})
            yield f"Closed #{issue['number']}: {result.target} is clean."
        return
    findings = result.active("error", "warning")
    stamp = f"{_STAMP} {_fingerprint(findings)} -->"
    body = f"{_format_marker(result.target)}\n{stamp}\n{markdown.render(Report((result,)), Style(), posts.MOST_BYTES)}"
    is_declined = issue is not None and not is_open and issue.get("state_reason") == "not_planned"
    is_headed_right = issue is not None and markdown.headline(Report((result,))) in issue["body"]
    if issue is None:
        title = f"CRD drift: {printable(result.target)[:200]}".replace("@", "@\u200b")

        def find_existing() -> list[posts.Post]:
            return posts.find_own(client, _list_issues(client, repository), _format_marker(result.target))

        posts.create_once(client, f"{repository}/issues", {"title": title, "body": body}, _PERMISSION, find_existing)
        yield f"Opened an issue for {result.target}."
    elif stamp in issue["body"] and (is_headed_right if is_open else is_declined):
        # Someone who closed it as not planned is not told the same again.
        yield f"#{issue['number']} already has {result.target}'s findings."
    elif is_open or (is_declined and _STAMP not in issue["body"] and _was_told_by_first_release(issue["body"], result)):
        edit({"body": body})
        yield f"Edited #{issue['number']} for {result.target}."
    else:
        edit({"body": body, "state": "open"})
        yield f"Reopened #{issue['number']} for {result.target}."


def _fingerprint(findings: list[Finding]) -> str:
    """Return a hash that stays the same while the findings do, whatever their wording, versions and lines."""
    return hashlib.sha256(canonical_json(sorted(map(signature, findings))).encode()).hexdigest()[:16]


def _was_told_by_first_release(body: str, result: Result) -> bool:
    """Return whether an issue that release 0.1 wrote has the result's findings.

    Its hash took in the whole message of a finding about an object or an invalid CRD, where `signature` now has the
    object. That hash is lost once such a message is reworded, so then it is enough that the body names every finding.
    """
    findings = result.active("error", "warning")
    as_then = [
        replace(each, object=each.message) if each.object or each.effect == "invalid" else each for each in findings
    ]
    if f"<!-- driftcheck:findings {_fingerprint(as_then)} -->" in body:
        return True
    shown = (each for each in visible_findings(result, verbose=False) if each.ignored is None)
    text = body.replace("\\", "")
    return as_then != findings and all(name in text for each in shown for name in (each.rule, each.crd, where(each)))
