"""GitHub workflow commands. A step shows ten of each level, so the worst come first."""

from driftcheck.model import Location, Report
from driftcheck.report import folding, pins, wording
from driftcheck.report.folding import Entry
from driftcheck.report.style import Style
from driftcheck.report.wording import plain
from driftcheck.rules.effects import EFFECT_RANK

_MOST_PER_LEVEL = 10
_MOST_CHARACTERS = 4000


def render(report: Report, style: Style) -> str:
    commands: dict[str, list[str]] = {"error": [], "warning": [], "notice": []}
    for result in report.results:
        faults = (
            [result.error]
            if result.error
            else [f"{item.title}: {item.detail}" for item in result.checklist if item.outcome == "failed"]
        )
        commands["error"] += (
            _command("error", f"driftcheck: {result.target}", fault, result.anchor) for fault in faults
        )
        commands["notice"] += (
            _command("notice", f"driftcheck: {result.target}", line, result.anchor)
            for line in wording.not_checked(result)
        )
        # In a bump's pull request, the pin's line may be the only one that is shown.
        if pins.is_about_pins(report) and result.status == "fail":
            commands["error"].append(_command("error", f"driftcheck: {result.target}", pins.row(result), result.anchor))
    commands["notice"] += (
        _command("notice", "driftcheck", line, None) for line in wording.not_checked_elsewhere(report)
    )
    entries = [
        (result, entry)
        for result in report.results
        for group in folding.fold(
            [each for each in folding.shown(result, verbose=False) if each.ignored is None]
        ).values()
        for shared in group
        for entry in ([Entry([each]) for each in shared.findings] if shared.first.object else [shared])
    ]
    for result, entry in sorted(entries, key=lambda pair: EFFECT_RANK[pair[1].first.effect]):
        first, others = entry.first, len(entry.findings) - 1
        message = wording.full_text(first) + (f" The same holds for {others} more." if others else "")
        location = first.location if first.location and first.location.path else result.anchor
        if first.location and not first.location.path:
            message += f" ({wording.place(first.location)})"
        commands[first.severity].append(
            _command(first.severity, f"{result.target}: {first.effect} [{first.rule}]", message, location)
        )
    lines = [line for level in commands.values() for line in level[:_MOST_PER_LEVEL]]
    hidden = sum(map(len, commands.values())) - len(lines)
    if hidden:
        lines.append(f"{hidden} more are in the step summary.")
    return "\n".join([*lines, "  ".join(wording.summary(report))]) + "\n"


def _command(level: str, title: str, message: str, location: Location | None) -> str:
    properties = {"file": location.path, "line": location.line} if location and location.path else {}
    written = (
        f"{key}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in (properties | {"title": title[:200]}).items()
        if value
    )
    return f"::{level} {','.join(written)}::{_data(message[:_MOST_CHARACTERS])}"


def _data(text: str) -> str:
    return plain(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
