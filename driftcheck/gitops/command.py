"""The `gitops` command: says whether the charts that a repository pins are safe for its objects."""

from dataclasses import replace

from driftcheck.engine.options import CheckOptions
from driftcheck.gitops.plain_changes import account_for_plain_change
from driftcheck.gitops.repository_result import build_repository_result
from driftcheck.manifests.checkout import open_checkout
from driftcheck.model import Report
from driftcheck.runtime.context import Runtime
from driftcheck.versions import DEFAULT_KUBE_VERSION, parse_kube_version


def run_gitops(runtime: Runtime, options: CheckOptions, path: str) -> Report:
    """Check the pins of the repository at `path`: all of them, or with `--base` those that the branch changed."""
    policy = options.build_policy(runtime)._replace(fail_on=options.fail_on or "affected", harm="affected")
    parse_kube_version(options.kube_version or DEFAULT_KUBE_VERSION)
    checkout = open_checkout(runtime, path)
    checkout = checkout.with_environments(policy.config.environments)
    base = checkout.at_base(runtime.http, options.base) if options.base is not None else None
    if base and (files := account_for_plain_change(checkout, *base)) is not None:
        return Report((replace(build_repository_result(checkout.given, options, policy), changed_files=tuple(files)),))
    # Most changes end above, and need none of the readers.
    from driftcheck.gitops.review import Review  # noqa: PLC0415

    return Review(runtime, options, policy, checkout, base).run()
