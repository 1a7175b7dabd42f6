"""Turns a target's three checks into the lines of one checklist."""

from dataclasses import replace
from typing import NamedTuple

from driftcheck.catalog import rule_of, signature
from driftcheck.engine.accepting import write_ignore_entries
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.gaps import describe_blocking, weigh_gaps
from driftcheck.engine.upgrade_notes import describe_references, select_breaks, write_manual_steps, write_upgrade_notes
from driftcheck.errors import join_names
from driftcheck.inputs.request import Policy
from driftcheck.linter.packaging import TOO_BIG_FOR_APPLY
from driftcheck.model import ChecklistItem, Finding, Harm, failing
from driftcheck.rollout.size import RELEASE_TOO_BIG
from driftcheck.rules.rule import ChecklistSection
from driftcheck.values import pluralize

_TITLES = {
    "release": "The release exists",
    "drift": "The CRDs match the release",
    "install": "The CRDs will install",
    "size": "The CRDs fit the size limits",
    "upgrade": "The upgrade is safe",
    "ignores": "The ignores are still needed",
}
_NO_CHART = "the chart could not be read"
_NO_RELEASE = "the target has no release, so the chart holds the only copy"


class ChecklistRuns(NamedTuple):
    """The drift, install and upgrade checks of one target."""

    drift: CheckRun
    install: CheckRun
    upgrade: CheckRun | str
    """The upgrade's check, or the reason why there is none."""

    @property
    def upgrade_run(self) -> CheckRun | None:
        """The upgrade's check, if one was made."""
        return self.upgrade if isinstance(self.upgrade, CheckRun) else None


def build_checklist(parts: ChecklistRuns, policy: Policy) -> CheckRun:
    """Merge the three checks into one, with a ticked line for each part of the checklist."""
    drift, alone, upgrade = parts.drift, parts.install, parts.upgrade_run
    present = [part for part in (drift, alone, upgrade) if part]
    drifts = _select_findings(drift, ChecklistSection.COMPARISON)
    breaking = select_breaks(upgrade) if upgrade else []
    about_ignores = [finding for part in present for finding in _select_findings(part, ChecklistSection.IGNORES)]
    about_install = _select_findings(alone, ChecklistSection.INSTALL)
    on_kube = f"on Kubernetes {alone.request.kube_version}"
    items = (
        *_judge_release(drift, alone, drifts, policy.harm),
        _judge_item("install", alone, about_install, on_kube, policy.harm),
        _judge_size(alone, policy.harm),
        _judge_upgrade(parts, breaking, policy.harm),
        _judge_ignores(about_ignores, drift, policy),
    )
    # What is wrong against both the release and the previous chart is shown once.
    unique: dict[object, Finding] = {}
    for finding in (
        *drifts,
        *_select_findings(alone, ChecklistSection.INSTALL, ChecklistSection.SIZE),
        *breaking,
        *about_ignores,
    ):
        # Two faults of one object, or of one key, can share a signature.
        words = finding.explanation if finding.object or finding.effect == "invalid" else ""
        unique.setdefault((signature(finding), finding.location, words), finding)
    unchecked = dict.fromkeys(entry for part in present for entry in part.unchecked)
    notes = dict.fromkeys(note for part in (drift, upgrade) if part for note in part.notes)
    return replace(
        drift,
        objects_tried=max(part.objects_tried for part in present),
        findings=tuple(unique.values()),
        unchecked=tuple(unchecked),
        notes=tuple(notes),
        error=" ".join(dict.fromkeys(part.error for part in present if part.error)) or None,
        checklist=tuple(_skip_if_blocked(item, parts, policy) for item in items),
        steps=write_manual_steps(upgrade) if upgrade else (),
        upgrade_notes=write_upgrade_notes(upgrade) if upgrade else (),
        ignore_entries=write_ignore_entries(upgrade, policy, drift.findings) if upgrade else (),
    )


def _skip_if_blocked(item: ChecklistItem, parts: ChecklistRuns, policy: Policy) -> ChecklistItem:
    """Take the tick from a line whose check has a blocking gap."""
    part = {"drift": parts.drift, "install": parts.install, "upgrade": parts.upgrade_run}.get(item.id)
    gaps = [gap for gap in weigh_gaps(part, policy) if gap.what != "upgrade" or item.id == "upgrade"] if part else []
    why = describe_blocking(gaps)
    return _skip_item(item.id, why) if why and item.outcome == "passed" else item


def _select_findings(part: CheckRun | None, *lines: ChecklistSection) -> list[Finding]:
    """Return the findings that count for these sections of the checklist."""
    return [finding for finding in part.findings if rule_of(finding).line in lines] if part else []


def _skip_item(name: str, why: str) -> ChecklistItem:
    return ChecklistItem(name, _TITLES[name], "skipped", why)


def _tick_item(name: str, has_passed: bool, detail: str) -> ChecklistItem:
    return ChecklistItem(name, _TITLES[name], "passed" if has_passed else "failed", detail)


def _judge_item(name: str, part: CheckRun, findings: list[Finding], detail: str, harm: Harm) -> ChecklistItem:
    """Tick a line as passed or failed, by its findings."""
    if part.error:
        return _tick_item(name, False, part.error)
    if faults := failing(findings, harm):
        named = join_names((f"{finding.effect} {finding.crd} {finding.path}".strip() for finding in faults), 3)
        return _tick_item(name, False, f"{detail}: {named}")
    warnings = len(failing(findings, "warning"))
    return _tick_item(name, True, f"{detail}, {pluralize(warnings, 'warning')}" if warnings else detail)


def _judge_release(
    drift: CheckRun, alone: CheckRun, drifts: list[Finding], harm: Harm
) -> tuple[ChecklistItem, ChecklistItem]:
    """Make the lines that say whether the release exists and whether the CRDs match it."""
    exists = _tick_item("release", True, describe_references(drift)) if drift.references else None
    if alone.error:
        return exists or _skip_item("release", _NO_CHART), _skip_item("drift", _NO_CHART)
    if not drift.request.references:
        return _skip_item("release", _NO_RELEASE), _skip_item("drift", _NO_RELEASE)
    if exists is None:
        skipped = _skip_item("drift", "there is no release to compare with")
        return _tick_item("release", False, drift.error or ""), skipped
    return exists, _judge_item("drift", drift, drifts, f"{pluralize(drift.crds_compared, 'CRD')} compared", harm)


def _judge_upgrade(parts: ChecklistRuns, breaking: list[Finding], harm: Harm) -> ChecklistItem:
    upgrade, base = parts.upgrade, parts.drift.request.base
    if isinstance(upgrade, str):
        return _skip_item("upgrade", upgrade)
    has_own_base = base and not upgrade.request.base
    detail = f"from the chart at {base}" if has_own_base else f"from {describe_references(upgrade)}"
    if base and upgrade.request.base:
        detail += f", counting what is new since {base}"
    if accepted := sum(each.severity == "error" and each.ignored is not None for each in breaking):
        detail += f", but for {pluralize(accepted, 'breaking change')} in the upgrade notes"
    return _judge_item("upgrade", upgrade, breaking, detail, harm)


def _judge_size(alone: CheckRun, harm: Harm) -> ChecklistItem:
    if alone.error:
        return _skip_item("size", _NO_CHART)
    found = failing(_select_findings(alone, ChecklistSection.SIZE), "warning")
    all_well = f"nothing new since {alone.request.base}" if alone.request.base else "Helm can install them"
    details = [each.message for each in found if rule_of(each) is not TOO_BIG_FOR_APPLY] or [all_well]
    if for_apply := [each.crd for each in found if rule_of(each) is TOO_BIG_FOR_APPLY]:
        details.append(f"{join_names(for_apply, 3)} can be applied only server-side")
    is_failed = failing(found, harm) or any(rule_of(each) is RELEASE_TOO_BIG for each in found)
    return _tick_item("size", not is_failed, "; ".join(details))


def _judge_ignores(findings: list[Finding], drift: CheckRun, policy: Policy) -> ChecklistItem:
    ignores = [ignore for ignore in policy.config.ignores if ignore.target in (None, drift.name)]
    if findings:
        return _tick_item("ignores", False, " ".join(dict.fromkeys(finding.message for finding in findings)))
    if not ignores:
        return _tick_item("ignores", True, "there are none")
    if drift.error:
        return _skip_item("ignores", "the CRDs were not compared")
    if not policy.reports_unused:
        return _skip_item("ignores", "with --base, an ignore may be for an earlier change")
    return _tick_item("ignores", True, f"{pluralize(len(ignores), 'ignore')}, none expired or unused")
