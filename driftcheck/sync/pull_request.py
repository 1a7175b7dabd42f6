"""Keep one branch and one pull request for each target, for `sync --pr`."""

import re
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

from driftcheck.errors import CheckError
from driftcheck.publish import posts
from driftcheck.publish.posts import PULL_PERMISSION
from driftcheck.report.markdown import code_span, escape
from driftcheck.runtime.github import ForbiddenError, GitHub
from driftcheck.sync.git_remote import CommitDraft, Remote

_STAMP = re.compile(r"<!-- driftcheck:repair \w+ -->\r?\n")


class Proposal(NamedTuple):
    """A repair to propose: the commit, whose subject is also the title, and the pull request's body and labels."""

    commit: CommitDraft
    body: str
    labels: tuple[str, ...] = ()


class PullRequest:
    """One target's sync pull request, whether or not it exists yet. Each method returns a sentence on what it did."""

    def __init__(self, client: GitHub, repository: str, remote: Remote, target: str) -> None:
        self._client, self._repository, self._remote = client, repository, remote
        self._marker = posts.format_marker("sync", "target", target)
        self._branch = remote.branch_for(target)
        self._tip = remote.tip(self._branch)
        self._last = self._find_latest()

    def propose(self, proposal: Proposal) -> str:
        """Push the repair, and open or update the pull request. A read-only token raises ForbiddenError."""
        repair, last = self._remote.fingerprint(proposal.commit), self._last
        stamp = f"<!-- driftcheck:repair {repair} -->\n"
        has_told = last is not None and stamp.strip() in str(last.get("body"))
        if last and has_told and not self._open_pull and not last.get("merged_at"):
            return f"#{last['number']} had this very repair, and was closed. Reopen it if it is wanted."
        if self._has_others_work:
            return self._leave_branch_alone(proposal, stamp, has_told=has_told)
        is_pushed = self._tip is not None and self._tip.repair == repair
        if not is_pushed:
            self._remote.push(self._branch, proposal.commit)
        text = {"title": proposal.commit.subject, "body": f"{self._marker}\n{stamp}{proposal.body}"}
        if self._open_pull is None:
            return self._create(text) + self._add_labels(proposal.labels)
        if has_told:
            return f"#{self._number} is up to date." if is_pushed else f"Updated #{self._number}."
        self._edit(text)
        return f"Updated #{self._number}.{self._add_labels(proposal.labels)}"

    def withdraw(self) -> str:
        """Close the pull request, as the chart needs no repair. Its branch is deleted unless others committed to it."""
        if self._open_pull is None:
            return "nothing to change."
        kept = " The branch stays, as it has others' commits; delete it when they are not needed."
        self._comment_once(
            "<!-- driftcheck:closed -->\n",
            f"The chart on {code_span(self._remote.base)} needs no repair now.{kept if self._has_others_work else ''}",
        )
        # Without its stamp it is not taken for a repair that someone declined.
        self._edit({"state": "closed", "body": _STAMP.sub("", str(self._open_pull.get("body") or ""))})
        if self._tip and not self._has_others_work:
            self._remote.delete(self._branch)
        return f"nothing to change. Closed #{self._number}."

    @property
    def _open_pull(self) -> posts.Post | None:
        """The pull request, if it is open."""
        return self._last if self._last and self._last.get("state") == "open" else None

    @property
    def _number(self) -> int:
        assert self._last is not None
        return int(self._last["number"])

    @property
    def _has_others_work(self) -> bool:
        """Whether the branch has commits that are not ours, and were not merged."""
        tip, last = self._tip, self._last
        if tip is None or tip.repair or tip.is_in_base:
            return False
        return not (last and last.get("merged_at") and last["head"].get("sha") == tip.commit)

    def _find_latest(self) -> posts.Post | None:
        """Return the branch's open pull request, or else its newest.

        Only those who can push to it can have opened one.
        """
        head = f"{self._repository.split('/')[2]}:{self._branch}"
        path = f"{self._repository}/pulls?state=all&head={quote(head, safe='')}"
        listed = self._client.pages(path, permission=PULL_PERMISSION, is_cached=False)
        own = [pull for pull in listed if (pull.get("head") or {}).get("ref") == self._branch]
        return max(own, key=lambda pull: (pull.get("state") == "open", pull["number"]), default=None)

    def _leave_branch_alone(self, proposal: Proposal, stamp: str, *, has_told: bool) -> str:
        """Comment that a newer repair is ready, without pushing over someone else's commits."""
        if self._open_pull is None:
            raise CheckError(
                f"The branch {self._branch} has someone else's commits and no open pull request. Open one for it, or "
                "delete it."
            )
        if has_told:
            return f"#{self._number} has the repair, and someone else's commits."
        self._comment_once(
            stamp,
            f"A newer repair is ready: {escape(proposal.commit.subject)}. This branch has others' commits, so "
            "driftcheck leaves it alone. Merge this request or delete the branch, and the next run opens a new one.",
        )
        return f"warning: #{self._number} lacks the newest repair, as its branch has someone else's commits."

    def _create(self, text: posts.Post) -> str:
        def is_there() -> bool:
            self._last = self._find_latest()
            return self._open_pull is not None

        sent = text | {"head": self._branch, "base": self._remote.base}
        try:
            posts.create_once(self._client, f"{self._repository}/pulls", sent, PULL_PERMISSION, is_there)
        except ForbiddenError as error:
            raise ForbiddenError(
                f"{error} A workflow's token also needs leave to create pull requests, under Settings, Actions, "
                f"General. The repair is on the branch {self._branch}."
            ) from None
        return f"Opened {f'#{self._number}' if is_there() else 'a pull request'} from {self._branch}."

    def _add_labels(self, labels: tuple[str, ...]) -> str:
        """Add labels, keeping those that people gave. If that fails the request stands, and a warning is returned."""
        if labels and self._open_pull:
            path = f"{self._repository}/issues/{self._number}/labels"
            try:
                self._client.write("POST", path, {"labels": list(labels)}, permission=PULL_PERMISSION, answer=list)
            except CheckError as error:
                return f" warning: it could not be labelled. {error}"
        return ""

    def _edit(self, fields: posts.Post) -> None:
        self._client.write("PATCH", f"{self._repository}/pulls/{self._number}", fields, permission=PULL_PERMISSION)

    def _comment_once(self, mark: str, text: str) -> None:
        """Add a comment, unless ours with this mark is already there."""
        path = f"{self._repository}/issues/{self._number}/comments"
        existing = partial(posts.find_own_comments, self._client, path, mark.strip())
        if not existing():
            posts.create_once(self._client, path, {"body": mark + text}, PULL_PERMISSION, existing)
