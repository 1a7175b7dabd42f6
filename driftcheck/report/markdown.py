"""Format a report for a comment, an issue or a step summary: the verdict, who is hurt, and the worst causes."""

import itertools
import re
import shlex
from collections.abc import Iterator

from driftcheck.errors import join_names
from driftcheck.model import Finding, Report, Result
from driftcheck.report import folding, pins, scripts, wording
from driftcheck.report.folding import ReportEntry
from driftcheck.report.style import Style
from driftcheck.report.wording import printable

_HEADINGS = {"PASS": "passed", "SAFE": "found no harm to your objects", "FAIL": "failed", "ERROR": "could not check"}
_MOST_PLACES = 25
_MOST_PATHS_IN_COMMENT = 5
_MOST_ENTRIES, _MOST_ENTRIES_WITH_ERRORS = 4, 6
_MOST_CHARACTERS = 1500
_CUT = "\n\n_The rest does not fit here. Run driftcheck with `--verbose` to see every finding._\n"


def render(report: Report, style: Style, most_bytes: int | None = None) -> str:
    """Format a report as Markdown.

    To fit `most_bytes`, whole blocks are dropped from the end of the findings. The verdict stays, and so do the entries
    to paste, unless they would take half of the room.
    """
    body = _pin_blocks(report, style) if pins.is_about_pins(report) else _target_blocks(report, style)
    room = float("inf") if most_bytes is None else most_bytes - len(_CUT) - len("\n\n</details>")
    entries = "".join(f"{block}\n" for block in _ignore_entry_blocks(report))
    is_cut = len(entries.encode()) > room / 2
    ending = "" if is_cut else entries
    room -= len(ending.encode())
    parts: list[str] = []
    is_open = False
    for block in (headline(report), *body):
        room -= len(block.encode()) + 1
        if room < 0:
            is_cut = True
            break
        parts.append(block)
        is_open = block.startswith("\n<details>") or (is_open and block != "\n</details>")
    return "\n".join(parts) + ("\n\n</details>" if is_open else "") + (_CUT if is_cut else "\n") + ending


def headline(report: Report) -> str:
    """Return the report's first line: the verdict and its counts."""
    verdict, counts = wording.summarize(report)
    return f"### driftcheck {_HEADINGS[verdict]}" + ("" if counts == "could not be checked" else f": {counts}")


def _ignore_entry_blocks(report: Report) -> Iterator[str]:
    """Yield the config that would accept the breaks and the blocking gaps, ready to paste."""
    for lead, entries in wording.list_ignore_entries(report.results, is_for_review=True):
        yield "\n".join(["", lead, "", "```toml", *entries, "```"])


def _target_blocks(report: Report, style: Style) -> Iterator[str]:
    """Yield a table of the targets if there are several, then each one's overview, then the details."""
    if len(report.results) > 1 and wording.is_audit(report):
        yield ""
        yield from (f"- {wording.verdict(result)} {escape(wording.headline(result))}" for result in report.results)
    elif len(report.results) > 1:
        yield "\n| Target | Status | Chart | Release | Findings |\n|---|---|---|---|---|"
        yield from map(_table_row, report.results)
    told = wording.results_to_detail(report, style.verbose)
    yield from ("\n" + block for result in told for block in _overview_blocks(result))
    for result in sorted(told, key=lambda result: result.status == "pass"):
        yield from ("\n" + block for block in (*_detail_blocks(result, style, len(told) == 1), *upgrade_notes(result)))


def _pin_blocks(report: Report, style: Style) -> Iterator[str]:
    """Yield a row for each pin, then what is affected, then what to do by hand."""
    yield ""
    for result in sorted(report.results, key=lambda result: result.status == "pass"):
        row = escape(pins.format_row(result))
        yield f"- {row}" if result.status == "pass" else f"- **{row}**"
        yield from (f"  - {escape(line)}" for line in (result.cause_of_error, *wording.remarks(result)) if line)
    chosen = [(result, *_choose_entries(result, style)) for result in report.results]
    for title, is_step in (("What is affected", False), ("Manual steps", True)):
        blocks = []
        for result, shown, _ in chosen:
            entries = (entry for entry in shown if bool(entry.first.commands) == is_step)
            for subject, run in itertools.groupby(entries, lambda entry: entry.heading):
                blocks.append(f"{escape(result.target)}: {code_span(subject)}")
                blocks += (_format_entry(entry, style) for entry in run)
        if blocks:
            yield from ("\n" + block for block in (f"#### {title}", *blocks))
    yield from (f"\n{escape(result.target)}: {_format_left_out(rest)}" for result, _, rest in chosen if rest)
    if style.verbose and (files := wording.list_changed_files(report)):
        yield from ("\n#### Changed files\n", *(f"- {escape(line)}" for line in files))
    yield from (f"\n{escape(line)}" for line in wording.not_checked_elsewhere(report, style.verbose))


def escape(text: str) -> str:
    """Escape text so that no markup, link, mention or issue reference in it is live. Very long text is cut."""
    text = printable(text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "...")
    text = re.sub(r"([\\`*_\[\]|~$!])|^([-+=#])", lambda found: "\\" + found[0], text.strip())
    text = re.sub(r"^(\d+)([.)])(?= )", r"\1\\\2", text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
    # GitHub finds these after it has resolved escapes, so only a character in between stops it.
    link_starts = r"@|#(?=[\w\\])|:(?=//)|(?<=www)(?=\.)|(?<=GH-)(?=\d)"
    return re.sub(link_starts, lambda found: found[0] + "\u200b", text, flags=re.I)


def code_span(text: str) -> str:
    """Format text as inline code, or escape it if it has characters that are not safe there."""
    is_plain = re.fullmatch(r"[\w.,\[\]*/:+ -]{1,500}", text, re.A) and printable(text) == text
    return f"`{text}`" if is_plain else escape(text)


def _table_row(result: Result) -> str:
    chart, release, findings = wording.list_cells(result)
    cells = (escape(result.target), wording.verdict(result), escape(chart or ""), escape(release or ""), findings)
    return f"| {' | '.join(cells)} |"


def _overview_blocks(result: Result) -> Iterator[str]:
    """Yield what is shown unfolded for a result: its headline, checklist or harms, remarks and remedies."""
    yield f"**{escape(wording.headline(result))}**"
    if result.cause_of_error and not result.checklist:
        yield f"> {escape(result.cause_of_error)}"
    if result.checklist:
        yield "\n".join(
            f"- [{'x' if item.outcome == 'passed' else ' '}] "
            f"{escape(item.title)}{'' if item.outcome == 'passed' else f' (**{item.outcome}**)'}: "
            f"{escape(item.detail)}"
            for item in result.checklist
        )
    elif result.harm != "affected" and (harms := wording.describe_harms(result)):
        items = (f"- {harm[0].upper()}{harm[1:]} {join_names(map(code_span, crds), 5)}" for harm, crds in harms.items())
        yield "\n".join(items)
    yield from map(escape, wording.remarks(result))
    for remedy in result.remedies:
        # What was given with --set may be secret, and a comment is not masked as a log is.
        if "--set" not in remedy.command:
            yield _with_commands(f"{remedy.purpose}:", [shlex.join(remedy.command)])


def _with_commands(prose: str, commands: list[str]) -> str:
    """Format prose, followed by its commands in a code block."""
    return f"{escape(prose)}\n\n{_format_script(commands, '')}"


def _format_script(commands: list[str], indent: str) -> str:
    # Each line starts with our own program's name, so none can close the fence.
    return "\n".join(indent + line for line in ("```sh", *map(printable, commands), "```"))


def upgrade_notes(result: Result) -> Iterator[str]:
    """Yield the upgrade notes as blocks that are ready to paste into a release's notes."""
    if steps := wording.upgrade_steps(result):
        yield "#### Upgrade notes"
        yield from (_with_commands(prose, commands) if commands else f"- {escape(prose)}" for prose, commands in steps)


def _choose_entries(result: Result, style: Style) -> tuple[list[ReportEntry], list[ReportEntry]]:
    """Return the entries to show for a result, and those that are only counted."""
    findings = folding.visible_findings(result, style.verbose)
    if style.verbose:
        return folding.list_findings(findings), []
    entries = folding.fold_findings(findings)
    if style.every_cause:
        return entries, []
    return folding.choose_entries(entries, lambda entry: 1, _MOST_ENTRIES, _MOST_ENTRIES_WITH_ERRORS)


def _format_left_out(entries: list[ReportEntry]) -> str:
    return f"{escape(wording.describe_left_out(entries))} Run driftcheck with `--verbose` to see every finding."


def _detail_blocks(result: Result, style: Style, is_alone: bool) -> Iterator[str]:
    """Yield a result's entries under their headings. A list of every finding is folded in a `details` element."""
    shown, left_out = _choose_entries(result, style)
    if not shown:
        return
    if style.verbose:
        # Markdown is not read inside a summary, so the target's name stands below it.
        yield f"<details><summary>{wording.tally([result])}</summary>\n\nIn {escape(wording.headline(result))}"
    elif not is_alone:
        yield f"In {escape(wording.headline(result))}"
    for heading, run in itertools.groupby(shown, lambda entry: entry.heading):
        yield f"#### {code_span(heading)}"
        yield from (_format_entry(entry, style) for entry in run)
    if left_out:
        yield _format_left_out(left_out)
    if style.verbose:
        yield "</details>"


def _location_suffix(finding: Finding) -> str:
    return f" ({code_span(wording.place(finding.location))})" if finding.location else ""


def _fold_away(summary: str, text: str) -> str:
    """Put a part of a list item in a `details` element."""
    return f"\n  <details><summary>{summary}</summary>\n\n{text}\n\n  </details>"


def _place_lines(entry: ReportEntry, style: Style) -> Iterator[str]:
    """Yield a list of an entry's paths or objects, if it has several."""
    total = len(entry.places)
    listed = entry.sample_places(_MOST_PLACES if entry.first.object or style.every_cause else _MOST_PATHS_IN_COMMENT)
    for place in listed if total > 1 else ():
        crds = f" ({escape(wording.name_crds(place))})" if len(entry.crds) > 1 else ""
        yield f"  - {code_span(wording.where(place[0]))}{_location_suffix(place[0]) if entry.first.object else crds}"
    if len(listed) < total:
        yield f"  - and {total - len(listed)} more, which `--verbose` lists"


def _format_entry(entry: ReportEntry, style: Style) -> str:
    first, total = entry.first, len(entry.places)
    severity = "ignored" if first.ignored is not None else first.severity
    if total > 1:
        where = f" {'in' if first.object else 'at'} {entry.extent}"
    else:
        where = f" at {code_span(first.path)}" if first.path else ""
    # Several objects are listed below, each with its own file.
    location = None if first.object and total > 1 else first.location
    source = f"{code_span(wording.place(location))}, " if location else ""
    prose, commands = wording.entry_text(entry)
    lines = [
        f"- **{severity}, {first.effect}**{where} ({source}{code_span(first.rule)})\\",
        f"  {escape(prose)} {escape(wording.describe_examples(entry))}".rstrip(),
    ]
    if scripts.is_long(commands) and not style.verbose:
        lines.append(_fold_away(f"A script of {len(commands)} commands", _format_script(commands, "  ")) + "\n")
    elif commands:
        lines.append("\n" + _format_script(commands, "  "))
    lines += _place_lines(entry, style)
    if first.ignored is not None:
        lines.append(f"\n  Ignored: {escape(first.ignored)}")
    if first.proof and (first.proof_detail or first.severity == "error"):
        lines.append(f"\n  **{first.proof.title()}** {escape(first.proof_detail or '')}".rstrip())
    steps = wording.witness_steps(first)
    if steps and all(len(witness) <= _MOST_CHARACTERS for _, witness in steps):
        text = "\n\n".join(f"  {step}:\n  ```json\n  {witness}\n  ```" for step, witness in steps)
        lines.append("\n" + text if style.verbose else _fold_away("An object that shows it", text))
    return "\n".join(lines)
