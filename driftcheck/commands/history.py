"""history: every published chart version against its release."""

from dataclasses import replace

from driftcheck import versions
from driftcheck.commands.options import Options
from driftcheck.errors import CheckError, listing
from driftcheck.model import Command, Report
from driftcheck.pipeline.request import Question
from driftcheck.pipeline.run import run
from driftcheck.runtime.context import Runtime


def history(runtime: Runtime, options: Options, constraint: str | None) -> Report:
    policy = options.policy()
    target, *others = options.targets(policy.config)
    if others:
        raise CheckError("history is for one chart. Name its target.")
    known = [item.version for item in target.chart.published(runtime)]
    chosen = versions.in_range(known, constraint or target.chart.version or "*")
    if not chosen:
        raise CheckError(
            f"{target.chart} has no stable version in that range. Its newest are: "
            f"{listing(versions.newest_first(known))}."
        )
    for release in target.release:
        release.expect_many(runtime)
    name = target.name or target.chart.name
    targets = [replace(target, name=name, chart=target.chart.at(version)) for version in reversed(chosen)]
    return run(runtime, [options.request(each, Question.DRIFT, Command.HISTORY) for each in targets], policy)
