"""Format a report as one self-contained HTML page: versions against CRDs, coloured by the worst effect."""

from typing import Any

import jinja2

from driftcheck.model import Report, Result
from driftcheck.report import folding, wording
from driftcheck.report.style import Style
from driftcheck.rules.effects import EFFECT_RANK, EFFECTS
from driftcheck.values import group_by


def render(report: Report, style: Style) -> str:
    """Format a report as an HTML page, from the template page.html."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("driftcheck.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    by_target = group_by(enumerate(report.results), lambda numbered: numbered[1].target)
    tables = [_build_table(target, results, style) for target, results in by_target.items()]
    page = environment.get_template("page.html")
    return page.render(tables=tables, summary=wording.summarize(report), effects=EFFECTS, wording=wording)


def _build_table(target: str, results: list[tuple[int, Result]], style: Style) -> dict[str, Any]:
    """Build the template's data for one target: a row for each result, and a column for each CRD."""
    visible = (finding for _, result in results for finding in folding.visible_findings(result, style.verbose))
    crds = sorted({crd for _, result in results for crd in result.crds} | {finding.crd for finding in visible})
    rows = [
        {
            "result": result,
            "cells": [_build_cell(result, crd, f"r{number}c{index}", style) for index, crd in enumerate(crds)],
        }
        for number, result in reversed(results)
    ]
    not_checked = dict.fromkeys(result.error for _, result in results if result.error and not result.was_stopped)
    not_checked |= dict.fromkeys(line for _, result in results for line in wording.not_checked(result))
    own = Report(tuple(result for _, result in results))
    not_checked |= dict.fromkeys(wording.not_checked_elsewhere(own, verbose=True))
    entries = wording.list_ignore_entries(own.results)
    return {"target": target, "crds": crds, "rows": rows, "not_checked": not_checked, "ignore_entries": entries}


def _build_cell(result: Result, crd: str, anchor: str, style: Style) -> dict[str, Any]:
    """Build the template's data for one CRD in one result: its worst effect and its findings."""
    findings = [finding for finding in folding.visible_findings(result, style.verbose) if finding.crd == crd]
    active = [finding for finding in findings if finding.ignored is None]
    if findings:
        state = min((finding.effect for finding in active), key=EFFECT_RANK.__getitem__, default="ignored")
    else:
        state = "uncompared" if crd in result.uncompared else "clean" if crd in result.crds else "absent"
    worst = sum(finding.effect == state for finding in active)
    return {"crd": crd, "anchor": anchor, "state": state, "count": worst, "entries": folding.fold_findings(findings)}
