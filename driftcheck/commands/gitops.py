"""gitops: whether the charts that a repository pins are safe for its objects."""

from dataclasses import replace

from driftcheck.commands.options import Options
from driftcheck.model import Command, Report
from driftcheck.pipeline import judge
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.request import Question, Request
from driftcheck.runtime.context import Runtime
from driftcheck.sources.local import InMemory
from driftcheck.targets.pins.checkout import checkout_at
from driftcheck.targets.pins.relevance import can_matter
from driftcheck.targets.target import Target
from driftcheck.versions import kube_minor

NO_CHANGE = "No pin changed, and no object of a pinned CRD"


def gitops(runtime: Runtime, options: Options, path: str) -> Report:
    policy = options.policy()._replace(fail_on=options.fail_on or "affected", harm="affected")
    nothing = Request(
        Target(InMemory(NO_CHANGE), name=NO_CHANGE, kube_version=options.kube_version),
        Question.INSTALL,
        Command.GITOPS,
        may_lack_crds=True,
    )
    kube_minor(nothing.kube_version)
    checkout = checkout_at(runtime, path)
    base = checkout.at_base(runtime, options.base) if options.base is not None else None
    if base and not can_matter(checkout.tree, *base):
        return Report((replace(judge.result(Examination(nothing), policy), candidate=None),))
    # Most changes end above, and need none of the readers.
    from driftcheck.commands.gitops_review import Review

    return Review(runtime, options, policy, checkout, base).report(nothing)
