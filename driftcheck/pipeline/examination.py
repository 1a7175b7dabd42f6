"""What came of one request, before it is judged."""

from dataclasses import dataclass, replace
from typing import Any, Self

from driftcheck.model import Cause, ChecklistItem, Finding, Severity, Unchecked
from driftcheck.pipeline.request import Request
from driftcheck.pipeline.resolve import Fetched


@dataclass(frozen=True)
class Observed:
    """What follows from the sides' content alone, and so can be cached."""

    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    notes: tuple[str, ...] = ()
    objects_tried: int = 0
    crds_compared: int = 0
    crds: tuple[str, ...] = ()
    uncompared: tuple[str, ...] = ()


@dataclass(frozen=True)
class Examination:
    request: Request
    candidate: Fetched | None = None
    references: tuple[Fetched, ...] = ()
    """Empty unless all were fetched."""
    observed: Observed = Observed()
    error: str | None = None
    causes: tuple[Cause, ...] = ()
    checklist: tuple[ChecklistItem, ...] = ()
    manual_steps: tuple[str, ...] = ()
    upgrade_notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        target, chart = self.request.target, self.candidate.content.chart if self.candidate else None
        return target.name or (chart.name if chart else target.chart.name)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.observed.findings

    def active(self, *severities: Severity) -> list[Finding]:
        """The findings of these severities that are not ignored."""
        return [finding for finding in self.findings if finding.severity in severities and finding.ignored is None]

    def observing(self, **changes: Any) -> Self:
        return replace(self, observed=replace(self.observed, **changes))

    def noting(self, *notes: str) -> Self:
        return self.observing(notes=self.observed.notes + notes)
