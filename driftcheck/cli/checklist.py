"""The flags of checklist."""

from typing import get_args

from driftcheck.checklist.command import run_checklist
from driftcheck.cli import flags
from driftcheck.cli.console import conclude
from driftcheck.cli.flags import ReportOptions
from driftcheck.cli.parsing import Invocation
from driftcheck.model import Command, UpstreamChanges


def main(invocation: Invocation) -> int:
    previous = flags.one("--previous", "SRC", "Sources", "The chart that users upgrade from.")
    base = flags.one(
        "--base", "REF", "Verdict", "Upgrade from the chart at this git ref, and count only the findings that are new."
    )
    upstream = flags.choice(
        "--upstream-changes",
        get_args(UpstreamChanges),
        "Verdict",
        "With note, a breaking change that the release made itself only goes into the upgrade notes.",
    )
    options = invocation.parse(
        ReportOptions(), *flags.SIDES, previous, *flags.CHECKING, base, upstream, *flags.TRACING, *flags.COMMENT
    )
    return conclude(Command.CHECKLIST, options, lambda runtime: run_checklist(runtime, options))
