"""A target's three examinations as the lines of one checklist."""

from dataclasses import replace
from typing import NamedTuple

from driftcheck.commands.upgrade_notes import breaks, manual_steps, upgrade_notes
from driftcheck.errors import listing
from driftcheck.model import ChecklistItem, Finding, Harm, failing
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.request import Policy
from driftcheck.rules.charts.size import RELEASE_TOO_BIG
from driftcheck.rules.lint.packaging import TOO_BIG_FOR_APPLY
from driftcheck.rules.registry import rule_of, signature
from driftcheck.rules.rule import Line
from driftcheck.values import count

_TITLES = {
    "release": "The release exists",
    "drift": "The CRDs match the release",
    "install": "The CRDs will install",
    "size": "The CRDs fit the size limits",
    "upgrade": "The upgrade is safe",
    "ignores": "The ignores are still needed",
}
_NO_CHART = "the chart could not be read"


class Parts(NamedTuple):
    drift: Examination
    alone: Examination
    upgrade: Examination | str
    """Or why there is none."""

    @property
    def examined(self) -> Examination | None:
        return self.upgrade if isinstance(self.upgrade, Examination) else None


def assembled(parts: Parts, policy: Policy) -> Examination:
    drift, alone, upgrade = parts.drift, parts.alone, parts.examined
    present = [part for part in (drift, alone, upgrade) if part]
    drifts = _on(drift, Line.COMPARISON)
    breaking = breaks(upgrade) if upgrade else []
    about_ignores = [finding for part in present for finding in _on(part, Line.IGNORES)]
    items = (
        *_release_items(drift, alone, drifts, policy.harm),
        _item("install", alone, _on(alone, Line.INSTALL), f"on Kubernetes {alone.request.kube_version}", policy.harm),
        _size_item(alone, policy.harm),
        _upgrade_item(parts, breaking, policy.harm),
        _ignores_item(about_ignores, drift, policy),
    )
    # What is wrong against both the release and the previous chart is shown once.
    unique: dict[object, Finding] = {}
    for finding in (*drifts, *_on(alone, Line.INSTALL, Line.SIZE), *breaking, *about_ignores):
        unique.setdefault((signature(finding), finding.location), finding)
    unchecked = dict.fromkeys(entry for part in present for entry in part.observed.unchecked)
    notes = dict.fromkeys(note for part in (drift, upgrade) if part for note in part.observed.notes)
    return replace(
        drift.observing(findings=tuple(unique.values()), unchecked=tuple(unchecked), notes=tuple(notes)),
        error=" ".join(dict.fromkeys(part.error for part in present if part.error)) or None,
        checklist=items,
        manual_steps=manual_steps(upgrade) if upgrade else (),
        upgrade_notes=upgrade_notes(upgrade) if upgrade else (),
    )


def _on(part: Examination | None, *lines: Line) -> list[Finding]:
    return [finding for finding in part.findings if rule_of(finding).line in lines] if part else []


def references_of(part: Examination) -> str:
    sides = (reference.side for reference in part.references)
    return " + ".join(f"{side.source} {side.version or ''}".strip() for side in sides)


def _skipped(name: str, why: str) -> ChecklistItem:
    return ChecklistItem(name, _TITLES[name], "skipped", why)


def _ticked(name: str, has_passed: bool, detail: str) -> ChecklistItem:
    return ChecklistItem(name, _TITLES[name], "passed" if has_passed else "failed", detail)


def _item(name: str, part: Examination, findings: list[Finding], detail: str, harm: Harm) -> ChecklistItem:
    if part.error:
        return _ticked(name, False, part.error)
    if faults := failing(findings, harm):
        named = listing((f"{finding.effect} {finding.crd} {finding.path}".strip() for finding in faults), 3)
        return _ticked(name, False, f"{detail}: {named}")
    warnings = len(failing(findings, "warning"))
    return _ticked(name, True, f"{detail}, {count(warnings, 'warning')}" if warnings else detail)


def _release_items(
    drift: Examination, alone: Examination, drifts: list[Finding], harm: Harm
) -> tuple[ChecklistItem, ChecklistItem]:
    exists = _ticked("release", True, references_of(drift)) if drift.references else None
    if alone.error:
        return exists or _skipped("release", _NO_CHART), _skipped("drift", _NO_CHART)
    if exists is None:
        return _ticked("release", False, drift.error or ""), _skipped("drift", "there is no release to compare with")
    return exists, _item("drift", drift, drifts, f"{count(drift.observed.crds_compared, 'CRD')} compared", harm)


def _upgrade_item(parts: Parts, breaking: list[Finding], harm: Harm) -> ChecklistItem:
    upgrade, base = parts.upgrade, parts.drift.request.base
    if isinstance(upgrade, str):
        return _skipped("upgrade", upgrade)
    detail = f"from the chart at {base}" if base and not upgrade.request.base else f"from {references_of(upgrade)}"
    if accepted := sum(each.severity == "error" and each.ignored is not None for each in breaking):
        detail += f", but for {count(accepted, 'breaking change')} in the upgrade notes"
    return _item("upgrade", upgrade, breaking, detail, harm)


def _size_item(alone: Examination, harm: Harm) -> ChecklistItem:
    if alone.error:
        return _skipped("size", _NO_CHART)
    found = failing(_on(alone, Line.SIZE), "warning")
    all_well = f"nothing new since {alone.request.base}" if alone.request.base else "Helm can install them"
    details = [each.message for each in found if rule_of(each) is not TOO_BIG_FOR_APPLY] or [all_well]
    if for_apply := [each.crd for each in found if rule_of(each) is TOO_BIG_FOR_APPLY]:
        details.append(f"{listing(for_apply, 3)} can be applied only server-side")
    is_failed = failing(found, harm) or any(rule_of(each) is RELEASE_TOO_BIG for each in found)
    return _ticked("size", not is_failed, "; ".join(details))


def _ignores_item(findings: list[Finding], drift: Examination, policy: Policy) -> ChecklistItem:
    ignores = [ignore for ignore in policy.config.ignores if ignore.target in (None, drift.name)]
    if findings:
        return _ticked("ignores", False, " ".join(dict.fromkeys(finding.message for finding in findings)))
    if not ignores:
        return _ticked("ignores", True, "there are none")
    if drift.error:
        return _skipped("ignores", "the CRDs were not compared")
    if not policy.reports_unused:
        return _skipped("ignores", "with --base, an ignore may be for an earlier change")
    return _ticked("ignores", True, f"{count(len(ignores), 'ignore')}, none expired or unused")
