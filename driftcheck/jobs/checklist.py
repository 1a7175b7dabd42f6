"""checklist: drift, lint and upgrade for a chart that is about to be published."""

from dataclasses import replace
from typing import NamedTuple

from driftcheck import versions
from driftcheck.config import Target
from driftcheck.errors import listing
from driftcheck.fetch import sources
from driftcheck.fetch.source import Source
from driftcheck.jobs.compare import blank_result, failed, run_target
from driftcheck.jobs.ignores import apply_ignores
from driftcheck.jobs.run import in_parallel, judged
from driftcheck.jobs.settings import Settings
from driftcheck.model import ChecklistItem, Finding, Report, Result, Side, signature
from driftcheck.net.session import Session
from driftcheck.rules import INSTALL_RULES, UPGRADE_RULES
from driftcheck.values import count

_SIZE_RULES = ("too-big-for-apply", "release-too-big", "release-nearly-too-big")


class Parts(NamedTuple):
    drift: Result
    alone: Result
    upgrade: Result | None


def checklist(session: Session, targets: list[Target], settings: Settings) -> Report:
    groups = in_parallel(session, targets, lambda target: _parts(session, target, settings))
    # An ignore is in use if any part of any target needs it.
    flat = iter(
        apply_ignores([part for group in groups for part in group if part], settings.config, reports_unused=True)
    )
    groups = [Parts(next(flat), next(flat), next(flat) if group.upgrade else None) for group in groups]
    return Report(
        tuple(
            judged(_assembled(target, parts, settings), settings.fail_on)
            for target, parts in zip(targets, groups, strict=True)
        )
    )


def _parts(session: Session, target: Target, settings: Settings) -> Parts:
    drift = run_target(session, target, "check", settings)
    version = drift.candidate.version if drift.candidate else None
    if target.chart.kind in ("helm", "oci"):
        target = replace(target, chart=target.chart._replace(version=version))
    target, settings = replace(target, name=drift.target), Settings(prove=settings.prove)
    alone = run_target(session, replace(target, release=(), manifests=()), "lint", settings)
    if target.previous is None or alone.status == "error":
        return Parts(drift, alone, None)
    try:
        previous = _previous(session, target.previous, version)
    except Exception as error:
        return Parts(drift, alone, failed(blank_result(target, "diff"), error))
    return Parts(drift, alone, previous and run_target(session, replace(target, release=(previous,)), "diff", settings))


def _previous(session: Session, source: Source, version: str | None) -> Source | None:
    """A repository stands for its newest chart before this one, which may itself be published by now."""
    if source.version or source.kind not in ("helm", "oci") or not versions.parse(version or ""):
        return source
    earlier = versions.older((item.version for item in sources.published(session, source)), version or "")
    return source._replace(version=earlier[0]) if earlier else None


def _assembled(target: Target, parts: Parts, settings: Settings) -> Result:
    drift, alone, upgrade = (part and replace(part, fail_on=settings.fail_on) for part in parts)
    assert drift and alone
    lint_findings = [
        finding for finding in alone.findings if finding.rule in INSTALL_RULES or finding.rule in _SIZE_RULES
    ]
    about_ignores = [
        finding for part in parts if part for finding in part.findings if finding.rule.startswith("ignore-")
    ]
    drift_only, upgrade_only = (_without_shared(part) if part else [] for part in (drift, upgrade))
    # A new version is expected to accept more than the last.
    upgrade_only = [finding for finding in upgrade_only if finding.effect not in ("loosened", "cosmetic")]
    has_release = drift.reference is not None and drift.reference.digest is not None
    no_chart = "the chart could not be read" if alone.status == "error" else None
    no_upgrade = "no earlier chart is published" if target.previous else "no previous chart was given; pass --previous"
    items = (
        ChecklistItem(
            "release",
            "The release exists",
            "passed" if has_release else "skipped" if no_chart else "failed",
            _label(drift.reference) if has_release else no_chart or drift.error or "",
        ),
        _item(
            "drift",
            "The CRDs match the release",
            drift,
            drift_only,
            f"{count(drift.crds_compared, 'CRD')} compared",
            no_chart or (None if has_release else "there is no release to compare with"),
        ),
        _item(
            "install",
            "The CRDs will install",
            alone,
            [finding for finding in lint_findings if finding.rule in INSTALL_RULES],
            f"on Kubernetes {alone.kube_version}",
            None,
        ),
        _size_item(alone, no_chart),
        _item("upgrade", "The upgrade is safe", upgrade, upgrade_only, f"from {_label(upgrade.reference)}", None)
        if upgrade
        else ChecklistItem("upgrade", "The upgrade is safe", "skipped", no_chart or no_upgrade),
        _ignores_item(about_ignores, drift, settings),
    )
    # What is wrong against both the release and the previous chart is shown once.
    unique: dict[object, Finding] = {}
    for finding in (*drift_only, *lint_findings, *upgrade_only, *about_ignores):
        unique.setdefault((signature(finding), finding.location), finding)
    errors = dict.fromkeys(part.error for part in parts if part and part.error)
    return replace(
        drift,
        command="checklist",
        status="error" if errors else "pass",
        error=" ".join(errors) or None,
        findings=tuple(unique.values()),
        checklist=items,
        manual_steps=tuple(
            f"{finding.crd}: {finding.message}" for finding in upgrade_only if finding.rule in UPGRADE_RULES
        ),
    )


def _without_shared(result: Result) -> list[Finding]:
    """The findings that do not have a line of their own."""
    return [
        finding
        for finding in result.findings
        if finding.rule not in INSTALL_RULES
        and finding.rule not in _SIZE_RULES
        and not finding.rule.startswith("ignore-")
    ]


def _label(side: Side | None) -> str:
    return f"{side.source} {side.version or ''}".strip() if side else ""


def _item(
    name: str, title: str, result: Result, findings: list[Finding], detail: str, skipped: str | None
) -> ChecklistItem:
    if skipped:
        return ChecklistItem(name, title, "skipped", skipped)
    if result.error:
        return ChecklistItem(name, title, "failed", result.error)
    own = replace(result, findings=tuple(findings))
    if failing := own.failing():
        faults = listing((f"{finding.effect} {finding.crd} {finding.path}".strip() for finding in failing), 3)
        return ChecklistItem(name, title, "failed", f"{detail}: {faults}")
    warnings = len(own.active("warning"))
    return ChecklistItem(name, title, "passed", detail + f", {count(warnings, 'warning')}" * bool(warnings))


def _size_item(alone: Result, skipped: str | None) -> ChecklistItem:
    name, title = "size", "The CRDs fit the size limits"
    if skipped:
        return ChecklistItem(name, title, "skipped", skipped)
    found = [finding for finding in alone.active("warning") if finding.rule in _SIZE_RULES]
    for_apply = [finding.crd for finding in found if finding.rule == "too-big-for-apply"]
    details = [finding.message for finding in found if finding.rule != "too-big-for-apply"] or ["Helm can install them"]
    details += [f"{listing(for_apply, 3)} can be applied only server-side"] * bool(for_apply)
    is_failed = any(finding.rule == "release-too-big" or alone.fail_on == "warning" for finding in found)
    return ChecklistItem(name, title, "failed" if is_failed else "passed", "; ".join(details))


def _ignores_item(findings: list[Finding], drift: Result, settings: Settings) -> ChecklistItem:
    name, title = "ignores", "The ignores are still needed"
    ignores = [ignore for ignore in settings.config.ignores if ignore.target in (None, drift.target)]
    if findings:
        return ChecklistItem(name, title, "failed", " ".join(dict.fromkeys(finding.message for finding in findings)))
    if ignores and drift.status == "error":
        return ChecklistItem(name, title, "skipped", "the CRDs were not compared")
    return ChecklistItem(
        name,
        title,
        "passed",
        f"{count(len(ignores), 'ignore')}, none expired or unused" if ignores else "there are none",
    )
