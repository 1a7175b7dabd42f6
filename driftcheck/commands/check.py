"""check: a chart's CRDs against its release's."""

from driftcheck.commands.options import CheckOptions
from driftcheck.inputs.request import CheckKind
from driftcheck.model import Command, Report
from driftcheck.pipeline.run import run_requests
from driftcheck.runtime.context import Runtime


def run_check(runtime: Runtime, options: CheckOptions) -> Report:
    """Compare each target's chart with its release."""
    policy = options.build_policy(reports_unused=not options.base)
    requests = [
        options.build_request(target, CheckKind.DRIFT, Command.CHECK)
        for target in options.select_targets(policy.config)
    ]
    return run_requests(runtime, requests, policy)
