"""The checks that an edited chart must pass before `sync` writes it."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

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


class FreeFormPlace(NamedTuple):
    """A place at which the chart has a free-form object on purpose, where the release has a schema."""

    crd: str
    version: str
    path: str

    def explains(self, finding: Finding) -> bool:
        """Tell whether a finding is a warning that comes of the missing schema."""
        if (finding.severity, finding.crd) != ("warning", self.crd) or finding.version not in (self.version, None):
            return False
        return finding.path == self.path or finding.path.startswith((f"{self.path.rstrip('.')}.", f"{self.path}["))


class VerifiedChart(NamedTuple):
    """The checks of an edited chart."""

    drift: CheckRun
    upgrade: CheckRun | None
    """The upgrade from the chart as it was, or None where nothing changes."""


def check_target(runtime: Runtime, target: Target, policy: Policy, *, upgrade_from: Source | None = None) -> CheckRun:
    """Check a target's drift, or else the upgrade to it, without the user's objects. Raise if that cannot be done."""
    target = replace(target, manifests=ObjectSources(), stored=ObjectSources())
    drift = DriftRequest(target, Command.CHECK)
    request = UpgradeRequest(target, Command.CHECK, old=upgrade_from) if upgrade_from else drift
    (found,) = check_all(runtime, [request], policy)
    if found.error:
        raise CheckError(found.error)
    return found


def select_drift(found: CheckRun, free_form: Collection[FreeFormPlace]) -> list[Finding]:
    """Return the findings that `sync` must mend."""
    return [
        each
        for each in found.active("error", "warning")
        if each.severity == "error" or each.effect in (*DRIFT_EFFECTS, "invalid") or rule_of(each) is RELEASE_TOO_BIG
        if not any(place.explains(each) for place in free_form)
    ]


def verify_edits(
    runtime: Runtime,
    draft: ChartDraft,
    found: CheckRun,
    intent: IntendedEdits,
    free_form: Collection[FreeFormPlace],
    specs: ParseCache,
    policy: Policy,
) -> VerifiedChart:
    """Raise unless the edits are safe to write. Return the checks of the edited chart."""
    untouched = f"{draft.on_disk} is untouched:"
    if not draft.changed_files:
        _refuse(f"{untouched} it would still not pass.", select_drift(found, free_form))
        return VerifiedChart(found, None)
    target = _replace_chart(found, draft.source)
    try:
        after = check_target(runtime, target, policy)
        upgrade = check_target(runtime, target, policy, upgrade_from=draft.on_disk)
    except CheckError as error:
        raise CheckError(f"{untouched} the edited chart could not be checked. {error}") from None
    _refuse(f"{untouched} it would still not pass.", select_drift(after, free_form))
    _refuse(f"{untouched} nobody could upgrade to it.", list(filter(_stops_upgrade, upgrade.active("error"))))
    if surprise := next(find_surprises(runtime, draft, after.request, intent, specs), None):
        raise CheckError(f"{untouched} {surprise}. Edit it by hand.")
    return VerifiedChart(after, upgrade)


def require_passing(runtime: Runtime, found: CheckRun, chart: Source, policy: Policy) -> None:
    """Raise if a chart that `after_sync` changed has an error against the same release."""
    after = check_target(runtime, _replace_chart(found, chart), policy)
    _refuse("After the after_sync commands, the chart does not pass.", after.active("error"))


def _replace_chart(found: CheckRun, chart: Source) -> Target:
    """Return a check's target with another chart, held to the very release that was fetched."""
    release = tuple(side.source.pinned_to(side.content) for side in found.references)
    return replace(found.request.target, chart=chart, release=release)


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
