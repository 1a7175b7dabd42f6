"""The `gitops` command: says whether the charts that a repository pins are safe for its objects."""

from dataclasses import replace

from driftcheck.config.target import Target
from driftcheck.engine import judge
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.options import CheckOptions
from driftcheck.fetcher.local import InMemorySource
from driftcheck.inputs.request import InstallRequest
from driftcheck.manifests.checkout import open_checkout
from driftcheck.manifests.relevance import can_matter
from driftcheck.model import Command, Report
from driftcheck.runtime.context import Runtime
from driftcheck.versions import parse_kube_version

NO_CHANGE = "No pin changed, and no object of a pinned CRD"


def run_gitops(runtime: Runtime, options: CheckOptions, path: str) -> Report:
    """Check the pins of the repository at `path`: all of them, or with `--base` those that the branch changed."""
    policy = options.build_policy()._replace(fail_on=options.fail_on or "affected", harm="affected")
    nothing = InstallRequest(
        Target(InMemorySource(NO_CHANGE), name=NO_CHANGE, kube_version=options.kube_version),
        Command.GITOPS,
        may_lack_crds=True,
    )
    parse_kube_version(nothing.kube_version)
    checkout = open_checkout(runtime, path)
    base = checkout.at_base(runtime, options.base) if options.base is not None else None
    if base and not can_matter(checkout.tree, *base):
        return Report((replace(judge.build_result(CheckRun(nothing), policy), candidate=None),))
    # Most changes end above, and need none of the readers.
    from driftcheck.gitops.review import Review

    return Review(runtime, options, policy, checkout, base).build_report(nothing)
