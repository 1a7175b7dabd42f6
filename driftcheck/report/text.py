"""The report for a terminal: the consequence first, then the place."""

import re
import shlex
import textwrap
from collections.abc import Iterator

from driftcheck.model import Finding, Report, Result
from driftcheck.report import Style, wording
from driftcheck.report.wording import Entry, plain

WIDTH = 100
COLOURS = {
    "error": "red",
    "warning": "yellow",
    "PASS": "green",
    "FAIL": "red",
    "ERROR": "magenta",
    "passed": "green",
    "failed": "red",
}
_MOST_PATHS = {"error": 30, "warning": 2, "info": 2}
_MOST_WARNINGS = 6
_PUBLISHED = re.compile(r"^\w\w+:|^-$|\.(tgz|gz|tar|zip)(#|$)")
_MENDABLE = ("pruned", "rejected", "unknown", "altered")


def render(report: Report, style: Style) -> str:
    results = report.results
    if len(results) > 1 and all(result.command == "history" for result in results) and not style.verbose:
        from driftcheck.report.timeline import timeline

        blocks = [list(timeline(results, style))]
    else:
        blocks = [list(_table(results, style))] if len(results) > 1 else []
        blocks += [block for result in wording.worth_telling(report, style.verbose) for block in _result(result, style)]
    verdict, counts = wording.summary(report)
    blocks.append([f"{paint(style, verdict)}  {counts}"])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def paint(style: Style, word: str, width: int = 0) -> str:
    return (style.paint(word, COLOURS[word]) if word in COLOURS else word) + " " * (width - len(word))


def wrapped(text: str, indent: str) -> list[str]:
    prose, command = wording.split_command(plain(text))
    lines = textwrap.wrap(prose, WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return [indent + plain(line) for line in lines + [f"  {command}"] * bool(command)]


def _table(results: tuple[Result, ...], style: Style) -> Iterator[str]:
    rows = [("TARGET", "STATUS", "CHART", "RELEASE", "CRDS", "FINDINGS")]
    for result in results:
        versions = (plain((side.version if side else None) or "-") for side in (result.candidate, result.reference))
        findings = "could not be checked" if result.error else wording.tally([result])
        rows.append(
            (
                plain(result.target),
                wording.VERDICTS[result.status],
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


def _result(result: Result, style: Style) -> Iterator[list[str]]:
    head = [style.paint(plain(wording.headline(result)), "bold")]
    if style.verbose:
        head += [
            plain(f"  {side.source} {side.digest or ''}").rstrip()
            for side in (result.reference, result.candidate)
            if side
        ]
        head += [plain(f"  for Kubernetes {result.kube_version}")] * bool(result.kube_version)
    yield head + (wrapped(result.error, "  ") if result.error and not result.checklist else [])
    yield [
        line
        for item in result.checklist
        for line in (f"  {paint(style, item.outcome, 7)}  {plain(item.title)}", *wrapped(item.detail, " " * 11))
    ]
    is_folded = False
    for heading, entries in wording.fold(wording.shown(result, style.verbose), unfolded=style.verbose).items():
        warnings = [entry for entry in entries if wording.urgency(entry.first) == 1]
        left_out = [] if style.verbose or len(warnings) <= _MOST_WARNINGS + 1 else warnings[_MOST_WARNINGS:]
        lines = [style.paint(plain(heading), "bold")]
        hidden = set(map(id, left_out))
        lines += (line for entry in entries if id(entry) not in hidden for line in _entry(entry, style))
        if left_out:
            lines.append(f"  and {sum(len(entry.findings) for entry in left_out)} more warnings")
        is_folded |= bool(left_out) or any(
            len(entry.findings) > _MOST_PATHS[entry.first.severity] + 1 for entry in entries
        )
        yield lines
    notes = wording.remarks(result) + ["--verbose shows every path."] * is_folded
    yield [line for note in notes for line in wrapped(note, "")] + _advice(result)


def _entry(entry: Entry, style: Style) -> Iterator[str]:
    first, total = entry.first, len(entry.findings)
    severity = "ignored" if first.ignored is not None else first.severity
    indent = " " * (len(severity) + 4)
    where = first.path if total == 1 else entry.extent
    yield f"  {paint(style, severity)}  {first.effect}  {plain(where)}".rstrip()
    yield from wrapped(first.message, indent)
    if total > 1:
        most = _MOST_PATHS[first.severity]
        listed = entry.findings if total <= most + 1 else entry.sample(most)
        yield from (f"{indent}  {plain(_path_line(finding, first))}" for finding in listed)
        if len(listed) < total:
            yield f"{indent}  and {total - len(listed)} more"
    if first.ignored is not None:
        yield from wrapped(f"Ignored: {first.ignored}", indent)
    if first.proof and (first.proof_detail or first.severity == "error"):
        yield from wrapped(first.proof.title() + (f": {first.proof_detail}" if first.proof_detail else "."), indent)
    if style.verbose and first.witness:
        yield f"{indent}To see it, give this to {wording.witness_advice(first)}:"
        yield f"{indent}  {wording.witness_text(first)}"
    yield indent + style.paint(plain(f"{wording.place(first.location)}  [{first.rule}]".strip()), "dim")


def _path_line(finding: Finding, first: Finding) -> str:
    location = finding.location
    if location and first.location and location.file == first.location.file:
        return finding.path + (f"  (line {location.line})" if location.line else "")
    return f"{finding.path or finding.crd}  {wording.place(location)}".strip()


def _advice(result: Result) -> list[str]:
    is_mendable = any(finding.effect in _MENDABLE and not finding.object for finding in result.active("error"))
    if not is_mendable or result.command not in ("check", "checklist") or not result.reference or not result.candidate:
        return []
    on_disk = bool(result.candidate.version) and not _PUBLISHED.search(result.candidate.source)
    if result.anchor and on_disk:
        arguments = [result.target]
    else:
        arguments = [part for source in result.reference.source.split(" + ") for part in ("--release", source)]
        arguments += ["--chart", result.candidate.source if on_disk else "CHART_DIR"]
    return [plain(f"To mend the chart: driftcheck sync {shlex.join(arguments)}")]
