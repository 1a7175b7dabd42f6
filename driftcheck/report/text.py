"""Format a report for a terminal: the consequence first, then the place."""

import shlex
from collections.abc import Iterator

from driftcheck.model import Command, Finding, Report, Result
from driftcheck.report import folding, pins, wording
from driftcheck.report.folding import ReportEntry
from driftcheck.report.style import Style
from driftcheck.report.terminal import paint, wrap_text
from driftcheck.report.timeline import timeline_lines
from driftcheck.report.wording import printable

_MOST_PATHS = {"error": 30, "warning": 2, "info": 2}
_MOST_WARNINGS = 6


def render(report: Report, style: Style) -> str:
    """Format a report as text: an overview if there are several results, their findings, and the verdict."""
    results = report.results
    if len(results) > 1 and all(result.command == Command.HISTORY for result in results) and not style.verbose:
        blocks = [list(timeline_lines(results, style))]
    else:
        blocks = [list(_overview_lines(report, style))] if len(results) > 1 else []
        blocks += [
            block
            for result in wording.results_to_detail(report, style.verbose)
            for block in _result_blocks(result, style)
        ]
    blocks.append(
        [line for text in wording.not_checked_elsewhere(report, style.verbose) for line in wrap_text(text, "")]
    )
    verdict, counts = wording.summarize(report)
    blocks.append([f"{paint(style, verdict)}  {counts}"])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _overview_lines(report: Report, style: Style) -> Iterator[str]:
    """Return a line for each pin, or a table of the targets."""
    if pins.is_about_pins(report):
        return (
            f"{paint(style, wording.verdict(result), 5)}  {printable(pins.format_row(result))}"
            for result in report.results
        )
    return _table_lines(report.results, style)


def _table_lines(results: tuple[Result, ...], style: Style) -> Iterator[str]:
    rows = [("TARGET", "STATUS", "CHART", "RELEASE", "CRDS", "FINDINGS")]
    for result in results:
        versions = (printable((side.version if side else None) or "-") for side in (result.candidate, result.reference))
        findings = "could not be checked" if result.error else wording.tally([result])
        rows.append(
            (
                printable(result.target),
                wording.verdict(result),
                next(versions),
                next(versions),
                str(result.crds_compared),
                findings,
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(
            paint(style, cell, width) if index == 1 else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()


def _result_blocks(result: Result, style: Style) -> Iterator[list[str]]:
    """Yield the paragraphs for one result: its headline, checklist, findings, remarks and upgrade notes."""
    head = [style.paint(printable(wording.headline(result)), "bold")]
    if style.verbose:
        head += [
            printable(f"  {side.source} {side.digest or ''}").rstrip()
            for side in (result.reference, result.candidate)
            if side
        ]
        if result.kube_version:
            head.append(printable(f"  for Kubernetes {result.kube_version}"))
    yield head + (wrap_text(result.error, "  ") if result.error and not result.checklist else [])
    yield [
        line
        for item in result.checklist
        for line in (f"  {paint(style, item.outcome, 7)}  {printable(item.title)}", *wrap_text(item.detail, " " * 11))
    ]
    is_folded = False
    for heading, entries in folding.group_findings(
        folding.visible_findings(result, style.verbose), unfolded=style.verbose
    ).items():
        warnings = [entry for entry in entries if folding.severity_rank(entry.first) == 1]
        left_out = [] if style.verbose or len(warnings) <= _MOST_WARNINGS + 1 else warnings[_MOST_WARNINGS:]
        lines = [style.paint(printable(heading), "bold")]
        hidden = set(map(id, left_out))
        lines += (line for entry in entries if id(entry) not in hidden for line in _entry_lines(entry, style))
        if left_out:
            lines.append(f"  and {sum(len(entry.findings) for entry in left_out)} more warnings")
        is_folded |= bool(left_out) or any(
            len(entry.findings) > _MOST_PATHS[entry.first.severity] + 1 for entry in entries
        )
        yield lines
    notes = wording.remarks(result, style.verbose)
    if is_folded:
        notes.append("--verbose shows every path.")
    remedies = [printable(f"{remedy.purpose}: {shlex.join(remedy.command)}") for remedy in result.remedies]
    yield [line for note in notes for line in wrap_text(note, "")] + remedies
    if steps := wording.upgrade_steps(result):
        yield [style.paint("Upgrade notes", "bold"), *(line for step in steps for line in _step_lines(*step))]


def _step_lines(prose: str, commands: list[str]) -> list[str]:
    """Format one upgrade step as a bullet, with its commands below."""
    first, *rest = wrap_text(prose, "  ") or [""]
    return [f"- {first.lstrip()}", *rest, *(f"    {printable(command)}" for command in commands)]


def _entry_lines(entry: ReportEntry, style: Style) -> Iterator[str]:
    first, total = entry.first, len(entry.findings)
    severity = "ignored" if first.ignored is not None else first.severity
    indent = " " * (len(severity) + 4)
    where = first.path if total == 1 else entry.extent
    if total > 1 and first.object:
        where = f"{first.path} in {entry.extent}".lstrip()
    yield f"  {paint(style, severity)}  {first.effect}  {printable(where)}".rstrip()
    prose, commands = wording.entry_text(entry)
    yield from wrap_text(prose, indent)
    yield from (f"{indent}  {printable(command)}" for command in commands)
    if total > 1:
        most = _MOST_PATHS[first.severity]
        listed = entry.findings if total <= most + 1 else entry.sample(most)
        yield from (f"{indent}  {printable(_path_line(finding, first))}" for finding in listed)
        if len(listed) < total:
            yield f"{indent}  and {total - len(listed)} more"
    if first.ignored is not None:
        yield from wrap_text(f"Ignored: {first.ignored}", indent)
    if first.proof and (first.proof_detail or first.severity == "error"):
        yield from wrap_text(first.proof.title() + (f": {first.proof_detail}" if first.proof_detail else "."), indent)
    for step, witness in wording.witness_steps(first) if style.verbose else ():
        yield f"{indent}{step.replace('`', '')}:"
        yield f"{indent}  {witness}"
    place = "" if first.object and total > 1 else wording.place(first.location)
    yield indent + style.paint(printable(f"{place}  [{first.rule}]".strip()), "dim")


def _path_line(finding: Finding, first: Finding) -> str:
    """Format the line for one of an entry's findings. Its file is left out if it is that of the first."""
    location = finding.location
    if location and first.location and not finding.object and location.file == first.location.file:
        return wording.where(finding) + (f"  (line {location.line})" if location.line else "")
    return f"{wording.where(finding)}  {wording.place(location)}".strip()
