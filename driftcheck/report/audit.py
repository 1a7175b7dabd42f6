"""The short text report of `audit`. A cluster has many releases, so each CRD that differs gets at most one line."""

import shlex
from collections.abc import Iterator

from driftcheck.errors import join_names
from driftcheck.model import Finding, Report, Result
from driftcheck.report import folding, wording
from driftcheck.report.style import Style
from driftcheck.report.terminal import indent_script, paint, wrap_text
from driftcheck.report.wording import printable
from driftcheck.values import group_by, pluralize

_VERBS = {
    "pruned": "prunes",
    "rejected": "refuses values at",
    "unknown": "may refuse values at",
    "altered": "behaves differently at",
    "loosened": "accepts more at",
}
_HARMS = {
    "pruned": "prune fields that the chart has",
    "rejected": "refuse what the chart accepts",
    "unknown": "may refuse what the chart accepts",
    "altered": "behave differently from the chart's",
    "loosened": "accept more than the chart's",
}
_INDENT = " " * 4
_MOST_NAMES = 3
_MOST_LINES_OF_A_KIND = 2


def release_blocks(report: Report, style: Style) -> Iterator[list[str]]:
    """Yield a paragraph with a line for each clean release, and then a paragraph for each of the others."""
    detailed = wording.results_to_detail(report, verbose=False)
    yield [format_headline(result, style) for result in report.results if result not in detailed]
    for result in sorted(detailed, key=lambda result: result.status != "pass"):
        yield [format_headline(result, style), *_detail_lines(result, style)]
    if any(folding.visible_findings(result, verbose=False) for result in detailed):
        yield [wording.SEE_ALL]


def format_headline(result: Result, style: Style) -> str:
    """Format a release's verdict, name and chart as one line."""
    return f"{paint(style, wording.verdict(result), 5)} {style.paint(printable(wording.headline(result)), 'bold')}"


def _detail_lines(result: Result, style: Style) -> Iterator[str]:
    if result.was_stopped:
        yield from wrap_text(result.error or "", "  ")
    findings = result.active("error", "warning")
    yield from _difference_lines([each for each in findings if each.effect in _VERBS], style)
    for entry in folding.fold_findings(each for each in findings if each.effect not in _VERBS):
        yield from _hazard_lines(entry, style)
    if ignored := sum(finding.ignored is not None for finding in result.findings):
        yield f"  {pluralize(ignored, 'finding')} ignored"
    for remark in (*wording.not_checked(result), *result.notes):
        yield from wrap_text(remark, "  ")
    for remedy in result.remedies:
        yield f"  {printable(remedy.purpose)}:"
        yield f"{_INDENT}{printable(shlex.join(remedy.command))}"


def _difference_lines(findings: list[Finding], style: Style) -> Iterator[str]:
    """Yield a line for each CRD that differs, or only their names where many do the same harm."""
    by_crd = group_by(sorted(findings, key=folding.rank_finding), lambda finding: finding.crd)
    by_harm: dict[tuple[str, str], list[str]] = {}
    for crd, (worst, *_) in by_crd.items():
        harm = "are missing" if worst.rule == "crd-missing" else _HARMS[worst.effect]
        by_harm.setdefault((worst.severity, harm), []).append(crd)
    for (severity, harm), crds in by_harm.items():
        if len(crds) > _MOST_LINES_OF_A_KIND:
            names = ", ".join(crd.partition(".")[0] for crd in crds)
            yield from _wrap_finding(severity, f"{len(crds)} CRDs {harm}: {names}", style)
        else:
            summaries = (printable(_summarize_differences(crd, by_crd[crd])) for crd in crds)
            yield from (f"  {paint(style, severity)}  {summary}" for summary in summaries)


def _wrap_finding(severity: str, text: str, style: Style) -> list[str]:
    first, *rest = wrap_text(text, " " * (len(severity) + 4))
    return [f"  {paint(style, severity)}  {first.lstrip()}", *rest]


def _summarize_differences(crd: str, findings: list[Finding]) -> str:
    """Say the worst that a live CRD does, with its shortest path or else in the finding's own words."""
    worst = [each for each in findings if (each.effect, each.severity) == (findings[0].effect, findings[0].severity)]
    example = min(worst, key=lambda each: (not each.path, len(each.path)))
    others = len({(each.rule, each.path) for each in findings}) - 1
    rest = f" (and {pluralize(others, 'more difference')})" if others else ""
    if not example.path:
        return f"{crd}: {example.explanation}{rest}"
    return f"{crd} {_VERBS[example.effect]} {example.path}{rest}"


def _hazard_lines(entry: folding.ReportEntry, style: Style) -> Iterator[str]:
    prose, commands = wording.entry_text(entry)
    objects = [finding.object for finding in entry.findings if finding.object]
    names = objects if len(objects) > 1 else entry.crds
    subject = f"{join_names(names, _MOST_NAMES)}: " if names else ""
    yield from _wrap_finding(entry.first.severity, f"{subject}{prose} [{entry.first.rule}]", style)
    yield from indent_script(commands, _INDENT, style)
