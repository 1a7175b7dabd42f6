"""What comments and issues share: finding our own, and creating one exactly once."""

import os
import re
import time
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote

from driftcheck import limits
from driftcheck.errors import CheckError, NotFoundError
from driftcheck.model import Result
from driftcheck.runtime.github import ForbiddenError, GitHub, connect
from driftcheck.runtime.http import Http, TransientError
from driftcheck.values import field_at

Post = dict[str, Any]

MOST_BYTES = 60_000
"""GitHub refuses a body of more than 65,536 characters."""
PULL_PERMISSION = "pull-requests: write"
_WORKFLOW_AUTHOR = "github-actions[bot]"


def connect_to_repository(http: Http, flag: str) -> tuple[GitHub, str]:
    """Return a client, and the API path of the workflow's repository. `flag` is the option that errors name."""
    name = os.environ.get("GITHUB_REPOSITORY", "")
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise CheckError(f"{flag} needs GITHUB_REPOSITORY set to OWNER/REPO, as it is in a workflow.")
    client = connect(http)
    if not client.has_token:
        raise ForbiddenError(f"{flag} needs a token. Set GITHUB_TOKEN.")
    return client, f"/repos/{name}"


def format_marker(kind: str, key: str, value: str) -> str:
    """Return the hidden marker of a post. It is stored on people's GitHub, so later releases must find it."""
    return f"<!-- driftcheck:{kind} v1 {key}={quote(value, safe='').replace('-', '%2D')} -->"


def find_author(client: GitHub) -> str:
    """Return the login whose posts are ours. An app's token, such as a workflow's, may not ask who it is."""

    def ask() -> str:
        try:
            return _WORKFLOW_AUTHOR if client.is_app else str(client.get("/user").get("login"))
        except (ForbiddenError, NotFoundError):
            return _WORKFLOW_AUTHOR

    return os.environ.get("DRIFTCHECK_AUTHOR") or client.http.memo.once("author", ask)


def find_own(client: GitHub, posts: Iterable[Post], marker: str) -> list[Post]:
    """Return the posts that start with the marker and are by our author. Anyone can paste a marker."""
    marked = (post for post in posts if str(post.get("body")).startswith(marker))
    return [post for post in marked if str(field_at(post, "user", "login")).lower() == find_author(client).lower()]


def find_own_comments(client: GitHub, path: str, marker: str) -> list[Post]:
    """Return our comments with this marker, given the API path of a pull request's comments."""
    return find_own(client, client.pages(path, permission=PULL_PERMISSION, is_cached=False), marker)


def create_once(client: GitHub, path: str, body: Post, permission: str, is_there: Callable[[], object]) -> None:
    """Create a post exactly once.

    A write whose answer was lost may have been carried out, so `is_there` is asked before it is sent again.
    """
    for attempt in range(limits.RETRIES + 1):
        try:
            posted = client.write("POST", path, body, permission=permission)
        except TransientError:
            time.sleep(1 + attempt)
            if is_there():
                return
            if attempt == limits.RETRIES:
                raise
        else:
            login = str(field_at(posted, "user", "login"))
            if client.is_app and login.lower() != find_author(client).lower():
                client.http.progress.notice(
                    f"warning: this token posts as {login}. Set DRIFTCHECK_AUTHOR to that, or the next run posts again."
                )
            return


def needs_attention(result: Result) -> bool:
    """Return whether a result is worth a post: it did not pass, or it has failing findings."""
    return result.status != "pass" or bool(result.over_threshold())
