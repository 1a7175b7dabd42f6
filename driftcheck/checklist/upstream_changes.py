"""`--upstream-changes note`: finds which of an upgrade's breaking changes the release made itself."""

from dataclasses import replace

from driftcheck.config.target import Target
from driftcheck.engine import baseline
from driftcheck.engine.accepting import identify_change
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.run import check_request
from driftcheck.engine.upgrade_notes import select_breaks
from driftcheck.errors import CheckError
from driftcheck.fetcher.git import GitRepository, as_git_source
from driftcheck.fetcher.source import Source
from driftcheck.inputs import fetch
from driftcheck.inputs.fetch import FetchedSide
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.request import InstallRequest, UpgradeRequest
from driftcheck.model import Finding
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text

REASON = "the release made this change itself; it is in the upgrade notes"


def excuse_upstream_changes(runtime: Runtime, upgrade: CheckRun, drift: CheckRun) -> CheckRun:
    """Mark as ignored the breaking changes that the two charts' releases have between them too."""
    if not drift.references or not any(each.severity != "info" and not each.ignored for each in select_breaks(upgrade)):
        return upgrade
    theirs = set()
    for written, release in zip(drift.request.target.release, drift.references, strict=True):
        if not read_crd_set(release, may_be_empty=True).crds:
            continue  # It holds only roles or webhooks.
        try:
            theirs |= set(map(identify_change, _diff_releases(runtime, drift, written, release, upgrade)))
        except CheckError as error:
            upgrade = upgrade.add_notes(
                f"No change counts as upstream's without the previous release: {error_text(error)}"
            )
    marked = (
        replace(each, ignored=each.ignored or REASON) if identify_change(each) in theirs and not each.object else each
        for each in upgrade.findings
    )
    return replace(upgrade, findings=tuple(marked))


def _diff_releases(
    runtime: Runtime, drift: CheckRun, written: Source, release: FetchedSide, upgrade: CheckRun
) -> list[Finding]:
    """Return what breaks between the previous chart's release and this chart's."""
    source = _find_earlier_release(runtime, drift, written, upgrade)
    earlier = fetch.fetch_reference(runtime, drift.request, source, *upgrade.references)
    old, new = (side.source.pinned_to(side.content) for side in (earlier, release))
    target = drift.request.target
    newer = Target(new, values=target.values, kube_version=target.kube_version)
    between = check_request(runtime, UpgradeRequest(newer, drift.request.command, old=old))
    if between.error:
        raise CheckError(between.error)
    # Where a release is a chart, what Helm does with its CRDs is still this chart's matter.
    return [finding for finding in select_breaks(between) if finding.effect != "deleted" and not finding.commands]


def _find_earlier_release(runtime: Runtime, drift: CheckRun, written: Source, upgrade: CheckRun) -> Source:
    """Return the source that gives the previous chart's release."""
    previous, base = upgrade.references[0].source, drift.request.base
    if written.path is None:
        now = (drift.candidate.content.app_version or "").removeprefix("v") if drift.candidate else ""
        tag = written.fixed_version or ""
        return written.at(tag.removesuffix(now) + "{version}") if now and tag.endswith(now) else written
    if base and previous.path:
        return baseline.move_to_base(runtime, InstallRequest(Target(written), drift.request.command), base).target.chart
    is_tag_here = isinstance(previous, GitRepository) and not previous.is_remote
    return as_git_source(written).at(previous.version if is_tag_here else None)
