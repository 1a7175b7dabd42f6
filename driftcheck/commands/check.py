"""check: a chart's CRDs against its release's."""

from driftcheck.commands.options import Options
from driftcheck.model import Command, Report
from driftcheck.pipeline.request import Question
from driftcheck.pipeline.run import run
from driftcheck.runtime.context import Runtime


def check(runtime: Runtime, options: Options) -> Report:
    policy = options.policy(reports_unused=not options.base)
    requests = [options.request(target, Question.DRIFT, Command.CHECK) for target in options.targets(policy.config)]
    return run(runtime, requests, policy)
