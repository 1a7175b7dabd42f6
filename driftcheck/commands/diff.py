"""diff: what an upgrade breaks."""

from driftcheck.commands.options import Options
from driftcheck.model import Command, Report
from driftcheck.pipeline.request import Question
from driftcheck.pipeline.run import run
from driftcheck.runtime.context import Runtime


def diff(runtime: Runtime, options: Options, old: str, new: str) -> Report:
    return run(runtime, [options.request(options.target(new, old), Question.UPGRADE, Command.DIFF)], options.policy())
