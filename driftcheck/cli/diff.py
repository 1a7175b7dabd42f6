"""The command line of `diff`."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from driftcheck.cli import flags
from driftcheck.cli.console import run_and_report
from driftcheck.cli.flags import RENDERING, argument, option
from driftcheck.engine.run import run_diff
from driftcheck.model import Command


@dataclass
class OldValueFlags:
    """The old chart's values, where they differ from the new one's."""

    old_set: Annotated[
        list[str],
        option("--old-set KEY=VALUE", RENDERING, "Set a value for OLD, which then ignores --set and --values."),
    ] = field(default_factory=list)
    old_values: Annotated[
        list[str], option("--old-values FILE", RENDERING, "Read values for OLD, which then ignores --set and --values.")
    ] = field(default_factory=list)


def run(
    old: Annotated[str, argument("OLD", "This is what is installed: a chart, CRD files, or kube: for a live cluster.")],
    new: Annotated[str, argument("NEW", "This chart, or these CRD files, will replace it.")],
    checking: flags.CheckFlags,
    old_side: OldValueFlags,
    tracing: flags.TraceFlags,
    report: flags.ReportFlags,
    posting: flags.CommentFlags,
    base: flags.Base = None,
    issue: flags.Issue = False,
) -> int:
    """Say what an upgrade from OLD to NEW breaks."""
    options = flags.build_options(checking, old_side, tracing, base=base)
    return run_and_report(Command.DIFF, partial(run_diff, old=old, new=new), options, report, posting, issue=issue)
