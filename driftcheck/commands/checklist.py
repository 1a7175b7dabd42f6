"""checklist: drift, lint and upgrade for a chart that is about to be published."""

import os
from dataclasses import replace
from functools import partial

from driftcheck.commands.checklist_lines import Parts, assembled
from driftcheck.commands.options import Options
from driftcheck.errors import CheckError
from driftcheck.model import Command, Report, Unchecked
from driftcheck.pipeline import judge
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.request import Question, Request
from driftcheck.pipeline.run import examination, screened
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.parallel import in_parallel
from driftcheck.sources.content import Content


def checklist(runtime: Runtime, options: Options) -> Report:
    policy = options.policy(reports_unused=not options.base)
    requests = [options.request(target, Question.DRIFT, Command.CHECKLIST) for target in options.targets(policy.config)]
    base = None if options.previous else options.base
    groups = in_parallel(partial(_parts, runtime, base), requests, runtime.progress)
    # An ignore is in use if any part of any target needs it.
    flat = iter(
        screened(runtime, [part for group in groups for part in group if isinstance(part, Examination)], policy)
    )
    groups = [Parts(next(flat), next(flat), next(flat) if group.examined else group.upgrade) for group in groups]
    groups = in_parallel(partial(_with_upstream_changes, runtime), groups, runtime.progress)
    return Report(tuple(judge.result(assembled(parts, policy), policy) for parts in groups))


def _parts(runtime: Runtime, base: str | None, request: Request) -> Parts:
    """With `base`, the previous chart is the one there."""
    drift = examination(runtime, request)
    chart = drift.candidate.source.pinned(drift.candidate.content) if drift.candidate else request.target.chart
    target = replace(request.target, name=drift.name, chart=chart)
    upgrade = Request(target, Question.UPGRADE, request.command, request.prove, base=request.base)
    install = replace(upgrade, target=replace(target, release=(), manifests=(), stored=()), question=Question.INSTALL)
    alone = examination(runtime, install)
    if alone.error or alone.candidate is None:
        return Parts(drift, alone, "the chart could not be read")
    try:
        if base and chart.path:
            return _since_base(runtime, Parts(drift, alone, ""), upgrade, base)
        return Parts(drift, alone, _from_previous(runtime, upgrade, alone.candidate.content))
    except Exception as error:
        return Parts(drift, alone, Examination(replace(upgrade, base=None), error=error_text(error)))


def _from_previous(runtime: Runtime, upgrade: Request, current: Content) -> Examination | str:
    target = upgrade.target
    if target.previous is None:
        return "no previous chart was given; pass --previous or --base"
    previous = target.previous.before(runtime, current)
    if previous is None:
        return f"no earlier chart is published in {target.previous}"
    return examination(runtime, replace(upgrade, target=replace(target, release=(previous,), previous=previous)))


def _since_base(runtime: Runtime, parts: Parts, upgrade: Request, base: str) -> Parts:
    from driftcheck.pipeline import baseline

    then = baseline.target_at(runtime, upgrade.target, base)
    current = parts.alone.candidate
    assert current is not None
    is_outside_git = then.chart == upgrade.target.chart
    if is_outside_git or not os.path.exists(then.chart.path or ""):
        # Users may have a published chart even where the base has none.
        if then.previous:
            return parts._replace(upgrade=_from_previous(runtime, upgrade, current.content))
        if is_outside_git:
            raise CheckError(f"{then.chart} is in no git checkout, so {base} does not have it. Give --previous.")
        return parts._replace(upgrade=f"the chart is new since {base}")
    # A values file that this change adds is not at the base.
    files = tuple(file for file in then.values.files if not isinstance(file, str) or os.path.exists(file))
    target = replace(upgrade.target, release=(then.chart,), old_values=replace(then.values, files=files))
    if target.manifests and not target.stored:
        target = replace(target, stored=parts.drift.request.target.stored)
    found = examination(runtime, replace(upgrade, target=target, base=None))
    earlier = replace(parts.alone.request.target, chart=then.chart, values=target.old_values or then.values)
    if found.error and (why := examination(runtime, Request(earlier, Question.INSTALL, upgrade.command)).error):
        if then.previous:
            return parts._replace(upgrade=_from_previous(runtime, upgrade, current.content))
        # The change that mends a broken chart must be able to pass.
        why = why.removeprefix(f"{then.chart}: ")
        gap = Unchecked("upgrade", "", f"The chart at {base} cannot be read; name another with --previous. {why}")
        drift = parts.drift.observing(unchecked=(*parts.drift.observed.unchecked, gap))
        return Parts(drift, parts.alone, f"the chart at {base} cannot be read")
    return parts._replace(upgrade=found)


def _with_upstream_changes(runtime: Runtime, parts: Parts) -> Parts:
    upgrade = parts.examined
    if upgrade is None or upgrade.error or upgrade.request.target.upstream_changes != "note":
        return parts
    from driftcheck.commands.upstream_changes import with_upstream_changes_noted

    return parts._replace(upgrade=with_upstream_changes_noted(runtime, upgrade, parts.drift))
