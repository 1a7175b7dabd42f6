"""Write the row that says what came of one GitOps pin."""

import re

from driftcheck.model import Report, Result, Side
from driftcheck.report.impact import count_objects
from driftcheck.values import pluralize

_NO_CHANGE = "No pin changed, and no object of a pinned CRD"
_ROWS_FOR_GAPS = {"skipped": "No pin was checked", "unused": "The change reaches no release"}
# The commands of these rules only read the cluster, so they are no step of the upgrade.
_ONLY_LOOKING = ("removed-version-may-be-stored",)


def is_about_pins(report: Report) -> bool:
    """Return whether the report is about a repository and its pins, and so has a row for each result."""
    return all(result.subject != "target" for result in report.results)


def format_row(result: Result) -> str:
    """Summarize a pin's result in one line, such as `keda 2.13.2 → 2.14.0: safe, 39 objects tried`."""
    if result.subject == "repository":
        if result.error:
            return f"{result.target}: could not be {'read' if result.was_stopped else 'checked'}"
        kinds = {gap.what for gap in result.unchecked}
        return next((row for what, row in _ROWS_FOR_GAPS.items() if what in kinds), _NO_CHANGE)
    new = _format_version(result.candidate) if result.candidate else "removed"
    versions = dict.fromkeys((_format_version(result.reference), new))
    return f"{result.target} {' → '.join(filter(None, versions))}".rstrip() + f": {_describe_outcome(result)}"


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
        return "safe, it renders no CRDs"
    has_steps = any(each.commands and each.rule not in _ONLY_LOOKING for each in result.active("error", "warning"))
    return f"safe{' after the manual steps' if has_steps else ''}, {tried} tried"
