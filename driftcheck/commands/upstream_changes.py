"""--upstream-changes note: which of an upgrade's breaks the release made itself."""

from dataclasses import replace

from driftcheck.commands.upgrade_notes import breaks
from driftcheck.errors import CheckError
from driftcheck.model import Finding
from driftcheck.pipeline import baseline, resolve
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.request import Question, Request
from driftcheck.pipeline.resolve import Fetched
from driftcheck.pipeline.run import examination
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.sources.git import GitRepository, in_git
from driftcheck.sources.source import Source
from driftcheck.targets.target import Target

REASON = "the release made this change itself; it is in the upgrade notes"


def with_upstream_changes_noted(runtime: Runtime, upgrade: Examination, drift: Examination) -> Examination:
    """The two charts' releases are compared. What breaks between them too is not the chart's doing."""
    if not drift.references or not any(each.severity != "info" and not each.ignored for each in breaks(upgrade)):
        return upgrade
    theirs = set()
    for written, release in zip(drift.request.target.release, drift.references, strict=True):
        try:
            theirs |= set(map(_place, _changes(runtime, drift, written, release, upgrade)))
        except CheckError as error:
            upgrade = upgrade.noting(
                f"No change counts as upstream's without the previous release: {error_text(error)}"
            )
    marked = (
        replace(each, ignored=each.ignored or REASON) if _place(each) in theirs and not each.object else each
        for each in upgrade.findings
    )
    return upgrade.observing(findings=tuple(marked))


def _place(finding: Finding) -> tuple[str | None, ...]:
    return finding.rule, finding.crd, finding.version, finding.path


def _changes(
    runtime: Runtime, drift: Examination, written: Source, release: Fetched, upgrade: Examination
) -> list[Finding]:
    earlier = resolve.reference_of(
        runtime, drift.request, _as_it_was(runtime, drift, written, upgrade), *upgrade.references
    )
    old, new = (side.source.pinned(side.content) for side in (earlier, release))
    target = drift.request.target
    pair = Target(new, (old,), values=target.values, kube_version=target.kube_version)
    between = examination(runtime, Request(pair, Question.UPGRADE, drift.request.command))
    if between.error:
        raise CheckError(between.error)
    # Where a release is a chart, what Helm does with its CRDs is still this chart's matter.
    return [finding for finding in breaks(between) if finding.effect != "deleted" and not finding.commands]


def _as_it_was(runtime: Runtime, drift: Examination, written: Source, upgrade: Examination) -> Source:
    """The source that gives the previous chart's release."""
    previous, base = upgrade.references[0].source, drift.request.base
    if written.path is None:
        now = (drift.candidate.content.app_version or "").removeprefix("v") if drift.candidate else ""
        tag = written.fixed_version or ""
        return written.at(tag.removesuffix(now) + "{version}") if now and tag.endswith(now) else written
    if base and previous.path:
        return baseline.target_at(runtime, Target(written), base).chart
    is_tag_here = isinstance(previous, GitRepository) and not previous.is_remote
    return in_git(written).at(previous.version if is_tag_here else None)
