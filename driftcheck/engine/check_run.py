"""What came of one request, before its verdict."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

from driftcheck.inputs.fetch import FetchedSide
from driftcheck.inputs.findings import Analysis
from driftcheck.inputs.request import CheckRequest, UpgradeRequest
from driftcheck.model import Cause, ChecklistItem, Finding, ManualStep, Severity


@dataclass(frozen=True)
class CheckRun(Analysis):
    """An analysis with the request and the sides that it came from, or the error that stopped the check."""

    request: CheckRequest
    candidate: FetchedSide | None = None
    references: tuple[FetchedSide, ...] = ()
    """Empty unless all were fetched."""
    _: KW_ONLY
    error: str | None = None
    causes: tuple[Cause, ...] = ()
    checklist: tuple[ChecklistItem, ...] = ()
    steps: tuple[ManualStep, ...] = ()
    upgrade_notes: tuple[str, ...] = ()
    ignore_entries: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        target, chart = self.request.target, self.candidate.content.chart if self.candidate else None
        return target.name or (chart.name if chart else target.chart.name)

    @property
    def from_version(self) -> str | None:
        """The version that is upgraded from, or None if it is unknown or this is no upgrade."""
        is_upgrade = isinstance(self.request, UpgradeRequest) and self.references
        return self.references[0].side.version if is_upgrade else None

    def active(self, *severities: Severity) -> list[Finding]:
        """Return the findings of these severities that are not ignored."""
        return [finding for finding in self.findings if finding.severity in severities and finding.ignored is None]

    def add_notes(self, *notes: str) -> Self:
        """Return a copy with more notes."""
        return replace(self, notes=self.notes + notes)
