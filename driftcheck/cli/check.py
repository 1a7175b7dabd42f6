"""The command line of `check`."""

from driftcheck.cli import flags
from driftcheck.cli.console import run_and_report
from driftcheck.engine.run import run_check
from driftcheck.model import Command


def run(
    targets: flags.TargetFlags,
    checking: flags.CheckFlags,
    tracing: flags.TraceFlags,
    report: flags.ReportFlags,
    posting: flags.CommentFlags,
    base: flags.Base = None,
    issue: flags.Issue = False,
) -> int:
    """Compare a chart's CRDs with its release's."""
    options = flags.build_options(targets, checking, tracing, base=base)
    return run_and_report(Command.CHECK, run_check, options, report, posting, issue=issue)
