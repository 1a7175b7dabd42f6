"""The `checklist` command: runs the drift, install and upgrade checks on a chart that is about to be published."""

import os
from dataclasses import replace
from functools import partial

from driftcheck.checklist.lines import ChecklistRuns, build_checklist
from driftcheck.config.target import ObjectSources
from driftcheck.engine import judge
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.options import CheckOptions
from driftcheck.engine.run import apply_policy, check_request
from driftcheck.errors import CheckError
from driftcheck.fetcher.content import FetchedContent
from driftcheck.inputs.request import CheckRequest, DriftRequest, InstallRequest, UpgradeRequest
from driftcheck.model import Command, Report, Unchecked
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.parallel import map_in_parallel


def run_checklist(runtime: Runtime, options: CheckOptions) -> Report:
    """Run the three checks on each target, and make one checklist of them."""
    policy = options.build_policy(runtime, reports_unused=not options.base)
    targets = options.select_targets(policy.config)
    requests = [options.build_request(DriftRequest, target, Command.CHECKLIST) for target in targets]
    groups = map_in_parallel(partial(_run_checks, runtime), requests, runtime.progress)
    # An ignore is in use if any part of any target needs it.
    runs = [part for group in groups for part in group if isinstance(part, CheckRun)]
    flat = iter(apply_policy(runtime, runs, policy))
    groups = [
        ChecklistRuns(next(flat), next(flat), next(flat) if group.upgrade_run else group.upgrade) for group in groups
    ]
    groups = map_in_parallel(partial(_note_upstream_changes, runtime), groups, runtime.progress)
    return Report(tuple(judge.build_result(build_checklist(parts, policy), policy) for parts in groups))


def _run_checks(runtime: Runtime, request: CheckRequest) -> ChecklistRuns:
    """Run the drift, install and upgrade checks on one target.

    Users upgrade from the target's `previous`. Only without one does the chart at the base stand in for it.
    """
    drift = check_request(runtime, request)
    chart = drift.candidate.source.pinned_to(drift.candidate.content) if drift.candidate else request.target.chart
    target = replace(request.target, name=drift.name, chart=chart)
    alone = replace(target, release=(), manifests=ObjectSources(), stored=ObjectSources())
    install = check_request(runtime, InstallRequest(alone, request.command, prove=request.prove, base=request.base))
    if install.error or install.candidate is None:
        return ChecklistRuns(drift, install, "the chart could not be read")
    request = replace(request, target=target)
    try:
        if request.base and chart.path and not target.previous:
            return _check_from_base(runtime, ChecklistRuns(drift, install, ""), request, request.base)
        return ChecklistRuns(drift, install, _check_from_previous(runtime, request, install.candidate.content))
    except Exception as error:
        return ChecklistRuns(drift, install, CheckRun(InstallRequest(target, request.command), error=error_text(error)))


def _check_from_previous(runtime: Runtime, request: CheckRequest, current: FetchedContent) -> CheckRun | str:
    """Check the upgrade from the previous published chart, or return why there is none."""
    target = request.target
    if target.previous is None:
        return "no previous chart was given; pass --previous or --base"
    previous = target.previous.previous_to(runtime, current)
    if previous is None:
        return f"no earlier chart is published in {target.previous}"
    target = replace(target, release=(), previous=previous)
    upgrade = UpgradeRequest(target, request.command, old=previous, prove=request.prove, base=request.base)
    return check_request(runtime, upgrade)


def _check_from_base(runtime: Runtime, parts: ChecklistRuns, request: CheckRequest, base: str) -> ChecklistRuns:
    """Check the upgrade from the chart as it is at the git ref `base`."""
    from driftcheck.engine import baseline  # noqa: PLC0415

    target, then = request.target, baseline.move_to_base(runtime, request, base).target
    if then.chart == target.chart:
        raise CheckError(f"{then.chart} is in no git checkout, so {base} does not have it. Give --previous.")
    if not os.path.exists(then.chart.path or ""):
        return parts._replace(upgrade=f"the chart is new since {base}")
    # A values file that this change adds is not at the base.
    files = tuple(file for file in then.values.files if not isinstance(file, str) or os.path.exists(file))
    old_values = replace(then.values, files=files)
    if target.manifests and not target.stored:
        target = replace(target, stored=parts.drift.request.target.stored)
    upgrade = UpgradeRequest(target, request.command, old=then.chart, old_values=old_values, prove=request.prove)
    found = check_request(runtime, upgrade)
    earlier = replace(parts.install.request.target, chart=then.chart, values=old_values)
    if found.error and (why := check_request(runtime, InstallRequest(earlier, request.command)).error):
        # It is a gap and no error, so that the change which mends a broken chart can accept it and pass.
        why = why.removeprefix(f"{then.chart}: ")
        detail = f"The chart at {base} cannot be read; name another with --previous. {why}"
        gap = Unchecked("upgrade", "", detail, blocking=True)
        drift = replace(parts.drift, unchecked=(*parts.drift.unchecked, gap))
        return ChecklistRuns(drift, parts.install, f"the chart at {base} cannot be read")
    return parts._replace(upgrade=found)


def _note_upstream_changes(runtime: Runtime, parts: ChecklistRuns) -> ChecklistRuns:
    """Excuse the breaking changes that the release made itself, where the target asks for that."""
    upgrade = parts.upgrade_run
    if upgrade is None or upgrade.error or upgrade.request.target.upstream_changes != "note":
        return parts
    from driftcheck.checklist.upstream_changes import excuse_upstream_changes  # noqa: PLC0415

    return parts._replace(upgrade=excuse_upstream_changes(runtime, upgrade, parts.drift))
