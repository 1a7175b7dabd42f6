"""checklist: drift, lint and upgrade for a chart that is about to be published."""

from dataclasses import replace
from functools import partial

from driftcheck.commands.checklist_lines import Parts, assembled
from driftcheck.commands.options import Options
from driftcheck.model import Command, Report
from driftcheck.pipeline import judge
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.request import Question, Request
from driftcheck.pipeline.run import examination, screened
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.parallel import in_parallel


def checklist(runtime: Runtime, options: Options) -> Report:
    policy = options.policy(reports_unused=True)
    requests = [options.request(target, Question.DRIFT, Command.CHECKLIST) for target in options.targets(policy.config)]
    groups = in_parallel(partial(_parts, runtime), requests, runtime.progress)
    # An ignore is in use if any part of any target needs it.
    flat = iter(screened(runtime, [part for group in groups for part in group if part], policy))
    groups = [Parts(next(flat), next(flat), next(flat) if group.upgrade else None) for group in groups]
    return Report(tuple(judge.result(assembled(parts, policy), policy) for parts in groups))


def _parts(runtime: Runtime, request: Request) -> Parts:
    drift = examination(runtime, request)
    chart = drift.candidate.source.pinned(drift.candidate.content) if drift.candidate else request.target.chart
    target = replace(request.target, name=drift.name, chart=chart)
    install = Request(replace(target, release=(), manifests=()), Question.INSTALL, request.command, request.prove)
    alone = examination(runtime, install)
    if target.previous is None or alone.error or alone.candidate is None:
        return Parts(drift, alone, None)
    upgrade = replace(install, target=target, question=Question.UPGRADE)
    try:
        previous = target.previous.before(runtime, alone.candidate.content)
    except Exception as error:
        return Parts(drift, alone, Examination(upgrade, error=error_text(error)))
    if previous is None:
        return Parts(drift, alone, None)
    return Parts(drift, alone, examination(runtime, replace(upgrade, target=replace(target, release=(previous,)))))
