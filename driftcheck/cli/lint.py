"""The flags of lint."""

from dataclasses import dataclass

from driftcheck.cli import flags
from driftcheck.cli.console import conclude
from driftcheck.cli.flags import ReportOptions
from driftcheck.cli.parsing import Invocation
from driftcheck.engine.commands import run_lint
from driftcheck.model import Command


@dataclass
class LintOptions(ReportOptions):
    source: str = ""


def main(invocation: Invocation) -> int:
    source = flags.argument("source", "SRC", "Any source.")
    options = invocation.parse(LintOptions(), source, *flags.CHECKING, flags.BASE, *flags.COMMENT, flags.ISSUE)
    return conclude(Command.LINT, options, lambda runtime: run_lint(runtime, options, options.source))
