"""Gives each check its verdict."""

from collections.abc import Iterable
from dataclasses import fields, replace

from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.gaps import accept_gaps, describe_blocking, weigh_gaps
from driftcheck.engine.migration_advice import suggest_migration
from driftcheck.engine.remedies import suggest_remedies
from driftcheck.inputs.findings import Analysis
from driftcheck.inputs.request import Policy
from driftcheck.model import (
    ChecklistItem,
    Command,
    FailOn,
    Finding,
    Harm,
    Report,
    Result,
    Side,
    Status,
    Unchecked,
    failing,
    join_message,
)
from driftcheck.runtime.cache import digest
from driftcheck.runtime.failure import error_text

_NO_OBJECTS = "--fail-on affected needs your objects, and none were given. Add --manifests or --stored."


def screen_runs(check_runs: list[CheckRun], policy: Policy) -> list[CheckRun]:
    """Add the findings that concern several targets, apply the ignores, and refuse a check that compared nothing."""
    if len(check_runs) > 1 and policy.config.targets:
        from driftcheck.engine.overlap import report_overlaps  # noqa: PLC0415

        check_runs = report_overlaps(check_runs)
    if policy.config.ignores:
        from driftcheck.engine.ignores import apply_ignores  # noqa: PLC0415

        check_runs = apply_ignores(check_runs, policy)
    return list(map(_refuse_empty, check_runs))


def build_result(check_run: CheckRun, policy: Policy, shared_gaps: Iterable[Unchecked] = ()) -> Result:
    """Give one check its verdict. Those of the run's `shared_gaps` that could hide its victims become its own."""
    request, error = check_run.request, check_run.error
    chart = request.target.chart
    has_objects = request.target.manifests or request.target.stored
    if policy.harm == "affected" and not has_objects:
        error = error or _NO_OBJECTS
    check_run = replace(check_run, unchecked=weigh_gaps(replace(check_run, error=error), policy, shared_gaps))
    result = Result(
        **{field.name: getattr(check_run, field.name) for field in fields(Analysis)},
        target=check_run.name,
        status=_decide_status(error, check_run.findings, check_run.checklist, policy.harm),
        error=error,
        reference=merge_references(check_run),
        candidate=check_run.candidate.side if check_run.candidate else Side(str(chart.at(None)), chart.version),
        causes=check_run.causes,
        command=request.command.value,
        fail_on=policy.fail_on,
        kube_version=request.kube_version,
        checklist=check_run.checklist,
        manual_steps=tuple(join_message(None, step.text, step.commands) for step in check_run.steps),
        anchor=request.target.anchor,
        remedies=(*suggest_migration(check_run, policy.config), *suggest_remedies(check_run, policy.config)),
        upgrade_notes=check_run.upgrade_notes,
        harm=policy.harm,
        steps=check_run.steps,
        ignore_entries=check_run.ignore_entries,
    )
    return _apply_blocking(result)


def add_gaps(result: Result, gaps: Iterable[Unchecked], policy: Policy) -> Result:
    """Add gaps that belong to no one check to a result. Only those block that were made with `blocking=True`."""
    added = accept_gaps(gaps, policy.config)
    if result.was_stopped:
        added = tuple(replace(gap, blocking=False, ignore_entry=None) for gap in added)
    return _apply_blocking(replace(result, unchecked=tuple(dict.fromkeys((*result.unchecked, *added)))))


def rejudge(saved: Result, fail_on: FailOn) -> Result:
    """Give a saved result an exit threshold, and the verdict that its findings call for.

    Reports of release 0.1 have no `harm`, and their `status` follows the exit status.
    """
    if fail_on == "affected" and saved.command == Command.AUDIT:
        fail_on = "error"  # An audit's errors are about a live cluster, whatever objects it holds today.
    was_about_objects = "affected" in (saved.harm, saved.fail_on) or saved.subject != "target"
    harm: Harm = "affected" if was_about_objects or fail_on == "affected" else "error"
    judged = replace(saved, fail_on=fail_on, harm=harm)
    if saved.was_stopped:
        return judged
    has_objects = was_about_objects or saved.objects_tried or any(each.object for each in saved.findings)
    if harm == "affected" and not has_objects:
        gaps = tuple(replace(gap, blocking=False, ignore_entry=None) for gap in saved.unchecked)
        return replace(judged, status="error", error=_NO_OBJECTS, unchecked=gaps)
    status = _decide_status(None, saved.findings, saved.checklist, harm)
    return _apply_blocking(replace(judged, status=status, error=None if status == "fail" else saved.error))


def build_error_report(command: Command, error: Exception) -> Report:
    """Make the report of a run that failed before it had any target."""
    return Report((Result(target="driftcheck", status="error", error=error_text(error), command=command.value),))


def merge_references(check_run: CheckRun) -> Side | None:
    """Describe all references as one side. Those that were not fetched are given as written."""
    sides = [reference.side for reference in check_run.references]
    if not sides:
        written = check_run.request.references
        return Side(" + ".join(map(str, written))) if written else None
    if len(sides) == 1:
        return sides[0]
    # A project's CRDs, roles and webhooks are often three sources at one version.
    labels = dict.fromkeys(side.version or "unversioned" for side in sides)
    version = " + ".join(labels) if any(side.version for side in sides) else None
    combined = digest(" ".join(side.digest or "" for side in sides).encode())
    return Side(" + ".join(side.source for side in sides), version, combined)


def _refuse_empty(check_run: CheckRun) -> CheckRun:
    """Make an error of a check whose sides have no CRD in common, which ignores could otherwise hide."""
    has_looked = check_run.crds_compared or check_run.request.may_lack_crds
    if check_run.error or has_looked or check_run.active("error"):
        return check_run
    error = f"{check_run.name}: the two sides have no CRD in common, so nothing was compared. Check the sources."
    return replace(check_run, error=error)


def _apply_blocking(result: Result) -> Result:
    """Turn a pass that has blocking gaps into "could not check". A failure stays one."""
    error = result.error or describe_blocking(result.unchecked)
    return replace(result, status="error", error=error) if error and result.status != "fail" else result


def _decide_status(
    error: str | None, findings: Iterable[Finding], items: Iterable[ChecklistItem], harm: Harm
) -> Status:
    if error:
        return "error"
    is_failing = bool(failing(findings, harm)) or any(item.outcome == "failed" for item in items)
    return "fail" if is_failing else "pass"
