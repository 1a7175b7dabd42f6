"""The [[ignore]] entries of a config."""

import datetime
import fnmatch
import json
from typing import NamedTuple

from driftcheck.model import Finding, Location, Unchecked, lies_in
from driftcheck.versions import spellings

SCOPE_KEYS = ("target", "rule", "crd", "version", "path", "from_version", "unchecked")


class Ignore(NamedTuple):
    """A user's acceptance of the findings or gaps in some scope, with the reason and perhaps a last day."""

    reason: str
    target: str | None = None
    rule: str | None = None
    crd: str | None = None
    path: str | None = None
    until: datetime.date | None = None
    location: Location | None = None
    unchecked: str | None = None
    """The `what` of the gaps that it accepts. Such an entry covers no finding."""
    version: str | None = None
    """A CRD's version, or a glob."""
    from_version: str | None = None
    """It applies only to upgrades from this version of the chart."""

    def covers(self, finding: Finding) -> bool:
        """Return whether a finding has this rule, CRD and version, and is at or below this path.

        Target, date and `from_version` are not checked.
        """
        if self.unchecked:
            return False
        if self.version and not (finding.version and fnmatch.fnmatchcase(finding.version, self.version)):
            return False
        is_below = lies_in(finding.path, self.path) if self.path else self.path in (None, finding.path)
        return is_below and self.rule in (None, finding.rule) and fnmatch.fnmatchcase(finding.crd, self.crd or "*")

    def accepts(self, gap: Unchecked) -> bool:
        """Return whether a gap is of this kind and CRD. Target and date are not checked."""
        return self.unchecked == gap.what and fnmatch.fnmatchcase(gap.crd, self.crd or "*")

    def is_for_upgrade_from(self, version: str | None) -> bool:
        """Return whether `from_version` allows an upgrade from this chart version. None stands for any other check."""
        return self.from_version is None or version in spellings(self.from_version)

    @property
    def is_expired(self) -> bool:
        """Its last day, in UTC, is past."""
        return self.until is not None and self.until < datetime.datetime.now(datetime.UTC).date()

    @property
    def scope(self) -> str:
        """The keys that limit it, as text for a message."""
        return ", ".join(f"{key} {getattr(self, key)}" for key in SCOPE_KEYS if getattr(self, key) is not None)


def format_ignore(reason: str = "Say here why this is acceptable", **scope: str | None) -> str:
    """Write an [[ignore]] entry as TOML, ready to paste. Keys without a value are left out."""
    keys = {key: value for key, value in scope.items() if value} | {"reason": reason}
    # A JSON string is a TOML string too.
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
    return "\n".join(["[[ignore]]", *lines])
