"""lint: whether one side will install."""

from driftcheck.commands.options import Options
from driftcheck.model import Command, Report
from driftcheck.pipeline.request import Question
from driftcheck.pipeline.run import run
from driftcheck.runtime.context import Runtime


def lint(runtime: Runtime, options: Options, source: str) -> Report:
    return run(runtime, [options.request(options.target(source), Question.INSTALL, Command.LINT)], options.policy())
