"""The row that says what came of one pin."""

import re

from driftcheck.model import Command, Report, Result, Side
from driftcheck.report.impact import objects_among
from driftcheck.values import count


def is_about_pins(report: Report) -> bool:
    return all(result.command == Command.GITOPS for result in report.results)


def row(result: Result) -> str:
    """`keda 2.13.2 → 2.14.0: safe, 39 objects tried`."""
    if not is_about_pin(result):
        return result.target + (": could not be read" if result.error else "")
    versions = dict.fromkeys(
        (_version(result.reference), _version(result.candidate) if result.candidate else "removed")
    )
    return f"{result.target} {' → '.join(filter(None, versions))}".rstrip() + f": {_outcome(result)}"


def is_about_pin(result: Result) -> bool:
    return bool(result.candidate or result.reference)


def _version(side: Side | None) -> str:
    version = re.sub(r"(sha256:\w{7})\w+", r"\1", side.version or "") if side else ""
    return f"{version} ({side.range})" if side and side.range else version


def _outcome(result: Result) -> str:
    if result.error:
        return "could not be checked"
    failing, tried = result.failing(), count(result.objects_tried, "object")
    if affected := objects_among(failing):
        return f"not safe, {affected} of {tried} affected"
    if failing:
        return f"not safe, {tried} tried"
    if not result.crds:
        return "safe, it has no CRDs"
    has_steps = any(finding.commands for finding in result.active("error", "warning"))
    return f"safe{' after the manual steps' if has_steps else ''}, {tried} tried"
