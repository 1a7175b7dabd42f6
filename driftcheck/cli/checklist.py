"""The flags of checklist."""

from driftcheck.cli import flags
from driftcheck.cli.console import conclude
from driftcheck.cli.flags import ReportOptions
from driftcheck.cli.parsing import Invocation
from driftcheck.commands.checklist import checklist
from driftcheck.model import Command


def main(invocation: Invocation) -> int:
    previous = flags.one("--previous", "SRC", "Sources", "The chart that users upgrade from.")
    options = invocation.parse(ReportOptions(), *flags.SIDES, previous, *flags.CHECKING, *flags.TRACING, *flags.COMMENT)
    return conclude(Command.CHECKLIST, options, lambda runtime: checklist(runtime, options))
