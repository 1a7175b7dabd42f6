"""lint: whether one side will install."""

from driftcheck.commands.options import CheckOptions
from driftcheck.inputs.request import CheckKind
from driftcheck.model import Command, Report
from driftcheck.pipeline.run import run_requests
from driftcheck.runtime.context import Runtime


def run_lint(runtime: Runtime, options: CheckOptions, source: str) -> Report:
    """Say whether the CRDs of one source will install."""
    return run_requests(
        runtime,
        [options.build_request(options.build_target(source), CheckKind.INSTALL, Command.LINT)],
        options.build_policy(),
    )
