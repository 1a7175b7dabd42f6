"""Write the row that says what came of one GitOps pin."""

import re

from driftcheck.model import Command, Report, Result, Side
from driftcheck.report.impact import count_objects
from driftcheck.values import pluralize


def is_about_pins(report: Report) -> bool:
    """Return whether the report is from `gitops`."""
    return all(result.command == Command.GITOPS for result in report.results)


def format_row(result: Result) -> str:
    """Summarize a pin's result in one line, such as `keda 2.13.2 → 2.14.0: safe, 39 objects tried`."""
    if not is_about_pin(result):
        return result.target + (": could not be read" if result.error else "")
    versions = dict.fromkeys(
        (_format_version(result.reference), _format_version(result.candidate) if result.candidate else "removed")
    )
    return f"{result.target} {' → '.join(filter(None, versions))}".rstrip() + f": {_describe_outcome(result)}"


def is_about_pin(result: Result) -> bool:
    """Return whether a result is for a pin, and not for the repository as a whole."""
    return bool(result.candidate or result.reference)


def _format_version(side: Side | None) -> str:
    version = re.sub(r"(sha256:\w{7})\w+", r"\1", side.version or "") if side else ""
    return f"{version} ({side.range})" if side and side.range else version


def _describe_outcome(result: Result) -> str:
    if result.error:
        return "could not be checked"
    failing, tried = result.failing(), pluralize(result.objects_tried, "object")
    if affected := count_objects(failing):
        return f"not safe, {affected} of {tried} affected"
    if failing:
        return f"not safe, {tried} tried"
    if not result.crds:
        return "safe, it has no CRDs"
    has_steps = any(finding.commands for finding in result.active("error", "warning"))
    return f"safe{' after the manual steps' if has_steps else ''}, {tried} tried"
