"""Format a report as SARIF 2.1.0, within what GitHub's code scanning accepts."""

import json
from typing import Any
from urllib.parse import quote

from driftcheck.catalog import rule_of
from driftcheck.model import VERSION, Finding, Report, Result
from driftcheck.report import folding, wording
from driftcheck.report.style import Style
from driftcheck.rules.effects import EFFECT_RANK

_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_MOST_RESULTS = 5000


def render(report: Report, style: Style) -> str:
    """Format a report as SARIF. Ignored findings are left out, and the worst are kept if there are too many."""
    pairs = [
        (result, finding) for result in report.results for finding in folding.visible_findings(result, style.verbose)
    ]
    # Code scanning passes over SARIF's suppressions, so an ignored finding would open an alert.
    pairs = [(result, finding) for result, finding in pairs if finding.ignored is None]
    pairs.sort(key=lambda pair: (folding.severity_rank(pair[1]), EFFECT_RANK[pair[1].effect]))
    del pairs[_MOST_RESULTS:]
    rules = {finding.rule: finding for _, finding in pairs}
    stopped = (result for result in report.results if result.status == "error")
    errors = [{"level": "error", "message": {"text": f"{result.target}: {result.error}"}} for result in stopped]
    gaps = [f"{result.target}: {line}" for result in report.results for line in wording.not_checked(result)]
    gaps += wording.not_checked_elsewhere(report, verbose=True)
    unchecked = [{"level": "note", "message": {"text": _escape_message(line)}} for line in gaps]
    driver = {
        "name": "driftcheck",
        "version": VERSION,
        "rules": [_build_rule(finding) for finding in rules.values()],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": errors + unchecked}],
        "results": [_build_result(result, finding) for result, finding in pairs],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=1).replace("##[", "#\\u0023[") + "\n"


def _build_rule(finding: Finding) -> dict[str, Any]:
    rule = rule_of(finding)
    return {
        "id": finding.rule,
        "shortDescription": {"text": rule.summary.partition(". ")[0].removesuffix(".")},
        "fullDescription": {"text": rule.summary},
        "help": {"text": rule.advice},
        "defaultConfiguration": {"level": _LEVELS[finding.severity]},
        "properties": {"tags": [finding.effect]},
    }


def _build_result(result: Result, finding: Finding) -> dict[str, Any]:
    """Build the SARIF result for a finding. One in a remote chart is placed at its target's entry in the config."""
    location = finding.location if finding.location and finding.location.path else result.anchor or finding.location
    file = (location.path or location.file) if location else "driftcheck.toml"
    text = f"{result.target}: {wording.full_text(finding)}"
    if finding.location and location is not finding.location:
        text += f" ({wording.place(finding.location)})"
    place = {
        "artifactLocation": {"uri": quote(file)},
        "region": {"startLine": (location.line if location else None) or 1},
    }
    return {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.severity],
        "message": {"text": _escape_message(text)},
        "locations": [{"physicalLocation": place}],
    }


def _escape_message(text: str) -> str:
    """Escape text for a SARIF message, where brackets would make a link and braces a placeholder."""
    return text.replace("](", "]\\(").replace("{", "{{").replace("}", "}}")
