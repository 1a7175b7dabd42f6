"""The report for a comment, an issue or a step summary: the verdict and who is hurt, then folded detail."""

import re
import shlex
from collections.abc import Iterator

from driftcheck.model import Finding, Report, Result
from driftcheck.report import folding, pins, wording
from driftcheck.report.folding import Entry
from driftcheck.report.style import Style
from driftcheck.report.wording import plain

_HEADINGS = {"PASS": "passed", "SAFE": "found no harm to your objects", "FAIL": "failed", "ERROR": "could not check"}
_MOST_PATHS = 25
_MOST_CHARACTERS = 1500
_CUT = "\n\n_The rest does not fit here. Run driftcheck with `--verbose` to see every finding._\n"


def render(report: Report, style: Style, most_bytes: int | None = None) -> str:
    """Within `most_bytes`, whole blocks are dropped from the end, so the verdict always stays."""
    body = _about_pins(report, style) if pins.is_about_pins(report) else _about_targets(report, style)
    room = float("inf") if most_bytes is None else most_bytes - len(_CUT) - len("\n\n</details>")
    parts: list[str] = []
    is_open = False
    for block in (headline(report), *body):
        room -= len(block.encode()) + 1
        if room < 0:
            return "\n".join(parts) + ("\n\n</details>" if is_open else "") + _CUT
        parts.append(block)
        is_open = block.startswith("\n<details>") or (is_open and block != "\n</details>")
    return "\n".join(parts) + "\n"


def headline(report: Report) -> str:
    """Return the report's first line: the verdict and its counts."""
    verdict, counts = wording.summary(report)
    return f"### driftcheck {_HEADINGS[verdict]}" + ("" if counts == "could not be checked" else f": {counts}")


def _about_targets(report: Report, style: Style) -> Iterator[str]:
    if len(report.results) > 1:
        yield "\n| Target | Status | Chart | Release | Findings |\n|---|---|---|---|---|"
        yield from map(_row, report.results)
    told = wording.worth_telling(report, style.verbose)
    yield from ("\n" + block for result in told for block in _lead(result))
    for result in sorted(told, key=lambda result: result.status == "pass"):
        yield from ("\n" + block for block in (*_detail(result, style), *upgrade_notes(result)))


def _about_pins(report: Report, style: Style) -> Iterator[str]:
    """A row for each pin, then what is affected, then what to do by hand."""
    yield ""
    for result in sorted(report.results, key=lambda result: result.status == "pass"):
        row = escape(pins.row(result))
        yield f"- {row}" if result.status == "pass" else f"- **{row}**"
        yield from (f"  - {escape(line)}" for line in (result.error, *wording.remarks(result)) if line)
    for title, is_step in (("What is affected", False), ("Manual steps", True)):
        blocks = []
        for result in report.results:
            findings = [each for each in folding.shown(result, style.verbose) if bool(each.commands) == is_step]
            for subject, entries in folding.fold(findings, unfolded=style.verbose).items():
                blocks += [f"{escape(result.target)}: {code(subject)}", *map(_entry, entries)]
        if blocks:
            yield from ("\n" + block for block in (f"#### {title}", *blocks))
    yield from (f"\n{escape(line)}" for line in wording.not_checked_elsewhere(report, style.verbose))


def escape(text: str) -> str:
    """Text in which no markup, link, mention or issue reference is live."""
    text = plain(text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "...")
    text = re.sub(r"([\\`*_\[\]|~$!])|^([-+=#])", lambda found: "\\" + found[0], text.strip())
    text = re.sub(r"^(\d+)([.)])(?= )", r"\1\\\2", text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
    # GitHub finds these after it has resolved escapes, so only a character in between stops it.
    return re.sub(
        r"@|#(?=[\w\\])|:(?=//)|(?<=www)(?=\.)|(?<=GH-)(?=\d)", lambda found: found[0] + "\u200b", text, flags=re.I
    )


def code(text: str) -> str:
    return f"`{text}`" if re.fullmatch(r"[\w.\[\]*/:+ -]{1,500}", text, re.A) and plain(text) == text else escape(text)


def _row(result: Result) -> str:
    versions = (escape((side.version if side else None) or "") for side in (result.candidate, result.reference))
    findings = "could not be checked" if result.error else wording.tally([result])
    return f"| {escape(result.target)} | {wording.verdict(result)} | {' | '.join(versions)} | {findings} |"


def _lead(result: Result) -> Iterator[str]:
    yield f"**{escape(wording.headline(result))}**"
    if result.error and not result.checklist:
        yield f"> {escape(result.error)}"
    if result.checklist:
        yield "\n".join(
            f"- [{'x' if item.outcome == 'passed' else ' '}] "
            f"{escape(item.title)}{'' if item.outcome == 'passed' else f' (**{item.outcome}**)'}: "
            f"{escape(item.detail)}"
            for item in result.checklist
        )
    elif result.harm != "affected" and (harms := wording.harms(result)):
        yield "\n".join(f"- {harm[0].upper()}{harm[1:]} {_some(crds)}" for harm, crds in harms.items())
    yield from map(escape, wording.remarks(result))
    for remedy in result.remedies:
        # What was given with --set may be secret, and a comment is not masked as a log is.
        if "--set" not in remedy.command:
            yield _with_commands(f"{remedy.purpose}:", [shlex.join(remedy.command)], "")


def _some(names: list[str]) -> str:
    return ", ".join(map(code, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _with_commands(prose: str, commands: list[str], indent: str) -> str:
    if not commands:
        return escape(prose)
    # Each line starts with our own program's name, so none can close the fence.
    lines = ["```sh", *map(plain, commands), "```"]
    return f"{escape(prose)}\n\n" + "\n".join(indent + line for line in lines)


def upgrade_notes(result: Result) -> Iterator[str]:
    """Blocks that are ready to paste into a release's notes."""
    if steps := wording.upgrade_steps(result):
        yield "#### Upgrade notes"
        yield from (
            _with_commands(prose, commands, "") if commands else f"- {escape(prose)}" for prose, commands in steps
        )


def _detail(result: Result, style: Style) -> Iterator[str]:
    groups = folding.fold(folding.shown(result, style.verbose), unfolded=style.verbose)
    if not groups:
        return
    blocks = [
        block for heading, entries in groups.items() for block in (f"#### {code(heading)}", *map(_entry, entries))
    ]
    if result.harm == "affected" and not style.verbose:
        yield from blocks  # All that is left is what the reader came for.
        return
    # Markdown is not read inside a summary, so the target's name stands below it.
    yield f"<details><summary>{wording.tally([result])}</summary>\n\nIn {escape(wording.headline(result))}"
    yield from (*blocks, "</details>")


def _at(finding: Finding) -> str:
    return f" ({code(wording.place(finding.location))})" if finding.location else ""


def _entry(entry: Entry) -> str:
    first, total = entry.first, len(entry.findings)
    severity = "ignored" if first.ignored is not None else first.severity
    where = (
        f" {'in' if first.object else 'at'} {entry.extent}"
        if total > 1
        else f" at {code(first.path)}"
        if first.path
        else ""
    )
    source = f"{code(wording.place(first.location))}, " if first.location and not (first.object and total > 1) else ""
    lines = [
        f"- **{severity}, {first.effect}**{where} ({source}{code(first.rule)})\\",
        f"  {_with_commands(*wording.entry_text(entry), '  ')}",
    ]
    if total > 1:
        lines += (
            f"  - {code(wording.where(finding))}{_at(finding) if finding.object else ''}"
            for finding in entry.sample(_MOST_PATHS)
        )
        if total > _MOST_PATHS:
            lines.append(f"  - and {total - _MOST_PATHS} more")
    if first.ignored is not None:
        lines.append(f"\n  Ignored: {escape(first.ignored)}")
    if first.proof and (first.proof_detail or first.severity == "error"):
        lines.append(f"\n  **{first.proof.title()}** {escape(first.proof_detail or '')}".rstrip())
    steps = wording.witness_steps(first)
    if all(len(witness) <= _MOST_CHARACTERS for _, witness in steps):
        lines += (f"\n  {step}:\n  ```json\n  {witness}\n  ```" for step, witness in steps)
    return "\n".join(lines)
