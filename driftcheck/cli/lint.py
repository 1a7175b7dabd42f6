"""The command line of `lint`."""

from functools import partial
from typing import Annotated

from driftcheck.cli import flags
from driftcheck.cli.console import run_and_report
from driftcheck.cli.flags import argument
from driftcheck.engine.run import run_lint
from driftcheck.model import Command


def run(
    source: Annotated[str, argument("SRC", "Check this chart, or these CRD files.")],
    checking: flags.CheckFlags,
    report: flags.ReportFlags,
    posting: flags.CommentFlags,
    base: flags.Base = None,
    issue: flags.Issue = False,
) -> int:
    """Say whether CRDs will install, and which traps they hold."""
    options = flags.build_options(checking, base=base)
    return run_and_report(Command.LINT, partial(run_lint, source=source), options, report, posting, issue=issue)
