"""Says what an upgrade means for a chart's users, in words for its release notes."""

from driftcheck.catalog import rule_of
from driftcheck.engine.check_run import CheckRun
from driftcheck.errors import join_names
from driftcheck.model import Finding, ManualStep, join_message
from driftcheck.rules.rule import ChecklistSection

_MOST_PATHS = 5


def select_breaks(upgrade: CheckRun) -> list[Finding]:
    """Return the findings that come of the upgrade.

    A new version is expected to accept more than the last, so those are left out.
    """
    return [
        finding
        for finding in upgrade.findings
        if rule_of(finding).line in (ChecklistSection.COMPARISON, ChecklistSection.UPGRADE)
        and finding.effect not in ("loosened", "cosmetic")
    ]


def write_manual_steps(upgrade: CheckRun) -> tuple[ManualStep, ...]:
    """List what users must do by hand. The CRDs of one file share their step."""
    alike: dict[ManualStep, dict[str, None]] = {}
    for finding in select_breaks(upgrade):
        if rule_of(finding).line is ChecklistSection.UPGRADE:
            text = join_message(finding.object, finding.explanation)
            alike.setdefault(ManualStep(text, finding.commands), {})[finding.crd] = None
    return tuple(ManualStep(f"{', '.join(crds)}: {step.text}", step.commands) for step, crds in alike.items())


def write_upgrade_notes(upgrade: CheckRun) -> tuple[str, ...]:
    """Write a note for each change in how objects are treated.

    A change that is ignored still happens, so it has one too.
    """
    changes = [
        finding
        for finding in select_breaks(upgrade)
        if rule_of(finding).line is ChecklistSection.COMPARISON and finding.effect != "hazard" and not finding.object
    ]
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in sorted(changes, key=lambda each: each.severity != "error"):
        alike.setdefault((finding.crd, finding.message), []).append(finding)
    notes = [f"{crd}{_describe_places(findings)}: {message}" for (crd, message), findings in alike.items()]
    if added := upgrade.uncompared:
        notes.append(f"New in this version: {', '.join(added)}.")
    return tuple(notes)


def _describe_places(findings: list[Finding]) -> str:
    served = " and ".join(dict.fromkeys(each.version for each in findings if each.version))
    paths = dict.fromkeys(each.path for each in findings if each.path)
    return (f" {served}" if served else "") + (f", at {join_names(paths, _MOST_PATHS)}" if paths else "")


def describe_references(part: CheckRun) -> str:
    """Name what the chart was compared with, with the versions."""
    sides = (reference.side for reference in part.references)
    return " + ".join(f"{side.source} {side.version or ''}".strip() for side in sides)
