"""Keep one comment on the pull request, edited in place, for --comment."""

import json
import os
from functools import partial

from driftcheck.errors import CheckError
from driftcheck.model import Report, Result
from driftcheck.publish import posts
from driftcheck.publish.posts import PULL_PERMISSION
from driftcheck.report import markdown
from driftcheck.report.style import Style
from driftcheck.runtime.files import read_file
from driftcheck.runtime.http import Http

_ACCEPTED = "**The check passes because what is listed here is accepted.** It still happens."


def publish_comment(http: Http, report: Report, key: str | None) -> str:
    """Create or update the pull request's comment, and say what was done. A read-only token raises ForbiddenError."""
    number = _pull_request_number()
    if number is None:
        return "warning: --comment did nothing, as this run's event has no pull request."
    client, repository = posts.connect_to_repository(http, "--comment")
    path = f"{repository}/issues/{number}/comments"
    marker = posts.format_marker("comment", "key", key or "")
    find_existing = partial(posts.find_own_comments, client, path, marker)

    # That a changed pin is safe is what its reviewer wants to know.
    has_news = any(result.subject == "pin" or posts.needs_attention(result) for result in report.results)
    if has_news:
        text = markdown.render(report, Style(), posts.MOST_BYTES)
    elif any(map(_has_accepted, report.results)):
        text = f"{_ACCEPTED}\n\n{markdown.render(report, Style(), posts.MOST_BYTES)}"
    else:
        text = "### driftcheck: resolved\n\nWhat this comment reported is fixed, and the check passes.\n"
    body = f"{marker}\n{text}"
    found = find_existing()
    if found and found[0]["body"].replace("\r\n", "\n").strip() == body.strip():
        return f"The comment on #{number} is up to date."
    if found:
        address = f"{repository}/issues/comments/{int(found[0]['id'])}"
        client.write("PATCH", address, {"body": body}, permission=PULL_PERMISSION)
        return f"Edited the comment on #{number}."
    if not has_news:
        return f"#{number} is clean, so there is no comment."
    posts.create_once(client, path, {"body": body}, PULL_PERMISSION, find_existing)
    return f"Commented on #{number}."


def _has_accepted(result: Result) -> bool:
    """Tell whether a result has a finding or a gap that is ignored, and so was not fixed."""
    return any(each.ignored for each in result.findings) or any(gap.ignored for gap in result.unchecked)


def _pull_request_number() -> int | None:
    """Return the number of the pull request in the workflow's event, or None if it has none."""
    path = os.environ.get("GITHUB_EVENT_PATH")
    if not path:
        raise CheckError("--comment needs GITHUB_EVENT_PATH, as a workflow sets it, to know the pull request.")
    try:
        event = json.loads(read_file(path))
        subject = event.get("pull_request") or event.get("issue")
        return int(subject["number"]) if subject else None
    except (ValueError, AttributeError, KeyError, TypeError):
        raise CheckError(f"{path} is not a GitHub event. Check GITHUB_EVENT_PATH.") from None
