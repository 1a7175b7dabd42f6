"""What an upgrade means for a chart's users, in words for its release notes."""

from driftcheck.errors import listing
from driftcheck.model import Finding
from driftcheck.pipeline.examination import Examination
from driftcheck.rules.registry import rule_of
from driftcheck.rules.rule import Line

_MOST_PATHS = 5


def breaks(upgrade: Examination) -> list[Finding]:
    """The findings that come of the upgrade. A new version is expected to accept more than the last."""
    return [
        finding
        for finding in upgrade.findings
        if rule_of(finding).line in (Line.COMPARISON, Line.UPGRADE) and finding.effect not in ("loosened", "cosmetic")
    ]


def manual_steps(upgrade: Examination) -> tuple[str, ...]:
    """The CRDs of one file share their step."""
    alike: dict[str, dict[str, None]] = {}
    for finding in breaks(upgrade):
        if rule_of(finding).line is Line.UPGRADE:
            alike.setdefault(finding.message, {})[finding.crd] = None
    return tuple(f"{', '.join(crds)}: {message}" for message, crds in alike.items())


def upgrade_notes(upgrade: Examination) -> tuple[str, ...]:
    """One for each change in how objects are treated. A change that is ignored still happens, so it has one too."""
    changes = [
        finding
        for finding in breaks(upgrade)
        if rule_of(finding).line is Line.COMPARISON and finding.effect != "hazard" and not finding.object
    ]
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in sorted(changes, key=lambda each: each.severity != "error"):
        alike.setdefault((finding.crd, finding.message), []).append(finding)
    notes = [f"{crd}{_where(findings)}: {message}" for (crd, message), findings in alike.items()]
    if added := upgrade.observed.uncompared:
        notes.append(f"New in this version: {', '.join(added)}.")
    return tuple(notes)


def _where(findings: list[Finding]) -> str:
    served = " and ".join(dict.fromkeys(each.version for each in findings if each.version))
    paths = dict.fromkeys(each.path for each in findings if each.path)
    return (f" {served}" if served else "") + (f", at {listing(paths, _MOST_PATHS)}" if paths else "")
