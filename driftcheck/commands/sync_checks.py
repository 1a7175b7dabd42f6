"""What an edited chart must pass before sync writes it."""

from dataclasses import replace

from driftcheck.commands.sync_draft import Draft
from driftcheck.commands.sync_switches import Intent, surprises
from driftcheck.crd.documents import Specs
from driftcheck.errors import CheckError
from driftcheck.model import Command, Finding
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.request import Policy, Question, Request
from driftcheck.pipeline.run import examine_all
from driftcheck.report.wording import full_text, place
from driftcheck.rules.charts.objects import CHART_OBJECT_UNSERVED
from driftcheck.rules.charts.size import RELEASE_TOO_BIG
from driftcheck.rules.effects import DRIFT_EFFECTS
from driftcheck.runtime.context import Runtime
from driftcheck.targets.target import Target


def examined(runtime: Runtime, target: Target, question: Question, policy: Policy) -> Examination:
    request = Request(replace(target, manifests=(), stored=()), question, Command.CHECK)
    (found,) = examine_all(runtime, [request], policy)
    if found.error:
        raise CheckError(found.error)
    return found


def drift_of(found: Examination) -> list[Finding]:
    """What a chart that passes does not have."""
    return [
        each
        for each in found.active("error", "warning")
        if each.severity == "error" or each.effect in (*DRIFT_EFFECTS, "invalid") or each.rule == RELEASE_TOO_BIG.id
    ]


def checked(
    runtime: Runtime, draft: Draft, found: Examination, intent: Intent, specs: Specs, policy: Policy
) -> Examination | None:
    """The upgrade from the chart as it was, or None if it stays so. Raises where the edits must not be written."""
    untouched = f"{draft.on_disk} is untouched:"
    if not draft.changed:
        _refuse(f"{untouched} it would still not pass.", drift_of(found))
        return None
    release = tuple(side.source.pinned(side.content) for side in found.references)
    target = replace(found.request.target, chart=draft.source, release=release, old_values=None)
    try:
        after = examined(runtime, target, Question.DRIFT, policy)
        upgrade = examined(runtime, replace(target, release=(draft.on_disk,)), Question.UPGRADE, policy)
    except CheckError as error:
        raise CheckError(f"{untouched} the edited chart could not be checked. {error}") from None
    _refuse(f"{untouched} it would still not pass.", drift_of(after))
    _refuse(f"{untouched} nobody could upgrade to it.", list(filter(_stops_upgrade, upgrade.active("error"))))
    if surprise := next(surprises(runtime, draft, after.request, intent, specs), None):
        raise CheckError(f"{untouched} {surprise}. Edit it by hand.")
    return upgrade


def _stops_upgrade(finding: Finding) -> bool:
    """The edited chart installs, so an object that is unserved only needs a new CRD in crds/ to be applied first."""
    return finding.effect in ("deleted", "invalid") and finding.rule != CHART_OBJECT_UNSERVED.id


def _refuse(lead: str, findings: list[Finding]) -> None:
    if findings:
        faults = (f"{place(each.location)}: {full_text(each)}".removeprefix(": ") for each in findings[:2])
        raise CheckError(f"{lead} {' '.join(faults)}")
