"""The command line of `history`."""

from functools import partial
from typing import Annotated

from driftcheck.cli import flags
from driftcheck.cli.console import run_and_report
from driftcheck.cli.flags import SOURCES, option
from driftcheck.history import run_history
from driftcheck.model import Command


def run(
    targets: flags.TargetFlags,
    checking: flags.CheckFlags,
    tracing: flags.TraceFlags,
    report: flags.ReportFlags,
    versions: Annotated[
        str | None,
        option("--versions RANGE", SOURCES, "Check only the chart versions in this range, such as '>=2.0.0'."),
    ] = None,
) -> int:
    """Check every published version of a chart against its release."""
    options = flags.build_options(targets, checking, tracing)
    return run_and_report(Command.HISTORY, partial(run_history, constraint=versions), options, report)
