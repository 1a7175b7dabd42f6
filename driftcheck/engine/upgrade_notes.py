"""Says what an upgrade means for a chart's users, in words for its release notes."""

from dataclasses import replace

from driftcheck.catalog import rule_of
from driftcheck.engine.check_run import CheckRun
from driftcheck.model import Finding, ManualStep, join_message
from driftcheck.report.folding import ReportEntry, field_name, fold_findings
from driftcheck.rules.rule import ChecklistSection
from driftcheck.values import group_by

_MOST_OF_ONE_NAME = 3


def select_breaks(upgrade: CheckRun) -> list[Finding]:
    """Return the findings that come of the upgrade.

    A new version is expected to accept more than the last, so those are left out.
    """
    return [
        finding
        for finding in upgrade.findings
        if rule_of(finding).line in (ChecklistSection.COMPARISON, ChecklistSection.UPGRADE)
        and finding.effect not in ("loosened", "cosmetic")
        and finding.severity != "info"
    ]


def write_manual_steps(upgrade: CheckRun) -> tuple[ManualStep, ...]:
    """List what users must do by hand. CRDs that need the same step share it, and its commands."""
    by_hand = (each for each in select_breaks(upgrade) if rule_of(each).line is ChecklistSection.UPGRADE)
    alike = group_by(by_hand, lambda each: (join_message(each.object, each.explanation), each.ignored is None))
    entries = ((text, ReportEntry(findings)) for (text, _), findings in alike.items())
    return tuple(ManualStep(f"{', '.join(entry.crds)}: {text}", entry.commands) for text, entry in entries)


def write_upgrade_notes(upgrade: CheckRun) -> tuple[str, ...]:
    """Write a note for each change in how objects are treated, worst first, however many CRDs have it.

    A change that is ignored still happens, so it has one too.
    """
    compared = (each for each in select_breaks(upgrade) if rule_of(each).line is ChecklistSection.COMPARISON)
    changes = [finding for finding in compared if finding.effect != "hazard" and not finding.object]
    entries = fold_findings(replace(finding, ignored=None, proof=None) for finding in changes)
    notes = [f"{_describe_places(entry)}: {entry.first.message}" for entry in entries]
    if added := upgrade.uncompared:
        notes.append(f"New in this version: {', '.join(added)}.")
    return tuple(notes)


def _describe_places(entry: ReportEntry) -> str:
    """Say where a change is. CRDs that have it at the same paths are named together."""
    by_paths: dict[str, list[str]] = {}
    for crd in entry.crds:
        findings = [each for each in entry.findings if each.crd == crd]
        versions = " and ".join(dict.fromkeys(each.version for each in findings if each.version))
        by_paths.setdefault(_join_paths(findings), []).append(f"{crd} {versions}".strip())
    return "; ".join(", ".join(crds) + (f", at {paths}" if paths else "") for paths, crds in by_paths.items())


def _join_paths(findings: list[Finding]) -> str:
    """List the paths. Every field is named, but one that recurs in many places is given once, with a count."""
    by_name: dict[str, dict[str, None]] = {}
    for finding in findings:
        if finding.path:
            by_name.setdefault(field_name(finding), {})[finding.path] = None
    return ", ".join(
        ", ".join(paths)
        if len(paths) <= _MOST_OF_ONE_NAME
        else f"{min(paths, key=len)} (and {name} in {len(paths) - 1} other places)"
        for name, paths in by_name.items()
    )


def describe_references(part: CheckRun) -> str:
    """Name what the chart was compared with, with the versions."""
    sides = (reference.side for reference in part.references)
    return " + ".join(f"{side.source} {side.version or ''}".strip() for side in sides)
