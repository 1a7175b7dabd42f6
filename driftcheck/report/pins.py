"""The row that says what came of one pin."""

from driftcheck.model import Command, Report, Result, Side
from driftcheck.values import count


def is_about_pins(report: Report) -> bool:
    return all(result.command == Command.GITOPS for result in report.results)


def row(result: Result) -> str:
    """`keda 2.13.2 → 2.14.0: safe, 39 objects tried`. A result without an anchor is about no pin."""
    if result.anchor is None:
        return result.target
    versions = dict.fromkeys(_version(side) for side in (result.reference, result.candidate) if side)
    return f"{result.target} {' → '.join(filter(None, versions))}".rstrip() + f": {_outcome(result)}"


def _version(side: Side) -> str:
    return side.version or ""


def _outcome(result: Result) -> str:
    if result.error:
        return "could not be checked"
    if not result.crds:
        return "safe, it has no CRDs"
    failing, tried = result.failing(), count(result.objects_tried, "object")
    if affected := len(
        {(finding.object, finding.location and finding.location.file) for finding in failing if finding.object}
    ):
        return f"not safe, {affected} of {tried} affected"
    if failing:
        return f"not safe, {tried} tried"
    has_steps = any(finding.commands for finding in result.active("error", "warning"))
    return f"safe{' after the manual steps' if has_steps else ''}, {tried} tried"
