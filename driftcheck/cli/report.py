"""The command line of `report`."""

from typing import Annotated

from driftcheck.cli import flags
from driftcheck.cli.console import run_and_report
from driftcheck.cli.flags import VERDICT, argument, option
from driftcheck.engine.merge import merge_reports
from driftcheck.model import Command


def run(
    files: Annotated[
        list[str], argument("FILE...", "Read these reports saved with --format json, or directories of them.")
    ],
    report: flags.ReportFlags,
    posting: flags.CommentFlags,
    config: Annotated[
        str | None,
        option("--config FILE", VERDICT, "Count each target of this config that no report covers as an error."),
    ] = None,
    fail_on: flags.Threshold = None,
    issue: flags.Issue = False,
) -> int:
    """Merge saved JSON reports, show them in any format, and exit as the check did."""
    options = flags.build_options(config=config, fail_on=fail_on)
    return run_and_report(
        Command.CHECK, lambda runtime: merge_reports(runtime.memo, options, files), report, posting, issue=issue
    )
