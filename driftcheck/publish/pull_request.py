"""sync --pr: one branch and one pull request for each target."""

import re
from typing import NamedTuple
from urllib.parse import quote

from driftcheck.errors import CheckError
from driftcheck.publish import posts
from driftcheck.report.markdown import code, escape
from driftcheck.runtime.changes import Changes
from driftcheck.runtime.git_remote import Remote
from driftcheck.runtime.github import ForbiddenError, GitHub

_PERMISSION = "pull-requests: write"
_STAMP = re.compile(r"<!-- driftcheck:repair \w+ -->\r?\n")


class Proposal(NamedTuple):
    changes: Changes
    title: str
    body: str


def marker(target: str) -> str:
    """Stored in people's pull requests: a later release must go on finding this text."""
    return f"<!-- driftcheck:sync v1 target={quote(target, safe='').replace('-', '%2D')} -->"


class PullRequest:
    """One target's, whether or not it exists yet. Each method returns what was done."""

    def __init__(self, client: GitHub, repository: str, remote: Remote, target: str) -> None:
        self._client, self._repository, self._remote, self._target = client, repository, remote, target
        self._branch = remote.branch_for(target)
        self._tip = remote.tip(self._branch)
        self._last = self._newest()

    def propose(self, proposal: Proposal) -> str:
        """Raises ForbiddenError where the token is read-only."""
        repair, last = self._remote.fingerprint(proposal.changes), self._last
        stamp = f"<!-- driftcheck:repair {repair} -->\n"
        has_told = last is not None and stamp.strip() in str(last.get("body"))
        if last and has_told and not self._open and not last.get("merged_at"):
            return f"#{last['number']} had this very repair, and was closed. Reopen it if it is wanted."
        if self._has_others_work:
            return self._leave(proposal, stamp, has_told=has_told)
        is_pushed = self._tip is not None and self._tip.repair == repair
        if not is_pushed:
            self._remote.push(self._branch, proposal.changes, proposal.title)
        text = {"title": proposal.title, "body": f"{marker(self._target)}\n{stamp}{proposal.body}"}
        if self._open is None:
            return self._create(text)
        if not has_told:
            self._edit(text)
        return f"#{self._number} is up to date." if is_pushed and has_told else f"Updated #{self._number}."

    def withdraw(self) -> str:
        """The chart needs no repair."""
        if self._open is None:
            return "nothing to change."
        kept = " The branch stays, as it has others' commits; delete it when they are not needed."
        self._comment(
            "<!-- driftcheck:closed -->\n",
            f"The chart on {code(self._remote.base)} needs no repair now.{kept if self._has_others_work else ''}",
        )
        # Without its stamp it is not taken for a repair that someone declined.
        self._edit({"state": "closed", "body": _STAMP.sub("", str(self._open.get("body") or ""))})
        if self._tip and not self._has_others_work:
            self._remote.delete(self._branch)
        return f"nothing to change. Closed #{self._number}."

    @property
    def _open(self) -> posts.Post | None:
        return self._last if self._last and self._last.get("state") == "open" else None

    @property
    def _number(self) -> int:
        assert self._last is not None
        return int(self._last["number"])

    @property
    def _has_others_work(self) -> bool:
        """The branch has commits that are not ours, and were not merged."""
        tip, last = self._tip, self._last
        if tip is None or tip.repair or tip.is_in_base:
            return False
        return not (last and last.get("merged_at") and last["head"].get("sha") == tip.commit)

    def _newest(self) -> posts.Post | None:
        """The open one, if any. Only those who can push to the branch can have a request from it."""
        head = f"{self._repository.split('/')[2]}:{self._branch}"
        path = f"{self._repository}/pulls?state=all&head={quote(head, safe='')}"
        listed = self._client.pages(path, permission=_PERMISSION, is_cached=False)
        own = [pull for pull in listed if (pull.get("head") or {}).get("ref") == self._branch]
        return max(own, key=lambda pull: (pull.get("state") == "open", pull["number"]), default=None)

    def _leave(self, proposal: Proposal, stamp: str, *, has_told: bool) -> str:
        if self._open is None:
            raise CheckError(
                f"The branch {self._branch} has someone else's commits and no open pull request. Open one for it, or "
                "delete it."
            )
        if has_told:
            return f"#{self._number} has the repair, and someone else's commits."
        self._comment(
            stamp,
            f"A newer repair is ready: {escape(proposal.title)}. This branch has others' commits, so driftcheck leaves "
            "it alone. Merge this request or delete the branch, and the next run opens a new one.",
        )
        return f"warning: #{self._number} lacks the newest repair, as its branch has someone else's commits."

    def _create(self, text: posts.Post) -> str:
        def is_there() -> bool:
            self._last = self._newest()
            return self._open is not None

        sent = text | {"head": self._branch, "base": self._remote.base}
        try:
            posts.create(self._client, f"{self._repository}/pulls", sent, _PERMISSION, is_there)
        except ForbiddenError as error:
            raise ForbiddenError(
                f"{error} A workflow's token also needs leave to create pull requests, under Settings, Actions, "
                f"General. The repair is on the branch {self._branch}."
            ) from None
        return f"Opened {f'#{self._number}' if is_there() else 'a pull request'} from {self._branch}."

    def _edit(self, fields: posts.Post) -> None:
        self._client.write("PATCH", f"{self._repository}/pulls/{self._number}", fields, permission=_PERMISSION)

    def _comment(self, mark: str, text: str) -> None:
        """Once for each mark."""
        path = f"{self._repository}/issues/{self._number}/comments"

        def existing() -> list[posts.Post]:
            comments = self._client.pages(path, permission=_PERMISSION, is_cached=False)
            return posts.ours(self._client, comments, mark.strip())

        if not existing():
            posts.create(self._client, path, {"body": mark + text}, _PERMISSION, existing)
