"""Format a report for a terminal: the consequence first, then the place."""

import itertools
import shlex
from collections.abc import Iterator
from functools import partial

from driftcheck.model import Command, Finding, Report, Result
from driftcheck.report import audit, folding, pins, wording
from driftcheck.report.folding import ReportEntry
from driftcheck.report.style import Style
from driftcheck.report.terminal import indent_script, paint, wrap_text
from driftcheck.report.timeline import timeline_lines
from driftcheck.report.wording import printable

# The lines that one result may take, and how far its errors may stretch that.
_SCREEN, _SCREEN_WITH_ERRORS = 40, 50
_LEAST_FOR_ENTRIES = 24
_FRAME = 7
"""The lines of the headline, the verdict, the gaps between the blocks, and the note on what is left out."""
_PLACES_OF_ERRORS = (30, 12, 6, 3)
"""How many places an error lists: the first of these that leaves room for every error."""
_PLACES_OF_WARNINGS = 2
_LEAST_OBJECTS = 10


def render(report: Report, style: Style) -> str:
    """Format a report as text: an overview if there are several results, their findings, and the verdict."""
    results = report.results
    if error := _find_early_error(report):
        blocks = [wrap_text(error, "")]
    elif len(results) > 1 and all(result.command == Command.HISTORY for result in results) and not style.verbose:
        blocks = [list(timeline_lines(results, style))]
    elif wording.is_audit(report) and not style.verbose:
        blocks = list(audit.release_blocks(report, style))
    else:
        blocks = [list(_overview_lines(report, style))] if len(results) > 1 else []
        blocks += _detail_blocks(report, style)
    if style.verbose and (files := wording.list_changed_files(report)):
        blocks.append([style.paint("Changed files", "bold"), *(printable(f"  {line}") for line in files)])
    elsewhere = wording.not_checked_elsewhere(report, style.verbose)
    blocks.append([line for text in elsewhere for line in wrap_text(text, "")])
    for lead, entries in wording.list_ignore_entries(results):
        blocks.append([lead, *(f"  {line}".rstrip() for line in entries)])
    verdict, counts = wording.summarize(report)
    blocks.append([f"{paint(style, verdict)}  {counts}"])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _find_early_error(report: Report) -> str | None:
    """Return the error of a run that stopped before it had a target, and so has nothing for a headline."""
    first, *others = report.results
    return first.error if first.was_stopped and not (others or first.candidate or first.reference) else None


def _overview_lines(report: Report, style: Style) -> Iterator[str]:
    """Return a line for each pin, or a table of the targets."""
    if pins.is_about_pins(report):
        rows = ((wording.verdict(result), pins.format_row(result)) for result in report.results)
        return (f"{paint(style, verdict, 5)}  {printable(row)}" for verdict, row in rows)
    if wording.is_audit(report):
        return (audit.format_headline(result, style) for result in report.results)
    return _table_lines(report.results, style)


def _table_lines(results: tuple[Result, ...], style: Style) -> Iterator[str]:
    rows = [["TARGET", "STATUS", "CHART", "RELEASE", "CRDS", "FINDINGS"]]
    for result in results:
        chart, release, findings = wording.list_cells(result)
        cells = (result.target, wording.verdict(result), chart or "-", release or "-", str(result.crds_compared))
        rows.append([*map(printable, cells), findings])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(
            paint(style, cell, width) if index == 1 else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()


def _detail_blocks(report: Report, style: Style) -> Iterator[list[str]]:
    """Yield each result's headline and details. Pins with the same details, as in two clusters, share them."""
    sections: dict[object, list[list[str]]] = {}
    for number, result in enumerate(wording.results_to_detail(report, style.verbose)):
        error, *details = _result_blocks(result, style)
        key = number if result.subject == "target" else tuple(map(tuple, (error, *details)))
        headlines, *_ = sections.setdefault(key, [[], error, *details])
        headlines += _headline_lines(result, style)
    for headlines, error, *details in sections.values():
        yield headlines + error
        yield from details


def _headline_lines(result: Result, style: Style) -> list[str]:
    head = [style.paint(printable(wording.headline(result)), "bold")]
    if style.verbose:
        sides = filter(None, (result.reference, result.candidate))
        head += [printable(f"  {side.source} {side.digest or ''}").rstrip() for side in sides]
        if result.kube_version:
            head.append(printable(f"  for Kubernetes {result.kube_version}"))
    return head


def _result_blocks(result: Result, style: Style) -> Iterator[list[str]]:
    """Yield the paragraphs for one result: its error, checklist, findings, remarks and upgrade notes."""
    yield [] if result.checklist else wrap_text(result.cause_of_error or "", "  ")
    yield [
        line
        for item in result.checklist
        for line in (f"  {paint(style, item.outcome, 7)}  {printable(item.title)}", *wrap_text(item.detail, " " * 11))
    ]
    remarks = [line for note in wording.remarks(result, style.verbose) for line in wrap_text(note, "")]
    remarks += (printable(f"{remedy.purpose}: {shlex.join(remedy.command)}") for remedy in result.remedies)
    findings = folding.visible_findings(result, style.verbose)
    if style.verbose:
        yield from _entry_blocks(folding.list_findings(findings), style, most_places=1)
    else:
        yield from _short_blocks(folding.fold_findings(findings), style, len(remarks) + _FRAME)
    yield remarks
    if steps := wording.upgrade_steps(result):
        yield [style.paint("Upgrade notes", "bold"), *(line for step in steps for line in _step_lines(*step))]


def _step_lines(prose: str, commands: list[str]) -> list[str]:
    """Format one upgrade step as a bullet, with its commands below."""
    first, *rest = wrap_text(prose, "  ") or [""]
    return [f"- {first.lstrip()}", *rest, *(f"    {printable(command)}" for command in commands)]


def _short_blocks(entries: list[ReportEntry], style: Style, taken: int) -> Iterator[list[str]]:
    """Yield as many of the worst entries as fit on a screen of which `taken` lines are used, and count the rest."""
    room = max(_SCREEN - taken, _LEAST_FOR_ENTRIES)
    errors = [entry for entry in entries if folding.severity_rank(entry.first) == 0]
    for most in _PLACES_OF_ERRORS:
        size = partial(_count_lines, style=style, most_places=most)
        shown, left_out = folding.choose_entries(entries, size, room, room + _SCREEN_WITH_ERRORS - _SCREEN)
        if all(folding.severity_rank(entry.first) for entry in left_out) and sum(map(size, errors)) <= room:
            break
    yield from _entry_blocks(shown, style, most)
    if left_out:
        yield wrap_text(f"{wording.describe_left_out(left_out)} {wording.SEE_ALL}", "")
    elif any(_is_shortened(entry, most) for entry in shown):
        yield [wording.SEE_ALL]


def _is_shortened(entry: ReportEntry, most_places: int) -> bool:
    return len(entry.crds) > folding.MOST_CRD_NAMES or len(_list_places(entry, most_places)) < len(entry.places)


def _count_lines(entry: ReportEntry, style: Style, most_places: int) -> int:
    """Count the lines that an entry takes, with its heading and the gap above that."""
    return sum(len(block) + 1 for block in _entry_blocks([entry], style, most_places))


def _entry_blocks(entries: list[ReportEntry], style: Style, most_places: int) -> Iterator[list[str]]:
    """Yield a paragraph for each run of entries that have the same heading."""
    for heading, run in itertools.groupby(entries, lambda entry: entry.heading):
        lines = (line for entry in run for line in _entry_lines(entry, style, most_places))
        yield [*(style.paint(line, "bold") for line in wrap_text(heading, "")), *lines]


def _entry_lines(entry: ReportEntry, style: Style, most_places: int) -> Iterator[str]:
    first, total = entry.first, len(entry.places)
    severity = "ignored" if first.ignored is not None else first.severity
    indent = " " * (len(severity) + 4)
    where = first.path if total == 1 else entry.extent
    if total > 1 and first.object:
        where = f"{first.path} in {entry.extent}".lstrip()
    yield f"  {paint(style, severity)}  {first.effect}  {printable(where)}".rstrip()
    prose, commands = wording.entry_text(entry)
    yield from wrap_text(prose, indent)
    yield from indent_script(commands, f"{indent}  ", style)
    yield from wrap_text(wording.describe_examples(entry), indent)
    if total > 1:
        listed = _list_places(entry, most_places)
        yield from (f"{indent}  {printable(_place_line(place, entry))}" for place in listed)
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


def _list_places(entry: ReportEntry, most_of_errors: int) -> list[list[Finding]]:
    if folding.severity_rank(entry.first) > 0:
        return entry.sample_places(_PLACES_OF_WARNINGS)
    return entry.sample_places(max(most_of_errors, _LEAST_OBJECTS) if entry.first.object else most_of_errors)


def _place_line(findings: list[Finding], entry: ReportEntry) -> str:
    """Format the line for one of an entry's paths or objects. Its file is left out if it is that of the first."""
    finding, first = findings[0], entry.first
    location = finding.location
    if len(entry.crds) > 1 and not finding.object:
        return f"{wording.where(finding)}  ({wording.name_crds(findings)})"
    if location and first.location and not finding.object and location.file == first.location.file:
        return wording.where(finding) + (f"  (line {location.line})" if location.line else "")
    return f"{wording.where(finding)}  {wording.place(location)}".strip()
