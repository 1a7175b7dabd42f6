"""The commands `check`, `diff` and `lint`: each makes its requests, and runs them."""

from driftcheck.engine.options import CheckOptions
from driftcheck.engine.run import run_requests
from driftcheck.inputs.request import CheckKind
from driftcheck.model import Command, Report
from driftcheck.runtime.context import Runtime


def run_check(runtime: Runtime, options: CheckOptions) -> Report:
    """Compare each target's chart with its release."""
    policy = options.build_policy(reports_unused=not options.base)
    requests = [
        options.build_request(target, CheckKind.DRIFT, Command.CHECK)
        for target in options.select_targets(policy.config)
    ]
    return run_requests(runtime, requests, policy)


def run_diff(runtime: Runtime, options: CheckOptions, old: str, new: str) -> Report:
    """Say what the upgrade from `old` to `new` breaks."""
    return run_requests(
        runtime,
        [options.build_request(options.build_target(new, old), CheckKind.UPGRADE, Command.DIFF)],
        options.build_policy(),
    )


def run_lint(runtime: Runtime, options: CheckOptions, source: str) -> Report:
    """Say whether the CRDs of one source will install."""
    return run_requests(
        runtime,
        [options.build_request(options.build_target(source), CheckKind.INSTALL, Command.LINT)],
        options.build_policy(),
    )
