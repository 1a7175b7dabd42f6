"""The checks that an edited chart must pass before `sync` writes it."""

from dataclasses import replace

from driftcheck.catalog import rule_of
from driftcheck.config.target import ObjectSources, Target
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.run import check_all
from driftcheck.errors import CheckError
from driftcheck.fetcher.source import Source
from driftcheck.inputs.request import DriftRequest, Policy, UpgradeRequest
from driftcheck.model import Command, Finding
from driftcheck.normalizer.documents import ParseCache
from driftcheck.report.wording import full_text, place
from driftcheck.rollout.objects import CHART_OBJECT_UNSERVED
from driftcheck.rollout.size import RELEASE_TOO_BIG
from driftcheck.rules.effects import DRIFT_EFFECTS
from driftcheck.runtime.context import Runtime
from driftcheck.sync.draft import ChartDraft
from driftcheck.sync.switches import IntendedEdits, find_surprises


def check_target(runtime: Runtime, target: Target, policy: Policy, *, upgrade_from: Source | None = None) -> CheckRun:
    """Check a target's drift, or else the upgrade to it, without the user's objects. Raise if that cannot be done."""
    target = replace(target, manifests=ObjectSources(), stored=ObjectSources())
    request = (
        UpgradeRequest(target, Command.CHECK, old=upgrade_from) if upgrade_from else DriftRequest(target, Command.CHECK)
    )
    (found,) = check_all(runtime, [request], policy)
    if found.error:
        raise CheckError(found.error)
    return found


def select_drift(found: CheckRun) -> list[Finding]:
    """Return the findings that keep a chart from passing."""
    return [
        each
        for each in found.active("error", "warning")
        if each.severity == "error" or each.effect in (*DRIFT_EFFECTS, "invalid") or rule_of(each) is RELEASE_TOO_BIG
    ]


def verify_edits(
    runtime: Runtime, draft: ChartDraft, found: CheckRun, intent: IntendedEdits, specs: ParseCache, policy: Policy
) -> CheckRun | None:
    """Raise unless the edits are safe to write.

    Return the upgrade from the chart as it was, or None if nothing changes.
    """
    untouched = f"{draft.on_disk} is untouched:"
    if not draft.changed_files:
        _refuse(f"{untouched} it would still not pass.", select_drift(found))
        return None
    release = tuple(side.source.pinned_to(side.content) for side in found.references)
    target = replace(found.request.target, chart=draft.source, release=release)
    try:
        after = check_target(runtime, target, policy)
        upgrade = check_target(runtime, target, policy, upgrade_from=draft.on_disk)
    except CheckError as error:
        raise CheckError(f"{untouched} the edited chart could not be checked. {error}") from None
    _refuse(f"{untouched} it would still not pass.", select_drift(after))
    _refuse(f"{untouched} nobody could upgrade to it.", list(filter(_stops_upgrade, upgrade.active("error"))))
    if surprise := next(find_surprises(runtime, draft, after.request, intent, specs), None):
        raise CheckError(f"{untouched} {surprise}. Edit it by hand.")
    return upgrade


def _stops_upgrade(finding: Finding) -> bool:
    """Tell whether a finding makes the upgrade fail.

    An unserved object does not: it only needs a new CRD in crds/ applied first.
    """
    return finding.effect in ("deleted", "invalid") and rule_of(finding) is not CHART_OBJECT_UNSERVED


def _refuse(lead: str, findings: list[Finding]) -> None:
    """Raise an error that quotes the first findings, if there are any."""
    if findings:
        faults = (f"{place(each.location)}: {full_text(each)}".removeprefix(": ") for each in findings[:2])
        raise CheckError(f"{lead} {' '.join(faults)}")
