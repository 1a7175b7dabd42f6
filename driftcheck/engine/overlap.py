"""Finds the CRDs that two targets of one run both ship."""

import re
from dataclasses import replace

from driftcheck.catalog import rule_of
from driftcheck.differ.crds import CRD_MISSING
from driftcheck.engine.check_run import CheckRun
from driftcheck.inputs.findings import make_finding
from driftcheck.inputs.request import DriftRequest
from driftcheck.model import Command
from driftcheck.rollout.two_charts import report_shipped_twice


def report_overlaps(check_runs: list[CheckRun]) -> list[CheckRun]:
    """Add a finding for each CRD that two charts of one publisher ship. The later target gets it."""
    first: dict[tuple[str, str], CheckRun] = {}
    done = []
    for each in check_runs:
        found = []
        if home := _find_publisher(each):
            missing = {finding.crd for finding in each.findings if rule_of(finding) is CRD_MISSING}
            for crd in (crd for crd in each.crds if crd not in missing):
                other = first.setdefault((home, crd), each)
                if other is not each and not _is_one_copy(other, each):
                    twice = report_shipped_twice(crd, other.name, each.name)
                    found.append(make_finding(twice, each.request.target.anchor))
        done.append(replace(each, findings=(*each.findings, *found)))
    return done


def _is_one_copy(first: CheckRun, second: CheckRun) -> bool:
    """Tell whether two targets are one chart, a chart and its own `-crds` chart, or a chart and one that bundles it."""
    (name, *bundled), (other, *bundled_by_other) = map(_list_chart_names, (first, second))
    return name == other or name in bundled_by_other or other in bundled


def _list_chart_names(check_run: CheckRun) -> list[str]:
    """Return the chart's name and then its subcharts', each without a `-crds` at its end."""
    content = check_run.candidate.content if check_run.candidate else None
    assert content and content.chart
    subcharts = (re.fullmatch(r"(?:charts/([^/]+)/)+Chart\.yaml", file) for file in content.unpacked_files())
    names = [content.chart.name, *(found[1] for found in subcharts if found)]
    return [re.sub(r"-crds?$", "", name) for name in names]


def _find_publisher(check_run: CheckRun) -> str | None:
    """Return where a target's chart is kept.

    Charts from different publishers are alternatives, and nobody installs both.
    """
    request, candidate = check_run.request, check_run.candidate
    if not isinstance(request, DriftRequest) or request.command is Command.HISTORY:
        return None
    if candidate is None or candidate.content.chart is None:
        return None
    if candidate.source.has_versions:
        return candidate.source.location if candidate.source.selector else candidate.source.location.rpartition("/")[0]
    return "the working tree" if candidate.content.root else None
