"""The command line of `checklist`."""

from dataclasses import dataclass
from typing import Annotated

from driftcheck.checklist.command import run_checklist
from driftcheck.cli import flags
from driftcheck.cli.console import run_and_report
from driftcheck.cli.flags import SOURCES, VERDICT, option
from driftcheck.model import Command, UpstreamChanges


@dataclass
class UpgradeFlags:
    """What users upgrade from, and what counts against the chart."""

    previous: Annotated[str | None, option("--previous SRC", SOURCES, "Check the upgrade from this chart.")] = None
    base: Annotated[
        str | None,
        option(
            "--base REF",
            VERDICT,
            "Count only what is new since this git ref. Without a previous chart, upgrade from the one there.",
        ),
    ] = None
    upstream_changes: Annotated[
        UpstreamChanges | None,
        option(
            "--upstream-changes",
            VERDICT,
            "Choose whether a breaking change that the release made itself fails, or only goes into the upgrade notes.",
        ),
    ] = None


def run(
    targets: flags.TargetFlags,
    upgrade: UpgradeFlags,
    checking: flags.CheckFlags,
    tracing: flags.TraceFlags,
    report: flags.ReportFlags,
    posting: flags.CommentFlags,
) -> int:
    """Check drift, installation and upgrade before you publish a chart, as one ticked list."""
    options = flags.build_options(targets, upgrade, checking, tracing)
    return run_and_report(Command.CHECKLIST, run_checklist, options, report, posting)
