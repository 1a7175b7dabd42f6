"""The flags of check."""

from driftcheck.cli import flags
from driftcheck.cli.console import conclude
from driftcheck.cli.flags import ReportOptions
from driftcheck.cli.parsing import Invocation
from driftcheck.engine.commands import run_check
from driftcheck.model import Command


def main(invocation: Invocation) -> int:
    options = invocation.parse(
        ReportOptions(), *flags.SIDES, *flags.CHECKING, flags.BASE, *flags.TRACING, *flags.COMMENT, flags.ISSUE
    )
    return conclude(Command.CHECK, options, lambda runtime: run_check(runtime, options))
