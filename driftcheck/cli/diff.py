"""The flags of diff."""

from dataclasses import dataclass

from driftcheck.cli import flags
from driftcheck.cli.console import conclude
from driftcheck.cli.flags import ReportOptions
from driftcheck.cli.parsing import Invocation
from driftcheck.engine.commands import run_diff
from driftcheck.model import Command


@dataclass
class DiffOptions(ReportOptions):
    old: str = ""
    new: str = ""


def main(invocation: Invocation) -> int:
    sides = (
        flags.argument("old", "OLD", "What is installed: any source."),
        flags.argument("new", "NEW", "What replaces it."),
    )
    old_values = (
        flags.many("--old-set", "KEY=VALUE", "Rendering", "For OLD, instead of --set and --values."),
        flags.many("--old-values", "FILE", "Rendering", "For OLD, instead of --set and --values."),
    )
    options = invocation.parse(
        DiffOptions(), *sides, *flags.CHECKING, *old_values, flags.BASE, *flags.TRACING, *flags.COMMENT, flags.ISSUE
    )
    return conclude(Command.DIFF, options, lambda runtime: run_diff(runtime, options, options.old, options.new))
