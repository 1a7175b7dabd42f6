"""After the report: the workflow's files, the comment and the issues."""

from typing import NamedTuple

from driftcheck.model import Report
from driftcheck.net.github import ForbiddenError
from driftcheck.net.session import Session
from driftcheck.publish import workflow
from driftcheck.publish.comment import publish_comment
from driftcheck.publish.issue import publish_issues


class Destinations(NamedTuple):
    workflow: bool
    comment: bool
    comment_key: str | None
    issue: bool


def deliver(session: Session, report: Report, to: Destinations) -> None:
    if to.workflow:
        workflow.write_summary(report)
        workflow.write_outputs(report)
    if to.comment:
        try:
            session.notice(publish_comment(session, report, to.comment_key))
        except ForbiddenError as error:
            # A fork's token is read-only. That is no fault of the pull request, so the verdict stands.
            is_summarised = to.workflow or workflow.write_summary(report)
            session.notice(
                f"warning: no comment was written. {error}" + " The report is in the step summary." * is_summarised
            )
    for words in publish_issues(session, report) if to.issue else ():
        session.notice(words)
