"""The `[pull_request]` table: how `sync --pr` titles, labels and signs what it proposes."""

from typing import NamedTuple

TITLE_PLACEHOLDERS = ("{target}", "{version}", "{chart_version}")


class PullRequestSettings(NamedTuple):
    """A project's conventions for pull requests."""

    title: str | None = None
    """Also the commit's subject. It can hold the `TITLE_PLACEHOLDERS`."""
    labels: tuple[str, ...] = ()
    signoff: bool = False
