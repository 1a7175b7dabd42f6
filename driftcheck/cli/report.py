"""The flags of report."""

from dataclasses import dataclass, field

from driftcheck.cli import flags
from driftcheck.cli.console import conclude
from driftcheck.cli.flags import ReportOptions
from driftcheck.cli.parsing import Invocation
from driftcheck.engine.merge import merge_reports
from driftcheck.model import Command


@dataclass
class MergeOptions(ReportOptions):
    files: list[str] = field(default_factory=list)


def main(invocation: Invocation) -> int:
    files = flags.argument("files", "FILE", "Reports saved with --format json, or directories of them.", nargs="+")
    config = flags.one(
        "--config", "FILE", "Verdict", "Count a target of this config that no report covers as an error."
    )
    options = invocation.parse(MergeOptions(), files, config, flags.FAIL_ON, *flags.REPORT, *flags.COMMENT, flags.ISSUE)
    return conclude(Command.CHECK, options, lambda runtime: merge_reports(runtime.memo, options, options.files))
