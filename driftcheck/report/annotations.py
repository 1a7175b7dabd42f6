"""Format a report as GitHub workflow commands, which show as annotations."""

from driftcheck.model import Location, Report, join_message
from driftcheck.report import folding, pins, wording
from driftcheck.report.folding import ReportEntry
from driftcheck.report.style import Style
from driftcheck.report.wording import printable

_MOST_PER_LEVEL = 10
_MOST_CHARACTERS = 4000


def render(report: Report, style: Style) -> str:
    """Format a report as workflow commands. A step shows only ten of each level, so the worst come first."""
    commands: dict[str, list[str]] = {"error": [], "warning": [], "notice": []}
    for result in report.results:
        failed = [f"{item.title}: {item.detail}" for item in result.checklist if item.outcome == "failed"]
        faults = [result.error] if result.error else failed
        # In a bump's pull request, the pin's line may be the only one that is shown.
        if pins.is_about_pins(report) and result.status == "fail":
            faults.append(pins.format_row(result))
        for level, texts in (("error", faults), ("notice", wording.not_checked(result))):
            title = f"driftcheck: {result.target}"
            commands[level] += (_format_command(level, title, text, result.anchor) for text in texts)
    elsewhere = wording.not_checked_elsewhere(report)
    commands["notice"] += (_format_command("notice", "driftcheck", line, None) for line in elsewhere)
    entries = [
        (result, entry)
        for result in report.results
        for shared in folding.fold_findings(
            each for each in folding.visible_findings(result, verbose=False) if each.ignored is None
        )
        for entry in ([ReportEntry([each]) for each in shared.findings] if shared.first.object else [shared])
    ]
    for result, entry in sorted(entries, key=lambda pair: folding.rank_finding(pair[1].first)):
        first, message = entry.first, _describe_entry(entry)
        location = first.location if first.location and first.location.path else result.anchor
        if first.location and not first.location.path:
            message += f" ({wording.place(first.location)})"
        heading = f"{result.target}: {first.effect} [{first.rule}]"
        commands[first.severity].append(_format_command(first.severity, heading, message, location))
    lines = [line for level in commands.values() for line in level[:_MOST_PER_LEVEL]]
    hidden = sum(map(len, commands.values())) - len(lines)
    if hidden:
        lines.append(f"{hidden} more are in the step summary.")
    return "\n".join([*lines, "  ".join(wording.summarize(report))]) + "\n"


def _describe_entry(entry: ReportEntry) -> str:
    """Describe an entry in one line. A script is given whole or not at all."""
    first, others = entry.first, len(entry.findings) - 1
    subject = f"{folding.heading_of(first)} {first.path}".strip()
    prose = f"{subject}: {join_message(first.object, first.explanation)}"
    text = join_message(None, prose, entry.commands)
    if entry.commands and len(text) > _MOST_CHARACTERS // 2:
        text = f"{prose} (The script is in the step summary.)"
    more = f"The same holds for {others} more." if others and not entry.commands else ""
    return " ".join(filter(None, (text, wording.describe_examples(entry), more)))


def _format_command(level: str, title: str, message: str, location: Location | None) -> str:
    properties = {"file": location.path, "line": location.line} if location and location.path else {}
    written = (
        f"{key}={_escape_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in (properties | {"title": title[:200]}).items()
        if value
    )
    return f"::{level} {','.join(written)}::{_escape_data(message[:_MOST_CHARACTERS])}"


def _escape_data(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
