"""The [[ignore]] entries of a config."""

from __future__ import annotations

import fnmatch
from typing import TYPE_CHECKING, NamedTuple

from driftcheck.model import Finding, Location

if TYPE_CHECKING:
    import datetime

SCOPE_KEYS = ("target", "rule", "crd", "path")


class Ignore(NamedTuple):
    """A user's acceptance of the findings in some scope, with the reason and perhaps a last day."""

    reason: str
    target: str | None = None
    rule: str | None = None
    crd: str | None = None
    path: str | None = None
    until: datetime.date | None = None
    location: Location | None = None

    def covers(self, finding: Finding) -> bool:
        """Return whether a finding has this rule and CRD, and is at or below this path.

        Target and date are not checked.
        """
        is_below = (
            self.path is None
            or finding.path == self.path
            or (bool(self.path) and finding.path.startswith((self.path.rstrip(".") + ".", self.path + "[]")))
        )
        return is_below and self.rule in (None, finding.rule) and fnmatch.fnmatchcase(finding.crd, self.crd or "*")

    @property
    def scope(self) -> str:
        """The keys that limit it, as text for a message."""
        return ", ".join(f"{key} {getattr(self, key)}" for key in SCOPE_KEYS if getattr(self, key) is not None)
