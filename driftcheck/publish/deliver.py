"""Send a finished report to the workflow's files, the comment and the issues."""

from typing import NamedTuple

from driftcheck.model import Report
from driftcheck.publish import workflow
from driftcheck.publish.comment import publish_comment
from driftcheck.publish.issue import publish_issues
from driftcheck.runtime.github import ForbiddenError
from driftcheck.runtime.http import Http


class Destinations(NamedTuple):
    """The places on GitHub that a report is to go to."""

    workflow: bool
    comment: bool
    comment_key: str | None
    issue: bool


def deliver(http: Http, report: Report, to: Destinations) -> None:
    """Publish a report to each destination. A token that may not comment gives a warning, not an error."""
    if to.workflow:
        workflow.write_summary(report)
        workflow.write_outputs(report)
    if to.comment:
        try:
            http.progress.notice(publish_comment(http, report, to.comment_key))
        except ForbiddenError as error:
            # A fork's token is read-only. That is no fault of the pull request, so the verdict stands.
            is_summarised = to.workflow or workflow.write_summary(report)
            where = " The report is in the step summary." if is_summarised else ""
            http.progress.notice(f"warning: no comment was written. {error}{where}")
    for words in publish_issues(http, report) if to.issue else ():
        http.progress.notice(words)
