"""Summarize results for someone who installs the chart: which of their objects are affected."""

from collections.abc import Iterable

from driftcheck.model import Finding, Result, lies_in
from driftcheck.report.folding import concerns_installer
from driftcheck.values import pluralize

_BREAKING = ("pruned", "rejected", "unknown")


def describe_impact(results: Iterable[Result]) -> str:
    """Summarize results in a line such as "0 of 39 objects affected; 5 breaking changes in fields you do not use"."""
    tried = affected = blocking = unused = others = 0
    for result in results:
        active = result.active("error", "warning")
        hurt = [finding for finding in active if finding.object and finding.affects]
        rest = [each for each in active if not concerns_installer(each) and not _explains_harm(each, hurt)]
        breaking = sum(finding.effect in _BREAKING for finding in rest)
        tried += result.objects_tried
        affected += count_objects(hurt)
        blocking += sum(finding.affects and not finding.object for finding in active)
        unused, others = unused + breaking, others + len(rest) - breaking
    share = f"{affected} of {pluralize(max(tried, affected), 'object')} affected"
    parts = [share if tried or affected else "no objects to try"]
    if blocking:
        parts.insert(0, f"{pluralize(blocking, 'fault')} in installing or upgrading")
    if unused:
        parts.append(pluralize(unused, "breaking change") + (" in fields you do not use" if tried else ""))
    if others:
        parts.append(pluralize(others, "other finding"))
    return "; ".join(parts)


def count_objects(findings: Iterable[Finding]) -> int:
    """Count the distinct objects that findings name. Overlays can hold several of one name, each in its own file."""
    files: dict[tuple[str, str], set[str]] = {}
    for finding in findings:
        if finding.object:
            place = finding.location.file if finding.location else ""
            files.setdefault((finding.object, finding.rule + finding.path), set()).add(place)
    labels = {label for label, _ in files}
    return sum(max(len(places) for (other, _), places in files.items() if other == label) for label in labels)


def _explains_harm(change: Finding, hurt: list[Finding]) -> bool:
    """Return whether an object is harmed at the path of this breaking change, or above or below it."""
    return change.effect in _BREAKING and any(
        each.crd == change.crd and (lies_in(each.path, change.path) or lies_in(change.path, each.path)) for each in hurt
    )
