"""What came of one request, before its verdict."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from driftcheck.inputs.fetch import FetchedSide
from driftcheck.inputs.findings import Analysis
from driftcheck.inputs.request import CheckRequest
from driftcheck.model import Cause, ChecklistItem, Finding, ManualStep, Severity


@dataclass(frozen=True)
class CheckRun:
    """One request with its fetched sides and their analysis, or the error that stopped it."""

    request: CheckRequest
    candidate: FetchedSide | None = None
    references: tuple[FetchedSide, ...] = ()
    """Empty unless all were fetched."""
    analysis: Analysis = field(default_factory=Analysis)
    error: str | None = None
    causes: tuple[Cause, ...] = ()
    checklist: tuple[ChecklistItem, ...] = ()
    steps: tuple[ManualStep, ...] = ()
    upgrade_notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        target, chart = self.request.target, self.candidate.content.chart if self.candidate else None
        return target.name or (chart.name if chart else target.chart.name)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.analysis.findings

    def active(self, *severities: Severity) -> list[Finding]:
        """Return the findings of these severities that are not ignored."""
        return [finding for finding in self.findings if finding.severity in severities and finding.ignored is None]

    def replace_analysis(self, **changes: Any) -> Self:
        """Return a copy with these fields of the analysis replaced."""
        return replace(self, analysis=replace(self.analysis, **changes))

    def add_notes(self, *notes: str) -> Self:
        """Return a copy with more notes."""
        return self.replace_analysis(notes=self.analysis.notes + notes)
