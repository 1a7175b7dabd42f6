"""The CRDs that two targets of one run both ship."""

from driftcheck.model import Command
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.findings import finding_of
from driftcheck.pipeline.request import Question
from driftcheck.rules.drift.crds import CRD_MISSING
from driftcheck.rules.targets import shipped_twice


def with_overlaps(examinations: list[Examination]) -> list[Examination]:
    """The later of two targets gets the finding."""
    first: dict[tuple[str, str], Examination] = {}
    done = []
    for each in examinations:
        found = []
        if home := _home(each):
            missing = {finding.crd for finding in each.findings if finding.rule == CRD_MISSING.id}
            for crd in (crd for crd in each.observed.crds if crd not in missing):
                other = first.setdefault((home, crd), each)
                if _chart_name(other) != _chart_name(each):
                    found.append(finding_of(shipped_twice(crd, other.name, each.name), each.request.target.anchor))
        done.append(each.observing(findings=(*each.findings, *found)))
    return done


def _chart_name(examination: Examination) -> str | None:
    chart = examination.candidate.content.chart if examination.candidate else None
    return chart.name if chart else None


def _home(examination: Examination) -> str | None:
    """Where its chart is kept. Charts from different publishers are alternatives, and nobody installs both."""
    request, candidate = examination.request, examination.candidate
    if request.question is not Question.DRIFT or request.command is Command.HISTORY:
        return None
    if candidate is None or candidate.content.chart is None:
        return None
    if candidate.source.has_versions:
        return candidate.source.location if candidate.source.selector else candidate.source.location.rpartition("/")[0]
    return "the working tree" if candidate.content.root else None
