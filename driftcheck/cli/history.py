"""The flags of history."""

from dataclasses import dataclass

from driftcheck.cli import flags
from driftcheck.cli.console import conclude
from driftcheck.cli.flags import ReportOptions
from driftcheck.cli.parsing import Invocation
from driftcheck.history import run_history
from driftcheck.model import Command


@dataclass
class HistoryOptions(ReportOptions):
    versions: str | None = None


def main(invocation: Invocation) -> int:
    versions = flags.one("--versions", "RANGE", "Sources", "Which chart versions, such as '>=2.0.0'.")
    options = invocation.parse(HistoryOptions(), *flags.SIDES, versions, *flags.CHECKING, *flags.TRACING)
    return conclude(Command.HISTORY, options, lambda runtime: run_history(runtime, options, options.versions))
