"""diff: what an upgrade breaks."""

from driftcheck.commands.options import CheckOptions
from driftcheck.inputs.request import CheckKind
from driftcheck.model import Command, Report
from driftcheck.pipeline.run import run_requests
from driftcheck.runtime.context import Runtime


def run_diff(runtime: Runtime, options: CheckOptions, old: str, new: str) -> Report:
    """Say what the upgrade from `old` to `new` breaks."""
    return run_requests(
        runtime,
        [options.build_request(options.build_target(new, old), CheckKind.UPGRADE, Command.DIFF)],
        options.build_policy(),
    )
